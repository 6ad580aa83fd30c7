"""The program stores what one pass of plain Feast would, keeps newer pushed values, and never goes back in time."""

import math
import signal
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from tests.materializing.histories import DAY, HOUR, TICK, History
from tests.support import samples

OFFLINE, ONLINE = ("duckdb", "postgres", "dask"), ("redis", "postgres", "sqlite")
SIDES = ("before", "after")
# New York's clocks go back in this window.
START, END = datetime(2025, 11, 1, 7, 30, 0, 250_000, tzinfo=UTC), datetime(2025, 11, 3, 20, 0, 0, 500, tzinfo=UTC)


def cases(turn, seeds=1):
    """Each offline store with some online store, so that each of those has one too. All pairs, with FAULTS_ALL."""
    shifts = range(3) if samples.ALL else [samples.SEED + turn]
    found = [
        pytest.param(offline, ONLINE[(n + shift) % 3], samples.SEED + 3 * seed + n)
        for seed in range(seeds if samples.ALL else 1)
        for shift in shifts
        for n, offline in enumerate(OFFLINE)
    ]
    return pytest.mark.parametrize(("offline", "online", "seed"), found)


def laid_over(stored, loaded):
    """Return each entity's newest row. At equal times, that is the loaded one."""
    rows = {name: dict(it) for name, it in stored.items()}
    for name in loaded:
        rows[name] |= {key: it for key, it in loaded[name].items() if it[0] >= rows[name].get(key, it)[0]}
    return rows


def age(row):
    """Return what orders an entity's rows in time."""
    return (row[0], int(row[1]["serial"].partition(": ")[2])) if row else (datetime.min.replace(tzinfo=UTC), 0)


def watched(project, *words, kill=None, **options):
    """Run a command under a reader, and return the run with the rows that it has left."""
    run = project.feast(*words, kill=kill, watch=True, **options)
    assert run.status == (-signal.SIGKILL if kill else 0), run.output
    for name, histories in run.seen.items():
        for key, history in histories.items():
            assert history == sorted(history, key=age), f"{name} went back in time for {key}"
    return run, {name: {key: it[-1] for key, it in seen.items() if it[-1]} for name, seen in run.seen.items()}


def assert_same(stored, expected):
    def flat(rows):
        return {(key, name): it for key, row in rows.items() for name, it in (row[1] | {"at": row[0]}).items()}

    for view in expected:
        ours, theirs = flat(stored[view]), flat(expected[view])
        wrong = {it: (ours.get(it), theirs.get(it)) for it in ours | theirs if ours.get(it) != theirs.get(it)}
        assert not wrong, f"{view} has these values, each beside the expected one: {wrong}"


def assert_no_hidden_gap(project, stored, expected, end):
    """Check that each view whose marks reach `end` is complete."""
    marked = [name for name, marks in project.marks().items() if any(it[1] >= end for it in marks)]
    assert_same(stored, {name: expected[name] for name in marked})


def push_around(project, history, loaded, offsets, views):
    """Push a row at each of the offsets from some loaded row."""
    sources = []
    for view in views:
        keys = history.random.sample(sorted(loaded[view.name]), len(offsets))
        times = [loaded[view.name][key][0] + offset for key, offset in zip(keys, offsets, strict=True)]
        sources.append((view, [history.pushed(view, *it) for it in zip(keys, times, strict=True)]))
    project.push(*sources)


def passes(project, starts, end):
    """Return the rows of plain passes in which each view has its own start."""
    groups = defaultdict(list)
    for view in project.views.values():
        groups[starts[view.name]].append(view)
    return {name: it for start, views in groups.items() for name, it in project.plain_pass(start, end, *views).items()}


@cases(turn=0, seeds=3)
def test_a_backfill_that_is_killed_twice_gives_the_values_of_one_pass(new, offline, online, seed):
    history = History(f"{offline} {online} {seed}", online)
    batch, inside = history.random.randint(2, 4), history.between(START, END)
    project = new(offline, online, history.random.choice(["file", "sql"]), batch=batch)
    bounds = [START], [END], [START - TICK], [END + TICK], [START - TICK, START], [inside, END, END + TICK]
    views = history.shuffled(history.plain + history.counting)
    project.add(*((it, history.rows(it, START, END, *bounds, [inside, END + 5 * HOUR])) for it in views))
    once = project.plain_pass(START, END)
    assert {name: len(it) for name, it in once.items()} == {it.name: 14 for it in views} | {"snapshot": 16}
    assert all(max(age(it)[1] for it in once[view.name].values()) in range(2, 11) for view in history.counting)

    push_around(project, history, once, [-HOUR, -TICK, 0 * TICK, TICK, 9 * DAY], history.plain)
    project.push((history.pairs, [history.pushed(history.pairs, ("only pushed", 0), inside)]))
    expected = laid_over(project.stored(), once)
    command = ("materialize", history.spelled(START), history.spelled(END))
    put = (SIDES[seed % 2], "put", history.random.randint(1, 2 * math.ceil(14 / batch)))
    marks = (SIDES[(seed + 1) % 2], "marks", history.random.randint(1, 2))
    for kill in history.shuffled([put, marks]):
        _, stored = watched(project, *command, kill=kill)
        assert_no_hidden_gap(project, stored, expected, END)

    push_around(project, history, expected, [HOUR, DAY], history.plain)
    expected = laid_over(project.stored(), once)
    run, stored = watched(project, *command)
    assert_same(stored, expected)
    assert set(run.views) == set(once)
    assert all(it[0][0] <= START and it[-1][1] == END for it in map(sorted, project.marks().values()))


