"""Load one view after another: read, write, try again, save the position, and leave the marks.

A view's *marks* are the windows that Feast lists as materialized.
"""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property
from typing import Any
from unittest import mock

from feast import feature_view

from feast_runtime.materializing import AVAILABLE
from feast_runtime.worker_count import cores
from feast_stores import ProgramError, registries, views
from feast_stores.online_stores import open_online
from feast_stores.rows import Row, in_utc, type_of

from . import Memory, every, planning, reading, say
from .books import Books, Position
from .engines import Engine, open_engine, run_feasts_engine
from .planning import Window, marks_after
from .reading import Batch, Reader
from .writing import Writer, Written

SAVE_SECONDS = 5
"""How often a position is saved."""

PAUSES = (1, 4, 10)
"""The seconds before each further try, after an error that may pass."""

_SHOW_SECONDS, _KILLED = 5, 137
_ALWAYS = datetime.min.replace(tzinfo=timezone.utc)
# Each driver has classes of its own, but they agree on the names.
_PASSING = {
    "ConnectionError", "TimeoutError", "OperationalError", "InterfaceError", "ReadOnlyError", "ClusterDownError",
    "TryAgainError", "HTTPException", "ServiceUnavailable", "TooManyRequests", "InternalServerError",
    "WorkerCrashedError",
}  # fmt: skip
_OUT_OF_MEMORY = {"MemoryError", "OutOfMemoryException", BrokenExecutor.__name__}


@dataclass(frozen=True)
class Task:
    view: Any
    window: Window
    is_incremental: bool = False
    added: tuple[str, ...] = ()
    """The columns that the stored rows lack."""
    asked: frozenset[bytes] | None = None
    """For a trial, which writes neither rows nor marks: the entities whose rows are returned."""
    before_writing: Callable[[], None] = lambda: None
    """Is called once the source has answered, unless an earlier run has begun to write."""
    leaves_mark: bool = True

    def writer(self, config: Any) -> Writer:
        ends = (it.end for it in marks_of(self.view)) if self.is_incremental else ()
        return Writer.of(config, self.view, self.added, self.asked, renews_from=max(ends, default=_ALWAYS))


def is_on_demand(view: Any) -> bool:
    return hasattr(view, "source_feature_view_projections")


def depends_on_window(view: Any) -> bool:
    """Say whether another window could give a view other values, or write its rows to the offline store twice."""
    return is_on_demand(view) or views.is_derived(view) or bool(getattr(view, "offline", False))


def marks_of(view: Any) -> list[Window]:
    return [Window(in_utc(start), in_utc(end)) for start, end in view.materialization_intervals]


def _end(reason: str) -> None:
    say(reason)
    os._exit(_KILLED)


