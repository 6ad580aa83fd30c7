"""Fill views in the online store, and tell whether it holds them. A newer stored row, such as a pushed one, stays."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import cached_property
from hashlib import pbkdf2_hmac
from typing import Any
from unittest import mock

from feast.infra.online_stores.online_store import OnlineStore

from feast_materialize.books import Books
from feast_materialize.engines import writes_our_way
from feast_materialize.loading import Loader, Task
from feast_materialize.planning import Window
from feast_materialize.writing import SAMPLE, rows_of
from feast_stores import ProgramError, views
from feast_stores.online_stores import open_online
from feast_stores.rows import Row, id_of, in_utc, life_of, plain_value

from . import failing_as
from .records import Note
from .registry_file import read_settings
from .rehearsal import run_checks

_WINDOWS = (timedelta(days=1), timedelta(days=30))
_COLLECTIONS = ("LIST", "SET", "MAP")


@dataclass(frozen=True)
class Fill:
    entry: Any
    """The view's definition."""
    start: datetime | None
    """None if nothing says how far back to go."""
    added: tuple[str, ...] = ()
    """The columns that its stored rows lack."""

    @classmethod
    def of(cls, entry: Any, asked: str | None, shapes: Collection[views.Shape] = (), *, whole: bool = True) -> Fill:
        """`shapes` are those of the stored rows. A `whole` fill goes at least as far back as the view's marks."""
        starts = [start for start, _end in views.marks(entry) if whole]
        start = min([*starts, *([datetime.fromisoformat(asked)] if asked else ())], default=None)
        return cls(entry, start if views.is_materialized(entry) else None, views.added_columns(shapes, entry))

    @property
    def name(self) -> str:
        return str(self.entry.spec.name)


class _StandIn(OnlineStore):  # type: ignore[misc]
    """Takes the online store's place in a `FeatureStore`, and hands its reads to a function."""

    _versioned_read_supported = True

    def __init__(self, read: Callable[[Any, list[Any]], Any]) -> None:
        self._read = read

    def online_read(self, config: Any, table: Any, entity_keys: Any, requested_features: Any = None) -> Any:
        names = set(requested_features or (it.name for it in table.features))
        return [
            (it.time, {name: value for name, value in it.values.items() if name in names}) if it else (None, None)
            for it in self._read(table, entity_keys)
        ]

    def update(self, *_arguments: Any, **_options: Any) -> None:
        """Leave the tables as they are."""

    teardown = online_write_batch = update


