"""Start a server only if it can read its remote registry, so that a pod that cannot is not Ready.

The fault: from Feast 0.69, the online server starts and is healthy though it cannot. The offline server and the UI
always do.
"""

from __future__ import annotations

import sys
from typing import Any

from tenacity import Retrying, stop_after_delay, wait_fixed

from . import say
from .corrections import try_apart

_REGISTRY_PATIENCE = 30
"""Seconds for a remote registry that may be starting too."""


def read_registry(store: Any) -> None:
    """End the server unless it can read a remote registry. Feast reads any other kind as it opens it."""
    if store.config.registry.registry_type == "remote" and try_apart(_read, store, 2 * _REGISTRY_PATIENCE) != 0:
        say(
            f"this server does not start, because it cannot read the registry at {store.config.registry.path}. Check "
            "that it runs, and that its store's access and permissions let this one's service account in"
        )
        sys.exit(1)


def _read(store: Any) -> None:
    patiently = Retrying(stop=stop_after_delay(_REGISTRY_PATIENCE), wait=wait_fixed(1), reraise=True)
    try:
        patiently(lambda: store.registry.list_entities(store.project, allow_cache=True))
    except Exception as error:  # noqa: BLE001 - gRPC's errors and Feast's have no common type.
        sys.exit(f"{type(error).__name__}: {error}")
