"""Whose an object is. A label finds candidates; this decides."""

from __future__ import annotations

from .._data import Object
from .._errors import StoreError
from .._kinds import KINDS, Ref
from .._labels import MANAGED_BY, MANAGER, store_named_by
from .._reconcile.plan import Owner
from .._spec.store import Identity
from .managed_fields import applied_by


def owner_ref(identity: Identity, kind: str) -> Ref:
    """The store's record or custom resource."""
    return Ref(kind, identity.namespace, identity.child("state") if kind == "ConfigMap" else identity.name)


def reference(ref: Ref, uid: str) -> Object:
    """A namespace admin may not set `blockOwnerDeletion` towards a ConfigMap or a Namespace."""
    blocking = {"blockOwnerDeletion": True} if ref.kind == "FeatureStore" else {}
    api_version = KINDS[ref.kind].api_version
    return {"apiVersion": api_version, "kind": ref.kind, "name": ref.name, "uid": uid, "controller": True, **blocking}


def with_owner(manifest: Object, owner: Object | None) -> Object:
    return with_metadata(manifest, ownerReferences=[owner]) if owner else manifest


def with_metadata(manifest: Object, **metadata: object) -> Object:
    return {**manifest, "metadata": {**manifest["metadata"], **metadata}}


def controller(live: Object) -> Object | None:
    return next((owner for owner in live["metadata"].get("ownerReferences", ()) if owner.get("controller")), None)


def has_labels_of(live: Object, identity: Identity) -> bool:
    """Early releases of the Go operator set no managed-by label."""
    labels = live["metadata"].get("labels", {})
    return store_named_by(labels) == identity.name and labels.get(MANAGED_BY, MANAGER) == MANAGER


def is_ours(live: Object, identity: Identity, owner: Owner) -> bool:
    """The owner's name decides rather than its UID: children of a deleted namesake are on their way out anyway."""
    ref, found = Ref.of(live), controller(live)
    if ref.kind == "ClusterRoleBinding":
        account = [("ServiceAccount", identity.namespace, identity.child())]
        subjects = [(it.get("kind"), it.get("namespace"), it.get("name")) for it in live.get("subjects") or ()]
        by_us = ref.name.startswith("feast:") and bool(applied_by(live))
        return by_us or (subjects == account and has_labels_of(live, identity))
    if found:
        return Ref(found["kind"], identity.namespace, found["name"]) == owner_ref(identity, owner.kind)
    if ref == owner_ref(identity, "ConfigMap") and applied_by(live):
        return True
    return has_labels_of(live, identity)


def name_clash(ref: Ref, other: str) -> StoreError:
    """Stores such as `a` and `a-cronjob` want objects of the same name."""
    return StoreError(f"metadata.name: {ref} is also an object of {other}; rename one of the two stores")


def not_ours(live: Object) -> StoreError:
    metadata, remedy = live["metadata"], "remove it, or give the store another name"
    labels = metadata.get("labels", {})
    managers = sorted({entry.get("manager", "") for entry in metadata.get("managedFields", ())} - {""})
    if found := controller(live) or next(iter(metadata.get("ownerReferences", ())), None):
        owner = f'{found["kind"]} "{found["name"]}"'
    elif (store := store_named_by(labels)) and labels.get(MANAGED_BY, MANAGER) == MANAGER:
        owner = f'the store "{store}"'
    elif MANAGED_BY in labels:
        owner = f'"{labels[MANAGED_BY]}", by its managed-by label'
    else:
        owner = f"someone else (written by {', '.join(managers)})" if managers else "someone else"
    return StoreError(f"{Ref.of(live)} exists already, and belongs to {owner}; {remedy}")
