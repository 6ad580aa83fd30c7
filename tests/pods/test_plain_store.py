"""A store on databases with no extension, taken over from the Go operator, loses no value and no request."""

from tests.support import go_operator, releases
from tests.support.features import view
from tests.support.manifests import NO_AUTH, services
from tests.support.modules import leaks
from tests.support.pods import PATIENCE
from tests.support.releases import RATE, SECRETS, STATS, commits, plain, push, views

OLD = "old:conv_rate"
# Feast would replace the old pod's worker after 1,000 requests, and that closes connections too, before any takeover.
SAME_WORKER = services(onlineStore={"server": {"workerConfigs": {"maxRequests": 0}}})


def rolled_out(space):
    space.kubectl("rollout", "status", "deployment/feast-demo", f"--timeout={PATIENCE}s")


def test_no_value_is_lost_to_a_takeover_a_typo_the_cron_job_an_undo_or_a_second_pod(space):
    releases.start_backends(space)
    first, manifest = push(space, view(), view("old")), plain(NO_AUTH)
    go_operator.create(space, plain(NO_AUTH, SAME_WORKER), *SECRETS)
    rolled_out(space)
    space.kubectl("exec", "deploy/feast-demo", "--", "feast", "materialize", "2025-01-01", "2025-03-01")
    space.start_client()
    assert space.value(OLD) == 0.75

    with space.losing_no_request(OLD, closes_idle=True):
        assert space.roll_out(manifest)["stores"][0]["status"]["release"]["commit"] == first

    with space.losing_no_request(OLD):
        push(space, view(), view("olf"))
        assert "it would delete feature view old" in space.roll_out(manifest, fails=True)["msg"]
        assert "view driver_hourly_stats: done" in space.run_cron_job("feast-demo")

        second = push(space, view(), view("old"), view("fresh"))
        assert "create feature view fresh" in space.job("apply")["output"]
        assert commits(space) == [second]
        space.kubectl("rollout", "undo", "deployment/feast-demo")
        space.kubectl("scale", "deployment/feast-demo", "--replicas=2")
        rolled_out(space)

    assert (commits(space), views(space), space.value(RATE)) == ([first] * 2, [STATS, "fresh", "old"], 0.75)
    assert not leaks(space.kubectl("get", "deployments,replicasets", "-ojson"))


def test_the_demo_is_not_applied_over_that_project(space):
    releases.start_backends(space)
    push(space, view(), view("old"))
    space.roll_out(plain(NO_AUTH, {"services": {"runFeastApplyOnInit": True}}))
    space.job("materialize", start="2025-01-01", end="2025-03-01")
    space.start_client()

    (warning,) = space.roll_out(plain(NO_AUTH, {"feastProjectDir": None}))["warnings"]

    assert "demo is not applied to a project that holds other definitions" in warning
    assert (views(space), space.value(OLD), space.value(RATE)) == ([STATS, "old"], 0.75, 0.75)
