"""What only real pods can show of a release: throughout each test, a client that never retries must get its values.

tests/releases has the other ways in which a release can go.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support import releases
from tests.support.features import check, helped, helper, view
from tests.support.manifests import extensions
from tests.support.modules import ansible_environment, leaks
from tests.support.pods import is_ready, until
from tests.support.releases import ADDED, RATE, STATS, commits, ledger, plain, push, released, stored_views, views

GOOD = (view(STATS, "conv_rate", "acc_rate"), view("fresh"))
NEVER_READY = extensions(podPatch={"spec": {"readinessGates": [{"conditionType": "example.com/never"}]}})


@pytest.fixture(scope="module")
def serving(shared_space):
    releases.start_backends(shared_space)
    shared_space.roll_out(plain())
    shared_space.start_client()
    shared_space.job("materialize", start="2025-01-01", end="2025-03-01")
    until(shared_space.conv_rate)


@pytest.fixture
def space(shared_space, serving):
    with shared_space.losing_no_request():
        yield shared_space
    assert not leaks(shared_space.kubectl("get", "events,jobs,deployments", "-oyaml"))
    assert not leaks(json.dumps([shared_space.status(), ledger(shared_space)]))


@pytest.fixture
def good(space):
    """The commit of a release of `GOOD`, which one pod serves. Another may have failed since."""
    if views(space) != [STATS, "fresh"] or not is_settled(space):
        push(space, *GOOD)
        release(space, released(allowDeletion=["scored", "extra"]))
    (commit,) = commits(space)
    return commit


def status(space):
    return space.status().get("release", {})


def release(space, manifest, **options):
    """Return the store's status after a run that waits."""
    result = space.roll_out(manifest, **options)
    assert not leaks(str(result))
    return result["stores"][0]["status"]


def is_settled(space):
    jobs = space.names("Job", "feast.dev/service-type=release")
    return not (status(space).get("step") or releases.is_locked(space) or jobs)


@contextmanager
def playbook_that_is_killed(space, manifest):
    """A real playbook, which gets SIGKILL as the block ends. Yields a function that waits for a step."""
    variables = {f"featurestore_{key}": value for key, value in {**space.connection, "definition": manifest}.items()}
    command = [Path(sys.executable).with_name("ansible-playbook"), "feastops.k8s.deploy", "-e", json.dumps(variables)]
    with subprocess.Popen(command, env=ansible_environment(), stdin=subprocess.DEVNULL) as process:
        try:
            yield lambda step: until(lambda: status(space).get("step") == step or process.poll() is not None)
            assert process.poll() is None, "the playbook has ended by itself"
        finally:
            if process.poll() is None:
                kill_with_workers(process.pid)


def kill_with_workers(pid):
    """Ansible's workers may lead groups of their own. While it is stopped, it starts no other."""
    os.kill(pid, signal.SIGSTOP)
    for each in (*map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()), pid):
        with suppress(ProcessLookupError):
            os.kill(each, signal.SIGKILL)


def test_a_release_fills_a_new_view_and_a_new_column_and_the_cron_job_changes_no_definition(space):
    commit = push(space, *GOOD)

    ended = release(space, released(checks=[check(ADDED, "fresh:conv_rate")], allowDeletion=["scored"]))
    log = space.run_cron_job("feast-demo")

    assert (ended["phase"], ended["release"]["commit"], commits(space)) == ("Ready", commit, [commit])
    assert "view driver_hourly_stats: done" in log
    assert [space.value(name) for name in (RATE, ADDED, "fresh:conv_rate")] == [0.75, 0.5, 0.75]
    assert (views(space), is_settled(space)) == ([STATS, "fresh"], True)


def test_a_stuck_rollout_is_undone_once_the_database_is_back(space, good):
    before, pods, commit = stored_views(space), set(space.pods()), push(space, *GOOD, view("extra"))
    manifest = released(NEVER_READY, {"feastProjectDir": {"git": {"ref": commit}}})
    until(lambda: release(space, manifest, wait=False)["release"].get("step") == "roll", pause=2)
    # A server that is still starting when the database goes would crash, which is another cause of failure.
    until(lambda: [is_ready(it, "ContainersReady") for it in space.pods().values()] == [True] * 2)
    assert views(space) == [STATS, "extra", "fresh"]

    releases.sql(space, "ALTER DATABASE postgres ALLOW_CONNECTIONS false", "template1")
    releases.sql(
        space, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'postgres'", "template1"
    )
    try:
        until(lambda: release(space, manifest, wait_timeout=1, fails=True)["release"].get("step") == "undo")
        owed = release(space, manifest, fails=True)["release"]
    finally:
        releases.sql(space, "ALTER DATABASE postgres ALLOW_CONNECTIONS true", "template1")
    ended = release(space, manifest, fails=True)["release"]

    assert (owed["phase"], owed["step"]) == ("Failed", "undo")
    assert "A rollback is owed" in owed["message"]
    assert "not currently accepting connections" in owed["message"]
    assert "it was still waiting for Deployment feast-demo" in ended["message"]
    assert (ended["phase"], stored_views(space), is_settled(space)) == ("Failed", before, True)
    until(lambda: set(space.pods()) == pods)
    assert commits(space) == [good]


def test_a_release_ends_though_its_job_and_its_playbook_are_killed_and_it_deletes_last(space, good):
    manifest = released(allowDeletion=["fresh"])
    commit = push(space, GOOD[0], helped("to_band"), bands=helper("to_band", 2))

    with playbook_that_is_killed(space, manifest) as reach:
        releases.kill_job(space)
        reach("roll")
    assert (space.value("fresh:conv_rate"), releases.is_locked(space)) == (0.75, True)
    ended = release(space, manifest)

    assert (ended["phase"], ended["release"]["commit"]) == ("Ready", commit)
    assert (views(space), commits(space), is_settled(space)) == ([STATS], [commit], True)
    assert space.value("scored:score") == 1.5


def test_no_request_is_lost_while_a_helper_is_renamed(space):
    manifest = released(allowDeletion=["fresh"])
    if not releases.sql(space, "SELECT 1 FROM on_demand_feature_views"):
        push(space, GOOD[0], helped("to_band"), bands=helper("to_band", 2))
        release(space, manifest)
    commit = push(space, GOOD[0], helped("band_of"), bands=helper("band_of", 2))

    with space.losing_no_request("scored:score"):
        ended = release(space, manifest)

    assert (ended["phase"], commits(space), space.value("scored:score")) == ("Ready", [commit], 1.5)
