"""Where a run starts, which marks it leaves, and how large its pieces are. All of it is pure.

Feast has no place for the newest event time that a view has loaded. So a run's mark is followed by a second one, the
*tail*, from that time to the same end. To Feast it says nothing new, and backups and registry servers carry it along.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

MIB = 2**20

_WITHOUT_TTL = timedelta(weeks=52)
_FIRST_PIECE, _SHORTEST_PIECE = timedelta(days=30), timedelta(days=1)
_BATCH_ROWS, _BATCH_VALUES = 1000, 20_000
_WORKER, _MOST_WORKERS, _IN_FLIGHT = 128 * MIB, 16, 16 * MIB


class Window(NamedTuple):
    """A span of event times. As in Feast, both ends belong to it."""

    start: datetime
    end: datetime


def incremental_start(
    marks: Sequence[Window], ttl: timedelta | None, now: datetime, lookback: timedelta | None, life: int = 0
) -> datetime:
    """Return where an incremental run begins. With no `lookback`, that is where Feast would begin.

    If stored rows expire after `life` seconds, it does not look back at those that may have, or they would return.
    """
    if not marks:
        return now - (ttl or _WITHOUT_TTL)
    if lookback is None:
        return max(it.end for it in marks)
    ordered = sorted(it for it in marks if it.start <= it.end) or sorted(marks)
    covered = ordered[0].end
    for mark in ordered:
        if mark.start <= covered:
            covered = max(covered, mark.end)
    newest = min(_last(ordered).start, covered)
    if not life:
        return newest - lookback
    return max(newest - lookback, min(now - timedelta(seconds=life), newest + timedelta.resolution, covered))


def marks_after(
    marks: Sequence[Window], done: Window, newest: datetime | None, trim: Callable[[list[Window]], list[Window]] = list
) -> list[Window]:
    """Return a view's marks after loading a window, with that `newest` event time. `trim` is the registry's rule."""
    kept, tail = list(marks), _last(marks) if marks else done
    if any(it.end == tail.end and it.start < tail.start for it in kept):
        kept.remove(tail)
    if done.end >= tail.end:
        tail = Window(min(max(newest or tail.start, done.start), done.end), done.end)
    kept = trim([*kept, done])
    return kept if tail in kept else [*kept, tail]


def _last(marks: Sequence[Window]) -> Window:
    return max(marks, key=lambda it: (it.end, it.start))


def next_piece(whole: Window, last: Window | None, size: int, room: int) -> Window | None:
    """Return the next part of a window to read, oldest first. The `last` one had `size` bytes, and `room` would do.

    Each piece costs a query, and writes an entity once more. So they grow for as long as they are small.
    """
    if last and last.end >= whole.end:
        return None
    start = last.end if last else whole.start
    if not last:
        width = _FIRST_PIECE
    elif not size:
        width = max((whole.end - start) / 2, _FIRST_PIECE)
    else:
        width = max((last.end - last.start) * min(room / size, 4), _SHORTEST_PIECE)
    return Window(start, whole.end if whole.end - start < 1.5 * width else start + timedelta(days=width.days))


def batch_rows(columns: int, asked: int | None) -> int:
    """Return how many rows are written at a time. `asked` is Feast's `online_write_batch_size`."""
    return max(min(asked or _BATCH_ROWS, _BATCH_ROWS, _BATCH_VALUES // max(columns, 1)), 1)


def worker_count(cores: int, room: int) -> int:
    """Return how many processes write. They get half of the free memory, and reading gets the rest."""
    return max(min(cores, room // 2 // _WORKER, _MOST_WORKERS), 1)


def batches_in_flight(workers: int, room: int) -> int:
    """Return how many batches a cluster with that many workers gets at once. This process holds each meanwhile."""
    return max(min(workers, room // _IN_FLIGHT), 1)
