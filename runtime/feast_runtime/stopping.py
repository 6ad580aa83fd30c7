"""Let each server stop without losing a request. The launcher decides when it stops.

The faults, in Feast 0.58 to 0.69:
- An HTTP server closes kept-alive connections unannounced, and a request that is on its way then is lost. That happens
  when a pod stops, and each time that a worker is replaced after `--max-requests`.
- By default, the online server replaces its workers after every 1,000 requests.
- The gRPC registry sets no handler for SIGTERM, so the signal cuts its calls off.
- The offline server stops in good order only on SIGINT.
"""

from __future__ import annotations

import asyncio
import os
import signal
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from . import DRAINING, Function
from .corrections import around, correction

_LAST_CALL = 0.5
"""Seconds for callers to give up their connections. New ones wait for the next worker meanwhile, so this is short."""

_TO_FINISH = 30


def http(_store: Any) -> None:
    """Have callers give up their connections before the server, or one of its workers, stops."""
    draining, is_leaving = Path(os.environ[DRAINING]), False

    async def announcing(send: Function, message: Any) -> None:
        if message["type"] == "http.response.start" and (is_leaving or draining.exists()):
            message = {**message, "headers": [*message.get("headers", ()), (b"connection", b"close")]}
        await send(message)

    async def closing(app: Function, scope: Any, receive: Any, send: Any) -> None:
        await app(scope, receive, partial(announcing, send))

    @around("uvicorn:Config", "load")
    def load(original: Function, config: Any) -> None:
        original(config)
        config.loaded_app = partial(closing, config.loaded_app)

    @around("uvicorn:Server", "shutdown")
    async def shutdown(original: Function, server: Any, *arguments: Any, **keywords: Any) -> None:
        nonlocal is_leaving
        is_leaving, deadline = True, time.monotonic() + _LAST_CALL
        for listener in server.servers:
            listener.close()
        await asyncio.sleep(0.01)  # A connection that has just been accepted is not listed yet.
        while server.server_state.connections and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        await original(server, *arguments, **keywords)


@correction("feast.feature_server", "start_server")
def keep_workers(original: Function, *arguments: Any, **keywords: Any) -> Any:
    """Have no worker replaced unless the command asks for that. A new one starts with empty caches."""
    if "max_requests" in keywords and not any(word.partition("=")[0] == "--max-requests" for word in sys.argv):
        keywords["max_requests"] = 0
    return original(*arguments, **keywords)


@correction("grpc", "server")
def grpc(original: Function, *arguments: Any, **keywords: Any) -> Any:
    server = original(*arguments, **keywords)
    signal.signal(signal.SIGTERM, lambda *_signal: server.stop(_TO_FINISH))
    return server


def flight(_store: Any) -> None:
    # Arrow shuts its server down on each signal that Python handles, and then runs the handler.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
