"""Refuse a bad token with UNAUTHENTICATED at the start of every call to the offline server.

The fault, in Feast 0.58 to 0.68: only some of its methods read the token, and a refusal looks like a server's error.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from feast.permissions.server.arrow import AuthorizationMiddlewareFactory
from pyarrow.flight import FlightUnauthenticatedError

from .patching import around
from .tokens import REFUSAL


def install(_store: Any) -> None:
    @around(AuthorizationMiddlewareFactory, "start_call")
    def start_call(feasts_own: Callable[..., Any], *arguments: Any) -> Any:
        try:
            middleware = feasts_own(*arguments)
            asyncio.run(middleware.extract_user())
        except Exception:  # noqa: BLE001 - A missing or malformed header fails in several ways.
            raise FlightUnauthenticatedError(REFUSAL) from None
        return middleware
