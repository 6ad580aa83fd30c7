"""A label proves nothing, and a claim that anything mounts is not deleted. In both modes."""

import json

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._data import without
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import CLAIM
from tests.support.cluster import DISCOVERY, eventually
from tests.support.manifests import EXTENDED, services, store
from tests.support.modes import Operator
from tests.support.modules import changes, news, pod_of, render
from tests.support.proxy import answer
from tests.support.resources import events
from tests.support.snapshots import settle, snapshot

LABELS = {"feast.dev/name": "demo", "app.kubernetes.io/managed-by": "feast-operator"}
VOLUMES = [{"name": "data", "persistentVolumeClaim": {"claimName": "feast-demo-online"}}]
POD = {"containers": [{"name": "reader", "image": "reader"}], "volumes": VOLUMES}
TEMPLATE = {"metadata": {"labels": {"app": "reader"}}, "spec": POD}
SELECTING = {"selector": {"matchLabels": {"app": "reader"}}, "template": TEMPLATE}
ONCE = {"template": {"spec": {**POD, "restartPolicy": "Never"}}}
MOUNTING = {
    "Pod": ("v1", POD),
    "Deployment": ("apps/v1", {**SELECTING, "replicas": 0}),
    "StatefulSet": ("apps/v1", {**SELECTING, "replicas": 0}),
    "DaemonSet": ("apps/v1", SELECTING),
    "Job": ("batch/v1", {**ONCE, "suspend": True}),
    "CronJob": ("batch/v1", {"schedule": "@yearly", "jobTemplate": {"spec": ONCE}}),
}


def on_claim(**pvc):
    return services(onlineStore={"persistence": {"file": {"pvc": {"mountPath": "/data", **pvc}}}})


def copy_of(item, name=None):
    """The object as a backup or an export holds it."""
    kept = {key: item["metadata"][key] for key in ("labels", "annotations") if key in item["metadata"]}
    copied = {**without(item, "status"), "metadata": {"name": name or item["metadata"]["name"], **kept}}
    if item["kind"] == "Service":
        copied["spec"] = without(item["spec"], "clusterIP", "clusterIPs")
    return copied


def test_what_people_make_from_our_objects_survives_runs_and_removal(mode):
    space = mode.space
    mode.deploy(store())
    space.kubectl("expose", "deployment", "feast-demo", "--name=public", "--type=LoadBalancer", "--port=80")
    space.kubectl("expose", "service", "feast-demo-online", "--name=feast-demo-ui", "--port=81")
    space.kubectl("expose", "deployment", "feast-demo", "--name=mirror", "--port=82", "--field-manager=manager")
    space.create(copy_of(space.get("Service", "feast-demo-online"), "copy"), copy_of(space.get("CronJob"), "nightly"))
    binding = space.get("ClusterRoleBinding", f"feast:{space.name}:demo:kubernetes")
    space.create(copy_of(binding, space.name))
    theirs = ["copy", "feast-demo-ui", "mirror", "public"]

    assert changes(mode.deploy(store())) == []
    assert not [it for it in changes(mode.deploy(store({"feastProject": "other"}))) if it.startswith("deleted")]
    refusal = mode.deploy(store(services(ui={})), fails=True)["msg"]
    assert "feast-demo-ui exists already, and belongs to someone else (written by kubectl-expose)" in refusal
    mode.remove()

    assert (space.names("Service"), space.names("CronJob")) == (theirs, ["nightly"])
    assert space.get("ClusterRoleBinding", space.name)


def test_an_orphaned_child_that_has_lost_its_labels_is_still_pruned(mode):
    mode.deploy(store(*EXTENDED["patched"]))
    for kind in ("Service", "Ingress"):
        stripped = {"metadata": {"labels": None, "ownerReferences": None}}
        mode.space.kube.client.patch(mode.space.ref(kind, "feast-demo-ui"), stripped)

    assert {"deleted Service/feast-demo-ui", "deleted Ingress/feast-demo-ui"} <= set(changes(mode.deploy(store())))


def test_another_controller_called_manager_keeps_its_fields(mode):
    mode.deploy(store())
    patch = json.dumps({"metadata": {"annotations": {"example.com/seen": "1"}, "finalizers": ["example.com/hold"]}})
    mode.space.kubectl("patch", "service", "feast-demo-online", "--field-manager=manager", "--type=merge", "-p", patch)

    assert changes(mode.deploy(store())) == []
    mode.deploy(store(services(onlineStore={"server": {"metrics": True}})))
    metadata = mode.space.get("Service", "feast-demo-online")["metadata"]
    assert (metadata["annotations"]["example.com/seen"], metadata["finalizers"]) == ("1", ["example.com/hold"])


