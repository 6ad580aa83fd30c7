"""Which stores a fleet holds, and what that costs."""

from ansible_collections.feastops.k8s.plugins.module_utils._labels import FLEET
from tests.support.cluster import eventually
from tests.support.fleets import kept, member, members, pruned, running
from tests.support.modules import changes


def record(space, name):
    return space.get("ConfigMap", f"feast-{name}-state")


def test_a_running_store_joins_by_its_record_alone_and_a_run_without_fleet_keeps_the_mark(space, kubelet):
    space.deploy(member("a"), wait=True)
    assert (record(space, "a")["data"].keys(), record(space, "a")["data"]["format"]) == (
        {"format", "kinds", "status"},
        "1",
    )

    assert changes(space.deploy(member("a"), fleet="blue")) == ["configured ConfigMap/feast-a-state"]
    plain = space.deploy(member("a"))
    assert (plain["changed"], plain.keys() & {"fleet", "rollout"}) == (False, set())
    edited = space.deploy(member("a", labels={"team": "ml", FLEET: "green"}))

    assert f"metadata.labels.{FLEET}: has no effect in a manifest" in edited["warnings"][0]
    assert record(space, "a")["metadata"]["labels"].items() >= {"team": "ml", FLEET: "blue"}.items()
    assert pruned(space.deploy(member("b"), fleet="blue", prune=True, wait=True)) == ["a"]


def test_a_store_of_another_fleet_is_refused_untouched_until_it_is_handed_over(space):
    space.deploy(member("a"), fleet="blue")
    before = record(space, "a")

    message = space.deploy(*members("ab", {"feastProject": "other"}), fleet="green", fails=True)["msg"]
    assert 'belongs to the fleet "blue"' in space.remove("a", fleet="green", fails=True)["msg"]

    assert message.startswith(f"FeatureStore {space.name}/a (definition[0]): fleet: the store belongs to the fleet")
    assert (record(space, "a"), running(space)) == (before, ["a", "b"])
    space.kube.kubectl(*message.split("`")[1].split()[1:])
    # Neither fleet may prune it before its new one has run it.
    assert space.deploy(member("c"), fleet="blue", prune=True)["fleet"] == {"name": "blue", "pruned": [], "kept": []}
    assert pruned(space.deploy(member("b"), fleet="green", prune=True)) == []
    space.deploy(*members("ab"), fleet="green")
    assert list(kept(space.deploy(member("b"), fleet="green"))) == ["a"]
    assert 'belongs to the fleet "green"' in space.deploy(member("a"), fleet="blue", fails=True)["msg"]


def test_a_store_leaves_its_fleet_when_its_label_is_emptied(space):
    space.deploy(*members("ab"), fleet="blue")
    space.kubectl("label", "--overwrite", "configmap", "feast-a-state", f"{FLEET}=")

    space.deploy(member("a"))

    assert "fleet" not in record(space, "a")["data"]
    assert pruned(space.deploy(member("b"), fleet="blue", prune=True)) == []


def test_an_unchanged_fleet_costs_no_more_requests_than_its_stores_alone(kube, space):
    stores = [member(name, namespace=space.name) for name in "abc"]
    options = {"fleet": space.name, "prune": True, "waves": [1]}

    def requests_of(**options):
        with kube.audit() as requests:
            assert not space.deploy(*stores, **options)["changed"]
        return requests

    space.deploy(*stores, fleet=space.name)
    # The controller gives each Deployment its first revision, and from then on nothing changes.
    eventually(lambda: all(it["status"].get("replicas") for it in kube.client.list("Deployment", space.name)))
    space.deploy(*stores)

    alone = requests_of()
    for requests in (requests_of(**options), requests_of(**options, namespace=None)):
        assert 0 < len(requests) <= len(alone)
        assert not [request for request in requests if request.is_write]
        assert all("labelSelector" in request.query for request in requests if request.verb == "list")
