"""What owns a store's objects and holds its status, and which objects are its own.

The owner is a record in direct mode, and a custom resource in operator mode. A label only finds candidates, as people
and tools copy labels. This file decides.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from .._data import Object, dig, filled, without
from .._errors import FeastOpsError, Problem, StoreError, contained
from .._input.documents import Document
from .._input.parser import plain_data
from .._kinds import CHILDREN, CLAIM, KINDS, Ref
from .._labels import DIGEST, FLEET, MANAGED, MANAGED_BY, MANAGER, SERVICE_TYPE, child_labels, query, store_named_by
from .._render.objects import manifest
from .._render.rbac import CLUSTER_ROLES, cluster_binding_name
from .._spec.credentials import without_credentials
from .._spec.manifest import Manifest, read_manifest
from .._spec.store import ALLOW_DELETION, DELETE_DATA, PAUSED, PROTECTED, Identity
from . import takeover
from .managed_fields import applied_by, entries, owns_label
from .metadata import annotation, controller, is_being_deleted
from .status import Status

RECORD_FORMAT = "1"
RECORDS = query({**MANAGED, SERVICE_TYPE: "state"})
"""The selector of every record."""

WAVE_KEY, UNFINISHED, FINISHED = "wave", "unfinished", "finished"
"""The key of a record that tells whether the store has been Ready since a wave last moved it, and its values."""

SPARED_KEY = "spared"
"""The key of a record that is "true" from a refusal to prune the store until an input has it again."""


def _stored(live: Object) -> Object:
    """Return the fields of `_Owner` that come from a live record or custom resource."""
    stored = Status.of(live)
    last = stored.last_ready and stored.last_ready.but(spec=without_credentials(stored.last_ready.spec))
    status = stored.but(applied=without_credentials(stored.applied), last_ready=last)
    return {"uid": live["metadata"]["uid"], "status": status, "has_credentials": status != stored}


class _Owner(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: Identity
    uid: str = ""
    """Empty while the owner is yet to be created."""
    status: Status = Status()
    """Without the credentials that an earlier version or the Go operator has left in it, as this goes into a plan."""
    has_credentials: bool = False
    """Whether the stored status has any, and so must be written anew."""


class Record(_Owner):
    """The ConfigMap `feast-<name>-state`."""

    mode: Literal["direct"] = "direct"
    kinds: frozenset[str] = frozenset()
    """The optional kinds that the store has ever had. Each is noted here before its first object is written."""
    fleet: str = ""
    """The fleet that has marked the store, unless someone has since labelled it for another."""
    in_wave: bool = False
    """Whether a wave has begun to move the store, and no run has seen it Ready since."""

    @classmethod
    def of(cls, identity: Identity, live: Object | None = None) -> Record:
        if not live:
            return cls(id=identity)
        data = live.get("data") or {}
        kinds = frozenset(data.get("kinds", "").split(",")) - {""}
        fleet = fleet_of(live) if fleet_of(live) == data.get("fleet") else ""
        return cls(id=identity, kinds=kinds, fleet=fleet, in_wave=data.get(WAVE_KEY) == UNFINISHED, **_stored(live))

    @property
    def ref(self) -> Ref:
        return record_ref(self.id)

    @property
    def kinds_had(self) -> set[str]:
        """The optional kinds that the store is known to have, or to have had."""
        # A spec with alerts has no rule where that API is absent, so only the record tells whether there was one.
        return {*self.kinds, *self.status.optional_kinds - {"PrometheusRule"}}

    @property
    def kinds_to_list(self) -> set[str]:
        """The optional kinds that the store may have objects of."""
        return self.kinds_had

    def generation_for(self, *, edited: bool) -> int:
        """Return the spec's generation. Nothing counts them for a record, so each run that sees an edit adds one."""
        last = self.status.observed_generation or 0
        return last + 1 if edited or not last else last

    def manifest(self, given: Manifest, kinds: set[str], fleet: str = "") -> Object:
        """Return the record as it should be. It has the manifest's labels, so that a selector can find the store.

        In a run with no `fleet`, the store stays in the one that it is in.
        """
        fleet = fleet or self.fleet
        kept = (PAUSED, PROTECTED, DELETE_DATA, ALLOW_DELETION)
        annotations = {key: given.annotations[key] for key in kept if key in given.annotations}
        labels = {**without(given.labels, FLEET), **child_labels(self.id.name, "state"), **filled(**{FLEET: fleet})}
        metadata = {"name": self.ref.name, "namespace": self.id.namespace, "labels": labels, "annotations": annotations}
        data = {"format": RECORD_FORMAT, "kinds": ",".join(sorted(kinds)), **filled(fleet=fleet)}
        return manifest("ConfigMap", metadata, data=data)


