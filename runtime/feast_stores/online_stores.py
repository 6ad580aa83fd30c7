"""What our programs must do in an online store that Feast cannot.

Feast 0.58 to 0.69 writes whole rows, and deletes whole views. Its faults:
- Redis skips a row that is not newer than the stored one, so materializing again fills no added column, and loads no
  correction. It compares and writes in two steps, and so can overwrite a value that is pushed in between.
- The other stores overwrite a newer row, such as a pushed one, with an older one. From 0.69, PostgreSQL and MySQL
  do not.
- SQLite and MySQL give a row the time of any one of its columns, even of one that the view has lost.
- PostgreSQL gets a statement for each column of each row.
- Deleting a view in Redis picks keys by the end of the project's name. So `prod` also erases the view in `preprod`.
- Deleting the view `x` can drop the table of the view `x_v2`, which it takes for a version of `x`.
"""

from __future__ import annotations

import re
import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime, timedelta, timezone
from functools import cached_property, partial
from itertools import islice
from typing import Any
from unittest import mock

from feast.infra.key_encoding_utils import serialize_entity_key, serialize_entity_key_prefix
from feast.infra.online_stores import helpers
from feast.infra.online_stores.helpers import _mmh3, _redis_key
from feast.protos.feast.types.Value_pb2 import Value
from google.protobuf.timestamp_pb2 import Timestamp

from .rows import KEY_PART, Row, Table, id_of, in_utc, is_versioned, life_of, plain_value, quoted, traits_of, type_of

BATCH = 500
NEVER = datetime.max.replace(tzinfo=timezone.utc)
_SECOND = timedelta(seconds=1)
_WORD = 4

Found = tuple[datetime | None, dict[str, Any] | None]
"""A row's time and values, as Feast reads them."""


def open_online(provider: Any) -> Online:
    """Return the online store of one of Feast's providers."""
    kinds = {"redis": Redis, "postgres": Postgres, "sqlite": Sqlite, "mysql": Mysql}
    return kinds.get(type_of(provider.repo_config.online_store), Online)(provider)


