"""Stores as the Go operator leaves them, taken over into either mode."""

import json
import time

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._kinds import CHILD_KINDS, KINDS, Ref
from tests.support.cluster import Space, eventually, running
from tests.support.manifests import case, services
from tests.support.modules import call, changes, leaks, news
from tests.support.paths import ALL_CASES
from tests.support.resources import OUR_CRD, edit, install, reconcile, report_pods, restore
from tests.support.samples import one_of

MANAGED_BY = "app.kubernetes.io/managed-by"


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    # Every 20 s, that controller marks a stopping pod with no node as failed, and so lets the next one start.
    with running(tmp_path_factory.mktemp("cluster"), OUR_CRD, controllers="*,-podgc") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def account(kube):
    return install(kube)


def restored(kube, name):
    restore(kube, name)
    space = Space(kube, name)
    eventually(lambda: space.names("Pod"))
    (store,) = space.names("FeatureStore")
    return space, store


def children(space):
    kinds = [kind for kind in CHILD_KINDS if KINDS[kind].namespaced and space.kube.client.serves(kind)]
    return {Ref.of(it): it for kind in kinds for it in space.kube.client.list(kind, space.name, "feast.dev/name")}


def uids(space):
    return {ref: item["metadata"]["uid"] for ref, item in children(space).items()}


def workloads(space):
    return space.kubectl("get", "deployments,replicasets", "-o=json")


def finish_rollout(space):
    def finished():
        time.sleep(0.3)
        report_pods(space)
        found = json.loads(workloads(space))["items"]
        seen = all(it["status"].get("observedGeneration") == it["metadata"]["generation"] for it in found)
        replica_sets = [it for it in found if it["kind"] == "ReplicaSet"]
        old = [it for it in replica_sets if "secretKeyRef" not in str(it)]
        replaced = len(replica_sets) - len(old) >= sum(it["kind"] == "Deployment" for it in found)
        return seen and replaced and not any(it["spec"]["replicas"] for it in old)

    eventually(finished, 300)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("own-claims", "direct"),
        *one_of(("own-autoscaling", "operator"), ("own-replicas", "operator")),
        *one_of(("own-roles", "direct"), ("own-oidc", "operator")),
        ("own-lineage-server", "operator"),
    ],
)
def test_children_keep_their_uids_and_lose_their_passwords(kube, account, name, mode):
    space, store = restored(kube, name)
    before = uids(space)
    if mode == "direct":
        space.kubectl("delete", "feast", store, "--cascade=orphan")

    def run():
        return space.deploy(*case(name)) if mode == "direct" else reconcile(space, kubeconfig=account)

    run()
    assert before.items() <= uids(space).items()
    assert kube.compare(ALL_CASES / "recorded" / "plain" / f"{name}.yaml") == "1 of 1 cases match\n"
    finish_rollout(space)
    assert all(change.startswith("deleted ReplicaSet") for change in changes(run()))
    assert not run()["changed"]

    assert not leaks(workloads(space))
    assert len(space.names("ReplicaSet")) == len(space.names("Deployment"))
    for ref, item in children(space).items():
        if ref.kind == "Deployment":
            assert item["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "2"
        if ref.kind == "PersistentVolumeClaim":
            assert "ownerReferences" not in item["metadata"]
    assert space.name not in str([it for it in kube.client.list("ClusterRoleBinding") if ":" not in Ref.of(it).name])


def test_under_recreate_no_new_pod_starts_until_the_old_one_has_stopped(kube):
    space, store = restored(kube, "own-git")
    (old_set,), (old_pod,) = space.names("ReplicaSet"), space.names("Pod")
    kube.client.patch(space.ref("Pod", old_pod), {"metadata": {"finalizers": ["example.com/still-stopping"]}})

    reconcile(space)
    eventually(lambda: not space.names("Pod"))
    reconcile(space)
    assert space.get("Deployment", f"feast-{store}")["spec"]["strategy"]["type"] == "Recreate"
    assert space.names("ReplicaSet") == [old_set]

    kube.client.patch(space.ref("Pod", old_pod), {"metadata": {"finalizers": None}})
    finish_rollout(space)
    assert changes(reconcile(space)) == [f"deleted ReplicaSet/{old_set}"]


def test_check_mode_says_which_pods_restart_and_what_they_lose(kube):
    space, store = restored(kube, "own-minimal")
    with kube.audit() as requests:
        result = reconcile(space, check=True, diff=True)
    assert [request for request in requests if request.is_stored] == []
    assert news(result) == [
        f"the pods of Deployment own-minimal/feast-{store} restart, "
        "and lose what they keep in an emptyDir: the registry and the online store"
    ]


def test_a_field_that_the_go_operator_set_goes_when_the_spec_drops_it(kube):
    space, store = restored(kube, "own-scheduling")
    reconcile(space)
    assert space.get("Deployment", f"feast-{store}")["spec"]["template"]["spec"]["tolerations"]
    edit(space, store, **services(tolerations=None))
    reconcile(space)
    assert "tolerations" not in space.get("Deployment", f"feast-{store}")["spec"]["template"]["spec"]


def test_the_old_binding_stays_if_it_is_a_namesakes(kube):
    space, store = restored(kube, "own-cron")
    ref = space.ref("ClusterRoleBinding", f"feast-{store}-cluster-binding")
    kube.client.patch(ref, [{"op": "replace", "path": "/subjects/0/namespace", "value": "elsewhere"}])
    reconcile(space)
    assert kube.client.get(ref)["subjects"][0]["namespace"] == "elsewhere"
    kube.kubectl("delete", "clusterrolebinding", ref.name)


def test_children_without_the_managed_by_label_are_taken_over_or_pruned(kube):
    space, store = restored(kube, "own-all-servers")
    unlabelled = {"metadata": {"labels": {MANAGED_BY: None}}}
    for ref in children(space):
        kube.client.patch(ref, unlabelled)
    patch = json.dumps({"spec": {"template": unlabelled}})
    space.kubectl("patch", "deployment", f"feast-{store}", "--field-manager=manager", "-p", patch)
    eventually(lambda: space.names("ReplicaSet", f"!{MANAGED_BY}"))
    before = uids(space)
    edit(space, store, **services(ui=None))

    call("featurestore", from_cluster=True, **space.connection)
    finish_rollout(space)
    reconcile(space)
    after = children(space)
    assert before.keys() - after.keys() == {space.ref("Service", f"feast-{store}-ui")}
    assert all(before.get(ref, uid) == uid for ref, uid in uids(space).items())
    assert all(MANAGED_BY in item["metadata"]["labels"] for item in after.values())
    assert len(space.names("ReplicaSet")) == 1


def test_a_takeover_beside_a_running_go_operator_can_only_be_previewed(kube):
    space, _store = restored(kube, "own-no-auth")
    space.kubectl("create", "deployment", "feast-operator-controller-manager", "--image=go")
    previewed, refused = reconcile(space, check=True), reconcile(space, fails=True)
    space.kubectl("delete", "deployment", "feast-operator-controller-manager")
    assert (previewed["changed"], refused["changed"]) == (True, False)
    assert "To migrate, stop it first" in refused["msg"]