class Loader:
    """Loads views of a `FeatureStore`, whose registry gets the marks. Call `finish` once all work has succeeded."""

    def __init__(self, store: Any, books: Books | None = None, when_full: Callable[[str], None] = _end) -> None:
        """`when_full` gets the reason, in another thread, when memory is about to run out. It must not return."""
        self.store, self._memory, self._when_full = store, Memory(), when_full
        self._registry = registries.open_registry(store.config) if registries.can_open(store.config) else None
        self.books, self.began = books or Books(self._registry), time.monotonic()
        self.notes: list[str] = []
        self._pauses, self._finished = iter(PAUSES), list[str]()

    @cached_property
    def engine(self) -> Engine | None:
        return open_engine(self.store)

    def load(self, task: Task) -> Written:
        name, (start, end) = task.view.name, task.window
        say(f"view {name}: {'loading' if task.asked is None else 'trying'} {start:%F %T} to {end:%F %T} UTC")
        began, run = datetime.now(timezone.utc), _Run(self, task)
        with (
            self._memory.watched(lambda: self._when_full(f"view {name}: {self._memory.remedy}")),
            every(_SHOW_SECONDS, run.show),
        ):
            self._patiently(name, run.write)
            # Rows of the future may be yet to come.
            if task.leaves_mark and task.asked is None and not is_on_demand(task.view) and start <= began:
                self._patiently(name, self.books.confirm)
                self._patiently(name, lambda: self.mark(task.view, Window(start, min(end, began)), run.written.newest))
        self._pauses = iter(PAUSES)
        self._finished.append(run.name)
        say(f"view {name}: done, with {run.written.rows:,} rows in {time.monotonic() - run.began:.1f} s")
        return run.written

    def mark(self, view: Any, done: Window, newest: datetime | None) -> None:
        """Note that a window is loaded, which had that `newest` event time.

        Feast writes the view's whole definition along with that, as it was when the run began, and so can undo a
        release. It is asked only if we cannot open the registry.
        """
        if not self._registry:
            known = marks_of(view)
            for mark in dict.fromkeys([done, *(it for it in marks_after(known, done, newest) if it not in known)]):
                self.store.registry.apply_materialization(view, self.store.project, *mark)
            return

        def change(entry: Any) -> None:
            # Plain Feast leaves marks that reach into the future, and so say nothing of what is loaded.
            now, meta = datetime.now(timezone.utc), entry.meta
            begun = (Window(start, end) for start, end in views.marks(entry) if start <= now)
            known = [it if it.end <= now else Window(it.start, max(it.start, done.end)) for it in begun]
            del meta.materialization_intervals[:]
            for start, end in marks_after(known, done, newest, self._retained):
                (interval := meta.materialization_intervals.add()).start_time.FromDatetime(start)
                interval.end_time.FromDatetime(end)
            meta.last_updated_timestamp.GetCurrentTime()
            if hasattr(meta, "state"):
                meta.state = AVAILABLE

        self._registry.change_view(view.name, change)

    def finish(self) -> None:
        """Forget the positions. Until now, a run that is killed later on need not write those views again."""
        self.books.forget(self._finished)
        if self.engine:
            self.engine.stop()

    def saved(self, task: Task) -> Position:
        """Return the position at which an earlier run has left that work, if the online store still has its rows."""
        found = self.books.positions.get(self.name_of(task)) if task.asked is None else None
        # With an earlier end, an entity's latest row may be one that the earlier run has passed over.
        if not found or task.window.end < datetime.fromisoformat(found["window"][1]):
            return {}
        witnesses = list(map(Row.of_witness, found["witnesses"]))
        return {} if open_online(self.store._get_provider()).lacking(task.view, witnesses) else found

    def name_of(self, task: Task) -> str:
        """Return the name of a position. It differs for work that would write other values."""
        start = "" if task.is_incremental else task.window.start.isoformat()
        work = [views.shape_of(task.view.to_proto()), task.added, start, self.books.scope]
        return f"{task.view.name} {views.digest(work)}"

    def reader(self, view: Any) -> Reader:
        asked = getattr(self.store.config.materialization_config, "online_write_batch_size", None)
        return Reader(self.store, view, planning.batch_rows(len(view.features), asked), self._memory.room, cores())

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            say(text)

    def _retained(self, marks: list[Window]) -> list[Window]:
        settings, rule = self.store.config.registry, "materialization_intervals_retention"
        mode, value = getattr(settings, f"{rule}_mode", None), getattr(settings, f"{rule}_value", None)
        return feature_view._apply_interval_retention(marks, mode, value) if mode else marks

    def _patiently(self, name: str, work: Callable[[], None]) -> None:
        """Try again after an error that may pass. The pauses are for the run, so that a dead server ends it soon."""
        while True:
            try:
                return work()
            except Exception as error:
                kinds = {kind.__name__ for it in (error, error.__cause__) for kind in type(it).__mro__}
                if kinds & _OUT_OF_MEMORY:
                    raise ProgramError(f"view {name}: {self._memory.remedy}") from error
                if not kinds & _PASSING or (pause := next(self._pauses, None)) is None:
                    raise
                say(f"view {name}: trying again in {pause} s, after {type(error).__name__}")
                time.sleep(pause)


