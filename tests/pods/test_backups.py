"""One store is backed up from its claim, moved to PostgreSQL and Redis, lost, and recovered on a claim.

A fixture takes it to each of those stages, so a test can run without those before it.
"""

import json
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.support import awx, backends, releases
from tests.support.features import DATA, features, view
from tests.support.manifests import NO_AUTH, REDIS, SQL, extensions, secret, services, store
from tests.support.modules import every_report, leaks, playbook
from tests.support.paths import ROOT
from tests.support.pods import PATIENCE, PodSpace, until
from tests.support.releases import STATS

NEVER, START = "0 0 29 2 *", "2025-01-01"
ON_CLAIM = {"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/data/registry"}}}}
IN_FILES = store(NO_AUTH, services(registry={"local": ON_CLAIM}))
CLAIM = {
    "apiVersion": "v1",
    "kind": "PersistentVolumeClaim",
    "metadata": {"name": "backups"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}
S3 = secret("s3", **backends.S3_KEYS, FEAST_S3_ENDPOINT_URL="http://s3:9000")


def in_databases(url="s3://feast/backups"):
    online = REDIS | {"server": {"envFrom": [{"secretRef": {"name": "s3"}}]}}
    settings = extensions(release={}, backup={"schedule": NEVER, "url": url, "keep": 1})
    return store(NO_AUTH, services(registry=SQL, onlineStore=online), settings)


def on_schedule(space, name):
    """Run the CronJob once, and return what status then says of backups."""
    space.kubectl("create", "job", name, "--from=cronjob/feast-demo-backup")
    until(
        lambda: {"Complete", "Failed"} & {it["type"] for it in space.get("Job", name)["status"].get("conditions", ())}
    )
    return space.info()["stores"][0]["status"]["backup"]


@pytest.fixture(scope="module")
def kept(shared_space, tmp_path_factory):
    """The repository and the backup's file, which outlive the namespace."""
    folder = tmp_path_factory.mktemp("kept")
    kept = SimpleNamespace(repository=folder / "features", file=folder / "registry.json")
    kept.repository.mkdir()
    (kept.repository / "features.py").write_text(features(view(more='description="canary-in-a-definition"')))
    python = ROOT / ".cache" / "feast" / "bin" / "python"
    subprocess.run([python, "-c", DATA.replace("/repos/", "")], cwd=kept.repository, check=True)
    (kept.repository / "tempfile.py").write_text("# It has the name of a module that a backup imports.")
    manifest = store(IN_FILES["spec"], extensions(backup={"schedule": NEVER, "claim": "backups", "keep": 1}))
    shared_space.deploy(CLAIM, manifest, repository=kept.repository)
    backends.start(shared_space, *backends.redis(), *backends.postgres(), *backends.s3(), releases.SECRETS[1], S3)
    shared_space.roll_out(CLAIM, manifest, repository=kept.repository)
    shared_space.start_client()
    shared_space.job("materialize", start=START, end="2025-03-01")
    until(shared_space.conv_rate)
    return kept


@pytest.fixture(scope="module")
def move(shared_space, kept):
    """What was seen as the store moved to the databases, and was restored there from `kept.file`."""
    space = shared_space
    if not kept.file.exists():
        space.backup(dest=kept.file)
    deployed = space.roll_out(in_databases(), repository=kept.repository)
    until(lambda: len(space.kube.client.list("Pod", space.name, "feast.dev/name=demo")) == 1)
    unfilled = space.conv_rate()
    with every_report() as lines:
        restored = space.backup("restore", src=kept.file, start=START, progress=lines.append)
    assert f"last progress: view {STATS}: " in str(lines)
    return SimpleNamespace(deployed=deployed, unfilled=unfilled, restored=restored, is_locked=releases.is_locked(space))


@pytest.fixture
def space(shared_space, kept, move):
    """The store on the databases, with its backups in S3."""
    shared_space.roll_out(in_databases(), repository=kept.repository)
    return shared_space


def test_a_registry_on_the_pods_claim_is_backed_up_and_no_request_fails(shared_space, kept):
    """The online store is SQLite, from which Feast by itself would now and then serve an error or a null."""
    space = shared_space
    with space.losing_no_request():
        first, second = on_schedule(space, "first"), on_schedule(space, "second")
        listed = space.backup("list")["backups"]
        elsewhere = {"ANSIBLE_CONNECTION_PLUGINS": ROOT / "tests/support/connection_plugins", "ELSEWHERE_HOME": "/tmp"}
        options = {**space.connection, "name": "demo", "dest": kept.file, "hosts": "all"}
        variables = {f"featurestore_{key}": value for key, value in options.items()}
        played = playbook(
            "feastops.k8s.backup", "-vvv", "-i", "there,", "-c", "elsewhere", variables=variables, env=elsewhere
        )

    assert (first["last"] < second["last"], "failure" in second) == (True, False), second
    assert [(it["name"], it["kind"], it["created"]) for it in listed] == [
        (second["last"], "backup", second["lastTime"])
    ]
    assert stat.S_IMODE(kept.file.stat().st_mode) == 0o600
    assert leaks(kept.file.read_text())
    assert not leaks(played.output + space.kubectl("logs", "job/second", "--all-containers"))
    assert space.status()["backup"]["lastTime"] > second["lastTime"]
    assert space.status()["backup"]["last"].endswith("(a file on the controller)")
    space.kubectl("delete", "job", "first", "second", "--cascade=foreground")


def test_it_moves_to_postgresql_and_redis_with_its_marks_and_values(space, move):
    assert any("the data does not follow" in warning for warning in move.deployed["warnings"])
    assert f"update feature view {STATS}: materialization marks" in move.restored["definitions"]
    assert move.restored["saved"].endswith("-before-restore")
    assert "its next release" in move.restored["warnings"][0]
    assert (move.unfilled, space.conv_rate()) == (None, 0.75)
    assert not move.is_locked


@pytest.mark.parametrize(("action", "mode"), [("take", "ACCESS EXCLUSIVE"), ("restore", "EXCLUSIVE")])
def test_a_job_that_is_killed_halfway_leaves_all_as_it_was(space, kept, action, mode, tmp_path):
    """A lock on the table that comes last holds the Job up inside its transaction."""

    def count(where):
        return int(*releases.sql(space, f"SELECT count(*) FROM pg_stat_activity WHERE {where}"))

    before, options = releases.definitions(space), {"take": {"dest": tmp_path}, "restore": {"src": kept.file}}[action]
    with ThreadPoolExecutor() as pool:
        pool.submit(
            releases.sql, space, f"LOCK feature_view_version_history IN {mode} MODE; SELECT pg_sleep({PATIENCE})"
        )
        try:
            until(lambda: count("wait_event = 'PgSleep'"))
            running = pool.submit(space.backup, action, fails=True, **options)
            until(lambda: running.done() or count("wait_event_type = 'Lock'"))
            if action == "restore":
                assert "a restore is under way" in space.job("materialize-incremental", fails=True)["msg"]
            space.kubectl("delete", "pod", "--selector=feast.dev/job-of=demo")
            result = running.result()
        finally:
            releases.sql(space, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'")

    assert "run again" in result["msg"]
    assert (releases.definitions(space), list(tmp_path.iterdir())) == (before, [])
    assert not releases.is_locked(space)
    assert "run again" in space.status()["backup"]["failure"]


def test_scheduled_backups_go_to_s3_and_status_shows_the_one_that_fails(space, kept):
    older, good = space.backup()["backup"], on_schedule(space, "good")["last"]
    names = [it["name"] for it in space.backup("list")["backups"] if it["kind"] == "backup"]
    assert (names, older < good) == ([good], True)

    space.roll_out(in_databases("s3://missing"), repository=kept.repository)
    seen = on_schedule(space, "bad")
    stored = space.roll_out(in_databases(), repository=kept.repository)["stores"][0]["status"]["backup"]

    assert (seen["last"], stored, space.status()["backup"]) == (good, seen, seen)
    assert "Job bad: spec.extensions.backup cannot be written: NoSuchBucket" in seen["failure"]


def test_the_awx_workflow_restores_the_backup_that_its_preview_has_shown(space, tmp_path):
    taken = space.backup()["backup"]
    answers = awx.credential(space), tmp_path / "job"
    planned = awx.launch("plan a restore", *answers, name="demo", namespace=space.name).artifacts
    approved = planned["featurestore_backup_planned"]
    assert approved == taken == space.status()["backup"]["last"]

    gone = planned | {"featurestore_backup_planned": "replaced-since"}
    job = awx.launch("restore", *answers, name="demo", namespace=space.name, artifacts=gone, fails=True)

    assert 'the store has no backup "replaced-since"' in job.artifacts["featurestore_restored"]


def test_the_backup_and_the_manifest_alone_bring_back_a_deleted_namespace(space, kept, kube):
    space.backup(dest=kept.file)
    lost = json.loads(kept.file.read_text())
    kube.kubectl("delete", "namespace", space.name, "--wait=false")

    with PodSpace.new(kube) as new:
        new.roll_out(IN_FILES, repository=kept.repository)
        new.start_client()
        new.kubectl("exec", "deploy/feast-demo", "--", "truncate", "--size=-50", "/data/registry/registry.db")
        new.kubectl("scale", "deployment/feast-demo", "--replicas=0")
        until(lambda: not new.pods())
        assert "deploy the store with wait" in new.backup("restore", src=kept.file, start=START, fails=True)["msg"]
        assert "file is damaged" in new.backup("restore", src=kept.file)["notes"][0]
        # The pod applies as it starts, and that must keep what was restored.
        new.roll_out(IN_FILES, repository=kept.repository)
        new.job("materialize", start="2024-01-01", end="2024-02-01")

        restored = new.backup("restore", src=kept.file, start=START)

        assert f"update feature view {STATS}: materialization marks" in restored["definitions"]
        assert "its next pod to start applies the repository" in restored["warnings"][0]
        (saved,) = kept.file.parent.glob("demo-*-before-restore.json")
        assert (str(saved), json.loads(saved.read_text())["metadata"]) == (restored["saved"], lost["metadata"])
        assert until(new.conv_rate) == 0.75
        assert new.get("ConfigMap", "feast-demo-release") is None
        until(lambda: not new.names("Job") and not [it for it in new.names("ConfigMap") if "backup" in it])
