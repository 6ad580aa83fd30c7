"""Follows stores, their objects and what they are made from, and notes which stores need a run."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.connection import Connection
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.watch import Selection
from ansible_collections.feastops.k8s.plugins.module_utils._data import Object
from ansible_collections.feastops.k8s.plugins.module_utils._install.shard import Shard
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import CHILDREN, KINDS, Ref
from ansible_collections.feastops.k8s.plugins.module_utils._labels import MANAGED, NAME, RELEASE, SERVICE_TYPE, query
from ansible_collections.feastops.k8s.plugins.module_utils._live import conditions
from ansible_collections.feastops.k8s.plugins.module_utils._live.mlflow import addresses
from ansible_collections.feastops.k8s.plugins.module_utils._live.pods import PodState
from ansible_collections.feastops.k8s.plugins.module_utils._live.readiness import Readiness, Rollout
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from .children import WITH_STATUS, Child, Pod, ReleaseJob, has_drifted
from .mirror import Change, Mirror, Summary
from .schedule import Changed, Listable, Occasion, Reason, Schedule
from .stores import Resource, source_version

_ARRIVAL_DELAY = 5
# While a rollout lasts, its count of ready pods is worth a run only once it has stopped moving.
_COUNT_DELAY = 60
# Some steps of a release end with no event that we follow: a Job whose pod cannot start, or a lock that expires.
_RELEASE_DELAY = 30


class Watcher:
    """Whoever reads or changes its state holds `lock`."""

    def __init__(self, connection: Connection, shard: Shard) -> None:
        self._connection, self._shard = connection, shard
        self.lock = threading.Lock()
        self.schedule = Schedule(time.monotonic)
        self.stores: dict[Identity, Resource] = {}
        self._rollouts: dict[Identity, dict[Ref, Rollout]] = defaultdict(dict)
        self._pods: dict[Identity, dict[Ref, PodState]] = defaultdict(dict)
        self._sources: dict[Selection, tuple[Mirror[str], set[Identity]]] = {}
        self._mirrors: list[Mirror[Any]] = []

    def start(self) -> None:
        ours, shard = query(MANAGED), self._shard
        for kind in CHILDREN:
            for scope in shard.scopes if KINDS[kind].namespaced else ("",):
                selection = Selection(kind, scope, ours, metadata_only=kind not in WITH_STATUS)
                self._follow(selection, Child.of, self._on_child)
        for scope in shard.scopes:
            self._follow(Selection("FeatureStore", scope, shard.selector), Resource.of, self._on_store)
            self._follow(Selection("Pod", scope, f"{ours},{NAME}"), Pod.of, self._on_pod)
            self._follow(Selection("Job", scope, f"{ours},{SERVICE_TYPE}={RELEASE}"), ReleaseJob.of, self._on_job)
        self._follow(Selection("MLflow"), lambda item: addresses(item) or (), self._on_shared)

    def has_listed(self) -> bool:
        with self.lock:
            mirrors = [*self._mirrors, *(mirror for mirror, _users in self._sources.values())]
            return all(mirror.answered.is_set() for mirror in mirrors)

    def forget_requests(self) -> None:
        """Drop every request so far. Call it just before the runtime starts, as that runs every store anyway."""
        with self.lock:
            self.schedule = Schedule(time.monotonic)

    def due(self) -> list[tuple[Identity, list[Reason]]]:
        with self.lock:
            for store, resource in self.stores.items():
                if resource.releasing and not self.schedule.has_request(store, Occasion.RELEASE_LASTS):
                    self._want(store, Occasion.RELEASE_LASTS, delay=_RELEASE_DELAY)
            found = self.schedule.due(lambda store: store in self.stores and not self.stores[store].current)
            return [(store, reasons) for store, reasons in found if store in self.stores]

    def _follow(
        self, selection: Selection, summarise: Callable[[Object], Summary], on_change: Callable[[Change[Summary]], None]
    ) -> None:
        def arrived() -> None:
            """After the start, this means that an API has been installed, or that a refusal has ended."""
            for store in self.stores:
                if selection.kind != "FeatureStore" and selection.namespace in ("", store.namespace):
                    self._want(store, Listable(selection.kind))

        self._mirrors.append(mirror := Mirror(self._connection, selection, self.lock, summarise, on_change, arrived))
        mirror.start()

    def _want(self, store: Identity, reason: Reason, **settings: Any) -> None:
        if store in self.stores and not self.stores[store].idle:
            self.schedule.want(store, reason, **settings)

    def _on_store(self, change: Change[Resource]) -> None:
        store, old, new = Identity(change.ref.name, change.ref.namespace), change.old, change.new
        if new is None:
            del self.stores[store]
        else:
            self.stores[store] = new
        if new is None or new.idle:
            self.schedule.forget(store)
        before, after = (it.sources if it else frozenset() for it in (old, new))
        for selection in after - before:
            self._add_source(selection, store)
        for selection in before - after:
            self._drop_source(selection, store)
        if new and not old and self._shard.selector and not self.schedule.is_running(store):
            # The runtime ignores a change of labels, even one that brings a store into its selection.
            self.schedule.want(store, Occasion.SELECTED, delay=_ARRIVAL_DELAY, urgent=True)
        self._check_status(store)

    def _add_source(self, selection: Selection, store: Identity) -> None:
        """A run may have read the source before we began to follow it, so that beginning counts as a change."""
        reason = Changed(Ref(selection.kind, selection.namespace, selection.name))
        if selection not in self._sources:
            users: set[Identity] = set()

            def changed(_change: object = None) -> None:
                for user in users:
                    self._want(user, reason)

            mirror = Mirror(self._connection, selection, self.lock, source_version, changed, changed)
            self._sources[selection] = mirror, users
            mirror.start()
        self._sources[selection][1].add(store)
        if self._sources[selection][0].listed:
            self._want(store, reason)

    def _drop_source(self, selection: Selection, store: Identity) -> None:
        mirror, users = self._sources[selection]
        users.remove(store)
        if not users:
            mirror.stop()
            del self._sources[selection]

    def _on_child(self, change: Change[Child]) -> None:
        old, new = change.old, change.new
        if change.ref.kind == "Deployment":
            self._keep(self._rollouts, change.ref, old.store if old else None, None)
            self._keep(self._rollouts, change.ref, new.store if new else None, new and new.rollout)
        if has_drifted(change) and (child := old or new):
            for store in [child.store] if child.store else self.stores:
                self._want(store, Changed(change.ref))

    def _on_pod(self, change: Change[Pod]) -> None:
        old, new = change.old, change.new
        self._keep(self._pods, change.ref, old.store if old else None, None)
        self._keep(self._pods, change.ref, new.store if new else None, new and new.state)

    def _on_job(self, change: Change[ReleaseJob]) -> None:
        old, new = change.old, change.new
        if not (job := new or old) or not job.store:
            return
        if not (old and old.has_ended) and (not new or new.has_ended):
            self._want(job.store, Occasion.RELEASE_JOB)
        elif not new and change.ref.name != job.store.child(RELEASE):
            # Kubernetes deletes the Job that has looked at a branch once `pollInterval` has passed.
            self._want(job.store, Occasion.POLL)

    def _on_shared(self, change: Change[Any]) -> None:
        for store in self.stores:
            self._want(store, Changed(change.ref))

    def _keep(self, table: dict[Identity, dict[Ref, Any]], ref: Ref, store: Identity | None, value: Any) -> None:
        if store is None:
            return
        table[store].pop(ref, None)
        if value:
            table[store][ref] = value
        elif not table[store]:
            del table[store]
        self._check_status(store)

    def _check_status(self, store: Identity) -> None:
        self._want(store, Occasion.RELEASE_PODS, holds=lambda: self._has_rolled(store))
        self._want(store, Occasion.ROLLOUT, holds=lambda: self._is_stale(store, counts=False))
        self._want(store, Occasion.READY_PODS, holds=lambda: self._is_stale(store, counts=True), delay=_COUNT_DELAY)

    def _has_rolled(self, store: Identity) -> bool:
        """Say whether a release that is waiting for pods can go on, or has to be undone."""
        resource, rollouts = self.stores.get(store), self._rollouts.get(store, {}).values()
        readiness = Readiness.of([store.child()], rollouts, self._pods.get(store, {}).values())
        return bool(resource and resource.rolling and (readiness.ready or readiness.stall))

    def _is_stale(self, store: Identity, *, counts: bool) -> bool:
        """Say whether a run would write another status. A failed store's tells of its failure, and not of its pods."""
        resource, rollouts = self.stores.get(store), self._rollouts.get(store, {})
        main = rollouts.get(Ref("Deployment", store.namespace, store.child()))
        if resource is None or not resource.deployments or main is None:
            return False
        readiness = Readiness.of(resource.deployments, rollouts.values(), self._pods.get(store, {}).values())
        has_moved_on = conditions.of_readiness(readiness) != resource.rollout
        return has_moved_on or ((counts or readiness.ready) and resource.ready != main.ready)
