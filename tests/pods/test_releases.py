"""Releases of one running store, in order. Throughout each test, a client that never retries must get its values."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support import releases
from tests.support.features import check, function, view
from tests.support.manifests import extensions, services
from tests.support.modules import ansible_environment, changes, leaks, pod_of
from tests.support.pods import MISSING_IMAGE, PATIENCE, is_ready, until
from tests.support.releases import ADDED, RATE, STATS, commits, definitions, ledger, plain, push, released, step, views

GOOD = (view(STATS, "conv_rate", "acc_rate"), view("fresh"))
VERSIONS = "-o=jsonpath={.items[*].metadata.resourceVersion}"
NEVER_READY = extensions(podPatch={"spec": {"readinessGates": [{"conditionType": "example.com/never"}]}})


@pytest.fixture(scope="module")
def first_run(shared_space):
    """The result of deploying the store with no `release`, so that its pod applies as it starts."""
    releases.start_backends(shared_space)
    result = shared_space.roll_out(plain())
    shared_space.start_client()
    shared_space.job("materialize", start="2025-01-01", end="2025-03-01")
    until(shared_space.conv_rate)
    return result


@pytest.fixture
def space(shared_space, first_run):
    with shared_space.losing_no_request():
        yield shared_space
    assert not leaks(shared_space.kubectl("get", "events,jobs,deployments", "-oyaml"))
    assert not leaks(json.dumps([shared_space.status(), ledger(shared_space)]))


def release(space, manifest=None, **options):
    """The store's part of the result, with the task's message."""
    result = space.roll_out(manifest or released(), **options)
    assert not leaks(str(result))
    return result["stores"][0] | {"msg": result.get("msg")}


def is_settled(space):
    return not {"attempt", "lock"} & ledger(space).keys() and not space.names("Job", "feast.dev/service-type=release")


@contextmanager
def playbook_that_is_killed(space, manifest, *, keeps_lock=False):
    """A real playbook, which gets SIGKILL as the block ends. Unless it `keeps_lock`, the next run need not wait."""
    variables = {f"featurestore_{key}": value for key, value in {**space.connection, "definition": manifest}.items()}
    command = [Path(sys.executable).with_name("ansible-playbook"), "feastops.k8s.deploy", "-e", json.dumps(variables)]
    with subprocess.Popen(command, env=ansible_environment(), stdin=subprocess.DEVNULL) as process:
        try:
            yield lambda name: until(lambda: step(space) == name or process.poll() is not None)
            assert process.poll() is None, "the playbook has ended by itself"
        finally:
            if process.poll() is None:
                kill_with_workers(process.pid)
    if not keeps_lock:
        releases.expire_lock(space)


def kill_with_workers(pid):
    """Ansible's workers may lead groups of their own. While it is stopped, it starts no other."""
    os.kill(pid, signal.SIGSTOP)
    for each in (*map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()), pid):
        with suppress(ProcessLookupError):
            os.kill(each, signal.SIGKILL)


def test_a_running_store_gets_release_and_its_pods_can_apply_no_more(space, first_run):
    assert any("set spec.extensions.release: {}" in warning for warning in first_run["warnings"])
    with playbook_that_is_killed(space, released(), keeps_lock=True) as reach:
        reach("disarm")
        until(lambda: len(space.pods()) == 2)

    result = release(space)

    assert result["status"]["phase"] == "Ready"
    assert (result["status"]["release"]["phase"], result["definitions"], result["warnings"]) == ("Released", [], [])
    assert commits(space) == [result["status"]["release"]["commit"]]
    workloads = [*space.kube.client.list("ReplicaSet", space.name), space.get("CronJob")]
    assert not [it for it in map(pod_of, workloads) if "feast-apply" in str(it) or "feast apply" in str(it)]
    assert "only a release changes the registry" in space.job("apply", fails=True)["msg"]
    assert is_settled(space)


def test_a_preview_has_a_line_for_each_object_and_writes_only_its_jobs(space):
    before, _commit = definitions(space), push(space, *GOOD)
    # The new setting is in a Secret that the run has not written, so the Job gets a copy.
    manifest = released(extensions(featureStoreYaml={"coerce_tz_aware": True}))
    objects = space.kubectl("get", "secrets,configmaps,deployments,cronjobs", VERSIONS)

    result = release(space, manifest, check=True)

    assert result["definitions"] == [
        f"update feature view {STATS}: features.acc_rate added",
        "create feature view fresh",
    ]
    assert "check mode has created and removed a Job and its inputs" in " ".join(result["notes"])
    assert f"feature view {STATS} changes in place" in " ".join(result["notes"])
    assert "configured Deployment/feast-demo" in changes({"stores": [result]})
    assert (definitions(space), is_settled(space)) == (before, True)
    assert space.kubectl("get", "secrets,configmaps,deployments,cronjobs", VERSIONS) == objects


