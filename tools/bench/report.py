"""The figures and the goals, as Markdown."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from bench.contenders import BASELINE, CORE, ROLE
from bench.measure import Cost

FIRST, SAME, EDIT = WORKS = ("first deploy", "no change", "one store changed")


class Run(NamedTuple):
    size: int
    work: str
    tool: str = ROLE


def figures(costs: dict[Run, Cost]) -> Iterator[str]:
    yield "| Stores | Work | Tool | Wall, s | CPU, s | Server's CPU, s | Peak, MiB | Requests | Writes |"
    yield "|--:|---|---|--:|--:|--:|--:|--:|--:|"
    for run, cost in sorted(costs.items(), key=lambda entry: (entry[0].size, WORKS.index(entry[0].work))):
        yield (
            f"| {run.size:,} | {run.work} | {run.tool} | {cost.seconds:.1f} | {cost.cpu_seconds:.1f} "
            f"| {cost.server_cpu_seconds:.1f} | {cost.mebibytes:,.0f} | {cost.requests:,} | {cost.writes:,} |"
        )


def goals(costs: dict[Run, Cost]) -> Iterator[str]:
    yield "| Work | Goal | Limit | Measured | Verdict |"
    yield "|---|---|--:|--:|---|"
    for goal in _GOALS:
        if goal.run in costs and (goal.against is None or goal.against in costs):
            value = getattr(costs[goal.run], goal.figure)
            value /= getattr(costs[goal.against], goal.figure) if goal.against else 1
            yield (
                f"| {goal.run.size:,} {'store' if goal.run.size == 1 else 'stores'}, {goal.run.work} | {goal.title} "
                f"| {goal.limit:,g} | {value:,.{2 if goal.against else 0}f} "
                f"| {'met' if value <= goal.limit else '**missed**'} |"
            )


class _Goal(NamedTuple):
    run: Run
    title: str
    figure: str
    limit: float
    against: Run | None = None


_GOALS = (
    _Goal(Run(1, SAME), "writes", "writes", 0),
    _Goal(Run(1, SAME), "requests", "requests", 25),
    _Goal(Run(1, SAME), "time, against kubernetes.core", "seconds", 1, Run(1, SAME, CORE)),
    _Goal(Run(100, FIRST), "time, against the baseline", "seconds", 1.25, Run(100, FIRST, BASELINE)),
    _Goal(Run(100, SAME), "time, against the baseline", "seconds", 0.5, Run(100, SAME, BASELINE)),
    _Goal(Run(100, SAME), "writes", "writes", 0),
    _Goal(Run(100, SAME), "requests", "requests", 300),
    *(
        goal
        for work in WORKS
        for goal in (
            _Goal(Run(1000, work), "time, against 100 stores", "seconds", 10, Run(100, work)),
            _Goal(Run(1000, work), "memory, against 100 stores", "mebibytes", 10, Run(100, work)),
            _Goal(Run(1000, work), "memory, MiB", "mebibytes", 400),
        )
    ),
)
