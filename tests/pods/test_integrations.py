"""One store with TLS, metrics and a lineage server, which starts on a tainted node."""

import datetime
import json
import re

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from tests.support.certificates import self_signed
from tests.support.manifests import extensions, secret, services, store
from tests.support.modules import render
from tests.support.pods import QUESTION, until

TRUSTED = "/tls/online/tls.crt"
CONSUMER = {"enabled": True, "connectionStringSecretRef": {"name": "lineage"}, "lineageServer": {}}
SPEC = {
    "openlineage": {"enabled": True, "consumer": CONSUMER},
    "extensions": {"probe": {"schedule": "@yearly", "checks": [QUESTION | {"allowNull": True}]}},
    "services": {
        "onlineStore": {"server": {"metrics": True, "tls": {"secretRef": {"name": "certificate"}}}},
        "registry": {"local": {"server": {}}},
    },
}
_PROJECTS = """
import base64, os, pathlib, tempfile, feast
folder = pathlib.Path(tempfile.mkdtemp())
(folder / "feature_store.yaml").write_bytes(base64.b64decode(os.environ["FEATURE_STORE_YAML_BASE64"]))
print(*sorted(view.name for view in feast.FeatureStore(str(folder)).list_feature_views()))
"""


def certificate(host):
    public, private = self_signed(host, datetime.datetime.now(datetime.UTC))
    return secret("certificate", **{"tls.crt": public, "tls.key": private})


@pytest.fixture(scope="module")
def started(shared_space):
    """What the wait said without the toleration, and the pods that were placed with it."""
    space = shared_space
    space.create(certificate(f"feast-demo-online.{space.name}.svc.cluster.local"))
    space.create(secret("lineage", connection_string="sqlite:////tmp/lineage.db"))
    tolerant = store(SPEC, services(tolerations=[{"key": "reserved", "operator": "Exists"}]))
    # Other tests' new pods wait while the taint is on, so it goes as soon as ours have their node.
    space.kubectl("taint", "nodes", "--all", "reserved=feast:NoSchedule")
    try:
        space.deploy(store(SPEC))
        until(lambda: any(dig(it, "status", "conditions") for it in space.pods().values()))
        refusal = space.roll_out(store(SPEC), wait_timeout=1, fails=True)["msg"]
        space.deploy(tolerant)
        placed = until(
            lambda: len(found := [it for it in space.pods("").items() if it[1]["spec"].get("nodeName")]) == 2 and found
        )
    finally:
        space.kubectl("taint", "nodes", "--all", "reserved-")
    space.roll_out(tolerant)
    return refusal, dict(placed)


@pytest.fixture(scope="module")
def space(shared_space, started):
    shared_space.start_client(certificate="certificate")
    return shared_space


def test_only_pods_with_the_toleration_run_on_a_tainted_node(space, started):
    refusal, placed = started

    assert "has no node" in refusal
    assert "untolerated taint" in refusal
    assert set(placed) == set(space.pods("feast.dev/name"))


def test_a_client_trusts_the_online_server_through_our_configuration(space):
    server = f"https://feast-demo-online.{space.name}.svc.cluster.local"
    space.job("materialize-incremental")

    assert 0 < space.conv_rate(server, ca=TRUSTED) < 1
    assert space.conv_rate_by_sdk() == pytest.approx(space.conv_rate(server, ca=TRUSTED))
    until(lambda: "CERTIFICATE_VERIFY_FAILED" in space.attempt(f"{server}/health")[1])


def test_metrics_answer_on_the_port_that_the_monitor_names(space):
    monitor = space.get("ServiceMonitor", "feast-demo-online")["spec"]
    (endpoint,) = monitor["endpoints"]
    labels = ",".join(f"{key}={value}" for key, value in monitor["selector"]["matchLabels"].items())
    (service,) = space.kube.client.list("Service", space.name, labels)
    (port,) = (it["port"] for it in service["spec"]["ports"] if it["name"] == endpoint["port"])

    url = f"{endpoint.get('scheme', 'http')}://{service['metadata']['name']}:{port}{endpoint['path']}"
    status, body = space.request(url, token=False)

    assert status == 200
    assert "feast_feature_server" in body


def test_the_probe_speaks_tls(space):
    (found,) = space.probe()["stores"]

    assert found["probe"]["result"] == "Serving"
    assert found["probe"]["message"] == "online, registry answered in 1 pod; 1 check passed"


def test_the_standing_probe_gets_through_the_services_and_the_gate(space):
    assert space.run_cron_job("feast-demo-probe").splitlines() == [
        "ok: checks[0] to the online server: status 200",
        "ok: a request to the registry server: status 200",
    ]


def test_the_lineage_server_takes_events_and_reaches_the_registry(space):
    api = f"http://{space.status()['serviceHostnames']['lineage']}/api/v1/lineage"
    event = {
        "eventType": "COMPLETE",
        "eventTime": "2025-01-15T00:00:00Z",
        "producer": "test",
        "run": {"runId": "0b0f5a52-6f0c-4c53-9f4e-2f1a4f0c7a11"},
        "job": {"namespace": "features", "name": "nightly"},
    }

    assert space.request(api, event)[0] in (200, 201)
    assert "nightly" in json.dumps(space.request(f"{api}/openlineage/jobs"))
    assert "driver_hourly_stats" in space.python(_PROJECTS, where="deploy/feast-demo-lineage").split()


def test_feast_has_each_series_that_the_alerts_read(space):
    workers = services(onlineStore={"server": {"metrics": True}})
    alerted = store(workers, extensions(alerts={"maxViewAgeSeconds": 3600}))
    rules = render(alerted, service_monitors=True)["PrometheusRule/feast-demo"]["spec"]["groups"][0]["rules"]
    selectors = {found for rule in rules for found in re.findall(r"(feast_\w+)\{(.*?)}", rule["expr"])}
    server = f"https://feast-demo-online.{space.name}.svc.cluster.local"
    space.conv_rate(server, ca=TRUSTED)
    unknown = QUESTION | {"features": ["no_such:feature"]}
    assert space.request(f"{server}/get-online-features", unknown, ca=TRUSTED)[0] == 404
    # The gauge of freshness follows the server's cache of the registry, which its own writes refresh at once.
    span = {"start_ts": "2025-01-01", "end_ts": "2025-01-02", "feature_views": ["driver_hourly_stats_fresh"]}
    assert space.request(f"{server}/materialize", span, ca=TRUSTED)[0] == 200

    def missing():
        lines = space.request("http://feast-demo-online:8000/metrics", token=False)[1].splitlines()
        # Prometheus adds the first two matchers' labels, the namespace and the Service.
        return {
            name
            for name, matchers in selectors
            if not any(re.match(rf"{name}\b", it) and all(map(it.count, matchers.split(", ")[2:])) for it in lines)
        }

    # And it renames a label of Feast's that clashes with one of its own.
    selectors = {(name, matchers.replace("exported_", "")) for name, matchers in selectors}
    assert len(selectors) == 5
    until(lambda: not missing())
