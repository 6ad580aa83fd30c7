from contextlib import ExitStack

import pytest

from lab import operator_process
from tests.support.cluster import running
from tests.support.modes import MODES
from tests.support.resources import OUR_CRD, install
from tests.support.samples import in_turn


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    """A cluster with our CRD and no nodes. An operator acts on all that it finds, so each file has its own."""
    with running(tmp_path_factory.mktemp("cluster"), OUR_CRD) as cluster:
        yield cluster


@pytest.fixture
def space(kube):
    return kube.new_namespace()


@pytest.fixture(params=in_turn("mode", MODES))
def mode(request, space):
    """The test's namespace, in direct mode or in operator mode."""
    return MODES[request.param](space)


@pytest.fixture(scope="module")
def account(kube):
    return install(kube)


@pytest.fixture
def start(account, space, tmp_path):
    """Starts an operator for the test's namespace."""
    with ExitStack() as stack:

        def start(account=account, arguments=(), **env):
            stack.close()
            log, env = tmp_path / "operator.log", {"WATCH_NAMESPACE": space.name, **env}
            stack.callback(lambda: print(log.read_text()[-6000:]))
            running = operator_process.start(account, log, "--reconcile-period=10h", *arguments, env=env)
            return stack.enter_context(running)

        yield start
