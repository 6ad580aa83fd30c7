"""These tests need a cluster that runs pods. `make test-pods` starts one, and runs them against it."""

import os

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._live import pods
from lab import cache, clusters
from lab.node import images
from tests.support.cluster import DISCOVERY
from tests.support.paths import api
from tests.support.pods import PodSpace, lab_cluster
from tests.support.resources import OUR_CRD


@pytest.fixture(scope="session", autouse=True)
def _short_patience():
    """The missing image's registry refuses connections, which a run would otherwise give minutes to pass."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pods, "LONG_PATIENCE", 5)
        yield


@pytest.fixture(scope="session")
def kube():
    if os.environ.get("LAB_CLUSTER") not in ("node", "kind"):
        pytest.fail("no cluster that runs pods is in reach; run `make test-pods`", pytrace=False)
    kube = lab_cluster()
    with cache.lock("pod-tests"):
        if os.environ["LAB_CLUSTER"] == "kind":
            clusters.load(kube.cluster.directory, images.services_archive())
        # The demo makes it otherwise, and a store that is running then would gain a discovery entry.
        kube.kubectl("apply", "-f-", given={"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": DISCOVERY}})
        kube.install_crds(api("servicemonitor"), OUR_CRD)
    with kube.client:
        yield kube


@pytest.fixture
def space(kube):
    with PodSpace.new(kube) as space:
        yield space


@pytest.fixture(scope="module")
def shared_space(kube):
    """For a store that a file's tests share, as each start of Feast costs seconds."""
    with PodSpace.new(kube) as space:
        yield space
