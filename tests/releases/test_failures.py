"""What a release does when one of its Jobs or its rollout fails."""

import pytest

from tests.support.backends import REDIS_PASSWORD
from tests.support.cluster import eventually
from tests.support.manifests import extensions
from tests.support.pod_faults import crash_loop, hanging, killed, lost, out_of_memory, reporting, slow_to_stop
from tests.support.releasing import dealt, only, retried, servers_of

BAD_CHECK = "release.checks[0] failed: a:b is null"


def test_a_failed_check_touches_no_pod_and_needs_no_rollback(runner, site, kubelet, good):
    commit, servers = site.push(), runner.servers
    kubelet.script("apply", reporting(error=f"{BAD_CHECK} in the Redis with the password {REDIS_PASSWORD}"))

    failed = runner.release(site.released(commit), "Failed")

    assert (failed["commit"], BAD_CHECK in failed["message"]) == (commit, True)
    assert (runner.commit, runner.servers, runner.steps, runner.is_settled) == (good, servers, ["apply"], True)


@dealt("fault, cause", [(reporting(error=BAD_CHECK, wrote=True), BAD_CHECK), (killed, "raise release.resources")])
def test_a_failed_job_that_may_have_written_is_undone(runner, site, kubelet, good, fault, cause):
    servers = runner.servers
    kubelet.script("apply", fault)

    failed = runner.release(site.released(site.push()), "Failed")

    assert cause in failed["message"]
    assert (runner.commit, runner.servers, runner.steps, runner.is_settled) == (good, servers, ["apply", "undo"], True)
    assert kubelet.jobs("undo")[0].request["attempt"] == kubelet.jobs("apply")[-1].request["attempt"]


def test_a_job_that_hangs_is_stopped_at_its_deadline_and_undone(runner, site, kubelet, good):
    hang, manifest = kubelet.script("apply", hanging), site.released(site.push())
    runner.reach(manifest, hang)

    # With so short a `release.deadline`, the rollback might be stopped too.
    runner.space.kube.client.patch(runner.space.ref("Job", hang.pods[0].job), {"spec": {"activeDeadlineSeconds": 1}})
    eventually(lambda: runner.space.get("Job", hang.pods[0].job)["status"].get("conditions"))
    failed = runner.release(manifest, "Failed")

    assert "raise release.deadline" in failed["message"]
    assert (runner.commit, runner.steps, runner.is_settled) == (good, ["apply", "undo"], True)


@dealt("fault, cause", [(crash_loop, "the server has crashed"), (out_of_memory, "OOMKilled")])
def test_a_failed_rollout_is_undone_and_the_old_pod_never_stops(runner, site, kubelet, good, fault, cause):
    commit, servers, template = site.push(), runner.servers, runner.template
    kubelet.script(servers_of(commit), fault)

    failed = runner.release(site.released(commit), "Failed")

    assert cause in failed["message"]
    assert (runner.template, runner.steps, runner.is_settled) == (template, ["apply", "undo"], True)
    eventually(lambda: runner.servers == servers)


@only("playbook")
def test_a_rollout_that_outlasts_the_wait_is_undone_also_after_a_scale_up(runner, site, kubelet, good):
    manifest = site.released(commit := site.push())
    runner.reach(manifest, kubelet.script(servers_of(commit), hanging))
    runner.space.kubectl("scale", "deployment/feast-demo", "--replicas=2")
    undoing = kubelet.script("undo", hanging)

    # Each step has the same time-out, which must end the rollout and must not end the rollback.
    assert runner.finish(manifest, wait_timeout=1)["failed"]
    assert runner.status["release"]["step"] == "undo"
    undoing.lift()
    failed = runner.release(manifest, "Failed")

    assert "it was still waiting for Deployment feast-demo" in failed["message"]
    assert (runner.commit, runner.steps, runner.is_settled) == (good, ["apply", "undo"], True)
    eventually(lambda: len(runner.servers) == 1)


def test_a_rollback_that_fails_is_owed_until_a_later_run_makes_it(runner, site, kubelet, good):
    manifest = site.released(commit := site.push())
    kubelet.script(servers_of(commit), crash_loop)
    outage = kubelet.script("undo", reporting(error="the registry cannot be read"))

    owed = runner.release(manifest, "Failed")
    outage.lift()
    runner.run_until(manifest, lambda: runner.is_settled)

    assert (owed["step"], "A rollback is owed" in owed["message"]) == ("undo", True)
    assert "the registry cannot be read" in owed["message"]
    assert (runner.status["release"]["phase"], runner.commit) == ("Failed", good)
    assert "keeps failing" in runner.status["release"]["message"]
    assert runner.steps == ["apply", "undo", "undo"]


