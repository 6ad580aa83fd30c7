"""Rows whose keys are of another `entity_key_serialization_version` are never served as nulls in silence."""

import secrets
from urllib.parse import urlsplit

import pytest

from lab.databases import mysql
from tests.support.features import features
from tests.support.projects import APPLY, MATERIALIZE, Project
from tests.support.rates import View, defining, expected, push, served, with_rates

A, NULLS = View("a"), {"v": {"rate": [None, None, None]}}
PUSHED = defining(v=A).replace("source=a)", "source=__import__('feast').PushSource(name='live', batch_source=a))")
SETTING = "spec.extensions.featureStoreYaml.entity_key_serialization_version"
START = """
from feast_runtime import stored_keys
try:
    stored_keys.check_keys(store)
    print("it starts")
except SystemExit:
    pass
"""
# As Feast once did, and still does with batch_write.
MYSQL_WRITES_VERSION_2 = """
import feast.infra.online_stores.mysql_online_store.mysql as it
serialize = it.serialize_entity_key
it.serialize_entity_key = lambda key, **_options: serialize(key, 2)
"""
# As in a scan of Redis, where each key of version 3 is one among thousands.
OLD_KEYS_FIRST = """
from feast_stores.online_stores import Sqlite
ends = Sqlite.some_keys
Sqlite.some_keys = lambda *given: [list(ends(*given))[-1]] * 6000 + list(ends(*given))
"""


@pytest.fixture
def written(run, stores, tmp_path):
    """A function that gives a project which plain Feast has applied and filled, with keys of that version."""

    def make(online, version, definitions=None, before=""):
        name = f"p{secrets.token_hex(4)}"
        known = stores | {"sqlite": {"type": "sqlite", "path": str(tmp_path / "online.db")}}
        settings = known[online] if isinstance(online, str) else online
        project = with_rates(Project(run, tmp_path / name, name, str(tmp_path / "registry.db"), settings))
        project.configure(entity_key_serialization_version=version)
        (project.folder / "features.py").write_text(features(definitions or defining(v=A)))
        project.python(before + APPLY.replace("print(0)", "store.refresh_registry()") + MATERIALIZE)
        return project

    return make


def starting(project, before="", **variables):
    """What the online server says before it starts."""
    output = project.run(project.folder, f"import feast; store = feast.FeatureStore('.'){before}{START}", **variables)
    return "\n".join(it for it in output.splitlines() if it.startswith(("feast-launcher", "it starts", "Traceback")))


@pytest.mark.parametrize(("online", "old", "new"), [("redis", 2, 3), ("postgres", 1, 2), ("sqlite", 3, 2)])
def test_a_server_does_not_start_on_other_keys_and_a_first_release_fills_anew(written, online, old, new):
    project = written(online, old)
    assert (starting(project), served(project)) == ("it starts", expected(v=A))
    project.configure(entity_key_serialization_version=new)

    assert served(project) == NULLS
    assert f"read as null by version {new}. To go on reading them, set {SETTING}: {old}. Or" in starting(project)
    assert "it starts" not in starting(project)
    assert starting(project, FEAST_LAUNCHER_REVISION="one") == "it starts"

    notes = project.release(materialize_from=None)["notes"]
    assert notes[0].endswith(f"all who write to the online store now need entity_key_serialization_version: {new}")
    assert (starting(project).splitlines()[1:], served(project)) == (["it starts"], expected(v=A))


def test_mysql_is_read_by_version_3_whatever_the_setting(written, tmp_path):
    with mysql(tmp_path) as url:
        login = {"host": "127.0.0.1", "port": urlsplit(url).port, "user": "feast", "password": "feast"}
        project = written({"type": "mysql", "database": "feast", **login}, 2, before=MYSQL_WRITES_VERSION_2)

        assert served(project) == NULLS
        assert "version 2, and read as null by version 3. Feast reads mysql by no other" in starting(project)
        assert "have keys of another version" in project.release()["notes"][0]
        assert (starting(project).splitlines()[1:], served(project)) == (["it starts"], expected(v=A))


def test_pushed_values_are_given_up_only_with_consent(written):
    project = written("redis", 2, PUSHED)
    push(project, "v", 1, rate=99.0)
    project.configure(entity_key_serialization_version=3)

    refused = project.step("apply", fails=True)["error"]
    project.configure(entity_key_serialization_version=2)
    assert (project.release()["notes"], served(project)) == ([], {"v": {"rate": [99.0, 0.2, None]}})
    assert f"set {SETTING}: 2. Or" in refused
    assert refused.endswith("allowRebuild: [v]")

    project.configure(entity_key_serialization_version=3)
    assert project.step("apply", fails=True)["error"] == refused
    assert "with no need" not in str(project.release(allow_rebuild=["v"])["notes"])
    assert (project.release()["notes"], served(project)) == ([], expected(v=A))


def test_a_view_that_nothing_would_fill_needs_consent_too(written, tmp_path):
    project = written("sqlite", 2)
    project.configure(entity_key_serialization_version=3, registry=str(tmp_path / "with-no-marks.db"))

    assert project.step("apply", materialize_from=None, fails=True)["error"].endswith("allowRebuild: [v]")


def test_going_back_to_earlier_keys_serves_none_of_their_stale_rows(written):
    project = written("postgres", 2)
    project.release()
    project.configure(entity_key_serialization_version=3)
    project.python(
        "import pandas as pd; old = pd.read_parquet('a.parquet'); at = pd.Timestamp(2025, 2, 20, tz='UTC')\n"
        "pd.concat([old, old[:1].assign(driver_id=3, at=at)], ignore_index=True).to_parquet('a.parquet'); print(0)"
    )
    project.release()
    project.configure(entity_key_serialization_version=2)

    project.release()

    assert served(project) == {"v": {"rate": [0.1, 0.2, 0.1]}}


def test_a_server_starts_and_says_so_if_few_rows_among_many_old_ones_can_be_read(written):
    project = written("sqlite", 2)
    project.configure(entity_key_serialization_version=3)
    project.python(MATERIALIZE)

    for before in ("", OLD_KEYS_FIRST):
        said = starting(project, before)
        assert "some of the online store's rows have keys of version 2, and read as null by version 3" in said
        assert said.endswith("it starts")


def test_a_server_starts_though_its_online_store_cannot_be_read(written, tmp_path):
    project = written("sqlite", 2)
    (tmp_path / "online.db").write_text("no database")

    assert starting(project).endswith("is not checked, as it cannot be read (DatabaseError)\nit starts")
