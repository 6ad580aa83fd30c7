"""What backups and moves need no pod for: refusals, the CronJob, the lock, and the warning of a move."""

import json
from unittest import mock

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils import _clock
from ansible_collections.feastops.k8s.plugins.module_utils._input.backup_files import LARGEST
from ansible_collections.feastops.k8s.plugins.module_utils._work import jobs
from tests.support.cluster import eventually
from tests.support.manifests import NO_AUTH, REDIS, SHARED_STORES, extensions, secret, services, store
from tests.support.modules import call, changes, every_report, leaks, playbook, pod_of, refusal, render
from tests.support.paths import EXAMPLES, ROOT
from tests.support.releases import hold_lock

STORED = ROOT / "tests" / "stored" / "backup-format-1.json"
NIGHTLY = extensions(backup={"schedule": "0 3 * * *", "claim": "backups"})
HOURLY = {"cronJob": {"schedule": "0 0 29 2 *"}}
CLAIM = {
    "apiVersion": "v1",
    "kind": "PersistentVolumeClaim",
    "metadata": {"name": "backups"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}
REMOTE = services(registry={"remote": {"hostname": "hub.example.com:80"}})


def refused(space, action="restore", name="demo", **options):
    return call("featurestore_backup", **space.connection, name=name, action=action, fails=True, **options)["msg"]


def on_claim(name, path="/data"):
    return services(registry={"local": {"persistence": {"file": {"pvc": {"ref": {"name": name}, "mountPath": path}}}}})


@pytest.mark.parametrize(
    ("patches", "problem"),
    [
        ([extensions(backup={"keep": 3})], "spec.extensions.backup: needs exactly one of claim or url"),
        ([extensions(backup={"claim": "a", "keep": 0})], "spec.extensions.backup.keep"),
        ([extensions(backup={"url": "s3://key:canary-pw@bucket"})], "url: is no place in S3"),
        ([extensions(backup={"claim": "My claim"})], "claim: is not the name of a claim"),
        ([NIGHTLY, on_claim("backups")], "claim: holds the store's own data"),
        ([NIGHTLY, REMOTE], "the store that serves hub.example.com:80 instead"),
        (
            [NIGHTLY, SHARED_STORES, extensions(jobs=[{"name": "backup", "schedule": "@daily", "args": ["plan"]}])],
            "jobs[0].name: is that of the backups",
        ),
    ],
)
def test_settings_that_cannot_work_are_refused(patches, problem):
    message = refusal(secret(), store(*patches))
    assert problem in message
    assert not leaks(message)


def test_only_a_registry_in_the_pod_is_fetched_from_it_and_the_servers_stay_as_they_are():
    in_sqlite = secret(redis="connection_string: redis:6379\n", sql="path: sqlite:////feast-data/registry.sqlite\n")
    for secrets, stores, account in (
        (secret(), {}, "feast-demo-cronjob"),
        (in_sqlite, SHARED_STORES, "feast-demo-cronjob"),
        (secret(), SHARED_STORES, "feast-demo"),
    ):
        objects = render(secrets, store(stores, NIGHTLY))
        pod = pod_of(objects["CronJob/feast-demo-backup"])
        fetches = "fetch-registry" in [it["name"] for it in pod["initContainers"]]
        assert (pod["serviceAccountName"], fetches) == (account, account != "feast-demo")
        assert objects["Deployment/feast-demo"] == render(secrets, store(stores))["Deployment/feast-demo"]


def test_a_request_that_cannot_work_is_refused_before_any_job(space, tmp_path):
    hub = store(services(registry={"local": {"server": {}}}), NO_AUTH, name="hub")
    spoke = store(services(registry={"remote": {"feastRef": {"name": "hub"}}}), NO_AUTH, name="spoke")
    assert "backups does not exist, so no backup" in str(space.deploy(store(NO_AUTH, NIGHTLY), hub, spoke)["warnings"])
    files = {"empty": b"", "cut": STORED.read_bytes()[:900], "photo": b"\x89PNG\xff", "vault": b"$ANSIBLE_VAULT;1.1"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(LARGEST + 1)

    for options, cause in (
        ({}, "there is nothing to restore"),
        ({"src": EXAMPLES / "quickstart.yaml"}, "is a FeatureStore manifest, and not a backup"),
        ({"src": EXAMPLES}, "is no file"),
        ({"src": tmp_path / "empty"}, "is damaged"),
        ({"src": tmp_path / "cut"}, "is damaged"),
        ({"src": tmp_path / "photo"}, "is not a backup"),
        ({"src": tmp_path / "vault"}, "is encrypted"),
        ({"src": tmp_path / "huge"}, "is over 256 MiB"),
        ({"src": STORED, "start": "yesterday"}, "start: is no ISO 8601 time"),
        ({"src": STORED, "name": "spoke"}, f"that of FeatureStore {space.name}/hub; back up and restore that store"),
        ({"src": EXAMPLES, "backup": "latest"}, f"there is no PersistentVolumeClaim {space.name}/backups; create it"),
        ({"backup": "latest", "name": "hub"}, "spec.extensions.backup: is not set"),
        ({"action": "take", "name": "hub"}, "or give a file as dest"),
        ({"action": "take", "dest": tmp_path / "photo"}, "exists, and is no backup"),
        ({"action": "list", "dest": tmp_path}, "dest: only goes with action: take"),
    ):
        assert cause in refused(space, **options)
    variables = {f"featurestore_{key}": value for key, value in {**space.connection, "name": "hub"}.items()}
    variables["featurestore_src"] = ["one.yaml", "two.yaml"]
    assert "is a list, as of manifests" in playbook("feastops.k8s.restore", variables=variables, fails=True).output
    variables["featurestore_backup"] = "latest"
    assert "has no backups of its own" in playbook("feastops.k8s.restore", variables=variables, fails=True).output
    assert (space.names("Job"), (tmp_path / "photo").read_bytes()) == ([], files["photo"])


def test_a_restore_waits_for_the_lock_and_a_command_gives_way_to_a_restore(space, tmp_path):
    space.deploy(secret(), store(NO_AUTH, SHARED_STORES))
    # As Windows saves it.
    (tmp_path / "backup.json").write_text(
        json.dumps(json.loads(STORED.read_text()), indent=4), "utf-16", newline="\r\n"
    )
    command = {**space.connection, "name": "demo", "command": "materialize-incremental", "deadline": 1, "fails": True}

    hold_lock(space, "command", 20)
    assert "waiting for another run's command" in refused(space, src=tmp_path / "backup.json", deadline=1)
    assert "waiting for another run's command" in call("featurestore_job", **command)["msg"]
    hold_lock(space, "restore", 20)
    assert "a restore is under way" in call("featurestore_job", **command)["msg"]
    assert space.names("Job") == []


def test_work_that_has_waited_for_the_lock_does_not_go_by_the_settings_from_before(space, monkeypatch):
    monkeypatch.setattr(_clock, "_REPORT_EVERY", 0)
    space.deploy(secret(), store(NO_AUTH, SHARED_STORES))
    work = {
        "featurestore_backup": {"action": "restore", "src": STORED},
        "featurestore_job": {"arguments": ["teardown"]},
    }

    for module, options in work.items():

        def move(_line, address=module):
            moved = secret(**secret()["stringData"] | {"redis": f"connection_string: {address}:6379\n"})
            space.deploy(moved, store(NO_AUTH, SHARED_STORES))
            hold_lock(space, "command", -31)

        hold_lock(space, "command", 20)
        result = call(module, **space.connection, name="demo", **options, deadline=20, progress=move, fails=True)

        assert "has been deployed anew while this run was waiting" in result["msg"]
    assert space.names("Job") == []


def test_a_restore_and_a_command_hold_the_lock_and_only_the_restore_suspends_the_schedule(space, monkeypatch):
    seen = []

    def state():
        suspended = [space.get("CronJob", it)["spec"]["suspend"] for it in ("feast-demo", "feast-demo-backup")]
        lease = space.get("Lease", "feast-demo-lock")
        return lease and lease["spec"]["holderIdentity"].partition("/")[0], *suspended

    monkeypatch.setattr(_clock, "_REPORT_EVERY", 0)
    space.deploy(secret(), CLAIM, store(NO_AUTH, SHARED_STORES, NIGHTLY, HOURLY))
    options = {**space.connection, "name": "demo", "deadline": 3, "fails": True}
    options["progress"] = lambda _line: seen.append(state())

    call("featurestore_backup", **options, action="restore", src=STORED)
    assert (set(seen), state()) == ({("restore", True, False)}, (None, False, False))
    seen.clear()
    call("featurestore_job", **options, command="apply", allow_scaffold=True)
    assert (set(seen), state()) == ({("command", False, False)}, (None, False, False))


def test_a_deploy_resumes_what_a_restore_has_suspended_only_once_that_has_died(space):
    space.deploy(store(NO_AUTH, HOURLY))
    mark = {"metadata": {"annotations": {"feast.dev/suspended-for-release": "true"}}, "spec": {"suspend": True}}
    space.kube.client.patch(space.ref("CronJob", "feast-demo"), mark)

    hold_lock(space, "restore", 20)
    same, edited = (space.deploy(store(NO_AUTH, it)) for it in (HOURLY, {"cronJob": {"schedule": "@yearly"}}))
    assert (same["changed"], "a restore" in str(same.get("warnings"))) == (False, False)
    assert "CronJob feast-demo has not got this run's changes" in str(edited["warnings"])
    space.deploy(store(NO_AUTH, HOURLY))
    hold_lock(space, "restore", -31)
    assert changes(space.deploy(store(NO_AUTH, HOURLY))) == ["configured CronJob/feast-demo"]

    assert not space.get("CronJob")["spec"]["suspend"]
    assert not space.deploy(store(NO_AUTH, HOURLY))["changed"]


def test_the_code_of_a_backups_job_cannot_be_edited(space, tmp_path):
    space.deploy(secret(), store(NO_AUTH, SHARED_STORES))
    seen = []

    def look(_line):
        (job,) = space.kube.client.list("Job", space.name)
        volumes = {it["name"]: it for it in pod_of(job)["volumes"]}
        code = space.get("ConfigMap", volumes["feast-runtime"]["configMap"]["name"])
        seen.append((job["spec"]["parallelism"], code.get("immutable")))

    with every_report():
        refused(space, "take", dest=tmp_path, deadline=2, progress=look)

    assert set(seen) == {(1, True)}
    assert [it for it in (*space.names("Job"), *space.names("ConfigMap")) if "backup" in it] == []


def test_a_backup_runs_no_code_that_someone_else_has_put_under_its_name(space, tmp_path, monkeypatch):
    space.deploy(secret(), store(NO_AUTH, SHARED_STORES))
    monkeypatch.setattr(jobs, "name_for", lambda *_parts: "known")
    space.kubectl("create", "configmap", "known-0", "--from-literal=feast_backup.py=pass")

    assert "already exists" in refused(space, "take", dest=tmp_path, deadline=2)

    assert (space.names("Job"), space.get("ConfigMap", "known-0")["data"]) == ([], {"feast_backup.py": "pass"})


def test_a_job_and_its_copies_expire_if_the_run_dies_before_it_lets_the_job_start(space, monkeypatch):
    container = {"name": "work", "image": "feast", "envFrom": [{"secretRef": {"name": "input"}}]}
    template = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    spec = {"activeDeadlineSeconds": 3, "ttlSecondsAfterFinished": 0, "template": template}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "left", "namespace": space.name}, "spec": spec}
    monkeypatch.setattr(space.kube.client, "patch", mock.Mock(side_effect=SystemExit))

    with pytest.raises(SystemExit):
        jobs.Temporary(space.kube.client, lambda _ref: secret()).start(job)

    eventually(lambda: space.names("Job") + space.names("Secret") + space.names("Pod") == [])


