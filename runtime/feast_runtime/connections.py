"""Keep the online server's workers and threads from getting in each other's way on one database connection.

The faults, in Feast 0.58 to 0.68:
- Workers are forked with the first process's connection to a SQL registry open, and all talk over it.
- All threads use one connection to a SQLite online store. On Python 3.12 or later, that hands the same cached statement
  to two of them. One then gets an error, and the other may get nulls in place of its values.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from .corrections import around


def sql(store: Any) -> None:
    if store.config.registry.registry_type == "sql":
        for engine in (store.registry.write_engine, store.registry.read_engine):
            # The inherited connections are only forgotten. Closing them would end them for the parent too.
            os.register_at_fork(after_in_child=partial(engine.dispose, close=False))


def sqlite(store: Any) -> None:
    if getattr(store.config.online_store, "type", None) == "sqlite":

        @around(import_module("sqlite3"), "connect")
        def connect(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
            return original(*arguments, **{"cached_statements": 0, **keywords})
