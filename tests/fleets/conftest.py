import pytest

from ansible_collections.feastops.k8s.plugins.module_utils import _clock
from tests.integration.conftest import kube, space  # noqa: F401 - These are fixtures.
from tests.support.kubelet import playing_kubelet


@pytest.fixture
def kubelet(space):  # noqa: F811
    with playing_kubelet(space):
        yield


@pytest.fixture(autouse=True)
def _eager_waits(monkeypatch):
    """Pods are ready within a moment here, and each wave would otherwise sleep well past that."""
    monkeypatch.setattr(_clock, "_LONGEST_PAUSE", 0.125)
