"""Ask for a token wherever the UI's server hands out or takes in data. Its pages and scripts stay open.

The fault: in Feast 0.58 it reads no token at all, and gives anyone the whole registry. In 0.66 to 0.68 it reads one
only under /api/v1.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from feast import ui_server
from feast.permissions.auth.auth_manager import get_auth_manager
from starlette.requests import Request
from starlette.responses import JSONResponse

from .patching import around
from .tokens import REFUSAL

_DATA = ("/api/", "/registry", "/save-document")


def install(_store: Any) -> None:
    @around(ui_server, "get_app")
    def get_app(feasts_own: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        app = feasts_own(*arguments, **keywords)

        async def guarded(scope: Any, receive: Any, send: Any) -> None:
            # A browser asks with OPTIONS, and no token, whether it may send one.
            needs_token = scope["type"] == "http" and scope["method"] != "OPTIONS" and scope["path"].startswith(_DATA)
            is_refused = needs_token and not await _is_verified(Request(scope))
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