@pytest.mark.parametrize("how", ["created anew", "created anew, then run", "managedFields cleared"])
def test_after_a_restore_dropped_settings_go_and_other_peoples_stay(mode, how):
    space, client = mode.space, mode.space.kube.client
    full = store(*EXTENDED["patched"], services(podAnnotations={"example.com/scrape": "yes"}))
    mode.deploy(full)
    space.kubectl("annotate", "serviceaccount/feast-demo", "theirs=1")
    template = space.get("Deployment")["spec"]["template"]
    for kind, name in (("Deployment", "feast-demo"), ("ServiceAccount", "feast-demo"), ("Service", "feast-demo-ui")):
        item = space.get(kind, name)
        if how == "managedFields cleared":
            client.patch(space.ref(kind, name), {"metadata": {"managedFields": [{}]}})
        else:
            space.kubectl("delete", kind, name)
            space.kubectl("create", "--field-manager=restorer", "-f-", given=copy_of(item))
    settle(space)
    if how.endswith("then run"):
        assert news(mode.deploy(full)) == []
        assert space.get("Deployment")["spec"]["template"] == template
        assert not mode.deploy(full)["changed"]

    mode.deploy(store())

    assert not mode.deploy(store())["changed"]
    assert space.get("ServiceAccount")["metadata"]["annotations"]["theirs"] == "1"
    space.kubectl("annotate", "serviceaccount/feast-demo", "theirs-")
    (other := mode.elsewhere()).deploy(store())
    assert snapshot(space) == snapshot(other.space)


def test_a_claim_that_another_store_mounts_is_neither_called_unused_nor_deleted(mode):
    renamed = store(on_claim(ref={"name": "feast-demo-online"}), name="new")
    mode.deploy(store(on_claim(create={})), renamed)
    assert mode.deploy(store())["stores"][0]["unused_claims"] == []
    assert mode.space.info(name="demo")["stores"][0]["unused_claims"] == []

    (warning,) = mode.remove(delete_data=True)["stores"][0]["warnings"]

    assert f"feast-demo-online was kept, as Deployment {mode.space.name}/feast-new mounts it" in warning
    assert mode.space.names(CLAIM) == ["feast-demo-online"]
    mode.space.kube.client.patch(mode.space.ref(CLAIM, "feast-demo-online"), {"metadata": {"finalizers": ["a.b/c"]}})
    mode.space.kubectl("delete", "pvc", "feast-demo-online", "--wait=false")
    assert any("feast-demo-online is being deleted" in it for it in mode.deploy(renamed)["warnings"])


@pytest.mark.parametrize("kind", MOUNTING)
def test_a_claim_is_deleted_only_once_nothing_mounts_it(space, kind):
    space.deploy(store(on_claim(create={})))
    eventually(lambda: space.names("Pod"))
    api_version, spec = MOUNTING[kind]
    space.create(
        {"apiVersion": api_version, "kind": kind, "metadata": {"name": "reader", "labels": LABELS}, "spec": spec}
    )

    (warning,) = space.remove(delete_data=True)["warnings"]
    assert f"was kept, as {kind} {space.name}/reader mounts it" in warning
    assert space.remove()["stores"][0]["unused_claims"] == []

    space.kubectl("delete", kind, "reader")
    assert changes(space.remove(delete_data=True)) == [f"deleted {CLAIM}/feast-demo-online"]


def test_another_store_that_the_run_removes_still_counts_as_mounting_a_claim(kube, space):
    other = kube.new_namespace()
    old, namesake = store(on_claim(create={}), namespace=space.name), store(name="new", namespace=other.name)
    space.deploy(old, store(on_claim(ref={"name": "feast-demo-online"}), name="new"))
    other.deploy(namesake)

    space.deploy(old, namesake, namespace=None, state="absent", delete_data=True)

    assert space.names(CLAIM) == ["feast-demo-online"]


def test_no_claim_is_deleted_if_what_mounts_it_cannot_be_seen(space, proxy):
    space.deploy(store(on_claim(create={})))
    proxy.inject(lambda request: answer(403) if request.path.endswith("/statefulsets") else None)

    assert "cannot list statefulsets" in space.remove(delete_data=True, fails=True, **proxy.options)["msg"]
    assert space.remove(**proxy.options)["stores"][0]["unused_claims"] == space.names(CLAIM) == ["feast-demo-online"]


def test_a_whole_store_that_was_rendered_and_applied_by_hand_is_adopted(mode):
    rendered = render(store(), namespace=mode.space.name, discovery_namespace=DISCOVERY).values()
    mode.space.kubectl("apply", "-f-", given={"apiVersion": "v1", "kind": "List", "items": list(rendered)})
    before = mode.space.get("Deployment")

    mode.deploy(store())

    after = mode.space.get("Deployment")
    assert (after["metadata"]["uid"], pod_of(after)) == (before["metadata"]["uid"], pod_of(before))
    assert not mode.deploy(store())["changed"]


def test_a_store_that_is_removed_with_its_data_does_not_count_as_mounting_it(mode):
    mode.deploy(store(on_claim(create={})))
    eventually(lambda: mode.space.names("Pod"))
    assert pod_of(mode.space.get("Deployment"))["volumes"][0]["persistentVolumeClaim"]

    assert f"deleted {CLAIM}/feast-demo-online" in changes(mode.remove(delete_data=True))


@pytest.mark.unsampled
def test_a_claim_of_our_name_with_copied_labels_is_kept_and_named(mode):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "5Gi"}}}
    metadata = {"name": "feast-demo-online", "labels": LABELS}
    mode.space.create({"apiVersion": "v1", "kind": CLAIM, "metadata": metadata, "spec": spec})
    mode.deploy(store(on_claim(create={})))

    (warning,) = mode.remove(delete_data=True)["stores"][0]["warnings"]

    assert isinstance(mode, Operator) == (("Caution", warning) in events(mode.space))
    assert "feast-demo-online was kept, as its labels and its history do not both show" in warning
    assert mode.space.names(CLAIM) == ["feast-demo-online"]
