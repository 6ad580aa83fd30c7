"""Starts and stops the SDK's process, with its arguments, its environment and its watches file."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._errors import InputError
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import HEALTH_PORT
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import KINDS

from ..launch import Launch

# Later arguments win, so the caller's override these.
_DEFAULTS = (
    f"--health-probe-bind-address=127.0.0.1:{HEALTH_PORT}",
    "--metrics-bind-address=0",
    "--ansible-verbosity=0",
)


def command(launch: Launch) -> list[str]:
    for program in ("ansible-operator", "ansible-playbook"):
        if not shutil.which(program):
            raise InputError(f"{program} is not on PATH; install it as docs/operator.md says, or use the image")
    settings = [f"--watches-file={_write_watches(launch)}", f"--max-concurrent-reconciles={launch.workers}"]
    return ["ansible-operator", "run", *_DEFAULTS, *settings, *launch.arguments]


@contextlib.contextmanager
def running(launch: Launch, command: list[str], calls: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Run the SDK until the context ends. The `ansible-runner` that it finds is ours, which writes to `calls`."""
    path = os.pathsep.join([str(launch.root / "operator" / "bin"), *os.get_exec_path()])
    process = launch.start(command, {"PATH": path, "FEAST_OPERATOR_CALLS": str(calls)})
    try:
        yield process
    finally:
        process.terminate()
        process.wait()
        # The tether, and any caller that the SDK has left behind.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _write_watches(launch: Launch) -> Path:
    watch = dict(launch.watch)
    if launch.shard.selector:
        watch["selector"] = {"matchExpressions": launch.shard.expressions()}
    # Runs bypass the proxy. Should one ever use it, it must still cache nothing.
    watch["blacklist"] = [
        {"group": kind.group, "version": kind.api_version.rpartition("/")[2], "kind": name}
        for name, kind in KINDS.items()
    ]
    path = launch.scratch / "watches.yaml"
    path.write_text(yaml.safe_dump([watch]))
    return path
