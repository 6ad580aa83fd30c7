"""Measures every size and tool on one throwaway cluster, and prints the tables of docs/performance.md."""

from __future__ import annotations

import argparse
import json
import os
import platform
import statistics
import sys
import tempfile
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

from bench import operator_costs, report, rounds
from bench.contenders import CONTENDERS, CONTROLLERS, Contender, fleet
from bench.measure import Cost, measure
from lab import control_plane, programs
from lab.errors import LabError

_DISCOVERY = "feast-operator-system"
_REPEATS_OF_ONE = 5


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--sizes", type=_size, nargs="+", default=[1, 10, 100, 1000], metavar="STORES")
    parser.add_argument("--everyone", action="store_true", help="run kubectl and kubernetes.core at every size")
    arguments = parser.parse_args()
    load, costs = os.getloadavg()[0], dict[report.Run, Cost]()
    chains: list[str] = []
    try:
        with (
            tempfile.TemporaryDirectory(prefix="bench-") as folder,
            control_plane.start(Path(folder), controllers=CONTROLLERS) as cluster,
        ):
            _create_namespaces(cluster, [_DISCOVERY])
            for size in sorted(set(arguments.sizes)):
                for contender in CONTENDERS:
                    if arguments.everyone or size <= (contender.most_stores or size):
                        costs.update(_runs(cluster, contender, size))
            _create_namespaces(cluster, {store["metadata"]["namespace"] for store in rounds.STORES})
            chains += rounds.table(cluster)
    except LabError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    finally:
        print(_setting(load), "", *report.figures(costs), "", *report.goals(costs), "", *chains, sep="\n")
    try:
        if (largest := max(arguments.sizes)) >= 100:
            print()
            operator_costs.report(largest)
    except LabError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


def _size(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a number of stores, from 1 up")
    return int(text)


def _runs(cluster: control_plane.Cluster, contender: Contender, size: int) -> Iterator[tuple[report.Run, Cost]]:
    _create_namespaces(cluster, {store["metadata"]["namespace"] for store in fleet(contender.prefix, size)})
    for work in report.WORKS:
        command = contender.command(cluster, fleet(contender.prefix, size, edited=work == report.EDIT))
        repeats = _REPEATS_OF_ONE if (size, work) == (1, report.SAME) else 1
        cost = statistics.median_low(measure(cluster, command) for _ in range(repeats))
        print(f"bench: {size:,}, {work}, {contender.name}: {cost.seconds:.1f} s", file=sys.stderr)
        yield report.Run(size, work, contender.name), cost


def _create_namespaces(cluster: control_plane.Cluster, names: Iterable[str]) -> None:
    items = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in names]
    control_plane.kubectl(
        cluster, "create", "-f-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    )


def _setting(load: float) -> str:
    return (
        f"Measured on {len(os.sched_getaffinity(0))} cores ({platform.machine()}, load {load:.1f} at the start) "
        f"with Kubernetes {programs.kubernetes_version()},\nPython {platform.python_version()}, "
        f"ansible-core {version('ansible-core')} and the kubernetes client {version('kubernetes')}."
    )


if __name__ == "__main__":
    sys.exit(main())
