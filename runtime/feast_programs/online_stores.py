"""All that we know of Feast's online stores, and what a release must do in one that Feast cannot.

Feast 0.58 to 0.69 writes whole rows, and deletes whole views. Its faults:
- Redis skips a row that is not newer than the stored one, so materializing again fills no added column.
- The other stores overwrite a newer row, such as a pushed one, with an older one. From 0.69, PostgreSQL and MySQL
  do not.
- Deleting a view in Redis picks keys by the end of the project's name. So `prod` also erases the view in `preprod`.
- Deleting the view `x` can drop the table of the view `x_v2`, which it takes for a version of `x`.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from itertools import islice
from typing import Any, NamedTuple
from unittest import mock

from feast.infra.key_encoding_utils import serialize_entity_key_prefix
from feast.infra.online_stores.helpers import _mmh3, _redis_key

BATCH = 500
_WORD = 4


@dataclass(frozen=True)
class Traits:
    """How a type of online store behaves. The defaults assume the worst."""

    keeps_newer: bool = False
    """Whether the store itself refuses a row that is older than the stored one."""
    writes_columns: bool = False
    """Whether one column of a row can be written, and the row's time be read."""
    has_tables: bool = True
    """Whether a view's rows are found by `<project>_<view>`, which another project's view could spell too."""
    longest_name: int | None = None
    """The bytes at which it cuts that name."""
    expires: bool = False
    """Whether rows go by themselves after a time."""
    is_reachable: bool = False
    """Whether this file can look for a view's rows and delete them. Otherwise only Feast can drop a table."""


_TRAITS = {
    "redis": Traits(keeps_newer=True, writes_columns=True, has_tables=False, is_reachable=True),
    "postgres": Traits(writes_columns=True, longest_name=63, is_reachable=True),
    "sqlite": Traits(writes_columns=True, is_reachable=True),
    "mysql": Traits(writes_columns=True),
    "cassandra": Traits(writes_columns=True),
}


def traits_of(config: Any) -> Traits:
    found = _TRAITS.get(getattr(config.online_store, "type", ""), Traits())
    keeps_newer = found.keeps_newer and not getattr(config.online_store, "skip_dedup", False)
    return replace(found, keeps_newer=keeps_newer, expires=bool(getattr(config.online_store, "key_ttl_seconds", 0)))


class Row(NamedTuple):
    """One entity's values, as Feast's `online_write_batch` takes them."""

    key: Any
    values: dict[str, Any]
    time: datetime
    created: datetime | None = None


@dataclass(frozen=True)
class Table:
    """Where the rows of one version of a view are."""

    name: str
    join_keys: tuple[str, ...]
    columns: tuple[str, ...]


def in_utc(time: datetime) -> datetime:
    return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)


def open_online(store: Any) -> Online:
    """Return the online store of a `FeatureStore`."""
    kinds = {"redis": Redis, "postgres": Postgres, "sqlite": Sqlite}
    return kinds.get(getattr(store.config.online_store, "type", ""), Online)(store)


class Online:
    """An online store, as far as Feast's own methods reach. A `view` is one of Feast's objects."""

    def __init__(self, store: Any) -> None:
        self._provider, self._config = store._get_provider(), store.config
        self._store, self.traits = self._provider.online_store, traits_of(store.config)

    def read(self, view: Any, keys: Sequence[Any]) -> list[Row | None]:
        found = self._store.online_read(self._config, view, list(keys), [it.name for it in view.features])
        # Redis gives a row that it lacks the time 0.
        return [
            Row(key, values, self._time(time)) if values and time and self._time(time).timestamp() else None
            for key, (time, values) in zip(keys, found, strict=True)
        ]

    def write(self, view: Any, rows: Sequence[Row]) -> None:
        """Write rows that the store lacks, or has at an earlier time."""
        if rows:
            self._store.online_write_batch(self._config, view, list(rows), None)

    def amend(self, view: Any, _table: Table, rows: Sequence[Row]) -> None:
        """Write values into stored rows, which keep their time. Without `writes_columns`, give whole rows."""
        self.write(view, rows)

    def occupied(self, _tables: Sequence[Table]) -> set[str]:
        """Return the names of those that are known to hold rows."""
        return set()

    def clear_columns(self, tables: Sequence[Table]) -> None:
        """Delete the values of those tables' columns, where that can be done."""

    def clear(self, views: Iterable[Any], _tables: Sequence[Table]) -> None:
        """Delete all rows of the views, and leave their tables."""
        if views := list(views):
            self._provider.update_infra(self._config.project, views, [], [], [], partial=True)
            self._provider.update_infra(self._config.project, [], views, [], [], partial=True)

    def drop(self, views: Iterable[Any], _tables: Sequence[Table]) -> None:
        """Delete the views' tables. `tables` has every version of each."""
        self._provider.update_infra(self._config.project, list(views), [], [], [], partial=True)

    def _time(self, time: datetime) -> datetime:
        return in_utc(time)


