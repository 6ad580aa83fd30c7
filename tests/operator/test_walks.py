"""However a store got where it is, the next run leaves what a fresh deploy would. In both modes, with extensions."""

import itertools
import random
import re

import pytest

from tests.support import samples
from tests.support.manifests import EXTENDED, NO_AUTH, case, secret, services, store
from tests.support.modes import MODES
from tests.support.modules import changes
from tests.support.paths import CASES, PROMETHEUS_RULES, api
from tests.support.proxy import refusing, stopped
from tests.support.snapshots import claim_uids, settle, snapshot, without_claims

ON_CLAIM = services(offlineStore={"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/data/offline"}}}})
# The edit changes the configuration and the pods, adds children, and prunes an Ingress, a policy and a cluster binding.
BEFORE = (secret(), store(ON_CLAIM, *EXTENDED["exposed"]))
AFTER = (secret(), store(NO_AUTH, *EXTENDED["scheduled"], services(scaling={"autoscaling": {"maxReplicas": 2}})))

# These bring a second store, or other documents that would stay and change the next one.
NOT_ALONE = {"own-remote-ref", "own-claim-exists", "own-ca-bundle", "own-v1alpha1"}
RECORDED = sorted({path.stem for path in (CASES / "stores").glob("*.yaml")} - NOT_ALONE)
RANDOM = random.Random(samples.SEED)
SAMPLE = RANDOM.sample(RECORDED, len(RECORDED) if samples.ALL else 6)
# Each extended spec lies between two recorded ones. A walk is shorter than the history that a Deployment keeps.
WALKS = [
    [name for pair in zip(SAMPLE[start : start + 3], RANDOM.sample(sorted(EXTENDED), 3), strict=False) for name in pair]
    for start in range(0, len(SAMPLE), 3)
]


@pytest.fixture(scope="module", autouse=True)
def monitoring(kube):
    kube.install_crds(api("servicemonitor"), PROMETHEUS_RULES)


def documents(name):
    return (secret(), store(*EXTENDED[name])) if name in EXTENDED else case(name)


def state(mode):
    found = without_claims(snapshot(mode.space))
    for port in (
        port for item in found.values() if isinstance(item, dict) for port in item.get("spec", {}).get("ports", ())
    ):
        port["nodePort"] = "nodePort" in port
    return found


def fresh(mode, given):
    other = mode.elsewhere()
    other.deploy(*given)
    return state(other)


@pytest.mark.parametrize(
    ("mode", "walk"),
    [pytest.param(mode, it, id=f"{mode}-{it[0]}") for mode in MODES for it in samples.share(WALKS, mode, MODES)],
    indirect=["mode"],
)
def test_each_spec_after_another_leaves_what_a_fresh_deploy_does(mode, walk):
    for name in walk:
        settle(mode.space)
        claims, foreseen = claim_uids(mode.space), mode.deploy(*documents(name), check=True)

        assert changes(mode.deploy(*documents(name))) == changes(foreseen), name
        assert state(mode) == fresh(mode, documents(name)), name
        assert claim_uids(mode.space).items() >= claims.items()


def test_an_edit_that_is_stopped_after_any_write_is_finished_or_undone(mode, proxy):
    before, after = fresh(mode, BEFORE), fresh(mode, AFTER)
    mode.deploy(*BEFORE)
    settle(mode.space)
    claims = claim_uids(mode.space)
    for writes in samples.cuts(type(mode), MODES.values()):
        cut = stopped(proxy, writes, lambda **options: mode.deploy(*AFTER, **options))
        forth = proxy.writes
        mode.deploy(*AFTER)
        assert state(mode) == after, writes
        # Going back, the run creates kinds that the deployed spec lacks, and never gets to say so.
        cut |= stopped(proxy, writes, lambda **options: mode.deploy(*BEFORE, **options))
        mode.deploy(*AFTER)
        assert state(mode) == after, writes
        mode.deploy(*BEFORE)
        if not cut:
            break
    assert max(forth, proxy.writes) >= 12
    assert (state(mode), claim_uids(mode.space)) == (before, claims)


def test_a_first_deploy_that_is_stopped_after_any_write_can_be_removed(mode, proxy):
    for writes in itertools.count(1, 3):
        place = mode.elsewhere()
        cut = stopped(proxy, writes, lambda place=place, **options: place.deploy(*BEFORE, **options))
        claims = claim_uids(place.space)
        place.remove()
        assert (state(place), claim_uids(place.space)) == ({}, claims), writes
        if not cut:
            break
    assert writes > 12


def test_an_edit_with_any_one_write_refused_says_so_and_is_finished_by_the_next_run(mode, proxy):
    after = fresh(mode, AFTER)
    mode.deploy(*BEFORE)
    deployed = {key: mode.status()[key] for key in ("applied", "serviceHostnames", "externalAddresses")}
    mode.deploy(*AFTER, **proxy.options)
    own = (it for it in proxy.stored if not re.search("/(events|status|feast-demo-state)$|-config-|-runtime-", it.path))
    writes = sorted({(request.method, request.path) for request in own})
    assert len(writes) > 10

    for write in samples.share(writes, type(mode), MODES.values()):
        mode.deploy(*BEFORE)
        proxy.inject(refusing(*write))
        assert "injected trouble" in mode.deploy(*AFTER, fails=True, **proxy.options)["msg"]
        assert mode.status()["phase"] == "Failed", write
        assert deployed.items() <= mode.status().items(), write
        mode.deploy(*AFTER)
        assert state(mode) == after, write
