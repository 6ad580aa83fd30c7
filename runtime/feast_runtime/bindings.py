"""Answer Feast's questions about roles and bindings from a few lists that all look-ups share."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

TIMEOUT = 5
"""Seconds for one call to the API server."""

_SHARED_FOR = 5.0
# Each store has bindings for its own account. Feast looks in these two lists only for users and groups, and without
# the stores' bindings they do not grow with the fleet.
_CLUSTER_WIDE = ("list_cluster_role_binding", "list_role_binding_for_all_namespaces")
_NOT_OF_STORES = "feast.dev/service-type!=authorization"
_DENIED_OR_ABSENT = (403, 404)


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
