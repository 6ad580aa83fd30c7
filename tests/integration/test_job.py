"""What `featurestore_job` refuses, and what it does when its pod never runs. tests/pods has the rest."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import eventually
from tests.support.manifests import NO_AUTH, SHARED_STORES, secret, store
from tests.support.modules import call, leaks, playbook

GIT = {"feastProjectDir": {"git": {"url": "https://git.example/repo"}}}


def refused(space, **options):
    return call("featurestore_job", **{**space.connection, "name": "demo", "fails": True, **options})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": None, "command": "plan"}, "name: is required"),
        ({"name": "a/../b", "command": "plan"}, "name: cannot be the name of a Kubernetes object"),
        ({}, "there is nothing to run; set command"),
        ({"command": "materialize"}, "start: materialize needs one"),
        ({"command": "materialize", "start": "yesterday"}, "start: is no ISO 8601 time"),
        ({"command": "materialize", "start": "2025-02-01", "end": "2025-01-01"}, "start: is not before end"),
        ({"command": "materialize-incremental", "start": "2025-01-01"}, "start: only goes with command: materialize"),
        ({"command": "apply", "end": "2025-01-01"}, "end: only goes with"),
        ({"command": "plan", "views": "a"}, "views: only goes with command: materialize"),
        ({"command": "plan", "git_ref": "${TOKEN}"}, "git_ref: is no plain name"),
        ({"command": "plan", "deadline": 0}, "deadline: must be above 0"),
        ({"command": "plan", "keep_failed": -1}, "keep_failed: is negative"),
        ({"command": "plan"}, "/demo: there is no such store; check name and namespace"),
    ],
)
def test_a_bad_request_is_refused(space, options, message):
    assert message in refused(space, **options)["msg"]


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        (SHARED_STORES, {"command": "apply"}, "demo scaffold, which its pods do not apply"),
        (SHARED_STORES, {"arguments": ["--log-level", "info", "apply"]}, "or allow_scaffold: true"),
        (SHARED_STORES, {"command": "plan", "git_ref": "main"}, "git_ref: the store does not fetch a git repository"),
        (GIT, {"command": "plan", "git_ref": "main"}, "cannot reach the files of spec.services.registry.local"),
        ({}, {"command": "plan"}, "the command must run in the serving pod, and "),
    ],
)
def test_what_does_not_suit_the_store_is_refused_before_any_write(space, spec, options, message):
    space.deploy(secret(), store(NO_AUTH, spec))

    with space.kube.audit() as requests:
        result = refused(space, **options)

    assert message in result["msg"]
    assert requests
    assert not any(request.is_write for request in requests)


def test_check_mode_starts_nothing_that_writes(space):
    space.deploy(secret(), store(NO_AUTH, SHARED_STORES))

    result = call("featurestore_job", **space.connection, name="demo", command="materialize-incremental", check=True)

    assert (result["changed"], result["ran_in"]) == (True, "job")
    assert space.names("Job") == []


def test_a_job_that_never_starts_is_stopped_keeps_its_configuration_and_goes_with_the_store(space):
    space.deploy(secret(), store(NO_AUTH, SHARED_STORES))
    (configuration,) = space.names("Secret", "feast.dev/name")

    result = refused(space, command="apply", allow_scaffold=True, deadline=1)

    assert "was stopped at its deadline of 1 s" in result["msg"]
    assert not result["changed"]
    eventually(lambda: "DeadlineExceeded" in json.dumps(space.get("Job", result["job"])["status"]))

    space.kubectl("delete", "deployment", "feast-demo", "--cascade=foreground")
    for _ in range(2):
        space.deploy(store(NO_AUTH))
    assert configuration in space.names("Secret", "feast.dev/name")

    space.remove()
    eventually(lambda: not space.names("Job"))


def test_a_pod_that_policy_refuses_ends_the_wait(space):
    space.deploy(secret(), store(NO_AUTH, SHARED_STORES, {"services": {"securityContext": {"runAsUser": 0}}}))
    space.kube.kubectl("label", "namespace", space.name, "pod-security.kubernetes.io/enforce=restricted")

    result = refused(space, command="plan", deadline=600, keep_failed=0)

    assert "cannot start: its pod is refused" in result["msg"]
    assert "violates PodSecurity" in result["msg"]
    assert space.names("Job") == []


def test_a_kill_that_the_runtime_does_not_explain_points_to_memory(space):
    space.deploy(secret(), store(NO_AUTH, SHARED_STORES))
    killed = {"name": "feast-init", "state": {"terminated": {"exitCode": 137, "reason": "Error"}}}
    killed |= {"image": "feast", "imageID": "", "ready": False, "restartCount": 0}

    with ThreadPoolExecutor() as pool:
        result = pool.submit(refused, space, command="plan", deadline=60, keep_failed=0)
        (pod,) = eventually(lambda: space.names("Pod", "job-name"))
        status = {"phase": "Failed", "initContainerStatuses": [killed]}
        space.kube.client.patch(space.ref("Pod", pod), {"status": status}, "status")

    assert result.result()["rc"] == 137
    assert "most likely because it ran out of memory; raise resources.limits.memory" in result.result()["msg"]


def test_a_playbook_passes_dates_and_gets_the_failure(space, tmp_path):
    space.deploy(secret(), store(NO_AUTH, SHARED_STORES))
    (tmp_path / "play.yml").write_text(f"""
- hosts: localhost
  gather_facts: false
  module_defaults:
    group/feastops.k8s.k8s: {json.dumps(space.connection)}
  tasks:
    - feastops.k8s.featurestore_job:
        name: demo
        command: materialize
        start: 2025-01-01
        end: 2025-02-01T12:00:00+02:00
        deadline: 1
""")

    output = playbook(tmp_path / "play.yml", "-vvv", fails=True).output

    assert "`feast materialize 2025-01-01T00:00:00+00:00 2025-02-01T12:00:00+02:00`, run as Job" in output
    assert not leaks(output)
