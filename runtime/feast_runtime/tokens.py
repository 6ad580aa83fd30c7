"""Serve only callers whose token the API server vouches for, on every protocol.

The faults, in Feast 0.58 to 0.68:
- A failed TokenReview is only logged, and the caller is then whoever the token claims to be, signed or not. Each
  request also makes some 50 blocking calls to the API server.
- The registry reads the token on its only accepting thread, so one look-up stalls every call. A refusal reaches the
  caller as UNKNOWN.
- Only some of the offline server's methods read the token, and a refusal looks like a server's error.
- In 0.58 the UI reads no token at all, and gives anyone the whole registry. In 0.66 to 0.68 it reads one only under
  /api/v1.

Each guard imports its own server's libraries, which the other servers do not need.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from feast.permissions.auth.auth_manager import get_auth_manager
from feast.permissions.auth.kubernetes_token_parser import KubernetesTokenParser
from feast.permissions.server.utils import AuthManagerType, ServerType, init_auth_manager
from starlette.authentication import AuthenticationError
from starlette.requests import Request
from starlette.responses import JSONResponse

from . import refuse_to_start
from .callers import PATIENCE, Callers
from .corrections import around
from .review import Reviewer, is_denied_reviews

REFUSAL = "Invalid or expired access token"
"""All that a refused caller is told, in the words of Feast's REST servers."""

_UI_DATA = ("/api/", "/registry", "/save-document")


def verify(store: Any) -> None:
    """Make Feast's parser of tokens, which all servers use, go by the API server's answer."""
    reviewer = Reviewer(KubernetesTokenParser(), KubernetesTokenParser.user_details_from_access_token)
    KubernetesTokenParser.callers = Callers(reviewer.identify)
    KubernetesTokenParser.user_details_from_access_token = _verified_user
    # Have Feast choose its parser as a server does, to see that it is the one that we have corrected.
    init_auth_manager(ServerType.REST, AuthManagerType.KUBERNETES, store.config.auth_config)
    chosen = type(get_auth_manager().token_parser)
    if chosen.user_details_from_access_token is not _verified_user:
        raise TypeError(f"Feast reads tokens with {chosen.__name__}")
    # Through a client of its own, so that the workers that Feast forks inherit no open connection.
    if is_denied_reviews(KubernetesTokenParser().auth_v1):
        refuse_to_start(
            "the API server does not let its account review them",
            "Deploy the store again, which restores its ClusterRoleBinding",
        )


async def _verified_user(parser: Any, access_token: str) -> Any:
    answer = parser.callers.look_up(access_token)
    if not answer.done():
        # Unlike wait_for, this does not cancel the look-up, for which other requests may wait too.
        await asyncio.wait([asyncio.wrap_future(answer)], timeout=PATIENCE)
    if not answer.done() or not answer.result():
        raise AuthenticationError(REFUSAL)
    return answer.result()


def guard_grpc(_store: Any) -> None:
    """Refuse a bad token with UNAUTHENTICATED, and keep look-ups off the registry's accepting thread."""
    import grpc
    from feast.permissions.server.grpc import AuthInterceptor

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


def guard_flight(_store: Any) -> None:
    """Refuse a bad token with UNAUTHENTICATED at the start of every call to the offline server."""
    from feast.permissions.server.arrow import AuthorizationMiddlewareFactory
    from pyarrow.flight import FlightUnauthenticatedError

    @around(AuthorizationMiddlewareFactory, "start_call")
    def start_call(feasts_own: Callable[..., Any], *arguments: Any) -> Any:
        try:
            middleware = feasts_own(*arguments)
            asyncio.run(middleware.extract_user())
        except Exception:  # noqa: BLE001 - A missing or malformed header fails in several ways.
            raise FlightUnauthenticatedError(REFUSAL) from None
        return middleware


def guard_ui(_store: Any) -> None:
    """Ask for a token wherever the UI's server hands out or takes in data. Its pages and scripts stay open."""
    from feast import ui_server

    @around(ui_server, "get_app")
    def get_app(feasts_own: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        app = feasts_own(*arguments, **keywords)

        async def guarded(scope: Any, receive: Any, send: Any) -> None:
            # A browser asks with OPTIONS, and no token, whether it may send one.
            is_request = scope["type"] == "http" and scope["method"] != "OPTIONS"
            is_refused = is_request and scope["path"].startswith(_UI_DATA) and not await _is_verified(Request(scope))
            await (JSONResponse({"detail": REFUSAL}, 401) if is_refused else app)(scope, receive, send)

        return guarded


async def _is_verified(request: Any) -> bool:
    manager = get_auth_manager()
    try:
        token = manager.token_extractor.extract_access_token(request=request)
        await manager.token_parser.user_details_from_access_token(token)
    except Exception:  # noqa: BLE001 - A missing or malformed header fails in several ways.
        return False
    return True
