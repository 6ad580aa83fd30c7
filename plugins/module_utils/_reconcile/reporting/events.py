"""Events on a custom resource, so that `kubectl describe` tells what changed or failed."""

from __future__ import annotations

import contextlib
import datetime
import time

from ..._cluster.client import Client
from ..._cluster.errors import ClusterError
from ..._data import Object
from ..._labels import MANAGER
from ..._live.ownership import owner_ref, reference
from ..._live.status import condition_of
from ..plan import StorePlan

_MAX_MESSAGE = 1024


def report(client: Client, store: StorePlan, before: Object) -> None:
    """`before` is the status that the run found. A run that finds and leaves things alike says nothing."""
    now = store.owner.status
    if store.changes:
        changes = ", ".join(f"{change['action']} {change['kind']} {change['name']}" for change in store.changes)
        _emit(client, store, "Normal", "Changed", changes)
    if store.warnings and condition_of(before).get("observedGeneration") != store.owner.generation:
        _emit(client, store, "Warning", "Caution", "\n".join(store.warnings))
    if store.error and condition_of(now).get("message") != condition_of(before).get("message"):
        _emit(client, store, "Warning", "Failed", store.error)
    if now.get("phase") == "Ready" != before.get("phase"):
        _emit(client, store, "Normal", "Ready", "Every Deployment has rolled out")


def report_failed_removal(client: Client, store: StorePlan) -> None:
    _emit(client, store, "Warning", "CleanUpFailed", store.error)


def _emit(client: Client, store: StorePlan, type_: str, reason: str, message: str) -> None:
    owner = reference(owner_ref(store.id, "FeatureStore"), store.owner.uid)
    now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{store.id.name}.{time.time_ns():x}", "namespace": store.id.namespace},
        "involvedObject": {key: owner[key] for key in ("apiVersion", "kind", "name", "uid")}
        | {"namespace": store.id.namespace},
        "type": type_,
        "reason": reason,
        "message": message[:_MAX_MESSAGE],
        "source": {"component": MANAGER},
        "count": 1,
        "firstTimestamp": now,
        "lastTimestamp": now,
    }
    with contextlib.suppress(ClusterError):  # Status says the same; an event is never worth a failure.
        client.create(event)
