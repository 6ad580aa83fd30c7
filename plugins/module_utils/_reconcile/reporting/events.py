"""Events on a custom resource, so that `kubectl describe` tells what changed or failed."""

from __future__ import annotations

import contextlib
import time

from ..._cluster.client import Client
from ..._cluster.errors import ClusterError
from ..._kinds import KINDS
from ..._labels import MANAGER
from ..._live.status import OVERALL, STALLED, Status
from ..._observe.workloads import now
from ..plan import StorePlan
from ..progress import StoreProgress

_MAX_MESSAGE = 1024


def report(client: Client, store: StorePlan, progress: StoreProgress, status: Status, *, is_new: bool) -> None:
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
    if progress.error and not _is_same(before, status, OVERALL):
        _emit(client, store, "Warning", "Failed", progress.error.message)
    if (stalled := status.condition(STALLED)) and not _is_same(before, status, STALLED):
        _emit(client, store, "Warning", "Stalled", stalled.message or "")
    if status.phase == "Ready" and before.phase != "Ready":
        _emit(client, store, "Normal", "Ready", "Every Deployment has rolled out")


def report_removal(client: Client, store: StorePlan, progress: StoreProgress) -> None:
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
