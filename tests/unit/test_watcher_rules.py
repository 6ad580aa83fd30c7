"""When the operator's watcher asks for a run."""

from dataclasses import replace

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._install.shard import Shard
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from ansible_collections.feastops.k8s.plugins.module_utils._live import conditions
from ansible_collections.feastops.k8s.plugins.module_utils._live.pods import Stall
from ansible_collections.feastops.k8s.plugins.module_utils._live.readiness import Readiness, Rollout
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity
from feast_operator.children import Child, ReleaseJob, has_drifted
from feast_operator.mirror import Change
from feast_operator.schedule import Occasion, Schedule
from feast_operator.stores import Resource
from feast_operator.watcher import Watcher
from tests.support.manifests import SHARED_STORES, services, store

STORE = Identity("demo", "ml")
CHILD = Child(STORE, uid="1", digest="a", fields=10, deleting=False, balancer=None, rollout=None)


class Timeline:
    """A schedule on the leader, with a clock that moves only when asked."""

    def __init__(self, *, leading=True):
        self.now = 0.0
        self.schedule = Schedule(lambda: self.now)
        if leading:
            self.run()

    def run(self, own_doing=(), *, retrying=False):
        pause = self.schedule.run_started(STORE)
        if retrying:
            self.schedule.run_retries(STORE)
        self.schedule.run_ended(STORE, own_doing, retrying=retrying)
        return pause

    def after(self, seconds, *, coming=False):
        self.now += seconds
        return dict(self.schedule.due(lambda _store: coming)).get(STORE, [])


@pytest.mark.parametrize(
    ("new", "after_gap", "drifted"),
    [
        (None, False, True),
        (replace(CHILD, fields=9), False, True),
        (replace(CHILD, fields=9, digest=""), False, True),
        (replace(CHILD, deleting=True), False, True),
        (replace(CHILD, balancer={"ingress": [{"ip": "192.0.2.1"}]}), False, True),
        (replace(CHILD, uid="2"), True, True),
        (replace(CHILD, digest="b"), True, True),
        (replace(CHILD, fields=9, digest="b"), False, False),
        (replace(CHILD, fields=11), False, False),
    ],
)
def test_drift_is_told_from_our_own_writes(new, after_gap, drifted):
    assert has_drifted(Change(Ref("Service", "ml", "feast-demo-online"), CHILD, new, after_gap)) is drifted


def test_a_burst_costs_one_run_and_a_run_that_starts_settles_it():
    it = Timeline()
    it.schedule.want(STORE, "a")
    it.schedule.want(STORE, "b")
    assert it.after(0) == []
    assert it.after(1) == ["a", "b"]
    it.schedule.want(STORE, "c")
    assert it.after(1) == []
    it.run()
    assert it.after(100) == []


def test_what_happens_during_a_run_waits_for_its_end_unless_the_run_did_it():
    it = Timeline()
    it.schedule.run_started(STORE)
    it.schedule.want(STORE, "pruned")
    it.schedule.want(STORE, "edited")
    assert it.after(1) == []
    it.schedule.run_ended(STORE, {"pruned", "pruned, and seen late"}, retrying=False)
    it.schedule.want(STORE, "pruned, and seen late")
    assert it.after(1) == ["edited"]


def test_a_standby_or_a_store_with_a_run_coming_asks_only_when_urgent():
    for it, coming in ((Timeline(leading=False), False), (Timeline(), True)):
        it.schedule.want(STORE, "a")
        it.schedule.want(STORE, "b", urgent=True)
        assert it.after(1, coming=coming) == ["b"]


def test_a_request_that_fails_is_made_again():
    it = Timeline()
    it.schedule.want(STORE, "a")
    it.schedule.asking_failed(STORE, it.after(1))
    assert it.after(5) == ["a"]


def test_retries_slow_down_and_start_anew_after_a_success():
    it = Timeline()
    assert [it.run(retrying=True) for _ in range(8)] == [5, 10, 20, 40, 80, 160, 300, 300]
    it.run()
    assert it.run(retrying=True) == 5