class Online:
    """An online store, as far as Feast's own methods reach. A `view` is one of Feast's objects."""

    _compares = False
    """Whether `write` itself leaves a newer row as it is, and replaces one of the same time."""

    def __init__(self, provider: Any) -> None:
        self._provider, self._config = provider, provider.repo_config
        self._store, self.traits = provider.online_store, traits_of(self._config)

    def read(self, view: Any, keys: Sequence[Any]) -> list[Row | None]:
        found = zip(keys, self._ask(view, keys) if keys else (), strict=True)
        rows = [Row(key, values, self._time(time)) if values and time else None for key, (time, values) in found]
        return [None if it and _is_blank(it) else it for it in rows]

    def lacking(self, view: Any, rows: Sequence[Row]) -> list[Row]:
        """Return the rows that the store lacks, or has only at an earlier time."""
        stored = self.read(view, [it.key for it in rows])
        return [
            row
            for row, old in zip(rows, stored, strict=True)
            if not old or (self.traits.writes_columns and old.time < in_utc(row.time) - _SECOND)
        ]

    def put(self, view: Any, rows: Sequence[Row], added: Collection[str] = (), renews_from: datetime = NEVER) -> None:
        """Write rows of a view. A newer stored row stays, and only gains the `added` columns that it lacks.

        If rows expire, those from the event time `renews_from` on are written even if they are stored already.
        """
        if (self._compares and not added) or not self.traits.reads_by_key:
            self.write(view, rows)
            return
        renews_from = NEVER if life_of(self._config, view) == 0 else renews_from
        for part in (rows[start : start + BATCH] for start in range(0, len(rows), BATCH)):
            with self._alone():
                whole, amended = self.sort(part, self.read(view, [it.key for it in part]), added, renews_from)
                self.amend(view, amended, whole)

    def sort(
        self, rows: Sequence[Row], stored: Sequence[Row | None], added: Collection[str], renews_from: datetime = NEVER
    ) -> tuple[list[Row], list[Row]]:
        """Return the rows to write whole, and the values to put into stored rows that are no older."""
        whole, amended = [], []
        for row, old in zip(rows, stored, strict=True):
            time = in_utc(row.time)
            is_renewed = old and time >= renews_from and old.time <= time + self.traits.rounding
            if not old or old.time < time - self.traits.rounding or is_renewed:
                whole.append(row)
                continue
            lacking = (name for name in added if plain_value(old.values.get(name)) is None)
            names = lacking if old.time > time + self.traits.rounding else row.values
            if values := {name: row.values[name] for name in names if old.values.get(name) != row.values[name]}:
                values = values if self.traits.writes_columns else old.values | values
                amended.append(row._replace(values=values, time=old.time))
        return whole, amended

    def write(self, view: Any, rows: Sequence[Row]) -> None:
        """Write rows that the store lacks, or has at an earlier time."""
        if rows:
            self._store.online_write_batch(self._config, view, list(rows), None)

    def amend(self, view: Any, amended: Sequence[Row], whole: Sequence[Row]) -> None:
        """Write values into stored rows, which keep their time, and write whole rows too."""
        self.write(view, [*amended, *whole])

    def occupied(self, tables: Sequence[Table]) -> set[str]:
        """Return the names of those that are known to hold rows."""
        found: set[str] = set()
        for table, _key in self.some_keys(tables) if self.traits.is_reachable else ():
            found.add(table.name)
            if len(found) == len(tables):
                break
        return found

    def some_keys(self, _tables: Sequence[Table]) -> Iterator[tuple[Table, bytes]]:
        """Yield stored keys with their tables, where that can be done. Among them is each version of key."""
        return iter(())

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

    def _ask(self, view: Any, keys: Sequence[Any]) -> list[Found]:
        ask = partial(self._store.online_read, self._config, view, requested_features=[it.name for it in view.features])
        return ask(list(keys)) if self.traits.reads_by_key else [next(iter(ask([it])), (None, None)) for it in keys]

    def _name(self, view: Any) -> str:
        return str(helpers.compute_versioned_name(view, True) if is_versioned(self._config) else view.name)

    def _time(self, time: datetime) -> datetime:
        return in_utc(time)

    def _alone(self) -> AbstractContextManager[None]:
        """Keep other writers out between a read and one write, where the store can."""
        return nullcontext()


def _is_blank(row: Row) -> bool:
    """Say whether it is what Redis gives for a row that it lacks. A source with no times may have the time 0 too."""
    return not row.time.timestamp() and all(plain_value(it) is None for it in row.values.values())


# Its arguments: the row's seconds and nanoseconds, the key's time to live, and then fields and values, of which the
# first is the time. That is stored as a protobuf Timestamp: a tag and a varint for each part that is not 0.
_UNLESS_NEWER = """
local stored, parts, at = redis.call('HGET', KEYS[1], ARGV[4]) or '', {0, 0}, 1
while at < #stored do
  local part, scale = stored:byte(at) / 8, 1
  repeat
    at = at + 1
    parts[part], scale = parts[part] + stored:byte(at) % 128 * scale, scale * 128
  until stored:byte(at) < 128
  at = at + 1
end
local lead = (ARGV[1] - parts[1]) * 1e9 + (ARGV[2] - parts[2])
if stored == '' or parts[1] > 2^62 then lead = 1 end
if lead < 0 then return end
for first = 4, #ARGV, 1000 do redis.call('HSET', KEYS[1], unpack(ARGV, first, math.min(first + 999, #ARGV))) end
if lead > 0 and ARGV[3] ~= '0' then redis.call('EXPIRE', KEYS[1], ARGV[3]) end
"""


