"""What a run does when something goes wrong, and beside other runs and releases."""

import json
import re
import secrets
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest

from lab import databases
from lab.feast_servers import Repository, free_port
from tests.materializing.projects import View
from tests.support import projects, rates
from tests.support.paths import ROOT

START, END = datetime(2025, 1, 1, tzinfo=UTC), datetime(2025, 12, 1, tzinfo=UTC)
A, B = View("a"), View("b")
ROWS = [
    {"id": key, "serial": key + day, "at": START + timedelta(key * 9 + day)} for key in range(20) for day in (0, 70)
]
BOOKS = """
from feast_materialize.books import Books
from feast_stores.registries import open_registry
books = Books(open_registry(store.config))
"""
# Runs `act` just before the n-th batch is written, in whichever process that is.
BEFORE_BATCH = """
import feast, multiprocessing
from feast_materialize import loading
from feast_stores.online_stores import Online
loading.PAUSES = (0, 0)
def put(self, *given, real=Online.put, count=multiprocessing.Value("i")):
    with count.get_lock():
        count.value += 1
        is_due = count.value in {turns}
    if is_due:
        store = feast.FeatureStore(".")
        {act}
    real(self, *given)
Online.put = put
"""
MORE_VIEWS = """
from feast import FeatureStore, FeatureView, Field, types
from feast.on_demand_feature_view import on_demand_feature_view
store = FeatureStore(".")
a, key, schema = store.get_feature_view("a"), store.get_entity("id"), [Field(name="twice", dtype=types.Int64)]
last = FeatureView(name="last", schema=a.features, source=a.batch_source)
@on_demand_feature_view(sources=[a], entities=[key], schema=schema, write_to_online_store=True)
def doubled(inputs):
    return inputs[["serial"]].rename(columns={"serial": "twice"}) * 2
"""
STORED_FUNCTION = """
@on_demand_feature_view(
    sources=[v], entities=[driver], schema=[Field(name="score", dtype=Float64)], write_to_online_store=True
)
def scored(inputs):
    from helper import FACTOR
    return inputs[["rate"]].rename(columns={"rate": "score"}) * FACTOR
"""
FEW_RIGHTS = """
import psycopg
client = store._get_provider().online_store._get_client(store.config.online_store)
client.execute_command("ACL SETUSER {user} on >pw ~* +@all -@scripting")
database = psycopg.connect("host=127.0.0.1 port={port} user=feast dbname=postgres", autocommit=True)
database.execute("CREATE USER {user} PASSWORD 'pw'")
database.execute("CREATE DATABASE {user} OWNER {user}")
database.execute("REVOKE TEMP ON DATABASE {user} FROM public, {user}")
"""
STORED_TIME = """
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast_stores.online_stores import open_online
key = EntityKey(join_keys=["id"], entity_values=[{"int64_val": 0}])
answer = open_online(store._get_provider()).read(store.get_feature_view("b"), [key])[0].time
"""
SHORTEN_LIFE = """
client = store._get_provider().online_store._get_client(store.config.online_store)
(key,) = client.keys("*" + store.project)
answer = client.ttl(key); client.expire(key, 1000)"""
PUSH_BETWEEN_READS = """
import pandas
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast_stores.online_stores import open_online
store.config.online_store.batch_write, store.config.online_store.batch_size = True, 10
online, view = open_online(store._get_provider()), store.get_feature_view("a")
online._store._conn, key = None, EntityKey(join_keys=["id"], entity_values=[{"int64_val": 77}])
online.read(view, [key])
pushed = pandas.DataFrame([{"id": 77, "serial": 1, "at": pandas.Timestamp.now()}])
feast.FeatureStore(".").write_to_online_store("a", pushed)
answer = bool(online.read(view, [key])[0])
"""
NO_CLUSTER = """
from kubernetes import config
config.load_config = config.load_kube_config = config.load_incluster_config = lambda: None
"""


def outcomes(run):
    return {name: (it["outcome"], it["rows"]) for name, it in run.views.items()}


def test_a_broken_view_fails_alone_and_gets_no_mark(new):
    project = new(offline="dask").add((A, ROWS), (B, ROWS))
    (project.folder / "a.parquet").unlink()

    run = project.feast("materialize", START, END, "-v", "none", "-v", "a", "-v", "b")

    assert (run.status, outcomes(run)) == (1, {"none": ("failed", 0), "a": ("failed", 0), "b": ("loaded", 20)})
    assert "a.parquet" in run.views["a"]["error"]
    assert "2 of 3 views have failed: none, a" in run.output
    assert [bool(project.marks()[it]) for it in "ab"] == [False, True]
    assert run.report["notes"] == [
        "the offline store dask loads each file whole, so memory grows with the data; use the type duckdb"
    ]


