"""What `from_cluster` does with one custom resource, with no runtime."""

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from tests.support.cluster import DISCOVERY, eventually
from tests.support.manifests import SHARED_STORES, case, extensions, services, store
from tests.support.modules import changes
from tests.support.resources import edit, events, install, overall, reconcile, status

HELD = {"finalizers": ["feast.dev/cleanup"]}


def announced(space):
    return (
        space.name in space.kube.client.get(Ref("ConfigMap", DISCOVERY, "feast-configs-registry"))["data"]["namespaces"]
    )


def binding(space):
    return space.get("ClusterRoleBinding", f"feast:{space.name}:demo:kubernetes")


def test_it_takes_the_store_named_or_those_that_match(space):
    space.create(store(name="a", labels={"shard": "x"}), store(name="b"))

    def taken(**options):
        return [it["name"] for it in reconcile(space, check=True, **options)["stores"]]

    assert taken() == ["a", "b"]
    assert taken(name="b") == ["b"]
    assert taken(label_selectors=["shard in (x,y)"]) == ["a"]
    assert taken(name="b", label_selectors=["shard=x"]) == []
    assert taken(custom_resources=["b", f"{space.name}/a", "b", "elsewhere/a", "gone"]) == ["b", "a"]
    assert taken(custom_resources=["a", "b"], label_selectors=["shard=x"]) == ["a"]
    assert "namespace/name" in reconcile(space, custom_resources=["a/b/c"], fails=True)["msg"]
    assert "is empty" in reconcile(space, custom_resources=[], fails=True)["msg"]
    assert "no FeatureStore matches" in reconcile(space, name="c")["warnings"][0]
    assert status(space, "a") == {}


def test_status_follows_the_generation_and_events_tell_what_changed(space):
    space.create(store())
    reconcile(space)
    edit(space, **services(ui={}))
    reconcile(space)
    assert status(space)["observedGeneration"] == 2
    assert {it["observedGeneration"] for it in status(space)["conditions"]} == {2}
    assert [reason for reason, _ in events(space)] == ["Changed", "Changed"]
    assert "created Service feast-demo-ui" in events(space)[1][1]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (services(onlineStore={"disabled": True}), "leaves no server to run"),
        (SHARED_STORES, 'Secret "stores" was not found'),
        ({"cronJob": {"schedule": "often"}}, "spec.schedule"),
    ],
)
def test_a_bad_spec_is_reported_once_and_is_not_worth_a_retry(space, spec, cause):
    space.create(store(spec))
    assert reconcile(space, fails=True)["stores"][0]["retry"] is False
    assert cause in overall(space)["message"]
    with space.kube.audit() as again:
        reconcile(space, fails=True)
    assert [request for request in again if request.is_stored] == []
    assert [reason for reason, _ in events(space)] == ["Failed"]


def test_an_obstacle_is_worth_a_retry(space):
    space.kubectl("create", "service", "clusterip", "feast-demo-online", "--tcp=80")
    space.create(store())
    assert reconcile(space, fails=True)["stores"][0]["retry"] is True


def test_a_paused_store_gets_no_write(space):
    space.create(store(annotations={"feast.dev/paused": "true"}))
    with space.kube.audit() as requests:
        assert "paused" in reconcile(space)["stores"][0]["notes"][0]
    assert [request for request in requests if request.is_write] == []


@pytest.mark.parametrize(("annotations", "claims"), [({}, 3), ({"feast.dev/delete-data": "true"}, 0)])
def test_deletion_removes_what_the_garbage_collector_cannot(space, annotations, claims):
    space.create(store(case("own-claims")[-1]["spec"], annotations=annotations, **HELD))
    reconcile(space)
    assert announced(space)
    assert binding(space)
    space.kubectl("delete", "feast/demo", "--wait=false")
    reconcile(space)
    assert not announced(space)
    assert not binding(space)
    assert len(space.names("PersistentVolumeClaim")) == claims


