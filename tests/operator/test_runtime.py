"""The real SDK and the watcher, with the operator's own account. The resync is hours away, so no timer helps."""

import os
import re
import signal
from contextlib import suppress

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import Client
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ClusterError
from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from lab import control_plane
from lab.state import Process
from tests.support import cluster
from tests.support.manifests import SHARED_STORES, secret, services, store
from tests.support.modules import leaks
from tests.support.operators import eventually
from tests.support.paths import api
from tests.support.resources import OUR_CRD, edit, install, overall, pods, report_pods, status

REGISTRY = services(registry={"local": {"server": {}}})
WITNESS = "witness"
"""The name of a store that `settle` uses to see that the operator has caught up."""

# Texts of the operator's log. Some tests assert that one is absent, so for each another asserts that it appears.
DRIFT, RETRY, WARNING = "{} changed", "is retried", "WARNING"

DEFECT = """
import json

def loads(text, *, real=json.loads, **options):
    if isinstance(text, str) and "trips-the-watcher" in text:
        raise RuntimeError("a defect in the watcher")
    return real(text, **options)

json.loads = loads
"""
"""As `sitecustomize.py`, it makes a thread of the watcher fail on one event."""


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane.supervised(tmp_path_factory.mktemp("cluster"), crds=[OUR_CRD]) as servers_and_cluster:
        yield servers_and_cluster


@pytest.fixture(scope="module")
def kube(plane):
    kube = cluster.Kube(plane[1])
    with kube.client:
        yield kube


def settle(operator, space, **labels):
    """Wait until the operator has repaired a witness store while it started no run for any other.

    The watcher hears of the witness's drift after what came before, and the repair takes a whole run. So unlike a
    fixed pause, this wait grows with the machine's load. `labels` are the witness's.
    """

    def is_idle():
        assert operator.process.poll() is None, "the operator has ended"
        return not operator.is_busy()

    def other_runs():
        return operator.runs() - operator.runs(f"{space.name}/{WITNESS}")

    def drifts():
        return operator.log.read_text().count(DRIFT.format(service))

    def only_the_witness_runs():
        eventually(lambda: is_idle() and has_new_pods(space))
        before, heard = other_runs(), drifts()
        space.kubectl("delete", "service", service)
        eventually(lambda: is_idle() and space.get("Service", service))
        eventually(is_idle)
        # The run that the SDK starts with may get to the Service first, and then the watcher has not been heard.
        return other_runs() == before and drifts() > heard

    service = f"feast-{WITNESS}-online"
    if not space.get("FeatureStore", WITNESS):
        space.create(store(name=WITNESS, labels=labels))
    eventually(lambda: is_idle() and overall(space, WITNESS))
    eventually(only_the_witness_runs)


def has_new_pods(space):
    """Return whether every Deployment has pods of its current template. With no node, a rollout stops there."""
    return all(
        dig(it, "status", "observedGeneration") == it["metadata"]["generation"] and dig(it, "status", "updatedReplicas")
        for it in space.kube.client.list("Deployment", space.name)
    )


def configuration(space, name="demo"):
    return re.findall(r"feast-[\w-]+-config-\w+", str(space.get("Deployment", f"feast-{name}")))[:1]


def become_ready(space):
    eventually(lambda: report_pods(space) or overall(space).get("status") == "True")


