"""When the operator's watcher asks for a run."""

from dataclasses import replace

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import Shard
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from ansible_collections.feastops.k8s.plugins.module_utils._live import conditions
from ansible_collections.feastops.k8s.plugins.module_utils._live.conditions import Readiness, Rollout
from ansible_collections.feastops.k8s.plugins.module_utils._live.pods import Stall
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity
from feast_operator.mirror import Change
from feast_operator.schedule import Occasion, Outcome, Schedule
from feast_operator.sdk import Calls
from feast_operator.summaries import MOST_SOURCES, Child, Job, Resource
from feast_operator.watcher import Watcher, has_drifted
from tests.support.manifests import SHARED_STORES, services, store

STORE = Identity("demo", "ml")
CHILD = Child(STORE, uid="1", digest="a", fields=10, deleting=False, balancer=None, rollout=None)


RESOURCE = Resource("1", True, False, False, True, "Pending", ["feast-demo"], [], 0, False, False, frozenset(), ())
LEDGER = Ref("ConfigMap", "ml", "feast-demo-release")
NEW = replace(RESOURCE, phase=None, current=False, deployments=[])


class Timeline:
    """A watcher with one store, and a clock that moves only when asked."""

    def __init__(self, resource=RESOURCE, *, leading=True):
        self.now, self.watcher = 0.0, Watcher(None, Shard(), "discovery", 1)
        self.watcher.schedule, self.watcher.leading = Schedule(lambda: self.now), leading
        self.watcher.stores |= {STORE: resource} if resource else {}
        self.calls = Calls(self.watcher, has_selector=False)

    def after(self, seconds):
        self.now += seconds
        return dict(self.watcher.schedule.enqueue()).get(STORE, [])

    def run(self):
        assert self.watcher.schedule.start(quick=False) == [STORE]
        self.watcher.end_run({STORE: Outcome()}, crashed=False)

    def change(self, new, store=STORE):
        ref = Ref("FeatureStore", store.namespace, store.name)
        self.watcher._on_store(Change(ref, self.watcher.stores.get(store), new, False))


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


def test_a_standby_runs_nothing_until_its_sdk_calls():
    it = Timeline(leading=False)
    it.change(replace(RESOURCE, inputs="2", current=False))
    it.watcher._on_child(Change(Ref("Service", "ml", "feast-demo-online"), CHILD, None, False))
    assert it.after(100) == []
    it.calls.on_call(Identity("another", "ml"))
    assert (it.after(0), it.after(1)) == ([], [Occasion.NEW])  # The first store of a burst must not go alone.


def test_a_new_store_waits_for_its_finalizer():
    it = Timeline(None)
    it.change(replace(RESOURCE, has_finalizer=False))
    it.watcher._on_child(Change(Ref("Service", "ml", "feast-demo-online"), CHILD, None, False))
    assert it.after(1) == []
    it.change(RESOURCE)
    assert it.after(1) == [Occasion.NEW]


@pytest.mark.parametrize("namespaces", [1, 10, 30])
def test_a_burst_whose_finalizers_come_one_by_one_leaves_the_quick_run_to_an_edit(namespaces):
    it, burst = Timeline(), [Identity(f"new-{number}", f"team-{number % namespaces}") for number in range(30)]
    for new in burst:
        it.change(replace(NEW, has_finalizer=False), new)
    for new in burst:
        it.change(NEW, new)
        it.after(1)
        assert it.watcher.start_run(quick=True) == []
        assert it.watcher.start_run(quick=False) == [new]
    it.change(replace(RESOURCE, inputs="2"))
    it.after(1)
    assert it.watcher.start_run(quick=True) == [STORE]


def test_a_single_new_store_gets_the_quick_run_beside_another_namespaces_burst():
    it = Timeline(None)
    for new in (*(Identity(f"new-{number}", "team") for number in range(30)), STORE):
        it.change(NEW, new)
    it.after(1)
    assert it.watcher.start_run(quick=True) == [STORE]


@pytest.mark.parametrize("known", [None, replace(NEW, has_finalizer=False)])
def test_a_call_that_overtakes_the_news_of_a_finalizer_costs_no_run_of_its_own(known):
    it = Timeline(known)
    it.calls.on_call(STORE)
    assert it.after(1) == []
    it.change(NEW)
    assert it.after(0.5) == [Occasion.NEW]
    it.run()
    assert it.after(100) == []


