"""The default claim, and the refusal of a rollout that would discard data."""

from contextlib import contextmanager

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._live.claims import mounted_by
from tests.support.cluster import eventually
from tests.support.kubelet import playing_kubelet
from tests.support.manifests import NO_AUTH, services, store
from tests.support.modules import changes, pod_of
from tests.support.versions import change_collection

CLAIM = "feast-demo-files"
GIT = {"feastProjectDir": {"git": {"url": "https://git.example.com/features.git"}}}
EDIT = services(podAnnotations={"edited": "yes"})
EPHEMERAL = {"annotations": {"feast.dev/ephemeral": "true"}}


@contextmanager
def default_class(space):
    metadata = {"name": "default", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    trial = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "trial"}, "spec": spec}

    def is_given():
        return "storageClassName" in space.kube.client.create(trial, dry_run=True, namespace="default")["spec"]

    space.create(
        {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata, "provisioner": "a.io/b"}
    )
    try:
        eventually(is_given)
        yield
    finally:
        space.kubectl("delete", "storageclass", "default")
        eventually(lambda: not is_given())


def mounted(space):
    return mounted_by(space.get("Deployment"))


def notes(result):
    return "\n".join(result["stores"][0]["notes"])


def test_a_namespace_admin_gets_a_claim_that_is_kept_as_any_other(kube, space):
    admin = space.admin_token()
    with default_class(space):
        assert f"created PersistentVolumeClaim/{CLAIM}" in changes(space.deploy(store(NO_AUTH), check=True, **admin))
        first = space.deploy(store(NO_AUTH), **admin)
    with kube.audit() as requests:
        space.deploy(store(NO_AUTH), **admin)

    assert (mounted(space), "lasts only" in notes(first), first.get("warnings")) == ({CLAIM}, False, None)
    assert pod_of(space.get("Deployment"))["securityContext"]["fsGroup"] == 1001
    assert not [it for it in requests if it.is_write]
    assert space.remove(**admin)["stores"][0]["unused_claims"] == [CLAIM]
    space.deploy(store(NO_AUTH, EDIT), **admin)
    assert mounted(space) == {CLAIM}
    space.remove(delete_data=True, **admin)
    assert space.names("PersistentVolumeClaim") == []


def test_a_class_that_comes_later_restarts_nothing_and_serves_the_next_rollout(space, monkeypatch):
    assert "the data of the registry and the online store lasts only as long as the pod" in notes(space.deploy(store()))

    with default_class(space):
        assert not space.deploy(store())["changed"]
        change_collection(monkeypatch, touching="feast_launcher.py")
        for _again in range(2):
            assert "An upgrade brings a claim for its data" in notes(space.deploy(store()))
        assert (mounted(space), space.names("PersistentVolumeClaim")) == (set(), [])
        space.deploy(store(), upgrade=True)

    assert mounted(space) == {CLAIM}


def test_a_namespace_that_may_have_no_claim_is_told_its_choices(space):
    space.kubectl("create", "quota", "none", "--hard=persistentvolumeclaims=0")
    eventually(lambda: space.kubectl("get", "quota", "none", "-o=jsonpath={.status.used}"))

    assert 'set the annotation feast.dev/ephemeral: "true"' in space.deploy(store(), fails=True)["msg"]
    assert "lasts only" not in notes(space.deploy(store(**EPHEMERAL)))


@pytest.mark.parametrize("patch", [GIT, services(registry={"local": {"server": {}}})])
def test_a_rollout_that_would_discard_a_ready_pods_data_needs_the_annotation(space, patch):
    space.deploy(store(patch, {"feastProject": "mistyped"}))
    assert space.deploy(store(patch))["changed"], "no pod is ready yet"
    with playing_kubelet(space):
        space.deploy(store(patch), wait=True)
        template = space.get("Deployment")["spec"]["template"]

        with default_class(space):
            for options in ({"check": True}, {}, {"upgrade": True}):
                refused = space.deploy(store(patch, EDIT), fails=True, **options)
                assert "this rollout would discard the registry and the online store" in refused["msg"]
                assert "ansible-playbook feastops.k8s.backup -e featurestore_name=demo" in refused["msg"]
                assert "once with it and once without" in refused["msg"]
            assert (space.get("Deployment")["spec"]["template"], space.names("PersistentVolumeClaim")) == (template, [])
            assert space.deploy(store(patch, {"cronJob": {"schedule": "0 0 29 2 *"}}))["changed"]

            space.deploy(store(patch, EDIT, **EPHEMERAL), wait=True)
            assert mounted(space) == set()
            space.deploy(store(patch, EDIT))

    assert mounted(space) == {CLAIM}


def test_the_demo_is_exempt_from_that(space):
    with playing_kubelet(space):
        space.deploy(store(), wait=True)

        assert "restart, and lose what they keep in an emptyDir" in notes(space.deploy(store(EDIT)))