def test_a_deleted_store_is_cleaned_up_though_it_is_paused_or_has_left_the_selection(space):
    space.create(store(**HELD))
    reconcile(space)
    space.kubectl("annotate", "feast/demo", "feast.dev/paused=true")
    space.kubectl("delete", "feast/demo", "--wait=false")
    reconcile(space, name="demo", label_selectors=["shard=a"])
    assert not announced(space)
    assert not binding(space)


def test_one_who_cannot_see_the_resource_cannot_delete_its_data(space):
    space.create(store(case("own-claims")[-1]["spec"]))
    reconcile(space)
    admin = space.admin_token()
    assert "an operator runs this store" in space.remove(delete_data=True, fails=True, **admin)["msg"]
    assert len(space.names("PersistentVolumeClaim")) == 3
    assert "may not read FeatureStores" in space.info(name="demo", **admin)["warnings"][0]


def test_status_is_written_though_the_resource_has_changed_since_it_was_read(space):
    space.create(store())
    plan = reconcile(space, stages=["plan"])["plan"]
    space.kubectl("label", "feast/demo", "edited=meanwhile")
    reconcile(space, plan=plan)
    assert status(space)["phase"] == "Pending"


def test_a_failed_clean_up_is_reported_but_does_not_hold_up_a_namespace(kube, space):
    elsewhere = install(kube, watch_namespaces=["default"])
    space.create(store(**HELD))
    reconcile(space)
    space.kubectl("delete", "feast/demo", "--wait=false")
    assert reconcile(space, kubeconfig=elsewhere, fails=True)["stores"][0]["retry"]
    kube.kubectl("delete", "namespace", space.name, "--wait=false")
    assert "given up" in reconcile(space, kubeconfig=elsewhere)["stores"][0]["notes"][-1]


def test_neither_mode_touches_the_others_store(space):
    space.deploy(store())
    space.create(store(**HELD))
    assert "run by a playbook" in reconcile(space, fails=True)["msg"]
    space.kubectl("delete", "feast/demo", "--wait=false")
    assert changes(reconcile(space)) == []
    assert binding(space)


def test_a_store_moves_to_direct_mode_and_back_with_its_uids(space):
    def children():
        found = space.kubectl("get", "all,secrets,sa,roles,rolebindings", "-l=feast.dev/name=demo", "-o=name").split()
        return space.kubectl(
            "get", *(it for it in found if not it.startswith("pod/")), "-o=jsonpath={.items[*].metadata.uid}"
        )

    def owner():
        return space.get("Deployment")["metadata"]["ownerReferences"][0]["kind"]

    space.create(store(**HELD))
    reconcile(space)
    eventually(lambda: space.names("ReplicaSet"))
    before = children(), binding(space)["metadata"]["uid"]

    space.kubectl("delete", "feast/demo", "--cascade=orphan", "--wait=false")
    assert changes(reconcile(space)) == []
    eventually(lambda: space.get("FeatureStore", "demo")["metadata"]["finalizers"] == HELD["finalizers"])
    assert changes(reconcile(space)) == []
    space.kube.client.patch(space.ref("FeatureStore", "demo"), {"metadata": {"finalizers": None}})
    space.deploy(store())
    assert owner() == "ConfigMap"

    space.kubectl("delete", "configmap/feast-demo-state", "--cascade=orphan")
    space.create(store())
    reconcile(space)
    assert owner() == "FeatureStore"
    assert (children(), binding(space)["metadata"]["uid"]) == before


def test_the_operator_grants_what_kuberay_needs_for_as_long_as_it_is_used(space, account):
    def may(verb, resource="secrets", **more):
        action = {"namespace": space.name, "verb": verb, "resource": resource, **more}
        return space.kube.allows(space.name, "feast-demo", action)

    engine = {"type": "ray.engine", "kuberay_conf": {"cluster_name": "ray", "namespace": space.name}}
    space.create(store(extensions(featureStoreYaml={"batch_engine": engine})))

    reconcile(space, kubeconfig=account)

    assert list(map(may, ("get", "list", "create"))) == [True, True, False]
    assert [may("get", "rayclusters", group="ray.io", name=it) for it in ("ray", "other")] == [True, False]

    edit(space, extensions=None)
    reconcile(space, kubeconfig=account)
    assert space.get("Role", "feast-demo-batch-engine") is None
