"""A running store keeps its pod templates when our rendering changes. Here a made-up next edition changes it."""

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._data import merge_patch
from ansible_collections.feastops.k8s.plugins.module_utils._render import children
from ansible_collections.feastops.k8s.plugins.module_utils._spec import editions
from tests.support.manifests import SHARED_STORES, secret, services, store
from tests.support.modules import changes
from tests.support.snapshots import settle

LINEAGE = {"openlineage": {"enabled": True, "consumer": {"enabled": True, "lineageServer": {}}}}
DEBUG = services(onlineStore={"server": {"logLevel": "debug"}})
NEXT = editions.newest() + 1


def running(*patches, **metadata):
    return secret(), store(SHARED_STORES, LINEAGE, {"replicas": 2}, *patches, **metadata)


def templates(space):
    return [it["spec"]["template"] for it in space.kube.client.list("Deployment", space.name)]


def have_moved(space):
    return [it["metadata"].get("annotations", {}).get("example.com/new") == "1" for it in templates(space)]


@pytest.fixture
def release(monkeypatch):
    """Calling it upgrades the collection, to an edition with another configuration and other pod templates."""
    real_config, real_extended = children.server_config, children.extended

    def server_config(given, facts, referenced):
        return real_config(given, facts, referenced) | ({"new_setting": True} if facts.edition >= NEXT else {})

    def extended(objects, given, facts, referenced):
        new = {"spec": {"template": {"metadata": {"annotations": {"example.com/new": "1"}}}}}
        objects = real_extended(objects, given, facts, referenced)
        return [merge_patch(it, new) if it["kind"] == "Deployment" and facts.edition >= NEXT else it for it in objects]

    def upgrade():
        monkeypatch.setitem(editions.NEWS, NEXT, "the new thing")
        monkeypatch.setattr(children, "server_config", server_config)
        monkeypatch.setattr(children, "extended", extended)

    return upgrade


@pytest.fixture
def held(space, release):
    space.deploy(*running())
    settle(space)
    release()
    return space


def test_nothing_is_written_and_the_result_says_what_is_waiting(held):
    (result,) = held.deploy(*running())["stores"]

    assert result["changes"] == []
    assert "lack the new thing; to restart them with that, set upgrade" in result["notes"][0]
    assert held.status()["pendingUpgrade"] == ["the new thing"]


def test_edits_that_roll_no_pod_leave_it_waiting(held):
    before = templates(held)

    held.deploy(*running({"replicas": 3, "cronJob": {"schedule": "@daily"}}))

    assert (held.get("Deployment")["spec"]["replicas"], held.get("CronJob")["spec"]["schedule"]) == (3, "@daily")
    assert templates(held) == before


def test_drift_is_repaired_to_the_edition_that_it_has(held):
    before, configurations = templates(held), held.names("Secret", "feast.dev/name")
    held.kubectl("set", "image", "deployment/feast-demo", "online=other")
    held.kubectl("delete", "deployment/feast-demo-lineage", *(f"secret/{name}" for name in configurations))

    held.deploy(*running())

    assert (templates(held), held.names("Secret", "feast.dev/name")) == (before, configurations)


@pytest.mark.parametrize("cause", ["spec", "password", "option", "annotation", "annotation on the record"])
def test_it_moves_when_the_user_causes_a_rollout_or_asks(held, cause):
    documents = {
        "spec": running(DEBUG),
        "password": (secret(redis="connection_string: other", sql="path: postgresql://pg/feast"), running()[1]),
        "annotation": running(annotations={"feast.dev/upgrade": "now"}),
    }.get(cause, running())
    if cause == "annotation on the record":
        held.kubectl("annotate", "configmap/feast-demo-state", "feast.dev/upgrade=now")
    foreseen = held.deploy(*documents, upgrade=cause == "option", check=True)

    assert changes(held.deploy(*documents, upgrade=cause == "option")) == changes(foreseen)

    assert have_moved(held) == [True, True]
    assert "pendingUpgrade" not in held.status()
    assert not held.deploy(*documents)["changed"]


def test_each_value_of_the_annotation_counts_once(space, release):
    space.deploy(*running(annotations={"feast.dev/upgrade": "last year"}))
    release()

    assert not space.deploy(*running(annotations={"feast.dev/upgrade": "last year"}))["changed"]
    space.deploy(*running())
    assert have_moved(space) == [False, False]
    space.deploy(*running(annotations={"feast.dev/upgrade": "today"}))
    assert have_moved(space) == [True, True]


def test_a_new_store_gets_the_newest(space, release):
    release()
    assert space.deploy(*running())["stores"][0]["notes"] == []
    assert have_moved(space) == [True, True]
