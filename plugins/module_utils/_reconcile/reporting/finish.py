"""The end of a pass: look at each store afresh, store its status, and tell of it in events for `kubectl describe`."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from ..._cluster.client import WRITES_AT_ONCE, Client, concurrently
from ..._cluster.errors import ClusterError
from ..._kinds import KINDS, Ref
from ..._labels import MANAGER
from ..._live.conditions import Rollout, Seen
from ..._live.metadata import is_being_deleted
from ..._live.owners import Resource
from ..._live.status import OVERALL, STALLED, Status
from ..._live.templates import unsafe_replica_sets
from ..._observe import workloads
from ..._observe.jobs import backups_now
from ..._observe.logs import left_undone, left_unpinned
from ..._observe.snapshot import Snapshot, read_ahead
from ..._render.endpoints import external_addresses
from ..plan import Leave, StorePlan
from ..progress import StoreProgress
from ..steps import Change
from . import status
from .status import store_status

Tracked = tuple[StorePlan, StoreProgress]

_MAX_MESSAGE = 1024


def report(client: Client, stores: Collection[Tracked], *, check_mode: bool = False, as_planned: bool = False) -> None:
    """Work out the status of each store that was to be deployed, and store it. `as_planned` looks no further."""
    stores = [(it, progress) for it, progress in stores if not it.removing and not isinstance(it.intent, Leave)]
    deploys = {store.id: store.deploy for store, _progress in stores if store.deploy}
    snapshot = Snapshot(client, deploys)
    known = {it: deploy.rollouts for it, deploy in deploys.items() if as_planned and deploy.rollouts is not None}
    lists = {("Deployment", it.namespace): it for it in deploys if it not in known}
    # Pods matter only while a rollout is unfinished, which the plan can foresee.
    lists |= {("Pod", it.namespace): it for it, deploy in deploys.items() if not deploy.was_ready}
    read_ahead(partial(snapshot.labelled, identity, kind) for (kind, _namespace), identity in lists.items())
    concurrently(lambda it: _report(snapshot, *it, known.get(it[0].id), check_mode), stores, WRITES_AT_ONCE)


def warn_of_applies(client: Client, stores: Collection[Tracked]) -> None:
    """Warn of what each store's last `feast apply` has left undone, and of what its pods have installed unpinned."""
    due = [(it, progress) for it, progress in stores if it.deploy and (it.deploy.applies or it.deploy.installs)]
    snapshot = Snapshot(client, (store.id for store, _progress in due))

    def look(store: StorePlan, progress: StoreProgress) -> None:
        with progress.failing_alone():
            if store.deploy and store.deploy.applies:
                progress.warnings += left_undone(snapshot, store.id)
            if store.deploy and store.deploy.installs:
                progress.warnings += left_unpinned(snapshot, store.id)

    concurrently(lambda it: look(*it), due)


def record_pauses(client: Client, stores: Collection[Tracked], *, check_mode: bool) -> None:
    """Put each pause that only a manifest has on the store's record."""
    for store, progress in stores:
        if isinstance(store.intent, Leave) and store.intent.records_pause:
            with progress.failing_alone():
                if not check_mode:
                    status.store_pause(client, store.owner.ref, store.owner.uid)
                progress.changes.append(Change(**store.owner.ref._asdict(), action="configured"))


def conclude(client: Client, stores: Collection[Tracked]) -> None:
    """Do what is left once the stores have their last status: delete unsafe revisions, and emit events."""

    def emit(store: StorePlan, progress: StoreProgress) -> None:
        if store.removing:
            _settle_failed_removal(client, store, progress)
        with progress.failing_alone():
            _emit_events(client, store, progress)

    deployed = ((it, progress) for it, progress in stores if progress.is_complete(it) and not progress.cause)
    _remove_unsafe(client, [(it, progress) for it, progress in deployed if it.deploy and it.deploy.leaves_unsafe])
    concurrently(lambda it: emit(*it), [(it, progress) for it, progress in stores if isinstance(it.owner, Resource)])


