"""The last stage: write each store's status, wait if asked to, and write it again."""

from __future__ import annotations

import functools
from collections.abc import Collection
from dataclasses import replace

from ..._clock import Clock
from ..._cluster.client import WRITES_AT_ONCE, Client, concurrently
from ..._errors import FeastOpsError, contained
from ..._kinds import Ref
from ..._live import takeover
from ..._live.conditions import Seen
from ..._live.metadata import is_being_deleted
from ..._live.readiness import Rollout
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
from .storing import store_status, store_wave_mark

Tracked = tuple[StorePlan, StoreProgress]


def finish(
    run: Run, client: Client, settings: Settings, only: Collection[Identity] | None = None
) -> dict[Identity, Status]:
    """Return the new status of each store that was to be deployed and has had its turn, or of `only` those."""
    chosen = [(it, progress) for it, progress in run.stores if not progress.held and (only is None or it.id in only)]
    due = [(it, progress) for it, progress in chosen if not progress.status]
    stores = [(it, progress) for it, progress in due if not it.removing and not isinstance(it.intent, Leave)]
    reporter = _Reporter(client, run.plan.check_mode)
    reporter.statuses |= {store.id: progress.status for store, progress in chosen if progress.status}
    # If nothing has happened since the plan, what that saw still holds. This pays for a fleet's search for its stores.
    is_quiet = not (run.plan.waves or run.plan.shared or any(it.steps or it.release for it in run.plan.stores))
    reporter.report(stores, as_planned=is_quiet)
    if run.plan.check_mode:
        return reporter.statuses
    for store, progress in due:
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
    moved = [(it, progress) for it, progress in deployed if progress.in_wave and not progress.error]
    concurrently(reporter.end_wave, moved, WRITES_AT_ONCE)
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

    def report(self, stores: list[Tracked], *, as_planned: bool = False) -> None:
        """Look at the stores afresh, and store each one's status. `as_planned` reuses what the plan has kept."""
        deploys = {store.id: store.intent for store, _progress in stores if isinstance(store.intent, Deploy)}
        snapshot = Snapshot(self._client, deploys)
        known = {it: deploy.rollouts for it, deploy in deploys.items() if as_planned and deploy.rollouts is not None}
        # Pods matter only while a rollout is unfinished, which the plan can foresee.
        lists = {
            (kind, identity.namespace): functools.partial(snapshot.labelled, identity, kind)
            for identity, deploy in deploys.items()
            for kind in ("Deployment", "Pod")
            if (identity not in known if kind == "Deployment" else not deploy.was_ready)
        }
        read_ahead(lists.values())
        concurrently(lambda it: self._report(snapshot, *it, known.get(it[0].id)), stores, WRITES_AT_ONCE)

    def end_wave(self, tracked: Tracked) -> None:
        """If a store that a wave has moved is Ready, note that in its record, so that it holds no later wave up."""
        store, progress = tracked
        if self.statuses[store.id].phase == "Ready":
            with progress.failing_alone():
                store_wave_mark(self._client, store.owner.ref, progress.owner_uid, in_wave=False)
                progress.in_wave = False

    def emit_events(self, tracked: Tracked) -> None:
        store, progress = tracked
        with progress.failing_alone():
            events.report(self._client, store, progress, self.statuses[store.id], is_new=store.id in self._stored)

    def _report(
        self, snapshot: Snapshot, store: StorePlan, progress: StoreProgress, known: Collection[Rollout] | None
    ) -> None:
        seen, written = Seen(workloads.now()), self._stored.get(store.id)
        if isinstance(store.intent, Deploy):
            with progress.failing_alone():
                seen = self._see(snapshot, store, store.intent, progress, known)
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

    def _see(
        self,
        snapshot: Snapshot,
        store: StorePlan,
        deploy: Deploy,
        progress: StoreProgress,
        known: Collection[Rollout] | None,
    ) -> Seen:
        # In check mode, a Deployment that would change has not rolled out.
        changed = {it.name for it in progress.changes if it.kind == "Deployment"} if self._check_mode else set()
        names = [name for name in deploy.published.deployments(store.id) if name not in changed]
        if known is None:
            seen = workloads.see(snapshot, store.id, workloads.deployments(snapshot, store.id, names).values())
        else:
            seen = workloads.see_rollouts(snapshot, store.id, known)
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
