"""Make `--workers -1` count the container's CPU.

The fault, in Feast 0.58 to 0.69: it counts the node's cores, so a small container on a large node runs out of memory.
"""

from __future__ import annotations

import math
import os
from contextlib import suppress
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
# The files that hold a quota and its period, in cgroup v2 and in v1.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def corrected(command: list[str], requested: float | None, cgroup: Path = _CGROUP) -> list[str]:
    """Return the command with a number in place of -1. It is Feast's own rule: twice the cores, and one."""
    count = 2 * cores(requested, cgroup) + 1
    words = list(command)
    for index, word in enumerate(command):
        if word in ("--workers=-1", "-w-1") or (word == "-1" and command[index - 1] in ("--workers", "-w")):
            words[index] = word.replace("-1", str(count))
    return words


def cores(requested: float | None = None, cgroup: Path = _CGROUP) -> int:
    """Return how many cores the container may use: its limit, or else its request, or else all of the node's."""
    available = len(os.sched_getaffinity(0))
    return min(available, math.ceil(_limit(cgroup) or requested or available))


def _limit(cgroup: Path) -> float | None:
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # With no limit, v2 says "max" and v1 says -1.
            quota, period = (int(word) for name in names for word in (cgroup / name).read_text().split())
            return quota / period if quota > 0 else None
    return None
