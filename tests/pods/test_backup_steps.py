"""Backups and restores on the real Feast, PostgreSQL and S3. They run as processes, which is quick."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import backends, tokens
from tests.support.features import function, view
from tests.support.paths import ROOT
from tests.support.projects import ASK, MATERIALIZE, PERMISSION, WIDER, BackedUp, forking
from tests.support.releases import ADDED, RATE, STATS

pytestmark = tokens.needs_node

STORED = ROOT / "tests" / "stored" / "backup-format-1.json"
MODULES = (
    "feast_programs.backups",
    "psycopg",
    "sqlalchemy.dialects.postgresql",
    "feast.infra.online_stores.redis",
    "boto3",
)
AS_FEAST_SEES_IT = """
found = [*store.list_entities(), *store.list_data_sources(), *store.list_all_feature_views(), *store.list_permissions()]
views, versions = store.list_batch_feature_views(), store.registry.list_feature_view_versions
print(json.dumps({
    "objects": sorted([type(it).__name__, it.name, str(it.created_timestamp)[:19]] for it in found),
    "views": [[sorted(it.name for it in view.features), str(view.materialization_intervals)] for view in views],
    "history": [[it["version_id"] for it in versions(view.name, store.project)] for view in views],
}))
"""


@pytest.fixture(scope="module")
def hosts(shared_space):
    backends.start(shared_space, *backends.redis(), *backends.postgres(), *backends.s3())
    return {name: shared_space.get("Pod", name)["status"]["podIP"] for name in ("redis", "postgres", "s3")}


@pytest.fixture(scope="module")
def run(hosts):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {**backends.S3_KEYS, "FEAST_S3_ENDPOINT_URL": f"http://{hosts['s3']}:9000"}.items():
            patch.setenv(name, value)
        with forking("feast", *MODULES) as run:
            yield run


@pytest.fixture
def new(run, hosts, tmp_path):
    own_name = f"p{secrets.token_hex(4)}"
    redis = {"type": "redis", "connection_string": f"{hosts['redis']}:6379,password={backends.REDIS_PASSWORD}"}
    postgres = f"postgresql+psycopg://feast:{backends.SQL_PASSWORD}@{hosts['postgres']}/postgres"
    registries = {
        "file": str(tmp_path / "registry.db"),
        "bucket": f"s3://feast/{own_name}/registry.db",
        "sql": {"registry_type": "sql", "path": postgres},
        "sqlite": {"registry_type": "sql", "path": f"sqlite:///{tmp_path}/registry.sqlite"},
    }

    def new(kind, name=own_name, online=redis, run=run):
        return BackedUp(run, tmp_path / secrets.token_hex(4), name, registries[kind], online)

    return new


def test_a_project_moves_through_each_kind_of_registry_with_its_history_and_marks(new):
    first = new("file").fill()
    seen, content = first.python(AS_FEAST_SEES_IT), first.take()["content"]
    assert [len(versions) for versions in seen["history"]] == [2]
    assert "2025, 3, 1" in seen["views"][0][1]
    first.apply(view("other"))

    for project in (*map(new, ("sql", "bucket", "sqlite")), first):
        project.restore(content)
        assert project.compare(content)["changes"] == []
        assert project.python(AS_FEAST_SEES_IT) == seen
        content = project.take()["content"]

    assert first.values(RATE) == [None]
    assert first.ask({"request": "refill", "start": "2025-01-01T00:00:00+00:00"}) == {"views": 1}
    assert first.values(RATE, ADDED, "scored:score") == [0.75, 0.5, 1.5]


def test_a_refill_creates_the_table_that_sqlite_has_dropped(new, tmp_path):
    project = new("file", online={"type": "sqlite", "path": str(tmp_path / "online.db")}).fill()
    content = project.take()["content"]
    project.apply(view("other"))

    project.restore(content, {"request": "refill", "start": "2025-01-01T00:00:00+00:00"})

    assert project.values(RATE) == [0.75]


def test_restoring_one_project_of_a_database_leaves_the_others_rows_as_they_were(new):
    ours, theirs = new("sql").fill(), new("sql", f"p{secrets.token_hex(4)}").fill()
    rows = (
        "from feast.infra.registry.sql import metadata; sql = store.registry.write_engine.connect()\n"
        "found = [sql.execute(it.select().where(it.c.project_id == store.project)) for it in metadata.sorted_tables]\n"
        "print(json.dumps(sorted(str(row) for rows in found for row in map(tuple, rows))))"
    )
    ours.python("store.registry.apply_user_metadata(store.project, store.list_feature_views()[0], b'noted'); print(0)")
    taken, before = ours.take(), theirs.python(rows)
    content = taken["content"]
    assert (theirs.name in taken["others"], ours.name in taken["others"]) == (True, False)
    ours.apply(view("other", more='tags={"key": "private-value"}'))

    changes = ours.compare(content)["changes"]
    ours.restore(content)

    assert {f"create feature view {STATS}", "delete feature view other", "create permission readers"} <= set(changes)
    assert theirs.python(rows) == before
    assert ours.views() == [STATS, "scored"]
    assert any("b'noted'" in row for row in ours.python(rows))
    assert "user_metadata is not restored" in new("file").compare(content)["notes"][0]


def test_a_preview_names_fields_and_gives_no_value(new):
    project = new("sql")
    project.apply(view(more='description="canary-old", tags={"canary-key": "1"}'))
    content = project.take()["content"]
    project.apply(view(more='description="canary-new"'))
    project.python(MATERIALIZE)

    changes = project.compare(content)["changes"]

    assert f"update feature view {STATS}: description, tags, materialization marks" in changes
    assert "canary" not in str(changes)


def test_a_backup_that_does_not_fit_is_refused_before_any_change(new, tmp_path):
    project = new("file").fill()
    content, foreign = project.take()["content"], new("sql", f"p{secrets.token_hex(4)}").fill().take()["content"]
    newer = project.take(before="import feast_programs.backup_folder as it; it.version = lambda _: '0.100.0'")[
        "content"
    ]
    fields, before = json.loads(content), (tmp_path / "registry.db").read_bytes()
    refused = {
        content[:-200]: "src is damaged",
        json.dumps(fields | {"registry": fields["registry"][:-8]}): "src is damaged",
        json.dumps(fields | {"feastVersion": "0.1.0"}): "src is damaged",
        json.dumps(fields | {"format": 2}): "by a newer version of the collection",
        foreign: f'and this store has "{project.name}"',
        newer: "is from Feast 0.100.0, and this store's image has 0.69.0",
    }

    for text, cause in refused.items():
        assert cause in project.restore(text, fails=True)["error"]
    assert (tmp_path / "registry.db").read_bytes() == before

    new("file", "neighbour").apply(view())
    assert "also holds the project neighbour" in project.restore(content, fails=True)["error"]
    taken = project.take()
    assert (json.loads(taken["content"])["registry"], taken["others"]) == (fields["registry"], ["neighbour"])


def test_a_restore_stops_if_the_registry_changes_after_it_was_compared(new, tmp_path):
    project = new("sql").fill()
    content = project.take()["content"]
    project.apply(view("other"))
    meddling = (
        "import feast, feast_programs.backups as it\n"
        "it.Backups.wait = lambda _: feast.FeatureStore('.').apply([feast.Entity(name='late')]) or {}\n"
    )

    failed = project.compare(content, {"request": "wait"}, {"request": "write"}, before=meddling, fails=True)

    assert "something else has just written to the registry" in failed["error"]
    assert project.views() == ["other"]


@pytest.mark.parametrize("kind", ["file", "sql", "bucket"])
def test_a_registry_with_nothing_of_the_project_gives_no_backup(new, kind):
    project = new(kind)
    assert "nothing to back up" in project.take(fails=True)["error"]
    assert project.views() == []
    assert "nothing to back up" in project.take(fails=True)["error"]


def test_a_damaged_row_is_named_and_a_restore_mends_it(new):
    project = new("sql").fill()
    content = project.take()["content"]
    cut = "UPDATE feature_views SET feature_view_proto = substr(feature_view_proto, 1, 40)"
    cut += f" WHERE project_id = '{project.name}'"
    project.python(f"with store.registry.write_engine.begin() as it: print(it.exec_driver_sql({cut!r}).rowcount)")
    place = f"row {STATS} of the registry's table feature_views"

    assert f"the {place} is damaged; restore a backup" in project.take(fails=True)["error"]
    assert f"discard the damaged {place}" in project.compare(content)["changes"]
    project.restore(content)

    assert (project.compare(content)["changes"], project.values(RATE)) == ([], [0.75])


def test_a_damaged_registry_gives_no_backup_and_is_kept_beside_the_restored_one(new, tmp_path):
    project = new("file").fill()
    content, damaged = project.take()["content"], (tmp_path / "registry.db").read_bytes()[:-50]
    (tmp_path / "registry.db").write_bytes(damaged)

    assert "the registry's file is damaged" in project.take(fails=True)["error"]
    project.restore(content)

    assert project.views() == [STATS, "scored"]
    assert [it.read_bytes() for it in tmp_path.glob("registry.db.damaged-*")] == [damaged]


@pytest.mark.parametrize("kind", ["file", "sql"])
def test_backups_that_are_taken_while_another_process_writes_are_all_whole(new, kind, tmp_path):
    project = new(kind).fill()
    writing = f"""
