"""The program that does all of a store's materializing, for Feast's commands, releases and restores.

`loading.py` takes one view from `reading.py` to `writing.py`, in batches, with the workers of `engines.py`.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

MARK = "feast-materialize: "
"""Starts each line that tells people how the work goes."""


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