def test_the_sdks_echo_of_an_edit_costs_no_second_run_and_its_resync_does():
    it = Timeline()
    it.calls.on_call(STORE)
    assert it.after(1) == [Occasion.RESYNC]
    it.run()
    it.change(replace(RESOURCE, inputs="2"))
    assert it.after(100) == [Occasion.EDITED]
    it.run()
    it.calls.on_call(STORE)
    assert it.after(100) == []
    it.calls.on_call(STORE)
    assert it.after(1) == [Occasion.RESYNC]


@pytest.mark.parametrize(("namespace", "runs"), [("", 1), ("discovery", 1), ("tenant", 0)])
def test_only_what_stores_really_share_gives_them_all_a_run(namespace, runs):
    it = Timeline()
    it.watcher._on_child(Change(Ref("ConfigMap", namespace, "any"), replace(CHILD, store=None), None, False))
    assert len(it.after(1)) == runs


def test_only_so_many_objects_of_one_store_are_followed():
    names = [{"secretRef": {"name": f"secret-{number}"}} for number in range(3 * MOST_SOURCES)]
    spec = {"extensions": {"restartOnChange": True}}, services(onlineStore={"server": {"envFrom": names}})
    assert len(Resource.of(store(*spec, namespace="ml", generation=1)).sources) == MOST_SOURCES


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
    rollout = conditions.of_readiness(Readiness.of(["feast-demo"], [told], []))
    timeline = Timeline(replace(RESOURCE, rollout=rollout, ready=told.ready))

    timeline.watcher._on_child(Change(Ref("Deployment", "ml", "feast-demo"), CHILD, replace(CHILD, rollout=now), False))

    assert timeline.after(1) == soon
    if not soon:
        assert timeline.after(60) == later


RUNNING, ENDED = Job(STORE, has_ended=False), Job(STORE, has_ended=True)


@pytest.mark.parametrize(
    ("name", "old", "new", "reasons"),
    [
        ("release", None, RUNNING, []),
        ("release", RUNNING, ENDED, [Occasion.RELEASE_JOB]),
        ("release", RUNNING, None, [Occasion.RELEASE_JOB]),
        ("release", ENDED, ENDED, []),
        ("release", ENDED, None, []),
        ("resolve-1", ENDED, None, [Occasion.POLL]),
        ("backup-1", replace(RUNNING, is_backup=True), replace(ENDED, is_backup=True), [Occasion.BACKUP_JOB]),
        ("backup-1", replace(ENDED, is_backup=True), None, []),
    ],
)
def test_the_end_of_a_releases_or_a_backups_job_starts_the_next_run(name, old, new, reasons):
    timeline = Timeline()

    timeline.watcher._on_job(Change(Ref("Job", "ml", f"feast-demo-{name}"), old, new, False))

    assert timeline.after(1) == reasons


@pytest.mark.parametrize(("now", "asks"), [(ROLLING, False), (FINISHED, True), (STUCK, True)])
def test_a_release_that_waits_for_pods_gets_a_run_when_they_are_ready_or_stuck(now, asks):
    timeline = Timeline(replace(RESOURCE, deployments=[], releasing=True))
    timeline.watcher._on_child(Change(LEDGER, None, replace(CHILD, step="roll"), False))

    timeline.watcher._on_child(Change(Ref("Deployment", "ml", "feast-demo"), CHILD, replace(CHILD, rollout=now), False))

    assert timeline.after(1) == [Occasion.RELEASE_PODS] * asks


def test_a_release_that_waits_for_its_turn_gets_a_run_when_another_has_ended():
    timeline, other = Timeline(replace(RESOURCE, deployments=[], queued=True)), Identity("other", "ml")
    ledger, under_way = LEDGER._replace(name="feast-other-release"), replace(CHILD, store=other, step="apply")
    timeline.watcher.stores[other] = replace(RESOURCE, deployments=[])

    def reasons():
        list(timeline.watcher.enqueue())
        return timeline.after(1)

    timeline.watcher._on_child(Change(ledger, None, under_way, False))
    assert reasons() == []
    timeline.watcher._on_child(Change(ledger, under_way, replace(under_way, step=""), False))
    assert reasons() == [Occasion.RELEASE_TURN]
