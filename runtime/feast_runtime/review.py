"""Ask the API server whose a token is.

Feast's own code then works out that caller's roles, groups and namespaces. Its questions about roles and bindings are
answered from a few lists that all look-ups share.
"""

from __future__ import annotations

import asyncio
import copy
import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import jwt
from urllib3.exceptions import ProtocolError

from .callers import Caller, UnansweredError

TIMEOUT = 5
"""Seconds for one call to the API server."""

_SHARED_FOR = 5.0
# Each store has bindings for its own account. Feast looks in these two lists only for users and groups, and without
# the stores' bindings they do not grow with the fleet.
_CLUSTER_WIDE = ("list_cluster_role_binding", "list_role_binding_for_all_namespaces")
_NOT_OF_STORES = "feast.dev/service-type!=authorization"
_DENIED_OR_ABSENT = (403, 404)

_log = logging.getLogger(__name__)


class Reviewer:
    def __init__(self, parser: Any, feasts_own: Callable[[Any, str], Any]) -> None:
        """`parser` is Feast's, with its API clients, and `feasts_own` is its uncorrected method."""
        self._parser, self._feasts_own = parser, feasts_own
        self._create_review, self._lists = parser.auth_v1.create_token_review, SharedLists(parser.rbac_v1)

    def identify(self, token: str) -> Caller | None:
        """Return the token's owner, or None if it is no valid token."""
        try:
            return self._identify(token)
        except Exception as error:  # noqa: BLE001 - Whatever it was, nobody has vouched for the caller.
            cause = f"{type(error).__name__}: {getattr(error, 'reason', error)}"
        _log.warning("A token could not be checked with the API server (%s)", cause)
        raise UnansweredError

    def _identify(self, token: str) -> Caller | None:
        claims, started = _claims(token), time.monotonic()
        expiry = claims.get("exp")
        left = expiry - time.time() if isinstance(expiry, int | float) else math.inf
        if left <= 0:
            _log.info("Refused a token that has expired")
            return None
        review = self._review(token)
        if not review.status.authenticated or not review.status.user.username:
            _log.info("Refused a token, of which the API server says: %.200r", review.status.error)
            return None
        bindings, parser = Bindings(self._lists, started), copy.copy(self._parser)
        parser.auth_v1 = SimpleNamespace(create_token_review=lambda *_arguments, **_keywords: review)
        parser.rbac_v1 = bindings
        # Feast takes any subject of four parts for a service account of this cluster, whoever issued the token.
        # Shown a token that it cannot read, it goes by the review.
        shown = token if claims.get("sub") == review.status.user.username else "opaque"
        user = asyncio.run(self._feasts_own(parser, shown))
        bindings.raise_if_incomplete()
        return Caller(user, bindings.as_of, started + left)

    def _review(self, token: str) -> Any:
        body = _review_of(token)
        # A kept connection may have broken unnoticed, and the client repeats only reads by itself.
        with suppress(ProtocolError):
            return self._create_review(body, _request_timeout=TIMEOUT)
        return self._create_review(body, _request_timeout=TIMEOUT)


def is_denied_reviews(api: Any) -> bool:
    """Say whether the API server refuses to review tokens for this account. One that is out of reach may come back."""
    try:
        api.create_token_review(_review_of("trial"), _request_timeout=TIMEOUT)
    except Exception as error:  # noqa: BLE001 - Only the API server's own refusal counts.
        return getattr(error, "status", None) in (401, 403)
    return False


def _review_of(token: str) -> dict[str, Any]:
    return {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}


def _claims(token: str) -> dict[str, Any]:
    """Read what a token says of itself, which is used only to trust it less."""
    try:
        return dict(jwt.decode(token, options={"verify_signature": False}))
    except jwt.PyJWTError:
        return {}


class SharedLists:
    """Makes each call to the RBAC API once for all who need it within a few seconds."""

    def __init__(self, api: Any) -> None:
        self._api = api
        self._lock = threading.Lock()
        self._recent: dict[str, tuple[float, Future[Any]]] = {}

    def get(self, method: str, *arguments: Any, **keywords: Any) -> tuple[float, Any]:
        """Return when the call was made, and its result."""
        if method in _CLUSTER_WIDE:
            keywords.setdefault("label_selector", _NOT_OF_STORES)
        key, now = repr((method, arguments, keywords)), time.monotonic()
        mine: Future[Any] = Future()
        with self._lock:
            self._recent = {call: entry for call, entry in self._recent.items() if now < entry[0] + _SHARED_FOR}
            asked, answer = self._recent.setdefault(key, (now, mine))
        if answer is mine:
            try:
                mine.set_result(getattr(self._api, method)(*arguments, **keywords, _request_timeout=TIMEOUT))
            except Exception as error:  # noqa: BLE001 - It is raised below, to each who waits.
                with self._lock:
                    self._recent.pop(key, None)
                mine.set_exception(error)
        return asked, answer.result()


class Bindings:
    """Stands in for the RBAC API during one look-up, and notes how old and how complete its answers were."""

    def __init__(self, lists: SharedLists, started: float) -> None:
        self._lists = lists
        self._failure: Exception | None = None
        self.as_of = started

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def read_cluster_role(self, name: str) -> Any:
        """Find a role in the list of them all. Feast would read one for each binding in the cluster."""
        return {role.metadata.name: role for role in self._call("list_cluster_role").items}[name]

    def raise_if_incomplete(self) -> None:
        """Raise the failure that Feast has passed over, so that a caller is not remembered with too few roles."""
        if self._failure:
            raise self._failure

    def _call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        self.raise_if_incomplete()
        try:
            asked, result = self._lists.get(method, *arguments, **keywords)
        except Exception as error:
            if getattr(error, "status", None) not in _DENIED_OR_ABSENT:
                self._failure = error
            raise
        self.as_of = min(self.as_of, asked)
        return result
