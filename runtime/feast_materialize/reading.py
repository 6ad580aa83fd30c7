"""Read each entity's latest row of a window, in batches, oldest first.

DuckDB and PostgreSQL pick and sort those rows themselves, and give them a few at a time. Any other offline store can
only give a whole table, so it is asked for one piece of the window after another. Dask loads all of its files for any
window, and so is asked once.

Each batch comes with a position, from which a later run can go on. That has a fingerprint of the source's rows, but for
recent ones that it has not reached. If they have changed meanwhile, the later run starts from the beginning.
"""

from __future__ import annotations

import secrets
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

import pyarrow as pa
from feast import utils

from feast_stores.rows import in_utc, quoted, type_of

from . import planning, say
from .books import Position
from .planning import MIB, Window

_AT, _RANK, _TOTAL = "__at", "__rank", "__total"
_BATCH_BYTES = 2 * MIB
_LEAST_FOR_DUCKDB = 100 * MIB
"""What it needs for each thread."""


class Batch(NamedTuple):
    table: Any
    """Its columns have the view's names."""
    position: Any
    """A function that returns the position after it."""
    total: int = 0
    """The rows of all batches, if that is known."""
    newest: datetime | None = None
    """Its last event time as the source's filter sees it, which for a column with no zone may differ from Feast."""
    piece: Window | None = None
    """Batches of different pieces may have the same entity, and so are not written at the same time."""


def is_read_whole(config: Any) -> bool:
    return type_of(config.offline_store) in ("dask", "file")


