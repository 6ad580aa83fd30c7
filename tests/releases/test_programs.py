"""The programs of a release's Jobs, on the real Feast, Redis and PostgreSQL. They run as processes, which is quick."""

from pathlib import Path

import pytest

from lab.databases import mysql
from tests.support.features import check, features, function, view
from tests.support.projects import PERMISSION, WIDER, Project, forking
from tests.support.releases import ADDED, RATE, STATS
from tests.support.samples import in_turn


@pytest.fixture(params=in_turn("project", ["sql", "file"]))
def project(request, new, tmp_path):
    """With one view, released and filled."""
    project = new() if request.param == "sql" else new(registry=str(tmp_path / "registry.db"))
    project.step("apply", view())
    return project


@pytest.fixture(scope="module")
def untouched(run, stores, tmp_path_factory):
    """A project that no test changes, and its registry."""
    project = Project(
        run, tmp_path_factory.mktemp("projects") / "untouched", "untouched", stores["sql"], stores["redis"]
    )
    project.step("apply", view())
    return project, project.registry()


def test_a_plan_has_a_line_for_each_object_and_writes_nothing(project):
    before = project.registry()

    same = project.step("plan")
    planned = project.step("plan", view(STATS, "conv_rate", "acc_rate", more='owner="ml"'), view("fresh"))

    assert (same["changes"], same["notes"]) == ([], [])
    assert planned["changes"] == [
        f"update feature view {STATS}: features.acc_rate added; owner set to ml",
        "create feature view fresh",
    ]
    assert planned["notes"] == ["changed modules: features.py"]
    assert project.registry() == before


def test_a_plan_creates_no_registry(new, tmp_path):
    for registry in (str(tmp_path / "none.db"), {"registry_type": "sql", "path": f"sqlite:///{tmp_path}/none.sqlite"}):
        assert f"create feature view {STATS}" in new(registry=registry).step("plan", view())["changes"]

    assert not (tmp_path / "none.db").exists()
    assert (tmp_path / "none.sqlite").stat().st_size == 0


def test_feast_itself_leaves_an_added_column_null_and_a_release_fills_it(new):
    plain, released = new(), new()
    for project in (plain, released):
        project.step("apply", view())
    (plain.folder / "features.py").write_text(features(WIDER))
    plain.python(
        f"import features, datetime as d; store.apply(features.{STATS})\n"
        "store.materialize(d.datetime(2025, 1, 1), d.datetime.now()); print(0)"
    )

    # With no start given, it goes back as far as the view has been materialized.
    released.step("apply", WIDER, materialize_from=None, checks=[check(ADDED)])

    assert plain.values(RATE, ADDED) == [0.75, None]
    assert released.values(RATE, ADDED) == [0.75, 0.5]


def test_a_changed_source_reaches_the_registry_and_a_changed_description_fills_nothing(project):
    # Each fill's marks have an end of their own.
    marks = f"print(len(dict(map(reversed, store.get_feature_view('{STATS}').materialization_intervals))))"
    described = project.step("apply", view(more='description="Rates"'))
    assert (described["notes"], project.python(marks)) == (["changed modules: features.py"], 1)

    (project.folder / "drivers.parquet").rename(project.folder / "moved.parquet")
    (project.folder / "features.py").write_text(features(view()).replace("drivers.parquet", "moved.parquet"))
    moved = project.release(allow_rebuild=[STATS])

    assert "update data source drivers: file_options.uri drivers.parquet -> moved.parquet" in moved["changes"]
    assert project.python(f"print(json.dumps(store.get_feature_view('{STATS}').batch_source.path))") == "moved.parquet"
    assert (project.python(marks), project.step("plan")["changes"]) == (2, [])


