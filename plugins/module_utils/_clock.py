"""The one way to wait: look, and look again after a pause, until the work is done or the time is up."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Result = TypeVar("Result")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.125, 2.0
_REPORT_EVERY = 15


class Clock:
    """Keeps a wait's time limit, paces its polls, and says now and then what it is waiting for."""

    def __init__(self, limit: int, show: Callable[[str], None] = lambda _line: None) -> None:
        self.limit, self._show = limit, show
        self.restart()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def left(self) -> float:
        return self.limit - (time.monotonic() - self._counted_from)

    @property
    def expired(self) -> bool:
        return self.left <= 0

    @property
    def is_report_due(self) -> bool:
        """Whether lines would be shown now. A look asks this before it reads what only a report needs."""
        return self.elapsed - self._reported >= _REPORT_EVERY

    def restart(self) -> None:
        self._start, self._reported, self._pause = time.monotonic(), 0.0, _FIRST_PAUSE
        self.extend()

    def extend(self) -> None:
        """Count the limit from now."""
        self._counted_from = time.monotonic()

    def pause(self) -> None:
        """Sleep until the next poll. Each pause is twice the last, up to two seconds."""
        time.sleep(self._pause)
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)

    def report(self, *lines: str) -> None:
        """Show the lines with the time so far, unless some were shown a moment ago."""
        if self.is_report_due:
            self._reported = self.elapsed
            for line in lines:
                self.show(line)

    def show(self, line: str) -> None:
        self._show(f"{self.elapsed:.0f} s: {line}")


@dataclass(frozen=True)
class Waiting:
    """What a look returns while the work is not done. The text says why, for people."""

    text: str


def wait(look: Callable[[], Result | Waiting], clock: Clock) -> Result | Waiting:
    """Return the first result that `look` gives, or what it was still waiting for when the time was up.

    A look fails by raising an error. The last one is made after the clock has expired, so that it can tell.
    A look that has come further may restart the clock.
    """
    while True:
        is_last = clock.expired
        found = look()
        if not isinstance(found, Waiting) or (is_last and clock.expired):
            return found
        clock.report(*found.text.splitlines())
        if not clock.expired:
            clock.pause()
