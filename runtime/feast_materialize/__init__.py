"""The program that does all of a store's materializing, for Feast's commands, releases and restores.

`loading.py` takes one view from `reading.py` to `writing.py`, in batches, with the workers of `engines.py`.
"""

from __future__ import annotations

MARK = "feast-materialize: "
"""Starts each line that tells people how the work goes."""


def say(text: str) -> None:
    print(f"{MARK}{text}\n", end="", flush=True)  # In one write, as two threads print.
