"""What owns a store's objects and holds its status: a record in direct mode, a custom resource in operator mode."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from .._data import Object, dig, filled, without
from .._errors import FeastOpsError, Problem, contained
from .._input.documents import Document
from .._input.manifest_text import plain_data
from .._kinds import CHILDREN, KINDS, Ref
from .._labels import FLEET, MANAGED, SERVICE_TYPE, child_labels, query
from .._spec.manifest import Manifest, read_manifest
from .._spec.store import DELETE_DATA, PAUSED, PROTECTED, Identity
from .metadata import is_being_deleted
from .status import Status

RECORD_FORMAT = "1"
RECORDS = query({**MANAGED, SERVICE_TYPE: "state"})
"""The selector of every record."""

WAVE_KEY, UNFINISHED, FINISHED = "wave", "unfinished", "finished"
"""The key of a record that tells whether the store has been Ready since a wave last moved it, and its values."""


class _Owner(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: Identity
    uid: str = ""
    """Empty while the owner is yet to be created."""
    status: Status = Status()


class Record(_Owner):
    """The ConfigMap `feast-<name>-state`."""

    mode: Literal["direct"]
    kinds: frozenset[str] = frozenset()
    """The optional kinds that the store has ever had. Each is noted here before its first object is written."""
    fleet: str = ""
    """The fleet that has marked the store, unless someone has since labelled it for another."""
    in_wave: bool = False
    """Whether a wave has begun to move the store, and no run has seen it Ready since."""

    has_events: ClassVar[bool] = False

    @classmethod
    def of(cls, identity: Identity, live: Object | None = None) -> Record:
        if not live:
            return cls(mode="direct", id=identity)
        kinds = frozenset((dig(live, "data", "kinds") or "").split(",")) - {""}
        return cls(
            mode="direct",
            id=identity,
            uid=live["metadata"]["uid"],
            status=Status.of(live),
            kinds=kinds,
            fleet=fleet_of(live) if fleet_of(live) == dig(live, "data", "fleet") else "",
            in_wave=dig(live, "data", WAVE_KEY) == UNFINISHED,
        )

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
        annotations = {
            key: given.annotations[key] for key in (PAUSED, PROTECTED, DELETE_DATA) if key in given.annotations
        }
        labels = {**without(given.labels, FLEET), **child_labels(self.id.name, "state"), **filled(**{FLEET: fleet})}
        return {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": filled(name=self.ref.name, namespace=self.id.namespace, labels=labels, annotations=annotations),
            "data": {"format": RECORD_FORMAT, "kinds": ",".join(sorted(kinds)), **filled(fleet=fleet)},
        }


class Resource(_Owner):
    """A FeatureStore custom resource."""

    mode: Literal["operator"]
    generation: int

    has_events: ClassVar[bool] = True

    @classmethod
    def of(cls, live: Object) -> Resource:
        metadata = live["metadata"]
        return cls(
            mode="operator",
            id=identity_of(live),
            uid=metadata["uid"],
            generation=metadata["generation"],
            status=Status.of(live),
        )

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


def record_ref(identity: Identity) -> Ref:
    return Ref("ConfigMap", identity.namespace, identity.child("state"))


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
    metadata = {
        key: resource["metadata"][key] for key in ("name", "labels", "annotations") if key in resource["metadata"]
    }
    head = {"apiVersion": resource["apiVersion"], "kind": resource["kind"], "metadata": metadata}
    identity, specs = identity_of(resource), not is_being_deleted(resource)
    try:
        with contained():
            body = {**head, "spec": resource.get("spec", {})}
            return read_manifest(Document("", plain_data(body, "spec") if specs else body), identity, specs=specs)
    except FeastOpsError as error:
        return Manifest(identity, "", problems=[Problem((), str(error))])