def test_a_connection_that_breaks_is_made_anew_and_one_that_stays_broken_fails_the_view(new):
    project = new(online="postgres", batch=4).add((A, ROWS))
    cut = "real(self, *given); self._store._conn.execute('SELECT pg_terminate_backend(pg_backend_pid())')"

    broken = project.feast(
        "materialize", START, END, before=BEFORE_BATCH.format(turns=range(99), act="raise TimeoutError")
    )
    mended = project.feast("materialize", START, END, before=BEFORE_BATCH.format(turns=[3], act=cut))

    assert (broken.status, broken.output.count("trying again"), broken.views["a"]["error"]) == (1, 2, "TimeoutError:")
    assert (mended.status, mended.output.count("trying again in 0 s, after AdminShutdown")) == (0, 1)
    assert project.stored() == project.plain_pass(START, END)


def test_progress_has_rows_rate_and_time_left(new):
    slow = BEFORE_BATCH.format(turns=[2], act="import time; time.sleep(0.5)") + "loading._SHOW_SECONDS = 0.05"

    run = new(online="sqlite", batch=8).add((A, ROWS)).feast("materialize", START, END, before=slow)

    assert re.search(r"^feast-materialize: view a: 8 of 20 rows, [\d,]+ a second, \d+ s left$", run.output, re.M)


@pytest.mark.parametrize("registry", ["file", "sql"])
def test_a_definition_that_is_applied_meanwhile_stays(new, registry):
    project = new(registry=registry).add((A, ROWS))
    edit = "view = store.get_feature_view('a'); view.tags = {'new': 'yes'}; store.apply([view])"

    project.feast("materialize", START, END, before=BEFORE_BATCH.format(turns=[1], act=edit))

    assert project.python("answer = store.get_feature_view('a').tags") == {"new": "yes"}
    assert project.marks()["a"] == [(START, END), (ROWS[-1]["at"], END)]


def test_no_mark_reaches_into_the_future_not_even_one_of_plain_feast(new):
    project, future = new().add((A, ROWS)), datetime(2200, 1, 1, tzinfo=UTC)
    project.feast("materialize", START, future, plain=True)

    written = [project.feast("materialize-incremental", future).written for _each in range(2)]

    assert written == [20, 1]
    assert max(end for _start, end in project.marks()["a"]) <= datetime.now(UTC)


@pytest.mark.parametrize("offline", ["duckdb", "postgres", "dask"])
@pytest.mark.parametrize("change", ["source", "online store", "end"])
def test_a_killed_run_starts_again_if_what_it_has_written_no_longer_holds(new, offline, change):
    view, end = View("a", features={"serial": "Int64", "source": "String"}, created=True), END
    project = new(offline=offline, online="sqlite", batch=4).add((view, [it | {"created": START} for it in ROWS]))
    project.feast("materialize", START, END, kill=("before", "put", 4))
    if change == "source":
        project.add((view, [ROWS[1] | {"serial": -1, "created": END}]))
    elif change == "end":
        end = ROWS[-2]["at"]
    else:
        with closing(sqlite3.connect(project.folder / "online.db")) as database, database:
            database.execute(f"DELETE FROM {project.name}_a")

    assert project.feast("materialize", START, end).written == 20
    assert project.stored() == project.plain_pass(START, end)


def test_an_offline_store_that_cannot_stream_is_read_in_pieces_and_resumes(new):
    project, unknown = new(batch=4).add((A, ROWS)), "from feast_materialize import reading; reading._STREAMING.clear()"

    whole = new(batch=4).add((A, ROWS)).feast("materialize", START, END, before=unknown)
    project.feast("materialize", START, END, before=unknown, kill=("before", "marks", 1))
    again = project.feast("materialize", START, END, before=unknown)

    assert again.written < 20 < whole.written
    assert project.stored() == project.plain_pass(START, END)


