"""The changelog's steps from 1.1.0, on a store with databases, while a client in another namespace asks steadily."""

from contextlib import ExitStack

import pytest

from lab import operator_process
from lab.node.images import FEAST
from tests.support import releases, tokens
from tests.support.features import view
from tests.support.manifests import extensions
from tests.support.modules import call
from tests.support.pods import PATIENCE, QUESTION, PodSpace, container, pod, until
from tests.support.releases import RATE, plain, push, released
from tests.support.resources import install, overall, status
from tests.support.samples import in_turn
from tests.support.versions import Released

pytestmark = tokens.needs_node

INSTALLATION = "upgrading"


class Playbook:
    def __init__(self, space, earlier, _stack):
        self.space, self.earlier = space, earlier

    def deploy_earlier(self, manifest):
        self.earlier.deploy(self.space, manifest, wait=True, wait_timeout=PATIENCE)

    def run(self, manifest):
        return self.space.roll_out(manifest)["stores"][0]["status"]

    def upgrade(self, manifest):
        return self.space.roll_out(manifest, upgrade=True)["stores"][0]["status"]


class Operator:
    """Both versions run under the real runtime, one after the other."""

    def __init__(self, space, earlier, stack):
        self.space, self.earlier = space, earlier
        self._account = install(space.kube, name=INSTALLATION, watch_namespaces=[space.name])
        removal = {"kubeconfig": space.kube.cluster.kubeconfig, "name": INSTALLATION, "state": "absent"}
        stack.callback(call, "featurestore_operator", **removal)
        self._running = stack.enter_context(ExitStack())

    def deploy_earlier(self, manifest):
        self._start("earlier.log", root=self.earlier.root)
        self._apply(manifest, lambda found: found.get("phase") == "Ready")
        self._running.close()
        self._start("new.log")

    def run(self, manifest):
        return self._apply(manifest, lambda found: found.get("pendingUpgrade") and found["phase"] == "Ready")

    def upgrade(self, manifest):
        self.space.kubectl("annotate", "featurestore", "demo", "feast.dev/upgrade=1")
        return self._apply(manifest, lambda found: "pendingUpgrade" not in found and found["phase"] == "Ready")

    def _start(self, log, **options):
        log, env = self.earlier.root.parent / log, {"WATCH_NAMESPACE": self.space.name}
        self._running.enter_context(operator_process.start(self._account, log, env=env, **options))

    def _apply(self, manifest, is_reached):
        self.space.kubectl("apply", "-f-", given=manifest)
        return until(lambda: overall(self.space) and is_reached(found := status(self.space)) and found)


@pytest.mark.parametrize("mode", in_turn("mode", [Playbook, Operator]))
@pytest.mark.parametrize("made", in_turn("made", [plain, released]))
def test_no_value_and_no_request_is_lost_and_strangers_are_refused_afterwards(kube, space, tmp_path, mode, made):
    releases.start_backends(space)
    push(space, view())
    host, earlier = f"feast-demo-online.{space.name}", Released.install("1.1.0", tmp_path)
    with ExitStack() as stack:
        runs, checkout = mode(space, earlier, stack), stack.enter_context(PodSpace.new(kube))
        runs.deploy_earlier(made())
        space.kubectl("exec", "deploy/feast-demo", "--", "feast", "materialize", "2025-01-01", "2025-03-01")
        checkout.start(pod("client", container("client", FEAST, "sleep", "infinity")))
        assert checkout.value(RATE, f"http://{host}") == 0.75
        pods, with_access = set(space.pods()), made(extensions(access={"readers": [{"namespace": checkout.name}]}))

        with checkout.losing_no_request(host=host):
            assert runs.run(made())["pendingUpgrade"]
            assert runs.run(with_access)["pendingUpgrade"]
            assert set(space.pods()) == pods

            upgraded = runs.upgrade(with_access)
            until(lambda: pods.isdisjoint(space.names("Pod")))

        assert (upgraded["release"]["phase"], upgraded["feastVersion"]) == ("Released", "0.69.0")
        assert checkout.value(RATE, f"http://{host}") == 0.75
        stranger = stack.enter_context(PodSpace.new(kube))
        stranger.start(pod("client", container("client", FEAST, "sleep", "infinity")))
        assert stranger.request(f"http://{host}/get-online-features", QUESTION)[0] == 403
