"""A running store keeps its pod templates under a later collection, which these tests make up."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._data import dig, leaves, merge_patch, without
from ansible_collections.feastops.k8s.plugins.module_utils._render import children, rbac
from ansible_collections.feastops.k8s.plugins.module_utils._spec import defaults
from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.stores import OnlineStore
from tests.support.cluster import eventually
from tests.support.manifests import SHARED_STORES, extensions, secret, services, store
from tests.support.modules import call, changes, pod_of
from tests.support.releases import SECRETS, plain
from tests.support.snapshots import settle
from tests.support.versions import Released, change_collection

LINEAGE = {"openlineage": {"enabled": True, "consumer": {"enabled": True, "lineageServer": {}}}}
DEBUG = services(onlineStore={"server": {"logLevel": "debug"}})
NEW_PASSWORD = secret(redis="connection_string: other", sql="path: postgresql://pg/feast")
NEW_IMAGE = "quay.io/feastdev/feature-server:0.70.0"


def running(*patches, **metadata):
    return secret(), store(SHARED_STORES, LINEAGE, {"replicas": 2}, *patches, **metadata)


def job(*args, name="fill"):
    return {"name": name, "schedule": "@daily", "args": list(args)}


def templates(space, kind="Deployment"):
    found = space.kube.client.list(kind, space.name)
    return [it["spec"].get("template") or it["spec"]["jobTemplate"] for it in found]


def have_moved(space):
    return [dig(it, "metadata", "annotations", "example.com/new") == "1" for it in templates(space)]


@pytest.fixture
def later(monkeypatch):
    """Calling it upgrades the collection, to one with another launcher, configuration and pod annotation."""
    real_config, real_finish = children.servers_config, children.labels_and_annotations

    def finish(objects, *arguments):
        new = {"spec": {"template": {"metadata": {"annotations": {"example.com/new": "1"}}}}}
        real_finish(objects, *arguments)
        objects[:] = [merge_patch(it, new) if it["kind"] == "Deployment" else it for it in objects]

    def upgrade():
        change_collection(monkeypatch, touching="feast_launcher.py")
        monkeypatch.setattr(children, "servers_config", lambda *it: real_config(*it) | {"coerce_tz_aware": False})
        monkeypatch.setattr(children, "labels_and_annotations", finish)

    return upgrade


@pytest.fixture
def earlier(space, later):
    """A store that the later collection has yet to see."""
    space.deploy(*running())
    settle(space)
    later()
    return space


@pytest.fixture
def held(earlier):
    earlier.deploy(*running())
    return earlier


def test_only_the_marks_are_written_and_each_run_says_what_the_pods_lack(earlier):
    before = templates(earlier), templates(earlier, "CronJob")

    first = earlier.deploy(*running())
    with earlier.kube.audit() as requests:
        second = earlier.deploy(*running())

    marked = ("Deployment/feast-demo", "Deployment/feast-demo-lineage", "CronJob/feast-demo")
    assert sorted(changes(first)) == sorted(f"configured {name}" for name in marked)
    assert [it for it in requests if it.is_write and it.name != "feast-demo-state"] == changes(second) == []
    assert (templates(earlier), templates(earlier, "CronJob")) == before
    assert earlier.status()["pendingUpgrade"] == [
        "Deployment feast-demo: annotations, configuration, launcher",
        "Deployment feast-demo-lineage: annotations, launcher",
    ]
    for result in (first, second):
        assert "configuration, launcher; Deployment" in result["stores"][0]["notes"][0]
        assert "set upgrade" in result["stores"][0]["notes"][0]


def test_edits_that_roll_no_pod_leave_it_held(held):
    before = templates(held)

    held.deploy(*running({"replicas": 3, "cronJob": {"schedule": "@daily"}}))

    assert (held.get("Deployment")["spec"]["replicas"], held.get("CronJob")["spec"]["schedule"]) == (3, "@daily")
    assert templates(held) == before


def test_what_others_set_in_a_held_template_stays_theirs(held):
    held.kubectl("rollout", "restart", "deployment/feast-demo")
    before = templates(held)

    assert changes(held.deploy(*running())) == []
    held.kubectl("set", "image", "deployment/feast-demo", "online=other")
    held.deploy(*running())
    assert pod_of(held.get("Deployment"))["containers"][0]["image"] == "other"

    held.deploy(*running(), upgrade=True)
    assert pod_of(held.get("Deployment"))["containers"][0]["image"] == defaults.FEATURE_SERVER_IMAGE
    assert before[0]["metadata"]["annotations"].items() < templates(held)[0]["metadata"]["annotations"].items()


def test_a_lost_configuration_is_warned_of_and_a_lost_deployment_is_made_anew(held):
    held.kubectl("delete", "secrets", "--selector=feast.dev/name=demo")
    assert "is gone, so no held pod can start again" in str(held.deploy(*running())["warnings"])

    held.kubectl("delete", "deployment/feast-demo")
    held.deploy(*running())
    assert have_moved(held) == [True, True]


@pytest.mark.parametrize("cause", ["spec", "password", "image", "option", "annotation", "annotation on the record"])
def test_it_moves_when_the_user_causes_a_rollout_or_asks(held, cause):
    documents = {
        "spec": running(DEBUG),
        "password": (NEW_PASSWORD, running()[1]),
        "annotation": running(annotations={"feast.dev/upgrade": "now"}),
    }.get(cause, running())
    image = {"feature_server_image": NEW_IMAGE} if cause == "image" else {}
    if cause == "annotation on the record":
        held.kubectl("annotate", "configmap/feast-demo-state", "feast.dev/upgrade=now")
    foreseen = held.deploy(*documents, **image, upgrade=cause == "option", check=True)

    assert changes(held.deploy(*documents, **image, upgrade=cause == "option")) == changes(foreseen)

    assert have_moved(held) == [True, True]
    assert "pendingUpgrade" not in held.status()
    assert not held.deploy(*documents, **image)["changed"]


def test_an_edit_of_the_lineage_server_leaves_the_servers_held(held):
    edit = {"openlineage": {"consumer": {"lineageServer": {"server": {"logLevel": "debug"}}}}}
    held.deploy(*running(edit))
    assert have_moved(held) == [False, True]


@pytest.mark.parametrize("way_out", ["old spec", "upgrade"])
def test_an_edit_in_the_run_of_an_upgrade_is_refused(earlier, way_out):
    for _again in range(2):
        refused = earlier.deploy(*running(DEBUG), fails=True)
        assert "spec: is edited, and this version of the collection would change its pods too" in refused["msg"]
        assert changes(refused) == []
    if way_out == "old spec":
        earlier.deploy(*running())
        assert have_moved(earlier) == [False, False]

    earlier.deploy(*running(DEBUG), upgrade=way_out == "upgrade")

    assert have_moved(earlier) == [True, True]
    assert "DEBUG" in pod_of(earlier.get("Deployment"))["containers"][0]["command"]


def test_a_new_folder_counts_as_an_edit(space, later, tmp_path):
    (tmp_path / "features.py").write_text("# first\n")
    space.deploy(store(), repository=tmp_path)
    later()
    (tmp_path / "features.py").write_text("# second\n")

    assert "spec: is edited" in space.deploy(store(), repository=tmp_path, fails=True)["msg"]


@pytest.mark.parametrize("part", ["configuration", "image"])
def test_a_change_that_cannot_be_told_from_ours_is_warned_of_in_each_run(space, monkeypatch, part):
    space.deploy(*running())
    before = templates(space)
    change_collection(monkeypatch)
    given, options = (secret(), {"feature_server_image": NEW_IMAGE}) if part == "image" else (NEW_PASSWORD, {})

    for _again in range(2):
        warnings = space.deploy(given, running()[1], **options)["warnings"]
        assert f"the {part} differs from that of the running pods" in str(warnings)
    assert templates(space) == before


@pytest.mark.parametrize("has_mark", [True, False])
def test_a_collection_that_renders_the_same_holds_nothing(space, monkeypatch, has_mark):
    server = {
        "resources": {"limits": {"cpu": "1000m"}},
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch", "readOnly": False}],
    }
    respelt = services(onlineStore={"server": server}, volumes=[{"name": "scratch", "emptyDir": {}}])
    space.deploy(*running(respelt))
    before = templates(space)
    if not has_mark:
        space.kubectl("annotate", "deployments", "--all", "feast.dev/rendered-")
    change_collection(monkeypatch)

    assert space.deploy(*running(respelt, {"replicas": 3}))["stores"][0]["notes"] == []
    space.kubectl("set", "image", "deployment/feast-demo", "online=other")
    space.deploy(*running(respelt))

    assert templates(space) == before


def test_all_that_held_pods_use_stays_and_they_get_no_new_claim(space, monkeypatch):
    """The later collection renames the account, narrows a Role, has another launcher, and gives a claim by default."""
    space.deploy(store())
    real_access, real_online = children.accounts_and_rights, defaults._online
    kinds = ("Secret", "ConfigMap", "ServiceAccount", "Role", "RoleBinding")
    before, rules = {kind: set(space.names(kind)) for kind in kinds}, space.get("Role")["rules"]

    def access(*arguments, **named):
        found = [it for it in real_access(*arguments, **named) if it["metadata"]["name"] != "feast-demo-cronjob"]
        return [it | {"rules": [rbac.rule("", "pods", "list")]} if it["kind"] == "Role" else it for it in found]

    def online(given):
        claim = {"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/online"}}}}
        given.spec.services.online_store = OnlineStore.model_validate(claim)
        real_online(given)

    change_collection(monkeypatch, touching="feast_launcher.py")
    monkeypatch.setattr(children, "accounts_and_rights", access)
    monkeypatch.setattr(defaults, "_online", online)
    space.deploy(store())
    space.kubectl("delete", "replicasets", "--all")

    assert changes(space.deploy(store())) == []
    assert {kind: set(space.names(kind)) for kind in kinds} == before
    assert space.get("Role")["rules"][1:] == rules
    assert space.names("PersistentVolumeClaim") == []

    space.deploy(store(), upgrade=True)
    assert (len(space.get("Role")["rules"]), space.names("PersistentVolumeClaim")) == (1, ["feast-demo-online"])
    assert "feast-demo-cronjob" not in space.names("ServiceAccount")


def test_a_new_or_edited_job_is_made_from_the_held_pods(space, later):
    space.deploy(*running(extensions(jobs=[job("plan"), job("plan", name="same")])))
    later()
    space.deploy(*running(extensions(jobs=[job("plan"), job("plan", name="same")])))
    before, untouched = templates(space), templates(space, "CronJob")[1]
    jobs = [job("materialize-incremental"), job("plan", name="same")]
    edited = running(extensions(jobs=jobs, backup={"schedule": "@daily", "url": "s3://backups/feast"}))

    space.deploy(*edited)

    backup, fill, same = templates(space, "CronJob")
    assert (templates(space), same) == (before, untouched)
    assert "materialize-incremental" in fill["spec"]["template"]["spec"]["containers"][0]["command"]
    configurations = [{it for _path, it in leaves(one) if "-config-" in str(it)} for one in (before[0], backup, fill)]
    assert configurations[0] == configurations[1] == configurations[2]
    mounted = {it for _path, it in leaves([backup, fill]) if str(it).startswith("feast-demo-runtime-")}
    assert len(mounted & set(space.names("ConfigMap"))) == len(mounted) == 2
    assert changes(space.deploy(*edited)) == []


def test_with_no_digest_of_the_spec_a_removed_setting_may_be_a_new_default_and_is_warned_of(space, monkeypatch):
    space.deploy(store(services(onlineStore={"server": {"image": NEW_IMAGE}})))
    status = json.dumps(without(space.status(), "wanted", "deployed"))
    space.kubectl("patch", "configmap/feast-demo-state", "-p", json.dumps({"data": {"status": status}}))
    change_collection(monkeypatch)

    assert "if you removed a setting as the collection was upgraded" in str(space.deploy(store())["warnings"])
    assert "image" in space.status()["pendingUpgrade"][0]


@pytest.mark.parametrize("edit", [extensions(image=defaults.FEATURE_SERVER_IMAGE), extensions(launcher=True)])
def test_an_edit_that_writes_out_a_new_default_is_warned_of(space, tmp_path, edit):
    Released.install("1.0.0", tmp_path).deploy(space, store())
    assert "that edit is waiting" not in str(space.deploy(store())["warnings"])
    before = templates(space)

    assert "that edit is waiting" in str(space.deploy(store(edit))["warnings"])
    assert templates(space) == before


def test_removing_a_setting_that_was_the_default_in_1_0_0_is_warned_of(space, tmp_path):
    Released.install("1.0.0", tmp_path).deploy(space, *SECRETS, plain(services(runFeastApplyOnInit=True)))
    assert "that edit is waiting" in str(space.deploy(*SECRETS, plain())["warnings"])


def test_held_pods_with_a_claim_are_not_left_to_roll_onto_another_node(space, tmp_path):
    documents = *SECRETS, plain(services(volumes=[{"name": "files", "persistentVolumeClaim": {"claimName": "files"}}]))
    Released.install("1.1.0", tmp_path).deploy(space, *documents)

    for _again in range(2):
        space.deploy(*documents)
        assert space.get("Deployment")["spec"]["strategy"] == {"type": "Recreate"}


def test_a_command_runs_with_what_the_held_pods_have(held):
    def command():
        call("featurestore_job", **held.connection, name="demo", command="plan", deadline=60, fails=None)

    with ThreadPoolExecutor() as pool:
        running_command = pool.submit(command)
        (started,) = eventually(lambda: held.kube.client.list("Job", held.name))
        held.kubectl("delete", "jobs", "--all")
        running_command.result()

    def named_for_content(workload):
        return {it for _path, it in leaves(pod_of(workload)) if re.search("-(config|runtime)-", str(it))}

    assert named_for_content(started) == named_for_content(held.get("Deployment"))
    assert len(named_for_content(started) & {*held.names("Secret"), *held.names("ConfigMap")}) == 2


def test_each_value_of_the_annotation_counts_once(space, later):
    space.deploy(*running(annotations={"feast.dev/upgrade": "last year"}))
    later()

    space.deploy(*running(annotations={"feast.dev/upgrade": "last year"}))
    space.deploy(*running())
    assert have_moved(space) == [False, False]
    space.deploy(*running(annotations={"feast.dev/upgrade": "today"}))
    assert have_moved(space) == [True, True]


def test_a_new_store_gets_the_newest(space, later):
    later()
    assert space.deploy(*running())["stores"][0]["notes"] == []
    assert have_moved(space) == [True, True]