class Redis(Online):
    """Each entity has one hash, with a field for each view's time and one for each of its columns."""

    @property
    def _client(self) -> Any:
        return self._store._get_client(self._config.online_store)

    @cached_property
    def _compares(self) -> bool:  # type: ignore[override]
        """It does so in a script, which an account may lack the right to run."""
        from redis import ResponseError

        try:
            return bool(self._client.eval("return 1", 0))
        except ResponseError:
            return False

    def put(self, view: Any, rows: Sequence[Row], added: Collection[str] = (), renews_from: datetime = NEVER) -> None:
        """Write rows. Only with `skip_dedup` does Feast let a stored one live longer, which here needs no write."""
        super().put(view, rows, added)
        settings = self._config.online_store
        if settings.key_ttl_seconds and getattr(settings, "skip_dedup", False):
            with self._client.pipeline(transaction=False) as pipeline:
                for row in (it for it in rows if in_utc(it.time) >= renews_from):
                    pipeline.expire(self._key(row), settings.key_ttl_seconds)
                pipeline.execute()

    def write(self, view: Any, rows: Sequence[Row]) -> None:
        if not self._compares:
            super().write(view, rows)
            return
        (clock, fields), life = self._fields(view, rows), self._config.online_store.key_ttl_seconds or 0
        with self._client.pipeline(transaction=False) as pipeline:
            for row in rows:
                (time := Timestamp()).FromDatetime(row.time)
                words = [self._key(row), time.seconds, time.nanos, life, clock, time.SerializeToString()]
                for name, value in row.values.items():
                    words += fields[name], value.SerializeToString()
                pipeline.execute_command("EVAL", _UNLESS_NEWER, 1, *words)
            pipeline.execute()

    def amend(self, view: Any, amended: Sequence[Row], whole: Sequence[Row]) -> None:
        self.write(view, whole)
        fields = self._fields(view, amended)[1]
        with self._client.pipeline(transaction=False) as pipeline:
            for row in amended:
                values = {fields[name]: it.SerializeToString() for name, it in row.values.items()}
                pipeline.hset(self._key(row), mapping=values)
            pipeline.execute()

    def _key(self, row: Row) -> bytes:
        return bytes(_redis_key(self._config.project, row.key, self._config.entity_key_serialization_version))

    def _fields(self, view: Any, rows: Sequence[Row]) -> tuple[str, dict[str, bytes]]:
        """Return the field of the view's time, and that of each column of those rows."""
        name = self._name(view)
        return f"_ts:{name}", {it: _mmh3(f"{name}:{it}") for it in set().union(*(row.values for row in rows))}

    def some_keys(self, tables: Sequence[Table]) -> Iterator[tuple[Table, bytes]]:
        by_field = {f"_ts:{it.name}".encode(): it for it in tables}
        for keys in self._keys(tables):
            with self._client.pipeline(transaction=False) as pipeline:
                for key in keys:
                    pipeline.hkeys(key)
                found = zip(keys, pipeline.execute(), strict=True)
            yield from ((by_field[it], key) for key, fields in found for it in fields if it in by_field)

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
            start += KEY_PART.size + KEY_PART.unpack_from(key, start)[1]
    except struct.error:
        return None
    return key[start:]


def _ends_of(table: str) -> str:
    """Return a query for a table's first and last key. Keys sort by their version, and the index has both at hand."""
    end = "SELECT entity_key FROM (SELECT entity_key FROM {} ORDER BY entity_key {} LIMIT 1) AS one"
    return " UNION ALL ".join(end.format(table, order) for order in ("ASC", "DESC"))


def _read_table(cursor: Any, table: str, placeholder: str, view: Any, keys: Sequence[Any]) -> list[Found]:
    """Return the row of each stored key, with the newest time that any column of the view has."""
    asked = f"WHERE entity_key IN ({', '.join([placeholder] * len(keys))}) ORDER BY event_ts"
    cursor.execute(f"SELECT entity_key, feature_name, value, event_ts FROM {table} {asked}", keys)
    columns, times, values = {it.name for it in view.features}, {}, defaultdict[Any, dict[str, Any]](dict)
    for key, column, value, time in cursor.fetchall():
        if column in columns:
            times[key], values[key][column] = time, Value.FromString(value)
    return [(times.get(it), values.get(it)) for it in keys]


