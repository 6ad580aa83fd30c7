"""What is wanted is never taken for what is deployed: not by status, pruning, `feastRef` or a job. In both modes."""

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from ansible_collections.feastops.k8s.plugins.module_utils._live.status import BackupStatus
from ansible_collections.feastops.k8s.plugins.module_utils._reconcile.reporting.status import store_status_part
from tests.support.cluster import eventually
from tests.support.manifests import INGRESS, NO_AUTH, SHARED_STORES, secret, services, store
from tests.support.modes import Operator
from tests.support.modules import changes
from tests.support.proxy import refusing, reset
from tests.support.resources import pods, report_pods

DEBUG = services(onlineStore={"server": {"logLevel": "debug"}})
REGISTRY = services(registry={"local": {"server": {}}})
WITH_TLS = services(registry={"local": {"server": {"tls": {"secretRef": {"name": "certificate"}}}}})
USER = store(services(registry={"remote": {"feastRef": {"name": "hub"}}}))
STATUS_PATHS = ("/featurestores/demo/status", "/configmaps/feast-demo-state")


def owner(mode):
    named = ("FeatureStore", "demo") if isinstance(mode, Operator) else ("ConfigMap", "feast-demo-state")
    return mode.space.ref(*named)


def condition(status, type_):
    return next((it for it in status["conditions"] if it["type"] == type_), {})


def until_ready(mode, *documents):
    def is_ready():
        report_pods(mode.space)
        return mode.deploy(*documents)["stores"][0]["status"]["phase"] == "Ready"

    eventually(is_ready)


def test_a_removed_ingress_goes_though_the_edit_failed_at_first(mode, proxy):
    mode.deploy(store(INGRESS))
    proxy.inject(refusing("PATCH", "/deployments/feast-demo"))
    mode.deploy(store(DEBUG), fails=True, **proxy.options)
    assert mode.status()["externalAddresses"] == {"onlineStore": "http://features.example.com"}

    assert "deleted Ingress/feast-demo-online" in changes(mode.deploy(store(DEBUG)))
    assert "externalAddresses" not in mode.status()


@pytest.mark.parametrize("before", ["/deployments/feast-demo", STATUS_PATHS], ids=["pods", "status"])
def test_a_backup_that_ends_during_a_run_stays_in_status(mode, proxy, before):
    def note(change):
        store_status_part(mode.space.kube.client, owner(mode), "backup", lambda it: change(it.backup or BackupStatus()))

    first, second = "2026-01-01T03:00:00Z", "2026-01-02T03:00:00Z"
    mode.deploy(store())
    note(lambda known: known.succeeded("first", first))
    pending = proxy.inject_once(
        lambda it: it.is_write and it.path.endswith(before),
        lambda: note(lambda known: known.succeeded("second", second).failed("the disk is full", first)),
    )
    mode.deploy(store(DEBUG), **proxy.options)

    assert (pending, mode.status()["deployed"]["generation"]) == ([], 2)
    assert mode.status()["backup"] == {
        "last": "second",
        "lastTime": second,
        "failure": "the disk is full",
        "failureTime": first,
    }


def test_an_owner_that_changes_before_each_write_still_gets_its_status(mode, proxy):
    def edit(request):
        if request.is_write and request.path.endswith(STATUS_PATHS):
            edited = {"metadata": {"annotations": {"example.com/edit": str(len(proxy.seen))}}}
            mode.space.kube.client.patch(owner(mode), edited)

    mode.deploy(store())
    proxy.inject(edit)
    mode.deploy(store(DEBUG), **proxy.options)

    assert [it.code for it in proxy.seen if it.is_write and it.path.endswith(STATUS_PATHS)][-3:] == [409, 409, 200]
    assert mode.status()["deployed"]["generation"] == 2


def test_status_tells_the_wanted_the_deployed_and_the_last_ready_spec_apart(mode, proxy):
    def generations():
        return [dig(mode.status(), key, "generation") for key in ("wanted", "deployed", "lastReady")]

    mode.deploy(store())
    assert generations() == [1, 1, None]
    report_pods(mode.space)
    eventually(lambda: mode.space.get("Deployment")["status"].get("availableReplicas"))

    mode.deploy(store({"feastProject": "second"}))
    assert generations() == [2, 2, 1]
    proxy.inject(refusing("PATCH", "/deployments/feast-demo"))
    mode.deploy(store({"feastProject": "third"}), fails=True, **proxy.options)
    assert generations() == [3, 2, 1]
    assert mode.status()["applied"]["feastProject"] == "second"
    assert mode.status()["lastReady"]["spec"]["feastProject"] == "features"

    until_ready(mode, store({"feastProject": "third"}))
    assert generations() == [3, 3, 3]
    assert "spec" not in mode.status()["lastReady"]


@pytest.mark.parametrize("failure", ["in the plan", "/services/feast-hub-registry", "/deployments/feast-hub"])
def test_a_hub_that_fails_to_move_takes_no_other_store_along(mode, proxy, failure):
    def users_objects():
        return mode.space.get("Deployment")["spec"], mode.space.get("ConfigMap", "feast-demo-client")["data"]

    mode.deploy(USER, store(REGISTRY, name="hub"))
    before = users_objects()
    broken = (services(onlineStore=SHARED_STORES["services"]["onlineStore"]),) if failure == "in the plan" else ()
    proxy.inject(refusing("PATCH", failure))

    for _ in range(2):
        result = mode.deploy(USER, store(WITH_TLS, *broken, name="hub"), fails=True, **proxy.options)
        assert users_objects() == before
        assert ("error" in result["stores"][0]) == (not broken)

    mode.deploy(USER, store(WITH_TLS, name="hub"))
    assert mode.status()["serviceHostnames"]["registry"].endswith(":443")
    assert users_objects() != before


