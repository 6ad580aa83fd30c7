"""Load one view after another: read, write, try again, save the position, and leave the marks."""

from __future__ import annotations

import json
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property
from hashlib import sha256
from typing import Any
from unittest import mock

from feast_runtime.worker_count import cores
from feast_stores import ProgramError, registries, views
from feast_stores.online_stores import Row, open_online

from . import every, marks, planning, reading, say
from .books import Books, Position
from .engines import Engine, is_derived, open_engine, run_feasts_engine
from .memory import Memory
from .planning import Window
from .progress import Meter
from .reading import Batch, Reader
from .writing import Writer, Written

SAVE_SECONDS = 5
"""How often a position is saved."""

KILLED = 137

PAUSES = (1, 4, 10)
"""The seconds before each further try, after an error that may pass."""

_SHOW_SECONDS = 5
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


def is_on_demand(view: Any) -> bool:
    return hasattr(view, "source_feature_view_projections")


def depends_on_window(view: Any) -> bool:
    """Say whether another window could give a view other values, or write its rows to the offline store twice."""
    return is_on_demand(view) or is_derived(view) or bool(getattr(view, "offline", False))


class Loader:
    """Loads views of a `FeatureStore`, whose registry gets the marks. Call `finish` once all work has succeeded."""

    def __init__(self, store: Any, books: Books | None = None) -> None:
        self._store, self._memory = store, Memory()
        self._registry = registries.open_registry(store.config) if registries.can_open(store.config) else None
        self.books, self.began = books or Books(self._registry), time.monotonic()
        self.notes: list[str] = []
        self.when_full: Callable[[str], None] = _end
        """Is called with the reason, from another thread, when memory is about to run out. It must not return."""
        self._pauses, self._finished = iter(PAUSES), list[str]()

    @cached_property
    def engine(self) -> Engine | None:
        return open_engine(self._store)

    def load(self, task: Task) -> Written:
        name, window = task.view.name, task.window
        start, end = (it.strftime("%Y-%m-%d %H:%M:%S") for it in window)
        say(f"view {name}: {'loading' if task.asked is None else 'trying'} {start} to {end} UTC")
        began, run = datetime.now(timezone.utc), _Run(self._store, self, task)
        with (
            self._memory.watched(lambda: self.when_full(f"view {name}: {self._memory.remedy}")),
            every(_SHOW_SECONDS, run.meter.show),
        ):
            self._patiently(name, run.write)
            # Rows of the future may be yet to come.
            if task.leaves_mark and task.asked is None and not is_on_demand(task.view) and window.start <= began:
                self._patiently(name, self.books.confirm)
                done, newest = Window(window.start, min(window.end, began)), run.written.newest
                self._patiently(name, lambda: marks.add(self._store, self._registry, task.view, done, newest))
        self._pauses = iter(PAUSES)
        self._finished.append(run.name)
        say(f"view {name}: done, with {run.meter.rows:,} rows in {run.meter.seconds:.1f} s")
        return run.written

    def finish(self) -> None:
        """Forget the positions. Until now, a run that is killed later on need not write those views again."""
        self.books.forget(self._finished)
        if self.engine:
            self.engine.stop()

    def saved(self, task: Task) -> Position:
        """Return the position at which an earlier run has left that work, if the online store still has its rows."""
        found = self.books.position(self.name_of(task)) if task.asked is None else {}
        # With an earlier end, an entity's latest row may be one that the earlier run has passed over.
        if not found or task.window.end < datetime.fromisoformat(found["window"][1]):
            return {}
        witnesses = list(map(Row.of_witness, found["witnesses"]))
        return {} if open_online(self._store._get_provider()).lacking(task.view, witnesses) else found

    def name_of(self, task: Task) -> str:
        """Return the name of a position. It differs for work that would write other values."""
        start = "" if task.is_incremental else task.window.start.isoformat()
        work = [views.shape_of(task.view.to_proto()), task.added, start, self.books.scope]
        return f"{task.view.name} {sha256(json.dumps(work, sort_keys=True).encode()).hexdigest()[:12]}"

    def reader(self, view: Any) -> Reader:
        asked = getattr(self._store.config.materialization_config, "online_write_batch_size", None)
        return Reader(self._store, view, planning.batch_rows(len(view.features), asked), self._memory.room, cores())

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            say(text)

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


def _end(reason: str) -> None:
    say(reason)
    os._exit(KILLED)


class _Run:
    """The work on one view, through all of its tries."""

    def __init__(self, store: Any, loader: Loader, task: Task) -> None:
        self._loader, self._task, self._store = loader, task, store
        self.name, self.meter, self.written = loader.name_of(task), Meter(task.view.name), Written()
        self._first: list[Row] = []
        self._saved_at, self._has_begun = 0.0, False

    def write(self) -> None:
        loader, (view, window) = self._loader, (self._task.view, self._task.window)
        saved = loader.saved(self._task)
        self._has_begun |= bool(saved)
        self.meter.rows, self.meter.writing_since = 0, 0
        if is_on_demand(view):
            self._write_on_demand()
        elif not (engine := loader.engine):
            self._begin()
            run_feasts_engine(self._store._get_provider(), self._store.registry, view, window)
        else:
            with ExitStack() as on_error:
                on_error.callback(engine.stop)
                self._write_by(engine, saved)
                on_error.pop_all()
        self._begin()

    def _write_by(self, engine: Engine, saved: Position) -> None:
        loader, task, view, config = self._loader, self._task, self._task.view, self._store.config
        reader, writer = loader.reader(view), Writer.of(config, view, task.added, task.asked)
        engine.start(reader.cores, reader.room)
        is_native = reading.offline_type(config) == engine.offline_type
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
            self._write_batches(
                engine, writer, reading.batches_of(table, view, reader.rows, dict(saved.get("tables", {})))
            )

        engine.compute(view, task.window, writer, load, self._count)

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
        writer = Writer.of(store.config, task.view, task.added, task.asked)

        def write(config: Any, table: Any, data: Iterable[Any], progress: Any) -> None:
            self._begin()
            self._count(writer.write(table, [Row(*it) for it in data]))

        with mock.patch.object(store._get_provider(), "online_write_batch", write):
            store._materialize_odfv(task.view, *task.window, full_feature_names=False)

    def _begin(self) -> None:
        """Do what must come before a write."""
        self._loader.books.confirm()
        self.meter.writing_since = self.meter.writing_since or time.monotonic()
        if not self._has_begun:
            self._task.before_writing()
            self._has_begun = True

    def _count(self, part: Written, batch: Batch | None = None) -> None:
        whole, self._first = self.written, self._first or part.sample
        self.meter.rows = whole.rows = self.meter.rows + part.rows
        whole.newest = max(filter(None, (whole.newest, (batch and batch.newest) or part.newest)), default=None)
        whole.sample = [*(self._first if self._task.asked is None else whole.sample), *part.sample]
        if batch:
            self.meter.total = batch.total
            self._save(batch)

    def _save(self, batch: Batch) -> None:
        """Save the position now and then, and after the last batch. A short run is not worth it."""
        now, task = time.monotonic(), self._task
        is_due = self.meter.rows == batch.total or now - self._saved_at >= SAVE_SECONDS
        if is_due and now - self._loader.began >= SAVE_SECONDS and task.asked is None:
            window, witnesses = [it.isoformat() for it in task.window], [it.witness for it in self.written.sample]
            self._loader.books.save(self.name, batch.position() | {"window": window, "witnesses": witnesses})
            self._saved_at = time.monotonic()
