"""Stores with no `extensions.release`, which are released because they can be."""

import shutil

import pytest

from tests.support import go_operator
from tests.support.cluster import eventually
from tests.support.features import view
from tests.support.manifests import services, store
from tests.support.modules import leaks, pod_of, unpacked
from tests.support.pod_faults import crash_loop, hanging, reporting
from tests.support.projects import WIDER, Project
from tests.support.releases import RATE, STATS
from tests.support.releasing import A_HANG, only, servers_of
from tests.support.versions import Released

HOURLY = {"cronJob": {"schedule": "0 0 29 2 *"}}


def preparing(space):
    """The names of the init containers of each revision that `kubectl rollout undo` could bring back."""
    found = space.kube.client.list("ReplicaSet", space.name)
    return {it["name"] for item in found for it in pod_of(item)["initContainers"]}


def job(runner, **options):
    return runner.mode(runner.space).job(**{"command": "apply", **runner.proxy.options, **options})


def test_a_plain_manifest_is_released_and_its_cron_job_may_not_exec(runner, site):
    space, commit = runner.space, site.push()

    assert runner.release(site.plain("main", HOURLY))["commit"] == runner.commit == commit

    assert (runner.steps, preparing(space), runner.schedules) == (["apply"], {"feast-init"}, {"feast-demo": True})
    assert "materialize-incremental" in pod_of(space.get("CronJob"))["containers"][0]["command"]
    assert "pods/exec" not in space.kubectl("get", "roles", "-ojson")
    assert not runner.run(site.plain("main", HOURLY))["changes"]


@only("playbook")
def test_one_run_ends_a_release_unless_it_is_told_not_to_wait(runner, site, kubelet):
    holding = kubelet.script("apply", hanging)
    assert runner.run(site.plain(site.push()), wait=False)["status"]["release"]["phase"] == "Releasing"
    holding.lift()

    status = runner.run(site.plain(commit := site.push()), wait=None)["status"]

    assert (status["phase"], status["release"]["phase"], runner.commit) == ("Ready", "Released", commit)


@only("playbook")
def test_releases_take_turns(runner, site, kubelet):
    manifest = site.plain(site.push())
    stores = [manifest | {"metadata": {"name": name}} for name in "abc"]
    holding = kubelet.script("apply", hanging)

    def deploy(**options):
        return runner.space.deploy(*stores, **runner.proxy.options, max_releases=2, **options)["stores"]

    for _again in range(2):
        messages = sorted(it["status"]["release"]["message"] for it in deploy())
        assert [it.split()[0] for it in messages] == ["Planning,", "Planning,", "Waiting"]
    assert (len(runner.space.names("Job")), messages[2]) == (2, "Waiting for the releases of other stores to end")
    holding.lift()

    assert [it["status"]["release"]["phase"] for it in deploy(wait=True, wait_timeout=A_HANG)] == ["Released"] * 3


@only("playbook")
def test_pods_that_apply_are_replaced_only_in_their_releases_turn(runner, site, kubelet):
    space, _commit = runner.space, site.push()

    def deploy(*patches, **options):
        stores = (site.plain("main", *patches) | {"metadata": {"name": name}} for name in "ab")
        return space.deploy(*stores, **runner.proxy.options, max_releases=1, **options)["stores"]

    deploy(services(runFeastApplyOnInit=True), wait=True)
    holding = kubelet.script("apply", hanging)
    eventually(lambda: deploy() and holding.holds, A_HANG)

    assert len(space.names("ReplicaSet", "feast.dev/name=a")) + len(space.names("ReplicaSet", "feast.dev/name=b")) <= 3
    pods = (pod_of(space.get("Deployment", f"feast-{name}")) for name in "ab")
    assert sorted(len(it["initContainers"]) for it in pods) == [1, 2]


@only("playbook")
def test_the_deploy_after_a_teardown_applies_again_and_restarts_no_pod(runner, site):
    runner.release(manifest := site.plain(site.push()))
    template = runner.template

    runner.mode(runner.space).job(arguments=["teardown"], **runner.proxy.options)
    for _again in range(2):
        runner.release(manifest)

    assert (runner.steps, runner.template) == (["apply", "apply"], template)


