"""Remember verified callers for a short time, and look the others up without holding anyone else up."""

from __future__ import annotations

import hashlib
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

LIFETIME = 20.0
"""Seconds for which an answer counts. The API server keeps its own for 10 s, so a revoked token ends within 30 s."""

RENEW_AFTER = 13.0
"""The age from which an answer is renewed in the background, so that a steady caller never waits."""

PATIENCE = 10.0
"""Seconds that a request waits for a look-up."""

MOST_CALLERS, MOST_WAITING, LONGEST_TOKEN = 4096, 1024, 65536


class UnansweredError(Exception):
    """The API server could not be asked, which says nothing about the token."""


class Caller(NamedTuple):
    user: Any
    """Who it is, as the look-up gives that."""
    as_of: float
    """When the oldest of the facts behind it was asked for, on the monotonic clock."""
    expires: float
    """When the token does, on that clock."""


class Callers:
    """A bounded cache in front of `identify`, by each token's digest. Threads start only at the first look-up."""

    def __init__(self, identify: Callable[[str], Caller | None], clock: Callable[[], float] = time.monotonic) -> None:
        self._identify, self._clock = identify, clock
        self._lock = threading.Lock()
        self._known: OrderedDict[bytes, Caller] = OrderedDict()
        # The look-ups that requests wait for, each with the time of its latest request.
        self._waiting: dict[bytes, tuple[Future[Any], float]] = {}
        # Renewals have threads and room of their own, so that they and a flood of bad tokens never crowd each other.
        self._renewing: dict[bytes, Future[Any]] = {}
        self._strangers, self._renewals = ThreadPoolExecutor(8), ThreadPoolExecutor(2)

    def look_up(self, token: str) -> Future[Any]:
        """Return at once a future of the token's user, or of None if it is refused. For a known caller it is done."""
        if not 0 < len(token) <= LONGEST_TOKEN:
            return _done(None)
        key, now = hashlib.sha256(token.encode()).digest(), self._clock()
        with self._lock:
            caller = self._known.get(key)
            if caller and now < min(caller.as_of + LIFETIME, caller.expires):
                self._known.move_to_end(key)
                if now > caller.as_of + RENEW_AFTER and key not in self._renewing and key not in self._waiting:
                    self._renewing[key] = self._renewals.submit(self._ask, key, token)
                return _done(caller.user)
            if renewal := self._renewing.get(key):
                if not renewal.cancel():  # It is running. One that is only queued could take too long.
                    return renewal
                del self._renewing[key]
            if key in self._waiting:
                answer = self._waiting[key][0]
            elif caller or len(self._waiting) < MOST_WAITING:
                answer = self._strangers.submit(self._ask_if_wanted, key, token)
            else:
                return _done(None)
            self._waiting[key] = (answer, now)
            return answer

    def _ask_if_wanted(self, key: bytes, token: str) -> Any:
        with self._lock:
            if self._clock() > self._waiting[key][1] + PATIENCE:  # All of its requests have given up by now.
                del self._waiting[key]
                return None
        return self._ask(key, token)

    def _ask(self, key: bytes, token: str) -> Any:
        """Look a token up and note the answer. A refusal is no exception, whose traceback would keep the token."""
        try:
            caller = self._identify(token)
            with self._lock:
                self._known.pop(key, None)
                if caller:
                    self._known[key] = caller
                if len(self._known) > MOST_CALLERS:
                    self._known.popitem(last=False)
            return caller and caller.user
        except UnansweredError:
            return None
        finally:
            with self._lock:
                self._waiting.pop(key, None)
                self._renewing.pop(key, None)


def _done(user: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(user)
    return future