def test_a_pause_stops_a_restore(space):
    space.deploy(store(NO_AUTH))
    space.kubectl("annotate", "configmap", "feast-demo-state", "feast.dev/paused=true")

    assert "it is paused by the annotation feast.dev/paused" in refused(space, src=STORED)
    assert space.names("Job") == []


def test_a_move_is_announced_by_the_preview_and_the_run_and_no_other_edit_is(space):
    def moved(*documents, **options):
        found = [it for it in space.deploy(*documents, **options).get("warnings", ()) if "does not follow" in it]
        assert not leaks(str(found))
        return found and found[0].partition("at another ")[2].partition(",")[0]

    def stores(redis="redis:6379,password=canary-1", sql="postgresql+psycopg://feast:canary-1@pg/feast"):
        return secret(redis=f"connection_string: {redis}\n", sql=f"path: {sql}\n")

    shared = store(NO_AUTH, SHARED_STORES)
    assert not moved(store(NO_AUTH))
    (warning,) = space.deploy(stores(), shared, check=True)["warnings"]
    assert [line.split()[1].rstrip(",") for line in warning.splitlines()[1:]] == [
        f"feastops.k8s.{name}" for name in ("backup", "deploy", "restore")
    ]
    assert f"featurestore_dest={space.name}.demo.json" in warning
    assert "only restore, as the old registry has gone with its pod" in warning
    assert moved(stores(), shared) == "registry and online store"
    assert not moved(
        stores("redis:6379,ssl=true,password=canary-2", "postgresql://me:canary-2@pg/feast?sslmode=require"), shared
    )
    assert moved(stores("redis:6379,db=1"), shared) == "online store"
    assert moved(stores("redis:6379,db=1", "postgresql://pg/other"), shared) == "registry"
    assert moved(store(NO_AUTH, services(onlineStore=REDIS), on_claim("one"))) == "registry"
    assert not moved(store(NO_AUTH, services(onlineStore=REDIS), on_claim("one", "/elsewhere")))
    assert moved(store(NO_AUTH, services(onlineStore=REDIS), on_claim("two", "/elsewhere"))) == "registry"


def test_a_command_that_takes_the_lock_waits_for_a_backfill_that_has_none(space):
    space.deploy(secret(), store(NO_AUTH, SHARED_STORES))
    pod = {"restartPolicy": "Never", "containers": [{"name": "feast-0", "image": "feast"}]}
    labels = {"app.kubernetes.io/managed-by": "feast-operator", "feast.dev/name": "demo"}
    metadata = {"name": "backfill", "labels": labels}
    space.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}})

    result = call("featurestore_job", **space.connection, name="demo", arguments=["teardown"], deadline=1, fails=True)

    assert ("waiting for Job backfill to end" in result["msg"], space.names("Job")) == (True, ["backfill"])
