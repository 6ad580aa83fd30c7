"""OLM's own validators of a bundle, built from the Go module github.com/operator-framework/api."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

from lab import cache, operator_sdk
from lab.processes import call

_SOURCE = Path(__file__).with_name("validate.go")
_PINS = f"github.com/operator-framework/ansible-operator-plugins@{operator_sdk.VERSION}"


def findings(bundle: Path) -> list[str]:
    """Return the validators' errors and warnings for the folder that holds manifests/ and metadata/."""
    folder = cache.folder("olm-validators", [_PINS, _SOURCE.read_text()], _build)
    return call(folder / "validate", bundle).splitlines()


def _build(folder: Path) -> None:
    """Build with the runtime's go.mod and go.sum, which pin the validators too.

    With the same versions and the same flags, Go compiles the packages that both programs use only once.
    """
    go, env = operator_sdk.go(), {**os.environ, "CGO_ENABLED": "0"}
    module = Path(json.loads(call(go, "-C", folder, "mod", "download", "-json", _PINS, env=env))["Dir"])
    for source in (module / "go.mod", module / "go.sum", _SOURCE):
        shutil.copyfile(source, folder / source.name)
    call(go, "-C", folder, "build", "-ldflags=-s -w", _SOURCE.name, env=env)