def test_of_two_runs_at_once_one_applies_and_fills_a_new_view_and_a_new_column(space):
    manifest = released({"cronJob": {"schedule": "0 0 29 2 *"}}, checks=[check(ADDED, "fresh:conv_rate")])
    attempts = ledger(space)["attempts"]
    commit = push(space, *GOOD)

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _run: release(space, manifest), range(2)))

    assert [(it["status"]["phase"], it["status"]["release"]["commit"]) for it in results] == [("Ready", commit)] * 2
    assert sum("created Job/feast-demo-release" in changes({"stores": [it]}) for it in results) == 1
    assert (ledger(space)["attempts"], is_settled(space)) == (attempts + 1, True)
    assert not space.get("CronJob")["spec"]["suspend"]
    assert [space.value(name) for name in (RATE, ADDED, "fresh:conv_rate")] == [0.75, 0.5, 0.75]


def test_a_mistyped_name_is_refused_and_scaling_or_a_new_pod_changes_nothing(space):
    before, good, (old,) = definitions(space), commits(space), space.pods()
    template = space.get("Deployment")["spec"]["template"]
    push(space, GOOD[0], view("frseh"))

    result = release(space, released({"replicas": 2}), fails=True)

    assert (result["status"]["phase"], result["status"]["release"]["phase"]) == ("Failed", "Failed")
    assert "would delete feature view fresh" in result["status"]["release"]["message"]
    assert "allowDeletion: [fresh]" in result["msg"]
    until(lambda: sum(map(is_ready, space.pods().values())) == 2)
    space.kubectl("delete", "pod", old, "--wait=false")
    until(lambda: old not in space.pods() and sum(map(is_ready, space.pods().values())) == 2)
    assert commits(space) == good * 2

    # With the commit that serves as the ref, there is nothing to release.
    pinned = released({"feastProjectDir": {"git": {"ref": good[0]}}})
    assert release(space, pinned)["status"]["release"]["phase"] == "Released"
    assert (commits(space), space.get("Deployment")["spec"]["template"]) == (good, template)
    assert (definitions(space), space.value("fresh:conv_rate")) == (before, 0.75)


def test_a_tag_is_looked_up_once_and_then_a_run_writes_nothing(space):
    (commit,) = commits(space)
    space.kubectl(
        "exec", "git", "--container=daemon", "--", "git", "-C", "/repos/served/features.git", "tag", "v2", commit
    )
    tagged = released({"feastProjectDir": {"git": {"ref": "v2"}}})
    release(space, tagged)
    before = space.kubectl("get", "configmaps,deployments,cronjobs", VERSIONS)
    started = space.kube.client.list("Event", space.name, fields="involvedObject.kind=Job,reason=SuccessfulCreate")

    results = [release(space, tagged, check=check) for check in (True, False)]

    assert [(it["changes"], it["notes"], it["status"]["release"]["commit"]) for it in results] == [([], [], commit)] * 2
    assert space.kubectl("get", "configmaps,deployments,cronjobs", VERSIONS) == before
    assert (
        space.kube.client.list("Event", space.name, fields="involvedObject.kind=Job,reason=SuccessfulCreate") == started
    )


@pytest.mark.parametrize(
    ("part", "manifest", "cause"),
    [
        (
            "raise RuntimeError(open('feature_store.yaml').read())",
            released(),
            "the repository does not import (features.py, line 11): RuntimeError",
        ),
        (
            view("unfilled"),
            released(materializeFrom=None, checks=[check("unfilled:conv_rate")]),
            "release.checks[0] failed: unfilled:conv_rate is null for driver_id=1001",
        ),
        (function("math.sqrt(rate)"), released(), "scored fails as a server would load it: NameError"),
        ("", released(services(onlineStore={"server": {"image": MISSING_IMAGE}})), "cannot pull its image"),
    ],
    ids=["import", "check", "function", "image"],
)
def test_a_bad_release_fails_with_its_cause_and_touches_no_pod(space, part, manifest, cause):
    before, pods = definitions(space), set(space.pods())
    push(space, *GOOD, part)

    result = release(space, manifest, fails=True)

    assert result["status"]["release"]["phase"] == "Failed"
    assert cause in result["status"]["release"]["message"]
    assert cause in result["msg"]
    assert (definitions(space), set(space.pods()), is_settled(space)) == (before, pods, True)