class Redis(Online):
    """Each entity has one hash, with a field for each view's time and one for each of its columns."""

    @property
    def _client(self) -> Any:
        return self._store._get_client(self._config.online_store)

    def amend(self, _view: Any, table: Table, rows: Sequence[Row]) -> None:
        project, version = self._config.project, self._config.entity_key_serialization_version
        with self._client.pipeline(transaction=False) as pipeline:
            for row in rows:
                fields = {_mmh3(f"{table.name}:{name}"): it.SerializeToString() for name, it in row.values.items()}
                pipeline.hset(_redis_key(project, row.key, version), mapping=fields)
            pipeline.execute()

    def occupied(self, tables: Sequence[Table]) -> set[str]:
        found: set[str] = set()
        for keys in self._keys(tables):
            with self._client.pipeline(transaction=False) as pipeline:
                for key in keys:
                    pipeline.hkeys(key)
                fields = {field for of_key in pipeline.execute() for field in of_key}
            found |= {it.name for it in tables if f"_ts:{it.name}".encode() in fields}
            if len(found) == len(tables):
                break
        return found

    def clear_columns(self, tables: Sequence[Table]) -> None:
        self._delete(tables, [])

    def clear(self, _views: Iterable[Any], tables: Sequence[Table]) -> None:
        self._delete(tables, [f"_ts:{it.name}" for it in tables])
        # From Feast 0.69 on, a view that appends has keys of its own.
        start, names = f"seq:{self._config.project}:".encode(), {it.name.encode() for it in tables}
        for key in self._client.scan_iter(start + b"*", count=10 * BATCH) if tables else ():
            if key.removeprefix(start).partition(b":")[0] in names:
                self._client.unlink(key)

    def drop(self, views: Iterable[Any], tables: Sequence[Table]) -> None:
        if self._config.online_store.full_scan_for_deletion:
            self.clear(views, tables)

    def _delete(self, tables: Sequence[Table], times: list[str]) -> None:
        fields = [*times, *(_mmh3(f"{it.name}:{column}") for it in tables for column in it.columns)]
        for keys in self._keys(tables):
            with self._client.pipeline(transaction=False) as pipeline:
                for key in keys:
                    pipeline.hdel(key, *fields)
                pipeline.execute()

    def _keys(self, tables: Sequence[Table]) -> Iterator[list[bytes]]:
        """Yield the project's keys in batches, from one scan. Those of version 2 are found by the tables' join keys."""
        project = self._config.project.encode()
        starts = {serialize_entity_key_prefix(list(it.join_keys), 2): len(it.join_keys) for it in tables}

        def is_ours(key: bytes) -> bool:
            # Version 3 has a count, and then that many names and values. Version 2 has bare names before its values.
            return _after(key, _WORD, 2 * int.from_bytes(key[:_WORD], "little")) == project or any(
                key.startswith(start) and _after(key, len(start), count) == project for start, count in starts.items()
            )

        keys = filter(is_ours, self._client.scan_iter(b"*" + project, count=10 * BATCH) if tables else ())
        while batch := list(islice(keys, BATCH)):
            yield batch


def _after(key: bytes, start: int, parts: int) -> bytes | None:
    """Return what follows that many parts of a key, each of which has a type, a length and its bytes."""
    try:
        for _part in range(parts):
            start += 2 * _WORD + struct.unpack_from("<I", key, start + _WORD)[0]
    except struct.error:
        return None
    return key[start:]


class Sqlite(Online):
    """Each view has a table, with a row for each entity and column."""

    _PLACEHOLDER = "?"

    def occupied(self, tables: Sequence[Table]) -> set[str]:
        with self._transaction() as connection:
            return {it.name for it in tables if connection.execute(f"SELECT 1 FROM {self._sql(it)} LIMIT 1").fetchall()}

    def clear_columns(self, tables: Sequence[Table]) -> None:
        with self._transaction() as connection:
            for table, column in ((it, column) for it in tables for column in it.columns):
                connection.execute(f"DELETE FROM {self._sql(table)} WHERE feature_name = {self._PLACEHOLDER}", [column])

    def clear(self, _views: Iterable[Any], tables: Sequence[Table]) -> None:
        with self._transaction() as connection:
            for table in tables:
                connection.execute(f"DELETE FROM {self._sql(table)}")

    def drop(self, _views: Iterable[Any], tables: Sequence[Table]) -> None:
        with self._transaction() as connection:
            for table in tables:
                connection.execute(f"DROP TABLE IF EXISTS {self._sql(table)}")

    def _sql(self, table: Table) -> str:
        return '"{}"'.format(f"{self._config.project}_{table.name}".replace('"', '""'))

    def _transaction(self) -> Any:
        return self._store._get_conn(self._config)


class Postgres(Sqlite):
    _PLACEHOLDER = "%s"

    def write(self, view: Any, rows: Sequence[Row]) -> None:
        """Add a condition to Feast's statement, so that a value which is pushed at this very moment stays."""
        from psycopg import Cursor

        def unless_newer(cursor: Any, statement: Any, values: Any) -> None:
            text = statement.as_string(cursor).rstrip("; \n")
            table = text.split()[2]  # INSERT INTO <table> ... DO UPDATE SET ...
            has_condition = " WHERE " in text  # From Feast 0.69 on, it has.
            execute(cursor, text if has_condition else f"{text} WHERE {table}.event_ts <= EXCLUDED.event_ts", values)

        execute = Cursor.executemany
        with mock.patch.object(Cursor, "executemany", unless_newer):
            super().write(view, rows)

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        with self._store._get_conn(self._config, autocommit=True) as connection, connection.transaction():
            yield connection

    def _time(self, time: datetime) -> datetime:
        """Feast writes UTC with no zone, which the server takes for its own, and gives back in that."""
        return time.replace(tzinfo=timezone.utc)