def test_a_view_with_no_entity_and_a_stored_on_demand_view_are_loaded(new):
    project = new().add((A, ROWS))
    (project.folder / "more.py").write_text(MORE_VIEWS)
    project.python("import runpy; it = runpy.run_path('more.py'); store.apply([it['last'], it['doubled']])")

    run = project.feast("materialize", START, END)

    assert outcomes(run) == {"a": ("loaded", 20), "last": ("loaded", 1), "doubled": ("loaded", 20)}, run.output
    ask = "answer = store.get_online_features(['last:serial', 'doubled:twice'], [{'id': 1}]).to_dict()"
    assert project.python(ask) == {"id": [1], "serial": [89], "twice": [142]}


def test_an_account_with_no_right_to_scripts_or_temporary_tables_gets_the_same_values(new, redis, postgres):
    user = f"u{secrets.token_hex(4)}"
    new().python(FEW_RIGHTS.format(user=user, port=postgres["port"]))
    address = f"{redis['connection_string'].partition(',')[0]},username={user},password=pw"
    for online in (
        redis | {"connection_string": address},
        postgres | {"user": user, "password": "pw", "database": user, "db_schema": "public"},
    ):
        project = new(online_store=online).add((A, ROWS))
        project.push((A, [{"id": 3, "serial": -1, "at": END}]))
        right = project.plain_pass(START, END)["a"] | project.stored()["a"]

        assert project.feast("materialize", START, END).status == 0
        assert project.stored()["a"] == right


def test_redis_keys_expire_as_set_and_loading_a_row_again_does_not_prolong_that(new, redis):
    project = new(online_store=redis | {"key_ttl_seconds": 5000}).add((A, ROWS[:1]))

    lives = [project.feast("materialize", START, END) and project.python(SHORTEN_LIFE) for _each in range(2)]

    assert 0 < lives[1] <= 1000 < lives[0] <= 5000


def test_with_skip_dedup_a_backfill_prolongs_the_life_of_keys_and_the_lookback_does_not(new, redis):
    now = datetime.now(UTC)
    project = new(online_store=redis | {"key_ttl_seconds": 5000, "skip_dedup": True})
    project.add((A, [ROWS[0] | {"at": now - timedelta(minutes=1)}]))
    runs = [("materialize", START, now), ("materialize-incremental", now), ("materialize", START, now)]

    lives = [project.feast(*it) and project.python(SHORTEN_LIFE) for it in runs]

    assert 0 < lives[1] <= 1000 < lives[2] <= 5000


def test_with_skip_dedup_an_incremental_run_prolongs_the_life_of_a_row_that_was_pushed_too(new, redis):
    now = datetime.now(UTC)
    pushed = (A, [ROWS[0] | {"at": now - timedelta(minutes=1)}])
    project = new(online_store=redis | {"key_ttl_seconds": 5000, "skip_dedup": True}).add(pushed)
    project.feast("materialize", START, now - timedelta(minutes=2))
    project.push(pushed)
    project.python(SHORTEN_LIFE)

    project.feast("materialize-incremental", now)

    assert 1000 < project.python(SHORTEN_LIFE) <= 5000


def test_the_lookback_does_not_bring_back_the_expired_keys_of_a_source_that_has_stalled(new, redis):
    project = new(online_store=redis | {"key_ttl_seconds": 5000}).add((A, ROWS[:1]))
    project.feast("materialize", START, END)
    project.python(f"{SHORTEN_LIFE}; client.delete(key)")

    assert [project.feast("materialize-incremental", END + timedelta(it)).written for it in (1, 2)] == [0, 0]

    project.add((A, [ROWS[2]]))
    assert project.feast("materialize-incremental", END + timedelta(3)).written == 1


@pytest.mark.parametrize("engine", [{"type": "k8s", "image": "feast"}, {"type": "spark_application", "image": "feast"}])
def test_an_engine_that_would_put_a_password_into_a_config_map_is_refused(new, engine):
    project = new(offline="postgres", registry="sql").add((A, ROWS))
    file = project.folder / "feature_store.yaml"
    file.write_text(file.read_text() + f"batch_engine: {json.dumps(engine)}\n")

    run = project.feast("materialize", START, END, before=NO_CLUSTER)

    assert (
        "would copy offline_store.password, online_store.connection_string into a ConfigMap" in run.views["a"]["error"]
    )
    assert "canary" not in run.output


