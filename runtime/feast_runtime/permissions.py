"""Have the online server go by its own project's permissions, read once a second, under Kubernetes authorization.

The faults, in Feast 0.58 to 0.68: it reads them past its cache, for each view of each request, and holds up the
worker's other requests meanwhile. If there are none, it logs a warning each time. In 0.66 to 0.68, a caller can also
choose whose permissions count with `?project=`, and a project that has none allows everything. While a SQL
registry is down, every request fails or hangs, though the definitions are in the cache.
"""

from __future__ import annotations

import logging
import pickle
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from feast.permissions import enforcer
from feast.permissions.security_manager import SecurityManager
from sqlalchemy.exc import SQLAlchemyError

from .corrections import around
from .registry_outage import LastKnown


def install(store: Any) -> None:
    if store.config.auth_config.type.lower() != "kubernetes":
        return

    @around(SecurityManager, "__init__")
    def create(original: Callable[..., Any], manager: Any, *arguments: Any, **keywords: Any) -> None:
        original(manager, *arguments, **keywords)
        manager._registry = _OwnPermissions(store)

    enforcer.logger.addFilter(_FirstWarningOnly())


class _OwnPermissions:
    """Stands in for the registry, and lists one project's permissions whichever is asked for."""

    def __init__(self, store: Any) -> None:
        self._registry, is_sql = store.registry, store.config.registry.registry_type == "sql"
        self._permissions = LastKnown(
            lambda: pickle.dumps(self._registry.list_permissions(project=store.project)),
            SQLAlchemyError,
            fresh_for=1,
            patience=1 if is_sql else 20,  # A bucket may well take over a second.
        )
        self._load = lru_cache(1)(pickle.loads)
        if is_sql:
            self._permissions.read_now()  # The first request may come during an outage.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._registry, name)

    def list_permissions(self, *_arguments: Any, **_keywords: Any) -> Any:
        return self._load(self._permissions.get())


class _FirstWarningOnly(logging.Filter):
    _has_warned = False

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING or not str(record.msg).startswith("No permissions defined"):
            return True
        is_first, self._has_warned = not self._has_warned, True
        return is_first