@cases(turn=1, seeds=3)
def test_incremental_runs_load_late_rows_and_give_other_views_feasts_window(new, offline, online, seed):
    history, now = History(f"{offline} {online} {seed}", online), datetime.now(UTC)
    project = new(offline, online, history.random.choice(["file", "sql"]), batch=history.random.randint(2, 4))
    lookback = history.random.choice([None, 600, 5 * 3600])
    variables = {"FEAST_RUNTIME_LOOKBACK": str(lookback)} if lookback else {}
    lookback = timedelta(seconds=lookback or 3600)
    # The source has stalled long before the first run, so a lookback from the mark would miss the late rows.
    newest, first, second = now - 2 * DAY, now - DAY, now - 12 * HOUR
    views = history.shuffled(history.plain + history.counting)
    expired = [now - 6 * DAY], [now - 400 * DAY]
    sources = {it.name: history.rows(it, now - 4 * DAY, newest, [newest], *expired, entities=6) for it in views}
    sources["snapshot"] = [it | {"at": newest} for it in sources["snapshot"]]
    project.add(*((it, sources[it.name]) for it in views))
    starts = {it.name: now - (it.ttl or 364 * DAY) for it in views}
    _, stored = watched(project, "materialize-incremental", history.spelled(first), **variables)
    assert_same(stored, passes(project, starts, first))

    late = [
        newest - lookback,
        history.between(newest - lookback, newest),
        newest + HOUR,
        first + HOUR,
        first + 2 * HOUR,
    ]
    too_late = {}
    for view in views:
        # The first entities have rows already, and the others are new.
        places = [(n, at) for at in late for n in (history.random.randrange(6), 20 + late.index(at))]
        sources[view.name] = [history.row(view, history.key(view, n), at, now) for n, at in places]
        if view.created:
            sources[view.name].append(history.row(view, history.key(view, 6), newest, now + DAY))
        sources[view.name].append(history.row(view, history.key(view, 30), newest - lookback - DAY, now))
        too_late[view.name] = view.key(history.key(view, 30))
    project.add(*((it, sources[it.name]) for it in views))
    push_around(project, history, stored, [9 * DAY], history.plain)
    kill = (SIDES[seed % 2], *history.random.choice([("put", 2), ("put", 5), ("marks", 1), ("marks", 4)]))
    _, stored = watched(project, "materialize-incremental", second, kill=kill, **variables)

    # A schedule's next try has a later end.
    end, marks = second + HOUR * (seed % 3 > 0), project.marks()
    loaded = passes(project, starts | {it.name: max(marks[it.name])[1] for it in history.counting}, end)
    for view in history.plain:
        del loaded[view.name][too_late[view.name]]
    expected = laid_over(stored, loaded)
    _, stored = watched(project, "materialize-incremental", end, **variables)
    assert_same(stored, expected)


@cases(turn=2)
def test_a_killed_run_resumes_and_a_finished_one_starts_again(new, offline, online, seed):
    history = History(f"{offline} {online} {seed}", online)
    project, views = new(offline, online, batch=3), (history.pairs, history.snapshot)
    sources = {it.name: history.rows(it, START, END, entities=48) for it in views}
    project.add(*((it, sources[it.name]) for it in views))
    for view in views:
        command = ("materialize", START, END, "-v", view.name)
        killed, _ = watched(project, *command, kill=("after", "put", history.random.randint(10, 14)))
        resumed, stored = watched(project, *command)
        assert 48 - killed.written <= resumed.written < 48, resumed.output
    assert_same(stored, project.plain_pass(START, END))

    at = sources[history.snapshot.name][0]["at"]
    corrected = [history.row(history.snapshot, {"word": word}, at, END + 9 * DAY) for (word,) in stored["snapshot"]]
    project.add((history.snapshot, corrected))
    _, stored = watched(project, *command)
    assert [age(it)[1] for it in stored["snapshot"].values()] == [it["serial"] for it in corrected]


@cases(turn=1)
def test_windows_in_any_order_and_with_a_gap_add_up_to_one_pass(new, offline, online, seed):
    history = History(f"{offline} {online} {seed}", online)
    project, gap = new(offline, online, batch=5), (START + 12 * HOUR, START + 24 * HOUR)
    edges = [gap[0]], [gap[0] + TICK], [gap[1] - TICK], [START, gap[1]], [END - HOUR]
    project.add(*((it, history.rows(it, START, END, *edges)) for it in (history.typed, history.pairs)))
    watched(project, "materialize", gap[1], END)
    watched(project, "materialize", START, gap[0])
    _, stored = watched(project, "materialize-incremental", END + HOUR)
    assert_same(stored, project.plain_pass(START, END + HOUR))


@pytest.mark.parametrize("feast", samples.one_of("feast-previous", "feast-oldest"))
def test_an_older_feast_gets_the_values_of_its_own_pass(new, feast):
    stores = {"feast-previous": ("duckdb", "postgres"), "feast-oldest": ("dask", "sqlite")}[feast]
    history, project = History(samples.SEED, stores[1]), new(*stores, feast=feast)
    # The oldest Feast itself fails on a field mapping of keys.
    views = (history.typed, replace(history.pairs, mapped=False))
    project.add(*((it, history.rows(it, START, END, [START - HOUR], [END + HOUR])) for it in views))
    once = project.plain_pass(START, END)
    assert [len(it) for it in once.values()] == [9, 9]
    push_around(project, history, once, [-HOUR, 0 * HOUR, HOUR], views)
    expected = laid_over(project.stored(), once)
    watched(project, "materialize", START, END, kill=("after", "put", 1))
    _, stored = watched(project, "materialize", START, END)
    assert_same(stored, expected)