def test_through_a_registry_server_late_rows_are_loaded_too(new, tmp_path):
    project, port = new(batch=4).add((A, ROWS)), free_port()
    server = Repository(
        tmp_path / "server",
        ROOT / ".cache" / "feast",
        project=project.name,
        registry=str(project.folder / "registry.db"),
    )
    file = project.folder / "feature_store.yaml"
    file.write_text(file.read_text().replace("registry.db", f"{{registry_type: remote, path: '127.0.0.1:{port}'}}"))
    on_loopback = "import grpc._server as s, feast; add = s._Server.add_insecure_port\n"
    on_loopback += f"s._Server.add_insecure_port = lambda self, _any: add(self, '127.0.0.1:{port}')\n"

    with server.serving([server.python, "-c", f"{on_loopback}feast.FeatureStore('.').serve_registry({port})"], port):
        first = project.feast("materialize", START, END)
        project.add((A, [{"id": 99, "serial": 1, "at": ROWS[-1]["at"] - timedelta(minutes=40)}]))
        second = project.feast("materialize-incremental", END + timedelta(1))

        assert (outcomes(first), outcomes(second)) == ({"a": ("loaded", 20)}, {"a": ("loaded", 2)})
        assert project.stored() == project.plain_pass(START, END)


def test_a_schedule_passes_over_the_views_that_a_release_has_reserved(new):
    project = new(registry="sql").add((A, ROWS), (B, ROWS))
    project.feast("materialize", START, START)
    project.python(BOOKS + "books.reserve(['a'])")

    scheduled, asked = (
        project.feast("materialize-incremental", END),
        project.feast("materialize-incremental", END, "-v", "a"),
    )
    late = project.feast(
        "materialize-incremental", END, before="import time; time.time = lambda now=time.time: now() + 3700"
    )
    project.python(BOOKS + "books.reserve([])")
    later = project.feast("materialize-incremental", END, "-v", "a")

    assert (scheduled.status, outcomes(scheduled)) == (0, {"a": ("skipped", 0), "b": ("loaded", 20)})
    assert (asked.status, late.status, outcomes(later)) == (1, 1, {"a": ("loaded", 20)})


def test_a_release_waits_only_for_a_run_that_is_loading_one_of_its_views(new):
    waits = (
        new(registry="sql")
        .add((A, ROWS))
        .python(
            f"{BOOKS}import time\nclaim = Books(open_registry(store.config)).claiming('a')\n"
            "answer = [claim.__enter__()]\n"
            "time.sleep = lambda _seconds: answer.append(claim.__exit__(None, None, None) or 'waited')\n"
            "books.reserve(['c']); answer.append('free'); books.reserve(['a'])"
        )
    )

    assert waits == [None, "free", "waited"]


@pytest.mark.parametrize(
    ("meanwhile", "outcome"), [("pass", "loaded"), ("books.reserve(['a']); books.reserve([])", "failed")]
)
def test_a_run_whose_claim_has_run_out_stops_if_a_release_has_come(new, meanwhile, outcome):
    project = new(registry="sql", online="sqlite", batch=4).add((A, ROWS))
    lapsing = "; ".join([*BOOKS.strip().splitlines(), meanwhile])
    before = BEFORE_BATCH.format(turns=[2], act=lapsing) + "from feast_materialize import books; books._CLAIM = 0"

    run = project.feast("materialize", START, END, before=before)

    assert (run.views["a"]["outcome"], run.written) == (outcome, 20 if outcome == "loaded" else 8)


def test_a_view_that_is_deleted_before_its_turn_is_skipped(new):
    project = new(registry="sql").add((A, ROWS), (B, ROWS))
    delete = "store.registry.delete_feature_view('ab'.replace(given[0].name, ''), store.project)"

    run = project.feast("materialize", START, END, before=BEFORE_BATCH.format(turns=[1], act=delete))

    assert (run.status, sorted(outcomes(run).values())) == (0, [("loaded", 20), ("skipped", 0)])


def test_a_precomputed_service_gets_the_new_values(new):
    project = new().add((A, ROWS))
    project.python(
        "views = [store.get_feature_view('a')]\n"
        "store.apply([feast.FeatureService(name='fast', features=views, precompute_online=True)])"
    )

    project.feast("materialize", START, END)

    ask = "answer = store.get_online_features(store.get_feature_service('fast'), [{'id': 1}]).to_dict()['serial']"
    assert project.python(ask) == [71]


