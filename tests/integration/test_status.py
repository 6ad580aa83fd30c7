"""Status, and the module that reads it. With no nodes here, the tests play the kubelet's part on the pods."""

import json

import pytest
import yaml

from tests.support.cluster import eventually
from tests.support.manifests import SHARED_STORES, secret, services, store
from tests.support.modules import call

REGISTRY = services(registry={"local": {"server": {}}})
SCALED = store(SHARED_STORES, {"replicas": 2})


def make_ready(space, deployment="feast-demo"):
    """Marks each pod ready as it appears, until the real controllers have finished the rollout."""

    def step():
        ready = json.dumps({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}})
        for pod in space.kube.client.list("Pod", space.name, f"feast.dev/name={deployment.removeprefix('feast-')}"):
            if pod["status"]["phase"] != "Running":
                space.kubectl("patch", "pod", pod["metadata"]["name"], "--subresource=status", "-p", ready)
        found = space.get("Deployment", deployment)
        counts = {found["status"].get(key) for key in ("replicas", "updatedReplicas", "availableReplicas")}
        return found["status"].get("observedGeneration") == found["metadata"]["generation"] and counts == {
            found["spec"]["replicas"]
        }

    eventually(step)


def test_ready_means_that_the_current_generation_has_rolled_out(space):
    space.deploy(secret(), SCALED)
    make_ready(space)
    assert space.info()["stores"][0]["status"]["phase"] == "Ready"
    result = space.deploy(secret(), SCALED, wait=True)
    status = result["stores"][0]["status"]
    assert (result["changed"], status["phase"], status["replicas"]) == (False, "Ready", 2)
    assert status == space.status()

    bad = services(onlineStore={"server": {"image": "no-such-image"}})
    message = space.deploy(secret(), SCALED, overrides=bad, wait=True, wait_timeout=1, fails=True)["msg"]
    assert "not ready after 1 s, still waiting for Deployment feast-demo" in message
    assert space.get("Deployment")["status"]["availableReplicas"] == 2
    assert space.status()["phase"] == "Pending"
    assert {condition["observedGeneration"] for condition in space.status()["conditions"]} == {2}


def test_the_lineage_server_counts_too(space):
    spec = store(SHARED_STORES, {"openlineage": {"enabled": True, "consumer": {"enabled": True, "lineageServer": {}}}})
    space.deploy(secret(), spec)
    make_ready(space)
    assert space.deploy(spec)["stores"][0]["status"]["phase"] == "Pending"
    make_ready(space, "feast-demo-lineage")
    assert space.deploy(spec)["stores"][0]["status"]["phase"] == "Ready"


def test_a_store_with_a_remote_registry_publishes_its_ui(space):
    space.deploy(store(services(ui={}, registry={"remote": {"hostname": "registry:80"}})))
    assert sorted(space.status()["serviceHostnames"]) == ["onlineStore", "registry", "ui"]


def test_a_feast_ref_finds_a_deployed_store_and_its_removal_warns(space, kube):
    other = kube.new_namespace()
    user = store(services(registry={"remote": {"feastRef": {"name": "hub", "namespace": space.name}}}))
    assert f"FeatureStore {space.name}/hub was not found" in other.deploy(user, fails=True)["msg"]
    space.deploy(store(REGISTRY, name="hub"))
    other.deploy(user)
    assert other.status()["serviceHostnames"]["registry"] == f"feast-hub-registry.{space.name}.svc.cluster.local:80"

    (warning,) = space.remove("hub")["warnings"]
    assert f"FeatureStore {other.name}/demo names it in feastRef" in warning


def test_a_store_is_not_deployed_against_one_of_the_same_run_that_failed(space):
    user = store(services(registry={"remote": {"feastRef": {"name": "hub"}}}))
    assert (
        "hub failed; mend that store first"
        in space.deploy(user, store(SHARED_STORES, REGISTRY, name="hub"), fails=True)["msg"]
    )
    assert space.names("Deployment") == []


def test_info_finds_stores_by_name_namespace_and_label(space, kube):
    def names(**options):
        return call("featurestore_info", kubeconfig=kube.cluster.audited_kubeconfig, query="[].name", **options)[
            "result"
        ]

    space.deploy(store(name="a", labels={"team": space.name}), store(name="b"))
    with kube.audit() as requests:
        assert names(namespace=space.name) == ["a", "b"]
        assert names(namespace=space.name, name="b") == ["b"]
        assert names(label_selectors=[f"team={space.name}"]) == ["a"]
        assert names(namespace=space.name, name="b", label_selectors=["team"]) == []
        assert names(namespace=space.name, name="none") == names(namespace="no-such-namespace") == []
    assert [request for request in requests if request.is_write] == []


def test_info_describes_a_store_and_gives_a_client_configuration(space):
    tls = {"server": {"tls": {"secretRef": {"name": "cert"}}}}
    space.deploy(store(REGISTRY, services(onlineStore=tls)))
    (found,) = space.info(name="demo", client_ca_path="/etc/ca.pem")["stores"]
    host = f"{space.name}.svc.cluster.local"
    assert (found["mode"], found["status"]) == ("direct", space.status())
    assert found["endpoints"] == {
        "onlineStore": f"feast-demo-online.{host}:443",
        "registry": f"feast-demo-registry.{host}:80",
    }
    assert {"kind": "Deployment", "namespace": space.name, "name": "feast-demo"} in found["children"]
    assert len(found["children"]) == 16
    config = yaml.safe_load(found["client_config"])
    assert config["online_store"] == {
        "path": f"https://feast-demo-online.{host}:443",
        "type": "remote",
        "cert": "/etc/ca.pem",
    }
    assert "cert" not in config["registry"]


@pytest.mark.parametrize("query", ["[", "nope(@)"])
def test_a_bad_query_is_explained(space, query):
    assert space.info(query=query, fails=True)["msg"].startswith("query: ")


@pytest.mark.parametrize(
    "text",
    [
        "[" * 5000,
        '{"conditions": ["a"], "phase": "Ready", "applied": {}}',
        '{"applied": {"authz": 1, "extensions": {"servers": 1}, '
        '"services": {"registry": {"remote": {"feastRef": "a"}}}}}',
        '{"applied": {"services": {"registry": {"remote": {"feastRef": {}}}}}}',
    ],
    ids=["deep", "conditions", "applied", "feastRef"],
)
def test_an_edited_record_harms_no_other_store_and_is_written_anew(kube, space, text):
    other = kube.new_namespace()
    other.deploy(store(REGISTRY))
    space.deploy(store())
    kube.client.patch(space.ref("ConfigMap", "feast-demo-state"), {"data": {"status": text}})

    assert other.remove()["changed"]
    assert space.info(query="[].name")["result"] == ["demo"]
    space.deploy(store())
    assert space.status()["applied"]["feastProject"] == "features"
