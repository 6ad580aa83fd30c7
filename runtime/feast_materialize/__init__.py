"""The program that does all of a store's materializing, for Feast's commands, releases and restores.

`loading.py` takes one view from `reading.py` to `writing.py`, in batches, with the workers of `engines.py`.
This file has what goes on meanwhile: lines that tell of progress, and a watch on memory.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from .planning import MIB

MARK = "feast-materialize: "
"""Starts each line that tells people how the work goes."""

_CGROUP = Path("/sys/fs/cgroup")
# The controller's name, the file of the limit, and what counts against it and cannot be given back: in v2, and in v1.
_VERSIONS = (("", "memory.max", ("anon", "shmem")), ("memory", "memory.limit_in_bytes", ("total_rss", "total_shmem")))
_NO_LIMIT = 2**60
_MARGIN, _PAUSE = 128 * MIB, 0.02


def say(text: str) -> None:
    print(f"{MARK}{text}\n", end="", flush=True)  # In one write, as two threads print.


@contextmanager
def every(seconds: float, act: Callable[[], None]) -> Iterator[None]:
    """Call a function again and again, in another thread, until the block ends."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            act()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


class Memory:
    """How much memory the container has left, and a watch that steps in before the kernel does.

    On most nodes the kernel kills all of a container's processes together, and in a serving pod the server is one.
    """

    def __init__(self) -> None:
        self.limit: int | None = None
        own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
        for controller, name, self._counted in _VERSIONS:
            # A container sees its own group at the root.
            files = (_CGROUP / controller / it / name for it in (own.get(controller, "").lstrip("/"), ""))
            if file := next(filter(Path.exists, files), None):
                limit, self._stat = file.read_text().strip(), file.with_name("memory.stat")
                self.limit = int(limit) if limit.isdigit() and int(limit) < _NO_LIMIT else None
                break

    @property
    def room(self) -> int:
        """The bytes that are free, also of what a server in the same container uses."""
        if not self.limit:
            return _numbers(Path("/proc/meminfo"))["MemAvailable:"] * 1024
        used = _numbers(self._stat)
        return max(self.limit - sum(used.get(it, 0) for it in self._counted), 0)

    @property
    def remedy(self) -> str:
        limit = f", whose limit is {self.limit // MIB} MiB" if self.limit else ""
        return f"it ran out of memory in its container{limit}; raise resources.limits.memory"

    def watched(self, when_full: Callable[[], None]) -> AbstractContextManager[None]:
        """Call the function, in another thread, if nearly all of what is free now gets used."""
        margin = min(self.room // 6, _MARGIN)
        return every(_PAUSE, lambda: when_full() if self.room < margin else None) if self.limit else nullcontext()


def _numbers(file: Path) -> dict[str, int]:
    return {words[0]: int(words[1]) for words in map(str.split, file.read_text().splitlines())}