def test_an_earlier_version_is_loaded_into_its_own_table_and_leaves_no_mark(new):
    wide, project = View("a", features={"serial": "Int64", "more": "Int64"}), new()
    file = project.folder / "feature_store.yaml"
    file.write_text(
        file.read_text().replace("registry.db", "{path: registry.db, enable_online_feature_view_versioning: true}")
    )
    project.add((wide, [it | {"more": 1} for it in ROWS]))
    project.python(
        "view = store.get_feature_view('a'); view.features.pop()\n"
        "store.registry.apply_feature_view(view, store.project)"
    )
    ask = "answer = [store.get_online_features([it], [{'id': 1}]).to_dict()['serial'] "
    ask += "for it in ('a:serial', 'a@v0:serial')]"

    project.feast("materialize", START, END, "-v", "a", "--version", "v0")
    assert (project.python(ask), project.marks()) == ([[None], [71]], {"a": []})
    project.feast("materialize", START, END)
    assert project.python(ask) == [[71], [71]]


def test_mysql_which_rounds_times_up_gets_a_row_of_the_same_second(new, tmp_path):
    with databases.mysql(tmp_path) as url:
        login = {"user": "feast", "password": "feast", "database": "feast"}
        project = new(online_store={"type": "mysql", "host": "127.0.0.1", "port": urlsplit(url).port, **login})
        for serial in (6, 9):
            project.add((A, [{"id": 1, "serial": serial, "at": START + timedelta(seconds=serial / 10)}]))
            project.feast("materialize", START, END)

        assert project.stored()["a"][1,][1] == {"serial": "int64_val: 9"}
        assert project.python(PUSH_BETWEEN_READS)
        assert_a_push_outlasts_a_removed_column(project)


def test_a_column_that_is_left_in_sqlite_does_not_make_a_pushed_row_look_old(new):
    assert_a_push_outlasts_a_removed_column(new(online="sqlite"))


def assert_a_push_outlasts_a_removed_column(project):
    wide = View("b", features={"serial": "Int64", "wide": "Int64"})
    project.add((wide, [ROWS[0] | {"wide": 1}])).feast("materialize", START, END, "-v", "b")
    narrow = "view.features = [it for it in view.features if it.name != 'wide']"
    project.python(f"view = store.get_feature_view('b'); {narrow}; store.apply([view])")
    project.push((B, [{"id": 0, "serial": -1, "at": END}]))

    assert project.feast("materialize-incremental", END, "-v", "b").written == 1
    assert project.stored()["b"][0,][1]["serial"] == "int64_val: -1"
    assert project.python(STORED_TIME) == END


def test_whole_numbers_with_nulls_are_loaded_into_a_column_of_floats(new):
    view = View("a", features={"score": "Int32"})
    project = new(batch=2).add((view, [{"id": n, "score": it, "at": START} for n, it in enumerate([0, 7, None])]))
    project.python(
        "view = store.get_feature_view('a'); view.features[0].dtype = feast.types.Float64; store.apply([view])"
    )

    assert project.feast("materialize", START, END).status == 0
    assert [it[1]["score"] for it in project.stored()["a"].values()] == ["double_val: 0", "double_val: 7", ""]


def test_whole_numbers_become_flags_and_lists_of_floats_in_a_batch_with_no_null_too(new):
    code = """
import pyarrow as pa
from feast_materialize.writing import changed, rows_of
types, view = feast.types, store.get_feature_view("a")
kinds = {"flag": types.Bool, "floats": types.Array(types.Float32), "doubles": types.Array(types.Float64)}
view = changed(view, features=[feast.Field(name=name, dtype=it) for name, it in kinds.items()])
lists = pa.array([[2, 3], [1, None], None])
columns = {"flag": pa.array([1, 0, None], pa.int8()), "floats": lists, "doubles": lists}
table = pa.table(columns | {"id": [0, 1, 2], "at": pa.array([0, 0, 0], pa.timestamp("s"))})
rows = [rows_of(table.take([it]), view)[0] for it in range(3)]
answer = [[" ".join(str(it.values[name]).split()) for it in rows] for name in kinds]
"""

    assert new().add((A, ROWS[:1])).python(code) == [
        ["bool_val: true", "bool_val: false", ""],
        ["float_list_val { val: 2 val: 3 }", "float_list_val { val: 1 val: nan }", ""],
        ["double_list_val { val: 2 val: 3 }", "double_list_val { val: 1 val: nan }", ""],
    ]


