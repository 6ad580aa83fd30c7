"""The end of a pass: look at each store afresh, store its status, and tell of it in events for `kubectl describe`."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Collection
from dataclasses import replace
from typing import cast

from ..._cluster.client import WRITES_AT_ONCE, Client, concurrently
from ..._cluster.errors import ClusterError
from ..._errors import FeastOpsError, contained
from ..._kinds import KINDS, Ref
from ..._labels import MANAGER
from ..._live.conditions import Rollout, Seen
from ..._live.metadata import is_being_deleted
from ..._live.status import OVERALL, STALLED, Status
from ..._live.templates import unsafe_replica_sets
from ..._observe import workloads
from ..._observe.jobs import backups_now
from ..._observe.logs import left_undone, left_unpinned
from ..._observe.snapshot import Snapshot, read_ahead
from ..._observe.workloads import now
from ..._render.endpoints import external_addresses
from ..plan import Deploy, Failure, Leave, StorePlan
from ..progress import StoreProgress
from ..steps import Change
from . import status
from .status import store_status

Tracked = tuple[StorePlan, StoreProgress]


def report(client: Client, stores: Collection[Tracked], *, check_mode: bool = False, as_planned: bool = False) -> None:
    """Work out the status of each store that was to be deployed, and store it. `as_planned` looks no further."""
    stores = [(it, progress) for it, progress in stores if not it.removing and not isinstance(it.intent, Leave)]
    deploys = {store.id: store.intent for store, _progress in stores if isinstance(store.intent, Deploy)}
    snapshot = Snapshot(client, deploys)
    known = {it: deploy.rollouts for it, deploy in deploys.items() if as_planned and deploy.rollouts is not None}
    # Pods matter only while a rollout is unfinished, which the plan can foresee.
    lists = {
        (kind, identity.namespace): functools.partial(snapshot.labelled, identity, kind)
        for identity, deploy in deploys.items()
        for kind in ("Deployment", "Pod")
        if (identity not in known if kind == "Deployment" else not deploy.was_ready)
    }
    read_ahead(lists.values())
    concurrently(lambda it: _report(snapshot, *it, known.get(it[0].id), check_mode), stores, WRITES_AT_ONCE)


def warn_of_applies(client: Client, stores: Collection[Tracked]) -> None:
    """Warn of what each store's last `feast apply` has left undone, and of what its pods have installed unpinned."""
    due = [it for it in stores if isinstance(deploy := it[0].intent, Deploy) and (deploy.applies or deploy.installs)]
    snapshot = Snapshot(client, (store.id for store, _progress in due))

    def look(tracked: Tracked) -> None:
        store, progress = tracked
        deploy = cast(Deploy, store.intent)
        with progress.failing_alone():
            if deploy.applies:
                progress.warnings += filter(None, [left_undone(snapshot, store.id)])
            if deploy.installs:
                progress.warnings += filter(None, [left_unpinned(snapshot, store.id)])

    concurrently(look, due)


def conclude(client: Client, stores: Collection[Tracked]) -> None:
    """Do what is left once the stores have their last status: delete unsafe revisions, and emit events."""

    def emit(tracked: Tracked) -> None:
        store, progress = tracked
        if store.removing:
            _settle_failed_removal(client, store, progress)
        with progress.failing_alone():
            if store.removing:
                _emit_removal_events(client, store, progress)
            elif progress.status:
                _emit_events(client, store, progress, progress.status, is_new=progress.written is not None)

    deployed = ((it, progress) for it, progress in stores if progress.is_complete(it) and not progress.cause)
    _remove_unsafe(client, [it for it in deployed if isinstance(it[0].intent, Deploy) and it[0].intent.leaves_unsafe])
    concurrently(emit, [(store, progress) for store, progress in stores if store.owner.has_events])


