"""Inputs and clusters that have a past: kustomize folders, rendered charts, and accounts that were made in advance."""

import pytest
import yaml

from lab import programs
from tests.support.cluster import eventually
from tests.support.manifests import NO_AUTH, SHARED_STORES, extensions, secret, store
from tests.support.modules import call, changes, news, playbook, pod_of


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(programs.kubernetes()))
    (tmp_path / "kustomization.yaml").write_text("namePrefix: live-\nresources: [store.yaml]\n")
    (tmp_path / "store.yaml").write_text(yaml.safe_dump(store(NO_AUTH)))
    return tmp_path


def test_a_kustomize_folder_is_deployed_and_removed_as_built(space, folder):
    space.deploy(src=folder / "store.yaml")
    space.deploy(src=folder)
    assert changes(space.deploy(src=folder)) == []
    assert space.names("Deployment") == ["feast-demo", "feast-live-demo"]

    space.deploy(src=folder, state="absent")

    assert space.names("Deployment") == ["feast-demo"]


def test_a_companion_stays_in_the_namespace_that_it_names(space):
    other = space.kube.new_namespace()
    link = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "link", "namespace": other.name}}

    (warning,) = space.deploy(link, store(NO_AUTH))["warnings"]

    assert f"it stays in {other.name}, where the stores cannot read it" in warning
    assert (bool(other.get("ConfigMap", "link")), space.get("ConfigMap", "link")) == (True, None)
    assert "make them agree" in space.deploy(store(namespace=other.name), fails=True)["msg"]


@pytest.mark.parametrize("spec", [{}, extensions(serviceAccount={"name": "feast-demo"})], ids=["silent", "named"])
def test_accounts_and_rights_made_in_advance_are_used_as_they_are_and_outlive_the_store(space, spec):
    for name in ("feast-demo", "feast-demo-cronjob"):
        space.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
    space.kubectl("create", "role", "feast-demo-cronjob", "--verb=*", "--resource=pods,pods/exec,deployments")
    space.kubectl("create", "role", "feast-demo", "--verb=get", "--resource=roles")
    space.kubectl(
        "create", "rolebinding", "feast-demo", "--role=feast-demo", f"--serviceaccount={space.name}:feast-demo"
    )
    theirs = (
        "sa/feast-demo",
        "sa/feast-demo-cronjob",
        "role/feast-demo",
        "role/feast-demo-cronjob",
        "rolebinding/feast-demo",
    )
    before = space.kubectl("get", *theirs, "-oyaml")

    (result,) = space.deploy(store(spec))["stores"]

    assert pod_of(space.get("Deployment"))["serviceAccountName"] == "feast-demo"
    (warning,) = result["warnings"]
    assert f"Role {space.name}/feast-demo is not this store's, and is used as it is, but lacks rights on" in warning
    assert changes(space.deploy(store(spec))) == []
    space.deploy(store(spec, NO_AUTH))
    space.remove()
    assert space.kubectl("get", *theirs, "-oyaml") == before
    assert space.names("RoleBinding") == ["feast-demo"]


def test_naming_the_account_that_the_store_has_made_does_not_delete_it(space):
    space.deploy(store(NO_AUTH))
    assert not [
        it
        for it in changes(space.deploy(store(NO_AUTH, extensions(serviceAccount={"name": "feast-demo"}))))
        if "deleted" in it
    ]
    assert space.get("ServiceAccount")


