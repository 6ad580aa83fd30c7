"""Our fields are repaired, other people's survive, and other people's objects are never touched."""

import json

import pytest

from tests.support.cluster import eventually
from tests.support.manifests import NO_AUTH, services, store
from tests.support.modules import changes, news, pod_of

CONTAINER = "/spec/template/spec/containers/0"


def patch(target, *operations):
    return (
        "patch",
        target,
        "--type=json",
        "-p",
        json.dumps([dict(zip(("op", "path", "value"), it, strict=False)) for it in operations]),
    )


DRIFT = {
    "deleted": ("Service", "feast-demo-online", ("delete", "service/feast-demo-online")),
    "image": ("Deployment", "feast-demo", ("set", "image", "deployment/feast-demo", "online=other")),
    "scaled": ("Deployment", "feast-demo", ("scale", "deployment/feast-demo", "--replicas=4")),
    "label stripped": ("CronJob", "feast-demo", ("label", "cronjob/feast-demo", "app.kubernetes.io/managed-by-")),
    "owner stripped": ("Role", "feast-demo", patch("role/feast-demo", ("remove", "/metadata/ownerReferences"))),
    "rule widened": ("Role", "feast-demo", patch("role/feast-demo", ("add", "/rules/0/verbs/-", "delete"))),
    "rule narrowed": ("Role", "feast-demo", patch("role/feast-demo", ("add", "/rules/0/resourceNames", ["x"]))),
    "port": ("Service", "feast-demo-online", patch("service/feast-demo-online", ("replace", "/spec/ports/0/port", 81))),
    "selector": ("Service", "feast-demo-online", patch("service/feast-demo-online", ("add", "/spec/selector/a", "b"))),
    "probe removed": (
        "Deployment",
        "feast-demo",
        patch("deployment/feast-demo", ("remove", f"{CONTAINER}/livenessProbe")),
    ),
    "probe replaced": (
        "Deployment",
        "feast-demo",
        patch("deployment/feast-demo", ("replace", f"{CONTAINER}/livenessProbe", {"tcpSocket": {"port": 1}})),
    ),
    "strategy": (
        "Deployment",
        "feast-demo",
        patch("deployment/feast-demo", ("replace", "/spec/strategy/type", "RollingUpdate")),
    ),
    "data": (
        "ConfigMap",
        "feast-demo-client",
        patch("configmap/feast-demo-client", ("replace", "/data/feature_store.yaml", "x")),
    ),
}


def essence(item):
    spec = {key: value for key, value in item.get("spec", {}).items() if not key.startswith("clusterIP")}
    return item["metadata"]["labels"], item["metadata"]["ownerReferences"], spec, item.get("rules"), item.get("data")


@pytest.mark.parametrize("drift", DRIFT)
def test_a_deleted_or_edited_child_is_repaired(space, drift):
    kind, name, command = DRIFT[drift]
    space.deploy(store())
    before = space.get(kind, name)
    space.kubectl(*command)

    expected = [f"{'created' if drift == 'deleted' else 'configured'} {kind}/{name}"]
    assert changes(space.deploy(store(), check=True)) == expected
    assert changes(space.deploy(store())) == expected
    assert essence(space.get(kind, name)) == essence(before)
    with space.kube.audit() as requests:
        space.deploy(store())
    assert [request for request in requests if request.is_write] == []


def test_other_peoples_labels_annotations_and_restarts_survive_and_are_no_change(space):
    spec = store({"authz": {"oidc": {"issuerUrl": "https://id"}}})
    space.deploy(spec)
    space.kubectl("label", "deployment/feast-demo", "service/feast-demo-online", "theirs=1")
    space.kubectl("annotate", "deployment/feast-demo", "configmap/feast-demo-state", "theirs=1")
    space.kubectl("rollout", "restart", "deployment/feast-demo")
    with space.kube.audit() as requests:
        assert not space.deploy(spec)["changed"]
    assert [request for request in requests if request.is_write] == []

    assert space.deploy(spec, overrides=services(onlineStore={"server": {"logLevel": "debug"}}))["changed"]
    found = space.get("Deployment")
    assert (found["metadata"]["labels"]["theirs"], found["metadata"]["annotations"]["theirs"]) == ("1", "1")
    assert "kubectl.kubernetes.io/restartedAt" in found["spec"]["template"]["metadata"]["annotations"]


OWNER = {"apiVersion": "example.com/v1", "kind": "App", "name": "shop", "uid": "1", "controller": True}


