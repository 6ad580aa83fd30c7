"""Releases whose Jobs run the real Feast, on Redis and a SQL registry. Feast's SDK reads what the pods would serve."""

import shutil

import pytest

from tests.support.features import check, function, view
from tests.support.manifests import extensions
from tests.support.pod_faults import crash_loop, hanging
from tests.support.projects import WIDER, Project, forking
from tests.support.releases import ADDED, RATE, STATS
from tests.support.releasing import only, servers_of


@pytest.fixture
def sdk(run, site, kubelet, tmp_path):
    """The store as a client of its registry and its Redis sees it."""
    kubelet.runs_feast = True
    project = Project(run, tmp_path / "client", "features", site.registry, site.online)
    shutil.copy(project.folder / "drivers.parquet", site.feature_repo)
    return project


def test_a_release_fills_what_is_new_before_it_rolls_and_deletes_afterwards(runner, site, kubelet, sdk):
    runner.release(site.released(site.push(view(), view("old")), checks=[check(RATE)]))
    assert sdk.values(RATE) == sdk.values("old:conv_rate") == [0.75]
    commit = site.push(WIDER, view("fresh"))
    manifest = site.released(commit, checks=[check(ADDED, "fresh:conv_rate")], allowDeletion=["old"])
    rolling = kubelet.script("serve", hanging)

    runner.reach(manifest, rolling)
    assert (sdk.values(RATE, ADDED), sdk.views()) == ([0.75, 0.5], [STATS, "fresh", "old"])
    rolling.lift()

    assert (runner.release(manifest)["commit"], runner.commit, runner.is_settled) == (commit, commit, True)
    assert (sdk.values("fresh:conv_rate"), sdk.views()) == ([0.75], [STATS, "fresh"])


@only("playbook")
def test_a_preview_a_failed_check_and_a_repository_that_does_not_import_change_nothing(runner, site, sdk):
    runner.release(site.released(site.push(view())))
    before, servers, commit = sdk.registry(), runner.servers, site.push(WIDER, view("fresh"))

    preview = runner.run(site.released(commit), check=True)
    unfilled = site.released(site.push(view(), view("fresh")), materializeFrom=None, checks=[check("fresh:conv_rate")])
    checked = runner.release(unfilled, "Failed")
    # The error holds the password of Redis, and the runner looks for that in each result.
    broken = site.push(view(), "raise RuntimeError(open('feature_store.yaml').read())")
    imported = runner.release(site.released(broken), "Failed")

    assert preview["definitions"] == [
        f"update feature view {STATS}: features.acc_rate added",
        "create feature view fresh",
    ]
    assert "release.checks[0] failed: fresh:conv_rate is null for driver_id=1001" in checked["message"]
    assert "the repository does not import (features.py, line 10): RuntimeError" in imported["message"]
    assert "password=***" in imported["message"]
    assert (sdk.registry(), sdk.values(RATE)) == (before, [0.75])
    assert (runner.servers, runner.steps) == (servers, ["apply"] * 3)


@only("passes")
def test_a_failed_rollout_puts_the_registry_back_as_it_was(runner, site, kubelet, sdk):
    runner.release(site.released(good := site.push(view())))
    before, manifest = sdk.registry(), site.released(commit := site.push(view(), view("fresh")))
    kubelet.script(servers_of(commit), crash_loop)
    undoing = kubelet.script("undo", hanging)

    runner.reach(manifest, undoing)
    assert sdk.views() == [STATS, "fresh"]
    undoing.lift()
    failed = runner.release(manifest, "Failed")

    assert 'container "online", keeps failing' in failed["message"]
    assert (sdk.registry(), sdk.values(RATE), runner.commit, runner.is_settled) == (before, [0.75], good, True)


@only("playbook")
def test_a_running_store_moves_from_the_previous_feast_to_the_default_as_a_release(
    runner, site, kubelet, sdk, tmp_path
):
    commit, features = site.push(view(), function("rate * 100")), (RATE, "scored:score")
    runner.release(site.released(commit, extensions(image="quay.io/feastdev/feature-server:0.66.0")))
    manifest, rolling = site.released(commit, checks=[check(*features)]), kubelet.script("serve", hanging)

    runner.reach(manifest, rolling)
    with forking("feast-previous") as previous:
        old_pods = Project(previous, tmp_path / "old", "features", site.registry, site.online)
        assert old_pods.values(*features) == sdk.values(*features) == [0.75, 75]
    rolling.lift()

    assert [it["feastVersion"] for it in runner.release(manifest)["history"]] == ["0.69.0", "0.66.0"]
    assert (runner.status["feastVersion"], sdk.values(*features)) == ("0.69.0", [0.75, 75])
