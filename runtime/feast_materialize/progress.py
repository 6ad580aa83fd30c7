"""The lines that tell people how far a view has come."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from . import say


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