def test_a_store_is_created_edited_scaled_and_deleted(kube, space, start):
    operator, name = start(), f"{space.name}/demo"
    space.create(secret(), store(SHARED_STORES))
    eventually(lambda: overall(space))
    become_ready(space)
    settle(operator, space)
    series = f'{{name="demo",namespace="{space.name}",offline_store_type="none",online_store_type="redis",'
    assert f'feast_operator_feature_store_info{series}registry_type="local"}} 1.0\n' in operator.metrics()
    assert operator.metric("feast_operator_feature_stores", phase="Ready") >= 1
    assert operator.metric("feast_operator_run_duration_seconds_count") >= 2
    assert operator.metric("feast_operator_run_errors_total") == 0

    runs = operator.runs(name)
    space.kubectl("scale", "feast/demo", "--replicas=2")
    eventually(lambda: overall(space))
    become_ready(space)
    assert status(space)["replicas"] == 2
    settle(operator, space)
    assert operator.runs(name) - runs <= 2

    # The second edit prunes a Service, and the first creates it. Neither write is taken for drift.
    for ui in ({}, None):
        runs = operator.runs(name)
        edit(space, **services(ui=ui))
        eventually(lambda: overall(space))
        settle(operator, space)
        assert operator.runs(name) - runs <= 2
        assert DRIFT.format("feast-demo-ui") not in operator.log.read_text()
        assert bool(space.get("Service", "feast-demo-ui")) == (ui is not None)

    runs = operator.runs(name)
    with kube.audit() as requests:
        settle(operator, space)
    written = [it for it in requests if it.is_write and it.namespace == space.name]
    assert written
    assert [it for it in written if WITNESS not in it.name] == []
    assert operator.runs(name) == runs

    kube.kubectl("delete", "namespace", space.name, "--wait=false")
    eventually(lambda: not space.get("FeatureStore", "demo"))
    assert not space.get("ClusterRoleBinding", f"feast:{space.name}:demo:kubernetes")
    assert space.name not in kube.kubectl("get", "cm", "feast-configs-registry", "-n", cluster.DISCOVERY, "-o=yaml")
    eventually(lambda: space.name not in operator.metrics())
    assert not leaks(operator.log.read_text())


def test_drift_and_rollouts_start_a_run_for_that_store_alone(kube, space, start):
    space.create(store(), store(name="other"))
    operator = start()
    eventually(lambda: overall(space) and overall(space, "other"))
    settle(operator, space)
    others = operator.runs(f"{space.name}/other")

    space.kubectl("delete", "service", "feast-demo-online")
    eventually(lambda: space.get("Service", "feast-demo-online"))
    space.kubectl("label", "serviceaccount", "feast-demo", "app.kubernetes.io/managed-by-")
    eventually(lambda: "app.kubernetes.io/managed-by" in space.get("ServiceAccount")["metadata"]["labels"])
    kube.client.patch(space.ref("ConfigMap", "feast-demo-client"), {"data": {"feature_store.yaml": "edited"}})
    eventually(lambda: space.get("ConfigMap", "feast-demo-client")["data"]["feature_store.yaml"] != "edited")

    (pod,) = (it["metadata"]["name"] for it in pods(space) if it["metadata"]["labels"]["feast.dev/name"] == "demo")
    stuck = {"name": "online", "image": "i", "imageID": "", "ready": False, "restartCount": 0}
    stuck["state"] = {"waiting": {"reason": "ImagePullBackOff"}}
    kube.client.patch(space.ref("Pod", pod), {"status": {"containerStatuses": [stuck]}}, "status")
    eventually(lambda: "ImagePullBackOff" in overall(space)["message"])
    settle(operator, space)
    assert operator.runs(f"{space.name}/other") == others


def test_a_late_secret_a_rotation_and_text_that_looks_like_jinja(kube, space, start):
    operator, text = start(), {"sum": "{{ 7*7 }}", "__ansible_type": "{{ 7*7 }}"}
    settings = {"materialization": {"extraConfig": text}}
    space.create(store(SHARED_STORES, services(podAnnotations={"sum": text["sum"]}), settings))
    eventually(lambda: 'Secret "stores" was not found' in overall(space).get("message", ""))
    settle(operator, space)
    assert RETRY not in operator.log.read_text()
    assert operator.metric("feast_operator_store_runs_total", result="error") >= 1

    space.create(secret())
    first = eventually(lambda: configuration(space))
    assert space.get("Deployment")["spec"]["template"]["metadata"]["annotations"]["sum"] == "{{ 7*7 }}"
    kube.client.patch(space.ref("Secret", "stores"), {"stringData": {"redis": "connection_string: canary-new:6379"}})
    eventually(lambda: configuration(space) != first)
    settle(operator, space)
    assert status(space)["applied"]["materialization"]["extraConfig"] == text
    assert overall(space)["status"] == "Unknown"
    assert RETRY not in operator.log.read_text()
    assert not leaks(operator.log.read_text())