class Sqlite(Online):
    """Each view has a table, with a row for each entity and column."""

    _PLACEHOLDER = "?"

    def some_keys(self, tables: Sequence[Table]) -> Iterator[tuple[Table, bytes]]:
        for table in tables:
            with self._transaction() as connection:
                found = connection.execute(_ends_of(self._sql(table))).fetchall()
            yield from ((table, bytes(key)) for (key,) in found)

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

    def _ask(self, view: Any, keys: Sequence[Any]) -> list[Found]:
        stored = [serialize_entity_key(it, self._config.entity_key_serialization_version) for it in keys]
        table = quoted(f"{self._config.project}_{self._name(view)}")
        return _read_table(self._transaction().cursor(), table, "?", view, stored)

    def _sql(self, table: Table) -> str:
        return quoted(f"{self._config.project}_{table.name}")

    def _transaction(self) -> Any:
        return self._store._get_conn(self._config)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with self._transaction() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield


class Mysql(Online):
    def some_keys(self, tables: Sequence[Table]) -> Iterator[tuple[Table, bytes]]:
        for table in tables:
            with self._cursor() as cursor:
                cursor.execute(_ends_of(quoted(f"{self._config.project}_{table.name}", "`")))
                found = cursor.fetchall()
            yield from ((table, bytes.fromhex(key)) for (key,) in found)

    def _ask(self, view: Any, keys: Sequence[Any]) -> list[Found]:
        table = quoted(f"{self._config.project}_{self._name(view)}", "`")
        with self._cursor() as cursor:
            return _read_table(cursor, table, "%s", view, [id_of(it).hex() for it in keys])

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        connection = self._store._get_conn(self._config)
        with connection.cursor() as cursor:
            yield cursor
        connection.commit()  # Or, with `batch_write`, later reads would see the rows as they are now.


class Postgres(Sqlite):
    _PLACEHOLDER, _compares = "%s", True
    _ask = Online._ask

    def write(self, view: Any, rows: Sequence[Row]) -> None:
        """Have Feast make the table's rows, whose columns differ by its version, and send them in one statement."""
        from psycopg import Cursor

        def send(cursor: Any, statement: Any, values: Any) -> None:
            table, listed = re.findall(r"INSERT INTO\s+(.+?)\s*\(([^)]*)\)", statement.as_string(cursor))[0]
            columns = re.findall(r"\w+", listed)
            given = ", ".join(f"EXCLUDED.{it}" for it in columns)
            insert = f"INSERT INTO {table} AS stored ({listed})"
            unless_newer = (
                f"ON CONFLICT (entity_key, feature_name) DO UPDATE SET ({listed}) = ({given}) "
                "WHERE stored.event_ts IS NULL OR stored.event_ts < EXCLUDED.event_ts "
                "OR stored.event_ts = EXCLUDED.event_ts AND stored.value IS DISTINCT FROM EXCLUDED.value"
            )
            if not cursor.execute("SELECT has_database_privilege(current_database(), 'TEMP')").fetchone()[0]:
                one_by_one(cursor, f"{insert} VALUES ({', '.join(['%s'] * len(columns))}) {unless_newer}", values)
                return
            cursor.execute(f"CREATE TEMP TABLE incoming ON COMMIT DROP AS SELECT {listed} FROM {table} WITH NO DATA")
            with cursor.copy("COPY pg_temp.incoming FROM STDIN") as copy:
                for value in values:
                    copy.write_row(value)
            cursor.execute(
                f"{insert} SELECT DISTINCT ON (entity_key, feature_name) * FROM pg_temp.incoming "
                f"ORDER BY entity_key, feature_name, event_ts DESC, ctid DESC {unless_newer}"
            )

        one_by_one = Cursor.executemany
        with mock.patch.object(Cursor, "executemany", send):
            super().write(view, rows)

    def _alone(self) -> Any:
        return nullcontext()

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        with self._store._get_conn(self._config, autocommit=True) as connection, connection.transaction():
            yield connection

    def _time(self, time: datetime) -> datetime:
        """Feast writes UTC with no zone, which the server takes for its own, and gives back in that."""
        return time.replace(tzinfo=timezone.utc)
