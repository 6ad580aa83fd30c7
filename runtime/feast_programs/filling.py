"""Fill views in the online store, and tell whether it holds them. A newer stored row, such as a pushed one, stays."""

from __future__ import annotations

import heapq
import json
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import cached_property
from hashlib import pbkdf2_hmac
from typing import Any
from unittest import mock

from feast import utils
from feast.infra.key_encoding_utils import serialize_entity_key
from feast.infra.online_stores.online_store import OnlineStore

from . import ProgramError, failing_as, views
from .fill_notes import Note
from .online_stores import BATCH, Row, in_utc, open_online
from .registry_file import read_settings

SAMPLE = 4
"""How many of a view's rows are read back."""

_WINDOWS = (timedelta(days=1), timedelta(days=30))
_ROUNDING, _COARSE_ROUNDING = timedelta(milliseconds=1), timedelta(seconds=1)
_WRITE_BATCH = 10_000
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


def writes_here(config: Any) -> bool:
    """Say whether the batch engine writes from this process, so that we see each row before it is written."""
    return str(getattr(config.batch_engine, "type", config.batch_engine)) == "local"


class _StandIn(OnlineStore):  # type: ignore[misc]
    """Takes the online store's place in a `FeatureStore`, and hands its reads and writes to two functions."""

    _versioned_read_supported = True

    def __init__(self, read: Callable[[Any, list[Any]], Any], write: Callable[[Any, list[Row]], None]) -> None:
        self._read, self._write = read, write

    def online_read(self, config: Any, table: Any, entity_keys: Any, requested_features: Any = None) -> Any:
        names = set(requested_features or (it.name for it in table.features))
        return [
            (it.time, {name: value for name, value in it.values.items() if name in names}) if it else (None, None)
            for it in self._read(table, entity_keys)
        ]

    def online_write_batch(self, config: Any, table: Any, data: Any, progress: Any) -> None:
        for start in range(0, len(data), BATCH):
            self._write(table, [Row(*it) for it in data[start : start + BATCH]])

    def update(self, *_arguments: Any, **_options: Any) -> None:
        """Leave the tables as they are."""

    teardown = update


