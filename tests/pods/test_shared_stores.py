"""A store on git, Redis and PostgreSQL with two replicas: its Jobs, a new password, and updates that go wrong.

Each test starts from a store that is Ready. Those that change its password, its value and its mode for good come last.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from ansible_collections.feastops.k8s.plugins.module_utils._render.server_config import config_in, config_secret_name
from lab.node.images import FEAST
from tests.support import backends
from tests.support.backends import GIT_URL, REDIS_PASSWORD, SQL_PASSWORD
from tests.support.manifests import SHARED_STORES, secret, services, store
from tests.support.modules import call, leaks
from tests.support.pods import MISSING_IMAGE, PATIENCE, QUESTION, container, is_ready, until
from tests.support.releases import sql
from tests.support.webhook import mutating

JANUARY, FEBRUARY = 0.25, 0.75
MANY = 60_000
PUSH_BACKFILL = """
cd /repos/clone
git add --all
git -c user.name=Tester -c user.email=tester@example.com commit --quiet --message=backfill
git push --quiet /repos/served/features.git HEAD:refs/heads/backfill
"""
SPEC = {
    "replicas": 2,
    "feastProjectDir": {"git": {"url": GIT_URL, "ref": "main"}},
    "services": {"securityContext": {"runAsUser": 1001}},
}


def manifest(*patches):
    return store(SHARED_STORES, SPEC, *patches)


def settings(password=REDIS_PASSWORD, name="stores", more=""):
    return secret(
        name,
        redis=f"connection_string: redis:6379,password={password}\n{more}",
        sql=f"path: postgresql+psycopg://feast:{SQL_PASSWORD}@postgres/postgres\ncache_ttl_seconds: 1\n",
    )


def revision(space):
    return int(space.get("Deployment")["metadata"]["annotations"]["deployment.kubernetes.io/revision"])


def rates(space, names=None):
    """From each pod in turn."""
    pods = [item for name, item in space.pods().items() if names is None or name in names]
    return [space.conv_rate(f"http://{item['status']['podIP']}:6566") for item in pods]


@pytest.fixture(scope="module")
def first_runs(shared_space):
    """The results of bringing an empty registry into use."""
    space = shared_space
    backends.start(space, *backends.git(), *backends.redis(), *backends.postgres())
    space.roll_out(settings(), manifest())
    space.start_client()
    runs = {
        "checked": space.job("apply", check=True),
        "applied": space.job("apply"),
        "materialized": space.job("materialize", start="2025-01-01", end="2025-02-01"),
    }
    for item in space.pods().values():
        url = f"http://{item['status']['podIP']}:6566/get-online-features"
        until(lambda url=url: space.request(url, QUESTION)[0] == 200)
    return runs


@pytest.fixture
def space(shared_space, first_runs):
    if shared_space.status()["phase"] != "Ready":
        shared_space.roll_out(manifest())
    return shared_space


def test_jobs_plan_apply_and_materialize_and_both_replicas_serve(space, first_runs):
    for result in first_runs.values():
        assert (result["rc"], result["changed"], result["ran_in"]) == (0, True, "job")
        assert not space.get("Job", result["job"])
    assert "`feast plan` ran as Job" in first_runs["checked"]["msg"]
    assert "Created feature view driver_hourly_stats" in first_runs["applied"]["output"]
    assert rates(space) == [JANUARY, JANUARY]


def test_the_probe_reads_redis_through_each_replica(space):
    (found,) = space.probe()["stores"]

    assert found["probe"] == {
        "result": "Serving",
        "message": "online answered in 2 pods; 1 view could be read, with a made-up key",
    }
    assert [(it["name"], it["materialized_to"], it["ttl"], it["stale"]) for it in found["views"]] == [
        ("driver_hourly_stats", "2025-02-01T00:00:00Z", None, False)
    ]


def test_a_pull_request_is_planned_and_the_registry_stays_as_it_was(space):
    proposed = space.job("plan", git_ref="refs/pull/7/head")
    current = space.job("apply", check=True)

    assert (proposed["changed"], proposed["registry_differs"]) == (False, True)
    assert "Created entity rider" in proposed["output"]
    assert (current["changed"], current["registry_differs"]) == (False, False)


def test_a_failed_job_is_kept_and_its_output_is_masked(space):
    result = space.job("apply", git_ref="broken", keep_failed=600, fails=True)

    assert (result["rc"], result["changed"]) == (1, False)
    assert "redis:6379,password=***" in result["output"]
    assert not leaks(str(result))
    job = space.get("Job", result["job"])
    assert (job["spec"]["ttlSecondsAfterFinished"], job["metadata"]["labels"]["feast.dev/name"]) == (600, "demo")
    assert "feast.dev/name" not in space.get("Pod", result["pod"])["metadata"]["labels"]
    assert not leaks(str(job))


def test_a_job_ends_with_its_command_though_an_injected_sidecar_runs_on(space):
    def inject(item):
        if item["kind"] == "Pod" and not item["metadata"].get("uid") and "job-name" in item["metadata"]["labels"]:
            item["spec"]["containers"].insert(0, container("proxy", FEAST, "sleep", "infinity"))

    with mutating(space, inject, "pods"):
        result = space.job(arguments=["version"], deadline=PATIENCE)
        containers = [it["name"] for it in space.get("Pod", result["pod"])["spec"]["containers"]]

    assert (containers, result["rc"]) == (["proxy", "feast-0"], 0)
    assert "Feast SDK Version" in result["output"]
    until(lambda: not space.get("Pod", result["pod"]))


def test_a_job_with_a_bad_ref_fails_in_gits_words(space):
    result = space.job("plan", git_ref="no-such-branch", keep_failed=0, fails=True)

    assert "couldn't find remote ref no-such-branch" in result["msg"]
    assert not space.get("Job", result["job"])


def test_a_job_runs_out_of_memory_alone(space):
    before = set(space.pods())

    result = space.job("plan", resources={"limits": {"memory": "40Mi"}}, fails=True)

    assert "ran out of memory" in result["msg"]
    assert set(space.pods()) == before
    assert rates(space) == [JANUARY, JANUARY]


def test_the_deadline_stops_a_job(space):
    result = space.job("plan", git_ref="slow", deadline=3, fails=True)

    assert "was stopped at its deadline of 3 s" in result["msg"]
    until(lambda: dig(space.get("Job", result["job"]), "status", "conditions"))
    until(lambda: not space.kube.client.list("Pod", space.name, f"job-name={result['job']}"))


def test_a_bad_image_is_not_ready_and_rollout_undo_heals_it(space):
    old = set(space.pods())

    result = space.roll_out(manifest(services(onlineStore={"server": {"image": MISSING_IMAGE}})), fails=True)

    assert 'container "online", cannot pull its image' in result["msg"]
    assert space.status()["phase"] == "Pending"
    assert rates(space, old) == [JANUARY, JANUARY]
    assert "cannot pull its image" in space.job("plan", keep_failed=0, fails=True)["msg"]

    space.kubectl("rollout", "undo", "deployment/feast-demo")
    until(lambda: space.info(name="demo")["stores"][0]["status"]["phase"] == "Ready")
    assert set(space.pods()) == old
    assert space.roll_out(manifest())["stores"][0]["status"]["phase"] == "Ready"


def test_a_bad_configuration_is_not_ready_and_old_pods_survive_a_restart(space):
    old = set(space.pods())
    bad = services(onlineStore={"persistence": {"store": {"secretRef": {"name": "bad"}}}})

    result = space.roll_out(settings(name="bad", more="pasword: canary-misspelt\n"), manifest(bad), fails=True)

    assert re.search(r'container "online", keeps failing.*pasword', result["msg"], re.DOTALL)
    assert not leaks(str(result))
    assert space.status()["phase"] == "Pending"

    victim = min(old)
    generation = f"pod-template-hash={space.pods()[victim]['metadata']['labels']['pod-template-hash']}"
    space.kubectl("delete", "pod", victim, "--wait=false")
    until(lambda: sum(map(is_ready, space.pods(generation).values())) == 2)
    survivors = set(space.pods(generation))
    assert victim not in survivors
    assert rates(space, survivors) == [JANUARY, JANUARY]

    assert space.roll_out(manifest())["stores"][0]["status"]["phase"] == "Ready"
    assert set(space.pods()) == survivors


def test_a_rolling_update_to_several_workers_loses_no_request(space):
    old = set(space.pods())
    server = {"workerConfigs": {"workers": -1}, "resources": {"limits": {"cpu": "1"}, "requests": {"cpu": "10m"}}}

    with space.losing_no_request():
        space.roll_out(manifest(services(onlineStore={"server": server})))
        until(lambda: not any(space.get("Pod", name) for name in old))

    # One CPU gives three workers, whatever the node has. One that shared its SQL connection would fail to start.
    logs = [space.kubectl("logs", name, "--container=online") for name in space.pods()]
    assert [log.count("Booting worker") for log in logs] == [3, 3]


def test_a_revoked_redis_password_fails_the_probe_and_a_new_one_rolls_the_pods_once(space):
    old, before, rotated = set(space.pods()), revision(space), settings("canary-rotated-pw")
    change = ["redis-cli", "--no-auth-warning", "-a", REDIS_PASSWORD, "config", "set", "requirepass"]
    assert space.kubectl("exec", "redis", "--", *change, "canary-rotated-pw").strip() == "OK"
    # Redis lets a connection go on that has logged in before.
    space.kubectl("exec", "redis", "--", *change[:3], "canary-rotated-pw", "client", "kill", "type", "normal")

    try:
        revoked = space.probe(fails=True)
    finally:
        space.roll_out(rotated, manifest())
    new = set(space.pods())

    assert revoked["stores"][0]["status"]["phase"] == "Ready"
    assert "in all 2 pods, the online server answered a read of driver_hourly_stats with 500: " in revoked["msg"]
    assert "invalid username-password pair" in revoked["msg"]
    assert not leaks(str(revoked))
    assert not new & old
    assert not space.roll_out(rotated, manifest())["changed"]
    assert (revision(space), set(space.pods())) == (before + 1, new)
    assert rates(space) == [JANUARY, JANUARY]


@pytest.fixture(scope="module")
def backfill(shared_space, first_runs):
    """A function that materializes one of the views of git_server/backfill.py."""
    space = shared_space
    space.kubectl("exec", "git", "--container=http", "--", "python", "/files/backfill.py")
    space.kubectl("exec", "git", "--container=daemon", "--", "bash", "-ec", PUSH_BACKFILL)
    space.job("apply", git_ref="backfill")

    def backfill(view, memory, **options):
        resources = {"requests": {"cpu": "10m", "memory": "10Mi"}, "limits": {"cpu": "1", "memory": memory}}
        return space.job(
            "materialize", start="2025-01-01", views=view, git_ref="backfill", resources=resources, **options
        )

    return backfill


def redis(space, *commands):
    """Send commands over one connection, with the password that the store has by now."""
    connection = config_in(space.get("Secret", config_secret_name(space.get("Deployment"))))["online_store"]
    login = ["env", f"REDISCLI_AUTH={connection['connection_string'].partition('password=')[2]}"]
    return space.kubectl("exec", "redis", "--", *login, "bash", "-c", 'printf "%s\\n" "$@" | redis-cli', "-", *commands)


@contextmanager
def unable_to_finish(space, view):
    """Lock a view's row in the registry, so that a run which loads it cannot leave its marks."""
    holding = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    lock = f"SELECT 1 FROM feature_views WHERE feature_view_name = '{view}' FOR UPDATE; SELECT pg_sleep({PATIENCE})"
    with ThreadPoolExecutor() as pool:
        pool.submit(sql, space, lock)
        try:
            until(lambda: sql(space, f"SELECT 1 {holding}"))
            yield
        finally:
            sql(space, f"SELECT pg_terminate_backend(pid) {holding}")


