"""The end of a pass: look at each store afresh, store its status, and tell of it in events."""

from __future__ import annotations

import functools
from collections.abc import Collection
from dataclasses import replace

from ..._cluster.client import WRITES_AT_ONCE, Client, concurrently
from ..._errors import FeastOpsError, contained
from ..._kinds import Ref
from ..._live import takeover
from ..._live.conditions import Seen
from ..._live.metadata import is_being_deleted
from ..._live.readiness import Rollout
from ..._live.status import Status
from ..._observe import workloads
from ..._observe.jobs import backups_now
from ..._observe.snapshot import Snapshot, read_ahead
from ..._render.addresses import external_addresses
from ..plan import Deploy, Failure, Leave, StorePlan
from ..progress import StoreProgress
from ..steps import Change
from . import events, status
from .storing import store_status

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


def conclude(client: Client, stores: Collection[Tracked]) -> None:
    """Do what is left once the stores have their last status: clear up after takeovers, and emit events."""

    def emit(tracked: Tracked) -> None:
        store, progress = tracked
        if store.removing:
            _settle_failed_removal(client, store, progress)
        with progress.failing_alone():
            if store.removing:
                events.report_removal(client, store, progress)
            elif progress.status:
                events.report(client, store, progress, progress.status, is_new=progress.written is not None)

    deployed = ((it, progress) for it, progress in stores if progress.is_complete(it) and not progress.cause)
    _remove_leaks(client, [it for it in deployed if isinstance(it[0].intent, Deploy) and it[0].intent.taking_over])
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


def _remove_leaks(client: Client, stores: list[Tracked]) -> None:
    """Delete the Go operator's ReplicaSets that the takeover has emptied. One with pods waits for the next run."""
    snapshot = Snapshot(client, (store.id for store, _progress in stores))
    for store, progress in stores:
        with progress.failing_alone():
            found = [*workloads.replica_sets(snapshot, store.id), *workloads.early_replica_sets(snapshot, store.id)]
            for item in takeover.leaking_replica_sets(store.id, found):
                if client.delete(ref := Ref.of(item), item["metadata"]["uid"]):
                    progress.changes.append(Change(**ref._asdict(), action="deleted"))