@only("playbook")
def test_a_store_that_would_apply_to_its_project_is_refused(runner, site):
    hub = site.plain(site.push(), services(registry={"local": {"server": {}}}))
    remote = services(registry={"remote": {"feastRef": {"name": "demo"}}})
    spoke = store({"feastProjectDir": hub["spec"]["feastProjectDir"]}, remote) | {"metadata": {"name": "spoke"}}

    for given in ([hub, spoke], [hub, spoke], [spoke]):
        assert (
            "releases this project" in runner.space.deploy(*given, wait=True, fails=True, **runner.proxy.options)["msg"]
        )


def test_a_takeover_is_a_first_release_and_the_schedule_outlasts_its_failure(runner, site, kubelet):
    space, manifest = runner.space, site.plain("main", HOURLY)
    site.push()
    go_operator.create(space, manifest, site.secret)
    eventually(lambda: space.get("Deployment")["status"].get("readyReplicas"))
    failing = kubelet.script("apply", reporting(error="a view is mistyped"))

    def selector(service="feast-demo-online"):
        return space.get("Service", service)["spec"]["selector"]

    copied = {"name": "canary", "labels": space.get("Service", "feast-demo-online")["metadata"]["labels"]}
    canary = {"selector": selector() | {"pod-template-hash": "theirs"}, "ports": [{"port": 80}]}
    space.create({"apiVersion": "v1", "kind": "Service", "metadata": copied, "spec": canary})

    disarming = kubelet.script("serve", hanging)
    runner.reach(manifest, disarming)
    # With another number of replicas, the plan has a step for the Deployment.
    plan = unpacked(runner.mode(space).deploy(site.plain("main", HOURLY, {"replicas": 2}), stages=["plan"])["plan"])
    runner.mode(space).deploy(manifest, stages=["plan"])
    assert ("feast.dev/sealed" in plan, leaks(plan), leaks(str(runner.template))) == (True, False, True)
    disarming.lift()
    runner.run_until(manifest, lambda: "pod-template-hash" in selector())
    (new,) = space.names("Pod", ",".join(map("=".join, selector().items())))
    assert set(runner.servers) > {new}
    runner.release(manifest, "Failed")
    assert "pod-template-hash" not in selector()
    assert selector("canary") == canary["selector"]
    commands = [
        it["command"][-1]
        for key in ("initContainers", "containers")
        for it in pod_of(space.get("CronJob")).get(key, ())
    ]
    assert (len(commands), "materialize" in commands[0], runner.schedules) == (1, True, {"feast-demo": True})
    assert "--drain=10" in runner.template["spec"]["containers"][0]["command"]
    failing.lift()

    runner.release(site.plain(commit := site.push(), HOURLY))
    runner.run(site.plain(commit, HOURLY))
    assert not runner.run(site.plain(commit, HOURLY))["changes"]
    assert "minReadySeconds" not in space.get("Deployment")["spec"]
    assert (runner.commit, preparing(space), "pendingUpgrade" in runner.status) == (commit, {"feast-init"}, False)
    assert not leaks(space.kubectl("get", "deployments,replicasets", "-ojson"))


@only("playbook")
def test_a_store_of_the_last_version_is_held_guarded_and_released_on_request(runner, site, kubelet, run, tmp_path):
    space, sdk = runner.space, Project(run, tmp_path / "client", "features", site.registry, site.online)
    shutil.copy(sdk.folder / "drivers.parquet", site.feature_repo)
    sdk.release(view(), view("old"))
    commit, manifest = site.push(view()), site.plain("main", HOURLY)
    Released.install("1.1.0", tmp_path).deploy(space, manifest, wait=True)
    before = runner.template, space.get("CronJob")["spec"], space.get("Role", "feast-demo-cronjob")["rules"]

    for _again in range(2):
        held = runner.finish(manifest)
        assert "An upgrade brings releases; a guard that keeps `feast apply` from deleting data." in held["notes"][-1]
        assert (
            runner.template,
            space.get("CronJob")["spec"],
            space.get("Role", "feast-demo-cronjob")["rules"],
        ) == before
    assert (kubelet.jobs(), runner.status["phase"], "release" in runner.status) == ([], "Ready", False)

    kubelet.runs_feast = True
    refused = job(runner, fails=True)
    assert ("no longer has feature view old" in refused["msg"], refused["changed"]) == (True, False)
    assert sdk.values("old:conv_rate") == [0.75]

    kubelet.runs_feast = False
    assert runner.release(manifest, upgrade=True)["commit"] == runner.commit == commit
    assert (preparing(space), space.get("Role", "feast-demo-cronjob")) == ({"feast-init"}, None)