def test_a_backfill_that_loses_its_pod_resumes_while_another_views_schedule_runs(space, backfill):
    args, lines = ["materialize-incremental", "--views", "driver_hourly_stats"], []
    space.deploy(manifest({"extensions": {"jobs": [{"name": "nightly", "schedule": "0 0 29 2 *", "args": args}]}}))

    def has_saved_position():
        """Redis takes only the writes that are waiting at each call, so the backfill is slow on any machine."""
        redis(space, "CLIENT UNPAUSE", f"CLIENT PAUSE {PATIENCE}000 WRITE")
        return running.done() or sql(space, "SELECT 1 FROM managed_infra WHERE infra_proto LIKE '%witnesses%'")

    with ThreadPoolExecutor() as pool, unable_to_finish(space, "many"):
        running = pool.submit(backfill, "many", "1Gi", progress=lines.append)
        try:
            until(has_saved_position)
            (first,) = (name for name, it in space.pods("job-name").items() if it["status"]["phase"] == "Running")
            space.kubectl("delete", "pod", first)
        finally:
            redis(space, "CLIENT UNPAUSE")
        space.run_cron_job("feast-demo-nightly")
        assert (rates(space), running.done()) == ([FEBRUARY, FEBRUARY], False)

    (view,) = running.result()["views"]
    assert (view["outcome"], running.result()["pod"] != first) == ("loaded", True)
    assert 0 < view["rows"] < MANY
    assert "has lost its pod, so another resumes" in str(lines)
    drivers = [*range(0, MANY, 250), MANY - 1]
    question = {"features": ["many:value"], "entities": {"driver_id": drivers}}
    answer = json.loads(space.request("http://feast-demo-online/get-online-features", question)[1])
    assert answer["results"][1]["values"] == [2 * it for it in drivers]


def test_a_view_that_does_not_fit_in_memory_is_named(space, backfill):
    message = backfill("wide", "600Mi", fails=True)["msg"]

    assert "ran out of memory" in message
    assert "raise resources.limits.memory" in message
    assert "view wide: " in message


def test_a_job_runs_for_the_store_after_its_move_to_operator_mode(space):
    pods = set(space.pods())
    space.kubectl("delete", "configmap", "feast-demo-state", "--cascade=orphan")
    space.create(manifest())
    call("featurestore", **space.connection, name="demo", from_cluster=True)

    result = space.job(arguments=["feature-views", "list"])

    assert (space.info(name="demo")["stores"][0]["mode"], set(space.pods())) == ("operator", pods)
    assert (result["ran_in"], result["changed"]) == ("job", False)
    assert "driver_hourly_stats" in result["output"]
