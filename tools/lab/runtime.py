"""The folder `runtime/` in the form that a pod has it, so that tests and benchmarks run what is delivered."""

from __future__ import annotations

import base64
from pathlib import Path

from ansible_collections.feastops.k8s.plugins.module_utils._render.runtime import PROGRAMS, content_of
from lab import cache


def mounted() -> Path:
    """Return a folder with the files of a Job's ConfigMap. A server's has a part of them."""
    content = content_of(PROGRAMS)

    def lay_out(folder: Path) -> None:
        for name, text in content["data"].items():
            (folder / name).write_text(text)
        for name, encoded in content["binaryData"].items():
            (folder / name).write_bytes(base64.b64decode(encoded))

    return cache.folder("runtime", [repr(content)], lay_out)