def test_a_feast_ref_follows_its_target_in_either_order(kube, space, start):
    def registry(name):
        return overall(space, name) and dig(status(space, name), "serviceHostnames", "registry")

    remote = services(registry={"remote": {"feastRef": {"name": "demo"}}})
    space.create(store(remote, name="early"))
    start()
    eventually(lambda: "was not found" in overall(space, "early").get("message", ""))
    space.create(store(REGISTRY))
    assert eventually(lambda: registry("early")).endswith(":80")
    space.create(store(remote, name="late"))
    assert eventually(lambda: registry("late")).endswith(":80")
    edit(space, **services(registry={"local": {"server": {"tls": {"secretRef": {"name": "tls"}}}}}))
    eventually(lambda: all(registry(name).endswith(":443") for name in ("early", "late")))


def test_a_failure_is_retried_after_five_seconds_and_then_more_slowly(space, start):
    space.kubectl("create", "service", "clusterip", "feast-demo-online", "--tcp=80")
    space.create(store())
    operator = start()
    pauses = eventually(lambda: (it := re.findall(r"is retried in (\d+) s", operator.log.read_text()))[1:] and it)
    assert pauses[:2] == ["5", "10"]
    assert RETRY in operator.log.read_text()
    assert "belongs to someone else" in overall(space)["message"]
    space.kubectl("delete", "service", "feast-demo-online")
    eventually(lambda: status(space)["phase"] == "Pending")


def test_it_catches_up_after_an_api_restart_and_after_its_own_death(plane, kube, space, start):
    def serves():
        with suppress(ClusterError), Client({"kubeconfig": str(kube.cluster.kubeconfig)}) as client:
            return client.transport.send("GET", "/readyz", "ask") and client.list("FeatureStore", space.name)

    space.create(store(), store(name="other"))
    operator = start()
    eventually(lambda: overall(space) and overall(space, "other"))
    settle(operator, space)
    # The restarted server no longer has the event, so the watch expires and only a new list shows the loss.
    operator.process.send_signal(signal.SIGSTOP)
    plane[0].restart("kube-apiserver")
    eventually(serves)
    space.kubectl("delete", "service", "feast-demo-online")
    plane[0].restart("kube-apiserver")
    eventually(serves)
    operator.process.send_signal(signal.SIGCONT)
    eventually(lambda: space.get("Service", "feast-demo-online"))
    assert WARNING in operator.log.read_text()

    settle(operator, space)
    processes = [Process.of(pid) for pid in operator.pids()]
    operator.process.kill()
    eventually(lambda: not any(map(Process.alive, processes)))
    space.kubectl("delete", "service", "feast-demo-online")
    space.kubectl("delete", "feast/other", "--wait=false")
    operator = start()
    eventually(lambda: space.get("Service", "feast-demo-online") and not space.get("FeatureStore", "other"))

    settle(operator, space)
    os.kill(operator.pids()[1], signal.SIGKILL)
    assert operator.process.wait() == 1


