"""What the operator costs under the real SDK, beside kubectl. The figures come as Markdown."""

from __future__ import annotations

import argparse
import itertools
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import Client, concurrently
from ansible_collections.feastops.k8s.plugins.module_utils._data import Object, to_base64
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import Installation, workload
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from bench.contenders import BASELINE, CONTENDERS, CONTROLLERS, fleet
from bench.measure import measure
from bench.operator_gauges import Gauges
from lab import cache, control_plane, operator_process, operator_sdk
from lab.errors import LabError

_FLEET, _REPEATS, _QUIET_SECONDS = 100, 5, 30
_BURST_ROWS = 2
_BYSTANDERS, _BYSTANDER_BYTES = 2000, 50_000
_CONTAINER = workload(Installation())[-1]["spec"]["template"]["spec"]["containers"][0]

Row = tuple[str, str, str]
"""What was measured, the figure, and our target for it."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.operator_costs", description=__doc__)
    parser.add_argument("--large", type=int, default=1000, metavar="STORES", help="the size of the large fleet")
    parser.add_argument("--burst", action="store_true", help="stop after the burst of new stores")
    arguments = parser.parse_args()
    report(arguments.large, only_burst=arguments.burst)


def report(large: int, *, only_burst: bool = False) -> None:
    """Measure a fleet of 100 stores, and then a large one if that is larger. Each row is printed as it comes."""
    operator_sdk.runtime()
    crds = [cache.CHECKOUT / "deploy" / "crd" / "crd.yaml"]
    with (
        tempfile.TemporaryDirectory(prefix="bench-") as folder,
        control_plane.start(Path(folder), crds=crds, controllers=CONTROLLERS) as cluster,
        Client({"kubeconfig": str(cluster.kubeconfig)}) as client,
    ):
        client.create(_object("Namespace", "", Installation.namespace))
        print("| The operator | Measured | Target |\n|---|--:|--:|")
        bench = _Bench(cluster, client)
        with closing(bench.rows(large)) as rows:
            for row in itertools.islice(rows, _BURST_ROWS if only_burst else None):
                print(f"| {' | '.join(row)} |", flush=True)


@dataclass
class _Bench:
    cluster: control_plane.Cluster
    client: Client

    def rows(self, large: int) -> Generator[Row]:
        yield from self.hundred()
        if large > _FLEET:
            yield from self.large(large)

    def hundred(self) -> Iterator[Row]:
        baseline = next(it for it in CONTENDERS if it.name == BASELINE)
        theirs, stores = self._with_namespaces(fleet("go", _FLEET)), self._with_namespaces(fleet("operator", _FLEET))
        kubectl = measure(self.cluster, baseline.command(self.cluster, theirs)).seconds
        yield f"kubectl's first deploy of {_FLEET} stores, s", f"{kubectl:.1f}", ""
        with self._operator() as gauges:
            gauges.wait(lambda: "Starting workers" in gauges.operator.log.read_text())
            seconds = self._deploy(gauges, stores, _FLEET)
            yield f"{_FLEET} new stores, s", f"{seconds:.1f}, or {seconds / kubectl:.2f} times kubectl", "1.9 times"
            yield from self._at_rest(gauges, stores[0], _FLEET)
            yield "Idle memory (RSS), MiB", f"{gauges.mebibytes('Rss'):.0f}", "150"
        with self._restarted(stores[-1], _FLEET) as (gauges, seconds):
            yield "A restart, with a repair, s", f"{seconds:.1f}, or {seconds / kubectl:.2f} times kubectl", "1.2 times"
            gauges.wait_until_quiet()
            alone = gauges.mebibytes("Rss")
        self._add_bystanders(stores[0]["metadata"]["namespace"])
        with self._restarted(stores[-1], _FLEET) as (gauges, _seconds):
            gauges.wait_until_quiet()
            growth = gauges.mebibytes("Rss") / alone - 1
            yield f"Growth of idle memory beside {_BYSTANDERS:,} ConfigMaps and as many Secrets", f"{growth:+.1%}", "5%"

    def large(self, size: int) -> Iterator[Row]:
        stores = list(map(self._with_secret, self._with_namespaces(fleet("operator", size)[: size - _FLEET])))
        with self._operator() as gauges:
            gauges.wait(lambda: gauges.total("store_runs_total") >= _FLEET)
            yield f"{len(stores):,} more stores, each with a Secret, s", f"{self._deploy(gauges, stores, size):.0f}", ""
            yield from self._at_rest(gauges, stores[0], size)
            yield "Idle memory (RSS), MiB", f"{gauges.mebibytes('Rss'):.0f}", ""
            peak = gauges.peak_mebibytes
        with self._operator() as gauges:
            started = time.monotonic()
            gauges.wait(lambda: gauges.total("store_runs_total"))
            # The first namespace has had its turn by now.
            repair = self._repair(gauges, fleet("operator", _FLEET)[0])
            gauges.wait(lambda: gauges.total("store_runs_total") > size and gauges.is_idle())
            yield f"A restart with {size:,} stores, s", f"{time.monotonic() - started:.0f}", ""
            yield "A Service that is deleted meanwhile is back, s", f"{repair:.1f}", ""
            limit = _CONTAINER["resources"]["limits"]["memory"].removesuffix("Mi")
            yield f"Peak memory with {size:,} stores (PSS), MiB", f"{max(peak, gauges.peak_mebibytes):.0f}", limit

    @contextmanager
    def _operator(self) -> Iterator[Gauges]:
        env = {it["name"]: it["value"] for it in _CONTAINER["env"] if it["name"] == "GOMEMLIMIT"}
        log = self.cluster.directory / "operator.log"
        with operator_process.start(self.cluster.audited_kubeconfig, log, env=env) as operator:
            yield Gauges(operator)

    @contextmanager
    def _restarted(self, store: Object, size: int) -> Iterator[tuple[Gauges, float]]:
        """Start the operator with a Service missing, and time it until that is back and every store is checked."""
        service, started = self._delete_service(store), time.monotonic()
        with self._operator() as gauges:
            gauges.wait(lambda: gauges.total("store_runs_total") >= size and self.client.get(service))
            yield gauges, time.monotonic() - started

    def _deploy(self, gauges: Gauges, stores: list[Object], size: int) -> float:
        """Return the seconds from the first request of `kubectl create` until every store has a status."""
        started, text = time.monotonic(), json.dumps({"apiVersion": "v1", "kind": "List", "items": stores})
        control_plane.kubectl(self.cluster, "create", "-f-", stdin=text)
        gauges.wait(lambda: gauges.total("feature_store_info") >= size)
        seconds = time.monotonic() - started
        if any(it["status"]["phase"] != "Pending" for it in self.client.list("FeatureStore")):
            raise LabError(f"a store has failed:\n{gauges.operator.log.read_text()[-3000:]}")
        return seconds

    def _at_rest(self, gauges: Gauges, store: Object, size: int) -> Iterator[Row]:
        repairs = []
        for _ in range(_REPEATS):
            gauges.wait_until_quiet()
            repairs.append(self._repair(gauges, store))
        yield f"A deleted Service is back, with {size:,} stores, s", f"{statistics.median(repairs):.1f}", "3"
        gauges.wait_until_quiet()
        runs = gauges.total("store_runs_total")
        writes = measure(self.cluster, ["sleep", str(_QUIET_SECONDS)]).writes
        runs = gauges.total("store_runs_total") - runs
        yield f"Runs and writes in {_QUIET_SECONDS} quiet seconds", f"{runs:.0f} and {writes}", "none"

    def _repair(self, gauges: Gauges, store: Object) -> float:
        started, service = time.monotonic(), self._delete_service(store)
        gauges.wait(lambda: self.client.get(service), pause=0.05)
        return time.monotonic() - started

    def _delete_service(self, store: Object) -> Ref:
        service = Ref("Service", store["metadata"]["namespace"], f"feast-{store['metadata']['name']}-online")
        self.client.delete(service, (self.client.get(service) or {})["metadata"]["uid"])
        return service

    def _with_namespaces(self, stores: list[Object]) -> list[Object]:
        for name in {store["metadata"]["namespace"] for store in stores}:
            self.client.create(_object("Namespace", "", name))
        return stores

    def _with_secret(self, store: Object) -> Object:
        namespace, name = store["metadata"]["namespace"], store["metadata"]["name"]
        self.client.create(_object("Secret", namespace, name, stringData={"redis": "connection_string: redis:6379"}))
        online = {"persistence": {"store": {"type": "redis", "secretRef": {"name": name}}}}
        return store | {"spec": store["spec"] | {"services": store["spec"]["services"] | {"onlineStore": online}}}

    def _add_bystanders(self, namespace: str) -> None:
        """Add large objects to a namespace of stores, where only a selector keeps them out."""
        text = "x" * _BYSTANDER_BYTES
        for kind, value in (("ConfigMap", text), ("Secret", to_base64(text))):
            items = [_object(kind, namespace, f"other-{index}", data={"key": value}) for index in range(_BYSTANDERS)]
            concurrently(lambda item: bool(self.client.create(item)), items)


def _object(kind: str, namespace: str, name: str, **body: object) -> Object:
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **body}


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"bench: {error}")
