"""Read and write a view's marks: the windows that Feast lists as materialized.

Feast writes a view's whole definition along with its marks, as it was when the run began, and so can undo a release.
"""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any

from feast import feature_view

from feast_runtime.materializing import AVAILABLE
from feast_stores.online_stores import in_utc

from .planning import Window, marks_after


def of(view: Any) -> list[Window]:
    return [Window(in_utc(start), in_utc(end)) for start, end in view.materialization_intervals]


def add(store: Any, registry: Any, view: Any, done: Window, newest: datetime | None) -> None:
    """Note that a window is loaded. `registry` is that of the `FeatureStore`, or None if only Feast can open it."""
    if not registry:
        for mark in dict.fromkeys([done, *(it for it in marks_after(of(view), done, newest) if it not in of(view))]):
            store.registry.apply_materialization(view, store.project, *mark)
        return

    def trim(marks: list[Window]) -> list[Window]:
        rule = [
            getattr(store.config.registry, f"materialization_intervals_retention_{it}", None)
            for it in ("mode", "value")
        ]
        return feature_view._apply_interval_retention(marks, *rule) if rule[0] else marks

    def change(meta: Any) -> None:
        intervals = meta.materialization_intervals
        known = [Window(*(at.ToDatetime(timezone.utc) for at in (it.start_time, it.end_time))) for it in intervals]
        # Plain Feast leaves marks that reach into the future, and so say nothing of what is loaded.
        now = datetime.now(timezone.utc)
        known = [it if it.end <= now else Window(it.start, max(it.start, done.end)) for it in known if it.start <= now]
        del intervals[:]
        for start, end in marks_after(known, done, newest, trim):
            (interval := intervals.add()).start_time.FromDatetime(start)
            interval.end_time.FromDatetime(end)
        meta.last_updated_timestamp.GetCurrentTime()
        if hasattr(meta, "state"):
            meta.state = AVAILABLE

    registry.change_meta(view.name, change)
