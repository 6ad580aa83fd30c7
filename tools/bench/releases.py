"""Measures a small release beside a plain rollout of the same store. It runs on the lab's node."""

from __future__ import annotations

import argparse
import os
import platform
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from ansible_collections.feastops.k8s.plugins.module_utils._data import Object
from tests.support import releases
from tests.support.features import check, view
from tests.support.modules import playbook
from tests.support.pods import PodSpace, lab_cluster, until

RESTART, ROLLOUT, RELEASE = "`kubectl rollout restart`", "the playbook, with a new pod annotation", "a release"
_GOAL = 2.5


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench.releases", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="how often the three take turns")
    parser.add_argument("--replicas", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    print(f"Measured on {len(os.sched_getaffinity(0))} cores ({platform.machine()}), as medians of {options.rounds}.\n")
    print(f"| Replicas | {RESTART}, s | {ROLLOUT}, s | {RELEASE}, s | Over the playbook's, at most {_GOAL} |")
    print("|--:|--:|--:|--:|--:|")
    with PodSpace.new(lab_cluster()) as space:
        releases.start_backends(space)
        views = [view()]
        for replicas in options.replicas:
            seconds = _measure(space, replicas, options.rounds, views)
            restart, rollout, release = (statistics.median(seconds[way]) for way in (RESTART, ROLLOUT, RELEASE))
            print(f"| {replicas} | {restart:.1f} | {rollout:.1f} | {release:.1f} | {release / rollout:.2f} |")
    return 0


def _measure(space: PodSpace, replicas: int, rounds: int, views: list[str]) -> dict[str, list[float]]:
    seconds = defaultdict[str, list[float]](list)

    @contextmanager
    def timing(way: str) -> Iterator[None]:
        until(lambda: len(space.kube.client.list("Pod", space.name, "feast.dev/name=demo")) == replicas)
        start = time.monotonic()
        yield
        seconds[way].append(time.monotonic() - start)

    def deploy(ref: str) -> None:
        annotations = {"example.com/rollouts": str(len(views))}
        spec: Object = {"replicas": replicas, "feastProjectDir": {"git": {"ref": ref}}}
        manifest = releases.released(spec, {"services": {"podAnnotations": annotations}}, checks=[check(releases.RATE)])
        options = {**space.connection, "definition": manifest}
        playbook("feastops.k8s.deploy", variables={f"featurestore_{key}": value for key, value in options.items()})

    deploy(commit := releases.push(space, *views))
    for _round in range(rounds):
        with timing(RESTART):
            space.kubectl("rollout", "restart", "deployment/feast-demo")
            space.kubectl("rollout", "status", "deployment/feast-demo")
        views.append(view(f"view_{len(views)}"))
        with timing(ROLLOUT):  # With a commit as its ref, the run starts no Job.
            deploy(commit)
        commit = releases.push(space, *views)
        with timing(RELEASE):
            deploy("main")
    return seconds


if __name__ == "__main__":
    sys.exit(main())
