"""Rewrites every generated file."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from generate import dashboard, deploy, feast_versions, kubernetes_schema, spec_reference
from lab import control_plane

ROOT = Path(__file__).resolve().parents[2]


def generated(cluster: control_plane.Cluster) -> Iterator[tuple[Path, str]]:
    """Yield each generated file's path, with what it should hold."""
    yield ROOT / kubernetes_schema.TARGET, _formatted(kubernetes_schema.render(cluster))
    yield ROOT / dashboard.TARGET, _formatted(dashboard.render())
    yield ROOT / spec_reference.TARGET, spec_reference.render()
    yield ROOT / feast_versions.TARGET, feast_versions.render()
    yield from ((ROOT / name, text) for name, text in deploy.files())


def _formatted(source: str) -> str:
    return subprocess.check_output([sys.executable, "-m", "ruff", "format", "-"], input=source, text=True, cwd=ROOT)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, control_plane.start(Path(folder)) as running:
        for path, text in generated(running):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
