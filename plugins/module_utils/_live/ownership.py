"""Whose an object is. A label only finds candidates, as people and tools copy labels. This file decides."""

from __future__ import annotations

import re
from collections.abc import Collection

from .._data import Object
from .._errors import StoreError
from .._kinds import CHILDREN, CLAIM, Ref
from .._labels import DIGEST, MANAGED_BY, MANAGER, store_named_by
from .._render.rbac import CLUSTER_ROLES, cluster_binding_name
from .._spec.store import Identity
from . import takeover
from .managed_fields import applied_by, entries, owns_label
from .metadata import annotation, controller
from .owners import Owner, record_ref


def fixed_names(identity: Identity) -> list[Ref]:
    """Return every object that a store can have under a name that follows from its own."""
    named = [
        Ref(kind, identity.namespace, identity.child(suffix))
        for kind, child in CHILDREN.items()
        for suffix in child.suffixes
    ]
    return [*named, *_cluster_bindings(identity), *takeover.cluster_bindings(identity)]


def is_named_for_content(ref: Ref, identity: Identity) -> bool:
    start, _dash, end = ref.name.rpartition("-")
    return start in map(identity.child, CHILDREN[ref.kind].digest_suffixes) and bool(re.fullmatch("[0-9a-f]{12}", end))


def is_ours(live: Object, owner: Owner, *, wanted: bool = False) -> bool:
    """Say whether we may change or delete an object for this store. `wanted` says that its spec has one of that name.

    The owner's name decides rather than its UID: children of a deleted namesake are on their way out anyway.
    """
    ref, identity = Ref.of(live), owner.id
    if ref.kind == "ClusterRoleBinding":  # Its owner is the Namespace, so its name tells the store.
        if ref in _cluster_bindings(identity):
            return bool(applied_by(live) or annotation(live, DIGEST))
        return takeover.is_binding_of(live, identity)
    if found := controller(live):
        return Ref(found["kind"], identity.namespace, found["name"]) == owner.ref
    if ref == record_ref(identity) and applied_by(live):
        return True
    return was_written_for(live, identity, {ref} if wanted else owner.status.chosen_names(identity))


def is_adoptable(live: Object, owner: Owner, deployment: Object | None) -> bool:
    """Say whether an object that the spec wants is part of a whole store that we have never deployed.

    Someone applied it from `featurestore_render`, or restored the Go operator's, and now hands it to us. A stray
    object with copied labels is not: no Deployment of the store's stands beside it, or we have deployed one.
    """

    def is_marked(item: Object) -> bool:
        labels = item["metadata"].get("labels", {})
        return store_named_by(labels) == owner.id.name and labels.get(MANAGED_BY, MANAGER) == MANAGER

    if not deployment or (owner.status.applied and owner.status.generation):
        return False
    has_store = is_marked(deployment) and (not controller(deployment) or is_ours(deployment, owner))
    return has_store and is_marked(live) and not controller(live)


def was_written_for(live: Object, identity: Identity, chosen: Collection[Ref] = ()) -> bool:
    """Say whether we or the Go operator wrote an object for this store. `chosen` are the names that its spec chose."""
    ref, labels, ours = Ref.of(live), live["metadata"].get("labels", {}), written_by_us(live)
    store = store_named_by(labels)
    # Admission may rewrite the managed-by label as we send it. Whoever sets it later has claimed the object.
    is_claimed = labels.get(MANAGED_BY, MANAGER) != MANAGER and not owns_label(ours, MANAGED_BY)
    if is_claimed or store not in (None, identity.name):
        return False
    has_name = ref in (*chosen, record_ref(identity), *fixed_names(identity)) or is_named_for_content(ref, identity)
    if ours:
        return bool(store) or has_name
    if takeover.wrote(live):
        return bool(store) and (has_name or takeover.is_listed_role(live))
    # A restore from a backup loses who wrote the object, and keeps our digest. So does a copy, under another name.
    return bool(store and has_name and annotation(live, DIGEST))


def written_by_us(live: Object) -> Object:
    """Return the field set of our own write. A claim is the one kind that we create, and do not apply."""
    if live["kind"] != CLAIM:
        return applied_by(live)
    return next((entry["fieldsV1"] for entry in entries(live) if entry.get("manager") == MANAGER), {})


def name_clash(ref: Ref, other: str) -> StoreError:
    """Return the error for two stores, such as `a` and `a-cronjob`, that want objects of the same name."""
    return StoreError(f"metadata.name: {ref} is also an object of {other}; rename one of the two stores")


def not_ours(live: Object, identity: Identity | None = None) -> StoreError:
    """Return the error for someone else's object that has a name which the store needs."""
    metadata, remedy = live["metadata"], "remove it, or give the store another name"
    labels = metadata.get("labels", {})
    managers = sorted({entry.get("manager", "") for entry in metadata.get("managedFields", ())} - {""})
    store = store_named_by(labels)
    if found := controller(live) or next(iter(metadata.get("ownerReferences", ())), None):
        owner = f'{found["kind"]} "{found["name"]}"'
    elif labels.get(MANAGED_BY, MANAGER) != MANAGER:
        owner = f'"{labels[MANAGED_BY]}", by its managed-by label'
    elif store and (not identity or store != identity.name):
        owner = f'the store "{store}"'
    else:
        owner = f"someone else (written by {', '.join(managers)})" if managers else "someone else"
    return StoreError(f"{Ref.of(live)} exists already, and belongs to {owner}; {remedy}")


def being_deleted(live: Object) -> StoreError:
    finalizers = ", ".join(live["metadata"].get("finalizers", ()))
    held = f" (held by {finalizers})" if finalizers else ""
    return StoreError(f"{Ref.of(live)} is being deleted{held}; run again when it has gone")


def _cluster_bindings(identity: Identity) -> list[Ref]:
    return [Ref("ClusterRoleBinding", "", cluster_binding_name(identity, mode)) for mode in CLUSTER_ROLES]
