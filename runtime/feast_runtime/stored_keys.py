"""Start the online server only if it can find its rows, so that a pod that would serve only nulls is not Ready.

The fault, in every Feast: rows whose keys are of another version are not found. They read as null, and nothing says so.
"""

from __future__ import annotations

import os
import sys
import time
from typing import Any

from . import REVISION, say
from .corrections import try_apart

_KEYS_PATIENCE = 10
"""Seconds for the look at the keys. A server must start though its online store is down or slow."""

_SEARCH = 6
"""Seconds for finding a row that it can read. In Redis, those may be few among many that an upgrade has left."""

_SAMPLE = 1000
_UNREADABLE = 3


def check_keys(store: Any) -> None:
    """End the server if it could read none of the rows. In a released store, the release has seen to that."""
    if os.getenv(REVISION):
        return
    if (status := try_apart(_look, store, _KEYS_PATIENCE)) == _UNREADABLE:
        sys.exit(1)
    if status is None:
        say(f"the version of the online store's keys is not checked, as that took more than {_KEYS_PATIENCE} s")


def _look(store: Any) -> None:
    from feast_stores import online_stores, rows, views

    config, deadline = store.config, time.monotonic() + _SEARCH
    read, found = rows.key_version_read(config), set()
    try:
        listed = (store.registry.list_feature_views, store.registry.list_stream_feature_views)
        entries = (it.to_proto() for of_kind in listed for it in of_kind(store.project, allow_cache=True))
        tables = [views.table_of(it, config) for it in entries if views.has_table(it)]
        keys = online_stores.open_online(store._get_provider()).some_keys(tables)
        for count, (_table, version) in enumerate(rows.key_versions(keys, config), 1):
            found.add(version)
            if (read in found and count >= _SAMPLE) or time.monotonic() > deadline:
                break
    except Exception as error:  # noqa: BLE001 - Each driver has errors of its own, which may quote a password.
        say(f"the version of the online store's keys is not checked, as it cannot be read ({type(error).__name__})")
        return
    if not (stored := max(found - {read}, default=0)):
        return
    if read in found:
        say(
            f"some of the online store's rows have keys of version {stored}, and read as null by version {read}; "
            "unless that has been done since the version changed, materialize from the date of your oldest data"
        )
        return
    say(
        f"this server does not start, because the online store's rows {rows.key_mismatch(stored, config)}. "
        "Or point the store at an empty online store, and materialize from the date of your oldest data"
    )
    sys.exit(_UNREADABLE)