class Filler:
    """Works on the views of a `FeatureStore`, whose registry gets the marks."""

    def __init__(self, store: Any) -> None:
        self._store, self.online = store, open_online(store)
        # With no batch size, Feast writes only the first chunk of a table that has several.
        settings = store.config.materialization_config
        if getattr(settings, "online_write_batch_size", 0) is None:
            settings.online_write_batch_size = _WRITE_BATCH

    def view(self, name: str) -> Any:
        return self._store.registry.get_any_feature_view(name, self._store.project)

    @property
    def keeps_pushed(self) -> bool:
        """Whether a fill leaves each newer row as it is."""
        return writes_here(self._store.config) or self.online.traits.keeps_newer

    def holds(self, fill: Fill, note: Note) -> bool:
        """Say whether the online store has a view's rows. The source is asked only if the note cannot tell."""
        view, last = self.view(fill.name), max((end for _start, end in views.marks(fill.entry)), default=None)
        if not fill.start or note.is_lacking:
            return not fill.start
        lost, expires = self._lacking(view, note.rows), self.online.traits.expires
        if note.settings == self._settings and (not lost if note.witnesses else note.empty_until == str(last)):
            return True
        if lost and self.keeps_pushed and not expires:
            return False
        if not views.is_plain(fill.entry):  # What a function makes of a source, only a fill shows.
            return not (writes_here(self._store.config) or (lost and len(lost) == len(note.rows)))
        # The newest rows alone would not do: a scheduled job may have put those into an empty store.
        end = last or _now()
        early = [] if expires else self._sample(view, fill.start, min(end, fill.start + _WINDOWS[-1]))
        sample = [*early, *self._sample(view, fill.start, end)]
        note.witness(sample)
        note.settings, note.empty_until = self._settings, "" if sample else str(last)
        lacking = self._lacking(view, sample)
        # A fill that would overwrite pushed rows needs more than a doubt.
        return (
            not (lacking or self._differing(view, sample)) if self.keeps_pushed else len(lacking) < max(len(sample), 1)
        )

    def fill(self, fill: Fill, note: Note, before_writing: Callable[[], None] = lambda: None) -> None:
        """Materialize a view, and see that a sample of its source has arrived."""
        if not fill.start:
            before_writing()
            return
        view, table, end = self.view(fill.name), views.table_of(fill.entry, self._store.config), _now()
        oldest: list[Row] = []  # They make good witnesses, as no scheduled job would write them again.

        def write(_view: Any, rows: list[Row]) -> None:
            if not oldest:
                before_writing()
            oldest[:] = heapq.nsmallest(SAMPLE, [*oldest, *rows], key=lambda it: in_utc(it.time))
            whole, amended = self._sorted(rows, self.online.read(view, [it.key for it in rows]), fill.added)
            self.online.write(view, whole)
            self.online.amend(view, table, amended)

        # It is taken first, so that a row which reaches the source meanwhile can only make the stored one newer.
        sample = self.try_source(fill, end)
        if writes_here(self._store.config):
            with self._standing_in(self.online.read, write):
                self._store.materialize(fill.start, end, feature_views=[fill.name])
            if not oldest:
                before_writing()
        else:
            before_writing()
            self._store.materialize(fill.start, end, feature_views=[fill.name])
        sample = list({_id(it.key): it for it in (*oldest, *sample)}.values())
        self._verify(view, sample)
        note.witness(sample)
        note.settings, note.is_lacking = self._settings, False

    def try_source(self, fill: Fill, end: datetime | None = None) -> list[Row]:
        """Return a few rows of a view, if they can be read straight from its source."""
        if not (fill.start and views.is_plain(fill.entry)):
            return []
        return self._sample(self.view(fill.name), fill.start, end or _now())

    def rebuild(self, fill: Fill, note: Note) -> None:
        """Replace all rows of a view. They go only once the source has been read, so that few requests meet none."""
        table = views.table_of(fill.entry, self._store.config)
        self.fill(fill, note, lambda: self.online.clear([self.view(fill.name)], [table]))

    @contextmanager
    def trying(
        self, fills: Collection[Fill], new: Collection[str], stale: Collection[str], ask: Callable[[], None]
    ) -> Iterator[None]:
        """Have the store answer as if those views were filled, with no write. `ask` makes the requests to expect.

        The stored rows of the new and the stale views would go. The stale ones are tried even if nobody asks for them.
        """
        rows: dict[str, dict[bytes, Row | None]] = defaultdict(dict)
        added, replaced = {it.name: it.added for it in fills}, {*new, *stale}

        def read(view: Any, keys: list[Any]) -> list[Row | None]:
            stored = [None] * len(keys) if view.name in replaced else self.online.read(view, keys)
            return [rows[view.name].setdefault(_id(key), row) for key, row in zip(keys, stored, strict=True)]

        def write(view: Any, given: list[Row]) -> None:
            known = rows[view.name]
            for row in (it for it in given if _id(it.key) in known):
                stored = known[_id(row.key)]
                whole, amended = self._sorted([row], [stored], added[view.name])
                for found in (*whole, *amended):
                    known[_id(row.key)] = found._replace(values=(stored.values if stored else {}) | found.values)

        offline = self._store._get_provider().offline_store
        with self._standing_in(read, write), mock.patch.object(offline, "offline_write_batch"):
            ask()
            for fill in (it for it in fills if it.start and (it.name in rows or it.name in stale)):
                with failing_as(f"view {fill.name} could not be filled"):
                    self._store.materialize(fill.start, _now(), feature_views=[fill.name])
            yield

    def precompute(self, services: Collection[str]) -> None:
        for name in sorted(services):
            with failing_as(f"feature service {name} could not be precomputed"):
                self._store.precompute_feature_service(name)

    def _sorted(
        self, rows: Sequence[Row], stored: Sequence[Row | None], added: Collection[str]
    ) -> tuple[list[Row], list[Row]]:
        """Return the rows to write whole, and the values to put into stored rows that are no older."""
        whole, amended = [], []
        for row, old in zip(rows, stored, strict=True):
            time = in_utc(row.time)
            if not old or old.time < time - _ROUNDING:
                whole.append(row)
                continue
            lacking = (name for name in added if _plain(old.values.get(name)) is None)
            names = lacking if old.time > time + _ROUNDING else row.values
            if values := {name: row.values[name] for name in names if old.values.get(name) != row.values[name]}:
                values = values if self.online.traits.writes_columns else old.values | values
                amended.append(row._replace(values=values, time=old.time))
        return whole, amended

    @contextmanager
    def _standing_in(self, read: Any, write: Any) -> Iterator[None]:
        provider = self._store._get_provider()
        with mock.patch.multiple(provider, _online_store=_StandIn(read, write), _batch_engine=None):
            yield

    def _sample(self, view: Any, start: datetime, end: datetime) -> list[Row]:
        """Return the newest rows of a few entities, from the source itself. A short time is asked for first."""
        store, source = self._store, view.batch_source
        entities = [store.registry.get_entity(name, store.project) for name in view.entities]
        join_keys, features, time, created = utils._get_column_names(view, entities)
        for since in (*(end - it for it in _WINDOWS if end - it > start), start):
            job = store._get_provider().offline_store.pull_latest_from_table_or_query(
                store.config, source, join_keys, features, time, created, since, end
            )
            if (table := job.to_arrow()).num_rows:
                spread = sorted({(table.num_rows - 1) * index // (SAMPLE - 1) for index in range(SAMPLE)})
                table = utils._run_pyarrow_field_mapping(
                    table.take(spread).combine_chunks(), source.field_mapping or {}
                )
                types = {it.name: it.dtype.to_value_type() for it in view.entity_columns}
                return [Row(*it) for it in utils._convert_arrow_to_proto(table, view, types)]
        return []

    def _lacking(self, view: Any, rows: Sequence[Row]) -> list[Row]:
        """Return the rows that the online store lacks, or has only at an earlier time."""
        stored = self.online.read(view, [it.key for it in rows]) if rows else []
        has_times = self.online.traits.writes_columns
        return [
            row
            for row, old in zip(rows, stored, strict=True)
            if not old or (has_times and old.time < in_utc(row.time) - _COARSE_ROUNDING)
        ]

    def _differing(self, view: Any, sample: Sequence[Row]) -> list[str]:
        """Name the columns that differ in all stored rows of the same time. One may, as a source can have two such."""
        pairs = zip(sample, self.online.read(view, [it.key for it in sample]) if sample else (), strict=True)
        alike = [(row, old) for row, old in pairs if old and abs(old.time - in_utc(row.time)) <= _ROUNDING]
        scalars = (it.name for it in view.features if not it.dtype.to_value_type().name.endswith(_COLLECTIONS))
        return [
            name
            for name in (scalars if alike else ())
            if all(_plain(old.values.get(name)) != _plain(row.values[name]) for row, old in alike)
        ]

    def _verify(self, view: Any, sample: Sequence[Row]) -> None:
        if lacking := self._lacking(view, sample):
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


def _plain(value: Any) -> Any:
    """Return what a stored value stands for. Null has several spellings, and NaN is one of them."""
    kind = value and value.WhichOneof("val")
    found = getattr(value, kind) if kind not in (None, "null_val") else None
    return None if isinstance(found, float) and math.isnan(found) else found


def _id(key: Any) -> bytes:
    return bytes(serialize_entity_key(key, 3))


def _now() -> datetime:
    return datetime.now(timezone.utc)
