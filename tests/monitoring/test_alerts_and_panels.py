"""Every alert fires and clears in a real Prometheus, and every panel of the dashboard has data.

The store `demo` has a real online server, as a process, and its probe really runs. `demo-2` has the faults of pods.
The controllers are real. The states of pods, and so the ends of other Jobs, come from the stand-in for the kubelet.
"""

import datetime
import json
import math
import threading
import typing
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import urllib3

from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.extensions import AlertName
from lab import programs
from lab.feast_servers import QUESTION, Repository, free_port
from lab.processes import call
from tests.support import serving, tokens
from tests.support.cluster import eventually
from tests.support.features import features, view
from tests.support.manifests import extensions, services
from tests.support.monitoring import Volume, watching
from tests.support.paths import ROOT
from tests.support.pod_faults import ending, hanging, reporting
from tests.support.proxy import Proxy
from tests.support.releasing import Playbook

OFTEN, STATS = "@every 4s", "driver_hourly_stats"
AT_FIRST = {("demo", f"Feast{it}") for it in ("MetricsMissing", "ProbeFailing", "BackupFailed")}
OF_SERVING = ("RequestsFailing", "RequestsSlow", "OnlineStoreSlow", "ViewStale", "ProbeFailing")
OF_PODS = ("StoreDown", "RolloutStuck", "PodRestarting", "OutOfMemory", "AutoscalerAtMaximum", "ClaimNearlyFull")
LATER = {("demo", f"Feast{it}") for it in (*OF_SERVING, "ReleaseFailed", "JobFailed", "JobOverdue")} | {
    ("demo-2", f"Feast{it}") for it in OF_PODS
}

_FILL = f"""
import datetime, pandas
from feast import FeatureStore
{features(view(), view("daily"))}
hours_ago = datetime.datetime.now(datetime.UTC) - datetime.timedelta(hours=2)
rows = pandas.DataFrame({{"driver_id": [1001], "conv_rate": [0.5], "event_timestamp": [hours_ago]}})
rows.to_parquet("drivers.parquet")
store = FeatureStore(".")
store.apply([driver, driver_hourly_stats, daily])
store.write_to_online_store("{STATS}", rows)
store.registry.apply_materialization(daily, store.project, hours_ago, hours_ago)
"""
# Feast has no setting for the address of its metrics, nor for how often it measures freshness.
_METRICS = """
from wsgiref.simple_server import make_server
from feast import metrics
metrics._make_metrics_httpd = lambda _port, app: make_server("127.0.0.1", {port}, app)
measure = metrics.monitor_freshness
metrics.monitor_freshness = lambda store, *_interval: measure(store, 1)
"""
# What a pod gets from its cluster: its account's token, and the way from a Service to a server.
_AS_IN_A_POD = """
import os, pathlib, runpy, socket, sys
token, port, *sys.argv = sys.argv[1:]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
import feast_packed
from feast_probe import calls
calls._TOKEN = pathlib.Path(token)
look_up = socket.getaddrinfo
socket.getaddrinfo = lambda *given: look_up("127.0.0.1", {{{address!r}: port}}[given[:2]], *given[2:])
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def demo(site, commit):
    job = {"schedule": OFTEN, "timeZone": "Asia/Tokyo", "args": ["materialize-incremental"]}
    watched = extensions(
        alerts={"latencyMilliseconds": 1000, "maxViewAgeSeconds": 1800, "maxAgeSecondsByView": {"daily": 86400}},
        dashboard={},
        probe={"schedule": OFTEN, "checks": [QUESTION]},
        backup={"schedule": OFTEN, "url": "s3://backups/feast"},
        jobs=[job | {"name": name} for name in ("bad", "long")],
    )
    return site.released(commit, services(onlineStore={"server": {"metrics": True}}), watched)


def neighbour(site, commit):
    scaled = services(scaling={"autoscaling": {"maxReplicas": 2}}, runFeastApplyOnInit=False)
    manifest = site.plain(commit, scaled, extensions(alerts={}, probe={"schedule": "@yearly"}))
    manifest["spec"]["services"]["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "data"}})
    return manifest | {"metadata": {"name": "demo-2"}}


def of_job(name):
    return lambda pod: (pod.job or "").startswith(f"feast-{name}-")


def restarting(pod, fault):
    """A server's pod runs out of memory again and again, and is replaced once the fault is lifted."""
    restarts = 0
    while not fault.lifted.wait(2):
        pod.end(137, reason="OOMKilled", restarts=(restarts := restarts + 3))
    pod.delete()
    pod.wait_for(lambda: False)


