"""The data that runs keep beside the registry.

It has the *position* of each unfinished view, from which a later run goes on. In SQL it also keeps runs and
releases off each other's views: a run *claims* the view that it is loading, and a release *reserves* those it changes.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache, cached_property
from hashlib import sha256
from itertools import count
from typing import Any

from feast_stores import ProgramError, module_digests
from feast_stores.registries import Data, SqlRegistry, read_json

from . import every, say

Position = dict[str, Any]

_ASIDE = "materializing"
_RENEWAL = 5
# The seconds for which each outlasts a process that has died.
_CLAIM, _RESERVATION, _POSITION = 60, 86_400, 7 * 86_400


class Books:
    """One run's use of that data. With no registry that we can open, nothing is kept."""

    def __init__(self, registry: Any, scope: str = "") -> None:
        """Only runs of one `scope` go on from each other's positions."""
        self._registry, self.scope, self._run = registry, scope, secrets.token_hex(6)
        self._is_shared, self._views = isinstance(registry, SqlRegistry), tuple[str, ...]()
        self._claimed_at, self._has_lapsed, self._releases = 0.0, False, None

    @cached_property
    def positions(self) -> dict[str, Position]:
        with suppress(Exception):  # Then the work is only done again.
            return _current(self._read(), "positions")
        return {}

    def save(self, work: str, position: Position) -> None:
        self._keep({work: position | {"until": time.time() + _POSITION}})

    def forget(self, works: Collection[str]) -> None:
        if known := [it for it in works if self.positions.get(it)]:
            self._keep(dict.fromkeys(known, {}))  # noqa: RUF024 - It is never changed.

    @contextmanager
    def claiming(self, *views: str) -> Iterator[timedelta | None]:
        """Keep releases off the views until the block ends. If one has reserved any before, say how long ago."""
        if not self._is_shared:
            yield None
            return
        data, self._has_lapsed = self._claim(views), False
        self._views, self._releases = views, data.get("releases")
        try:
            with every(_RENEWAL, self._renew):
                reserved = (data["reserved"].get(it) or _for_other_code(data, it) for it in views)
                until = next((it["until"] for it in reserved if it), None)
                yield None if until is None else timedelta(seconds=time.time() + _RESERVATION - until)
        finally:
            self._views = ()
            self._renew()

    def confirm(self) -> None:
        """Fail if a release may have gone ahead, as the claim could not be renewed for too long."""
        if self._views and (self._has_lapsed or time.monotonic() - self._claimed_at > _CLAIM - 2 * _RENEWAL):
            if self._claim(self._views).get("releases") != self._releases:
                raise ProgramError("a release began while this run could not reach the registry; run again")
            self._has_lapsed = False

    def reserve(self, views: Collection[str]) -> None:
        """Keep runs off these views, in place of those that were reserved. Wait for any run that is loading one."""
        if not self._is_shared or not (views or self._read().get("reserved")):
            return
        reserved = {name: {"until": time.time() + _RESERVATION} for name in views}
        data = self._update(lambda data: {"reserved": reserved, "releases": data.get("releases", 0) + 1})
        for second in count():
            claimed = {name for it in _current(data, "claims").values() for name in it["views"]}
            if not (busy := claimed.intersection(views)):
                return
            if second % _RENEWAL == 0:
                say(f"view {min(busy)}: waiting for another run, which is loading it")
            time.sleep(1)
            data = self._read()

    def keep_for_own_code(self, views: Collection[str]) -> None:
        """Keep runs with other modules than this one's off these views, whose functions may call them.

        A schedule has the last release's modules until this one has ended, and no Job runs at that end.
        """
        if self._is_shared and (views or self._read().get("code")):
            kept = {name: {"code": _code(), "until": time.time() + _RESERVATION} for name in views}
            self._update(lambda _data: {"code": kept})

    def _renew(self) -> None:
        with suppress(Exception):  # The next time will do, and a claim that is left runs out.
            self._claim(self._views)

    def _claim(self, views: Collection[str]) -> Data:
        began, until = time.monotonic(), time.time() + _CLAIM
        own = {self._run: {"views": list(views), "until": until} if views else {}}
        data = self._update(lambda it: {"claims": _current(it, "claims", own), "reserved": _current(it, "reserved")})
        self._has_lapsed |= time.monotonic() - self._claimed_at > _CLAIM
        self._claimed_at = began
        return data

    def _keep(self, changed: dict[str, Position]) -> None:
        self.positions.update(changed)
        try:
            if self._registry:
                self._update(lambda data: {"positions": _current(data, "positions", changed)})
        except Exception as error:  # noqa: BLE001 - The rows matter more, and each registry has errors of its own.
            say(f"the position could not be saved beside the registry: {type(error).__name__}")

    def _read(self) -> Data:
        return read_json(self._registry, _ASIDE)

    def _update(self, changes: Callable[[Data], Data]) -> Data:
        return dict(self._registry.update_json(_ASIDE, changes))


def _current(data: Data, part: str, changed: Data | None = None) -> Data:
    """Return those entries of a part of the data that have not run out, after any changes."""
    return {key: it for key, it in (data.get(part, {}) | (changed or {})).items() if it.get("until", 0) > time.time()}


def _for_other_code(data: Data, view: str) -> Data | None:
    found = _current(data, "code").get(view)
    return found if found and found["code"] != _code() else None


@cache
def _code() -> str:
    return sha256(str(sorted(module_digests().items())).encode()).hexdigest()[:12]