def test_event_times_that_are_text_are_read_with_duckdb(new):
    project = new().add((A, ROWS))
    project.python("import pandas; pandas.read_parquet('a.parquet').astype({'at': str}).to_parquet('a.parquet')")

    assert outcomes(project.feast("materialize", START, END)) == {"a": ("loaded", 20)}
    assert project.stored() == project.plain_pass(START, END)


def test_decimals_in_postgresql_become_the_nearest_floats(new):
    view, numbers = View("a", features={"price": "Float64"}), [0.1, 1.005, 123456.789012]
    project = new("postgres").add((view, [{"id": n, "price": it, "at": START} for n, it in enumerate(numbers)]))
    project.python(
        "from feast.infra.utils.postgres.connection_utils import _get_conn\n"
        "with _get_conn(store.config.offline_store) as it:\n"
        f"    it.execute('ALTER TABLE source_{project.name}_a ALTER price TYPE numeric')"
    )

    project.feast("materialize", START, END)

    assert [float(it[1]["price"].removeprefix("double_val: ")) for it in project.stored()["a"].values()] == numbers


def test_a_store_that_answers_only_with_its_hits_is_written_unseen(new):
    project = new(online="sqlite").add((A, ROWS))
    as_elasticsearch = (
        "from feast_stores import rows as it; it._TRAITS['sqlite'] = it._TRAITS['elasticsearch']\n"
        "from feast_stores import online_stores as it; del it.Sqlite._ask\n"
        "from feast.infra.online_stores.sqlite import SqliteOnlineStore as it; it.online_read = lambda *_, **__: []"
    )

    assert project.feast("materialize", START, END, before=as_elasticsearch).status == 0
    assert project.stored() == project.plain_pass(START, END)


class TestInARelease:
    RESERVED = (
        "from feast_stores import registries as r\n"
        "print(json.dumps(sorted(r.read_json(r.open_registry(store.config), 'materializing').get('reserved', ()))))"
    )

    @pytest.fixture
    def project(self, new, tmp_path):
        model = new(registry="sql", batch=1)
        project = projects.Project(
            model.run,
            tmp_path / "released",
            f"r{model.name}",
            model.settings["registry"],
            model.settings["online_store"],
        )
        project.configure(materialization=model.settings["materialization"])
        rates.with_rates(project).release(rates.defining(v=rates.View()))
        return project

    def test_a_job_that_is_lost_goes_on_within_its_attempt(self, project):
        dying = (
            "import os, feast_step; from feast_materialize import loading\n"
            "loading.SAVE_SECONDS, loading.Loader.mark = 0, lambda *_: os._exit(9)\nfeast_step.main()"
        )
        request = {"step": "apply", "attempt": "one", "materialize_from": START.isoformat()}
        project.step("plan", rates.defining(v=rates.View(), w=rates.View("b")))
        project.run(project.folder, dying, FEAST_RELEASE=json.dumps(request))
        assert project.python(self.RESERVED) == ["w"]

        output = project.start("apply", attempt="one")

        assert "view w: done, with 1 rows" in output
        assert rates.served(project) == rates.expected(v=rates.View(), w=rates.View("b"))
        assert project.python(self.RESERVED) == []

    def test_a_new_function_is_not_run_with_the_last_releases_modules(self, project):
        def outcomes_with(factor):
            (project.folder / "helper.py").write_text(f"FACTOR = {factor}\n")
            command = "import sys, feast; from feast.cli.cli import cli; from feast_materialize import command\n"
            output = project.run(
                project.folder, f"{command}command.install(feast); cli(['materialize-incremental', '2030-01-01'])"
            )
            views = json.loads(output.partition("feast-materialized: ")[2].splitlines()[0])["views"]
            return {it["name"]: it["outcome"] for it in views}

        (project.folder / "helper.py").write_text("FACTOR = 2\n")
        project.release(rates.defining(v=rates.View()), STORED_FUNCTION)

        assert outcomes_with(1) == {"v": "loaded", "scored": "skipped"}
        assert outcomes_with(2) == {"v": "loaded", "scored": "loaded"}

    @pytest.mark.parametrize("ending", ["delete", "undo"])
    def test_a_view_to_be_rebuilt_is_reserved_until_the_release_ends(self, project, ending):
        request = {"attempt": "one", "allow_rebuild": ["v"]}
        report = project.step("apply", rates.defining(v=rates.View("b")), **request)
        assert project.python(self.RESERVED) == ["v"]

        project.step(ending, obsolete=report["obsolete"], **request)

        assert project.python(self.RESERVED) == []