class Online:
    """The online server of `demo`, and a client of it."""

    def __init__(self, space, site, folder):
        account = serving.account(space)
        self.port, self.metrics_port, self._site = free_port(), free_port(), site
        self._headers, self.is_troubled = {"authorization": f"Bearer {account.token}"}, False
        stores = {"registry": site.registry | {"cache_ttl_seconds": 1}, "online_store": site.online}
        self._repository = Repository(folder, ROOT / ".cache" / "feast", account, **stores)
        self._repository.run(_FILL)
        serving.patch_feast(self._repository, _METRICS.format(port=self.metrics_port))

    @contextmanager
    def serving(self):
        """Run the server, with steady requests. While it `is_troubled`, they are slow or fail."""
        stop = threading.Event()

        def ask():
            while not stop.wait(0.3):
                if self.is_troubled:
                    assert self._post("get-online-features", QUESTION | {"features": ["gone:rate"]}) == 404
                    self.tell_redis("CLIENT PAUSE 1300")
                assert self._post("get-online-features", QUESTION) == 200

        command = [
            *serving.LAUNCH,
            "--check-tokens",
            "feast",
            "serve",
            "--metrics",
            "-h",
            "127.0.0.1",
            "-w",
            "1",
            "-r",
            "1",
        ]
        with self._repository.serving([*command, "-p", str(self.port)], self.port), ThreadPoolExecutor() as pool:
            asking = pool.submit(ask)
            try:
                yield
            finally:
                stop.set()
                asking.result()

    def materialize(self, hours_ago):
        now = datetime.datetime.now(datetime.UTC)
        start, end = ((now - datetime.timedelta(hours=it)).isoformat() for it in (3, hours_ago))
        assert self._post("materialize", {"start_ts": start, "end_ts": end, "feature_views": [STATS]}) == 200

    def tell_redis(self, command):
        address, password = self._site.online["connection_string"].split(",password=")
        client = programs.redis().with_name("redis-cli")
        assert call(client, "-u", f"redis://default:{password}@{address}", *command.split()) == "OK\n"

    def _post(self, path, body):
        url = f"http://127.0.0.1:{self.port}/{path}"
        with urllib3.PoolManager() as pool:
            return pool.request("POST", url, json=body, headers=self._headers, timeout=120).status


def probing(space, store, online, folder):
    """Return the act of a probe's pod that really runs, and that reaches the server by its Service's address alone."""
    (token := folder / f"{store}.token").write_text(tokens.issued(space, f"feast-{store}"))
    (port,) = (it for it in space.get("Service", f"feast-{store}-online")["spec"]["ports"] if it["name"] == "http")
    program = _AS_IN_A_POD.format(address=(f"feast-{store}-online.{space.name}.svc.cluster.local", port["port"]))

    def act(pod, _fault):
        assert pod.spec["serviceAccountName"] == f"feast-{store}"
        pod.worker["command"][1:1] = ["-c", program, str(token), str(online.port)]
        pod.run()

    return act


@pytest.fixture
def playbook(space, kubelet):
    with Proxy(space.kube.cluster, kubelet) as proxy:
        yield Playbook(space, kubelet, proxy)


def panels(space, prometheus):
    """Return the values that each query of each panel gives, by the panel's title and the query's letter."""
    (text,) = space.get("ConfigMap", "feast-demo-dashboard")["data"].values()
    return {
        (panel["title"], target["refId"]): [
            value
            for _labels, value in prometheus.query(target["expr"].replace("$__rate_interval", "5s"))
            if not math.isnan(value)
        ]
        for panel in json.loads(text)["panels"]
        for target in panel["targets"]
    }


def test_a_first_release_that_fails_has_its_alert_and_none_about_pods_to_come(space, site, kubelet, playbook):
    def alerts():
        return {it["alert"]: it["expr"] for it in space.get("PrometheusRule")["spec"]["groups"][0]["rules"]}

    watched = services(onlineStore={"server": {"metrics": True}}), extensions(alerts={})
    kubelet.script("apply", reporting(error="a check has failed"), times=1)
    for ref in ("no-such-branch", commit := site.push()):
        playbook.release(site.released(ref, *watched), "Failed")
        assert list(early := alerts()) == ["FeastReleaseFailed"]
        assert space.get("ConfigMap", "feast-demo-release-failed")

    playbook.release(site.released(commit, *watched))
    assert early.items() < alerts().items()