@dataclass
class Reader:
    """Reads a view whose rows are its source's. Close it once no batch's position is needed any more."""

    store: Any
    view: Any
    rows: int
    """The most that a batch has."""
    room: int
    """The bytes of memory that are free."""
    cores: int
    _queries: ExitStack = field(default_factory=ExitStack)

    def close(self) -> None:
        self._queries.close()

    def batches(self, window: Window, saved: Position, *, in_pieces: bool = True) -> Iterator[Batch]:
        """Without `in_pieces`, no entity is in two batches."""
        if kind := _STREAMING.get(type_of(self.store.config.offline_store)):
            query = self._queries.enter_context(closing(kind(self, self._job("pull_all", window))))
            for batch in self._queries.enter_context(closing(query.batches(saved))):
                yield batch._replace(table=self._renamed(batch.table))
            return
        is_whole, share = is_read_whole(self.store.config), self.room // 8
        piece = window if is_whole or not in_pieces else planning.next_piece(window, None, 0, share)
        done: dict[str, int] = dict(saved.get("tables", {}))
        while piece:
            table = self._renamed(self._job("pull_all" if is_whole else "pull_latest", piece).to_arrow())
            for batch in self.batches_of(table, done):
                yield batch if piece == window else batch._replace(total=0, piece=piece)
            piece, table = planning.next_piece(window, piece, table.nbytes if table.num_rows else 0, share), None

    def batches_of(self, table: Any, done: dict[str, int]) -> Iterator[Batch]:
        """Yield the latest rows of a table. `done` counts the rows that are written, by a digest of their table."""
        if not table.num_rows:
            return
        source, keys = self.view.batch_source, [it.name for it in self.view.entity_columns]
        chosen = latest(table, keys, [source.timestamp_field, source.created_timestamp_column])
        table = table.select(sorted(table.column_names)).replace_schema_metadata()
        digest, rows = sha256(), max(min(self.rows, _BATCH_BYTES * table.num_rows // max(table.nbytes, 1)), 1)
        table = table.take(chosen)
        for part in table.to_batches(10 * rows):
            digest.update(part.serialize())
        name = digest.hexdigest()[:16]
        if first := min(done.get(name, 0), table.num_rows - 1):
            say(f"view {self.view.name}: going on where an earlier run stopped")
        for start in range(first, table.num_rows, rows):
            done[name] = min(start + rows, table.num_rows)
            # Unlike a slice, this does not take the whole table along when it is sent to a worker.
            part = table.take(pa.array(range(start, done[name])))
            yield Batch(part, {"tables": dict(done)}.copy, table.num_rows - first)

    @cached_property
    def columns(self) -> tuple[list[str], list[str], str, str | None]:
        """The source's names of the join keys, the features, the event time and the created time."""
        entities = [self.store.registry.get_entity(name, self.store.project) for name in self.view.entities]
        return utils._get_column_names(self.view, entities)  # type: ignore[no-any-return]

    def _job(self, method: str, window: Window) -> Any:
        names = ("join_key_columns", "feature_name_columns", "timestamp_field", "created_timestamp_column")
        return getattr(self.store._get_provider().offline_store, f"{method}_from_table_or_query")(
            config=self.store.config,
            data_source=self.view.batch_source,
            start_date=window.start,
            end_date=window.end,
            **dict(zip(names, self.columns, strict=True)),
        )

    def _renamed(self, table: Any) -> Any:
        mapping = self.view.batch_source.field_mapping or {}
        return table.rename_columns([mapping.get(it, it) for it in table.column_names])


def latest(table: Any, keys: Sequence[str], times: Sequence[str]) -> Any:
    """Return the numbers of each entity's latest row in a table, oldest first. `times` say which is later."""
    keys, times = ([it for it in names if it in table.column_names] for names in (keys, times))
    narrow = table.select([*times, *keys]).to_pandas(ignore_metadata=True)
    ordered = narrow.sort_values([*times, *keys], na_position="first", kind="stable")
    return pa.array((ordered.drop_duplicates(keys, keep="last") if keys else ordered.tail(1)).index, pa.int64())


class _Query(ABC):
    """Streams the latest rows of the query that Feast would run for all rows of a window."""

    _PLACEHOLDER: str
    _HASH: str
    """A number that depends on all of a row of `__source`."""

    def __init__(self, reader: Reader, connection: Any, sql: str) -> None:
        keys, _features, event, created = reader.columns
        self._reader, self._connection, self._keys = reader, connection, keys
        self._times = [quoted(it) for it in (event, created) if it]
        self._source = f"(SELECT *, CAST({quoted(event)} AS timestamptz) AS {_AT} FROM ({sql}) AS given) AS __source"

    @abstractmethod
    def _tables(self, sql: str, parameters: list[Any]) -> Iterator[Any]: ...

    def close(self) -> None:
        self._connection.close()

    def batches(self, saved: Position) -> Generator[Batch]:
        after: list[Any] = []
        if "at" in saved and saved["fingerprint"] == self._fingerprint(saved["hour"]):
            say(f"view {self._reader.view.name}: going on where an earlier run stopped")
            after = [datetime.fromisoformat(saved["at"]), *saved["keys"]]
        order = [_AT, *map(quoted, self._keys)]
        entity = f"PARTITION BY {', '.join(order[1:])}" if self._keys else ""
        later = ", ".join(f"{it} DESC NULLS LAST" for it in self._times)
        rest = f"AND ({', '.join(order[: len(after)])}) >= ({', '.join([self._PLACEHOLDER] * len(after))})"
        sql = (
            f"SELECT *, count(*) OVER () AS {_TOTAL} "
            f"FROM (SELECT *, row_number() OVER ({entity} ORDER BY {later}) AS {_RANK} FROM {self._source}) AS ranked "
            f"WHERE {_RANK} = 1 {rest if after else ''} ORDER BY {', '.join(order)}"
        )
        for table in self._tables(sql, after):
            rows = max(_BATCH_BYTES * table.num_rows // table.nbytes, 1)
            for part in (table.slice(start, rows) for start in range(0, table.num_rows, rows)):
                last = part.select([_AT, _TOTAL, *self._keys]).slice(part.num_rows - 1).to_pylist()[0]
                last[_AT] = in_utc(last[_AT])
                own = part.drop_columns([_AT, _RANK, _TOTAL])
                yield Batch(own, lambda last=last: self._position(last), last[_TOTAL], last[_AT])

    def _position(self, last: dict[str, Any]) -> Position:
        keys = [last[it] for it in self._keys]
        # Rows go on arriving for the last day, and a later end adds some to the last hour.
        settled = min(time.time() // 3600 - 24, max(hour for hour, _total in self._hours) - 1)
        hour = max(last[_AT].timestamp() // 3600, settled)
        return {
            "at": last[_AT].isoformat(),
            "keys": keys if all(isinstance(it, int | str) for it in keys) else [],
            "hour": hour,
            "fingerprint": self._fingerprint(hour),
        }

    def _fingerprint(self, last_hour: float) -> str:
        return str(sum(total for hour, total in self._hours if hour <= last_hour))

    @cached_property
    def _hours(self) -> list[tuple[int, int]]:
        """A fingerprint of each hour's rows."""
        sql = f"SELECT floor(extract(epoch FROM {_AT}) / 3600), sum({self._HASH}) FROM {self._source} GROUP BY 1"
        return [(int(hour), int(total)) for hour, total in self._connection.execute(sql, []).fetchall()]


class _DuckDb(_Query):
    _PLACEHOLDER, _HASH = "?", "hash(__source)"

    def __init__(self, reader: Reader, job: Any) -> None:
        backend = job.table._find_backend(use_default=True)
        backend._run_pre_execute_hooks(job.table)
        super().__init__(reader, backend.con, backend.compile(job.table))
        # It keeps to about this limit by spilling to files.
        limit = max(reader.room // 4, _LEAST_FOR_DUCKDB)
        threads, folder = max(min(reader.cores, limit // _LEAST_FOR_DUCKDB), 1), tempfile.gettempdir()
        self._connection.execute(f"SET memory_limit = '{limit}B'; SET threads = {threads}")
        if not self._connection.execute("SELECT current_setting('temp_directory')").fetchall()[0][0].startswith(folder):
            self._connection.execute("SET temp_directory = ?", [f"{folder}/duckdb-{secrets.token_hex(8)}"])

    def _tables(self, sql: str, parameters: list[Any]) -> Iterator[Any]:
        from duckdb import InternalException, OutOfMemoryException

        if not self._hours:  # It is asked first, as a connection has one result at a time.
            return
        try:
            result = self._connection.execute(sql, parameters)
        except (OutOfMemoryException, InternalException):
            # Its quick way keeps a row for each entity in memory, and in 1.5 fails on times that are text. The other
            # keeps one entity's rows, and sorts on disk.
            self._connection.execute("SET disabled_optimizers = 'top_n_window_elimination'")
            result = self._connection.execute(sql, parameters)
        # DuckDB 1.5 has renamed the method.
        for batch in (getattr(result, "to_arrow_reader", None) or result.fetch_record_batch)(self._reader.rows):
            yield pa.Table.from_batches([batch])

    def close(self) -> None:
        self._connection.execute("RESET disabled_optimizers")  # That also frees the result. The connection is Feast's.


class _Postgres(_Query):
    _PLACEHOLDER, _HASH = "%s", "hashtext(__source::text)"

    def __init__(self, reader: Reader, job: Any) -> None:
        from feast.infra.utils.postgres.connection_utils import _get_conn
        from psycopg import IsolationLevel
        from psycopg.types.numeric import FloatLoader

        super().__init__(reader, _get_conn(reader.store.config.offline_store), job.to_sql().replace("%", "%%"))
        self._connection.isolation_level = IsolationLevel.REPEATABLE_READ
        # Arrow would round a decimal to a double that depends on the others in its batch, and may not be the nearest.
        self._connection.adapters.register_loader("numeric", FloatLoader)

    def _tables(self, sql: str, parameters: list[Any]) -> Iterator[Any]:
        from feast.type_map import pg_type_code_to_arrow

        with self._connection.cursor("latest") as cursor:  # With a name, the server keeps the result.
            cursor.execute(sql, parameters)
            schema = pa.schema((it.name, pg_type_code_to_arrow(it.type_code)) for it in cursor.description)
            while rows := cursor.fetchmany(self._reader.rows):
                yield pa.Table.from_arrays([pa.array(it) for it in zip(*rows, strict=True)], schema=schema)


_STREAMING: dict[str, Any] = {"duckdb": _DuckDb, "postgres": _Postgres}