def test_apply_as_a_job_releases_the_newest_commit_and_the_next_run_agrees(runner, site, kubelet):
    space, manifest = runner.space, site.plain("main", HOURLY)
    site.push()
    runner.release(manifest)
    commit = site.push()
    kubelet.script("apply", reporting(changes=["create feature view fresh"], wrote=True), times=1)

    done, again = job(runner), job(runner)

    assert (done["changed"], done["registry_differs"], done["rc"], done["output"]) == (
        True,
        True,
        0,
        "create feature view fresh",
    )
    assert (again["changed"], runner.commit, runner.status["release"]["commit"]) == (False, commit, commit)
    assert (commit in str(space.get("CronJob")["spec"]), runner.schedules) == (True, {"feast-demo": True})

    kubelet.script(servers_of(site.push()), crash_loop)
    assert "keeps failing" in job(runner, fails=True)["msg"]
    assert (runner.commit, runner.steps[-1], runner.schedules) == (commit, "undo", {"feast-demo": True})

    site.git("reset", "--hard", commit)
    space.kubectl("delete", "jobs", "--all")
    template, steps = runner.template, runner.steps
    assert (runner.release(manifest)["commit"], runner.template, runner.steps) == (commit, template, steps)


@only("playbook")
def test_a_deletion_needs_the_annotation_or_the_option(runner, site, kubelet, run, tmp_path):
    kubelet.runs_feast, sdk = True, Project(run, tmp_path / "client", "features", site.registry, site.online)
    shutil.copy(sdk.folder / "drivers.parquet", site.feature_repo)
    sdk.release(view(), view("a"), view("b"))
    site.push(WIDER, view("b"))
    manifest = site.plain("main")

    assert "name it in the annotation feast.dev/allow-deletion" in runner.release(manifest, "Failed")["message"]
    runner.release(manifest | {"metadata": {"name": "demo", "annotations": {"feast.dev/allow-deletion": "x, a"}}})
    site.push(WIDER)
    assert "it would delete feature view b" in job(runner, check=True, fails=True)["msg"]
    assert (sdk.views(), job(runner, allow_deletion=["b"])["output"].split("\n")[0]) == (
        ["b", STATS],
        "delete feature view b",
    )

    assert (sdk.views(), sdk.values(RATE)) == ([STATS], [0.75])


@only("playbook")
@pytest.mark.parametrize("edit", [{"feastProjectDir": None}, services(deploymentStrategy={"type": "Recreate"})])
def test_an_edit_does_not_end_the_releases_in_silence(runner, site, edit):
    runner.release(site.plain(commit := site.push()))
    template = runner.template

    refused = runner.run(site.plain(commit, edit))

    assert "runFeastApplyOnInit: must be set to end the store's releases; or else mend what stops" in refused["msg"]
    assert runner.template == template


@only("playbook")
@pytest.mark.parametrize("way", ["at once", "with a claim", "without waiting", "by asking for releases"])
def test_pods_of_the_last_version_stop_applying_before_its_first_release(runner, site, kubelet, tmp_path, way):
    space, manifest = runner.space, site.plain(site.push() and "main")
    if way == "with a claim":
        manifest["spec"]["services"]["volumes"] += [{"name": "files", "persistentVolumeClaim": {"claimName": "files"}}]
    Released.install("1.1.0", tmp_path).deploy(space, manifest, wait=True)
    if way in ("without waiting", "by asking for releases"):
        runner.finish(manifest)
    if way == "by asking for releases":
        manifest["spec"].setdefault("extensions", {})["release"] = {}
    applying = kubelet.script("apply", hanging)

    runner.run(manifest, upgrade=way != "by asking for releases")
    runner.reach(manifest, applying)

    pod = pod_of(space.get("Deployment"))
    assert [it["name"] for it in pod["initContainers"]] == ["feast-init"]
    assert ("podAffinity" in pod.get("affinity", {})) == (way == "with a claim")