class Filler:
    """Works on the views of a `FeatureStore`, whose registry gets the marks."""

    def __init__(self, store: Any, books: Books | None = None) -> None:
        self._store, self.online, self.loader = store, open_online(store._get_provider()), Loader(store, books)

    def view(self, name: str) -> Any:
        return self._store.registry.get_any_feature_view(name, self._store.project)

    @property
    def keeps_pushed(self) -> bool:
        """Whether a fill leaves each newer row as it is."""
        traits, config = self.online.traits, self._store.config
        keeps_newer = traits.keeps_newer and not getattr(config.online_store, "skip_dedup", False)
        return keeps_newer or (traits.reads_by_key and writes_our_way(config))

    def holds(self, fill: Fill, note: Note) -> bool:
        """Say whether the online store has a view's rows. The source is asked only if the note cannot tell."""
        view, last = self.view(fill.name), max((end for _start, end in views.marks(fill.entry)), default=None)
        if not fill.start or note.is_lacking:
            return not fill.start
        lost = self.online.lacking(view, list(map(Row.of_witness, note.witnesses)))
        expires = life_of(self._store.config, view)
        if note.settings == self._settings and (not lost if note.witnesses else note.empty_until == str(last)):
            return True
        if lost and self.keeps_pushed and not expires:
            return False
        if not views.is_plain(fill.entry):  # What a function makes of a source, only a fill shows.
            return not (writes_our_way(self._store.config) or (lost and len(lost) == len(note.witnesses)))
        # The newest rows alone would not do: a scheduled job may have put those into an empty store.
        end = last or _now()
        early = [] if expires else self._sample(view, fill.start, min(end, fill.start + _WINDOWS[-1]))
        sample = [*early, *self._sample(view, fill.start, end)]
        note.witness(sample)
        note.settings, note.empty_until = self._settings, "" if sample else str(last)
        lacking = self.online.lacking(view, sample)
        # A fill that would overwrite pushed rows needs more than a doubt.
        if not self.keeps_pushed:
            return len(lacking) < max(len(sample), 1)
        return not (lacking or self._differing(view, sample))

    def resumes(self, fill: Fill) -> bool:
        """Say whether a Job that was lost has begun this fill, whose rows must then stay."""
        return bool(fill.start and self.loader.saved(self._task(fill, fill.start)))

    def fill(self, fill: Fill, note: Note, *, replaces: bool = False) -> None:
        """Materialize a view, and see that a sample of its source has arrived.

        If it `replaces` the stored rows, they go only once the source has been read, so that few requests meet none.
        """

        def clear() -> None:
            if replaces:
                self.online.clear([self.view(fill.name)], [views.table_of(fill.entry, self._store.config)])

        if not fill.start:
            clear()
            return
        task = self._task(fill, fill.start, before_writing=clear)
        # It is taken first, so that a row which reaches the source meanwhile can only make the stored one newer.
        sample = [] if self.loader.engine else self.try_source(fill, task.window.end)
        # The oldest rows are among these. They make good witnesses, as no scheduled job would write them again.
        sample = list({it.id: it for it in (*self.loader.load(task).sample, *sample)}.values())
        self._verify(task.view, sample)
        note.witness(sample)
        note.settings, note.is_lacking = self._settings, False

    def try_source(self, fill: Fill, end: datetime | None = None) -> list[Row]:
        """Return a few rows of a view, if they can be read straight from its source."""
        if not (fill.start and views.is_plain(fill.entry)):
            return []
        return self._sample(self.view(fill.name), fill.start, end or _now())

    def try_checks(self, checks: list[Any], fills: Iterable[Fill], new: set[str], stale: Collection[str]) -> None:
        """Run the checks as if those views were filled, with no write.

        The stored rows of the new and the stale views would go. The stale ones are tried even if no check reads them.
        """
        rows: dict[str, dict[bytes, Row | None]] = defaultdict(dict)

        def read(view: Any, keys: list[Any]) -> list[Row | None]:
            stored = [None] * len(keys) if view.name in new or view.name in stale else self.online.read(view, keys)
            return [rows[view.name].setdefault(id_of(key), row) for key, row in zip(keys, stored, strict=True)]

        with mock.patch.object(self._store._get_provider(), "_online_store", _StandIn(read)):
            for check in checks:  # This only shows which rows they read.
                with suppress(ProgramError):
                    run_checks(self._store, [check])
            for fill in fills:
                if fill.start and (fill.name in rows or fill.name in stale):
                    with failing_as(f"view {fill.name} could not be filled"):
                        self._try(fill, fill.start, rows[fill.name])
            run_checks(self._store, checks)

    def _try(self, fill: Fill, start: datetime, known: dict[bytes, Row | None]) -> None:
        """Change the known rows of a view as the fill would."""
        for row in self.loader.load(self._task(fill, start, asked=frozenset(known))).sample:
            stored = known[row.id]
            whole, amended = self.online.sort([row], [stored], fill.added)
            for found in (*whole, *amended):
                known[row.id] = found._replace(values=(stored.values if stored else {}) | found.values)

    def precompute(self, services: Collection[str]) -> None:
        for name in sorted(services):
            with failing_as(f"feature service {name} could not be precomputed"):
                self._store.precompute_feature_service(name)

    def _task(self, fill: Fill, start: datetime, **more: Any) -> Task:
        return Task(self.view(fill.name), Window(in_utc(start), _now()), added=fill.added, **more)

    def _sample(self, view: Any, start: datetime, end: datetime) -> list[Row]:
        """Return the newest rows of a few entities, from the source itself. A short time is asked for first."""
        for since in (*(end - it for it in _WINDOWS if end - it > start), start):
            with closing(self.loader.reader(view)) as reader:
                if batch := next(reader.batches(Window(since, end), {}), None):
                    spread = {(batch.table.num_rows - 1) * index // (SAMPLE - 1) for index in range(SAMPLE)}
                    return rows_of(batch.table.take(sorted(spread)), view)
        return []

    def _differing(self, view: Any, sample: Sequence[Row]) -> list[str]:
        """Name the columns that differ in all stored rows of the same time. One may, as a source can have two such."""
        pairs = zip(sample, self.online.read(view, [it.key for it in sample]), strict=True)
        rounding = self.online.traits.rounding
        alike = [(row, old) for row, old in pairs if old and abs(old.time - in_utc(row.time)) <= rounding]
        scalars = (it.name for it in view.features if not it.dtype.to_value_type().name.endswith(_COLLECTIONS))
        return [
            name
            for name in (scalars if alike else ())
            if all(plain_value(old.values.get(name)) != plain_value(row.values[name]) for row, old in alike)
        ]

    def _verify(self, view: Any, sample: Sequence[Row]) -> None:
        if lacking := self.online.lacking(view, sample):
            raise ProgramError(
                f"the online store lacks {len(lacking)} of {len(sample)} rows that were sampled from the source of "
                f"view {view.name}, just after it was filled; see that the store has room, and evicts no keys"
            )
        if differing := self._differing(view, sample):
            raise ProgramError(
                f"the column {differing[0]} of view {view.name} differs from its source just after it was filled; "
                "give its source one row for each time, or fill a view of another name"
            )

    @cached_property
    def _settings(self) -> str:
        """A digest of the stores' settings. It is slow and short, as they hold passwords."""
        text = json.dumps([read_settings().get(it) for it in ("online_store", "offline_store")], default=str)
        return pbkdf2_hmac("sha256", text.encode(), self._store.project.encode(), 100_000, 4).hex()


def precomputed(project: Any, filled: Collection[str]) -> set[str]:
    """Name the precomputed feature services that read any of those views."""
    specs = (it.spec for it in project.feature_services if getattr(it.spec, "precompute_online", False))
    return {it.name for it in specs if any(part.feature_view_name in filled for part in it.features)}


def _now() -> datetime:
    return datetime.now(timezone.utc)
