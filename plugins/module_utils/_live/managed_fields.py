"""What an object's `managedFields` tell about it, so that what is already right costs no request."""

from __future__ import annotations

import functools
import json
from typing import Any

from .._data import Object, dig, merge_patch, without
from .._labels import MANAGER

GO_OPERATOR = "manager"
"""The Go operator writes through Update, under the name of its binary."""

_IDENTITY = ("apiVersion", "kind")
# Others set these on purpose: an autoscaler, `kubectl rollout restart`.
_LEFT_TO_OTHERS: Object = {"f:replicas": None, "f:template": {"f:metadata": None}}


def applied_by(live: Object, manager: str = MANAGER) -> Object:
    """The fields that a manager's last apply still owns."""
    entry = next((entry for entry in _entries(live) if _is_apply_of(entry, manager)), {})
    fields: Object = entry.get("fieldsV1", {})
    return fields


def holds(live: Any, desired: Any, fields: Object | None = None) -> bool:
    """Whether the live value has all that is desired. The server drops empty values, and adds defaults.

    `fields` tell which lists are merged by key, and so may hold other people's items too.
    """
    if isinstance(desired, dict):
        live = {} if live is None else live
        return isinstance(live, dict) and all(
            holds(live.get(key), value, dig(fields, f"f:{key}")) for key, value in desired.items()
        )
    if not isinstance(desired, list):
        return bool(live == desired or (live is None and not desired))
    if keyed := _keyed(fields):
        return all(
            any(
                _matches(item, key) and holds(next((it for it in live or () if _matches(it, key)), None), item, inner)
                for key, inner in keyed
            )
            for item in desired
        )
    return len(live or ()) == len(desired) and all(map(holds, live or (), desired))


def owns(fields: Object, manifest: Object) -> bool:
    """Whether all of a manifest's fields are among `fields`. Whoever edits a field takes it over."""
    metadata = without(manifest["metadata"], "name", "namespace")
    return bool(fields) and _owns(fields, {**without(manifest, *_IDENTITY), "metadata": metadata})


def owns_more(fields: Object, desired: Any) -> bool:
    """Whether `fields` name a key that is no longer desired, which an apply would then remove."""
    return isinstance(desired, dict) and any(
        name[2:] not in desired or owns_more(inner, desired[name[2:]])
        for name, inner in fields.items()
        if name.startswith("f:")
    )


def left_by_go_operator(live: Object) -> bool:
    return any(entry.get("manager") == GO_OPERATOR and entry["operation"] == "Update" for entry in _entries(live))


def edited_by_others(live: Object) -> bool:
    return any(_spec_edits(entry) for entry in _entries(live))


def reclaimed(live: Object) -> list[Object]:
    """`managedFields` with the Go operator's fields, and others' edits of the spec, counted as applied by us.

    Our next apply then removes what it does not repeat.
    """
    ours, others = applied_by(live), []
    for entry in live["metadata"].get("managedFields", ()):
        if entry.get("subresource"):
            others.append(entry)
        elif entry.get("manager") == GO_OPERATOR and entry["operation"] == "Update":
            ours = merge_patch(ours, entry["fieldsV1"])
        elif not _is_apply_of(entry, MANAGER):
            edits = {} if left_by_go_operator(live) else _spec_edits(entry)
            ours = merge_patch(ours, edits)
            if kept := _subtract(entry["fieldsV1"], edits):
                others.append({**entry, "fieldsV1": kept})
    entry = {"manager": MANAGER, "operation": "Apply", "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"}
    return [{**entry, "fieldsV1": ours}, *others]


def _entries(live: Object) -> list[Object]:
    return [entry for entry in live["metadata"].get("managedFields", ()) if not entry.get("subresource")]


def _is_apply_of(entry: Object, manager: str) -> bool:
    return entry.get("manager") == manager and entry["operation"] == "Apply"


def _spec_edits(entry: Object) -> Object:
    if _is_apply_of(entry, MANAGER):
        return {}
    spec = merge_patch(dig(entry, "fieldsV1", "f:spec") or {}, _LEFT_TO_OTHERS)
    spec = spec if spec.get("f:template") else without(spec, "f:template")
    return {"f:spec": spec} if spec else {}


def _subtract(fields: Object, taken: Object) -> Object:
    kept = {name: _subtract(inner, taken[name]) if name in taken else inner for name, inner in fields.items()}
    return {name: inner for name, inner in kept.items() if inner or name not in taken}


def _owns(fields: Object, desired: Any) -> bool:
    if not fields:
        return True  # A value that is owned whole.
    if isinstance(desired, dict):
        return all(f"f:{key}" in fields and _owns(fields[f"f:{key}"], value) for key, value in desired.items())
    keyed = _keyed(fields)
    return not keyed or all(any(_matches(item, key) and _owns(inner, item) for key, inner in keyed) for item in desired)


def _keyed(fields: Object | None) -> list[tuple[Object, Object]]:
    return [(_key(name), inner) for name, inner in (fields or {}).items() if name.startswith("k:")]


@functools.lru_cache(maxsize=4096)
def _key(name: str) -> Object:
    key: Object = json.loads(name[2:])
    return key


def _matches(item: Object, key: Object) -> bool:
    """A key's field that the item lacks was defaulted by the server, as a port's protocol is."""
    return all(item.get(name, value) == value for name, value in key.items())
