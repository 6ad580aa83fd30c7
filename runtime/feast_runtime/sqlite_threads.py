"""Let the online server answer several requests from SQLite at once.

The fault, in Feast 0.58 to 0.68 on Python 3.12 or later: all threads use one connection, which hands the same cached
statement to two of them. One then gets an error, and the other may get nulls in place of its values.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from typing import Any

from .patching import around


def install(store: Any) -> None:
    if getattr(store.config.online_store, "type", None) == "sqlite":

        @around(sqlite3, "connect")
        def connect(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
            return original(*arguments, **{"cached_statements": 0, **keywords})