@pytest.mark.parametrize(
    ("parts", "asked", "cause"),
    [
        ([view(), "import nowhere"], {}, "does not import (features.py, line 10): ModuleNotFoundError"),
        ([view(), "raise SystemExit(0)"], {}, "does not import (features.py, line 10): SystemExit"),
        ([view("driver_hourly_stat")], {}, f"would delete feature view {STATS}, which the repository no longer has"),
        ([view(), function("1 / (rate - 0.75)")], {"checks": [check("scored:score")]}, "got no answer: ZeroDivision"),
        ([view(), view("fresh", "no_such_column")], {}, "view fresh could not be filled"),
        (
            [view(), view("empty")],
            {"checks": [check(RATE), check("empty:conv_rate")], "materialize_from": None},
            "release.checks[1] failed: empty:conv_rate is null for driver_id=1001",
        ),
        ([view("fresh")], {"checks": [check(RATE)], "allow_deletion": [STATS]}, "release.checks[0] got no answer"),
    ],
    ids=["import", "exit", "deletion", "function", "fill", "null", "check of what goes"],
)
def test_a_bad_revision_fails_with_its_cause_and_never_reaches_the_registry(untouched, parts, asked, cause):
    project, before = untouched

    report = project.step("apply", *parts, fails=True, **asked)

    assert cause in report["error"]
    assert (report["wrote"], project.registry(), project.values(RATE)) == (False, before, [0.75])


def test_checks_take_a_feature_service_and_may_allow_null(new):
    service = f'both = FeatureService(name="both", features=[{STATS}, scored])\n'
    checks = [{"featureService": "both", "entities": {"driver_id": [1001]}}, check(RATE, allowNull=True)]
    checks[1]["entities"] = {"driver_id": [7]}
    project = new()

    project.step("apply", view(), function("rate * 2"), service, checks=checks)

    assert project.values("scored:score") == [1.5]
    assert project.step("plan")["changes"] == []


def test_undo_brings_back_the_registry_of_its_own_attempt_alone(project):
    before = project.registry()
    first = project.step("apply", WIDER, view("fresh"), function("rate"), attempt="one")
    again = project.step("apply", attempt="one")  # As after a Job that was killed at its very end.
    applied = project.registry()

    project.step("undo", attempt="another")
    assert project.registry() == applied != before
    project.configure(offline_store={"type": "of_the_repository.OwnOfflineStore"})
    project.step("undo", "raise RuntimeError('a rollback reads no code')", attempt="one")
    project.configure(offline_store=None)

    assert again["changes"] == first["changes"]
    assert (project.registry(), project.values(RATE)) == (before, [0.75])


def test_a_registry_whose_driver_is_missing_gets_the_remedy(new):
    project = new(registry={"registry_type": "sql", "path": "postgresql+pg8000://127.0.0.1/feast"})

    assert "needs the module pg8000; name its package" in project.step("undo", fails=True)["error"]


def test_what_someone_else_registers_meanwhile_outlasts_a_release_and_its_undoing(project):
    meanwhile = (
        "import feast, pathlib, feast.repo_config as c\n"
        "real = feast.FeatureStore(config=c.load_repo_config(pathlib.Path(), 'feature_store.yaml'))\n"
        "real.apply(feast.Entity(name='rider', value_type=ValueType.INT64))\n"
    )
    entities = "print(json.dumps(sorted(it.name for it in store.list_entities())))"

    project.step("apply", view(), view("fresh"), meanwhile, attempt="one")
    assert project.python(entities) == ["driver", "rider"]
    project.step("undo", attempt="one")

    assert (project.python(entities), project.views()) == (["driver", "rider"], [STATS])


def test_a_view_comes_back_whose_history_was_left_when_it_was_deleted(new):
    project = new()
    statement = f"DELETE FROM feature_views WHERE feature_view_name = 'fresh' AND project_id = '{project.name}'"
    project.step("apply", view(), view("fresh"))
    project.python(f"with store.registry.write_engine.begin() as it: print(it.exec_driver_sql({statement!r}).rowcount)")

    report = project.step("apply")

    assert (report["changes"], project.views()) == (["create feature view fresh"], [STATS, "fresh"])


def test_a_view_that_becomes_another_kind_is_refused_in_the_plan(new):
    project = new()
    project.step("apply", view(), view("scored"))

    report = project.step("plan", view(), function("rate"), allow_deletion=["scored"], fails=True)

    assert "feature view scored would become on-demand feature view scored" in report["error"]


