"""kube-state-metrics, built from its Go module. `python -m lab.kube_state_metrics` prints its path.

It is linked with the versions of the libraries that the operator's runtime has, so Go compiles those only once.
That takes one edit, in how it starts a watch. Its Prometheus libraries, and all that makes a metric, are its own.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from lab import cache, operator_sdk
from lab.errors import LabError
from lab.processes import call

_MODULE = "k8s.io/kube-state-metrics/v2@v2.19.1"
_RUNTIME = f"github.com/operator-framework/ansible-operator-plugins@{operator_sdk.VERSION}"
# The runtime's client-go lacks this function, and never asks the method that calls it.
_NEWER_CALL = "watchlist.DoesClientNotSupportWatchListSemantics("
_IN_ITS_PLACE = "func(any) bool { _ = watchlist.PrepareWatchListOptionsFromListOptions; return true }("


def program() -> Path:
    return cache.folder("kube-state-metrics", [_MODULE, _RUNTIME], _build) / "kube-state-metrics"


def _build(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:

        def go(*arguments: str | Path) -> str:
            return call(operator_sdk.go(), "-C", scratch, *arguments, env={**os.environ, "CGO_ENABLED": "0"})

        own, runtime = (Path(json.loads(go("mod", "download", "-json", it))["Dir"]) for it in (_MODULE, _RUNTIME))
        shutil.copytree(own, scratch, copy_function=shutil.copyfile, dirs_exist_ok=True)
        call("chmod", "-R", "u+w", scratch)
        Path(scratch, "go.sum").write_text("".join((it / "go.sum").read_text() for it in (own, runtime)))
        watch = Path(scratch, "pkg/watch/watch.go")
        watch.write_text(watch.read_text().replace(_NEWER_CALL, _IN_ITS_PLACE))
        required = json.loads(go("mod", "edit", "-json", runtime / "go.mod"))["Require"]
        pins = (it for it in required if not it["Path"].startswith("github.com/prometheus/"))
        go("mod", "edit", *(flag for it in pins for flag in _pinning(it["Path"], it["Version"])))
        go("build", "-ldflags=-s -w", "-o", folder / "kube-state-metrics")


def _pinning(module: str, version: str) -> list[str]:
    """Return the flags that pin a module. It is required above any real version, so Go looks up no other."""
    major = "v1" if version.startswith("v0.") and not module.startswith("gopkg.in") else version.partition(".")[0]
    above = f"{major}.9999.0" + "+incompatible" * version.endswith("+incompatible")
    return [f"-require={module}@{above}", f"-replace={module}={module}@{version}"]


if __name__ == "__main__":
    try:
        sys.stdout.write(f"{program()}\n")
    except LabError as error:
        sys.exit(f"lab: {error}")
