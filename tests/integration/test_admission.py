"""Admission may change what we write. That is no drift, and does not make our objects someone else's."""

import itertools

from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from tests.support.manifests import secret, services, store
from tests.support.modules import changes, pod_of
from tests.support.snapshots import CLAIM
from tests.support.webhook import mutating

MANAGED_BY = "app.kubernetes.io/managed-by"


def test_a_webhook_that_rewrites_our_values_and_stamps_a_time_causes_no_write(space):
    ticks = itertools.count()

    def mirror(item):
        item["metadata"].setdefault("annotations", {})["example.com/seen"] = str(next(ticks))
        if "tier" in item["metadata"].get("labels", {}):
            item["metadata"]["labels"]["tier"] = "rewritten"
        pod = pod_of(item) if item["kind"] in ("Deployment", "CronJob") else {}
        for container in (*pod.get("initContainers", ()), *pod.get("containers", ())):
            container["image"] = "mirror.example/" + container["image"].removeprefix("mirror.example/")

    documents = [secret() | {"metadata": {"name": "stores", "labels": {"tier": "gold"}}}, store()]
    with mutating(space, mirror):
        space.deploy(*documents)
        assert pod_of(space.get("Deployment"))["containers"][0]["image"].startswith("mirror.example/")
        assert not space.deploy(*documents)["changed"]

        space.kubectl("set", "image", "deployment/feast-demo", "online=other")
        assert changes(space.deploy(*documents)) == ["configured Deployment/feast-demo"]
        assert space.deploy(secret(redis="a: b"), store())["changes"][0]["name"] == "stores"
        assert list(space.get("Secret", "stores")["data"]) == ["redis"]


def test_a_claim_whose_managed_by_label_admission_rewrote_is_still_ours(space):
    def relabel(item):
        if item["kind"] == CLAIM and dig(item, "metadata", "labels", MANAGED_BY):
            item["metadata"]["labels"][MANAGED_BY] = "platform"

    volume = {"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/data"}}}}
    offline = {"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/offline"}}}}
    with mutating(space, relabel):
        space.deploy(store(services(onlineStore=volume, offlineStore=offline)))
    assert space.names(CLAIM, f"{MANAGED_BY}=platform") == ["feast-demo-offline", "feast-demo-online"]
    space.kubectl("label", "--overwrite", "pvc/feast-demo-offline", f"{MANAGED_BY}=Helm")

    (warning,) = space.remove(delete_data=True)["warnings"]

    assert space.names(CLAIM) == ["feast-demo-offline"]
    assert "feast-demo-offline was kept" in warning
