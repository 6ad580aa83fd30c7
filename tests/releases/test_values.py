"""The values that a release leaves, on the real Feast, with Redis and with PostgreSQL as the online store."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.features import features
from tests.support.projects import Project, forking
from tests.support.rates import View, asking, defining, expected, lose_rows, push, served, with_rates
from tests.support.samples import in_turn

A, B, WIDE = View("a"), View("b"), View("a", ("acc", "rate"))
VERSIONED = {"enable_online_feature_view_versioning": True}
STORED = """
@on_demand_feature_view(
    sources=[v], entities=[driver], schema=[Field(name="score", dtype=Float64)], write_to_online_store=True
)
def scored(inputs):
    return inputs[["rate"]].rename(columns={{"rate": "score"}}) * {factor}
"""


@pytest.fixture(params=in_turn("project", ["redis", "postgres"]))
def project(request, new):
    return with_rates(new(online=request.param))


@pytest.fixture
def on_redis(new):
    return with_rates(new())


def service(name, *views, more=""):
    return f"{name} = FeatureService(name={name!r}, features=[{', '.join(views)}], {more})\n"


def asks_service(project, name):
    answer = f"store.get_online_features(store.get_feature_service({name!r}), [{{'driver_id': 1}}], True).to_dict()"
    return project.python(f"print(json.dumps({answer}))")


def test_another_source_needs_consent_and_then_leaves_no_row_of_the_old_one(project):
    project.release(defining(v=B))

    refused = project.step("plan", defining(v=A), fails=True)["error"]
    failed = project.step("apply", allow_rebuild=["v"], checks=asking("v", 3), fails=True)["error"]
    project.step("apply", allow_rebuild=["v"], checks=asking("v", 2), attempt="one")
    project.step("undo", attempt="one")
    assert (served(project), project.release(defining(v=B))["obsolete"]) == (expected(v=B), [])
    project.release(defining(v=A), allow_rebuild=["v"], checks=asking("v", 2))

    assert "view v changes its batch_source" in refused
    assert refused.endswith("allowRebuild: [v]")
    assert "v:rate is null for driver_id=3" in failed
    assert served(project) == expected(v=A)


def test_a_rebuild_that_was_left_undone_is_made_by_the_next_release(project):
    project.release(defining(v=B))
    project.step("apply", defining(v=A), allow_rebuild=["v"])

    assert "still has the rows of an earlier definition" in project.step("plan", fails=True)["error"]
    project.release(allow_rebuild=["v"])

    assert (served(project), project.step("plan")["obsolete"]) == (expected(v=A), [])


def test_a_rebuild_that_was_left_undone_is_not_forgotten_when_the_way_back_fails(on_redis):
    on_redis.release(defining(v=B))
    on_redis.step("apply", defining(v=A), allow_rebuild=["v"])
    on_redis.step("apply", defining(v=B), allow_rebuild=["v"], attempt="one")
    on_redis.step("undo", attempt="one")

    on_redis.release(defining(v=A), allow_rebuild=["v"])

    assert served(on_redis) == expected(v=A)


@pytest.mark.parametrize("is_first", [True, False])
def test_a_new_view_has_no_row_of_a_failed_release(project, is_first):
    known = {} if is_first else {"v": A}
    if known:
        project.release(defining(**known))
    project.step("apply", defining(**known, n=B), checks=asking("n", 2), fails=True)
    project.step("apply", attempt="one")
    project.step("undo", attempt="one")

    project.release(defining(**known, n=A))

    assert served(project) == expected(**known, n=A)


def test_a_pushed_value_outlasts_a_new_column_a_lost_registry_and_a_refill(project, tmp_path):
    project.release(defining(v=A))
    push(project, "v", 1, rate=99.0)
    wanted = {"v": {"rate": [99.0, 0.2, None], "acc": [0.3, 0.4, None]}}

    project.release(defining(v=WIDE), checks=[{"features": ["v:acc"], "entities": {"driver_id": [1, 2]}}])
    assert served(project) == wanted
    project.configure(registry=str(tmp_path / "new.db"))
    project.step("apply", attempt="one")
    project.step("undo", attempt="one")
    project.release()
    assert served(project) == wanted
    project.ask({"request": "refill", "start": "2025-01-01T00:00:00+00:00"})
    assert served(project) == wanted


def test_a_failed_check_has_changed_no_value_though_the_source_has_moved_on(project):
    project.release(defining(v=A))
    (project.folder / "b.parquet").replace(project.folder / "a.parquet")
    (project.folder / "b.parquet").write_bytes((project.folder / "a.parquet").read_bytes())

    project.step("apply", defining(v=WIDE), checks=[*asking("v", 3), *asking("v", 7)], fails=True)

    assert served(project) == expected(v=A)


@pytest.mark.parametrize("loss", ["rows", "versioning"])
def test_views_that_the_online_store_lacks_are_filled(project, loss):
    project.release(defining(v=A))
    project.release(defining(v=WIDE))
    if loss == "rows":
        lose_rows(project)
    else:
        project.configure(registry=VERSIONED)

    report = project.release(materialize_from=None, checks=asking("v", 1))

    assert (report["changes"], report["notes"]) == ([], ["the online store lacks rows of view v, so it is filled anew"])
    assert served(project) == expected(v=WIDE)


def test_a_loss_is_found_though_a_scheduled_job_has_written_the_newest_rows(project):
    project.python(
        "import pandas as pd; old = pd.read_parquet('a.parquet'); at = pd.Timestamp.now('UTC') - pd.Timedelta('1h')\n"
        "pd.concat([old, old[:1].assign(at=at)], ignore_index=True).to_parquet('a.parquet'); print(0)"
    )
    project.release(defining(v=A))
    lose_rows(project)
    project.python(
        "import datetime as d, features as f\n"
        "store._get_provider().update_infra(store.project, [], [f.v], [], [], True)\n"
        "store.materialize(d.datetime.now() - d.timedelta(2), d.datetime.now() + d.timedelta(1)); print(0)"
    )
    assert served(project) == {"v": {"rate": [0.1, None, None]}}

    project.release()

    assert served(project) == expected(v=A)


def test_an_online_store_that_has_been_out_of_use_is_brought_up_to_date(on_redis, stores):
    address = stores["redis"]["connection_string"]
    on_redis.release(defining(v=A))
    on_redis.configure(online_store={"connection_string": f"{address},db=1"})
    (on_redis.folder / "a.parquet").write_bytes((on_redis.folder / "b.parquet").read_bytes())
    on_redis.release()

    on_redis.configure(online_store={"connection_string": address})
    on_redis.release()

    assert served(on_redis) == {"v": {"rate": [5.0, 0.2, 6.0]}}


def test_the_schedule_skips_no_rows_after_a_move_that_was_undone(on_redis, stores):
    address = stores["redis"]["connection_string"]
    on_redis.release(defining(v=A))
    on_redis.python(
        "import pandas as pd; old = pd.read_parquet('a.parquet')\n"
        "new = old[:2].assign(rate=9.0, at=pd.Timestamp.now('UTC') - pd.to_timedelta(['5h', '1h']))\n"
        "pd.concat([old, new], ignore_index=True).to_parquet('a.parquet'); print(0)"
    )
    on_redis.configure(online_store={"connection_string": f"{address},db=1"})
    on_redis.step("apply", attempt="one")
    on_redis.step("undo", attempt="one")
    on_redis.configure(online_store={"connection_string": address})

    on_redis.python(
        "import datetime as d; from feast_materialize.command import Command\n"
        "assert Command(store, d.datetime.now(d.timezone.utc)).run(); print(0)"
    )

    assert served(on_redis) == {"v": {"rate": [9.0, 9.0, None]}}


def test_a_view_that_is_offline_keeps_its_pushed_values_until_it_is_deleted(project):
    project.release(defining(v=A))
    push(project, "v", 1, rate=99.0)
    project.release(defining(v=A), "v.online = False\n")

    project.release(defining(v=A))
    assert served(project) == {"v": {"rate": [99.0, 0.2, None]}}
    project.release(defining(v=A), "v.online = False\n")
    project.release(defining(), allow_deletion=["v"])
    project.release(defining(v=A))

    assert served(project) == expected(v=A)


def test_rows_that_no_release_has_written_go_only_with_consent(project):
    project.release(defining(v=A))
    (project.folder / "other.py").write_text(features(defining(n=B)))
    project.python(
        "import other, datetime as d; store.apply([other.n])\n"
        "store.materialize(d.datetime(2025, 1, 1), d.datetime.now())\n"
        "store.registry.delete_feature_view('n', store.project); print(0)"
    )
    (project.folder / "other.py").unlink()

    refused = project.step("apply", defining(v=A, n=A), fails=True)
    project.release(allow_rebuild=["n"])

    assert refused["error"].endswith("allowRebuild: [n]")
    assert served(project) == expected(v=A, n=A)


def test_a_rebuild_that_cannot_be_made_fails_before_the_rollout(project):
    project.release(defining(v=A))
    before = project.registry()
    project.python(
        "import pandas as pd; pd.read_parquet('b.parquet').assign(rate='high').to_parquet('b.parquet'); print(0)"
    )

    report = project.step("apply", defining(v=B), allow_rebuild=["v"], fails=True)

    assert "view v could not be filled" in report["error"]
    assert (project.registry(), served(project)) == (before, expected(v=A))


def test_a_new_version_with_a_table_of_its_own_needs_consent(project):
    project.configure(registry=VERSIONED)
    project.release(defining(v=A))

    refused = project.step("plan", defining(v=WIDE), fails=True)
    project.release(allow_rebuild=["v"])
    project.release()

    assert "view v gets a new version, whose table lacks the values that were pushed" in refused["error"]
    assert served(project) == expected(v=WIDE)


def test_a_value_that_is_pushed_just_before_a_fills_write_stays(project):
    racing = """
