"""Reads a running operator's progress and memory, cheaply enough not to slow it down."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lab.errors import LabError
from lab.operator_process import Operator

_LONGEST_WAIT, _SAMPLE_EVERY, _QUIET = 1200, 0.5, 3


@dataclass
class Gauges:
    operator: Operator
    peak_mebibytes: float = 0
    """The most that its processes have held together while we waited, with shared pages counted once."""

    def total(self, name: str) -> float:
        """Return the sum of a metric's series, which is 0 until the operator answers."""
        try:
            text = self.operator.metrics()
        except OSError:
            return 0
        return sum(map(float, re.findall(rf"^feast_operator_{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)))

    def is_idle(self) -> bool:
        return not self.total("(?:queue_depth|stores_in_runs)")

    def mebibytes(self, figure: str = "Pss") -> float:
        lines = (line for pid in self.operator.pids() for line in _memory(pid).splitlines())
        return sum(int(line.split()[1]) for line in lines if line.startswith(f"{figure}:")) / 1024

    def wait(self, done: Callable[[], object], pause: float = 0.25) -> None:
        started = sampled = time.monotonic()
        while not done():
            if time.monotonic() - started > _LONGEST_WAIT or self.operator.process.poll() is not None:
                raise LabError(f"the operator did not converge:\n{self.operator.log.read_text()[-3000:]}")
            if time.monotonic() - sampled > _SAMPLE_EVERY:
                self.peak_mebibytes, sampled = max(self.peak_mebibytes, self.mebibytes()), time.monotonic()
            time.sleep(pause)

    def wait_until_quiet(self) -> None:
        """Wait until no store has been through a run for some seconds."""
        runs = -1.0
        while runs != (runs := self.total("store_runs_total")) or not self.is_idle():
            self.wait(self.is_idle)
            time.sleep(_QUIET)


def _memory(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/smaps_rollup").read_text()
    except OSError:  # It has just ended.
        return ""
