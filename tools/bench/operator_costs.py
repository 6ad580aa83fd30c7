"""What the operator costs under the real runtime: `python -m bench.operator_costs`. The figures come as Markdown."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import Client, concurrently
from ansible_collections.feastops.k8s.plugins.module_utils._data import Object, to_base64
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from lab import cache, control_plane, operator_process
from lab.errors import LabError
from lab.operator_process import Operator

_REPEATS, _BYSTANDERS, _BYSTANDER_BYTES = 5, 2000, 50_000
_FLEET = 100
_SERVICE = Ref("Service", "default", "feast-demo-online")
_EMPTY_PLAY = "- {hosts: localhost, gather_facts: false, tasks: []}\n"


@dataclass(frozen=True)
class Figures:
    repair_seconds: float
    empty_play_seconds: float
    cpu_seconds: float
    idle_mebibytes: float
    peak_mebibytes: float


def main() -> None:
    crds = [cache.CHECKOUT / "deploy" / "crd" / "crd.yaml"]
    with (
        tempfile.TemporaryDirectory() as folder,
        control_plane.start(Path(folder), crds=crds) as cluster,
        Client({"kubeconfig": str(cluster.kubeconfig)}) as client,
    ):
        client.create(_object("Namespace", "", "feast-operator-system"))
        _add_store(client, "demo")
        alone = _measure(cluster, client)
        _add_bystanders(client)
        crowded = _measure(cluster, client)
        fleet_seconds, fleet_peak, fleet_idle = _measure_fleet(cluster, client)
    limit, growth = 2.5 * alone.empty_play_seconds + 2, crowded.idle_mebibytes / alone.idle_mebibytes - 1
    rows = [
        ("An empty `ansible-playbook` run, s", f"{alone.empty_play_seconds:.2f}", "", None),
        ("A deleted Service is back, s", f"{alone.repair_seconds:.2f}", f"{limit:.2f}", alone.repair_seconds <= limit),
        ("CPU for that run, s", f"{alone.cpu_seconds:.2f}", "", None),
        ("Peak memory with one run (PSS), MiB", f"{alone.peak_mebibytes:.0f}", "", None),
        ("Idle memory (RSS), MiB", f"{alone.idle_mebibytes:.0f}", "150", alone.idle_mebibytes < 150),
        (f"Its growth beside {_BYSTANDERS:,} ConfigMaps and as many Secrets", f"{growth:+.1%}", "5%", growth <= 0.05),
        (f"First deploy of {_FLEET} stores, each with its own Secret, s", f"{fleet_seconds:.0f}", "", None),
        ("Peak memory meanwhile, with two workers (PSS), MiB", f"{fleet_peak:.0f}", "", None),
        ("Idle memory after that (RSS), MiB", f"{fleet_idle:.0f}", "", None),
    ]
    print("| Figure | Measured | Limit | Verdict |\n|---|--:|--:|---|")
    for *cells, met in rows:
        print(f"| {' | '.join(cells)} | {'' if met is None else 'met' if met else '**missed**'} |")
    print(f"\nMedians of {_REPEATS}, on {os.cpu_count()} cores with a load average of {os.getloadavg()[1]:.1f}.")


def _measure(cluster: control_plane.Cluster, client: Client) -> Figures:
    """Empty runs alternate with the repairs, so that both meet the same load."""
    play = cluster.directory / "empty.yml"
    play.write_text(_EMPTY_PLAY)
    repairs, empties, cpu, peaks = [], [], [], [0.0]
    with operator_process.start(cluster.kubeconfig, cluster.directory / "operator.log") as operator:
        _wait(operator, lambda: operator.runs("default/demo") and not operator.is_busy())
        time.sleep(3)
        for _ in range(_REPEATS):
            started = time.monotonic()
            subprocess.run(["ansible-playbook", play], stdin=subprocess.DEVNULL, capture_output=True, check=True)
            empties.append(time.monotonic() - started)
            spent, started = _cpu_seconds(operator), time.monotonic()
            client.delete(_SERVICE, (client.get(_SERVICE) or {})["metadata"]["uid"])
            _wait(operator, lambda: client.get(_SERVICE))
            repairs.append(time.monotonic() - started)
            while operator.is_busy():
                peaks.append(_mebibytes(operator, "Pss"))
                time.sleep(0.02)
            time.sleep(1)
            cpu.append(_cpu_seconds(operator) - spent)
        median = statistics.median
        return Figures(median(repairs), median(empties), median(cpu), _mebibytes(operator, "Rss"), max(peaks))


def _measure_fleet(cluster: control_plane.Cluster, client: Client) -> tuple[float, float, float]:
    """Seconds until each store has had a run, then peak and idle memory."""
    names = [f"fleet-{index}" for index in range(_FLEET)]
    for name in names:
        _add_store(client, name)
    started, peaks = time.monotonic(), []
    with operator_process.start(cluster.kubeconfig, cluster.directory / "operator.log") as operator:

        def is_done(name: str) -> bool:
            peaks.append(_mebibytes(operator, "Pss"))
            time.sleep(0.2)
            return bool(operator.runs(f"default/{name}"))

        for name in names:
            if not operator.runs(f"default/{name}"):
                _wait(operator, partial(is_done, name))
        _wait(operator, lambda: not operator.is_busy())
        seconds = time.monotonic() - started
        time.sleep(3)
        _wait(operator, lambda: not operator.is_busy())
        return seconds, max(peaks), _mebibytes(operator, "Rss")


def _add_store(client: Client, name: str) -> None:
    client.create(_object("Secret", "default", name, stringData={"redis": "connection_string: redis:6379"}))
    online = {"persistence": {"store": {"type": "redis", "secretRef": {"name": name}}}}
    spec = {"feastProject": "features", "services": {"onlineStore": online}}
    client.create(_object("FeatureStore", "default", name, apiVersion="feast.dev/v1", spec=spec))


def _add_bystanders(client: Client) -> None:
    """In the store's own namespace, where only a selector keeps them out."""
    text = "x" * _BYSTANDER_BYTES
    for kind, value in (("ConfigMap", text), ("Secret", to_base64(text))):
        items = [_object(kind, "default", f"other-{index}", data={"key": value}) for index in range(_BYSTANDERS)]
        concurrently(lambda item: bool(client.create(item)), items)


def _object(kind: str, namespace: str, name: str, **body: object) -> Object:
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **body}


def _wait(operator: Operator, done: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while not done():
        if time.monotonic() > deadline or operator.process.poll() is not None:
            raise LabError(f"the operator did not converge:\n{operator.log.read_text()[-3000:]}")
        time.sleep(0.05)


def _cpu_seconds(operator: Operator) -> float:
    """Of its processes, and of the children that they have reaped."""
    ticks = (_proc(pid, "stat").rpartition(")")[2].split()[11:15] for pid in operator.pids())
    return sum(int(tick) for four in ticks for tick in four) / os.sysconf("SC_CLK_TCK")


def _mebibytes(operator: Operator, figure: str) -> float:
    lines = (line for pid in operator.pids() for line in _proc(pid, "smaps_rollup").splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{figure}:")) / 1024


def _proc(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:  # It has just ended.
        return ""


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"bench: {error}")