def _report(
    snapshot: Snapshot, store: StorePlan, progress: StoreProgress, known: Collection[Rollout] | None, check_mode: bool
) -> None:
    seen = Seen(workloads.now())
    if deploy := store.deploy:
        with progress.failing_alone():
            # A Deployment whose change check mode has left unmade has not rolled out.
            unmade = {it.name for it in progress.changes if check_mode and it.kind == "Deployment"}
            names = [name for name in deploy.published.deployments(store.id) if name not in unmade]
            found = workloads.deployments(snapshot, store.id, names) if known is None else {}
            looked = workloads.see(snapshot, store.id, found.values(), known or ())
            addresses = external_addresses(store.id, filter(None, concurrently(snapshot.get, deploy.exposing)))
            seen = replace(looked, addresses=addresses, backup=backups_now(snapshot, store.id, store.owner.status))
    new, failure = _computed(store, progress, seen), progress.failure
    if progress.owner_uid and not check_mode:
        with progress.failing_alone():
            stored = progress.written or store.owner.status
            if store_status(snapshot.client, store.owner, progress.owner_uid, stored, new):
                progress.written = new
    progress.status = new if progress.failure is failure else _computed(store, progress, seen)


def _computed(store: StorePlan, progress: StoreProgress, seen: Seen) -> Status:
    with progress.failing_alone():
        return status.compute(store, progress, seen, progress.written)
    return status.of_failure(store, progress, seen)


def _settle_failed_removal(client: Client, store: StorePlan, progress: StoreProgress) -> None:
    """Give up a failed clean-up if its finalizer would hold up a namespace, which owns the cluster bindings anyway."""
    if not (failure := progress.failure):
        return
    with progress.failing_alone():
        if is_being_deleted(client.get(Ref("Namespace", "", store.id.namespace))):
            progress.notes.append(f"its clean-up was given up, as its namespace is being deleted: {failure.message}")
            progress.failure = None


def _remove_unsafe(client: Client, stores: list[Tracked]) -> None:
    """Delete the unsafe ReplicaSets that the rollout has emptied. One with pods waits for the next run."""
    snapshot = Snapshot(client, (store.id for store, _progress in stores))
    for store, progress in stores:
        with progress.failing_alone():
            found = [*workloads.replica_sets(snapshot, store.id), *workloads.early_replica_sets(snapshot, store.id)]
            for item in unsafe_replica_sets(store.id, found):
                if client.delete(ref := Ref.of(item), item["metadata"]["uid"]):
                    progress.changes.append(Change(**ref._asdict(), action="deleted"))


def _emit_events(client: Client, store: StorePlan, progress: StoreProgress) -> None:
    ref, moment = store.owner.ref, workloads.now()
    for reason, message in _events(store, progress):
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": f"{ref.name}.{time.time_ns():x}", "namespace": ref.namespace},
            "involvedObject": {**ref._asdict(), "apiVersion": KINDS[ref.kind].api_version, "uid": store.owner.uid},
            "type": "Normal" if reason in ("Changed", "Ready") else "Warning",
            "reason": reason,
            "message": message[:_MAX_MESSAGE],
            "source": {"component": MANAGER},
            "count": 1,
            "firstTimestamp": moment,
            "lastTimestamp": moment,
        }
        with contextlib.suppress(ClusterError):  # Status says the same; an event is never worth a failure.
            client.create(event)


def _events(store: StorePlan, progress: StoreProgress) -> Iterator[tuple[str, str]]:
    """Yield the reason and message of each event. Unless another status was stored, only changes are worth a word."""
    before, after = store.owner.status, progress.status
    if store.removing and progress.failure:
        yield "CleanUpFailed", progress.failure.message
    elif store.removing and store.warnings:
        yield "Caution", "\n".join(store.warnings)
    if after and progress.changes:
        yield "Changed", ", ".join(f"{change.action} {change.kind} {change.name}" for change in progress.changes)
    if not (after and progress.written):
        return
    # Warnings follow from the spec, and from what this version would change in the pods.
    if store.warnings and (before.generation, before.pending_upgrade) != (after.generation, after.pending_upgrade):
        yield "Caution", "\n".join(store.warnings)
    if progress.warnings:
        yield "NotApplied", "\n".join(progress.warnings)
    if progress.error and progress.has_failed and not _is_same(before, after, OVERALL):
        yield "Failed", progress.error.message
    if (stalled := after.condition(STALLED)) and not _is_same(before, after, STALLED):
        yield "Stalled", stalled.message or ""
    if after.phase == "Ready" and before.phase != "Ready":
        yield "Ready", "Every Deployment has rolled out"


def _is_same(before: Status, after: Status, type_: str) -> bool:
    old, new = before.condition(type_), after.condition(type_)
    return (old and old.message) == (new and new.message)
