"""The guard of `feast apply`, and reads while a view is materialized, on the real Feast and its databases."""

import json
import os
import subprocess

import pytest

from lab import runtime
from tests.support import samples
from tests.support.features import features, function, view
from tests.support.paths import ROOT
from tests.support.projects import MATERIALIZE, PERMISSION, WIDER, BackedUp
from tests.support.releases import ADDED, RATE, STATS

MARK = "feast-apply: "
GUARDED = """
import pathlib, sys, feast.repo_config as c, feast.repo_operations as o
from feast_runtime import guard
sys.path.append(".")
guard.install(o)
o.apply_total(c.load_repo_config(pathlib.Path(), "feature_store.yaml"), pathlib.Path.cwd(), True)
print("It has ended")
"""
RIDES = """
rider = Entity(name="rider", join_keys=["driver_id"], value_type=ValueType.INT64)
rides_source = FileSource(name="rides_source", path="drivers.parquet", timestamp_field="event_timestamp")
rides = FeatureView(name="rides", entities=[rider], schema=[Field(name="acc_rate", dtype=Float32)], source=rides_source)
"""
SERVICE = f'model = FeatureService(name="model", features=[{STATS}])\n'
NAMES = """
kinds = (store.list_entities, store.list_data_sources, store.list_feature_services, store.list_permissions)
print(json.dumps(sorted(it.name for listed in kinds for it in listed())))
"""


def apply(project, *parts, **settings):
    """Apply those definitions through the guard, and return what it says."""
    (project.folder / "features.py").write_text(features(*parts))
    output = project.run(project.folder, GUARDED, FEAST_RUNTIME_APPLY=json.dumps(settings))
    said = next((it.removeprefix(MARK) for it in output.splitlines() if it.startswith(MARK)), "")
    assert ("SystemExit: 3" if said and settings.get("is_strict") else "It has ended") in output, output
    return said


def filled(project, *parts):
    assert apply(project, *parts) == ""
    project.python(MATERIALIZE)
    return project


@pytest.fixture
def in_files(run, tmp_path):
    online = {"type": "sqlite", "path": str(tmp_path / "online.db")}
    return BackedUp(run, tmp_path / "files", "files", str(tmp_path / "registry.db"), online)


@pytest.mark.parametrize("online", [*samples.in_turn("online", ["redis", "postgres"]), "sqlite"])
def test_a_view_that_the_repository_lacks_stays_with_what_it_needs_until_it_is_named(new, in_files, online):
    project = filled(in_files if online == "sqlite" else new(online=online), view(), RIDES, SERVICE)

    for _again in range(2):
        said = apply(project, WIDER, view("ridez"))
        assert "no longer has feature view rides, which" in said
        assert 'feast.dev/allow-deletion: "rides"' in said
    project.python(MATERIALIZE)
    assert [project.values(it)[0] for it in (RATE, "rides:acc_rate", "ridez:conv_rate")] == [0.75, 0.5, 0.75]
    assert project.views() == [STATS, "rides", "ridez"]
    assert project.python(NAMES) == ["driver", "drivers", "rider", "rides_source"]

    assert apply(project, WIDER, view("ridez"), consent=["rides"]) == ""
    assert (project.views(), project.python(NAMES)) == ([STATS, "ridez"], ["driver", "drivers"])
    assert project.values(RATE) == [0.75]
    assert "names rides with no need" in apply(project, WIDER, view("ridez"), consent=["rides"])
    apply(project, WIDER, view("ridez"), RIDES)
    assert project.values("rides:acc_rate") == [None]


def test_a_strict_apply_changes_nothing_unless_all_that_would_go_is_named(new):
    project = filled(new(), view(), view("a"), view("b"))
    before = project.registry()

    said = apply(project, WIDER, is_strict=True, consent=["a"])

    assert 'or in the option allow_deletion: "b"' in said
    assert (project.registry(), project.values("a:conv_rate")) == (before, [0.75])
    assert (apply(project, WIDER, is_strict=True, consent=["a", "b"]), project.views()) == ("", [STATS])


def test_the_last_permission_stays_and_one_that_is_replaced_goes(new):
    project = filled(new(), view(), PERMISSION)

    assert apply(project, view(), PERMISSION.replace("readers", "viewers")) == ""
    assert "no longer has permission viewers" in apply(project, view())
    assert project.python(NAMES) == ["driver", "drivers", "viewers"]
    assert (apply(project, view(), consent=["viewers"]), project.python(NAMES)) == ("", ["driver", "drivers"])


def test_what_holds_no_data_goes_and_a_column_that_comes_back_has_its_values(new):
    project = filled(new(), WIDER, function("rate * 2"))

    assert (apply(project, view()), project.views()) == ("", [STATS])
    apply(project, WIDER)
    assert project.values(ADDED) == [0.5]


