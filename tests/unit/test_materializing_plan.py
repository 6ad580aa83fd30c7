"""Where a run starts, which marks it leaves, and the sizes of its pieces."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feast_materialize.planning import MIB, Window, batch_rows, incremental_start, marks_after, next_piece, worker_count

HOUR = timedelta(hours=1)


def at(hour):
    return datetime(2025, 1, 1, tzinfo=UTC) + hour * HOUR


def marks(*pairs):
    return [Window(at(start), at(end)) for start, end in pairs]


@pytest.mark.parametrize(
    ("known", "lookback", "start"),
    [
        ([], HOUR, 90),
        ([(0, 50), (40, 50)], HOUR, 39),
        ([(0, 50), (40, 50)], timedelta(0), 40),
        ([(0, 50), (40, 50)], None, 50),
        # Of plain Feast's marks, nothing says which rows they had.
        ([(0, 50), (50, 51)], HOUR, 49),
        ([(0, 10), (20, 50), (40, 50)], HOUR, 9),
        ([(0, 50), (40, 50), (50, 30)], HOUR, 39),
    ],
)
def test_an_incremental_run_starts_before_the_newest_row_or_the_first_gap(known, lookback, start):
    assert incremental_start(marks(*known), 10 * HOUR, at(100), lookback) == at(start)


@pytest.mark.parametrize(
    ("known", "done", "newest", "after"),
    [
        ([], (0, 50), 40, [(0, 50), (40, 50)]),
        ([], (0, 50), None, [(0, 50)]),
        ([(0, 50), (40, 50)], (39, 51), 50, [(0, 50), (39, 51), (50, 51)]),
        ([(0, 50), (40, 50)], (39, 51), None, [(0, 50), (39, 51), (40, 51)]),
        ([(0, 50), (40, 50)], (5, 10), 9, [(0, 50), (5, 10), (40, 50)]),
        ([(0, 50), (40, 50)], (60, 70), None, [(0, 50), (60, 70)]),
    ],
)
def test_a_run_adds_one_mark_and_moves_the_tail(known, done, newest, after):
    assert marks_after(marks(*known), *marks(done), newest and at(newest)) == marks(*after)


def test_the_tail_outlasts_a_registry_that_keeps_one_mark():
    assert marks_after(marks((0, 50)), *marks((39, 51)), at(45), lambda it: it[-1:]) == marks((39, 51), (45, 51))


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 10), st.none() | st.integers(0, 10)), min_size=1))
def test_marks_cover_just_what_was_loaded_and_the_next_run_leaves_no_gap(runs):
    def halves(windows):
        return {half for half in range(-4, 120) for it in windows if it.start <= at(half / 2) <= it.end}

    known, loaded = [], []
    for start, width, newest in runs:
        loaded += marks((start, start + width))
        known = marks_after(known, loaded[-1], (newest and at(start + min(newest, width))) or None)
        assert halves(known) == halves(loaded)

    covered = halves([*loaded, Window(incremental_start(known, None, at(55), timedelta(0)), at(55))])
    assert covered == set(range(min(covered), 111))


@given(st.integers(0, 60 * 365 * 24), st.randoms())
def test_pieces_follow_each_other_to_the_end_and_are_no_shorter_than_a_day(hours, chance):
    (whole,), pieces = marks((0, hours)), []
    while piece := next_piece(whole, pieces[-1] if pieces else None, chance.choice([0, 1, 90, 500]), 100):
        pieces.append(piece)

    assert (pieces[0].start, pieces[-1].end) == whole
    assert all(one.end == other.start and one.end - one.start >= 24 * HOUR for one, other in pairwise(pieces))


@pytest.mark.parametrize(("size", "days"), [(0, 485), (1, 120), (100, 30), (300, 10), (10**6, 1)])
def test_a_piece_is_as_wide_as_the_last_ones_size_allows(size, days):
    whole, last = marks((0, 24_000), (0, 720))

    assert next_piece(whole, last, size, 100) == Window(last.end, last.end + timedelta(days))


def test_wide_views_get_smaller_batches_and_little_memory_fewer_workers():
    assert [batch_rows(*it) for it in ((5, None), (200, None), (5, 50), (5, 10**6))] == [1000, 100, 50, 1000]
    assert [worker_count(8, it * MIB) for it in (0, 300, 800, 8000)] == [1, 1, 3, 8]
