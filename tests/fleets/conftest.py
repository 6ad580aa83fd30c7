import pytest

from tests.integration.conftest import kube, space  # noqa: F401 - These are fixtures.
from tests.support.kubelet import playing_kubelet


@pytest.fixture
def kubelet(space):  # noqa: F811
    with playing_kubelet(space) as running:
        yield running
