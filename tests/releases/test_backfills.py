"""Long materializing, by `featurestore_job` or in a release: what it shows, what it survives, and what runs beside it.

The pods print what the program would. tests/pods/test_shared_stores.py has the real one.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.feastops.k8s.plugins.filter.report import report
from ansible_collections.feastops.k8s.plugins.module_utils import _clock
from ansible_collections.feastops.k8s.plugins.module_utils._work import lock
from tests.support import releases
from tests.support.backends import REDIS_PASSWORD
from tests.support.cluster import eventually
from tests.support.manifests import extensions, secret
from tests.support.modules import call, leaks, playbook
from tests.support.pod_faults import ending, hanging, lost, printing, reporting
from tests.support.releasing import A_HANG, only

NEVER = "0 0 29 2 *"
FILL, LIST = "feast-demo-fill", "feast-demo-list"
SCHEDULED = extensions(
    jobs=[
        {"name": "fill", "schedule": NEVER, "args": ["materialize-incremental"]},
        {"name": "list", "schedule": NEVER, "args": ["feature-views", "list"]},
    ],
    materialize={"lookback": "2h"},
)
PROGRESS = f"feast-materialize: view a: 0 rows\nfeast-materialize: view b: 12 of 99 rows, {REDIS_PASSWORD}\nnoise\n"
SHOWN = "last progress: view b: 12 of 99 rows, ***"
LOADED = {"name": "a", "outcome": "loaded", "rows": 1200, "seconds": 1.5, "start": "", "end": "", "error": ""}
BROKEN = LOADED | {"name": "b", "outcome": "failed", "error": f"refused {REDIS_PASSWORD}"}


def ended(*views):
    log = f"{PROGRESS}feast-materialized: {json.dumps({'views': views, 'notes': ['use duckdb']})}\n"
    return ending(int(BROKEN in views), log)


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    """No schedule here ever comes due."""
    monkeypatch.setattr(lock, "let_last_job_start", lambda: None)
    monkeypatch.setattr(_clock, "_REPORT_EVERY", 0)


@pytest.fixture
def job(runner, site):
    """A function that runs `featurestore_job` on a released store with schedules."""
    runner.release(site.released(site.push(), SCHEDULED))

    def job(command="materialize-incremental", **options):
        connection = runner.proxy.options | {"api_key": runner.proxy.token, "namespace": runner.space.name}
        result = call("featurestore_job", **connection, name="demo", command=command, deadline=A_HANG, **options)
        assert not leaks(str(result))
        return result

    return job


@pytest.fixture
def pool(kubelet):
    with ThreadPoolExecutor() as pool:
        yield pool
        kubelet.lift_faults()


@only("playbook")
def test_a_job_reports_each_view_and_why_it_failed(runner, kubelet, job):
    kubelet.script("other", ended(LOADED, BROKEN), times=1)
    failed = job(fails=True)
    kubelet.script("other", ending(137, PROGRESS, "OOMKilled"), times=1)
    killed = job(fails=True)
    kubelet.script("other", ending(1, "Traceback\nValueError: plain Feast\n"), times=1)
    plain = job(fails=True)

    assert failed["views"] == [LOADED, BROKEN | {"error": "refused ***"}]
    assert "could not load b" in failed["msg"].splitlines()[0]
    lines = ["view a: loaded 1,200 rows in 1.5 s", "view b: failed: refused ***", "Note: use duckdb"]
    assert failed["msg"].splitlines()[1:] == lines
    assert "ran out of memory (OOMKilled); raise resources.limits.memory" in killed["msg"]
    assert killed["msg"].endswith(SHOWN)
    assert ("views" in plain, plain["msg"].endswith("ValueError: plain Feast")) == (False, True)


@only("playbook")
def test_the_playbook_takes_views_and_resources(runner, kubelet, job):
    done = kubelet.script("other", ended(LOADED))
    options = runner.proxy.options | {"api_key": runner.proxy.token, "namespace": runner.space.name, "name": "demo"}
    variables = {
        f"featurestore_{key}": it for key, it in (options | {"resources": {"limits": {"memory": "3Gi"}}}).items()
    }

    output = playbook("feastops.k8s.materialize", "-e", "featurestore_views=a,b", variables=variables).output

    (worker,) = (pod.worker for pod in done.pods)
    assert worker["command"][-5:-1] == ["--views", "a", "--views", "b"]
    assert worker["resources"]["limits"] == {"memory": "3Gi"}
    assert {"name": "FEAST_RUNTIME_LOOKBACK", "value": "7200"} in worker["env"]
    assert "view a: loaded 1,200 rows" in output


@only("playbook")
def test_a_lost_pod_is_replaced_but_not_for_ever_and_not_if_its_job_is_deleted(runner, kubelet, job, pool):
    kubelet.script("other", lost, times=1)
    kubelet.script(lambda pod: len(kubelet.jobs("other")) == 1, ended(LOADED), times=1)
    assert job()["views"] == [LOADED]
    assert runner.space.names("Job") == []

    losses = kubelet.script("other", lost)
    assert "lost its pod 5 times" in job(fails=True, keep_failed=0)["msg"]
    losses.lift()

    hold = kubelet.script("other", hanging)
    cancelled = pool.submit(job, fails=True)
    hold.reached()
    runner.space.kubectl("delete", "job", hold.pods[0].job)
    assert "lost its pod" in cancelled.result()["msg"]
    assert (len(losses.pods), len(hold.pods)) == (5, 1)


@only("playbook")
def test_a_backfill_shows_progress_and_holds_up_only_a_releases_job(runner, site, kubelet, job, pool):
    hold, lines = kubelet.script("other", printing(PROGRESS), times=1), []
    backfill = pool.submit(job, progress=lines.append)
    eventually(lambda: SHOWN in str(lines))

    job()
    releases.hold_lock(runner.space, "restore")
    assert "a restore is under way" in job(fails=True)["msg"]
    releases.expire_lock(runner.space)

    manifest = site.released(site.push(), SCHEDULED)
    runner.forget_steps()
    assert "to end, as it could undo the release" in str(runner.run(manifest)["notes"])
    assert (runner.schedules, runner.steps) == ({FILL: True, LIST: False}, [])
    assert "a release is under way" in job(fails=True)["msg"]
    hold.lift()
    backfill.result()
    runner.release(manifest)


def test_materializing_goes_on_while_a_release_fills_and_deletes(runner, site, kubelet, job):
    manifest = site.released(site.push(), SCHEDULED)
    holds = {step: kubelet.script(step, hanging) for step in ("apply", "serve", "delete")}
    kubelet.script("apply", reporting(obsolete=[["view", "old"]]))

    for step, hold in holds.items():
        runner.reach(manifest, hold)
        assert runner.schedules == {FILL: step != "serve", LIST: False}, step
        job(fails=step == "serve")
        hold.lift()
    runner.release(manifest)

    assert runner.schedules == {FILL: True, LIST: True}


def test_nothing_materializes_into_a_store_that_the_release_leaves(runner, site, kubelet, job):
    moved = secret(redis="connection_string: elsewhere:6379\n", sql=f"path: {site.registry['path']}\n")
    runner.space.kubectl("replace", "-f-", given=moved)
    manifest = site.released(site.push(), SCHEDULED)
    holds = {step: kubelet.script(step, hanging) for step in ("apply", "delete")}
    kubelet.script("apply", reporting(obsolete=[["view", "old"]]))

    runner.reach(manifest, holds["apply"])
    assert not runner.schedules[FILL]
    assert "a release is under way" in job(fails=True)["msg"]
    holds["apply"].lift()
    runner.reach(manifest, holds["delete"])
    assert not runner.schedules[FILL]


@only("playbook")
def test_a_release_by_featurestore_job_lets_the_schedule_go_on_too(runner, site, kubelet, pool):
    site.push()
    runner.release(site.plain("main", SCHEDULED))
    site.push()
    holds = [kubelet.script(step, hanging) for step in ("apply", "serve")]
    options = runner.proxy.options | {"api_key": runner.proxy.token, "namespace": runner.space.name}

    releasing = pool.submit(call, "featurestore_job", **options, name="demo", command="apply", deadline=A_HANG)
    for hold, goes_on in zip(holds, (True, False), strict=True):
        hold.reached()
        eventually(lambda goes_on=goes_on: runner.schedules == {FILL: goes_on, LIST: False})
        hold.lift()
    releasing.result()

    assert runner.schedules == {FILL: True, LIST: True}


@only("playbook")
def test_a_wait_that_ends_before_the_job_does_calls_nothing_failed(runner, site, kubelet, good):
    manifest, hold, lines = site.released(site.push()), kubelet.script("apply", printing(PROGRESS)), []
    runner.reach(manifest, hold)

    result = runner.mode(runner.space).deploy(
        manifest,
        **runner.proxy.options | {"api_key": runner.proxy.token},
        wait=True,
        wait_timeout=1,
        waves=["1"],
        fails=True,
        progress=lines.append,
    )

    assert "its Job goes on, and the next run picks it up" in result["msg"]
    assert SHOWN in result["msg"]
    assert SHOWN in str(lines)
    assert (runner.status["phase"], runner.status["release"]["phase"]) == ("Pending", "Releasing")
    assert report(result["stores"])[0]["phase"] == "Pending"
    assert "failed" not in str([result["msg"], result["summary"], runner.status]).lower()
    assert "Failed" not in runner.space.kubectl("get", "events", "-ojsonpath={.items[*].reason}").split()
    hold.lift()
    runner.release(manifest)
    assert runner.steps == ["apply"]


def test_a_release_that_runs_out_of_memory_names_the_view(runner, site, kubelet):
    kubelet.script("apply", ending(137, PROGRESS, "OOMKilled"))

    message = runner.release(site.released(site.push()), "Failed")["message"]

    assert f"ran out of memory (OOMKilled); raise release.resources.limits.memory; {SHOWN}" in message


@only("playbook")
def test_status_tells_why_a_scheduled_job_failed(runner, kubelet, job):
    space = runner.space
    kubelet.script("other", ending(137, PROGRESS, "OOMKilled"))
    space.kubectl("create", "job", "by-hand", f"--from=cronjob/{FILL}")
    started = {"lastScheduleTime": space.get("Job", "by-hand")["metadata"]["creationTimestamp"]}
    space.kube.client.patch(space.ref("CronJob", FILL), {"status": started}, "status")

    eventually(lambda: "BackoffLimitExceeded" in str(space.get("Job", "by-hand")["status"]))

    found = call("featurestore_info", **runner.proxy.options | {"api_key": runner.proxy.token}, namespace=space.name)
    assert "it ran out of memory (OOMKilled); raise resources.limits.memory" in str(found["stores"][0]["jobs"])
    assert SHOWN in " ".join(str(found["summary"]).split())
