"""What an object's `managedFields` tell about it, so that what is already right costs no request.

A *field set* is the `fieldsV1` of one entry: a tree whose keys are `f:<field>`, or `k:<key>` for an item of a list.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable
from typing import Any

from .._data import Object, dig, merge_patch, without
from .._labels import MANAGER


def entries(live: Object) -> list[Object]:
    """Return the entries for the object itself, without those for a subresource such as its status."""
    return [entry for entry in live["metadata"].get("managedFields", ()) if not entry.get("subresource")]


def is_apply_of(entry: Object, manager: str = MANAGER) -> bool:
    return entry.get("manager") == manager and entry["operation"] == "Apply"


def applied_by(live: Object, manager: str = MANAGER) -> Object:
    """Return the field set that a manager's last apply still owns."""
    entry = next((entry for entry in entries(live) if is_apply_of(entry, manager)), {})
    fields: Object = entry.get("fieldsV1", {})
    return fields


def applied_part(live: Object) -> Object:
    """Return what our last apply still owns of an object. Applying that again changes nothing."""
    part: Object = _part(live, fields) if (fields := applied_by(live)) else {}
    return part


def last_applied(live: Object) -> Object:
    """Return the manifest that we last applied, for this very object."""
    metadata = {key: live["metadata"][key] for key in ("name", "namespace", "uid")}
    manifest: Object = merge_patch(applied_part(live), {"metadata": metadata})
    return manifest | {key: live[key] for key in ("apiVersion", "kind")}


def _part(value: Any, fields: Object) -> Any:
    if isinstance(value, dict) and fields:
        return {key: _part(inner, fields[f"f:{key}"]) for key, inner in value.items() if f"f:{key}" in fields}
    if isinstance(value, list) and (keyed := _KeyedList.of(fields)):
        return [_part(item, keyed.fields[name]) for item in value for name in keyed.names_of(item)[:1]]
    return value


def owns_label(fields: Object, key: str) -> bool:
    return dig(fields, "f:metadata", "f:labels", f"f:{key}") is not None


def owns_annotation(fields: Object, key: str) -> bool:
    return dig(fields, "f:metadata", "f:annotations", f"f:{key}") is not None


def holds(live: Any, desired: Any, fields: Object | None = None) -> bool:
    """Say whether the live value has all that is desired. The server drops empty values, and adds defaults.

    `fields` tell which lists are merged by key, and so may hold other people's items too.
    """
    if live == desired:  # Most parts are, and this is far quicker than walking them.
        return True
    if isinstance(desired, dict):
        live = {} if live is None else live
        return isinstance(live, dict) and all(
            holds(live.get(key), value, fields and fields.get(f"f:{key}")) for key, value in desired.items()
        )
    if not isinstance(desired, list):
        return live is None and not desired
    if not (keyed := _KeyedList.of(fields)):
        return len(live or ()) == len(desired) and all(map(holds, live or (), desired))
    found = keyed.index(live or ())
    return all(
        any(holds(found.get(name), item, keyed.fields[name]) for name in keyed.names_of(item)) for item in desired
    )


def agree_on(desired: Any, first: Any, second: Any, fields: Object | None = None) -> bool:
    """Say whether two values are alike in the fields that `desired` sets, whatever else they hold."""
    if isinstance(desired, dict):
        return all(
            agree_on(value, dig(first, key), dig(second, key), fields and fields.get(f"f:{key}"))
            for key, value in desired.items()
        )
    if not isinstance(desired, list) or not (keyed := _KeyedList.of(fields)):
        return bool(first == second)
    left, right = keyed.index(first or ()), keyed.index(second or ())
    return all(
        agree_on(item, left.get(name), right.get(name), keyed.fields[name])
        for item in desired
        for name in keyed.names_of(item)
    )


def outline(fields: Object) -> Object:
    """Return a field set's mappings as plain data, with None for each value, as `agree_on` takes them."""
    return {name[2:]: outline(inner) or None for name, inner in fields.items() if name.startswith("f:")}


def owns(fields: Object, manifest: Object) -> bool:
    """Say whether all of a manifest's fields are in the field set. Whoever edits a field takes it over."""
    metadata = without(manifest["metadata"], "name", "namespace")
    return bool(fields) and _owns(fields, {**without(manifest, "apiVersion", "kind"), "metadata": metadata})


def owns_more(fields: Object, desired: Any) -> bool:
    """Say whether the field set names a key that is no longer desired, which an apply would then remove."""
    return isinstance(desired, dict) and any(
        name[2:] not in desired or owns_more(inner, desired[name[2:]])
        for name, inner in fields.items()
        if name.startswith("f:")
    )


def _owns(fields: Object, desired: Any) -> bool:
    if not fields:
        return True  # A value that is owned whole.
    if isinstance(desired, dict):
        for key, value in desired.items():
            if (inner := fields.get(f"f:{key}")) is None or (inner and not _owns(inner, value)):
                return False
        return True
    keyed = _KeyedList.of(fields)
    return not keyed or all(any(_owns(keyed.fields[name], item) for name in keyed.names_of(item)) for item in desired)


class _KeyedList:
    """The field set of a list that is merged by key. It finds an item's entry without a search."""

    def __init__(self, fields: Object) -> None:
        self.fields = fields
        self._keys = {name: _key(name) for name in fields if name.startswith("k:")}
        self._parts = sorted({part for key in self._keys.values() for part in key})
        self._lookups: dict[tuple[str, ...], dict[tuple[Any, ...], list[str]]] = {}

    @classmethod
    def of(cls, fields: Object | None) -> _KeyedList | None:
        return cls(fields) if fields and any(name.startswith("k:") for name in fields) else None

    def names_of(self, item: Object) -> list[str]:
        """Return the entries that fit an item. It may lack a part of the key that has a default, such as `protocol`."""
        parts = tuple(part for part in self._parts if part in item)
        if parts not in self._lookups:
            self._lookups[parts] = {}
            for name, key in self._keys.items():
                self._lookups[parts].setdefault(tuple(map(key.get, parts)), []).append(name)
        return self._lookups[parts].get(tuple(item[part] for part in parts), [])

    def index(self, items: Iterable[Object]) -> dict[str, Object]:
        """Return the first item that fits each entry."""
        return {name: item for item in reversed(list(items)) for name in self.names_of(item)}


@functools.lru_cache(maxsize=4096)
def _key(name: str) -> Object:
    key: Object = json.loads(name[2:])
    return key
