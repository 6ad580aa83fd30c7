"""The Ansible Operator SDK's runtime, built from its Go module. `python -m lab.operator_sdk` prints its path."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from lab import cache, programs
from lab.errors import LabError
from lab.processes import call

VERSION = "v1.42.3"

_PACKAGE = "github.com/operator-framework/ansible-operator-plugins/cmd/ansible-operator"
_LEAST_GO = (1, 26, 3)


def runtime() -> Path:
    """Return the path of `ansible-operator`. Go's own caches make every build but a machine's first quick."""
    return cache.folder("ansible-operator", [_PACKAGE, VERSION], _build) / "ansible-operator"


def _build(folder: Path) -> None:
    # Without cgo the binary is static, so it also runs in an image that has no C library of ours.
    call(go(), "install", f"{_PACKAGE}@{VERSION}", env={**os.environ, "GOBIN": str(folder), "CGO_ENABLED": "0"})


def go() -> Path:
    """Return a Go that is new enough: the one on PATH, or one that is fetched."""
    installed = shutil.which("go")
    if installed:
        version = call(installed, "env", "GOVERSION").split()[0].removeprefix("go").split(".")
        if all(part.isdigit() for part in version) and tuple(map(int, version)) >= _LEAST_GO:
            return Path(installed)
    return programs.go(".".join(map(str, _LEAST_GO)))


if __name__ == "__main__":
    try:
        sys.stdout.write(f"{runtime()}\n")
    except LabError as error:
        sys.exit(f"lab: {error}")