def test_a_thread_of_the_watcher_that_dies_takes_the_whole_operator_along(space, start, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(DEFECT)
    space.create(store())
    operator = start(PYTHONPATH=str(tmp_path))
    eventually(lambda: overall(space))
    settle(operator, space)
    processes = [Process.of(pid) for pid in operator.pids()]
    space.kubectl("label", "service", "feast-demo-online", "note=trips-the-watcher")
    assert operator.process.wait(timeout=180) == 1
    assert "RuntimeError: a defect in the watcher" in operator.log.read_text()
    eventually(lambda: not any(map(Process.alive, processes)))


def test_an_edit_and_a_rotation_while_it_was_down_are_made_up_for(kube, space, start):
    space.create(secret(), store(SHARED_STORES))
    # No object can have such a name, and the watcher must be able to ask for it all the same.
    space.create(
        store(
            SHARED_STORES, services(onlineStore={"persistence": {"store": {"secretRef": {"name": "a,b"}}}}), name="typo"
        )
    )
    operator = start()
    first = eventually(lambda: configuration(space))
    settle(operator, space)
    assert WARNING not in operator.log.read_text()
    operator.process.terminate()
    operator.process.wait()
    edit(space, **services(ui={}))
    kube.client.patch(space.ref("Secret", "stores"), {"stringData": {"redis": "connection_string: new:6379"}})
    start()
    eventually(lambda: space.get("Service", "feast-demo-ui") and configuration(space) != first)


def test_a_config_map_an_account_and_an_api_that_arrive_late_each_start_a_run(kube, space, start):
    def fails_with(cause):
        eventually(lambda: cause in overall(space).get("message", ""))
        settle(operator, space)

    engine = {"batchEngine": {"configMapRef": {"name": "engine"}}}
    extensions = {"extensions": {"serviceAccount": {"name": "mine"}}}
    space.create(store(engine, extensions, services(onlineStore={"server": {"metrics": True}})))
    operator = start()
    fails_with("there is no ServiceAccount")
    space.kubectl("create", "serviceaccount", "mine")
    fails_with('ConfigMap "engine" was not found')
    space.kubectl("create", "configmap", "engine", "--from-literal=config=type: local")
    eventually(lambda: status(space)["phase"] == "Pending")


def test_stores_follow_an_mlflow_that_comes_moves_and_goes(kube, space, start):
    def tracking():
        return re.findall(r"https://[\w.]+:8443", str(space.get("Deployment")["spec"]))[:1]

    kube.install_crds(api("mlflow"))
    space.create(store())
    operator = start()
    eventually(lambda: overall(space))
    settle(operator, space)
    kube.kubectl("create", "--filename", api("mlflow-instance"))
    try:
        assert eventually(tracking) == ["https://mlflow.platform.svc:8443"]
        kube.client.patch(Ref("MLflow", "", "mlflow"), {"status": {"address": {"url": "https://moved.svc:8443"}}})
        eventually(lambda: tracking() == ["https://moved.svc:8443"])
    finally:
        kube.kubectl("delete", "mlflow", "mlflow")
    eventually(lambda: not tracking())


def test_bound_to_a_namespace_it_does_not_hold_up_its_deletion(kube, space, start):
    space.create(store())
    operator = start(install(kube, name="bound", watch_namespaces=[space.name]))
    eventually(lambda: overall(space))
    settle(operator, space)
    # The namespace's controller may get to the bindings first.
    space.kubectl("delete", "rolebindings", "--all")
    kube.kubectl("delete", "namespace", space.name, "--wait=false")
    eventually(lambda: not kube.client.get(space.ref("Namespace", space.name)))


def test_a_selector_leaves_other_stores_alone_until_they_are_labelled(space, start):
    space.create(store(name="mine", labels={"shard": "a"}), store())
    operator = start(WATCH_NAMESPACE="", WATCH_LABEL_SELECTOR="shard in (a,b)")
    eventually(lambda: overall(space, "mine"))
    settle(operator, space, shard="a")
    assert "finalizers" not in space.get("FeatureStore", "demo")["metadata"]
    space.kubectl("label", "feast/demo", "shard=b")
    eventually(lambda: overall(space))


def test_it_refuses_to_start_beside_the_go_operator(space, start):
    space.kubectl("create", "deployment", "feast-operator-controller-manager", "--image=go")
    operator = start()
    code = operator.process.wait()
    space.kubectl("delete", "deployment", "feast-operator-controller-manager")
    assert code == 1
    assert "To migrate, stop it first" in operator.log.read_text()
