"""Tell how much memory this container can still take before it reaches its limit."""

from __future__ import annotations

import math
from pathlib import Path

# The files of the limit and of the use, in cgroups v2 and v1.
_FILES = (("memory.max", "memory.current"), ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"))


def spare_mebibytes(cgroup: Path = Path("/sys/fs/cgroup")) -> float:
    """Return what is free, together with the cache of files, which the kernel gives up when it must."""
    for limit, used in ((cgroup / first, cgroup / second) for first, second in _FILES):
        if limit.exists() and (most := limit.read_text().strip()) != "max":
            counts = dict(line.split() for line in limit.with_name("memory.stat").read_text().splitlines())
            cache = int(counts["active_file"]) + int(counts["inactive_file"])
            return (int(most) - int(used.read_text()) + cache) / 2**20
    return math.inf
