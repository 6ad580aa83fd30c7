"""Refuse a bad token with UNAUTHENTICATED, and keep look-ups off the registry's only accepting thread.

The fault, in Feast 0.58 to 0.68: its interceptor reads the token on that thread, so one look-up stalls every call. A
refusal reaches the caller as UNKNOWN.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from feast.permissions.auth.auth_manager import get_auth_manager
from feast.permissions.server.grpc import AuthInterceptor

from .patching import around
from .tokens import REFUSAL


def install(_store: Any) -> None:
    waiting_room = ThreadPoolExecutor(32)

    @around(AuthInterceptor, "intercept_service")
    def intercept(feasts_own: Callable[..., Any], interceptor: Any, continuation: Any, details: Any) -> Any:
        handler = continuation(details)
        if handler is None:
            return None
        kind = "_".join("stream" if it else "unary" for it in (handler.request_streaming, handler.response_streaming))

        def checked(request: Any, context: Any) -> Any:
            try:
                admitted = feasts_own(interceptor, lambda _details: handler, details)
            except Exception:  # noqa: BLE001 - A missing or malformed header fails in several ways.
                return context.abort(grpc.StatusCode.UNAUTHENTICATED, REFUSAL)
            return getattr(admitted, kind)(request, context)

        if _must_wait(details):
            # gRPC runs it on these threads, which leaves Feast's ten to the callers who are known.
            vars(checked)["experimental_thread_pool"] = waiting_room
        build = getattr(grpc, f"{kind}_rpc_method_handler")
        return build(checked, handler.request_deserializer, handler.response_serializer)


def _must_wait(details: Any) -> bool:
    manager = get_auth_manager()
    try:
        token = manager.token_extractor.extract_access_token(metadata=dict(details.invocation_metadata))
        answer = manager.token_parser.callers.look_up(token)
    except Exception:  # noqa: BLE001 - The handler fails likewise, and refuses the call at once.
        return False
    return not answer.done() or not answer.result()
