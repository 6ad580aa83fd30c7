"""From any spec to any other, and the changes that Kubernetes forbids."""

import random

import pytest

from tests.support import samples
from tests.support.cluster import eventually
from tests.support.manifests import SHARED_STORES, case, secret, services, store
from tests.support.modules import changes
from tests.support.paths import CASES
from tests.support.snapshots import CLAIM, claim_uids, settle, snapshot, without_claims

# One brings a second store, and one a claim that cannot be applied over that of another case.
NAMES = sorted({path.stem for path in (CASES / "stores").glob("*.yaml")} - {"own-remote-ref", "own-claim-exists"})
WALK = random.Random(samples.SEED).sample(NAMES, len(NAMES))


# Below the number of revisions that a Deployment keeps: the run after one is dropped would prune its configuration.
STRIDE = 9
STARTS = range(0, len(WALK) if samples.ALL else 2 * STRIDE, STRIDE)


@pytest.mark.parametrize("start", STARTS)
def test_each_case_after_another_leaves_what_it_gives_alone(kube, space, start):
    previous, claims = None, {}
    for name in WALK[start : start + STRIDE]:
        alone = kube.new_namespace()
        alone.deploy(*case(name))
        expected = snapshot(alone)

        settle(space)
        foreseen = space.deploy(*case(name), check=True)
        done = space.deploy(*case(name))

        found = snapshot(space)
        assert without_claims(found) == without_claims(expected), f"{previous}, then {name}"
        assert found.keys() >= expected.keys()
        assert changes(foreseen) == changes(done)
        assert claim_uids(space).items() >= claims.items()
        previous, claims = name, claim_uids(space)
        # Other documents are never pruned, and a CA bundle would change the next store.
        for item in (it for it in case(name) if it["kind"] == "ConfigMap"):
            space.kubectl("delete", "configmap", item["metadata"]["name"])


def test_going_back_to_one_replica_in_the_middle_of_a_rolling_update_still_rolls_out(space):
    def with_pods():
        return [it for it in space.kube.client.list("ReplicaSet", space.name) if it["spec"]["replicas"]]

    for project in ("first", "second"):
        space.deploy(secret(), store(SHARED_STORES, {"replicas": 3, "feastProject": project}))
        settle(space)
    eventually(lambda: len(with_pods()) == 2)

    space.deploy(store())

    settle(space)
    assert space.get("Deployment")["spec"]["strategy"] == {"type": "Recreate"}
    assert [it["spec"]["replicas"] for it in eventually(with_pods)] == [1]


def recreate(space, kind, change):
    item = space.get(kind)
    space.kube.client.delete(space.ref(kind, "feast-demo"), item["metadata"]["uid"])
    item["metadata"] = {key: item["metadata"][key] for key in ("name", "namespace", "labels", "ownerReferences")}
    change(item)
    space.kube.client.create(item)


def test_another_selector_is_explained_before_any_write(space, proxy):
    space.deploy(store())
    recreate(space, "Deployment", lambda item: item["spec"]["selector"].update(matchLabels=item["metadata"]["labels"]))

    result = space.deploy(store(services(ui={})), fails=True, **proxy.options)

    assert f"Deployment {space.name}/feast-demo has another selector" in result["msg"]
    assert [request.path.rpartition("/")[2] for request in proxy.stored] == ["feast-demo-state"]
    assert space.status()["phase"] == "Failed"


def test_a_binding_to_another_role_is_replaced(space):
    space.deploy(store())
    expected = snapshot(space)
    recreate(space, "RoleBinding", lambda item: item["roleRef"].update(name="other"))

    assert changes(space.deploy(store())) == ["configured RoleBinding/feast-demo"]
    assert snapshot(space) == expected


def test_a_binding_is_not_deleted_if_its_replacement_would_be_refused(space, refuse):
    space.deploy(store())
    recreate(space, "RoleBinding", lambda item: item["roleRef"].update(name="other"))
    uid = space.get("RoleBinding")["metadata"]["uid"]
    refuse(space, "rolebindings", "'no new bindings'")

    assert "no new bindings" in space.deploy(store(), fails=True)["msg"]
    assert space.get("RoleBinding")["metadata"]["uid"] == uid


def test_a_claim_keeps_its_size_and_the_run_says_so(space):
    def sized(size):
        pvc = {"create": {"resources": {"requests": {"storage": size}}}, "mountPath": "/data"}
        return store(services(onlineStore={"persistence": {"file": {"pvc": pvc}}}))

    space.deploy(sized("2Gi"))
    result = space.deploy(sized("1Gi"))

    assert changes(result) == []
    assert any("size 2Gi, not 1Gi" in warning for warning in result["warnings"])
    assert space.get(CLAIM, "feast-demo-online")["spec"]["resources"]["requests"] == {"storage": "2Gi"}
