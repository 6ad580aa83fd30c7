"""A release that is edited or killed in the middle of each of its steps."""

import pytest

from tests.support.cluster import eventually
from tests.support.manifests import extensions, services
from tests.support.pod_faults import crash_loop, failing_pull, hanging, reporting
from tests.support.proxy import stopped
from tests.support.releasing import dealt, only, servers_of
from tests.support.samples import cuts

STEPS = ("disarm", "apply", "roll", "delete", "undo")


@pytest.fixture
def held(request, runner, site, kubelet):
    """A step, the manifest of a release that will be held up in it, and the fault that does that."""
    step, first, commit = request.param, site.push(), site.push()
    if step == "disarm":
        runner.run_until(
            site.plain(first, services(runFeastApplyOnInit=True)), lambda: runner.status["phase"] == "Ready"
        )
    else:
        runner.release(site.released(first))
        runner.forget_steps()
    fault = kubelet.script("serve" if step in ("disarm", "roll") else step, hanging, times=1)
    if step == "delete":
        kubelet.script("apply", reporting(obsolete=[["feature_views", "old"]]), times=1)
    if step == "undo":
        kubelet.script(servers_of(commit), crash_loop)
    return step, site.released(commit), fault


@dealt("held", STEPS, indirect=["held"])
def test_after_an_edit_what_was_begun_is_undone_or_ended_and_the_new_spec_is_released(runner, site, kubelet, held):
    step, manifest, fault = held
    assert runner.reach(manifest, fault)["status"]["release"]["step"] == step
    edited = site.released(commit := site.push())

    runner.run(edited)
    fault.lift()
    released = runner.release(edited)

    begun = {"disarm": [], "delete": ["apply", "delete"]}.get(step, ["apply", "undo"])
    assert (released["commit"], runner.commit, runner.is_settled) == (commit, commit, True)
    assert (runner.steps, kubelet.jobs()[-1].commit) == ([*begun, "apply"], commit)


@dealt("held", STEPS, indirect=["held"])
def test_the_next_run_goes_on_from_where_one_was_killed_and_repeats_no_job(runner, held):
    step, manifest, fault = held

    runner.kill_at(manifest, fault)
    fault.lift()
    ended = runner.release(manifest, "Failed" if step == "undo" else "Released")

    assert runner.steps == (["apply", step] if step in ("delete", "undo") else ["apply"])
    assert (runner.commit == ended["commit"], runner.is_settled) == (step != "undo", True)


@only("playbook")
def test_a_release_ends_well_whichever_write_was_the_last_of_a_killed_run(runner, site, kubelet, good):
    kubelet.script("apply", reporting(obsolete=[["feature_views", "old"]]))
    schedules, stops = runner.schedules, 0

    for writes in cuts(0, range(4)):
        manifest = site.released(commit := site.push())
        if not stopped(runner.proxy, writes, lambda manifest=manifest, **_options: runner.finish(manifest)):
            break
        stops += 1
        runner.come_back()

        assert (runner.release(manifest)["commit"], runner.commit) == (commit, commit), writes
        assert (runner.steps[-1], "undo" in runner.steps, runner.schedules) == ("delete", False, schedules), writes
        runner.forget_steps()
    assert stops


@dealt("held", ["apply", "roll"], indirect=["held"])
def test_a_rollback_has_the_image_and_configuration_of_the_attempt_that_it_undoes(runner, site, kubelet, held):
    _step, _manifest, fault = held
    configured = site.released(site.git("rev-parse", "HEAD"), extensions(featureStoreYaml={"coerce_tz_aware": True}))
    runner.reach(configured, fault)
    mistyped = services(onlineStore={"server": {"image": "mistyped"}})
    edited = site.released(site.push(), mistyped, {"feastProject": "another"})
    kubelet.script(lambda pod: pod.image == "mistyped", failing_pull)
    waiting = kubelet.script("undo", hanging)

    runner.run(edited)
    fault.lift()
    runner.run_until(edited, lambda: kubelet.jobs("undo"))

    applying, (undoing,) = kubelet.jobs("apply")[1], kubelet.jobs("undo")
    assert (undoing.image, undoing.secret) == (applying.image, applying.secret)
    runner.reach(edited, waiting)
    assert runner.space.get("Secret", undoing.secret)
    waiting.lift()
    runner.run_until(edited, lambda: runner.steps == ["apply", "undo", "apply"])
    eventually(lambda: len(runner.servers) == 1)
