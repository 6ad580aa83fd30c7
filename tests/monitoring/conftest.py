"""Stores under a real Prometheus and kube-state-metrics, on a cluster with no nodes."""

import pytest

from tests.fleets.conftest import _eager_waits  # noqa: F401 - This is a fixture.
from tests.releases.conftest import kubelet, site, space  # noqa: F401 - These are fixtures.
from tests.support.cluster import running
from tests.support.paths import PROMETHEUS_RULES, api


@pytest.fixture(scope="session")
def kube(tmp_path_factory):
    # That controller would delete the pods after a minute, as their node does not exist.
    crds = api("servicemonitor"), PROMETHEUS_RULES
    with running(tmp_path_factory.mktemp("cluster"), *crds, controllers="*,-podgc") as cluster:
        yield cluster
