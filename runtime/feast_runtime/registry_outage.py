"""Keep the online server serving what it knows while its SQL registry is down.

The fault, in Feast 0.58 to 0.68: a worker reads past the registry's cache as it starts, and on a timer. If that fails,
the timer ends for good. In a new worker, which comes every 1,000 requests, it ends the whole server.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from feast import feature_server
from sqlalchemy.exc import SQLAlchemyError

from . import say
from .corrections import around


def install(store: Any) -> None:
    if store.config.registry.registry_type != "sql":
        return
    registry = store.registry  # This fills the cache, or fails: a server never starts with nothing to serve.

    def or_cached(original: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return original(*arguments)
        except SQLAlchemyError as error:
            say(f"the registry cannot be read ({type(error).__name__}), so its last state is served")
            return registry.cached_registry_proto

    around(registry, "proto")(or_cached)
    if hasattr(feature_server, "VectorStoreRegistry"):
        around(feature_server.VectorStoreRegistry, "refresh")(or_cached)
