"""How far the work has come: lines for people, and the data that runs keep beside the registry.

That data has the *position* of each unfinished view, from which a later run goes on. In SQL it also keeps runs and
releases off each other's views: a run *claims* the view that it is loading, and a release *reserves* those it changes.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from feast_stores.registries import SqlRegistry, read_json

from . import say

SAVE_SECONDS = 5
"""How often a position is saved."""

Position = dict[str, Any]

_ASIDE = "materializing"
# The seconds for which each outlasts a process that has died.
_CLAIM, _RESERVATION, _POSITION = 60, 86_400, 7 * 86_400


@dataclass
class Meter:
    """The rows of one view, so far."""

    view: str
    rows: int = 0
    total: int = 0
    """All that this run has to write, if that is known."""
    began: float = field(default_factory=time.monotonic)
    writing_since: float = 0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    def show(self) -> None:
        if not self.rows:
            say(f"view {self.view}: working on its source, for {self.seconds:.0f} s now")
            return
        rate = self.rows / (time.monotonic() - (self.writing_since or self.began))
        total, left = (
            (f" of {self.total:,}", f", {(self.total - self.rows) / rate:,.0f} s left") if self.total else ("", "")
        )
        say(f"view {self.view}: {self.rows:,}{total} rows, {rate:,.0f} a second{left}")


class Books:
    """One run's use of that data. With no registry that we can open, nothing is kept."""

    def __init__(self, registry: Any, scope: str = "") -> None:
        """Only runs of one `scope` go on from each other's positions."""
        self._registry, self.scope, self._run = registry, scope, secrets.token_hex(6)
        self._is_shared, self._claimed = isinstance(registry, SqlRegistry), ""
        self._positions: dict[str, Position] | None = None

    def position(self, work: str) -> Position:
        if self._positions is None:
            self._positions = {}
            with suppress(Exception):  # Then the work is only done again.
                self._positions = _current(read_json(self._registry, _ASIDE).get("positions", {}))
        return self._positions.get(work, {})

    def save(self, work: str, position: Position) -> None:
        self.position(work)
        self._keep({work: position | {"until": time.time() + _POSITION}})

    def forget(self, works: Collection[str]) -> None:
        if known := [it for it in works if self.position(it)]:
            self._keep(dict.fromkeys(known, {}))  # noqa: RUF024 - It is never changed.

    def claim(self, view: str) -> bool:
        """Take a view in place of the last, or none. Say whether it is free of releases."""
        self._claimed = view
        return not self._is_shared or view not in self._renewed().get("reserved", {})

    def renew(self) -> None:
        if self._is_shared and self._claimed:
            with suppress(Exception):  # The next time will do.
                self._renewed()

    def reserve(self, views: Collection[str]) -> None:
        """Keep runs off these views, in place of those that were reserved. Wait for any run that is loading one."""
        reserved, shown = {name: {"until": time.time() + _RESERVATION} for name in views}, None
        while self._is_shared and (views or read_json(self._registry, _ASIDE).get("reserved")):
            claims = _current(
                self._registry.change_json(_ASIDE, lambda it: it.update(reserved=reserved)).get("claims", {})
            )
            if not (busy := next((it["view"] for it in claims.values() if it["view"] in views), None)):
                return
            if shown != (shown := busy):
                say(f"view {busy}: waiting for another run, which is loading it")
            time.sleep(1)

    def _renewed(self) -> dict[str, Any]:
        def change(data: dict[str, Any]) -> None:
            own = {"view": self._claimed, "until": time.time() + _CLAIM} if self._claimed else {}
            data["claims"] = _current(data.get("claims", {}) | {self._run: own})
            data["reserved"] = _current(data.get("reserved", {}))

        return dict(self._registry.change_json(_ASIDE, change))

    def _keep(self, changed: dict[str, Position]) -> None:
        def change(data: dict[str, Any]) -> None:
            data["positions"] = _current(data.get("positions", {}) | changed)

        self._positions = (self._positions or {}) | changed
        try:
            if self._registry:
                self._registry.change_json(_ASIDE, change)
        except Exception as error:  # noqa: BLE001 - The rows matter more, and each registry has errors of its own.
            say(f"the position could not be saved beside the registry: {type(error).__name__}")


def _current(entries: dict[str, Any]) -> dict[str, Any]:
    return {key: it for key, it in entries.items() if it.get("until", 0) > time.time()}
