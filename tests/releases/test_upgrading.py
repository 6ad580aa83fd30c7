"""Released stores go on under a later collection, also from the middle of a release that the real 1.1.0 has begun."""

import pytest

from tests.support.cluster import eventually
from tests.support.manifests import extensions, services
from tests.support.modules import pod_of
from tests.support.pod_faults import crash_loop, hanging, reporting
from tests.support.releasing import A_HANG, only, servers_of
from tests.support.samples import one_of
from tests.support.versions import Released, change_collection

FILL, NEVER = "feast-demo-fill", "0 0 29 2 *"
SCHEDULED = extensions(
    jobs=[{"name": "fill", "schedule": NEVER, "args": ["materialize-incremental"]}],
    backup={"schedule": NEVER, "claim": "backups"},
)


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    return Released.install("1.1.0", tmp_path_factory.mktemp("released"))


def run_earlier(earlier, runner, manifest, **options):
    given = {"definition": manifest}
    if runner.is_operator:
        runner.space.kubectl("apply", "-f-", given=manifest)
        given = {"from_cluster": True}
    return earlier.call("featurestore", **{**runner.space.connection, **runner.proxy.options, **given, **options})


def commit_of(workload):
    return next(it["value"] for it in pod_of(workload)["initContainers"][0]["env"] if it["name"] == "FEAST_COMMIT")


@pytest.mark.parametrize(
    ("runner", "step"),
    [
        ("playbook", "apply"),
        *one_of(("playbook", "roll"), ("passes", "roll")),
        ("playbook", "delete"),
        ("passes", "undo"),
    ],
    indirect=["runner"],
)
def test_a_release_that_the_earlier_version_has_begun_goes_on_to_its_end(earlier, runner, site, kubelet, step):
    space, good = runner.space, site.push()
    assert not run_earlier(earlier, runner, site.released(good, SCHEDULED), wait=True).get("failed")
    old_servers, manifest = runner.servers, site.released(commit := site.push(), SCHEDULED)
    hold = kubelet.script(servers_of(commit) if step == "roll" else step, hanging)
    kubelet.script("apply", reporting(obsolete=[["feature_views", "gone"]], wrote=True))
    if step == "undo":
        kubelet.script(servers_of(commit), crash_loop)
    runner.forget_steps()
    eventually(lambda: run_earlier(earlier, runner, manifest) and hold.holds, A_HANG)
    assert space.get("ConfigMap", "feast-demo-release")["data"]["format"] == "1"
    assert not any(runner.schedules.values())
    template = runner.template

    going_on = runner.run(manifest)
    # An attempt that has yet to replace a pod is undone, and made anew with today's default image.
    assert (going_on["status"]["release"]["step"], runner.template) == (step.replace("apply", "undo"), template)
    hold.lift()
    runner.release(manifest, "Failed" if step == "undo" else "Released")

    assert all(runner.schedules.values())
    assert (space.get("ConfigMap", "feast-demo-release")["data"]["format"], space.names("Lease")) == ("2", [])
    assert runner.commit == commit_of(space.get("CronJob", FILL)) == (good if step == "undo" else commit)
    if step == "undo":
        assert set(old_servers) <= set(runner.servers)
        return
    assert runner.steps == ["apply", "undo"] * (step == "apply") + ["apply", "delete"]
    # Pods that had yet to be replaced have got today's template, and the others are held as they are.
    is_held = step != "apply"
    assert (runner.template == template, "pendingUpgrade" in runner.status) == (is_held, is_held)
    assert not runner.run(manifest)["changes"]
    runner.finish(manifest, upgrade=True)
    assert (runner.template != template, "pendingUpgrade" in runner.status, runner.commit) == (True, False, commit)


@pytest.mark.unsampled
def test_a_held_store_starts_no_release_until_its_branch_moves(runner, site, monkeypatch):
    site.push()
    runner.release(manifest := site.released("main"))
    runner.forget_steps()
    template = runner.template
    change_collection(monkeypatch, touching="feast_launcher.py")
    monkeypatch.setenv("RELATED_IMAGE_FEATURE_SERVER", "quay.io/feastdev/feature-server:0.70.0")

    runner.release(manifest)
    assert (runner.template, runner.steps, "pendingUpgrade" in runner.status) == (template, [], True)

    commit = site.push()
    eventually(lambda: not runner.space.names("Job") or runner.space.kubectl("delete", "jobs", "--all"))
    eventually(lambda: runner.finish(manifest)["status"]["release"]["commit"] == commit, A_HANG)
    assert (runner.commit, runner.steps, "pendingUpgrade" in runner.status) == (commit, ["apply"], False)
    assert runner.template["spec"]["containers"][0]["image"].endswith(":0.70.0")


@only("playbook")
@pytest.mark.parametrize("edit", ["commit", "spec"])
def test_a_change_in_the_very_run_of_an_upgrade_is_refused_until_that_is_asked_for(runner, site, monkeypatch, edit):
    commit = site.push()
    runner.release(manifest := site.released("main"))
    template = runner.template
    change_collection(monkeypatch, touching="feast_launcher.py")
    if edit == "commit":
        commit = site.push()
    else:
        manifest = site.released("main", services(onlineStore={"server": {"logLevel": "debug"}}))

    for check in (True, False, False):
        assert "set upgrade (-e featurestore_upgrade=true)" in runner.finish(manifest, check=check)["msg"]
    assert runner.template == template

    assert runner.release(manifest, upgrade=True)["commit"] == commit
    assert runner.template != template
