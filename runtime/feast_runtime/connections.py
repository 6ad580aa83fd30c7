"""Keep the online server's workers and threads from getting in each other's way on one database connection.

The faults, in Feast 0.58 to 0.69:
- Workers are forked with the first process's connection to a SQL registry open, and all talk over it.
- All threads use one connection to a SQLite online store. On Python 3.12 or later, that hands the same cached statement
  to two of them. One then gets an error, and the other may get nulls in place of its values.
- All threads queue on one connection to PostgreSQL, and talk across each other on one to MySQL. If it breaks, it is
  never made anew. Before 0.69, the pool that PostgreSQL can have instead loses a connection with each error.
"""

from __future__ import annotations

import os
import select
import threading
from contextlib import suppress
from functools import partial
from typing import Any

from . import Function
from .corrections import around

_CONNECTIONS = 8
"""To the online store, from all of a server's workers. So ten replicas fit PostgreSQL's default limit of 100."""

_READING = ("online_read", "_read_features_per_fv", "retrieve_online_documents", "retrieve_online_documents_v2")


def sql(store: Any) -> None:
    if store.config.registry.registry_type == "sql":
        for engine in (store.registry.write_engine, store.registry.read_engine):
            # The inherited connections are only forgotten. Closing them would end them for the parent too.
            os.register_at_fork(after_in_child=partial(engine.dispose, close=False))


def sqlite(store: Any) -> None:
    if getattr(store.config.online_store, "type", None) == "sqlite":
        import sqlite3

        sqlite3.connect = partial(sqlite3.connect, cached_statements=0)  # type: ignore[assignment]


def pool(store: Any) -> None:
    settings = store.config.online_store
    if getattr(settings, "type", None) not in ("postgres", "mysql"):
        return
    online, size = store._get_provider().online_store, None
    if "conn_type" in settings.model_fields_set:
        size = settings.max_conn if settings.conn_type.value == "pool" else 1
        settings.conn_type = type(settings.conn_type)("singleton")

    @around("feast.feature_server", "start_server")
    def start(original: Function, *arguments: Any, **keywords: Any) -> Any:
        spares = _Pool(type(online), size or max(2, _CONNECTIONS // max(1, keywords.get("workers", 1))))
        for method in (*_READING, "online_write_batch"):
            setattr(online, method, partial(spares.call, method))
        return original(*arguments, **keywords)


class _Pool:
    """Instances of one of Feast's online stores. Each makes its one connection when it is first used."""

    def __init__(self, make: Function, size: int) -> None:
        self._make, self._room = make, threading.Semaphore(size)
        self._idle: list[Any] = []

    def call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        with self._room:
            store = self._take()
            try:
                result = getattr(store, method)(*arguments, **keywords)
            except Exception:
                _close(store)
                raise
            self._idle.append(store)
            return result

    def _take(self) -> Any:
        """Return an idle instance whose connection the database has not ended, or else a new one."""
        with suppress(IndexError):
            while not _is_connected(store := self._idle.pop()):
                _close(store)
            return store
        return self._make()


def _is_connected(store: Any) -> bool:
    """A database says nothing on an idle connection, but for its last word."""
    with suppress(Exception):
        watch = select.poll()
        watch.register(getattr(store._conn, "_sock", store._conn), select.POLLIN)  # PyMySQL's has a socket inside.
        return not watch.poll(0)
    return False


def _close(store: Any) -> None:
    with suppress(Exception):  # It may have no connection, or a broken one.
        store._conn.close()
