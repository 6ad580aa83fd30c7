"""Have the online server go by its own project's permissions, read once a second, under Kubernetes authorization.

The faults, in Feast 0.58 to 0.68: it reads them past its cache, for each view of each request, and holds up the
worker's other requests meanwhile. If there are none, it logs a warning each time. In 0.66 to 0.68, a caller can also
choose whose permissions count with `?project=`, and a project that has none allows everything.
"""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from feast.permissions import enforcer
from feast.permissions.security_manager import SecurityManager

from .patching import around

_FRESH_FOR = 1.0


def install(store: Any) -> None:
    if store.config.auth_config.type.lower() != "kubernetes":
        return

    @around(SecurityManager, "__init__")
    def create(original: Callable[..., Any], manager: Any, *arguments: Any, **keywords: Any) -> None:
        original(manager, *arguments, **keywords)
        manager._registry = _OwnPermissions(store.registry, store.project)

    enforcer.logger.addFilter(_FirstWarningOnly())


class _OwnPermissions:
    """Stands in for the registry, and lists one project's permissions whichever is asked for."""

    def __init__(self, registry: Any, project: str) -> None:
        self._registry, self._project = registry, project
        self._last: tuple[float, Any] = (-math.inf, None)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._registry, name)

    def list_permissions(self, *_arguments: Any, **_keywords: Any) -> Any:
        (asked, permissions), now = self._last, time.monotonic()
        if now > asked + _FRESH_FOR:
            permissions = self._registry.list_permissions(project=self._project)
            self._last = (now, permissions)
        return permissions


class _FirstWarningOnly(logging.Filter):
    _has_warned = False

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING or not str(record.msg).startswith("No permissions defined"):
            return True
        is_first, self._has_warned = not self._has_warned, True
        return is_first
