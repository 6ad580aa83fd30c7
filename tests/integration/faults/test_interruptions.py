"""A run that is stopped after any one of its writes leaves what the next run can finish or remove."""

import pytest

from tests.support.manifests import NO_AUTH, REDIS, SHARED_STORES, secret, services, store
from tests.support.proxy import stopped
from tests.support.samples import cuts
from tests.support.snapshots import claim_uids, settle, snapshot, without_claims

ON_CLAIM = {"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/data/offline"}}}}
# The edit changes the configuration, adds and prunes children, and takes away the cluster binding.
BEFORE = (secret(), store(services(offlineStore=ON_CLAIM, onlineStore=REDIS)))
AFTER = (secret(), store(SHARED_STORES, NO_AUTH, services(scaling={"autoscaling": {"maxReplicas": 2}})))
THEN = ("deploy", "remove")


@pytest.fixture(scope="module")
def clean(kube):
    """What each spec gives with no history."""

    def deployed(documents):
        space = kube.new_namespace()
        space.deploy(*documents)
        found = snapshot(space)
        space.remove()
        return found

    return {"before": deployed(BEFORE), "after": deployed(AFTER)}


def assert_removes(space):
    claims = claim_uids(space)
    space.remove()
    assert without_claims(snapshot(space)) == {}
    assert claim_uids(space) == claims


@pytest.mark.parametrize("then", THEN)
def test_a_first_deploy(kube, proxy, clean, then):
    for writes in cuts(then, THEN):
        space = kube.new_namespace()
        cut = stopped(proxy, writes, lambda space=space, **options: space.deploy(*BEFORE, **options))
        if then == "deploy":
            claims = claim_uids(space)
            space.deploy(*BEFORE)
            assert snapshot(space) == clean["before"], writes
            assert claims.items() <= claim_uids(space).items()
        else:
            assert_removes(space)
        if not cut:
            break
    assert proxy.writes >= 12


@pytest.mark.parametrize("then", THEN)
def test_an_edit(space, proxy, clean, then):
    space.deploy(*BEFORE)
    settle(space)
    claims = claim_uids(space)
    for writes in cuts(then, THEN):
        cut = stopped(proxy, writes, lambda **options: space.deploy(*AFTER, **options))
        if then == "deploy":
            space.deploy(*AFTER)
            assert without_claims(snapshot(space)) == clean["after"], writes
        else:
            assert_removes(space)
        space.deploy(*BEFORE)
        assert claim_uids(space) == claims
        if not cut:
            break
    assert proxy.writes >= 7
    assert snapshot(space) == clean["before"]


@pytest.mark.parametrize("then", THEN)
def test_a_removal(space, proxy, clean, then):
    space.deploy(*BEFORE)
    settle(space)
    claims = claim_uids(space)
    for writes in cuts(then, THEN):
        cut = stopped(proxy, writes, space.remove)
        if then == "remove":
            assert_removes(space)
        space.deploy(*BEFORE)
        if then == "deploy":
            assert snapshot(space) == clean["before"], writes
        assert claim_uids(space) == claims
        if not cut:
            break
    assert proxy.writes >= 10
