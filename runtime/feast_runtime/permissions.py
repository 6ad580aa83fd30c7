"""Have the online server go by its own project's permissions, read once a second, under Kubernetes authorization.

The faults, in Feast 0.58 to 0.68: it reads them past its cache, for each view of each request, and holds up the
worker's other requests meanwhile. If there are none, it logs a warning each time. In 0.66 to 0.68, a caller can also
choose whose permissions count with `?project=`, and a project that has none allows everything. While a SQL
registry is down, every request fails, though the definitions are in the cache.
"""

from __future__ import annotations

import hashlib
import logging
import math
import mmap
import time
from collections.abc import Callable
from typing import Any

from feast.permissions import enforcer
from feast.permissions.security_manager import SecurityManager
from sqlalchemy.exc import SQLAlchemyError

from .corrections import around

_FRESH_FOR = 1.0


def install(store: Any) -> None:
    if store.config.auth_config.type.lower() != "kubernetes":
        return

    @around(SecurityManager, "__init__")
    def create(original: Callable[..., Any], manager: Any, *arguments: Any, **keywords: Any) -> None:
        original(manager, *arguments, **keywords)
        manager._registry = _OwnPermissions(store.registry, store.project)
        if store.config.registry.registry_type == "sql":
            manager._registry.list_permissions()  # Workers inherit the answer, and may start during an outage.

    enforcer.logger.addFilter(_FirstWarningOnly())


class _OwnPermissions:
    """Stands in for the registry, and lists one project's permissions whichever is asked for."""

    def __init__(self, registry: Any, project: str) -> None:
        self._registry, self._project = registry, project
        self._last: tuple[float, Any] = (-math.inf, None)
        # A digest of what any worker has read last. In an outage, none goes by permissions that are known to be old.
        self._newest = mmap.mmap(-1, hashlib.sha256().digest_size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._registry, name)

    def list_permissions(self, *_arguments: Any, **_keywords: Any) -> Any:
        (asked, permissions), now = self._last, time.monotonic()
        if now > asked + _FRESH_FOR:
            try:
                permissions = self._registry.list_permissions(project=self._project)
                self._newest[:] = _digest(permissions)
            except SQLAlchemyError:
                if permissions is None or self._newest[:] != _digest(permissions):
                    raise
            self._last = (now, permissions)
        return permissions


def _digest(permissions: list[Any]) -> bytes:
    specs = (permission.to_proto().spec.SerializeToString(deterministic=True) for permission in permissions)
    return hashlib.sha256(b"".join(sorted(specs))).digest()


class _FirstWarningOnly(logging.Filter):
    _has_warned = False

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING or not str(record.msg).startswith("No permissions defined"):
            return True
        is_first, self._has_warned = not self._has_warned, True
        return is_first
