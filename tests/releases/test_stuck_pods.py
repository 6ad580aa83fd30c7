"""Jobs and servers that cannot start. Such a cause is believed only once it has lasted, and owes no rollback."""

import time

import pytest

from tests.support.cluster import eventually
from tests.support.manifests import extensions
from tests.support.pod_faults import NO_NODE, failing_pull, slow_to_start, unschedulable
from tests.support.releasing import dealt, only
from tests.support.samples import in_turn

FOR_EVER = 3600
FILLING = extensions(jobs=[{"name": "fill", "schedule": "0 0 29 2 *", "args": ["materialize-incremental"]}])
TOO_LARGE = {"requests": {"memory": "900Gi"}}


def set_quota(space, resource, limit):
    space.kubectl("create", "quota", "limit", f"--hard={resource}={limit}")
    eventually(lambda: space.kubectl("get", "quota", "limit", "-o=jsonpath={.status.used}"))


@pytest.fixture
def good(runner, site):
    """The commit of a first release, of a store with a schedule."""
    runner.release(site.released(commit := site.push(), FILLING))
    runner.forget_steps()
    return commit


def test_a_job_that_a_quota_refuses_owes_no_rollback_and_does_not_block_the_store(runner, site, good, patience):
    patience(0, FOR_EVER)
    manifest, schedules = site.released(site.push(), FILLING), runner.schedules
    set_quota(runner.space, "count/jobs.batch", 0)

    results = [runner.run(manifest) for _run in range(8)]

    assert any("exceeded quota" in result["msg"] for result in results)
    assert "lost its pod" not in str(results)
    assert runner.status["release"].get("step") != "undo"
    runner.release(site.released(good, FILLING))
    assert (runner.schedules, runner.is_settled) == (schedules, True)
    runner.space.kubectl("delete", "quota", "limit")
    runner.run_until(manifest, lambda: runner.status["release"]["phase"] == "Released")
    assert runner.steps == ["apply"]


def test_a_job_whose_pod_a_quota_refuses_fails_with_no_rollback(runner, site, good, patience):
    patience(0, FOR_EVER)
    schedules = runner.schedules
    set_quota(runner.space, "pods", 0)

    failed = runner.release(site.released(site.push(), FILLING), "Failed")

    assert "exceeded quota" in failed["message"]
    assert (runner.steps, runner.commit, runner.schedules, runner.is_settled) == ([], good, schedules, True)


@dealt("fault, cause", [(unschedulable, NO_NODE.rstrip(".")), (failing_pull, "cannot pull")])
def test_a_job_that_never_starts_fails_with_no_rollback(runner, site, kubelet, good, patience, fault, cause):
    patience(FOR_EVER, 0)
    schedules = runner.schedules
    kubelet.script("apply", fault)

    failed = runner.release(site.released(site.push(), FILLING), "Failed")

    assert cause in failed["message"]
    assert (runner.steps, runner.commit, runner.schedules, runner.is_settled) == (["apply"], good, schedules, True)


def test_a_job_with_no_node_is_replaced_when_its_resources_are_corrected(runner, site, kubelet, good, patience):
    patience(FOR_EVER, FOR_EVER)
    commit = site.push()
    fault = kubelet.script(lambda pod: pod.worker["resources"] == TOO_LARGE, unschedulable)
    runner.reach(site.released(commit, FILLING, resources=TOO_LARGE), fault)

    runner.release(site.released(commit, FILLING, resources={"requests": {"memory": "1Gi"}}))

    assert (runner.steps, [pod.has_started for pod in kubelet.jobs()[-2:]]) == (["apply", "apply"], [False, True])


def test_servers_whose_pull_keeps_failing_are_rolled_back(runner, site, kubelet, good, patience):
    patience(FOR_EVER, 0)
    kubelet.script("serve", failing_pull)

    failed = runner.release(site.released(site.push(), FILLING), "Failed")

    assert "cannot pull its image" in failed["message"]
    assert (runner.steps, runner.commit) == (["apply", "undo"], good)


@pytest.mark.parametrize("step", in_turn("step", ["apply", "serve"]))
@dealt("fault", [failing_pull, unschedulable])
def test_a_pull_and_a_node_get_more_time_than_other_causes(runner, site, kubelet, good, patience, step, fault):
    patience(0, FOR_EVER)
    manifest, passing = site.released(site.push(), FILLING), kubelet.script(step, fault)

    runner.reach(manifest, passing)
    runner.run(manifest)
    passing.lift()

    runner.release(manifest)
    assert runner.steps == ["apply"]


@only("passes")
@pytest.mark.parametrize("step", ["apply", "serve"])
def test_one_failed_pull_does_not_fail_a_release_however_old_the_pod_is(runner, site, kubelet, good, patience, step):
    patience(0, seconds := 3)
    manifest = site.released(site.push(), FILLING)
    slow, pull = kubelet.script(step, slow_to_start), kubelet.script(step, failing_pull)
    runner.reach(manifest, slow)
    time.sleep(seconds + 1)
    slow.lift()
    pull.reached()

    seen = runner.run(manifest)["status"]["release"]
    pull.lift()
    eventually(lambda: pull.pods[0].has_started)

    assert (seen["phase"], seen["step"]) == ("Releasing", "roll" if step == "serve" else step)
    runner.release(manifest)
    assert runner.steps == ["apply"]
