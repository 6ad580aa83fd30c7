"""Stores as custom resources."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError
from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from lab import credentials
from tests.support.cluster import DISCOVERY, eventually
from tests.support.modules import call
from tests.support.paths import ALL_CASES, ROOT, api, needs_outside

OUR_CRD = ROOT / "deploy" / "crd" / "crd.yaml"
BOTH_CRDS = [pytest.param(OUR_CRD, id="ours"), pytest.param(api("featurestore"), id="go", marks=needs_outside)]


def reconcile(space, **options):
    return call("featurestore", **{**space.connection, "from_cluster": True, "wait": False, **options})


def status(space, name="demo"):
    return space.get("FeatureStore", name).get("status", {})


def overall(space, name="demo"):
    """The condition for the whole store, if it describes the current generation."""
    resource = space.get("FeatureStore", name)
    conditions = dig(resource, "status", "conditions") or ()
    current = ("FeatureStore", resource["metadata"]["generation"])
    return next((it for it in conditions if (it["type"], it.get("observedGeneration")) == current), {})


def edit(space, name="demo", **spec):
    space.kube.client.patch(space.ref("FeatureStore", name), {"spec": spec})


def events(space):
    found = space.kube.client.list("Event", space.name, fields="involvedObject.kind=FeatureStore")
    return [(event["reason"], event["message"]) for event in found]


def pods(space):
    return [it for it in space.kube.client.list("Pod", space.name) if not it["metadata"].get("deletionTimestamp")]


def report_pods(space):
    """Makes the pods ready, as a kubelet would, on a cluster without nodes."""
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    for pod in eventually(lambda: pods(space)):
        if pod["status"]["phase"] != "Running":
            with suppress(ApiError):  # A rollout may have replaced it.
                space.kube.client.patch(space.ref("Pod", pod["metadata"]["name"]), {"status": ready}, "status")


def restore(kube, *cases):
    """Builds the cases as the Go operator leaves them."""
    path = f"{kube.cluster.kubectl.parent}{os.pathsep}{os.environ['PATH']}"
    env = {"KUBECONFIG": str(kube.cluster.kubeconfig), "KUBECACHEDIR": str(kube.cluster.directory / "kubectl-cache")}
    command = [sys.executable, ALL_CASES / "restore", *cases]
    subprocess.run(command, env=os.environ | env | {"PATH": path}, check=True, stdout=subprocess.DEVNULL)


def install(kube, **options):
    """Installs the operator where no pod runs, and returns a kubeconfig for its account."""
    options = {"image": "operator:test", "wait": False, "name": "feast-ansible-operator", **options}
    call("featurestore_operator", kubeconfig=kube.cluster.kubeconfig, **options)
    token = kube.token(DISCOVERY, options["name"], acts_in=options.get("watch_namespaces", ["default"])[0])
    path = kube.cluster.directory / f"kubeconfig-{options['name']}"
    credentials.write_kubeconfig(path, server=kube.cluster.server, ca_cert=kube.cluster.ca_cert, token=token)
    return path
