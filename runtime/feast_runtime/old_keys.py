"""Do not start an online server that would answer only with nulls, as all stored rows have keys of another version.

The fault, in every Feast: such rows are not found, and nothing says so. A server that can read any row does start.
"""

from __future__ import annotations

import multiprocessing
import os
import sys
import time
from typing import Any

from . import REVISION, say

_PATIENCE = 10
"""Seconds for the look. A server must start though its online store is down or slow."""

_SEARCH = 6
"""Seconds for finding a row that it can read. In Redis, those may be few among many that an upgrade has left."""

_SAMPLE = 1000
_UNREADABLE = 3


def refuse(store: Any) -> None:
    """End the server if it could read none of the rows. In a released store, the release has seen to that."""
    if os.getenv(REVISION):
        return
    # In a process of its own, so that Feast's workers inherit no connection.
    trial = multiprocessing.get_context("fork").Process(target=_look, args=(store,), daemon=True)
    trial.start()
    trial.join(_PATIENCE)
    if trial.exitcode == _UNREADABLE:
        sys.exit(1)
    if trial.exitcode is None:
        trial.kill()
        say(f"the version of the online store's keys is not checked, as that took more than {_PATIENCE} s")


def _look(store: Any) -> None:
    from feast_stores import key_versions, online_stores, views

    config, deadline = store.config, time.monotonic() + _SEARCH
    read, found = key_versions.version_read(config), set()
    try:
        listed = (store.registry.list_feature_views, store.registry.list_stream_feature_views)
        entries = (it.to_proto() for of_kind in listed for it in of_kind(store.project, allow_cache=True))
        tables = [views.table_of(it, config) for it in entries if views.has_table(it)]
        keys = online_stores.open_online(store._get_provider()).some_keys(tables)
        for count, (_table, version) in enumerate(key_versions.judged(keys, config), 1):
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
        f"this server does not start, because the online store's rows {key_versions.mismatch(stored, config)}. "
        "Or point the store at an empty online store, and materialize from the date of your oldest data"
    )
    sys.exit(_UNREADABLE)
