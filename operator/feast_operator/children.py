"""What the watcher keeps of a store's objects, and which changes to them are drift."""

from __future__ import annotations

from dataclasses import dataclass

from ansible_collections.feastops.k8s.plugins.module_utils._data import Object, dig
from ansible_collections.feastops.k8s.plugins.module_utils._labels import (
    BACKUP,
    DIGEST,
    NAMESPACE,
    SERVICE_TYPE,
    store_named_by,
)
from ansible_collections.feastops.k8s.plugins.module_utils._live.managed_fields import applied_by, owns_annotation
from ansible_collections.feastops.k8s.plugins.module_utils._live.metadata import is_being_deleted
from ansible_collections.feastops.k8s.plugins.module_utils._live.pods import PodState
from ansible_collections.feastops.k8s.plugins.module_utils._live.readiness import Rollout, ending
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from .mirror import Change

WITH_STATUS = ("Deployment", "Service")
"""The kinds that are watched whole. Of all others, metadata is enough."""

_LONGEST_DIGEST = 64


@dataclass(frozen=True, slots=True)
class Child:
    store: Identity | None
    """None for what stores share."""
    uid: str
    digest: str
    """The digest of the manifest that we last applied."""
    fields: int
    """How many fields our last apply still owns."""
    deleting: bool
    balancer: Object | None
    """A Service's external address, which the store's status repeats."""
    rollout: Rollout | None

    @classmethod
    def of(cls, item: Object) -> Child:
        metadata, ours = item["metadata"], applied_by(item)
        stamped = owns_annotation(ours, DIGEST)
        return cls(
            store=_store_of(metadata),
            uid=metadata["uid"],
            digest=(dig(metadata, "annotations", DIGEST) or "")[:_LONGEST_DIGEST] if stamped else "",
            fields=_count(ours),
            deleting="deletionTimestamp" in metadata,
            balancer=dig(item, "status", "loadBalancer"),
            rollout=Rollout.of(item) if item["kind"] == "Deployment" else None,
        )


@dataclass(frozen=True, slots=True)
class Pod:
    store: Identity | None
    state: PodState | None
    """None once it is being deleted."""

    @classmethod
    def of(cls, item: Object) -> Pod:
        return cls(_store_of(item["metadata"]), None if is_being_deleted(item) else PodState.of(item))


@dataclass(frozen=True, slots=True)
class Job:
    """A Job of a release, or a scheduled backup."""

    store: Identity | None
    has_ended: bool
    is_backup: bool = False

    @classmethod
    def of(cls, item: Object) -> Job:
        is_backup = dig(item, "metadata", "labels", SERVICE_TYPE) == BACKUP
        return cls(_store_of(item["metadata"]), ending(item) is not None, is_backup)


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


def _store_of(metadata: Object) -> Identity | None:
    labels = metadata.get("labels", {})
    name = store_named_by(labels)
    return Identity(name, metadata.get("namespace") or labels.get(NAMESPACE, "")) if name else None


def _count(fields: Object) -> int:
    return sum(1 + _count(inner) for inner in fields.values())
