"""Claims hold data: they are created once, never updated, and go only on request."""

import pytest

from tests.support.cluster import eventually
from tests.support.manifests import case, services, store
from tests.support.modules import changes

OURS = ["feast-demo-offline", "feast-demo-online", "feast-demo-registry"]
CLAIM = "PersistentVolumeClaim"


def claim(name, **labels):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return {"apiVersion": "v1", "kind": CLAIM, "metadata": {"name": name, "labels": labels}, "spec": spec}


def online(**pvc):
    return services(onlineStore={"persistence": {"file": {"pvc": {"mountPath": "/data", **pvc}}}})


@pytest.mark.parametrize(
    ("edit", "unused"),
    [
        ({}, ["feast-demo-online"]),
        (online(ref={"name": "feast-demo-online"}), []),
        (online(create={"resources": {"requests": {"storage": "9Gi"}}}), []),
        (
            {
                "services": {
                    "onlineStore": {**online(create={})["services"]["onlineStore"], "disabled": True},
                    "offlineStore": {"server": {}},
                }
            },
            ["feast-demo-online"],
        ),
    ],
)
def test_no_edit_touches_a_claim(space, edit, unused):
    space.deploy(store(online(create={})))
    with space.kube.audit() as requests:
        result = space.deploy(store(edit))
    assert [it for it in requests if it.is_stored and it.resource == "persistentvolumeclaims"] == []
    assert result["stores"][0]["unused_claims"] == space.info()["stores"][0]["unused_claims"] == unused


def test_a_claim_that_differs_from_the_spec_is_explained(space):
    space.create(claim("feast-demo-online"))
    (warning,) = space.deploy(store(online(create={})))["warnings"]
    assert "exists with size 1Gi, not 5Gi; claims are never changed" in warning


def test_removal_keeps_the_claims_and_delete_data_later_takes_ours_and_no_others(space):
    others = ["feast-other-online", "mine", "feast-second-online"]
    space.create(
        claim("feast-other-online"),
        claim("mine", **{"feast.dev/name": "demo", "app.kubernetes.io/managed-by": "feast-operator"}),
    )
    space.deploy(*case("own-claims"), store(online(create={}), name="second"), store(online(create={}), name="other"))
    assert all("ownerReferences" not in space.get(CLAIM, name)["metadata"] for name in OURS)

    assert space.remove()["stores"][0]["unused_claims"] == OURS
    assert space.names(CLAIM) == sorted(OURS + others)

    assert changes(space.remove(delete_data=True)) == [f"deleted {CLAIM}/{name}" for name in OURS]
    space.remove("other", delete_data=True)
    assert space.names(CLAIM) == sorted(others)
    assert not space.remove(delete_data=True)["changed"]


def test_the_annotation_asks_for_the_data_to_go_with_the_store(space):
    space.deploy(store(online(create={}), annotations={"feast.dev/delete-data": "true"}))
    assert space.names(CLAIM) == ["feast-demo-online"]
    assert f"deleted {CLAIM}/feast-demo-online" in changes(space.remove())
    eventually(lambda: space.get(CLAIM, "feast-demo-online") is None)


def test_delete_data_without_absent_is_refused(space):
    assert "only goes with state: absent" in space.deploy(store(), delete_data=True, fails=True)["msg"]