def test_everything_whose_absence_fails_a_store_without_a_retry_is_followed():
    target = services(registry={"local": None, "remote": {"feastRef": {"name": "hub", "namespace": "shared"}}})
    item = store(
        SHARED_STORES, target, {"extensions": {"serviceAccount": {"name": "team"}}}, namespace="ml", generation=1
    )
    assert {(it.kind, it.namespace, it.name, it.metadata_only) for it in Resource.of(item).sources} >= {
        ("Secret", "ml", "stores", True),
        ("ServiceAccount", "ml", "team", True),
        ("FeatureStore", "shared", "hub", False),
        ("ConfigMap", "shared", "feast-hub-state", False),
    }


ROLLING = Rollout("feast-demo", "demo", finished=False, desired=2, ready=0, has_new_pods=True, stall=None)
STUCK = replace(ROLLING, stall=Stall("ReplicaFailure", "its pods are refused"))
FINISHED = replace(ROLLING, finished=True, ready=2)
RESOURCE = Resource(False, True, ["feast-demo"], [], 0, False, False, frozenset(), {})


@pytest.mark.parametrize(
    ("told", "now", "soon", "later"),
    [
        (ROLLING, ROLLING, [], []),
        (STUCK, STUCK, [], []),
        (ROLLING, FINISHED, [Occasion.ROLLOUT], []),
        (ROLLING, STUCK, [Occasion.ROLLOUT], []),
        (STUCK, ROLLING, [Occasion.ROLLOUT], []),
        (ROLLING, replace(ROLLING, ready=1), [], [Occasion.READY_PODS]),
    ],
)
def test_the_watcher_asks_for_a_run_when_it_would_write_another_status(told, now, soon, later):
    watcher, timeline = Watcher(None, Shard()), Timeline()
    watcher.schedule = timeline.schedule
    rollout = conditions.of_readiness(Readiness.of(["feast-demo"], [told], []))
    watcher.stores[STORE] = replace(RESOURCE, rollout=rollout, ready=told.ready)

    watcher._on_child(Change(Ref("Deployment", "ml", "feast-demo"), CHILD, replace(CHILD, rollout=now), False))

    assert timeline.after(1) == soon
    if not soon:
        assert timeline.after(60) == later


RUNNING, ENDED = ReleaseJob(STORE, has_ended=False), ReleaseJob(STORE, has_ended=True)


@pytest.mark.parametrize(
    ("name", "old", "new", "reasons"),
    [
        ("release", None, RUNNING, []),
        ("release", RUNNING, ENDED, [Occasion.RELEASE_JOB]),
        ("release", RUNNING, None, [Occasion.RELEASE_JOB]),
        ("release", ENDED, ENDED, []),
        ("release", ENDED, None, []),
        ("resolve-1", ENDED, None, [Occasion.POLL]),
    ],
)
def test_the_end_of_a_releases_job_starts_the_next_run(name, old, new, reasons):
    watcher, timeline = Watcher(None, Shard()), Timeline()
    watcher.schedule, watcher.stores[STORE] = timeline.schedule, RESOURCE

    watcher._on_job(Change(Ref("Job", "ml", f"feast-demo-{name}"), old, new, False))

    assert timeline.after(1) == reasons


@pytest.mark.parametrize(("now", "asks"), [(ROLLING, False), (FINISHED, True), (STUCK, True)])
def test_a_release_that_waits_for_pods_gets_a_run_when_they_are_ready_or_stuck(now, asks):
    watcher, timeline = Watcher(None, Shard()), Timeline()
    watcher.schedule = timeline.schedule
    watcher.stores[STORE] = replace(RESOURCE, deployments=[], releasing=True, rolling=True)

    watcher._on_child(Change(Ref("Deployment", "ml", "feast-demo"), CHILD, replace(CHILD, rollout=now), False))

    assert timeline.after(1) == [Occasion.RELEASE_PODS] * asks
