import pytest

from tests.support.cluster import running
from tests.support.modes import MODES
from tests.support.resources import OUR_CRD


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    """A cluster with our CRD and no nodes. An operator acts on all that it finds, so each file has its own."""
    with running(tmp_path_factory.mktemp("cluster"), OUR_CRD) as cluster:
        yield cluster


@pytest.fixture
def space(kube):
    return kube.new_namespace()


@pytest.fixture(params=MODES)
def mode(request, space):
    """The test's namespace, in direct mode and then in operator mode."""
    return MODES[request.param](space)
