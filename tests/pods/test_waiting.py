"""Rollouts that will not finish, and what the wait says of each. No Feast server gets as far as starting."""

import re

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils import _clock
from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from tests.support import backends
from tests.support.backends import GIT_TOKEN, GIT_URL
from tests.support.manifests import NO_AUTH, secret, services, store
from tests.support.modules import leaks
from tests.support.pods import MISSING_IMAGE, until

NON_ROOT = services(securityContext={"runAsUser": 1001})
TOKEN = {"envFrom": [{"secretRef": {"name": "token"}}]}


def git(**fields):
    return {"feastProjectDir": {"git": {"url": GIT_URL, **fields}}}


def limited(memory):
    return services(onlineStore={"server": {"resources": {"limits": {"memory": memory}}}})


DOOMED = {
    "image": (
        [NON_ROOT, services(initImage=MISSING_IMAGE)],
        rf'pod feast-image-\S+, init container "feast-init", cannot pull its image .*{MISSING_IMAGE}',
    ),
    "env": (
        [git(envFrom=[{"configMapRef": {"name": "absent"}}])],
        r'pod feast-env-\S+, init container "feast-init", cannot be set up \(configmap "absent" not found\)',
    ),
    "memory": (
        [limited("40Mi")],
        r'pod feast-memory-\S+, init container "feast-init", ran out of memory \(OOMKilled\); raise',
    ),
    "ref": (
        [git(ref="no-such-branch")],
        r'pod feast-ref-\S+, init container "feast-init", keeps failing with exit code 1; its log ends:\n'
        r".*fatal: couldn't find remote ref no-such-branch",
    ),
    "leak": ([git(ref="${TOKEN}", **TOKEN)], r"couldn't find remote ref \*\*\*"),
    "policy": (
        [services(securityContext={"runAsUser": 0})],
        r'its pods are refused: pods "feast-policy-\S+" is forbidden: violates PodSecurity "restricted',
    ),
    "quota": ([limited("2Ti")], r"its pods are refused: .*exceeded quota: memory"),
}


@pytest.fixture(scope="module")
def doomed(shared_space):
    """One run with every store, so that their waits overlap."""
    backends.start(shared_space, *backends.git(), secret("token", TOKEN=GIT_TOKEN))
    # The range gives the other stores the limit that the quota insists on.
    limits = [{"type": "Container", "default": {"memory": "1Gi"}, "defaultRequest": {"memory": "1Mi"}}]
    shared_space.create(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "memory"}, "spec": {"limits": limits}}
    )
    shared_space.kubectl("create", "quota", "memory", "--hard=limits.memory=1Ti")
    until(lambda: shared_space.kubectl("get", "quota", "memory", "--output=jsonpath={.status.used}"))
    stores = [store(NO_AUTH, *patches, name=name) for name, (patches, _message) in DOOMED.items()]
    lines = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_clock, "_REPORT_EVERY", 0)
        result = shared_space.roll_out(*stores, fails=True, progress=lines.append)
    shared_space.kubectl("delete", "deployments", "--all", "--wait=false")
    return result | {"progress": lines}


@pytest.mark.parametrize("name", DOOMED)
def test_the_wait_ends_before_its_time_out_and_names_the_cause(doomed, name):
    entry = next(entry for entry in doomed["stores"] if entry["name"] == name)

    assert re.search(f"Deployment feast-{name} cannot become ready: .*{DOOMED[name][1]}", entry["error"], re.DOTALL)
    assert entry["status"]["phase"] == "Pending"
    assert not leaks(str(doomed))


def test_a_long_wait_shows_progress(doomed):
    assert any(re.match(r"\d+ s: FeatureStore \S+ is waiting for Deployment", line) for line in doomed["progress"])


def test_a_time_out_names_the_unbound_claim(space):
    claim = {"create": {"storageClassName": "absent"}, "mountPath": "/data"}
    manifest = store(NO_AUTH, services(onlineStore={"persistence": {"file": {"pvc": claim}}}))
    space.deploy(manifest)
    until(lambda: any(dig(it, "status", "conditions") for it in space.pods().values()))

    message = space.roll_out(manifest, wait_timeout=1, fails=True)["msg"]

    assert "not ready after 1 s" in message
    assert "claim feast-demo-online is not bound; check its storage class" in message
    assert "has no node" in message
    assert "has no node" in space.job("plan", fails=True)["msg"]