class _Run:
    """The work on one view, through all of its tries."""

    def __init__(self, loader: Loader, task: Task) -> None:
        self._loader, self._task, self._store = loader, task, loader.store
        self.name, self.began, self.written = loader.name_of(task), time.monotonic(), Written()
        self._first: list[Row] = []
        self._total, self._writing_since, self._saved_at, self._has_begun = 0, 0.0, 0.0, False

    def show(self) -> None:
        """Tell people how far it has come."""
        name, rows, now = self._task.view.name, self.written.rows, time.monotonic()
        if not rows:
            say(f"view {name}: working on its source, for {now - self.began:.0f} s now")
            return
        rate, total = rows / (now - (self._writing_since or self.began)), self._total
        whole, left = (f" of {total:,}", f", {(total - rows) / rate:,.0f} s left") if total else ("", "")
        say(f"view {name}: {rows:,}{whole} rows, {rate:,.0f} a second{left}")

    def write(self) -> None:
        view, saved = self._task.view, self._loader.saved(self._task)
        self._has_begun |= bool(saved)
        self.written.rows, self._writing_since = 0, 0
        if is_on_demand(view):
            self._write_on_demand()
        elif not (engine := self._loader.engine):
            self._begin()
            run_feasts_engine(self._store._get_provider(), self._store.registry, view, self._task.window)
        else:
            try:
                self._write_by(engine, saved)
            except BaseException:
                engine.stop()
                raise
        self._begin()

    def _write_by(self, engine: Engine, saved: Position) -> None:
        loader, task, view, config = self._loader, self._task, self._task.view, self._store.config
        reader, writer = loader.reader(view), task.writer(config)
        engine.start(reader.cores, reader.room)
        is_native = type_of(config.offline_store) == engine.offline_type
        if reading.is_read_whole(config):
            loader.note(
                "the offline store dask loads each file whole, so memory grows with the data; use the type duckdb"
            )
        if not (is_native or depends_on_window(view)):
            # A value for an added column must be of the entity's latest row.
            with closing(reader):
                self._write_batches(engine, writer, reader.batches(task.window, saved, in_pieces=not task.added))
            return
        if not is_native:
            loader.note(
                "a view with a function, an aggregation or an offline copy is read whole, so memory grows "
                "with its window; compute it in the source's query, or use Ray or Spark as offline store and engine"
            )
        if engine.offline_type:
            self._begin()

        def load(table: Any) -> None:
            self._write_batches(engine, writer, reader.batches_of(table, dict(saved.get("tables", {}))))

        for written in engine.compute(view, task.window, writer, load):
            self._count(written)

    def _write_batches(self, engine: Engine, writer: Writer, batches: Iterator[Batch]) -> None:
        """Write a few batches at a time. They are counted in their order, so that a position has no gap before it."""
        write, waiting = engine.here(writer), deque[tuple[Future[Written], Batch]]()
        for batch in batches:
            self._begin()
            while waiting and (
                waiting[0][0].done() or len(waiting) >= 2 * engine.width or batch.piece != waiting[0][1].piece
            ):
                future, oldest = waiting.popleft()
                self._count(future.result(), oldest)
            if engine.workers:
                waiting.append((engine.workers.submit(write, batch.table), batch))
            else:
                self._count(write(batch.table), batch)
        for future, batch in waiting:
            self._count(future.result(), batch)

    def _write_on_demand(self) -> None:
        """Have Feast compute an on-demand view that is stored, which gets the time of the run as its event time."""
        store, task = self._store, self._task
        writer = task.writer(store.config)

        def write(config: Any, table: Any, data: Iterable[Any], progress: Any) -> None:
            self._begin()
            self._count(writer.write(table, [Row(*it) for it in data]))

        with mock.patch.object(store._get_provider(), "online_write_batch", write):
            store._materialize_odfv(task.view, *task.window, full_feature_names=False)

    def _begin(self) -> None:
        """Do what must come before a write."""
        self._loader.books.confirm()
        self._writing_since = self._writing_since or time.monotonic()
        if not self._has_begun:
            self._task.before_writing()
            self._has_begun = True

    def _count(self, part: Written, batch: Batch | None = None) -> None:
        whole, self._first = self.written, self._first or part.sample
        whole.rows += part.rows
        whole.newest = max(filter(None, (whole.newest, (batch and batch.newest) or part.newest)), default=None)
        whole.sample = [*(self._first if self._task.asked is None else whole.sample), *part.sample]
        if batch:
            self._total = batch.total
            self._save(batch)

    def _save(self, batch: Batch) -> None:
        """Save the position now and then, and after the last batch. A short run is not worth it."""
        now, task = time.monotonic(), self._task
        is_due = self.written.rows == batch.total or now - self._saved_at >= SAVE_SECONDS
        if is_due and now - self._loader.began >= SAVE_SECONDS and task.asked is None:
            window, witnesses = [it.isoformat() for it in task.window], [it.witness for it in self.written.sample]
            self._loader.books.save(self.name, batch.position() | {"window": window, "witnesses": witnesses})
            self._saved_at = time.monotonic()
