"""Follows stores, their objects and what they are made from, and notes which stores need a run."""

from __future__ import annotations

import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ansible_collections.feastops.k8s.plugins.module_utils import _labels
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.connection import Connection
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.watch import Selection
from ansible_collections.feastops.k8s.plugins.module_utils._data import Object
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import Shard
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import CHILDREN, KINDS, Ref
from ansible_collections.feastops.k8s.plugins.module_utils._live import conditions
from ansible_collections.feastops.k8s.plugins.module_utils._live.conditions import Readiness, Rollout
from ansible_collections.feastops.k8s.plugins.module_utils._live.discovery import mlflow_addresses
from ansible_collections.feastops.k8s.plugins.module_utils._live.pods import PodState
from ansible_collections.feastops.k8s.plugins.module_utils._spec.references import TRUSTED_BUNDLE
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from .mirror import Change, Mirror, Sources, Summary
from .schedule import DEBOUNCE, Occasion, Outcome, Places, Reason, Schedule, Urgency, changed
from .summaries import WITH_STATUS, Child, Job, Pod, Resource, source_version

_NEWS_DELAY = 2
# While a rollout lasts, its count of ready pods is worth a run only once it has stopped moving.
_COUNT_DELAY = 60
# Some steps of a release end with no event that we follow: a Job whose pod cannot start, or a lock that expires.
_RELEASE_DELAY = 30
_TURN_PAUSE = 5


