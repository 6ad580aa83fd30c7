"""Keep the online server serving the newest definitions that any worker has known, while its SQL registry is down.

The faults, in Feast 0.58 to 0.68: a worker reads past the registry's cache as it starts, and on a timer. If that fails,
the timer ends for good. In a new worker, which comes every 1,000 requests, it ends the whole server. If it hangs, so
does the worker. And a new worker has only the cache of the first process, which is as old as the server.
"""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Callable
from datetime import datetime, timezone
from functools import partial
from typing import Any

from feast import feature_server
from feast.protos.feast.core.Registry_pb2 import Registry
from sqlalchemy.exc import SQLAlchemyError

from .corrections import around
from .last_known import LastKnown


def install(store: Any) -> None:
    if store.config.registry.registry_type != "sql":
        return
    registry = store.registry  # This fills the cache, or fails: a server never starts with nothing to serve.
    registry.thread_pool_executor_worker_count = 0  # With threads, a read that fails halfway passes for a whole one.
    read = registry.proto

    def fill_cache(content: bytes) -> None:
        registry.cached_registry_proto = _parsed(content)
        registry.cached_registry_proto_created = datetime.now(timezone.utc)

    definitions = LastKnown(
        lambda: read().SerializeToString(), SQLAlchemyError, fresh_for=0, patience=1, arrived=fill_cache
    )
    definitions.read_now()
    registry.proto = lambda: _parsed(definitions.get())

    if hasattr(feature_server, "VectorStoreRegistry"):
        # It lists the views just after the cache has been filled, so it may as well go by that.
        cached = copy.copy(store)
        cached.list_feature_views = partial(registry.list_feature_views, store.project, allow_cache=True)

        @around(feature_server.VectorStoreRegistry, "__init__")
        def create(original: Callable[..., Any], vectors: Any, _store: Any) -> None:
            original(vectors, cached)


def _parsed(content: bytes) -> Any:
    message = Registry.FromString(content)
    # Feast keeps what it has derived from a message by this and by the message's address, which a later one may get.
    message.version_id = hashlib.sha256(content).hexdigest()
    return message
