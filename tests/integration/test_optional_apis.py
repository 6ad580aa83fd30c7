"""ServiceMonitors, PrometheusRules, MLflow and OpenShift, on clusters that have them."""

import json

import pytest

from tests.support.cluster import running
from tests.support.manifests import NO_AUTH, extensions, services, store
from tests.support.modules import changes, news, pod_of
from tests.support.paths import PROMETHEUS_RULES, api

METRICS = services(onlineStore={"server": {"metrics": True}})


@pytest.fixture(scope="module")
def addons(tmp_path_factory):
    crds = *map(api, ("servicemonitor", "mlflow", "route")), PROMETHEUS_RULES
    with running(tmp_path_factory.mktemp("cluster"), *crds) as kube:
        yield kube


def test_the_monitor_comes_and_goes_with_metrics(addons):
    space = addons.new_namespace()
    assert "created ServiceMonitor/feast-demo-online" in changes(space.deploy(store(METRICS)))
    assert "deleted ServiceMonitor/feast-demo-online" in changes(space.deploy(store()))
    assert space.names("ServiceMonitor") == []


@pytest.mark.parametrize("settings", [{}, extensions(serviceMonitor={"interval": "1m"})])
def test_the_monitor_is_skipped_where_its_api_is_absent(space, settings):
    result = space.deploy(store(METRICS, settings))
    assert news(result) == ["its ServiceMonitor was skipped, as the cluster lacks that API"]


def test_the_rule_comes_and_goes_with_alerts(addons):
    space, alerted = addons.new_namespace(), store(NO_AUTH, extensions(alerts={"labels": {"release": "prometheus"}}))
    admin = space.admin_token()
    assert 'cannot list resource "prometheusrules"' in space.deploy(alerted, fails=True, **admin)["msg"]

    assert "created PrometheusRule/feast-demo" in changes(space.deploy(alerted))
    assert space.names("PrometheusRule", "release=prometheus") == ["feast-demo"]
    assert not space.deploy(alerted)["changed"]
    assert "deleted PrometheusRule/feast-demo" in changes(space.deploy(store(NO_AUTH)))
    assert space.names("PrometheusRule") == []


def test_the_rule_is_skipped_where_its_api_is_absent(space):
    alerted = store(extensions(alerts={}))
    assert news(space.deploy(alerted)) == ["its PrometheusRule was skipped, as the cluster lacks that API"]
    assert not space.deploy(alerted)["changed"]
    assert space.remove()["changed"]


def test_a_namespace_admin_needs_no_right_to_a_kind_that_the_store_does_without(addons):
    space = addons.new_namespace()
    admin = space.admin_token()
    space.deploy(store(NO_AUTH), **admin)
    assert 'cannot list resource "servicemonitors"' in space.deploy(store(NO_AUTH, METRICS), fails=True, **admin)["msg"]
    assert space.remove(**admin)["changed"]


def test_leaving_the_service_ca_takes_its_annotations_and_config_map_away(addons):
    space = addons.new_namespace()
    space.deploy(store())
    space.kubectl(
        "patch", "configmap", "feast-demo-client-ca", "-p", json.dumps({"data": {"service-ca.crt": "injected"}})
    )
    assert not space.deploy(store())["changed"]
    assert "deleted ConfigMap/feast-demo-client-ca" in changes(
        space.deploy(store(services(onlineStore={"server": {"tls": {"disable": True}}})))
    )
    assert list(space.get("Service", "feast-demo-online")["metadata"]["annotations"]) == ["feast.dev/applied-digest"]


def test_an_mlflow_that_is_unready_or_unreadable_changes_no_workload(addons):
    def tracking():
        env = pod_of(space.get("Deployment"))["containers"][0]["env"]
        return [variable["value"] for variable in env if variable["name"] == "MLFLOW_TRACKING_URI"]

    space = addons.new_namespace()
    addons.kubectl("create", "-f", api("mlflow-instance"))
    try:
        space.deploy(store(NO_AUTH))
        assert tracking() == ["https://mlflow.platform.svc:8443"]
        addons.kubectl("patch", "mlflow", "mlflow", "--type=merge", "-p", json.dumps({"status": None}))
        assert not space.deploy(store(NO_AUTH))["changed"]
        assert "cannot list mlflows" in space.deploy(store(NO_AUTH), fails=True, **space.admin_token())["msg"]
        assert tracking() == ["https://mlflow.platform.svc:8443"]
    finally:
        addons.kubectl("delete", "mlflow", "mlflow")
    space.deploy(store(NO_AUTH))
    assert tracking() == []