def test_each_alert_fires_and_clears_and_each_panel_has_data(space, site, kubelet, playbook, tmp_path):
    assert {name for _store, name in AT_FIRST | LATER} == set(typing.get_args(AlertName))

    def logs(store):
        return [kubelet.log(pod.name) for pod in kubelet.jobs() if of_job(f"{store}-probe")(pod) and pod.has_ended]

    # No backup has ever succeeded, and the server is not running.
    backups = kubelet.script(of_job("demo-backup"), ending(1))
    early = kubelet.script(of_job("demo-probe"), ending(1))
    good = site.push()
    playbook.release(demo(site, good))
    # A Job is named for its minute, so it must be gone before the next one can start.
    for name in space.names("CronJob"):
        limits = {"successfulJobsHistoryLimit": 0, "failedJobsHistoryLimit": 0}
        space.kube.client.patch(space.ref("CronJob", name), {"spec": limits})
    playbook.finish(neighbour(site, good))
    online = Online(space, site, tmp_path / "server")
    for store in ("demo", "demo-2"):
        kubelet.script(of_job(f"{store}-probe"), probing(space, store, online, tmp_path))
    early.lift()

    with Volume(space.name, "data") as volume, watching(space, tmp_path, online.metrics_port, volume) as prometheus:
        prometheus.wait(AT_FIRST, to_fire=True)
        eventually(
            lambda: "FAILED: checks[0] to the online server: no answer (ConnectionRefusedError)\n" in logs("demo")
        )
        backups.lift()
        with online.serving():
            space.kubectl("create", "job", "feast-demo-2-probe-once", "--from=cronjob/feast-demo-2-probe")
            prometheus.wait(AT_FIRST | LATER, to_fire=False)
            assert eventually(lambda: logs("demo-2")) == [
                "".join(f"ok: a read of {it} to the online server: status 200\n" for it in ("daily", STATS))
            ]

            online.materialize(hours_ago=1)
            online.tell_redis("FLUSHALL")
            online.is_troubled, volume.free = True, 5
            (server,) = (it for it in kubelet.pods if it.name.startswith("feast-demo-2-") and not it.job)
            server.start(ready=False)
            faults = [
                kubelet.script(lambda pod: pod.name.startswith("feast-demo-2-"), restarting),
                kubelet.script(of_job("demo-bad"), ending(1)),
                kubelet.script("apply", reporting(error="a check has failed")),
            ]
            rollout = {"replicas": 2, "progressDeadlineSeconds": 3, "template": {"metadata": {"labels": {"a": "b"}}}}
            space.kube.client.patch(space.ref("Deployment", "feast-demo-2"), {"spec": rollout})
            playbook.release(demo(site, site.push()), "Failed")
            faults.append(kubelet.script(of_job("demo-long"), hanging))  # A release would wait for it.

            prometheus.wait(LATER, to_fire=True)
            stale = prometheus.query('ALERTS{alertname="FeastViewStale"}')
            assert [labels["feature_view"] for labels, _value in stale] == [STATS]
            assert not prometheus.firing() & {("demo", f"Feast{it}") for it in OF_PODS}
            eventually(lambda: f"FAILED: checks[0] to the online server: null for {STATS}__conv_rate\n" in logs("demo"))
            shown = eventually(lambda: all((found := panels(space, prometheus)).values()) and found)
            assert shown["Release", "A"] == [1]
            assert sorted(round(it / 3600) for it in shown["Age of each view's data", "A"]) == [1, 2]
            assert len(shown["Running jobs", "A"]) == 4
            eventually(lambda: any(0.2 < it < 0.8 for it in panels(space, prometheus)["Errors", "A"]))
            eventually(lambda: any(1 < it < 2.5 for it in panels(space, prometheus)["Latency of reads", "B"]))

            online.is_troubled, volume.free = False, 50
            space.kube.client.patch(space.ref("Deployment", "feast-demo-2"), {"spec": {"replicas": 1}})
            for fault in faults:
                fault.lift()
            online.materialize(hours_ago=0)
            playbook.release(demo(site, site.push()))
            prometheus.wait(LATER, to_fire=False)
            assert panels(space, prometheus)["Release", "A"] == [0]
