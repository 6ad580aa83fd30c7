"""The last stage: write each store's status, wait if asked to, and write it again."""

from __future__ import annotations

import functools
from dataclasses import replace

from ..._clock import Clock
from ..._cluster.client import WRITES_AT_ONCE, Client, concurrently
from ..._errors import FeastOpsError, contained
from ..._kinds import Ref
from ..._live import takeover
from ..._live.conditions import Seen
from ..._live.metadata import is_being_deleted
from ..._live.status import Status
from ..._observe import workloads
from ..._observe.backups import backups_now
from ..._observe.snapshot import Snapshot, read_ahead
from ..._render.addresses import external_addresses
from ..._spec.store import Identity
from ..plan import Deploy, Failure, Leave, StorePlan
from ..progress import Run, StoreProgress
from ..settings import Settings
from ..steps import Change
from . import events, status, waiting
from .storing import store_status

Tracked = tuple[StorePlan, StoreProgress]


def finish(run: Run, client: Client, settings: Settings) -> dict[Identity, Status]:
    """Return the new status of each store that was to be deployed."""
    stores = [(it, progress) for it, progress in run.stores if not it.removing and not isinstance(it.intent, Leave)]
    reporter = _Reporter(client, run.plan.check_mode)
    reporter.report(stores)
    if run.plan.check_mode:
        return reporter.statuses
    for store, progress in run.stores:
        if store.removing and store.owner.has_events:
            _settle_failed_removal(client, store, progress)
            with progress.failing_alone():
                events.report_removal(client, store, progress)
    deployed = [(store, progress) for store, progress in stores if progress.is_complete(store) and not progress.cause]
    if settings.wait:
        pending = [(store, progress) for store, progress in deployed if reporter.statuses[store.id].phase != "Ready"]
        names = {store.id: reporter.statuses[store.id].deployments(store.id) for store, _progress in pending}
        for identity, error in waiting.until_ready(
            client, Clock(settings.wait_timeout, settings.progress), names
        ).items():
            run.progress_of[identity].unready = Failure.of(error)
        reporter.report(pending)
    _remove_leaks(
        client, [(it, progress) for it, progress in deployed if isinstance(it.intent, Deploy) and it.intent.taking_over]
    )
    concurrently(reporter.emit_events, [(store, progress) for store, progress in stores if store.owner.has_events])
    return reporter.statuses


class _Reporter:
    def __init__(self, client: Client, check_mode: bool) -> None:
        self._client, self._check_mode = client, check_mode
        self.statuses: dict[Identity, Status] = {}
        self._stored: dict[Identity, Status] = {}
        """The statuses that this run has written."""

    def report(self, stores: list[Tracked]) -> None:
        """Look at the stores afresh, and store each one's status."""
        deploys = {store.id: store.intent for store, _progress in stores if isinstance(store.intent, Deploy)}
        snapshot = Snapshot(self._client, deploys)
        # Pods matter only while a rollout is unfinished, which the plan can foresee.
        lists = {
            (kind, identity.namespace): functools.partial(snapshot.labelled, identity, kind)
            for identity, deploy in deploys.items()
            for kind in ("Deployment", "Pod")
            if kind == "Deployment" or not deploy.was_ready
        }
        read_ahead(lists.values())
        concurrently(lambda tracked: self._report(snapshot, *tracked), stores, WRITES_AT_ONCE)

    def emit_events(self, tracked: Tracked) -> None:
        store, progress = tracked
        with progress.failing_alone():
            events.report(self._client, store, progress, self.statuses[store.id], is_new=store.id in self._stored)

    def _report(self, snapshot: Snapshot, store: StorePlan, progress: StoreProgress) -> None:
        seen, written = Seen(workloads.now()), self._stored.get(store.id)
        if isinstance(store.intent, Deploy):
            with progress.failing_alone():
                seen = self._see(snapshot, store, store.intent, progress)
        new = _computed(store, progress, seen, written)
        if progress.owner_uid and not self._check_mode:
            try:
                with contained():
                    stored = written or _stored(store, progress)
                    if store_status(snapshot, store.owner, progress.owner_uid, stored, new):
                        self._stored[store.id] = new
            except FeastOpsError as error:
                progress.fail(Failure.of(error))
                new = _computed(store, progress, seen, written)
        self.statuses[store.id] = new

    def _see(self, snapshot: Snapshot, store: StorePlan, deploy: Deploy, progress: StoreProgress) -> Seen:
        # In check mode, a Deployment that would change has not rolled out.
        changed = {it.name for it in progress.changes if it.kind == "Deployment"} if self._check_mode else set()
        names = [name for name in deploy.published.deployments(store.id) if name not in changed]
        seen = workloads.see(snapshot, store.id, workloads.deployments(snapshot, store.id, names).values())
        exposing = filter(None, concurrently(snapshot.get, deploy.exposing))
        backup = backups_now(snapshot, store.id, store.owner.status)
        return replace(seen, addresses=external_addresses(store.id, exposing), backup=backup)


def _computed(store: StorePlan, progress: StoreProgress, seen: Seen, written: Status | None) -> Status:
    with progress.failing_alone():
        return status.compute(store, progress, seen, written)
    return status.of_failure(store, progress, seen)


def _stored(store: StorePlan, progress: StoreProgress) -> Status:
    """Return the status that the owner has, as far as this run knows."""
    announced = progress.release and progress.release.announced
    return store.owner.status.model_copy(update={"release": announced}) if announced else store.owner.status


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