import datetime as d, pathlib, features, itertools
for turn in itertools.takewhile(lambda turn: turn < 3 or not pathlib.Path("enough").exists(), itertools.count()):
    features.{STATS}.description = str(turn)
    store.apply([features.{STATS}])
    store.materialize(d.datetime(2025, 1, 1), d.datetime(2025, 3, 1))
print(0)
"""
    taking = """
import feast_backup
from feast_programs import backup_folder
from feast_stores import project_copy
seen = []
while len(seen) < 25 or len({tuple(it[:2]) for it in seen}) < 4:
    backup = backup_folder.Backup.parse(feast_backup._answer({"request": "take", "to_folder": False})["content"], "it")
    view = backup.registry.feature_views[0]
    state = view.spec.description, len(view.meta.materialization_intervals)
    seen.append([*state, sorted(project_copy.entries(backup.registry))])
print(json.dumps([it[2] for it in seen]))
"""
    with forking("feast", *MODULES) as other, ThreadPoolExecutor() as pool:
        writer = pool.submit(
            other, project.folder, "import sys, feast; sys.path.append('.'); store = feast.FeatureStore('.')" + writing
        )
        try:
            output = project.run(project.folder, f"import json, signal; signal.alarm(600){taking}")
        finally:
            (project.folder / "enough").touch()

    assert "Traceback" not in writer.result() + output
    first, *others = json.loads(output.splitlines()[-1])
    assert ["permissions", "readers"] in first
    assert others == [first] * len(others)


@pytest.mark.parametrize("place", ["folder", "bucket"])
def test_retention_counts_each_kind_apart_and_touches_only_this_stores_backups(new, place, tmp_path):
    project, root = new("sql").fill(), str(tmp_path / "backups") if place == "folder" else "s3://feast/backups/"
    project.backups = {"root": root, "store": "ml/demo-2", "keep": 1}
    neighbours = [project.take()["name"]]
    project.backups = {"root": root, "store": "ml/demo", "keep": 2}
    taken = [project.take()["name"] for _ in range(3)]

    for turn in range(3):
        project.apply(view(f"bad_{turn}"))
        project.restore(name="latest")
    notes = project.step("apply", WIDER, function("rate * 2"), PERMISSION, view("more"), backups=project.backups)[
        "notes"
    ]
    project.step("apply", backups=project.backups)

    assert project.names() == [taken[2], taken[1]]
    (before_release,), (_, oldest_copy) = project.names("before-release"), project.names("before-restore")
    assert f"the registry as it was before this release is the backup {before_release}" in notes
    assert project.compare(name="latest")["name"] == taken[2]
    assert "delete feature view more" in project.compare(name=before_release)["changes"]
    project.restore(name=oldest_copy)
    assert (project.views(), oldest_copy in project.names("before-restore")) == (["bad_1"], True)
    assert (
        f'no backup "../demo-2/{neighbours[0]}"'
        in project.compare(name=f"../demo-2/{neighbours[0]}", fails=True)["error"]
    )
    project.backups["store"] = "ml/demo-2"
    assert project.names() == neighbours


def test_uploads_have_the_arguments_of_the_registrys_bucket_or_their_own(new):
    project, root = new("bucket").fill(), f"s3://feast/{secrets.token_hex(4)}"
    registry = {"path": f"s3://feast/{project.name}/registry.db", "s3_additional_kwargs": {"ContentType": "as/feast"}}
    project.configure(registry=registry)

    def uploaded(**settings):
        project.backups = {"root": root, "store": "ml/demo", "keep": 9, **settings}
        key = f"{root.rpartition('/')[2]}/ml/demo/{project.name}/{project.take()['name']}.json"
        client = "import boto3, os; s3 = boto3.client('s3', endpoint_url=os.environ['FEAST_S3_ENDPOINT_URL'])\n"
        return project.run(project.folder, f"{client}print(s3.head_object(Bucket='feast', Key={key!r})['ContentType'])")

    assert (uploaded().strip(), uploaded(upload={"ContentType": "as/told"}).strip()) == ("as/feast", "as/told")
    project.backups["upload"] = {"ServerSideEncryption": "aws:kms"}
    assert "KMS" in project.take(fails=True)["error"], "this server has no keys, and must have been asked for one"


def test_repeating_a_restore_with_a_start_keeps_the_copy_that_undoes_it(new, tmp_path):
    project = new("file").fill()
    project.backups = {"root": str(tmp_path), "store": "ml/demo", "keep": 1}
    project.take()
    project.apply(view("other"))

    for _turn in range(2):
        project.restore(None, {"request": "refill", "start": "2025-01-01T00:00:00+00:00"}, name="latest")

    assert "create feature view other" in project.compare(name=project.names("before-restore")[-1])["changes"]


def test_a_full_disk_or_a_kill_leaves_no_backup_and_removes_none(new, tmp_path):
    project = new("sql").fill()
    project.backups = {"root": str(tmp_path), "store": "ml/demo", "keep": 1}
    good, folder = project.take()["name"], tmp_path / "ml" / "demo" / project.name
    (folder / "notes.json").write_text("someone's own")
    small_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    killed = f"import os; os.fsync = lambda _: os.kill(os.getpid(), 9){ASK}"

    assert "spec.extensions.backup cannot be written" in project.take(before=small_disk, fails=True)["error"]
    request, backups = json.dumps([{"request": "take", "to_folder": True}]), json.dumps(project.backups)
    assert "answer" not in project.run(project.folder, killed, REQUESTS=request, FEAST_BACKUPS=backups)

    assert (project.names(), len(list(folder.glob(".*.partial")))) == ([good], 1)
    assert project.compare(name="latest")["changes"] == []
    assert [project.take()["name"]] == project.names()
    assert (folder / "notes.json").exists()


def test_a_backup_of_the_first_format_still_opens_whole(new):
    project = new("sqlite", "stored")

    project.restore(STORED.read_text())

    seen = project.python(AS_FEAST_SEES_IT)
    assert (project.views(), [len(it) for it in seen["history"]]) == ([STATS], [2])
    assert "2025, 3, 1" in seen["views"][0][1]


def test_a_backup_of_the_oldest_feast_is_restored_by_it_and_by_the_newest(new, tmp_path):
    online = {"type": "sqlite", "path": str(tmp_path / "online.db")}
    with forking("feast-oldest", MODULES[0]) as oldest, forking("feast", MODULES[0]) as newest:
        old = new("file", online=online, run=oldest)
        old.apply(WIDER)
        content = old.take()["content"]
        old.apply(view("other"))

        for project in (old, new("sqlite", online=online, run=newest)):
            project.restore(content, {"request": "refill", "start": "2025-01-01T00:00:00+00:00"})
            assert project.values(RATE, ADDED) == [0.75, 0.5]
