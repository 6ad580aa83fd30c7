"""The objects behind `extensions.access`, what a run says of callers, and the file for clients."""

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._render import runtime
from ansible_collections.feastops.k8s.plugins.module_utils._spec import launcher
from tests.support.cluster import eventually
from tests.support.kubelet import playing_kubelet
from tests.support.manifests import INGRESS, NO_AUTH, SHARED_STORES, extensions, secret, services, store
from tests.support.manual import snippets
from tests.support.modules import changes, news, refusal
from tests.support.snapshots import settle
from tests.support.versions import change_collection

REGISTRY = services(registry={"local": {"server": {}}})
CHECKOUT = extensions(access={"readers": [{"namespace": "checkout"}]})


def rights(space, namespace, account):
    right = {"group": "feast.dev", "resource": "featurestores", "subresource": "features", "namespace": space.name}
    verbs = ("read", "write")
    return [it for it in verbs if space.kube.allows(namespace, account, right | {"name": "demo", "verb": it})]


def test_a_grant_and_its_end_change_only_bindings(space):
    space.deploy(store())
    page = yaml.safe_load(snippets("clients.md")[0])

    granted = space.deploy(store(page))

    assert changes(granted) == [f"created RoleBinding/feast-demo-access-{it}" for it in ("readers", "writers")]
    callers = [("checkout", "model"), ("streams", "flink"), ("streams", "other")]
    eventually(lambda: [rights(space, *it) for it in callers] == [["read"], ["read", "write"], []])
    assert not space.deploy(store(page))["changed"]
    assert all(" RoleBinding/" in it for it in changes(space.deploy(store(extensions(access={})))))
    eventually(lambda: [rights(space, *it) for it in callers] == [[], [], []])
    assert not space.deploy(store(extensions(access={})))["changed"]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"name": "model"}, "readers[0]: needs kind and name, or else only namespace"),
        ({"kind": "Group", "name": "a", "namespace": "b"}, "readers[0].namespace: would not limit a Group"),
        ({"namespace": "*"}, "readers[0].namespace: is no namespace's name"),
        ({"kind": "ServiceAccount", "name": "system:serviceaccount:a:b"}, "readers[0].name: is no service account's"),
    ],
)
def test_an_entry_that_would_not_do_as_it_says_is_refused(entry, words):
    assert words in refusal(store(extensions(access={"readers": [entry]})))


def test_access_that_no_server_would_enforce_is_refused():
    assert "access: needs Kubernetes authorization" in refusal(store(CHECKOUT, NO_AUTH))
    assert "access: needs the launcher" in refusal(store(CHECKOUT, extensions(launcher=False)))


@pytest.fixture
def before_the_gate(space, monkeypatch):
    """A store of an earlier collection, which this one has yet to see."""
    with monkeypatch.context() as earlier:
        earlier.setattr(runtime.launcher, "STORE_VARIABLE", "FEAST_RUNTIME_OTHER")
        change_collection(earlier, touching="feast_launcher.py")
        space.deploy(secret(), store(SHARED_STORES), feature_server_image="quay.io/feastdev/feature-server:0.66.0")
        settle(space)
    assert launcher.lacks_gate(space.get("Deployment"))
    return space


def test_a_held_store_takes_grants_in_its_first_run_and_gives_them_up(before_the_gate):
    space, template = before_the_gate, before_the_gate.get("Deployment")["spec"]["template"]
    own = extensions(access={"readers": [{"kind": "ServiceAccount", "name": "feast-demo"}, {"namespace": "a"}]})

    held = space.deploy(store(SHARED_STORES, own))
    space.deploy(store(SHARED_STORES, CHECKOUT))

    assert "once it is upgraded, callers from other namespaces need access" in " ".join(news(held))
    assert (space.get("Deployment")["spec"]["template"], space.status()["feastVersion"]) == (template, "0.66.0")
    subjects = space.get("RoleBinding", "feast-demo-access-readers")["subjects"]
    assert [it["name"] for it in subjects] == ["system:serviceaccounts:checkout"]


def test_an_upgrade_warns_of_what_changes_for_callers(before_the_gate):
    def warnings(*patches, **options):
        return before_the_gate.deploy(store(SHARED_STORES, *patches), upgrade=True, **options).get("warnings", [])

    closing, from_67, from_69 = warnings(check=True)

    assert "its new pods refuse callers from other namespaces; list them in spec.extensions.access" in closing
    assert "from 0.66.0 to 0.69.0. From 0.67 on: NaN" in from_67
    assert "offline_server.enable_sql_entity_df" in from_69
    assert (len(warnings(CHECKOUT)), warnings(CHECKOUT)) == (2, [])


def test_a_store_whose_registry_is_in_another_namespace_is_told_of_the_grant(space, kube):
    hubs = kube.new_namespace()
    hubs.deploy(store(REGISTRY, name="hub"))
    remote = {"remote": {"feastRef": {"name": "hub", "namespace": hubs.name}}}
    spoke = store(services(registry=remote, runFeastApplyOnInit=False))
    grant = f"{{kind: ServiceAccount, name: feast-demo, namespace: {space.name}}}"

    assert f"{hubs.name}/hub needs this in spec.extensions.access.readers: {grant}" in news(space.deploy(spoke))[0]
    hubs.deploy(store(REGISTRY, extensions(access={"readers": [yaml.safe_load(grant)]}), name="hub"))
    assert news(space.deploy(spoke)) == []


def test_the_version_in_an_image_is_shown_and_gone_by_only_once_a_pod_has_told_it(space):
    image = extensions(image="example.com/fraud:7", featureStoreYaml={"offline_server": {}})
    manifest = store(image, services(securityContext={"runAsNonRoot": True}))
    assert "warnings" not in space.deploy(manifest)
    assert "feastVersion" not in space.info(name="demo")["stores"][0]["status"]

    with playing_kubelet(space):
        space.deploy(manifest, wait=True)
    ended = {"terminated": {"exitCode": 0, "message": "0.68.0\n"}}
    told = {"name": "feast-init", "image": "", "imageID": "", "ready": True, "restartCount": 0, "state": ended}
    space.kube.client.patch(
        space.ref("Pod", *space.names("Pod")), {"status": {"initContainerStatuses": [told]}}, "status"
    )

    assert space.info(name="demo")["stores"][0]["status"]["feastVersion"] == "0.68.0"
    assert "needs Feast 0.69, and the container feast-apply has 0.68.0" in space.deploy(manifest)["warnings"][0]
    assert space.status()["feastVersion"] == "0.68.0"


def test_the_file_for_clients_is_written_once_and_replaces_only_its_like(space, tmp_path):
    space.deploy(store(REGISTRY, INGRESS))
    file = tmp_path / "new" / "feature_store.yaml"

    def write(**options):
        return space.info(**{"name": "demo", "dest": file.parent, **options})

    assert (write(check=True)["changed"], file.exists()) == (True, False)
    assert [(it["changed"], it["dest"]) for it in (write(), write())] == [(True, str(file)), (False, str(file))]
    assert yaml.safe_load(file.read_text()) == yaml.safe_load(write()["stores"][0]["client_config"])
    assert "registry has no address outside the cluster" in write(external=True)["warnings"][0]
    assert yaml.safe_load(file.read_text())["online_store"]["path"] == "http://features.example.com"

    file.write_text("project: the repository's own\n")
    assert "was not written by this module" in write(fails=True)["msg"]
    assert "takes the file of one store, and 0 match" in write(name="none", fails=True)["msg"]
    assert file.read_text() == "project: the repository's own\n"