class Watcher:
    """Whoever reads or changes its state holds `lock`."""

    def __init__(self, connection: Connection, shard: Shard, discovery_namespace: str, max_releases: int) -> None:
        self._connection, self._shard, self._discovery_namespace = connection, shard, discovery_namespace
        self.lock = threading.Lock()
        self.schedule = Schedule(time.monotonic)
        self.places = Places(max_releases, time.monotonic)
        self.stores: dict[Identity, Resource] = {}
        self.sources = Sources(connection, self.lock, self._want)
        self.leading = False
        """Until we lead, no store is given a run."""
        self.listeners: list[Callable[[Identity, Resource | None, Resource | None], None]] = []
        """Each is told of every change to a custom resource, with what it was and what it is."""
        self._rollouts: dict[Identity, dict[Ref, Rollout]] = defaultdict(dict)
        self._pods: dict[Identity, dict[Ref, PodState]] = defaultdict(dict)
        self._steps: dict[Identity, str] = {}
        self._mirrors: list[Mirror[Any]] = []

    def start(self) -> None:
        self.sources.start()
        ours, shard = _labels.query(_labels.MANAGED), self._shard
        for kind in CHILDREN:
            for scope in shard.scopes if KINDS[kind].namespaced else ("",):
                selection = Selection(kind, scope, ours, metadata_only=kind not in WITH_STATUS)
                self._follow(selection, Child.of, self._on_child)
        for scope in shard.scopes:
            self._follow(Selection("FeatureStore", scope, shard.selector), Resource.of, self._on_store)
            self._follow(Selection("Pod", scope, f"{ours},{_labels.NAME}"), Pod.of, self._on_pod)
            jobs = Selection("Job", scope, f"{ours},{_labels.SERVICE_TYPE} in ({_labels.RELEASE},{_labels.BACKUP})")
            self._follow(jobs, Job.of, self._on_job)
            bundles = Selection("ConfigMap", scope, name=TRUSTED_BUNDLE, metadata_only=True)
            self._follow(bundles, source_version, self._on_bundle)
        self._follow(Selection("MLflow"), lambda item: mlflow_addresses(item) or (), self._on_shared)

    def has_listed(self) -> bool:
        return all(mirror.answered.is_set() for mirror in self._mirrors)

    def lead(self) -> None:
        """Note that we are the leader. If that is news, give every store a run."""
        if self.leading:
            return
        self.leading = True
        for store, resource in sorted(self.stores.items(), key=lambda entry: str(entry[0])):
            if resource.has_finalizer:
                self.schedule.want(store, Occasion.RESYNC if resource.current else Occasion.NEW)

    def resync(self, store: Identity) -> None:
        """Ask for a routine run. A store that is news to us may be about to get a run as a new one, so that waits."""
        is_known = store in self.stores and self.stores[store].has_finalizer
        self.schedule.want(store, Occasion.RESYNC, delay=DEBOUNCE if is_known else _NEWS_DELAY)

    def enqueue(self) -> Iterator[tuple[Identity, list[Reason]]]:
        """Put the stores that are due in the queue, and yield each with its reasons."""
        for store, resource in self.stores.items():
            if resource.releasing and not self.schedule.has_request(store, Occasion.RELEASE_LASTS):
                self._want(store, Occasion.RELEASE_LASTS, delay=_RELEASE_DELAY)
        queued = (store for store, resource in self.stores.items() if resource.queued)
        for store in itertools.islice(queued, self.places.free):
            if not self.schedule.has_run_within(store, _TURN_PAUSE) and store not in self.schedule.running:
                self._want(store, Occasion.RELEASE_TURN)
        return self.schedule.enqueue({store for store, resource in self.stores.items() if resource.is_large})

    def start_run(self, *, quick: bool) -> list[Identity]:
        """Return the stores of the next run, if any are waiting for one of that kind."""
        new = {store for store, resource in self.stores.items() if resource.phase is None and not resource.paused}
        return self.schedule.start(quick=quick, new=new)

    def end_run(self, outcomes: Mapping[Identity, Outcome], *, crashed: bool) -> dict[Identity, int]:
        """Note that a run has ended, and return the seconds after which each failed store is tried again."""
        self.places.take_back(outcomes)
        pauses = self.schedule.end(outcomes, crashed=crashed)
        for store in outcomes.keys() - self.stores.keys() - pauses.keys():
            self.schedule.forget_history(store)
        return pauses

    def _follow(
        self, selection: Selection, summarise: Callable[[Object], Summary], on_change: Callable[[Change[Summary]], None]
    ) -> None:
        def arrived() -> None:
            """Give the stores a run: after the start, an API has been installed, or a refusal has ended."""
            for store in self.stores:
                if selection.kind != "FeatureStore" and selection.namespace in ("", store.namespace):
                    self._want(store, Reason(Urgency.ROUTINE, f"{selection.kind} objects can be listed now"))

        self._mirrors.append(mirror := Mirror(self._connection, selection, self.lock, summarise, on_change, arrived))
        mirror.start()

    def _want(self, store: Identity, reason: Reason, **settings: Any) -> None:
        """Ask for a run because of something around the store, unless that run would write nothing."""
        resource = self.stores.get(store)
        if self.leading and resource and resource.has_finalizer and not (resource.paused or resource.deleting):
            self.schedule.want(store, reason, **settings)

    def _on_store(self, change: Change[Resource]) -> None:
        store, old, new = Identity(change.ref.name, change.ref.namespace), change.old, change.new
        if new:
            self.stores[store] = new
            if self.leading and new.has_finalizer:
                if not (old and old.has_finalizer):
                    self.schedule.want(store, Occasion.NEW)
                elif old.inputs != new.inputs:
                    self.schedule.want(store, Occasion.EDITED)
        else:
            del self.stores[store]
            self.schedule.forget(store)
        self.places.note(store, is_under_way=bool(new) and store in self._steps)
        for listener in self.listeners:
            listener(store, old, new)
        self.sources.update(store, old.sources if old else (), new.sources if new else ())
        self._check_status(store)

    def _on_child(self, change: Change[Child]) -> None:
        old, new = change.old, change.new
        if change.ref.kind == "Deployment":
            self._keep(self._rollouts, change, new and new.rollout)
        store = next((it.store for it in (new, old) if it), None)
        if store and change.ref == Ref("ConfigMap", store.namespace, store.child(_labels.RELEASE)):
            self._on_ledger(store, new.step if new else "")
        if not has_drifted(change) or not (child := old or new):
            return
        if child.store:
            self._want(child.store, changed(change.ref))
        elif change.ref.namespace in ("", self._discovery_namespace):  # Elsewhere, anyone may have copied our label.
            self._on_shared(change)

    def _on_ledger(self, store: Identity, step: str) -> None:
        self._steps.pop(store, None)
        self._steps |= {store: step} if step else {}
        self.places.note(store, is_under_way=bool(step) and store in self.stores)
        self._check_status(store)

    def _on_pod(self, change: Change[Pod]) -> None:
        self._keep(self._pods, change, change.new and change.new.state)

    def _on_job(self, change: Change[Job]) -> None:
        old, new = change.old, change.new
        if not (job := new or old) or not job.store:
            return
        if job.is_backup:
            if new and new.has_ended and not (old and old.has_ended):
                self._want(job.store, Occasion.BACKUP_JOB)
        elif not (old and old.has_ended) and (not new or new.has_ended):
            self._want(job.store, Occasion.RELEASE_JOB)
        elif not new and change.ref.name != job.store.child(_labels.RELEASE):
            # Kubernetes deletes the Job that has looked at a branch once `pollInterval` has passed.
            self._want(job.store, Occasion.POLL)

    def _on_bundle(self, change: Change[str]) -> None:
        for store in self.stores:
            if store.namespace == change.ref.namespace:
                self._want(store, changed(change.ref, Urgency.ROUTINE))

    def _on_shared(self, change: Change[Any]) -> None:
        for store in self.stores:
            self._want(store, Reason(Urgency.ROUTINE, f"a shared {change.ref.kind} changed"))

    def _keep(self, table: dict[Identity, dict[Ref, Any]], change: Change[Child] | Change[Pod], value: Any) -> None:
        """File what is known of an object under its store. New labels may have moved it to another."""
        for summary, kept in ((change.old, None), (change.new, value)):
            if summary and (store := summary.store):
                table[store].pop(change.ref, None)
                if kept:
                    table[store][change.ref] = kept
                elif not table[store]:
                    del table[store]
                self._check_status(store)

    def _check_status(self, store: Identity) -> None:
        self._want(store, Occasion.RELEASE_PODS, holds=lambda: self._has_rolled(store))
        self._want(store, Occasion.ROLLOUT, holds=lambda: self._is_stale(store, counts=False))
        self._want(store, Occasion.READY_PODS, holds=lambda: self._is_stale(store, counts=True), delay=_COUNT_DELAY)

    def _has_rolled(self, store: Identity) -> bool:
        """Say whether a release that is waiting for pods can go on, or has to be undone."""
        rollouts = self._rollouts.get(store, {}).values()
        readiness = Readiness.of([store.child()], rollouts, self._pods.get(store, {}).values())
        step = self._steps.get(store)
        # The Services are then to leave the old pods.
        overlaps = step == "disarm" and any(it.ready >= 2 * it.desired for it in rollouts if it.name == store.child())
        return overlaps or (step in ("disarm", "roll") and bool(readiness.ready or readiness.stall))

    def _is_stale(self, store: Identity, *, counts: bool) -> bool:
        """Say whether a run would write another status. A failed store's tells of its failure, and not of its pods."""
        resource, rollouts = self.stores.get(store), self._rollouts.get(store, {})
        main = rollouts.get(Ref("Deployment", store.namespace, store.child()))
        if resource is None or not resource.deployments or main is None:
            return False
        readiness = Readiness.of(resource.deployments, rollouts.values(), self._pods.get(store, {}).values())
        has_moved_on = conditions.of_readiness(readiness) != resource.rollout
        return has_moved_on or ((counts or readiness.ready) and resource.ready != main.ready)


def has_drifted(change: Change[Child]) -> bool:
    """Say whether someone else has changed what we wrote.

    Whoever edits or removes a field takes it from us, so metadata alone shows an edit of any kind of object.
    Our own apply may own fewer fields too, but then it brings a new digest. What others merely add, a run would keep.
    """
    old, new = change.old, change.new
    if old is None:
        return change.after_gap
    if new is None or new.uid != old.uid or new.deleting > old.deleting:
        return True
    if new.balancer != old.balancer or (change.after_gap and new.digest != old.digest):
        return True
    return new.fields < old.fields and new.digest in (old.digest, "")