def test_after_a_failed_deletion_the_new_revision_serves_and_the_next_try_deletes(runner, site, kubelet, good):
    manifest = site.released(commit := site.push())
    kubelet.script("apply", reporting(obsolete=[["feature_views", "old"]]))
    kubelet.script("delete", reporting(error="Redis is down"), times=1)

    failed = runner.release(manifest, "Failed")
    assert ("could not be deleted: Redis is down" in failed["message"], runner.commit) == (True, commit)
    runner.release(retried(manifest))

    assert runner.steps == ["apply", "delete"] * 2


@dealt("step", ["apply", "delete", "undo"])
def test_a_job_that_loses_its_pod_is_started_again(runner, site, kubelet, good, step):
    kubelet.script(step, lost, times=1)
    kubelet.script("apply", reporting(obsolete=[["feature_views", "old"]], wrote=True, error="no" * (step == "undo")))

    runner.release(site.released(site.push()), "Failed" if step == "undo" else "Released")

    expected = ["apply", "apply", "delete"] if step == "apply" else ["apply", step, step]
    assert (runner.steps, runner.is_settled) == (expected, True)


@only("playbook")
def test_a_job_that_keeps_losing_its_pod_is_given_up_and_undone(runner, site, kubelet, good):
    kubelet.script("apply", lost)

    failed = runner.release(site.released(site.push()), "Failed")

    assert "lost its pod 5 times" in failed["message"]
    assert (runner.steps[:5], runner.steps[-1], runner.commit) == (["apply"] * 5, "undo", good)


def test_no_job_starts_while_the_pod_of_a_deleted_one_is_still_at_work(runner, site, kubelet, good):
    manifest, lingering = site.released(site.push()), kubelet.script("apply", slow_to_stop, times=1)
    runner.reach(manifest, lingering)
    runner.space.kubectl("delete", "job", "feast-demo-release")

    for _run in range(3):
        runner.run(manifest)
    assert runner.space.names("Job") == []
    lingering.lift()

    runner.release(manifest)
    assert runner.steps == ["apply", "apply"]


@pytest.mark.unsampled
def test_the_operator_tries_a_failed_revision_again_only_when_asked_and_a_playbook_always(runner, site, kubelet, good):
    manifest, fault = site.released(site.push()), kubelet.script("apply", reporting(error=BAD_CHECK))
    runner.release(manifest, "Failed")

    runner.release(manifest, "Failed")
    assert len(runner.steps) == (1 if runner.is_operator else 2)
    fault.lift()

    runner.release(retried(manifest))


@only("passes")
def test_a_bad_push_is_tried_once_however_often_the_operator_looks_at_the_branch(runner, site, kubelet, good):
    manifest, commit = site.released("main", pollInterval="10s"), site.push()
    kubelet.script("apply", reporting(error=BAD_CHECK))
    failed = runner.release(manifest, "Failed")
    looks = len(kubelet.jobs("resolve"))

    runner.run_until(manifest, lambda: sum(pod.has_ended for pod in kubelet.jobs("resolve")) >= looks + 2, pause=1)

    assert (failed["commit"], runner.release(manifest, "Failed"), runner.steps) == (commit, failed, ["apply"])


def test_scaling_after_a_failed_release_gives_more_pods_of_the_last_good_one(runner, site, kubelet, good):
    template = runner.template
    kubelet.script("apply", reporting(error=BAD_CHECK))

    runner.release(site.released(site.push(), {"replicas": 2}), "Failed")

    eventually(lambda: [pod.commit for pod in kubelet.pods if pod.step == "serve"] == [good] * 2)
    # With the commit that serves as the ref, there is nothing to release.
    runner.release(site.released(good, {"replicas": 2}))
    assert (runner.template, runner.steps) == (template, ["apply"])


def test_pods_that_fail_for_a_setting_of_theirs_do_not_get_it_after_the_rollback(runner, site, kubelet, good):
    template, patch = runner.template, extensions(podPatch={"spec": {"hostname": "bad"}})
    manifest = site.released(site.push(), patch)
    kubelet.script(lambda pod: pod.step == "serve" and "hostname" in pod.spec, crash_loop)

    runner.release(manifest, "Failed")

    assert runner.template == template
