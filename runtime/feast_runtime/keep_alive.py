"""Have callers give up their kept-alive connections before an HTTP server, or one of its workers, stops.

The fault, in Feast 0.58 to 0.68: the server closes them unannounced, and a request that is on its way then is lost.
That happens when a pod stops, and each time that a worker is replaced after `--max-requests`.
"""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uvicorn

from . import environment
from .patching import around

# New connections wait for the next worker meanwhile, so this is short.
_LAST_CALL = 0.5


def install(_store: Any) -> None:
    draining, is_leaving = Path(os.environ[environment.DRAINING]), False

    @around(uvicorn.Config, "load")
    def load(original: Callable[..., Any], config: Any) -> None:
        original(config)
        config.loaded_app = _closing(config.loaded_app, lambda: is_leaving or draining.exists())

    @around(uvicorn.Server, "shutdown")
    async def shutdown(original: Callable[..., Any], server: Any, *arguments: Any, **keywords: Any) -> None:
        nonlocal is_leaving
        is_leaving, deadline = True, time.monotonic() + _LAST_CALL
        for listener in server.servers:
            listener.close()
        await asyncio.sleep(0.01)  # A connection that has just been accepted is not listed yet.
        while server.server_state.connections and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        await original(server, *arguments, **keywords)


def _closing(app: Callable[..., Any], is_due: Callable[[], bool]) -> Callable[..., Any]:
    """Wrap an ASGI application, so that its answers say `Connection: close` once that is due."""

    async def wrapped(scope: Any, receive: Any, send: Any) -> None:
        async def send_with_header(message: Any) -> None:
            if message["type"] == "http.response.start" and is_due():
                message = {**message, "headers": [*message.get("headers", ()), (b"connection", b"close")]}
            await send(message)

        await app(scope, receive, send_with_header)

    return wrapped
