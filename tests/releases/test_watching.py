"""What releases do to the flag that the alert reads, and to the standing probe."""

from tests.support.manifests import extensions
from tests.support.pod_faults import hanging, reporting

FLAG = "feast-demo-release-failed"
WATCHED = extensions(dashboard={}, probe={"schedule": "@yearly"})


def test_the_flag_is_up_from_a_failed_release_until_one_has_passed(runner, site, kubelet, space, good):
    def is_up():
        return bool(space.get("ConfigMap", FLAG))

    servers = runner.servers
    runner.release(site.released(good, WATCHED))
    assert (runner.servers, runner.steps) == (servers, [])
    # The probe hangs throughout, and no release waits for it.
    probe = kubelet.script(lambda pod: pod.worker["name"] == "probe", hanging)
    space.kubectl("create", "job", "probe", "--from=cronjob/feast-demo-probe")
    probe.reached()

    bad = site.released(site.push(), WATCHED)
    failing = kubelet.script(lambda pod: pod.step in ("plan", "apply"), reporting(error="a check has failed"))
    assert runner.run(bad, check=True)["status"]["release"]["phase"] == "Failed"
    assert not is_up()
    runner.release(bad, "Failed")
    assert is_up()
    failing.lift()

    mended, slow = site.released(site.push(), WATCHED), kubelet.script("apply", hanging)
    runner.reach(mended, slow)
    assert is_up()
    assert runner.schedules["feast-demo-probe"]
    slow.lift()
    runner.release(mended)
    assert not is_up()

    runner.release(site.released("no-such-branch", WATCHED), "Failed")
    assert is_up()
    runner.release(mended)
    assert not is_up()
    assert space.get("Job", "probe")["status"]["active"]
