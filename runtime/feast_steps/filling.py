"""Materialize the views that a release creates or changes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from . import redis_store
from .changes import Change
from .report import StepError, failing_as
from .snapshot import spec_of


@dataclass(frozen=True)
class Fill:
    change: Change
    start: datetime | None
    """None if nothing says how far back to go."""

    @property
    def note(self) -> str | None:
        if not self.start:
            return f"{self.change.title} is not filled; set release.materializeFrom, or materialize it afterwards"
        if self.change.before:
            return f"{self.change.title} changes in place; a rollback does not bring back the values that it overwrites"
        return None


def needed(changes: list[Change], materialize_from: str | None) -> list[Fill]:
    """Return the views to fill. One that has been materialized is filled at least as far back as it was."""
    asked = [datetime.fromisoformat(materialize_from)] if materialize_from else []
    return [
        Fill(change, min([*asked, *_starts(change.before)], default=None))
        for change in changes
        if change.after and _is_materialized(change.key[0], spec_of(change.after)) and change.alters_values
    ]


def fill(store: Any, fills: list[Fill]) -> Iterator[str]:
    """Fill the views, and yield a note for each added column that some rows still lack."""
    for item in fills:
        if item.start:
            with failing_as(f"{item.change.title} could not be filled"):
                store.materialize(item.start, datetime.now(timezone.utc), feature_views=[item.change.key[1]])
                yield from _verify(store, item.change)


def _is_materialized(kind: str, spec: Any) -> bool:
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
            raise StepError(
                f"the new column {column} of {change.title} is empty after materializing: {cause}, or the batch "
                "engine skips rows whose time has not moved; add the column in a new view"
            )
        if lacking:
            yield f"{lacking} of {rows} rows of {change.title} lack the new column {column}, as {cause}"
