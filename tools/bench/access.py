"""Measures Feast's online server with no authorization, with its own token check, and with ours."""

from __future__ import annotations

import argparse
import json
import os
import platform
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from ansible_collections.feastops.k8s.plugins.module_utils._data import Object
from ansible_collections.feastops.k8s.plugins.module_utils._render.rbac import access_objects, accounts_and_rights
from ansible_collections.feastops.k8s.plugins.module_utils._spec.defaults import FEAST_VERSION
from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.spec import Spec
from ansible_collections.feastops.k8s.plugins.module_utils._spec.references import Referenced
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity, Store
from bench.load import Tally, drive
from lab import cache, control_plane, programs
from lab.control_plane import Cluster
from lab.errors import LabError
from lab.feast_servers import LAUNCHER, PROJECT, Account, Repository, free_port

NO_AUTH, FEASTS, OURS = "`noAuth`", "Feast's own check", "the launcher's check"
_WAYS = {
    NO_AUTH: ("no_auth", [*LAUNCHER, "--drain=0"]),
    FEASTS: ("kubernetes", []),
    OURS: ("kubernetes", [*LAUNCHER, "--drain=0", "--check-tokens"]),
}
_CROWD, _FLEET = 50, 1000
_NAMESPACE, _CALLERS = "default", "kube-public"
_AUDIT_DELAY = 0.2


class Case(NamedTuple):
    stores: int
    callers: int
    way: str


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench.access", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="how often the three servers take turns")
    parser.add_argument("--seconds", type=float, default=8, help="the length of one turn")
    options = parser.parse_args()
    load = os.getloadavg()[0]
    try:
        with (
            tempfile.TemporaryDirectory(prefix="bench-") as folder,
            control_plane.start(Path(folder), controllers="serviceaccount-controller") as cluster,
        ):
            tallies = _measure(cluster, max(1, options.rounds), options.seconds)
    except LabError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    setting = (
        f"Measured on {len(os.sched_getaffinity(0))} cores ({platform.machine()}, load {load:.1f} at the start) with "
        f"Feast {FEAST_VERSION}, Python {platform.python_version()} and Kubernetes {programs.kubernetes_version()}."
    )
    print(setting, "", *_figures(tallies), "", *_goals(tallies), sep="\n")
    return 0


def _measure(cluster: Cluster, rounds: int, seconds: float) -> dict[Case, Tally]:
    names = [f"caller-{number}" for number in range(_CROWD)]
    accounts = [{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}} for name in names]
    _create(cluster, _rights("measured"))
    _create(cluster, accounts, _CALLERS)
    tokens, tallies = [_token(cluster, name, _CALLERS) for name in names], defaultdict[Case, Tally](Tally)
    with ExitStack() as servers:
        ports = {way: _serve(cluster, way, servers) for way in _WAYS}
        for stores, callers in ((1, 1), (1, _CROWD), (_FLEET, 1)):
            others = (item for number in range(1, stores) for item in _rights(f"other-{number}"))
            # Of another store's objects, a look-up can come across only this one.
            _create(cluster, [item for item in others if item["kind"] == "ClusterRoleBinding"])
            for way, port in [*ports.items()] * rounds:
                print(f"bench: {stores:,} stores, {callers} callers, {way}", file=sys.stderr)
                tally, start = tallies[Case(stores, callers, way)], cluster.audit_log.stat().st_size
                drive(port, tokens[:callers], seconds, tally)
                tally.api_calls += _api_calls(cluster, start)
                if not tally.latencies:
                    raise LabError(f"with {way}, no request was served")
    return tallies


def _serve(cluster: Cluster, way: str, servers: ExitStack) -> int:
    (auth, start), port = _WAYS[way], free_port()
    account = Account(cluster.server, cluster.ca_cert, _NAMESPACE, _token(cluster, "feast-measured"), "measured")
    repository = Repository(
        cluster.directory / str(port), cache.CHECKOUT / ".cache/feast", account, auth={"type": auth}
    )
    repository.fill()
    servers.enter_context(repository.serving([*start, "feast", "serve", "-p", str(port)], port))
    drive(port, [account.token], 1, Tally())  # The first requests import what they need.
    return port


def _rights(name: str) -> list[Object]:
    spec = Spec.of(feastProject=PROJECT, extensions={"access": {"readers": [{"namespace": _CALLERS}]}})
    store = Store(Identity(name, _NAMESPACE), spec)
    return [*accounts_and_rights(store, Referenced(), {}, with_exec=False), *access_objects(store)]


def _create(cluster: Cluster, items: list[Object], namespace: str = _NAMESPACE) -> None:
    if items:
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        control_plane.kubectl(cluster, "create", "-f-", f"--namespace={namespace}", stdin=listed)


def _token(cluster: Cluster, account: str, namespace: str = _NAMESPACE) -> str:
    return control_plane.kubectl(cluster, "create", "token", account, f"--namespace={namespace}").strip()


def _api_calls(cluster: Cluster, start: int) -> int:
    time.sleep(_AUDIT_DELAY)  # The server logs a request after it has answered.
    with cluster.audit_log.open("rb") as log:
        log.seek(start)
        return sum(b':feast-measured"' in line or b"selfsubjectaccessreviews" in line for line in log)


def _figures(tallies: dict[Case, Tally]) -> Iterator[str]:
    yield "| Stores | Callers | Server | Median, ms | p99, ms | Requests/s | API calls/request | Failed |"
    yield "|--:|--:|---|--:|--:|--:|--:|--:|"
    for case, tally in tallies.items():
        served = len(tally.latencies)
        yield (
            f"| {case.stores:,} | {case.callers} | {case.way} | {tally.percentile(0.5):,.1f} "
            f"| {tally.percentile(0.99):,.1f} | {served / tally.seconds:.1f} "
            f"| {round(tally.api_calls / (served + tally.failures), 3):,g} | {tally.failures} |"
        )


def _goals(tallies: dict[Case, Tally]) -> Iterator[str]:
    def ratio(stores: int, callers: int, way: str, other: str) -> float:
        return tallies[Case(stores, callers, way)].percentile(0.5) / tallies[Case(stores, callers, other)].percentile(
            0.5
        )

    yield "| Stores | Callers | Ours over `noAuth`, at most 1.2 | Feast's over ours, at least 20 | Verdict |"
    yield "|--:|--:|--:|--:|---|"
    for stores, callers in dict.fromkeys(case[:2] for case in tallies):
        cost, gain = ratio(stores, callers, OURS, NO_AUTH), ratio(stores, callers, FEASTS, OURS)
        verdict = "met" if cost <= 1.2 and gain >= 20 else "**missed**"
        yield f"| {stores:,} | {callers} | {cost:.2f} | {gain:,.0f} | {verdict} |"


if __name__ == "__main__":
    sys.exit(main())