@pytest.mark.parametrize(
    ("name", "metadata", "owner"),
    [
        ("feast-demo-client", {}, "someone else (written by kubectl-create)"),
        ("feast-demo-client", {"labels": {"app.kubernetes.io/managed-by": "Helm"}}, '"Helm"'),
        ("feast-demo-client", {"labels": {"feast.dev/name": "demo"}, "ownerReferences": [OWNER]}, 'App "shop"'),
        ("feast-demo-state", {}, "someone else"),
    ],
)
def test_an_object_of_our_name_that_is_someone_elses_is_refused_and_never_removed(space, name, metadata, owner):
    space.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}, "data": {"a": "b"}})
    with space.kube.audit() as requests:
        for check in (True, False):
            message = space.deploy(store(), check=check, fails=True)["msg"]
            assert f"ConfigMap {space.name}/{name} exists already, and belongs to {owner}" in message
        space.remove(fails=None)
    assert [request for request in requests if request.is_stored] == []


def test_a_store_whose_names_collide_with_anothers_is_refused(space):
    result = space.deploy(store(name="a"), store(name="a-cronjob"), fails=True)
    assert "is also an object of FeatureStore" in result["stores"][1]["error"]
    assert 'belongs to ConfigMap "feast-a-state"' in space.deploy(store(name="a-cronjob"), fails=True)["msg"]
    assert not space.remove("a-cronjob")["changed"]
    assert not space.deploy(store(name="a"))["changed"]


def test_orphaned_children_are_adopted_in_place(space):
    space.deploy(store())
    before = space.get("Deployment")
    space.kubectl("delete", "configmap", "feast-demo-state", "--cascade=orphan")
    space.deploy(store())
    after = space.get("Deployment")
    assert (after["metadata"]["uid"], pod_of(after)) == (before["metadata"]["uid"], pod_of(before))
    assert (
        after["metadata"]["ownerReferences"][0]["uid"] == space.get("ConfigMap", "feast-demo-state")["metadata"]["uid"]
    )

    space.kubectl("delete", "configmap", "feast-demo-state")
    eventually(lambda: space.get("Deployment") is None)


def test_other_peoples_roles_and_accounts_are_used_as_they_are(space):
    space.kubectl("create", "role", "theirs", "--verb=get", "--resource=pods")
    space.kubectl("create", "serviceaccount", "spark")
    engine = {"config": "type: spark_application\nservice_account: spark"}
    space.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "engine"}, "data": engine})
    before = space.get("Role", "theirs"), space.get("ServiceAccount", "spark")

    spec = {"authz": {"kubernetes": {"roles": ["theirs", "new"]}}, "batchEngine": {"configMapRef": {"name": "engine"}}}
    result = space.deploy(store(spec), store(spec, name="second"))
    assert f"Role {space.name}/theirs is not this store's, and is used as it is" in news(result)
    assert space.get("RoleBinding", "feast-demo-batch-driver")["subjects"][0]["name"] == "spark"
    assert not space.deploy(store(spec), store(spec, name="second"))["changed"]

    space.remove()
    assert (space.get("Role", "theirs"), space.get("ServiceAccount", "spark")) == before
    assert space.get("Role", "new") is None


def test_stores_of_one_name_in_two_namespaces_each_have_a_cluster_binding(kube):
    def subjects(space):
        binding = space.get("ClusterRoleBinding", f"feast:{space.name}:demo:kubernetes")
        return binding and [subject["namespace"] for subject in binding["subjects"]]

    first, second, third = (kube.new_namespace() for _ in range(3))
    first.deploy(store())
    second.deploy(store())
    third.deploy(store(NO_AUTH))
    second.remove()
    assert (subjects(first), subjects(second), subjects(third)) == ([first.name], None, None)


def test_a_namespace_admin_deploys_and_removes_a_store_without_auth(space):
    admin = space.admin_token()
    documents = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": space.name}}, store(NO_AUTH)
    assert changes(space.deploy(*documents, check=True, **admin)) == changes(
        result := space.deploy(*documents, **admin)
    )
    assert "discovery entries were skipped" in news(result)[0]
    with space.kube.audit() as requests:
        assert not space.deploy(*documents, **admin)["changed"]
    assert [request for request in requests if request.is_write] == []
    assert space.info(name="demo", **admin)["stores"][0]["status"]["phase"] == "Pending"

    space.remove(**admin)
    assert space.names("Deployment") == space.names("ConfigMap", "feast.dev/name") == []


def test_a_namespace_admin_learns_the_missing_right_and_the_way_out(space):
    admin = space.admin_token()
    with space.kube.audit() as requests:
        message = space.deploy(store(), fails=True, **admin)["msg"]
    assert 'cannot list resource "clusterrolebindings"' in message
    assert "set spec.authz.noAuth: true" in message
    assert [request for request in requests if request.is_stored] == []


def test_a_kind_that_the_store_has_had_cannot_be_taken_for_absent(space):
    space.deploy(store())
    assert "clusterrolebindings" in space.remove(fails=True, **space.admin_token())["msg"]
    assert space.get("Deployment")