def test_a_stuck_rollout_is_undone_also_after_a_scale_up_and_with_the_database_down(space):
    before, good, (old,) = definitions(space), commits(space), space.pods()
    push(space, *GOOD, view("extra"))
    with playbook_that_is_killed(space, released(NEVER_READY)) as reach:
        reach("roll")
        # The ledger names the step before the Deployment is written.
        until(lambda: len(space.pods()) == 2)
    applied = definitions(space)
    space.kubectl("scale", "deployment/feast-demo", "--replicas=2")
    # A server that is still starting when the database goes would crash, which is another cause of failure.
    until(lambda: [is_ready(it, "ContainersReady") for it in space.pods().values()] == [True] * 3)
    assert (definitions(space), views(space)) == (applied, [STATS, "extra", "fresh"])

    releases.sql(space, "ALTER DATABASE postgres ALLOW_CONNECTIONS false", "template1")
    releases.sql(
        space, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'postgres'", "template1"
    )
    try:
        # Each step has the same time-out, which must end the rollout and must not cut the rollback short.
        until(lambda: release(space, released(NEVER_READY), wait_timeout=1, fails=True) and step(space) == "undo")
        owed = release(space, released(NEVER_READY), fails=True)["status"]["release"]
    finally:
        releases.sql(space, "ALTER DATABASE postgres ALLOW_CONNECTIONS true", "template1")
    assert (owed["phase"], owed["step"]) == ("Failed", "undo")
    assert "A rollback is owed" in owed["message"]
    assert "not currently accepting connections" in owed["message"]

    with playbook_that_is_killed(space, released(NEVER_READY)):
        releases.kill_job(space)
    ended = release(space, released(NEVER_READY), fails=True)["status"]["release"]

    assert (ended["phase"], ended.get("step")) == ("Failed", None)
    assert "it was still waiting for Deployment feast-demo" in ended["message"]
    assert (definitions(space), is_settled(space)) == (before, True)
    until(lambda: list(space.pods()) == [old])
    assert commits(space) == good


def test_a_release_that_is_killed_at_each_step_converges_and_deletes_last(space):
    manifest, commit = released(allowDeletion=["fresh"]), push(space, GOOD[0], function("rate * 2"))

    with playbook_that_is_killed(space, manifest):
        releases.kill_job(space)
    with playbook_that_is_killed(space, manifest) as reach:
        reach("roll")
    assert space.value("fresh:conv_rate") == 0.75
    with playbook_that_is_killed(space, manifest) as reach:
        reach("delete")
        releases.kill_job(space)
    result = release(space, manifest)

    assert (result["status"]["phase"], result["status"]["release"]["commit"]) == ("Ready", commit)
    assert (views(space), commits(space), is_settled(space)) == ([STATS], [commit], True)
    assert space.value("scored:score") == 1.5


def test_a_new_value_of_the_retry_annotation_repairs_the_registry_and_restarts_no_pod(space):
    manifest, pods = released(), set(space.pods())
    manifest["metadata"]["annotations"] = {"feast.dev/retry": "1"}
    releases.sql(space, "DELETE FROM on_demand_feature_views")

    repaired, again = release(space, manifest), release(space, manifest)

    assert (repaired["definitions"], again["changes"]) == (["create on-demand feature view scored"], [])
    assert set(space.pods()) == pods


def test_rollout_undo_and_then_the_cron_job_change_no_definition(space):
    current = commits(space)
    space.kubectl("rollout", "undo", "deployment/feast-demo")
    space.kubectl("rollout", "status", "deployment/feast-demo", f"--timeout={PATIENCE}s")
    until(lambda: len(space.kube.client.list("Pod", space.name, "feast.dev/name=demo")) == 1)

    log = space.run_cron_job("feast-demo")

    assert "into the redis online store" in log
    assert commits(space) != current
    assert (views(space), space.value("scored:score"), space.value(ADDED)) == ([STATS], 1.5, 0.5)