def test_what_may_go_goes_only_in_the_last_step(project):
    service = 'unused = FeatureService(name="unused", features=[old])\n'
    project.step("apply", view(), view("old"), service, PERMISSION)
    refused = project.step("plan", view(), fails=True)
    allowed = {"allow_deletion": ["old", "unused", "readers"]}

    applied = project.step("apply", **allowed)
    assert project.values("old:conv_rate") == [0.75]
    project.step("delete", obsolete=applied["obsolete"], allow_deletion=["old"], fails=True)
    for _again in range(2):
        project.step("delete", obsolete=applied["obsolete"], **allowed)

    assert refused["error"].endswith("allowDeletion: [old, unused, readers]")
    assert applied["changes"] == [
        "delete feature view old",
        "delete feature service unused",
        "delete permission readers",
    ]
    assert (project.views(), project.step("plan")["changes"]) == ([STATS], [])
    project.step("apply", view(), view("old"), materialize_from=None)
    assert (project.values(RATE), project.values("old:conv_rate")) == ([0.75], [None])


def test_projects_whose_names_end_alike_keep_their_definitions_and_data(new):
    short, middle, long = new("od"), new("prod"), new("preprod")
    for project in (short, middle, long):
        project.step("apply", view(), view("old"))
    before = short.registry(), long.registry()

    applied = middle.step("apply", WIDER, allow_deletion=["old"], attempt="one")
    middle.step("delete", obsolete=applied["obsolete"], allow_deletion=["old"])
    middle.step("undo", attempt="one")

    assert [it.values("old:conv_rate") for it in (short, middle, long)] == [[0.75], [None], [0.75]]
    assert (short.registry(), long.registry()) == before


def test_a_file_that_holds_another_project_or_nothing_is_refused(new, tmp_path):
    path = tmp_path / "shared.db"
    new("first", str(path)).step("apply", view())
    second, before = new("second", str(path)), path.read_bytes()

    assert "also holds the project first" in second.step("apply", view(), fails=True)["error"]
    assert path.read_bytes() == before
    path.write_bytes(b"")
    assert "the registry's file is empty" in second.step("apply", fails=True)["error"]


def test_a_mysql_column_that_is_too_small_is_refused_with_its_remedy(new, tmp_path):
    def execute(statement):
        project.python(f"with store.registry.write_engine.begin() as it: it.exec_driver_sql({statement!r}); print(0)")

    large = [view(name, more="description='x' * 40_000") for name in (STATS, "other")]
    with mysql(tmp_path) as url:
        project = new(registry={"registry_type": "sql", "path": url})
        project.step("apply", *large)
        execute("ALTER TABLE managed_infra MODIFY infra_proto BLOB NOT NULL")  # As Feast before 0.65 made it.
        before = project.registry()

        refused = project.step("apply", *large, view("fresh"), fails=True)
        assert project.registry() == before
        execute(refused["error"].partition("in its database, run: ")[2])
        project.step("apply", attempt="one")
        project.step("undo", attempt="one")

        assert project.registry() == before


def test_a_newer_feast_rebuilds_no_view(tmp_path):
    project = None
    for feast in ("feast-oldest", "feast-previous", "feast"):
        with forking(feast) as run:
            project = project or Project(run, tmp_path / "p", "p", str(tmp_path / "registry.db"), {"path": "online.db"})
            project.run = run

            report = project.step("apply", view(), function("rate * 2"))

            assert (report["obsolete"], report["notes"], project.values("scored:score")) == ([], [], [1.5])


@pytest.mark.parametrize("feast", in_turn("feast", ["feast-oldest", "feast-previous"]))
def test_other_versions_of_feast_release_and_roll_back(feast, stores, tmp_path):
    registry = {"registry_type": "sql", "path": f"sqlite:///{tmp_path}/registry.sqlite"}
    with forking(feast) as run:
        online = stores["postgres"] if feast == "feast-previous" else {"path": str(Path(tmp_path, "on.db"))}
        project = Project(run, tmp_path / "p", "p", registry, online)
        project.step("apply", view(), view("old"))
        before = project.registry()
        if feast == "feast-previous":  # It rebuilds a function from its text alone.
            unloadable = project.step("apply", view(), view("old"), function("math.sqrt(rate)"), fails=True)
            assert "scored fails as a server would load it: NameError" in unloadable["error"]

        asked = {"allow_deletion": ["old"], "attempt": "one"}
        applied = project.step("apply", WIDER, function("rate * 2"), checks=[check(ADDED, "scored:score")], **asked)
        assert project.values(ADDED, "scored:score") == [0.5, 1.5]
        project.step("delete", obsolete=applied["obsolete"], **asked)
        assert project.views() == [STATS, "scored"]
        project.step("undo", **asked)

        assert project.registry() == before
