import pytest

from tests.support.cluster import running
from tests.support.manifests import store


@pytest.fixture(scope="session")
def kube(tmp_path_factory):
    """A bare cluster, shared by the tests of one worker. It has every controller, and no nodes."""
    with running(tmp_path_factory.mktemp("cluster")) as cluster:
        # The first store also makes what all stores share. No test's result may depend on its being the first.
        cluster.new_namespace().deploy(store())
        yield cluster


@pytest.fixture
def space(kube):
    return kube.new_namespace()
