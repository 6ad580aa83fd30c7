"""Releases in which nothing goes wrong. Git is real here, and the Jobs that would start Feast only report."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import eventually
from tests.support.manifests import extensions, services
from tests.support.modules import changes, pod_of
from tests.support.pod_faults import crash_loop, hanging, reporting
from tests.support.releasing import only, retried, servers_of

OBSOLETE = [["feature_views", "old"]]
VERSIONS = "-o=jsonpath={.items[*].metadata.resourceVersion}"


def applies(spec):
    return "feast-apply" in str(spec) or "feast apply" in str(spec)


def test_a_first_release_applies_before_any_server_starts_and_the_next_run_writes_nothing(runner, site, kubelet):
    commit = site.push()

    released = runner.release(site.released(commit))
    runner.proxy.inject(lambda _request: None)
    again = runner.finish(site.released(commit))

    assert [(pod.step, pod.commit) for pod in kubelet.pods] == [("apply", commit), ("serve", commit)]
    assert (released["commit"], runner.is_settled) == (commit, True)
    assert runner.template["metadata"]["annotations"]["feast.dev/revision"] == released["revision"]
    assert (again["changes"], again["status"]["release"], runner.proxy.stored) == ([], released, [])


def test_a_second_revision_is_applied_then_rolled_and_deletes_last(runner, site, kubelet, good):
    commit, (old,) = site.push(), runner.servers
    manifest = site.released(commit, allowDeletion=["old"])
    holds = [kubelet.script(step, hanging) for step in ("apply", "serve", "delete")]
    kubelet.script("apply", reporting(obsolete=OBSOLETE))

    seen = []
    for hold in holds:
        release = runner.reach(manifest, hold)["status"]["release"]
        seen.append((release["phase"], release["step"], runner.commit, old in runner.servers))
        hold.lift()
    released = runner.release(manifest)

    assert seen == [
        ("Releasing", "apply", good, True),
        ("Releasing", "roll", commit, True),
        ("Releasing", "delete", commit, False),
    ]
    assert (released["commit"], runner.steps, runner.is_settled) == (commit, ["apply", "delete"], True)
    assert kubelet.jobs("delete")[0].request["obsolete"] == OBSOLETE


def test_a_change_that_makes_no_new_revision_starts_no_job(runner, site, good):
    before = runner.status["release"]

    runner.finish(site.released(good, {"replicas": 2}))

    assert runner.space.get("Deployment")["spec"]["replicas"] == 2
    assert (runner.status["release"], runner.steps) == (before, [])


def test_a_store_that_gets_release_first_loses_the_pods_that_apply(runner, site, kubelet):
    commit = site.push()
    runner.run_until(site.plain("main", services(runFeastApplyOnInit=True)), lambda: runner.status["phase"] == "Ready")
    hold = kubelet.script("serve", hanging)

    during = runner.reach(site.released(commit), hold)["status"]["release"]
    assert (during["step"], runner.steps) == ("disarm", [])
    hold.lift()
    runner.release(site.released(commit))

    assert [(pod.step, applies(pod.spec)) for pod in kubelet.pods] == [
        ("serve", True),
        ("serve", False),
        ("apply", False),
        ("serve", False),
    ]
    workloads = [*runner.space.kube.client.list("ReplicaSet", runner.space.name), runner.space.get("CronJob")]
    assert not [it for it in workloads if applies(pod_of(it))]
    assert "only a release changes the registry" in runner.mode(runner.space).job(command="apply", fails=True)["msg"]


def test_a_new_value_of_the_retry_annotation_applies_again_and_restarts_no_pod(runner, site, kubelet, good):
    manifest, servers = retried(site.released(good)), runner.servers

    runner.release(manifest)
    again = runner.finish(manifest)

    assert (runner.steps, again["changes"], runner.servers) == (["apply"], [], servers)


def test_rollout_undo_brings_back_pods_that_apply_nothing_and_the_next_run_replaces_them(runner, site, kubelet, good):
    manifest = site.released(commit := site.push())
    runner.release(manifest)

    runner.space.kubectl("rollout", "undo", "deployment/feast-demo")
    eventually(lambda: kubelet.pods[-1].commit == good)
    assert not applies(kubelet.pods[-1].spec)
    runner.finish(manifest)

    assert (runner.commit, runner.steps) == (commit, ["apply"])


def test_a_branch_is_looked_up_and_a_push_to_it_is_released(runner, site):
    manifest, first = site.released("main", pollInterval="10s"), site.push()
    assert (runner.release(manifest)["commit"], runner.commit) == (first, first)

    second = site.push()
    runner.run_until(manifest, lambda: runner.status["release"].get("commit") == second, pause=1)

    assert (runner.release(manifest)["commit"], runner.commit, runner.steps) == (second, second, ["apply"] * 2)


def test_a_tag_is_looked_up_once_and_then_a_run_writes_nothing(runner, site, kubelet, good):
    site.git("tag", "v2", good)
    runner.release(site.released("v2"))
    runner.proxy.inject(lambda _request: None)

    results = [runner.finish(site.released("v2"), check=check) for check in (True, False)]

    assert [(it["changes"], it["notes"], it["status"]["release"]["commit"]) for it in results] == [([], [], good)] * 2
    assert (len(kubelet.jobs("resolve")), runner.steps, runner.proxy.stored) == (1, [], [])


def test_a_ref_that_git_lacks_fails_and_the_last_release_serves_on(runner, site, good):
    servers = runner.servers

    failed = runner.release(site.released("no-such-branch"), "Failed")

    assert "has no branch, tag or commit of that name" in failed["message"]
    assert (runner.commit, runner.servers, runner.steps) == (good, servers, [])


def test_check_mode_plans_in_a_job_with_copies_of_its_inputs_and_leaves_nothing(runner, site, kubelet, good):
    commit, space = site.push(), runner.space
    kubelet.script("plan", reporting(changes=["create feature view fresh"], notes=["a note of the plan"]))
    # The new setting is in a Secret that the run has not written, so the Job gets a copy.
    manifest = site.released("main", extensions(featureStoreYaml={"coerce_tz_aware": True}))
    objects = space.kubectl("get", "secrets,configmaps,deployments,cronjobs", VERSIONS)

    result = runner.run(manifest, check=True)

    assert (result["failed"], result["definitions"]) == (False, ["create feature view fresh"])
    assert "check mode has created and removed a Job and its inputs" in " ".join(result["notes"])
    assert "a note of the plan" in result["notes"]
    assert "configured Deployment/feast-demo" in changes({"stores": [result]})
    assert ([pod.commit for pod in kubelet.jobs("plan")], runner.steps, space.names("Job")) == ([commit], [], [])
    assert space.kubectl("get", "secrets,configmaps,deployments,cronjobs", VERSIONS) == objects


@only("playbook")
def test_check_mode_fails_if_the_release_would(runner, site, kubelet, good):
    kubelet.script("plan", reporting(error="it would delete feature view old"))

    result = runner.run(site.released(site.push()), check=True)

    assert result["failed"]
    assert "it would delete feature view old" in result["msg"]
    assert (runner.status["release"]["phase"], runner.commit) == ("Released", good)


@pytest.mark.unsampled
def test_of_two_runs_at_once_only_one_applies(runner, site, good):
    commit = site.push()

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(runner.finish, [site.released(commit)] * 2))

    assert [(it["msg"] if it["failed"] else it["status"]["release"]["commit"]) for it in results] == [commit] * 2
    assert (runner.release(site.released(commit))["commit"], runner.commit) == (commit, commit)
    assert (runner.steps, runner.is_settled) == (["apply"], True)
    assert runner.is_operator or changes({"stores": results}).count("created Job/feast-demo-release") == 1


def test_the_history_has_each_release_with_its_outcome(runner, site, kubelet):
    kubelet.script("apply", reporting(feast_version="0.66.0"), times=1)
    runner.release(site.released(first := site.push()))
    kubelet.script("apply", reporting(error="a check has failed"), times=1)

    history = runner.release(site.released(second := site.push()), "Failed")["history"]

    assert [(it["commit"], it["outcome"]) for it in history] == [(second, "Failed"), (first, "Released")]
    assert (history[1]["image"], history[1]["feastVersion"]) == (
        runner.template["spec"]["containers"][0]["image"],
        "0.66.0",
    )
    assert history[0]["time"] >= history[1]["time"]


@only("passes")
def test_the_pods_that_are_replaced_are_named_to_the_jobs_that_write(runner, site, kubelet, good):
    old, commit = runner.status["release"]["revision"], site.push()
    kubelet.script(servers_of(commit), crash_loop)

    new = runner.release(site.released(commit), "Failed")["revision"]

    assert [it.request.get("outgoing") for it in kubelet.jobs("apply", "undo")] == [None, old, new]
