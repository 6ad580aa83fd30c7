"""A memory limit for one command, as a container has."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


class Cgroup:
    """A memory cgroup below this process's own."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._is_v1 = folder, (folder / "memory.limit_in_bytes").exists()

    def limit(self, size: int) -> None:
        (self._folder / ("memory.limit_in_bytes" if self._is_v1 else "memory.max")).write_text(str(size))
        with suppress(OSError):  # Not every kernel counts swap.
            swap = ("memory.memsw.limit_in_bytes", size) if self._is_v1 else ("memory.swap.max", 0)
            (self._folder / swap[0]).write_text(str(swap[1]))

    def within(self, command: Sequence[str]) -> list[str]:
        return ["/bin/sh", "-c", 'echo $$ > "$0" && exec "$@"', str(self._folder / "cgroup.procs"), *command]

    def used(self) -> int:
        """Return the bytes of anonymous and shared memory. The page cache is left out."""
        counts = dict(line.split() for line in (self._folder / "memory.stat").read_text().splitlines())
        return int(counts["rss" if self._is_v1 else "anon"]) + int(counts["shmem"])


@contextmanager
def cgroup() -> Iterator[Cgroup | None]:
    """Yield a new cgroup, or None if none can be made that counts memory."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    parent = f"memory{own['memory']}" if "memory" in own else own.get("", "")
    with ExitStack() as stack:
        folder = Path(f"/sys/fs/cgroup/{parent}/lab-memory-{os.getpid()}")
        with suppress(OSError):
            folder.mkdir()
            stack.callback(folder.rmdir)
        yield Cgroup(folder) if (folder / "memory.stat").exists() else None
