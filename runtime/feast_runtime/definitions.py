"""What an entry of a registry defines, and whether it may be deleted without consent.

A release's plan and the guard of `feast apply` both go by this. A kind is the name of a list in Feast's registry.
"""

from __future__ import annotations

import copy
import re
from typing import Any

from feast.protos.feast.core.DataSource_pb2 import DataSource
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

TITLES = {
    "projects": "project",
    "entities": "entity",
    "data_sources": "data source",
    "feature_views": "feature view",
    "stream_feature_views": "stream feature view",
    "label_views": "label view",
    "on_demand_feature_views": "on-demand feature view",
    "feature_services": "feature service",
    "permissions": "permission",
}
"""The kinds that a repository defines, with their names for people."""

DUMMY = ("entities", "__dummy")
"""The entity that Feast adds to every project."""

# Times, and the pickle of a function whose text is beside it, differ from one apply to the next. Only some of
# Feast's ways to write a source note its class.
_UNSTABLE = ("meta", "project", "body", "data_source_class_type")


def spec_of(entry: Any) -> Any:
    """Return the part of an entry that has its name and its project."""
    return getattr(entry, "spec", entry)


def holds_data(kind: str, entry: Any) -> bool:
    """Say whether the online store may have rows for an entry. No apply deletes such a one without consent."""
    if kind == "on_demand_feature_views":
        return bool(entry.spec.write_to_online_store)
    return kind.endswith("views") or bool(getattr(spec_of(entry), "precompute_online", False))


def is_asked_for(kind: str, entry: Any) -> bool:
    """Say whether clients may rely on an entry. A release deletes no such one without consent either."""
    is_pushed_to = kind == "data_sources" and entry.type == DataSource.PUSH_SOURCE
    return kind.endswith("views") or kind in ("feature_services", "permissions") or is_pushed_to


def taken_for_version_of(name: str) -> str | None:
    """Return `x` for the view `x_v2`. In some online stores, Feast drops the table of the second with the first."""
    match = re.fullmatch(r"(.+)_v[0-9]+", name)
    return match[1] if match else None


def plain(entry: Any) -> Any:
    """Return what an entry defines, as plain data that is the same for the same definition."""
    spec = copy.deepcopy(spec_of(entry))
    _clear_unstable(spec)
    found = MessageToDict(spec, preserving_proto_field_name=True)
    # A model may read a service's columns by position.
    parts = (it for it in found.get("features", ()) if "feature_view_name" in it)
    order = [f"{it['feature_view_name']}:{column['name']}" for it in parts for column in it.get("feature_columns", ())]
    return _by_name(found) | ({"order": ", ".join(order)} if order else {})


def _clear_unstable(message: Any) -> None:
    for field, value in message.ListFields():
        if field.name in _UNSTABLE:
            message.ClearField(field.name)
        elif field.message_type:
            inner = [value] if isinstance(value, Message) else value.values() if hasattr(value, "values") else value
            for item in inner:
                if isinstance(item, Message):
                    _clear_unstable(item)


def _by_name(node: Any) -> Any:
    """Turn each list of named things into a mapping, so that a change is told by name and not by position."""
    if isinstance(node, dict):
        return {key: _by_name(value) for key, value in node.items()}
    if not isinstance(node, list):
        return node
    if not isinstance(node[0], dict):
        return sorted(node)
    names = [it.get("feature_view_name_alias") or it.get("feature_view_name") or it.get("name") for it in node]
    is_named = all(names) and len(set(names)) == len(names)
    return {name if is_named else str(index): _by_name(node[index]) for index, name in enumerate(names)}
