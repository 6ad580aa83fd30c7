"""The shared ConfigMaps in which stores announce themselves."""

import json

import pytest

from tests.support.manifests import services, store
from tests.support.modules import news

CLIENTS, LINEAGE = "feast-configs-registry", "feast-openlineage-config"
CONSUMER = {"openlineage": {"enabled": True, "consumer": {"enabled": True}}, **services(ui={})}


@pytest.fixture
def shared(kube, monkeypatch):
    """A discovery namespace of the test's own."""
    space = kube.new_namespace()
    monkeypatch.setenv("FEAST_DISCOVERY_NAMESPACE", space.name)
    return space


def clients(shared):
    return json.loads(shared.get("ConfigMap", CLIENTS)["data"]["namespaces"])["namespaces"]


def test_entries_come_and_go_with_the_store_and_with_its_protection(space, shared):
    space.deploy(store(name="a"), store(name="b"))
    assert clients(shared) == {space.name: ["feast-a-client", "feast-b-client"]}
    assert shared.get("RoleBinding", f"{CLIENTS}-reader")["subjects"][0]["name"] == "system:authenticated"
    space.deploy(store(name="a", annotations={"feast.dev/protected-project": "true"}))
    assert clients(shared) == {space.name: ["feast-b-client"]}
    space.remove("b")
    assert clients(shared) == {}


def test_a_missing_discovery_namespace_fails_no_store(space):
    result = space.deploy(store(), discovery_namespace="no-such-namespace")
    assert news(result) == ['its discovery entries were skipped, as the namespace "no-such-namespace" does not exist']
    assert space.get("CronJob")
    assert not space.deploy(store(), discovery_namespace="no-such-namespace")["changed"]


@pytest.mark.parametrize("broken", ["not json", '{"namespaces":null}', "[]"])
def test_a_broken_list_is_rebuilt_from_the_live_stores(space, shared, broken):
    space.deploy(store(name="a"), store(name="b"), store(name="gone"))
    space.kubectl("delete", "configmap", "feast-gone-state", "feast-gone-client", "--ignore-not-found")
    shared.kubectl("patch", "configmap", CLIENTS, "-p", json.dumps({"data": {"namespaces": broken, "theirs": "kept"}}))
    space.deploy(store(name="b"))
    assert clients(shared) == {space.name: ["feast-a-client", "feast-b-client"]}
    assert shared.get("ConfigMap", CLIENTS)["data"]["theirs"] == "kept"


def test_the_entry_of_a_store_that_vanished_goes_with_the_next_write(space, shared):
    space.deploy(store(name="gone"))
    space.kubectl("delete", "configmap", "feast-gone-state", "feast-gone-client", "--ignore-not-found")
    space.deploy(store(name="new"))
    assert clients(shared) == {space.name: ["feast-new-client"]}


def test_a_newcomer_cannot_redirect_everyones_lineage(space, shared):
    def data():
        return shared.get("ConfigMap", LINEAGE)["data"]

    def url(name):
        return f"http://feast-{name}-ui.{space.name}.svc.cluster.local:80"

    space.deploy(store(CONSUMER, name="m"))
    space.deploy(store(CONSUMER, name="a"), store(CONSUMER, name="z"))
    assert data()["url"] == url("m")
    assert data()["openlineage.yml"] == f"transport:\n  type: http\n  url: {url('m')}\n  endpoint: api/v1/lineage\n"

    space.deploy(store(name="m"))
    assert (data()["url"], len(json.loads(data()["endpoints"])["consumers"])) == (url("a"), 2)
    space.remove("a")
    space.remove("z")
    assert data() == {"endpoints": '{"consumers":{}}'}