def test_an_account_made_in_advance_does_not_get_the_annotations_and_the_run_says_so(space):
    space.kubectl("create", "serviceaccount", "feast-demo")
    (warning,) = space.deploy(store(NO_AUTH, extensions(serviceAccount={"annotations": {"a": "b"}})))["warnings"]
    assert "lacks the annotation a; add what the store needs" in warning


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            {"feastProject": "a-b"},
            "has a hyphen, which Feast refuses with SQLite, so no container can start; write a_b",
        ),
        (extensions(featureStoreYaml={"online_store": {"type": "redis", "host": "a"}}), "host: is no setting of redis"),
        (extensions(featureStoreYaml={"online_store": {"type": "dynamodb"}}), "lacks region, so Feast refuses"),
        (extensions(featureStoreYaml={"offline_store": {"type": "postgress"}}), "has a type that Feast does not know"),
    ],
)
def test_what_can_never_start_is_refused_before_any_child_is_written(space, spec, message):
    assert message in space.deploy(store(NO_AUTH, spec), fails=True)["msg"]
    assert (space.names("Deployment"), space.names("Secret")) == ([], [])


def test_another_image_may_know_other_keys_and_status_has_the_version_of_its_tag(space):
    spec = extensions(featureStoreYaml={"online_store": {"novelty": 1}}, image="example.com/feature-server:0.70.1")
    assert "novelty: is no setting of sqlite" in str(space.deploy(store(NO_AUTH, spec))["warnings"])
    assert space.status()["feastVersion"] == "0.70.1"


def test_a_command_for_a_database_that_is_a_file_runs_in_the_serving_pod(space):
    space.deploy(secret(redis="connection_string: a", sql="path: sqlite:///registry.db"), store(NO_AUTH, SHARED_STORES))
    result = call("featurestore_job", **space.connection, name="demo", command="materialize-incremental", check=True)
    assert result["ran_in"] == "pod"


def test_a_job_must_join_a_server_that_has_its_claim_to_itself(space):
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "own"}, "spec": size}
    server = {"server": {"volumeMounts": [{"name": "own", "mountPath": "/own"}]}}
    volumes = {"volumes": [{"name": "own", "persistentVolumeClaim": {"claimName": "own"}}], "onlineStore": server}
    space.deploy(secret(), claim, store(NO_AUTH, SHARED_STORES, {"services": volumes}))

    def rules():
        job = call("featurestore_job", **space.connection, name="demo", command="plan", deadline=1, fails=True)["job"]
        return [it.partition("During")[0] for it in pod_of(space.get("Job", job))["affinity"]["podAffinity"]]

    assert rules() == ["preferred"]
    (pod,) = eventually(lambda: space.names("Pod", "feast.dev/name"))
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    space.kube.client.patch(space.ref("Pod", pod), {"status": status}, "status")
    space.kubectl("wait", "deployment/feast-demo", "--for=condition=Available")
    assert rules() == ["required"]


def test_an_unknown_option_is_called_unsupported(tmp_path):
    task = {"feastops.k8s.featurestore": {"template": "store.yaml.j2"}}
    (tmp_path / "play.yml").write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]))
    output = playbook(tmp_path / "play.yml", fails=True).output
    assert "Unsupported parameters for (feastops.k8s.featurestore) module: template. Supported" in output


def test_the_summary_names_what_changed_and_then_the_endpoints(space):
    first = space.deploy(store(NO_AUTH))["summary"]
    edit = space.deploy(store(NO_AUTH, {"services": {"ui": {}}}))["summary"]

    assert first[2].startswith("  Created: ConfigMap")
    assert "ServiceAccount (2)" in first[2]
    assert edit[2:5] == [
        "  Created: Service feast-demo-ui",
        "  Configured: Deployment feast-demo",
        f"  onlineStore: feast-demo-online.{space.name}.svc.cluster.local:80",
    ]


def test_a_restart_names_the_data_of_a_database_that_is_a_file_in_the_pod(space):
    in_pod = secret(redis="connection_string: redis:6379", sql="path: sqlite:////feast-data/registry.db")
    space.deploy(in_pod, store(SHARED_STORES))

    edited = store(SHARED_STORES, {"services": {"onlineStore": {"server": {"logLevel": "debug"}}}})
    (note,) = news(space.deploy(secret(), edited, check=True))

    assert note.endswith("restart, and lose what they keep in an emptyDir: the registry")
