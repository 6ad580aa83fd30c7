"""The operator as `operator/run` starts it on a workstation, for tests and benchmarks."""

from __future__ import annotations

import fcntl
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from lab import cache, operator_sdk

_EVENT = re.compile(r"FeatureStore (\S+?):? (needs a run|a run starts|the run has ended)")


@dataclass(frozen=True)
class Operator:
    process: subprocess.Popen[bytes]
    log: Path
    metrics_address: str

    def runs(self, store: str | None = None) -> int:
        """Count the runs that have started for `namespace/name`, or for all stores."""
        events = _EVENT.findall(self.log.read_text())
        return sum(event == "a run starts" and store in (None, name) for name, event in events)

    def is_busy(self) -> bool:
        """Say whether a store is in the queue or in a run."""
        last = dict(_EVENT.findall(self.log.read_text()))
        return any(event != "the run has ended" for event in last.values())

    def metrics(self) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.metrics_address}/metrics") as response:
            return str(response.read().decode())

    def metric(self, name: str, **labels: str) -> float:
        """Return the value of one series, or 0 if there is none yet."""
        samples = (it for family in text_string_to_metric_families(self.metrics()) for it in family.samples)
        return next((it.value for it in samples if (it.name, it.labels) == (name, labels)), 0)

    def pids(self) -> list[int]:
        """Return the process ids of the watcher, and of all that it has started."""
        found = [self.process.pid]
        for pid in found:
            with suppress(OSError):
                for task in Path(f"/proc/{pid}/task").iterdir():
                    found += map(int, (task / "children").read_text().split())
        return found


@contextmanager
def start(
    kubeconfig: Path, log: Path, *arguments: str, env: Mapping[str, str] | None = None, root: Path = cache.CHECKOUT
) -> Iterator[Operator]:
    """Run the operator of the collection in `root` as a process, until the context ends.

    The SDK listens on two fixed ports, so a second operator on this machine waits for its turn.
    """
    path = os.pathsep.join([str(operator_sdk.runtime().parent), str(Path(sys.executable).parent), *os.get_exec_path()])
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "PYTHONPATH"))}
    with (Path(tempfile.gettempdir()) / "ansible-operator-ports.lock").open("a") as turn, log.open("wb") as output:
        fcntl.flock(turn, fcntl.LOCK_EX)
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        settings = {"PATH": path, "KUBECONFIG": str(kubeconfig), "METRICS_ADDRESS": address}
        process = subprocess.Popen(
            [root / "operator" / "run", "--health-probe-bind-address=0", *arguments],
            env={**clean, **settings, "ANSIBLE_HOME": str(log.parent / "ansible"), **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        try:
            yield Operator(process, log, address)
        finally:
            process.terminate()
            process.send_signal(signal.SIGCONT)
            process.wait()
