"""Materialize the views that a release creates or changes, or all of them after a restore."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from feast import FeatureStore
from feast.repo_config import load_repo_config

from . import ProgramError, failing_as, redis_store
from .changes import Change
from .project_copy import ProjectCopy, entries, new, spec_of
from .registries import open_registry

_ADDRESS = (
    "type", "connection_string", "host", "hosts", "port", "path", "url", "endpoint_url", "account", "project_id",
    "region", "instance", "database", "db_schema", "schema_", "keyspace", "namespace", "table_name_template",
)  # fmt: skip


@dataclass(frozen=True)
class Fill:
    change: Change
    start: datetime | None
    """None if nothing says how far back to go."""
    is_in_place: bool
    """Whether the old pods serve the rows that it writes."""

    @property
    def note(self) -> str | None:
        if not self.start:
            return f"{self.change.title} is not filled, as release.materializeFrom is not set; materialize it in full"
        if self.is_in_place:
            return f"{self.change.title} changes in place; a rollback does not bring back the values that it overwrites"
        return None


def needed(before: ProjectCopy, defined: ProjectCopy, materialize_from: str | None, *, has_moved: bool) -> list[Fill]:
    """Return the views to fill: those that are new or changed, or all if the online store has moved.

    One that has been materialized is filled at least as far back as it was.
    """
    asked, known = [datetime.fromisoformat(materialize_from)] if materialize_from else [], entries(before)
    views = (Change(key, known.get(key), it) for key, it in entries(defined).items() if _is_materialized(key[0], it))
    return [
        Fill(view, min([*asked, *_starts(view.before)], default=None), bool(view.before) and not has_moved)
        for view in views
        if has_moved or view.alters_values
    ]


def address_of(online_store: Any) -> str:
    """Return a digest of the settings that say where an online store's data is. No password is among them."""
    settings = {key: str(value) for key, value in vars(online_store).items() if key in _ADDRESS and value}
    if "connection_string" in settings:
        parts = re.sub("(?<=://).*@", "", settings["connection_string"]).split(",")
        settings["connection_string"] = ",".join(it for it in parts if "=" not in it or it.startswith("db="))
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:12]


def fill(store: Any, fills: list[Fill]) -> Iterator[str]:
    """Fill the views, and yield a note for each added column that some rows still lack."""
    for item in fills:
        if item.start:
            with failing_as(f"{item.change.title} could not be filled"):
                store.materialize(item.start, datetime.now(timezone.utc), feature_views=[item.change.key[1]])
                yield from _verify(store, item.change)


def refill(start: str) -> int:
    """Create the online tables, materialize every view from `start` on, and return how many there were."""
    redis_store.install()
    with failing_as("the online tables cannot be created"):
        config = load_repo_config(Path.cwd(), Path("feature_store.yaml"))
        restored, store = open_registry(config).read(), FeatureStore(config=config)
        views = [it for it in store.registry.list_all_feature_views(store.project) if _has_table(it)]
        # `feast apply` would not do: with SQLite it goes by the registry's own list of tables.
        store._get_provider().update_infra(store.project, [], views, [], store.list_entities(), partial=True)
    fills = needed(new(), restored, start, has_moved=True)
    list(fill(store, fills))
    return len(fills)


def _has_table(view: Any) -> bool:
    return bool(getattr(view, "write_to_online_store", getattr(view, "online", False)))


def _is_materialized(kind: str, entry: Any) -> bool:
    spec = spec_of(entry)
    if kind == "on_demand_feature_views":
        has_table = spec.write_to_online_store
    else:
        has_table = kind in ("feature_views", "stream_feature_views") and spec.online and spec.HasField("batch_source")
    return bool(has_table) and not getattr(spec, "disabled", False)


def _starts(entry: Any) -> list[datetime]:
    intervals = getattr(entry.meta, "materialization_intervals", ()) if entry else ()
    return [interval.start_time.ToDatetime(timezone.utc) for interval in intervals]


def _verify(store: Any, change: Change) -> Iterator[str]:
    """See that Redis has the added columns. An engine that writes from other processes is beyond our correction."""
    if not change.before or store.config.online_store.type != "redis" or change.key[0] == "on_demand_feature_views":
        return
    known = {column.name for column in change.before.spec.features}
    view = store.registry.get_any_feature_view(change.key[1], store.project)
    for column in (it.name for it in view.features if it.name not in known):
        rows, lacking = redis_store.count_rows(store, view, column)
        cause = "Redis has newer rows than the source, or rows that the source lacks"
        if rows and lacking == rows:
            raise ProgramError(
                f"the new column {column} of {change.title} is empty after materializing: {cause}, or the batch "
                "engine skips rows whose time has not moved; add the column in a new view"
            )
        if lacking:
            yield f"{lacking} of {rows} rows of {change.title} lack the new column {column}, as {cause}"