class Resource(_Owner):
    """A FeatureStore custom resource."""

    mode: Literal["operator"] = "operator"
    generation: int

    @classmethod
    def of(cls, live: Object) -> Resource:
        return cls(id=identity_of(live), generation=live["metadata"]["generation"], **_stored(live))

    @property
    def ref(self) -> Ref:
        return resource_ref(self.id)

    @property
    def kinds_had(self) -> set[str]:
        return self.status.optional_kinds

    @property
    def kinds_to_list(self) -> set[str]:
        """All the optional kinds: a run may have written an object and been stopped before it could say so."""
        return {kind for kind, child in CHILDREN.items() if child.optional}

    def generation_for(self, *, edited: bool) -> int:
        return self.generation


Owner = Annotated[Record | Resource, Field(discriminator="mode")]


def fleet_of(record: Object) -> str:
    """Return the fleet that a live record is meant for, if any. Its label decides, so that people can move a store."""
    name: str = record["metadata"].get("labels", {}).get(FLEET, dig(record, "data", "fleet") or "")
    return name


def child_ref(identity: Identity, kind: str, suffix: str = "") -> Ref:
    return Ref(kind, identity.namespace, identity.child(suffix))


def servers_ref(identity: Identity) -> Ref:
    return child_ref(identity, "Deployment")


def record_ref(identity: Identity) -> Ref:
    return child_ref(identity, "ConfigMap", "state")


def resource_ref(identity: Identity) -> Ref:
    return Ref("FeatureStore", identity.namespace, identity.name)


def owner_of(live: Object) -> Owner:
    """Return the owner that a live record or custom resource is."""
    return Resource.of(live) if live["kind"] == "FeatureStore" else Record.of(identity_of(live), live)


def identity_of(live: Object) -> Identity:
    """Return which store a live record or custom resource stands for."""
    ref = Ref.of(live)
    name = ref.name if ref.kind == "FeatureStore" else ref.name.removeprefix("feast-").removesuffix("-state")
    return Identity(name, ref.namespace)


def reference(ref: Ref, uid: str) -> Object:
    """Return an owner reference. A namespace admin may not set `blockOwnerDeletion` towards a built-in kind."""
    blocking = {} if KINDS[ref.kind].built_in else {"blockOwnerDeletion": True}
    api_version = KINDS[ref.kind].api_version
    return {"apiVersion": api_version, "kind": ref.kind, "name": ref.name, "uid": uid, "controller": True, **blocking}


def manifest_of(resource: Object) -> Manifest:
    """Read a custom resource as input, within the same limits. The spec of a deleted one no longer matters."""
    kept = {key: value for key, value in resource["metadata"].items() if key in ("name", "labels", "annotations")}
    body = {"apiVersion": resource["apiVersion"], "kind": resource["kind"], "metadata": kept}
    body["spec"] = resource.get("spec", {})
    identity, specs = identity_of(resource), not is_being_deleted(resource)
    try:
        with contained():
            return read_manifest(Document("", plain_data(body, "spec") if specs else body), identity, specs=specs)
    except FeastOpsError as error:
        return Manifest(identity, "", problems=[Problem((), str(error))])


def fixed_names(identity: Identity) -> list[Ref]:
    """Return every object that a store can have under a name that follows from its own."""
    named = [child_ref(identity, kind, suffix) for kind, child in CHILDREN.items() for suffix in child.suffixes]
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
