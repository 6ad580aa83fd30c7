"""Installing and removing the operator, on a cluster that runs no pods."""

import datetime
import json

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._errors import InputError
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import Shard
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from tests.support.cluster import DISCOVERY, Space, eventually, running
from tests.support.manifests import services, store
from tests.support.modules import call, playbook
from tests.support.paths import ROOT, api, needs_outside
from tests.support.resources import install, reconcile

NAME = "feast-ansible-operator"
CRD = Ref("CustomResourceDefinition", "", "featurestores.feast.dev")
HELD = ["example.com/other", "feast.dev/cleanup"]


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    with running(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.kubectl("label", "namespace", DISCOVERY, "pod-security.kubernetes.io/enforce=restricted")
        yield cluster


def operator(kube, **options):
    return call(
        "featurestore_operator", **{"kubeconfig": kube.cluster.kubeconfig, "image": "i", "wait": False, **options}
    )


def test_the_playbook_installs_and_removes_and_no_store_is_lost_or_stuck(kube, space):
    def play(*arguments, **variables):
        variables = {f"featurestore_operator_{name}": value for name, value in variables.items()}
        env = {"KUBECONFIG": kube.cluster.kubeconfig}
        return playbook("feastops.k8s.install_operator", *arguments, variables=variables, env=env)

    assert operator(kube, check=True)["changed"]
    assert not kube.client.get(CRD)
    play(image="i", wait=False, env={"RELATED_IMAGE_CRON_JOB": "mirror/cli"})
    home = Space(kube, DISCOVERY)
    (pod,) = eventually(lambda: kube.client.list("Pod", DISCOVERY))
    env = {it["name"]: it.get("value") for it in pod["spec"]["containers"][0]["env"]}
    assert env["RELATED_IMAGE_CRON_JOB"] == "mirror/cli"
    assert "feature-server" in env["RELATED_IMAGE_FEATURE_SERVER"]
    assert not operator(kube, env={"RELATED_IMAGE_CRON_JOB": "mirror/cli"})["changed"]

    space.create(store(finalizers=HELD), store(name="theirs", finalizers=HELD, labels={"shard": "b"}))
    operator(kube, name="second", label_selectors=["shard=b"])
    play(state="absent")
    assert space.get("FeatureStore", "demo")["metadata"]["finalizers"] == HELD[:1]
    assert space.get("FeatureStore", "theirs")["metadata"]["finalizers"] == HELD
    operator(kube, name="second", state="absent")
    assert space.get("FeatureStore", "theirs")["metadata"]["finalizers"] == HELD[:1]
    ours = "--selector=app.kubernetes.io/name=feast-operator"
    assert home.kubectl("get", "deployments,services,sa,roles,clusterroles,clusterrolebindings", ours) == ""
    # The ReplicaSets and the pods are the garbage collector's to delete.
    eventually(lambda: home.kubectl("get", "all", ours) == "")
    assert kube.kubectl("get", "validatingadmissionpolicies,validatingadmissionpolicybindings", "--output=name") == ""
    assert not operator(kube, state="absent")["changed"]


def test_kustomize_installs_the_same_and_overrides_an_image_by_name(kube, tmp_path):
    kube.kubectl("apply", "-k", ROOT / "deploy" / "crd")
    kube.kubectl("apply", "-k", ROOT / "deploy" / "operator")
    kube.kubectl("apply", "-k", ROOT / "deploy" / "policy")
    assert operator(kube, image=f"{NAME}:2.0.0")["changes"] == []

    (tmp_path / "base").symlink_to(ROOT / "deploy" / "operator")
    container = {"name": "operator", "env": [{"name": "RELATED_IMAGE_CRON_JOB", "value": "mirror/cli"}]}
    patch = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": NAME, "namespace": DISCOVERY}}
    patch["spec"] = {"template": {"spec": {"containers": [container]}}}
    overlay = {"resources": ["base"], "patches": [{"patch": json.dumps(patch)}]}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    built = kube.kubectl("kustomize", tmp_path)
    assert "mirror/cli" in built
    assert "origin-cli" not in built

    kube.kubectl("delete", "-k", ROOT / "deploy" / "operator")
    assert "deletionTimestamp" not in kube.client.get(CRD)["metadata"]


def test_with_a_list_of_namespaces_its_rights_end_there(kube, space):
    other = kube.new_namespace()
    account = install(kube, name="bound", watch_namespaces=[space.name])
    other.create(store(services(registry={"local": {"server": {}}})))
    reconcile(other)
    space.create(store(services(registry={"remote": {"feastRef": {"name": "demo", "namespace": other.name}}})))
    assert not [note for note in reconcile(space, kubeconfig=account)["stores"][0]["notes"] if "discovery" in note]
    assert "forbidden" in reconcile(other, kubeconfig=account, fails=True)["msg"]

    moved = operator(kube, name="bound", watch_namespaces=[other.name])["changes"]
    assert {(it["action"], it["namespace"]) for it in moved if it["kind"] == "RoleBinding"} == {
        ("created", other.name),
        ("deleted", space.name),
    }


def test_it_has_the_rights_that_openshift_asks_for_a_routes_host(kube, space):
    install(kube, name="router", watch_namespaces=[space.name])
    host = {"namespace": space.name, "group": "route.openshift.io", "resource": "routes", "subresource": "custom-host"}
    verbs = ("create", "update", "delete")
    assert [verb for verb in verbs if kube.allows(DISCOVERY, "router", {**host, "verb": verb})] == ["create", "update"]
    operator(kube, name="router", state="absent")


def test_no_store_may_live_beside_the_operator_or_run_as_it(kube):
    install(kube)
    home = Space(kube, DISCOVERY)
    assert (
        "is the operator's own"
        in home.deploy(store({"extensions": {"serviceAccount": {"name": NAME}}}), fails=True)["msg"]
    )
    home.create(store(name="beside"))
    assert "could borrow its rights" in reconcile(home, fails=True)["msg"]
    assert home.get("CronJob", "feast-beside") is None
    assert "install it in another" in operator(kube, check=True, fails=True)["msg"]
    home.kubectl("delete", "feast/beside")
    assert "could borrow its rights" in operator(kube, watch_namespaces=[DISCOVERY], fails=True)["msg"]


def test_narrowing_an_installation_releases_the_stores_that_it_drops(kube, space):
    operator(kube, name="bound", state="absent")
    space.create(store(finalizers=HELD), store(name="kept", finalizers=HELD, labels={"shard": "a"}))
    operator(kube, label_selectors=["shard=a"])
    assert [it["metadata"]["finalizers"] for it in kube.client.list("FeatureStore", space.name)] == [HELD[:1], HELD]


def test_a_store_is_not_taken_for_the_go_operator(kube, space):
    space.deploy(store(name="operator-controller-manager"))
    assert space.get("Deployment", "feast-operator-controller-manager")
    assert "msg" not in operator(kube, check=True)


def test_it_refuses_beside_a_running_go_operator(kube):
    space = Space(kube, DISCOVERY)
    space.kubectl("create", "deployment", "feast-operator-controller-manager", "--image=go")
    result = operator(kube, fails=True)
    assert "--replicas=0" in result["msg"]
    assert not result["changed"]
    space.kubectl("delete", "deployment", "feast-operator-controller-manager")

    now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.000000Z")
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "66483dbd.feast.dev"}}
    space.create(lease | {"spec": {"holderIdentity": "go", "renewTime": now, "leaseDurationSeconds": 3600}})
    assert "it holds Lease" in operator(kube, fails=True)["msg"]
    kube.client.patch(space.ref("Lease", "66483dbd.feast.dev"), {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})
    operator(kube, check=True)


@needs_outside
def test_the_go_operators_crd_is_replaced_only_on_request(tmp_path):
    with running(tmp_path, api("featurestore")) as kube:
        space = kube.new_namespace()
        space.create(store(services(ui={})))
        before = space.get("FeatureStore", "demo")
        assert "was kept" in operator(kube)["warnings"][0]
        assert [it["kind"] for it in operator(kube, replace_crd=True)["changes"]] == [CRD.kind]
        assert space.get("FeatureStore", "demo") == before


def test_a_selector_is_given_to_the_runtime_as_expressions():
    assert Shard(selector="a=1, b!=2,c in (3, 4),!d,e").expressions() == [
        {"key": "a", "operator": "In", "values": ["1"]},
        {"key": "b", "operator": "NotIn", "values": ["2"]},
        {"key": "c", "operator": "In", "values": ["3", "4"]},
        {"key": "d", "operator": "DoesNotExist"},
        {"key": "e", "operator": "Exists"},
    ]
    with pytest.raises(InputError, match='"a: b" is no label selector'):
        Shard(selector="a: b")
