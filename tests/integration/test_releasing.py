"""What a release does before any of its Jobs has ended. No pod runs here, so none ever does."""

import pytest

from tests.support.cluster import eventually
from tests.support.manifests import services, store
from tests.support.modules import call, changes, pod_of
from tests.support.releases import SECRETS, hold_lock, ledger, plain, released, step

PINNED = {"feastProjectDir": {"git": {"ref": "a" * 40}}}


def edit_ledger(space, **data):
    space.kube.client.patch(space.ref("ConfigMap", "feast-demo-release"), {"data": data})


@pytest.fixture
def begun(space):
    """The result of a run that does not wait."""
    return space.deploy(*SECRETS, released(PINNED))


def test_a_run_that_does_not_wait_starts_one_job_and_no_server(space, begun):
    (found,), job = begun["stores"], space.get("Job", "feast-demo-release")

    with space.kube.audit() as requests:
        again = space.deploy(*SECRETS, released(PINNED))

    assert (found["status"]["phase"], found["status"]["release"]["phase"]) == ("Pending", "Releasing")
    assert (found["status"]["release"]["commit"], found["status"]["release"]["step"]) == ("a" * 40, "apply")
    assert "run again, or with wait, to go on" in found["notes"][0]
    assert "feast.dev/name" not in job["spec"]["template"]["metadata"]["labels"]
    assert not space.get("Deployment")
    assert (again["changed"], [it for it in requests if it.is_stored]) == (False, [])


def test_a_branch_is_looked_up_by_one_job_however_many_runs_there_are(space):
    for _run in range(2):
        result = space.deploy(*SECRETS, released())

    (name,) = space.names("Job")
    assert name.startswith("feast-demo-resolve-")
    assert result["stores"][0]["status"]["release"] == {"phase": "Releasing", "message": "Looking up the commit"}


def test_a_run_that_gives_up_waiting_leaves_no_lock(space):
    result = space.deploy(*SECRETS, released(PINNED), wait=True, wait_timeout=1, fails=True)

    assert "run again to go on; to wait longer, raise wait_timeout" in result["msg"]
    assert (step(space), space.names("Lease")) == ("apply", [])


@pytest.mark.parametrize(("seconds", "holds"), [(20, True), (-31, False), (10**6, False)])
def test_another_runs_lock_holds_until_it_expires(space, begun, seconds, holds):
    hold_lock(space, "release", seconds)

    space.deploy(*SECRETS, released({"feastProjectDir": {"git": {"ref": "b" * 40}}}))

    assert ledger(space)["attempt"]["revision"]["commit"] == ("a" if holds else "b") * 40
    assert space.names("Lease") == ["feast-demo-lock"] * holds


def test_taking_release_away_needs_an_explicit_choice_and_no_release_under_way(space, begun):
    explicit = plain(services(runFeastApplyOnInit=False))

    assert "runFeastApplyOnInit: must be set to end" in space.deploy(plain(services(registry=None)), fails=True)["msg"]
    assert "but one is unfinished" in space.deploy(explicit, fails=True)["msg"]
    edit_ledger(space, ledger="{}")
    result = space.deploy(explicit)

    assert "deleted ConfigMap/feast-demo-release" in changes(result)
    assert "release" not in result["stores"][0]["status"]


@pytest.mark.parametrize(
    ("data", "remedy"), [({"format": "3"}, "upgrade this one"), ({"ledger": '{"attempt": 1}'}, "is damaged; delete it")]
)
def test_a_ledger_that_cannot_be_read_fails_the_store(space, begun, data, remedy):
    edit_ledger(space, **data)

    assert remedy in space.deploy(released(PINNED), fails=True)["msg"]


@pytest.mark.parametrize("kind", ["configmap", "job"])
def test_someone_elses_object_of_a_releases_name_is_left_alone(space, kind):
    space.kubectl("create", kind, "feast-demo-release", *(["--image=theirs"] if kind == "job" else []))
    before = space.kubectl("get", kind, "feast-demo-release", "-o=jsonpath={.metadata.uid}{.data}{.spec}")

    assert "exists already" in space.deploy(*SECRETS, released(PINNED), fails=True)["msg"]
    assert space.kubectl("get", kind, "feast-demo-release", "-o=jsonpath={.metadata.uid}{.data}{.spec}") == before


def test_removal_takes_the_ledger_and_the_job(space, begun):
    space.remove()

    assert not space.get("ConfigMap", "feast-demo-release")
    eventually(lambda: not space.names("Job"))


def test_a_folder_works_without_release_and_is_not_dropped_by_forgetting_the_option(space, tmp_path):
    (tmp_path / "views.py").write_text("one = 1\n")
    space.deploy(store(), repository=tmp_path)
    first = {it["name"]: it for it in pod_of(space.get("Deployment"))["volumes"]}["feast-repository"]["configMap"]
    assert not space.deploy(store(), repository=tmp_path)["changed"]
    assert "give that as repository again" in space.deploy(store(), fails=True)["msg"]

    (tmp_path / "views.py").write_text("one = 2\n")
    result = space.deploy(store(), repository=tmp_path, diff=True)

    assert "configured Deployment/feast-demo" in changes(result)
    assert "<the packed folder>" in str(result["diff"])
    assert space.get("ConfigMap", first["name"]), "the old pods still mount it"
    assert "remove repository" in call("featurestore", from_cluster=True, repository=tmp_path, fails=True)["msg"]


def test_a_release_suspends_the_schedule_and_waits_for_a_running_job(space):
    hourly = {"cronJob": {"schedule": "0 0 29 2 *", "containerConfigs": {"commands": ["feast materialize a b"]}}}
    space.deploy(*SECRETS, plain(hourly, services(runFeastApplyOnInit=False)))
    space.kubectl("create", "job", "by-hand", "--from=cronjob/feast-demo")

    result = space.deploy(released(PINNED, hourly))

    assert "waiting for Job by-hand to end" in " ".join(result["stores"][0]["notes"])
    assert (space.get("CronJob")["spec"]["suspend"], space.names("Job")) == (True, ["by-hand"])
    command = {"name": "demo", "command": "materialize-incremental", "fails": True}
    assert "a release is under way" in call("featurestore_job", **space.connection, **command)["msg"]
    space.kubectl("delete", "job", "by-hand")
    space.deploy(released(PINNED, hourly))
    assert space.names("Job") == ["feast-demo-release"]


def test_services_keep_leading_to_the_old_pods_until_the_release_has_ended(space):
    space.deploy(*SECRETS, plain(services(runFeastApplyOnInit=False)))
    before = [space.get("Service", "feast-demo-online")["spec"], space.get("ConfigMap", "feast-demo-client")["data"]]

    space.deploy(released(PINNED, services(onlineStore={"server": {"tls": {"secretRef": {"name": "tls"}}}})))

    assert step(space) == "apply"
    assert [
        space.get("Service", "feast-demo-online")["spec"],
        space.get("ConfigMap", "feast-demo-client")["data"],
    ] == before
