"""A store's status where it is kept: in its record as JSON, or in its custom resource."""

from __future__ import annotations

import json

from pydantic import BaseModel, Field, ValidationError

from .._cluster.client import Client
from .._data import Object, compact_json, dig, without
from .._labels import MANAGER
from .._reconcile.plan import Owner
from .._spec.store import Identity
from .ownership import owner_ref

# Status has a manager of its own, so that applying the record's other keys leaves it alone.
_STATUS_MANAGER = f"{MANAGER}-status"


class _Condition(BaseModel, strict=True):
    type: str
    status: str
    message: str = ""
    generation: int = Field(0, alias="observedGeneration")


class _Outline(BaseModel, strict=True):
    """What readers count on. A record is text that anyone in its namespace may edit, and other namespaces read it."""

    phase: str = ""
    applied: Object = {}
    conditions: list[_Condition] = []
    hostnames: dict[str, str] = Field({}, alias="serviceHostnames")
    generation: int = Field(0, alias="observedGeneration")


def status_of(live: Object) -> Object:
    """A record's status that is out of shape counts as none, and the next run writes it anew."""
    status: Object = live.get("status") or {}
    if live["kind"] == "ConfigMap":
        text = dig(live, "data", "status") or "{}"
        try:
            _Outline.model_validate_json(text)
        except ValidationError:
            return {}
        status = json.loads(text)
    return status


def condition_of(status: Object, type_: str = "FeatureStore") -> Object:
    """By default, the one for the whole store."""
    return next((it for it in status.get("conditions", ()) if it["type"] == type_), {})


def write_status(client: Client, identity: Identity, owner: Owner, status: Object) -> None:
    """Only if it has changed, and only to the very owner that it was worked out for."""
    ref = owner_ref(identity, owner.kind)
    if owner.kind == "ConfigMap":
        if status != owner.status:
            metadata = {"name": ref.name, "namespace": ref.namespace, "uid": owner.uid}
            data = {"status": compact_json(status)}
            client.apply({"apiVersion": "v1", "kind": ref.kind, "metadata": metadata, "data": data}, _STATUS_MANAGER)
    # The Go operator's CRD lacks the top-level field, and prunes it. The conditions carry it too.
    elif without(status, "observedGeneration") != without(owner.status, "observedGeneration"):
        guard = {"op": "test", "path": "/metadata/uid", "value": owner.uid}
        client.patch(ref, [guard, {"op": "add", "path": "/status", "value": status}], "status")
    owner.status = status