def test_no_store_is_pointed_at_the_old_address_of_a_hub_that_has_half_moved(mode, proxy):
    mode.deploy(store(REGISTRY, name="hub"))
    proxy.inject(refusing("PATCH", "/deployments/feast-hub"))
    mode.deploy(store(WITH_TLS, name="hub"), fails=True, **proxy.options)

    named = {"name": "demo"} if isinstance(mode, Operator) else {}
    assert "/hub is not ready" in mode.deploy(USER, fails=True, **named)["msg"]
    assert mode.space.get("Deployment") is None


def test_after_a_failed_move_to_shared_stores_a_command_still_goes_to_the_pod(mode, proxy):
    mode.deploy(store(NO_AUTH))
    proxy.inject(refusing("PATCH", "/deployments/feast-demo"))
    mode.deploy(secret(), store(NO_AUTH, SHARED_STORES), fails=True, **proxy.options)

    assert mode.job(command="materialize-incremental", check=True)["ran_in"] == "pod"


@pytest.mark.parametrize("fault", ["refused", "killed"])
def test_no_command_runs_while_the_deployment_is_of_another_spec_than_status_tells(mode, proxy, fault):
    mode.deploy(secret(), store(NO_AUTH, SHARED_STORES))
    has_moved = []

    def killing(request):
        if has_moved:
            return reset
        has_moved.extend([True] if request.is_write and request.path.endswith("/deployments/feast-demo") else [])
        return None

    proxy.inject(killing if fault == "killed" else refusing("PATCH", "/cronjobs/feast-demo"))
    mode.deploy(store(NO_AUTH, {"cronJob": {"schedule": "@daily"}}), fails=True, **proxy.options)

    message = mode.job(command="materialize-incremental", check=True, fails=True)["msg"]
    assert "may not be made from the spec in status.applied" in message


def test_a_store_with_stages_left_out_is_pending_and_publishes_nothing_new(mode):
    mode.deploy(store())
    until_ready(mode, store())

    result = mode.deploy(store(services(ui={})), stages=["plan", "status"], wait=True)

    assert result["stores"][0]["status"] == mode.status()
    assert (mode.status()["phase"], list(mode.status()["serviceHostnames"])) == ("Pending", ["onlineStore"])
    assert (
        condition(mode.status(), "FeatureStore")["message"]
        == "These stages have yet to run: configuration, deployments"
    )
    assert mode.space.info(name="demo")["stores"][0]["status"]["phase"] == "Pending"


def test_a_stage_is_refused_while_an_earlier_one_has_work(mode):
    mode.deploy(store(services(ui={})))

    with mode.space.kube.audit() as requests:
        message = mode.deploy(store(), stages=["plan", "prune"], fails=True)["msg"]

    assert message == "stages: prune cannot run while deployments still has changes to make; run that first"
    assert [request for request in requests if request.is_stored] == []


def test_a_removal_with_stages_left_out_is_not_called_absent(space):
    space.deploy(store())
    assert space.remove(stages=["plan", "status"])["summary"][1] == f"{space.name}/demo: Pending, no changes"


def stalled(mode, *documents):
    return eventually(lambda: condition(mode.deploy(*documents)["stores"][0]["status"], "Stalled"))


def test_pods_that_a_quota_refuses_stall_the_store_until_it_is_raised(mode):
    mode.space.kubectl("create", "quota", "none", "--hard=pods=0")
    eventually(lambda: "used" in mode.space.kubectl("get", "quota", "none", "-o=jsonpath={.status}"))

    found = stalled(mode, store())

    assert (found["status"], found["reason"], mode.status()["phase"]) == ("True", "ReplicaFailure", "Pending")
    assert "exceeded quota: none" in found["message"]
    with mode.space.kube.audit() as requests:
        mode.deploy(store())
    assert [request for request in requests if request.is_write] == []

    mode.space.kubectl("delete", "quota", "none")
    until_ready(mode, store())
    assert not condition(mode.status(), "Stalled")


def test_a_rollout_past_its_deadline_is_stalled(mode):
    mode.deploy(store())
    mode.space.kube.client.patch(mode.space.ref("Deployment", "feast-demo"), {"spec": {"progressDeadlineSeconds": 1}})

    assert stalled(mode, store())["reason"] == "ProgressDeadlineExceeded"
    assert condition(mode.space.info(name="demo")["stores"][0]["status"], "Stalled")["status"] == "True"


def test_an_image_that_cannot_be_pulled_stalls_the_store(mode):
    mode.deploy(store())
    (pod,) = eventually(lambda: pods(mode.space))
    waiting = {"name": "feast-init", "state": {"waiting": {"reason": "ErrImagePull"}}}
    reported = {"initContainerStatuses": [{**waiting, "image": "", "imageID": "", "ready": False, "restartCount": 0}]}
    mode.space.kube.client.patch(mode.space.ref("Pod", pod["metadata"]["name"]), {"status": reported}, "status")

    assert (
        "Deployment feast-demo: Init container 'feast-init' cannot pull its image" in stalled(mode, store())["message"]
    )