import feast, pandas, pathlib, feast.repo_config as c
from feast_stores.online_stores import Online
def put(self, *given, real=Online.put):
    store = feast.FeatureStore(config=c.load_repo_config(pathlib.Path(), "feature_store.yaml"))
    row = {"driver_id": [1], "rate": [99.0], "at": [pandas.Timestamp.now("UTC")]}
    store.write_to_online_store("v", pandas.DataFrame(row))
    real(self, *given)
Online.put = put
"""
    project.release(defining(v=A))
    lose_rows(project)

    project.release(defining(v=A), racing)
    (project.folder / "features.py").write_text(features(defining(v=A)))

    assert served(project) == {"v": {"rate": [99.0, 0.2, None]}}


@pytest.mark.parametrize("going", ["v:acc", "w"])
def test_what_a_killed_deletion_has_removed_is_filled_when_it_is_wanted_back(project, going):
    project.release(defining(v=WIDE, w=B))
    text = defining(v=A, w=B) if going == "v:acc" else defining(v=WIDE)
    obsolete = project.step("apply", text, allow_deletion=[going])["obsolete"]
    request = {"step": "delete", "obsolete": obsolete, "allow_deletion": [going]}
    killed = "import os, feast_step, feast_stores.registries as r; r.SqlRegistry.write = lambda *_: os._exit(9)\n"
    project.run(project.folder, f"{killed}feast_step.main()", FEAST_RELEASE=json.dumps(request))

    project.release(defining(v=WIDE, w=B))

    assert served(project) == expected(v=WIDE, w=B)


def test_a_first_release_fills_the_online_store_that_comes_with_it(project, stores, tmp_path):
    real = json.loads(
        project.run(project.folder, "import yaml, json; print(json.dumps(yaml.safe_load(open('feature_store.yaml'))))")
    )
    project.configure(
        online_store=dict.fromkeys(real["online_store"]) | {"type": "sqlite", "path": str(tmp_path / "o.db")}
    )
    project.step("plan", defining(v=A))
    project.python(
        "import features as f, datetime as d; store.apply([f.driver, f.v])\n"
        "store.materialize(d.datetime(2025, 1, 1), d.datetime.now()); print(0)"
    )
    project.configure(online_store={"path": None} | real["online_store"])

    project.release(materialize_from=None)

    assert served(project) == expected(v=A)


def test_a_release_that_changes_no_view_reads_no_rows_of_a_source(project):
    project.release(defining(v=A, w=B))
    unreadable = (
        "from feast.infra.offline_stores.dask import DaskOfflineStore as it\n"
        "it.pull_latest_from_table_or_query = it.pull_all_from_table_or_query = None\n"
    )

    assert project.release(defining(v=A, w=B), unreadable)["notes"] == ["changed modules: features.py"]
    project.step("apply", defining(v=WIDE, w=B), unreadable, fails=True)


def test_rows_whose_time_is_the_start_of_1970_are_found_after_their_fill(project):
    constant = "pd.read_parquet('a.parquet').head(2).assign(at=pd.Timestamp(0, tz='UTC')).to_parquet('a.parquet')"
    assert not project.run(project.folder, f"import pandas as pd; {constant}")

    project.release(defining(v=A), materialize_from="1970-01-01T00:00:00+00:00")

    assert served(project) == expected(v=A)


def test_a_fill_that_does_not_arrive_fails_with_no_check(on_redis):
    deaf = "from feast_stores.online_stores import Redis; Redis.write = lambda *_: None\n"

    report = on_redis.step("apply", defining(v=A), deaf, fails=True)

    assert "the online store lacks 2 of 2 rows that were sampled from the source of view v" in report["error"]


def test_a_column_goes_only_with_consent_and_only_last(project):
    project.release(defining(v=WIDE))
    push(project, "v", 3, rate=1.0, acc=2.0)
    before, asked = served(project), {"allow_deletion": ["v:acc"]}

    refused = project.step("plan", defining(v=A), fails=True)
    applied = project.step("apply", **asked)
    assert served(project) == before
    project.step("delete", obsolete=applied["obsolete"], **asked)
    assert served(project) == {"v": {"rate": [0.1, 0.2, 1.0]}}
    again = project.release(defining(v=WIDE), **asked)

    assert refused["error"].endswith('allowDeletion: ["v:acc"]')
    assert again["notes"][-1].startswith("feast.dev/allow-deletion or release.allowDeletion names v:acc with no need")
    assert served(project)["v"]["acc"] == [0.3, 0.4, None]


def test_a_service_and_a_push_source_go_only_with_consent_and_a_new_order_shows(on_redis):
    pushed = "from feast import PushSource; live = PushSource(name='live', batch_source=a)\n"
    on_redis.release(defining(v=A, w=B), pushed, service("model", "v", "w"))

    reordered = on_redis.step("plan", defining(v=A, w=B), pushed, service("model", "w", "v"))
    refused = on_redis.step("plan", defining(v=A, w=B), fails=True)

    assert reordered["changes"] == ["update feature service model: order v:rate, w:rate -> w:rate, v:rate"]
    assert refused["error"].endswith("allowDeletion: [live, model]")


@pytest.mark.parametrize("version", [2, 3])
def test_what_is_deleted_leaves_no_key_in_redis(on_redis, version):
    on_redis.configure(registry=VERSIONED, entity_key_serialization_version=version)
    more = STORED.format(factor=2), service("fast", "v", more="precompute_online=True") if version == 3 else ""
    on_redis.release(defining(v=A))
    on_redis.release(defining(v=WIDE), *more, allow_rebuild=["v"])
    keys = (
        "client = store._get_provider().online_store._get_client(store.config.online_store)\n"
        "print(len(client.keys('*' + store.project)))"
    )
    assert on_redis.python(keys) == 2

    on_redis.release("", allow_deletion=["v", "scored", "fast"])

    assert on_redis.python(keys) == 0


def test_a_stored_on_demand_view_goes_with_its_rows(project):
    project.release(defining(v=A), STORED.format(factor=2))
    assert served(project)["scored"] == {"score": [0.2, 0.4, None]}

    project.release(defining(v=A), allow_deletion=["scored"])
    project.release(defining(v=A), STORED.format(factor=3), materialize_from=None)

    assert served(project)["scored"] == {"score": [None] * 3}


def test_deleting_a_view_spares_one_that_looks_like_a_version_of_it(project):
    project.configure(registry=VERSIONED)
    project.release(defining(x=A, x_v2=B))

    project.release(defining(x_v2=B), allow_deletion=["x"])

    assert served(project) == expected(x_v2=B)


def test_views_that_would_share_a_table_are_refused_in_the_plan(new):
    name, long = f"p{secrets.token_hex(4)}", "customer_transaction_aggregates_of_the_last_thirty_days"
    first, second = (with_rates(new(it, online="postgres")) for it in (f"{name}_eu", name))
    first.release(defining(stats=A, **{f"{long}_a": A}))

    cut = first.step("plan", defining(stats=A, **{f"{long}_b": B}), allow_deletion=[f"{long}_a"], fails=True)
    spelt_alike = second.step("plan", defining(eu_stats=B), fails=True)

    assert "would share a table in the online store, which cuts names at 63 bytes" in cut["error"]
    assert f"view eu_stats and view stats of the project {name}_eu would share a table" in spelt_alike["error"]


def test_a_new_view_does_not_empty_the_table_of_a_project_in_another_registry(new, tmp_path):
    name = f"p{secrets.token_hex(4)}"
    first, second = new(f"{name}_eu", online="postgres"), new(name, str(tmp_path / "own.db"), "postgres")
    with_rates(first).release(defining(stats=A))
    with_rates(second).release(defining(v=A))

    refused = second.step("apply", defining(v=A, eu_stats=B), fails=True)

    assert "view eu_stats is new, but the online store has rows in its place" in refused["error"]
    assert served(first) == expected(stats=A)


def test_another_key_for_the_entity_of_a_view_that_still_serves_is_refused(on_redis):
    on_redis.release(defining(v=A))
    file = on_redis.folder / "features.py"
    file.write_text(file.read_text().replace("driver_id", "drv").replace("name='v'", "name='v2'"))

    refused = on_redis.step("plan", allow_deletion=["v"], fails=True)

    assert "entity driver gets another key, which would break view v" in refused["error"]


def test_a_precomputed_service_gets_its_vectors_and_keeps_its_columns(on_redis):
    fast = service("fast", "v", more="precompute_online=True")
    on_redis.release(defining(v=A))

    on_redis.release(defining(v=A), fast, checks=[{"featureService": "fast", "entities": {"driver_id": [1]}}])
    refused = on_redis.step("apply", defining(v=WIDE), fast, fails=True)

    assert "feature service fast is precomputed" in refused["error"]
    assert asks_service(on_redis, "fast")["v__rate"] == [0.1]


def test_a_script_that_applies_as_it_is_imported_writes_to_a_copy(project):
    project.release(defining(v=A))
    before = project.registry()
    script = (
        "import datetime, feast; store = feast.FeatureStore('.'); store.apply([driver, v, n])\n"
        "store.materialize(datetime.datetime(2025, 1, 1), datetime.datetime.now())\n"
    )

    project.step("plan", defining(v=B, n=B), script, allow_rebuild=["v"])
    project.step("apply", allow_rebuild=["v"], checks=asking("n", 2), fails=True)

    assert (project.registry(), served(project)) == (before, expected(v=A))


def test_a_script_that_would_write_to_the_offline_store_fails_the_import(on_redis):
    before = (on_redis.folder / "a.parquet").read_bytes()
    script = (
        "import datetime, feast; v.offline = True; store = feast.FeatureStore('.'); store.apply([driver, v])\n"
        "store.materialize(datetime.datetime(2025, 1, 1), datetime.datetime.now())\n"
    )

    report = on_redis.step("plan", defining(v=A), script, fails=True)

    assert "must not write to the offline store" in report["error"]
    assert (on_redis.folder / "a.parquet").read_bytes() == before


def test_a_store_that_we_do_not_know_gains_no_column_in_place(on_redis):
    (on_redis.folder / "own.py").write_text(
        "from feast.infra.online_stores.sqlite import SqliteOnlineStore, SqliteOnlineStoreConfig as Base\n"
        "class SqliteOnlineStoreConfig(Base):\n    type: str = 'own.SqliteOnlineStore'\n"
    )
    on_redis.configure(online_store={"type": "own.SqliteOnlineStore", "connection_string": None, "path": "own.db"})
    on_redis.release(defining(v=A, x=A, x_v2=A))

    widened = on_redis.step("plan", defining(v=WIDE, x=A, x_v2=A), fails=True)
    deleted = on_redis.step("plan", defining(v=A, x_v2=A), allow_deletion=["x"], fails=True)
    on_redis.release(defining(v=WIDE, x=A, x_v2=A), allow_rebuild=["v"])

    assert "view v gains a column, which cannot be put into its rows" in widened["error"]
    assert "could also drop the table of view x_v2" in deleted["error"]
    assert served(on_redis) == expected(v=WIDE, x=A, x_v2=A)


def test_checks_that_ask_for_values_fill_a_store_that_has_lost_everything(project):
    report = project.release(defining(v=A, w=B), materialize_from=None, checks=asking("v", 1))

    assert report["notes"][0] == "view v is filled from all of its source, as release.materializeFrom is not set"
    assert served(project) == expected(v=A, w=B)


def test_a_preview_names_the_modules_that_differ_from_those_that_serve(on_redis):
    helper = on_redis.folder / "helper.py"
    helper.write_text("FACTOR = 1\n")
    on_redis.release(defining(v=A))
    helper.write_text("FACTOR = 10\n")
    on_redis.step("apply", attempt="one")
    on_redis.step("undo", attempt="one")

    planned = on_redis.step("plan")
    on_redis.release()

    assert (planned["changes"], planned["notes"]) == ([], ["changed modules: helper.py"])
    assert on_redis.step("plan")["notes"] == []


def test_a_deleted_view_takes_the_keys_of_its_appended_rows_along(on_redis):
    client = "client = store._get_provider().online_store._get_client(store.config.online_store)\n"
    keys = [f"seq:{it}:entity" for it in (f"{on_redis.name}:v", f"{on_redis.name}:vv", f"pre{on_redis.name}:v")]
    on_redis.release(defining(v=A, vv=A))
    on_redis.python(f"{client}print(sum(client.zadd(it, {{'row': 1}}) for it in {keys}))")

    on_redis.release(defining(vv=A), allow_deletion=["v"])

    assert on_redis.python(f"{client}print([client.exists(it) for it in {keys}])") == [0, 1, 1]


def test_a_registry_that_forgets_marks_needs_a_start(on_redis):
    on_redis.configure(
        registry={
            "materialization_intervals_retention_mode": "max_count",
            "materialization_intervals_retention_value": 5,
        }
    )

    refused = on_redis.step("plan", defining(v=A), materialize_from=None, fails=True)

    assert refused["error"].endswith("set spec.extensions.release.materializeFrom")
    on_redis.step("plan")


def test_first_releases_share_a_new_database(on_redis, stores, tmp_path):
    name = on_redis.name
    create = f"import psycopg; psycopg.connect({stores['sql']['path'].replace('+psycopg', '')!r}, autocommit=True)"
    assert not on_redis.run(on_redis.folder, f"{create}.execute('CREATE DATABASE {name}')")
    registry = stores["sql"] | {"path": stores["sql"]["path"].removesuffix("postgres") + name}
    online = stores["postgres"] | {"database": name}

    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        runs = [stack.enter_context(forking("feast")) for _each in range(3)]
        projects = [
            with_rates(Project(run, tmp_path / f"p{it}", f"p{it}", registry, online)) for it, run in enumerate(runs)
        ]
        list(pool.map(lambda it: it.release(defining(v=A)), projects))

        assert [served(it) for it in projects] == [expected(v=A)] * 3


@pytest.mark.parametrize("online", in_turn("online", ["redis", "postgres"]))
def test_a_source_in_postgresql_is_sampled_widened_and_rebuilt(new, stores, online):
    def repository(rate, day, *columns):
        row = f"1::int8 AS driver_id, {rate}::float8 AS rate, 0.5::float8 AS acc, '2025-02-{day}'::timestamptz AS at"
        return defining(v=View("c", columns)).replace(
            "a, b = rates('a'), rates('b')",
            "from feast.infra.offline_stores.contrib.postgres_offline_store.postgres_source import PostgreSQLSource\n"
            f"c = PostgreSQLSource(name='c', query={f'SELECT {row}'!r}, timestamp_field='at')",
        )

    project = new(online=online)
    project.configure(offline_store=stores["postgres"])
    project.release(repository(1250, 16, "rate"))
    project.release(repository(12.5, 15, "rate"), allow_rebuild=["v"])
    assert served(project) == {"v": {"rate": [12.5, None, None]}}
    push(project, "v", 1, rate=99.0)

    project.release(repository(12.5, 15, "acc", "rate"))

    assert served(project) == {"v": {"rate": [99.0, None, None], "acc": [0.5, None, None]}}
