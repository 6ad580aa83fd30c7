"""A release suspends the store's schedules, and leaves none so. Backups go on; test_backfills.py has what else does."""

import pytest

from tests.support.manifests import extensions, services
from tests.support.pod_faults import crash_loop, hanging, reporting, slow_to_start
from tests.support.releasing import dealt, servers_of

NEVER = "0 0 29 2 *"
FILL, BACKUP = "feast-demo-fill", "feast-demo-backup"
SCHEDULED = extensions(
    jobs=[{"name": "fill", "schedule": NEVER, "args": ["materialize-incremental"]}],
    backup={"schedule": NEVER, "claim": "backups"},
)
NO_RELEASES = services(runFeastApplyOnInit=False)


@pytest.fixture
def schedules(runner, site):
    """Those of a store whose first release has ended."""
    runner.release(site.released(site.push(), SCHEDULED))
    assert runner.schedules[FILL]
    assert runner.schedules[BACKUP]
    return runner.schedules


@dealt("failing", ["nothing", "apply", "roll"])
def test_schedules_rest_during_a_release_and_run_again_however_it_ends(runner, site, kubelet, schedules, failing):
    manifest, hold = site.released(commit := site.push(), SCHEDULED), kubelet.script("apply", slow_to_start)
    if failing == "apply":
        kubelet.script("apply", reporting(error="a check has failed"))
    if failing == "roll":
        kubelet.script(servers_of(commit), crash_loop)

    runner.reach(manifest, hold)
    assert not runner.schedules[FILL]
    hold.lift()
    runner.release(manifest, "Released" if failing == "nothing" else "Failed")

    assert runner.schedules == schedules


def test_a_release_waits_for_a_scheduled_job_that_is_running(runner, site, kubelet, schedules):
    manifest, filling = site.released(site.push(), SCHEDULED), kubelet.script("other", hanging)
    runner.forget_steps()
    runner.space.kubectl("create", "job", "by-hand", f"--from=cronjob/{FILL}")
    filling.reached()

    for _run in range(3):
        runner.run(manifest)
    assert (runner.space.names("Job"), runner.status["release"]["phase"]) == (["by-hand"], "Releasing")
    filling.lift()

    runner.release(manifest)
    assert runner.steps == ["apply"]


def test_backups_are_never_suspended(runner, site, kubelet, schedules):
    manifest = site.released(site.push(), SCHEDULED)

    for hold in [kubelet.script(step, slow_to_start) for step in ("apply", "serve")]:
        runner.reach(manifest, hold)
        assert (runner.schedules[FILL], runner.schedules[BACKUP]) == (False, True)
        hold.lift()


def test_nothing_stays_suspended_when_a_release_is_abandoned_with_its_ledger(runner, site, kubelet, schedules):
    commit = site.push()
    runner.reach(site.released(commit, SCHEDULED), kubelet.script("apply", hanging))

    runner.space.kubectl("delete", "configmap", "feast-demo-release")
    runner.run_until(site.plain(commit, SCHEDULED, NO_RELEASES), lambda: runner.status["phase"] == "Ready")

    assert runner.schedules == schedules


@dealt("has_release", [True, False])
def test_cron_jobs_that_version_1_1_0_left_suspended_are_resumed(runner, site, has_release):
    commit, mark = site.push(), "feast.dev/suspended-for-release"
    manifest = site.released(commit, SCHEDULED) if has_release else site.plain(commit, SCHEDULED, NO_RELEASES)
    runner.run_until(manifest, lambda: runner.status["phase"] == "Ready")
    before = runner.schedules
    for name in (FILL, BACKUP):
        left = {"metadata": {"annotations": {mark: "true"}}, "spec": {"suspend": True}}
        runner.space.kube.client.patch(runner.space.ref("CronJob", name), left)

    runner.run(manifest)

    assert (runner.schedules, before[FILL], before[BACKUP]) == (before, True, True)
