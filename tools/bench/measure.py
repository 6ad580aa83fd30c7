"""What one command costs its own machine and the API server."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lab.control_plane import Cluster
from lab.errors import LabError

_STOPWATCH = Path(__file__).with_name("stopwatch.py")
_AUDIT_DELAY = 0.2


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    server_cpu_seconds: float
    mebibytes: float
    """Of the largest process."""
    requests: int
    writes: int
    """Dry runs are among the requests only."""


def measure(cluster: Cluster, command: Sequence[str]) -> Cost:
    env = {name: value for name, value in os.environ.items() if not name.startswith(("K8S_AUTH_", "KUBE"))}
    # Python keeps compiled code by default, so a setting of this machine's must not make each run compile it anew.
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    # kubectl and kubernetes.core keep their discovery caches in these.
    env |= {"KUBECACHEDIR": str(cluster.directory / "cache"), "TMPDIR": str(cluster.directory)}
    env |= {"KUBECONFIG": str(cluster.audited_kubeconfig)}
    start, server_before = cluster.audit_log.stat().st_size, _server_cpu_seconds()
    done = subprocess.run(
        [sys.executable, "-S", _STOPWATCH, *command], env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    server_cpu_seconds = _server_cpu_seconds() - server_before
    if done.returncode:
        raise LabError(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
    time.sleep(_AUDIT_DELAY)  # The server logs a request after it has answered.
    with cluster.audit_log.open("rb") as log:
        log.seek(start)
        writes = [
            event["verb"] not in ("get", "list", "watch") and "dryRun" not in event["requestURI"]
            for event in map(json.loads, log)
            if event["user"].get("username") == "operator"
        ]
    seconds, cpu_seconds, mebibytes = json.loads(done.stdout)
    return Cost(seconds, cpu_seconds, server_cpu_seconds, mebibytes, len(writes), sum(writes))


def _server_cpu_seconds() -> float:
    """Return the CPU time that the control plane has used so far.

    Between two commands, the control plane's processes are our only children.
    """
    pids = (pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split())
    ticks = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13] for pid in pids)
    return sum(int(tick) for pair in ticks for tick in pair) / os.sysconf("SC_CLK_TCK")
