"""What a view's definition says of its online rows: where they are, and what a change does to them."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from datetime import datetime, timezone
from hashlib import sha256
from typing import Any

from feast.feature_view import DUMMY_ENTITY_ID

from feast_runtime.definitions import plain

from . import project_copy
from .project_copy import VIEWS, ProjectCopy
from .rows import Table, is_versioned

Shape = dict[str, str]
"""A digest of each field of a definition that bears on the view's values."""

COLUMN = "features."
"""Starts a column's key in a shape."""

FUNCTIONS = ("feature_transformation", "user_defined_function", "source_views")
"""The fields of a view that may hold code of the repository."""

_DERIVING = (*FUNCTIONS, "aggregations", "sources")
_NO_BEARING = {
    "description", "tags", "owner", "org", "ttl", "online", "offline", "disabled", "write_to_online_store", "version",
    "enable_validation", "stream_source", "feature_columns", "entities", "date_partition_column",
}  # fmt: skip
"""The fields that change no stored value, wherever in a definition they stand."""

_BY_NAME = ("entity_columns", "source_views", "sources", "field_mapping")


def views_in(project: ProjectCopy) -> dict[str, Any]:
    """Return the entries of all kinds of view, which share their names."""
    return {name: entry for (_kind, name), entry in project_copy.entries(project, VIEWS).items()}


def stored_in(project: ProjectCopy) -> dict[str, Any]:
    """Return the entries of the views that have a table in the online store."""
    return {name: entry for name, entry in views_in(project).items() if has_table(entry)}


def has_table(entry: Any) -> bool:
    return bool(getattr(entry.spec, "write_to_online_store", getattr(entry.spec, "online", False)))


def is_materialized(entry: Any) -> bool:
    spec = entry.spec
    has_source = spec.HasField("batch_source") if hasattr(spec, "batch_source") else hasattr(spec, "sources")
    return has_table(entry) and has_source and not getattr(spec, "disabled", False)


def has_field(entry: Any, *names: str) -> bool:
    """Say whether any of those fields is set. Not every kind of entry has them, nor every version of Feast."""
    return any(field.name in names for field, _value in entry.spec.ListFields())


def is_plain(entry: Any) -> bool:
    """Say whether a view's rows are its source's, with no function or aggregation between."""
    return not has_field(entry, *_DERIVING)


def is_derived(view: Any) -> bool:
    """Say the opposite of `is_plain`, of one of Feast's objects."""
    return any(getattr(view, it, None) for it in _DERIVING)


def columns(entry: Any) -> tuple[str, ...]:
    return tuple(it.name for it in entry.spec.features)


def marks(entry: Any) -> list[tuple[datetime, datetime]]:
    """Return the start and the end of each time that the view has been materialized."""
    intervals = getattr(getattr(entry, "meta", None), "materialization_intervals", ())
    return [(it.start_time.ToDatetime(timezone.utc), it.end_time.ToDatetime(timezone.utc)) for it in intervals]


def table_of(entry: Any, config: Any, version: int | None = None) -> Table:
    """Return where a view's rows are. With versioning, each version but the first has a place of its own."""
    version = getattr(entry.meta, "current_version_number", 0) if version is None else version
    suffix = f"_v{version}" if version and is_versioned(config) else ""
    join_keys = tuple(it.name for it in entry.spec.entity_columns) or (DUMMY_ENTITY_ID,)
    # Of an on-demand view, Feast stores the join keys as columns too.
    stored = (*columns(entry), *(join_keys if hasattr(entry.spec, "sources") else ()))
    return Table(entry.spec.name + suffix, join_keys, stored)


def all_tables(entry: Any, project: ProjectCopy, config: Any) -> Iterator[Table]:
    """Yield the tables of a view and of its earlier versions."""
    yield table_of(entry, config)
    for record in project_copy.history(project):
        if record.feature_view_name == entry.spec.name:
            yield table_of(type(entry).FromString(record.feature_view_proto), config, record.version_number)


def shape_of(entry: Any) -> Shape:
    definition = _bearing(plain(entry))
    features, source = definition.pop("features", {}), definition.get("batch_source", {})
    renamed = {column: field for field, column in source.pop("field_mapping", {}).items()}
    keys = {
        *definition.get("entity_columns", ()),
        source.get("timestamp_field"),
        source.get("created_timestamp_column"),
    }
    source["field_mapping"] = {it: field for it, field in renamed.items() if it in keys or not is_plain(entry)}
    definition |= {COLUMN + name: [it.get("value_type"), renamed.get(name)] for name, it in features.items()}
    return {key: digest(it) for key, it in definition.items()}


def digest(data: Any) -> str:
    return sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:12]


def stale_fields(old: Shape, new: Shape) -> list[str]:
    """Name the fields by which rows of the old shape are wrong for the new one. Columns that come or go are not."""
    differing = (key for key in {*old, *new} if old.get(key) != new.get(key))
    return sorted(key for key in differing if not key.startswith(COLUMN) or (key in old and key in new))


def added_columns(shapes: Collection[Shape], entry: Any) -> tuple[str, ...]:
    """Name the columns of a view that any of those shapes lacks."""
    return tuple(name for name in columns(entry) if any(COLUMN + name not in it for it in shapes))


def _bearing(node: Any, parent: str = "") -> Any:
    """Return the parts of a definition that bear on its values. A column may well be called `owner`."""
    if not isinstance(node, dict):
        return node
    if parent in ("features", *_BY_NAME):
        return {name: _bearing(it) for name, it in node.items()}
    idle = _NO_BEARING | ({"name"} if parent == "batch_source" else set())
    return {key: _bearing(it, key) for key, it in node.items() if key not in idle}