def test_a_view_is_not_lost_to_one_of_another_kind_with_its_name(new):
    project = filled(new(), view(), view("scored"))

    assert "feature view scored" in apply(project, view(), function("rate"))
    assert project.values("scored:conv_rate") == [0.75]


def test_consent_for_one_view_does_not_drop_the_table_of_its_lookalike(new):
    project = filled(new(online="postgres"), view("x"), view("x_v2"))

    assert "would drop the table of view x_v2" in apply(project, view("x_v2"), consent=["x"])
    assert project.values("x_v2:conv_rate") == [0.75]


@pytest.mark.parametrize(
    "demo", [[view()], [view(STATS, "acc_rate"), view("old")], [WIDER, view("old", more="tags={'a': 'b'}")]]
)
def test_a_demo_is_not_applied_over_other_definitions_even_of_the_same_names(new, demo):
    project = filled(new(), WIDER, view("old"))
    before = project.registry()

    assert "is not applied to a project that holds other definitions" in apply(project, *demo, is_demo=True)
    assert project.registry() == before


def launched(version, folder, *words, **settings):
    """Run a command as a pod would, through the launcher."""
    path = f"{ROOT / '.cache' / version / 'bin'}{os.pathsep}{os.defpath}"
    env = {"PATH": path, "HOME": str(folder), "FEAST_RUNTIME_APPLY": json.dumps(settings)}
    command = ["python3", "-S", runtime.mounted() / "feast_launcher.py", *words]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("version", ["feast", *samples.one_of("feast-oldest", "feast-previous")])
def test_each_feast_applies_its_demo_over_itself_and_keeps_a_view_through_a_shell(version, tmp_path):
    assert launched(version, tmp_path, "feast", "init", "demo").returncode == 0
    folder = tmp_path / "demo" / "feature_repo"
    (definitions,) = (it for it in folder.glob("*.py") if "FeatureView(" in it.read_text())

    for _again in range(2):
        done = launched(version, folder, "feast", "apply", is_demo=True)
        assert (done.returncode, MARK in done.stdout, done.stderr.count("feast-launcher")) == (0, False, 0), done
    definitions.write_text(definitions.read_text().replace('"driver_hourly_stats_fresh"', '"mistyped"'))
    done = launched(version, folder, "bash", "-c", "feast apply")

    assert f"{MARK}the repository no longer has feature view driver_hourly_stats_fresh," in done.stdout, done
    assert (done.returncode, "Created feature view" in done.stdout, "Deleted" in done.stdout) == (0, True, False)


def test_an_apply_keeps_feasts_checks_of_types(in_files):
    (in_files.folder / "features.py").write_text(features(view(more="tags=['no', 'mapping']")))

    done = launched("feast", in_files.folder, "feast", "apply")

    assert (done.returncode, 'TypeCheckError: argument "tags"' in done.stderr) == (1, True), done


KILLED_MIDWAY = """
import datetime as d, os
from feast.infra.passthrough_provider import PassthroughProvider
PassthroughProvider.materialize_single_feature_view = lambda *_, **__: print(0, flush=True) or os._exit(0)
store.materialize(d.datetime(2025, 1, 1), d.datetime(2025, 3, 1))
"""
ASK = f"print(store.get_online_features(['{RATE}'], [{{'driver_id': 1001}}]).to_dict()['conv_rate'])"
SERVING = "from feast_runtime import materializing; materializing.serve_meanwhile(store)\n"
MARKED_BY_ANOTHER = """
import pathlib
registry = store.registry.proto()
registry.feature_views[0].meta.state = feast.feature_view.FeatureViewState.MATERIALIZING.to_proto()
print(pathlib.Path(store.config.registry.path).write_bytes(registry.SerializeToString()))
"""


def test_a_server_reads_a_view_that_another_writer_has_left_marked(in_files):
    project = filled(in_files, view())
    project.python(MARKED_BY_ANOTHER)

    with pytest.raises(AssertionError, match="is in state 'MATERIALIZING'"):
        project.python(ASK)
    assert project.python(SERVING + ASK) == [0.75]


def test_any_client_reads_it_if_the_writer_has_had_the_launcher(in_files, tmp_path):
    project, file = filled(in_files, view()), tmp_path / "registry.db"

    with file.open("rb") as reader:
        before = file.read_bytes()
        project.python(KILLED_MIDWAY)
        assert reader.read() == before != file.read_bytes()

    assert project.python(ASK) == [0.75]
    assert [it.name for it in tmp_path.glob("*registry*")] == ["registry.db"]