def _report(
    snapshot: Snapshot, store: StorePlan, progress: StoreProgress, known: Collection[Rollout] | None, check_mode: bool
) -> None:
    seen = Seen(workloads.now())
    if isinstance(store.intent, Deploy):
        with progress.failing_alone():
            seen = _see(snapshot, store, store.intent, progress.changes if check_mode else [], known)
    new = _computed(store, progress, seen)
    if progress.owner_uid and not check_mode:
        try:
            with contained():
                if store_status(snapshot, store.owner, progress.owner_uid, progress.written or store.owner.status, new):
                    progress.written = new
        except FeastOpsError as error:
            progress.fail(Failure.of(error))
            new = _computed(store, progress, seen)
    progress.status = new


def _see(
    snapshot: Snapshot, store: StorePlan, deploy: Deploy, unmade: list[Change], known: Collection[Rollout] | None
) -> Seen:
    """Look at a store. A Deployment that check mode has left `unmade` changes to has not rolled out."""
    changed = {it.name for it in unmade if it.kind == "Deployment"}
    names = [name for name in deploy.published.deployments(store.id) if name not in changed]
    if known is None:
        seen = workloads.see(snapshot, store.id, workloads.deployments(snapshot, store.id, names).values())
    else:
        seen = workloads.see_rollouts(snapshot, store.id, known)
    exposing = filter(None, concurrently(snapshot.get, deploy.exposing))
    backup = backups_now(snapshot, store.id, store.owner.status)
    return replace(seen, addresses=external_addresses(store.id, exposing), backup=backup)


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


_MAX_MESSAGE = 1024


def _emit_events(client: Client, store: StorePlan, progress: StoreProgress, status: Status, *, is_new: bool) -> None:
    """Tell what the run did. `is_new` says that it stored another status; if not, only changes are worth a word."""
    before = store.owner.status
    if progress.changes:
        changes = ", ".join(f"{change.action} {change.kind} {change.name}" for change in progress.changes)
        _emit(client, store, "Normal", "Changed", changes)
    if not is_new:
        return
    # Warnings follow from the spec, and from what this version would change in the pods.
    if store.warnings and (before.generation, before.pending_upgrade) != (status.generation, status.pending_upgrade):
        _emit(client, store, "Warning", "Caution", "\n".join(store.warnings))
    if progress.warnings:
        _emit(client, store, "Warning", "NotApplied", "\n".join(progress.warnings))
    if progress.error and progress.has_failed and not _is_same(before, status, OVERALL):
        _emit(client, store, "Warning", "Failed", progress.error.message)
    if (stalled := status.condition(STALLED)) and not _is_same(before, status, STALLED):
        _emit(client, store, "Warning", "Stalled", stalled.message or "")
    if status.phase == "Ready" and before.phase != "Ready":
        _emit(client, store, "Normal", "Ready", "Every Deployment has rolled out")


def _emit_removal_events(client: Client, store: StorePlan, progress: StoreProgress) -> None:
    if progress.failure:
        _emit(client, store, "Warning", "CleanUpFailed", progress.failure.message)
    elif store.warnings:
        _emit(client, store, "Warning", "Caution", "\n".join(store.warnings))


def _is_same(before: Status, after: Status, type_: str) -> bool:
    old, new = before.condition(type_), after.condition(type_)
    return (old and old.message) == (new and new.message)


def _emit(client: Client, store: StorePlan, type_: str, reason: str, message: str) -> None:
    ref, moment = store.owner.ref, now()
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{ref.name}.{time.time_ns():x}", "namespace": ref.namespace},
        "involvedObject": {**ref._asdict(), "apiVersion": KINDS[ref.kind].api_version, "uid": store.owner.uid},
        "type": type_,
        "reason": reason,
        "message": message[:_MAX_MESSAGE],
        "source": {"component": MANAGER},
        "count": 1,
        "firstTimestamp": moment,
        "lastTimestamp": moment,
    }
    with contextlib.suppress(ClusterError):  # Status says the same; an event is never worth a failure.
        client.create(event)
