"""Releases under the real operator runtime, with the operator's own account. The resync is hours away.

They show that a push, a Job's end and a crash each start a run. tests/releases has what those runs do.
"""

import os
import signal
from contextlib import ExitStack, suppress

import pytest

from lab import operator_process
from tests.support import releases, tokens
from tests.support.features import check, view
from tests.support.manifests import extensions
from tests.support.modules import call, leaks
from tests.support.pods import until
from tests.support.releases import RATE, STATS, commits, definitions, push, released, views
from tests.support.resources import edit, events, install, status

pytestmark = tokens.needs_node

INSTALLATION = "releasing"


class Operator:
    def __init__(self, space, account, folder):
        self.space, self.account, self.folder, self.stack, self.starts = space, account, folder, ExitStack(), 0

    def start(self):
        self.stack.close()
        self.starts += 1
        log, env = self.folder / f"{self.starts}.log", {"WATCH_NAMESPACE": self.space.name}
        self.running = self.stack.enter_context(
            operator_process.start(self.account, log, "--reconcile-period=10h", env=env)
        )

    def kill_at(self, name):
        until(lambda: status(self.space).get("release", {}).get("step") == name, pause=0.2)
        for pid in self.running.pids():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.start()


@pytest.fixture(scope="module")
def operator(kube, shared_space, tmp_path_factory):
    """It runs one store, whose first release has ended."""
    space = shared_space
    releases.start_backends(space)
    first = push(space, view(), view("old"))
    account = install(kube, name=INSTALLATION, watch_namespaces=[space.name])
    operator = Operator(space, account, tmp_path_factory.mktemp("operator"))
    try:
        with operator.stack:
            operator.start()
            space.create(released(pollInterval="20s", checks=[check(RATE)], allowDeletion=["old"]))
            ending(space, first, "Released")
            space.start_client()
            until(space.conv_rate)
            yield operator
    finally:
        call("featurestore_operator", kubeconfig=kube.cluster.kubeconfig, name=INSTALLATION, state="absent")


@pytest.fixture
def space(shared_space, operator):
    with shared_space.losing_no_request():
        yield shared_space
    logs = [path.read_text() for path in operator.folder.glob("*.log")]
    assert not leaks(str([status(shared_space), events(shared_space), logs]))


def ending(space, commit, phase):
    """The status, once the release of that commit has ended, which must be in that phase."""

    def ended():
        found = status(space)
        release = found.get("release", {})
        return release.get("commit") == commit and release["phase"] != "Releasing" and found

    found = until(ended)
    assert found["release"]["phase"] == phase, found["release"]
    return found


def jobs_started(space):
    """Count the pods that Jobs for the steps of releases have had."""
    fields = "involvedObject.name=feast-demo-release,reason=SuccessfulCreate"
    return len(space.kube.client.list("Event", space.name, fields=fields))


def test_a_push_is_released_though_the_operator_is_killed_at_each_step(space, operator):
    before, commit = jobs_started(space), push(space, view(), view("fresh"))

    for name in ("apply", "roll", "delete"):
        operator.kill_at(name)

    assert ending(space, commit, "Released")["phase"] == "Ready"
    assert (views(space), commits(space), jobs_started(space)) == ([STATS, "fresh"], [commit], before + 2)
    assert space.value("fresh:conv_rate") == 0.75


def test_servers_that_crash_are_rolled_back_with_their_definitions(space, operator):
    until(lambda: status(space)["release"]["phase"] != "Releasing")
    before, pods = definitions(space), set(space.pods())
    crashing = {"spec": {"containers": [{"name": "online", "command": ["false"]}]}}
    edit(space, **extensions(podPatch=crashing))
    commit = push(space, view(), view("old"), view("fresh"), view("extra"))

    operator.kill_at("undo")

    assert 'container "online", keeps failing' in ending(space, commit, "Failed")["release"]["message"]
    assert (definitions(space), set(space.pods())) == (before, pods)
