"""Measures Feast's online server as the Go operator starts it, and beside it the same Feast under the launcher."""

from __future__ import annotations

import argparse
import json
import os
import platform
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.load import Tally, at_rate
from lab import cache, databases
from lab.errors import LabError
from lab.feast_servers import LAUNCHER, Repository, family, free_port

FEASTS, OURS = "Feast", "ours"
_WAYS = {FEASTS: [], OURS: [*LAUNCHER, "--drain=0"]}
_ENTITIES = 10_000
# Entities, features, and requests a second. Each rate takes under half of a core from plain Feast.
_CASES = ((1, 50, 50), (100, 50, 5), (1, 250, 20), (100, 250, 1))
_SOAK = 100_000
_HEADINGS = (
    "Store | Entities | Features | Requests/s | Feast's CPU, ms | Ours | Ratio | Feast's p50, ms | Ours "
    "| Feast's p99, ms | Ours"
)
_SOAK_HEADINGS = "Store | Served | Lost | Memory, MiB | New workers"

# The shape of Feast's own benchmark: services over views of ten integer features.
_DEFINITIONS = f"""
from datetime import datetime, timedelta, timezone
import numpy, pandas
from feast import Entity, FeatureService, FeatureStore, FeatureView, Field, FileSource, ValueType
from feast.types import Int64

entity = Entity(name="entity", join_keys=["id"], value_type=ValueType.INT64)
source = FileSource(name="rows", path="rows.parquet", timestamp_field="at")
views = [
    FeatureView(
        name=f"view_{{view}}", entities=[entity], source=source, ttl=timedelta(days=9),
        schema=[Field(name=name, dtype=Int64) for name in ("id", *(f"f_{{view}}_{{it}}" for it in range(10)))],
    )
    for view in range(25)
]
store, numbers = FeatureStore("."), numpy.random.default_rng(1)
store.apply([entity, *views, *(FeatureService(name=f"of_{{it}}", features=views[: it // 10]) for it in (50, 250))])
for view in views:
    times = datetime.now(timezone.utc) - pandas.to_timedelta(numbers.integers(10**11, size={_ENTITIES}), "us")
    columns = {{it.name: numbers.integers(10**6, size={_ENTITIES}) for it in view.features}}
    store.write_to_online_store(view.name, pandas.DataFrame({{"id": range({_ENTITIES}), "at": times, **columns}}))
"""


@dataclass(frozen=True)
class Server:
    port: int
    pid: int

    def cpu_seconds(self) -> float:
        """Return the time of the server's processes, also of those that have ended."""
        fields = (Path(f"/proc/{it}/stat").read_text().rpartition(")")[2].split()[11:15] for it in family(self.pid))
        return sum(int(ticks) for four in fields for ticks in four) / os.sysconf("SC_CLK_TCK")

    def mebibytes(self) -> float:
        lines = (line for it in family(self.pid) for line in Path(f"/proc/{it}/smaps_rollup").read_text().splitlines())
        return sum(int(line.split()[1]) for line in lines if line.startswith("Pss_Anon:")) / 1024


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench.serving", description=__doc__)
    parser.add_argument("--feast", default="feast", help="the environment under .cache, such as feast-previous")
    parser.add_argument("--stores", nargs="*", choices=("redis", "postgres"), default=["redis", "postgres"])
    parser.add_argument("--rounds", type=int, default=3, help="how often the two servers take turns")
    parser.add_argument("--seconds", type=float, default=6, help="the length of one turn")
    parser.add_argument("--soak", action="store_true", help=f"only send ours {_SOAK:,} requests, and watch its memory")
    options = parser.parse_args()
    environment = cache.CHECKOUT / ".cache" / options.feast
    version = next(environment.glob("lib/*/site-packages/feast-*.dist-info")).stem.removeprefix("feast-")
    print(
        f"Measured on {len(os.sched_getaffinity(0))} cores ({platform.machine()}, load {os.getloadavg()[0]:.1f} at the "
        f"start) with Feast {version} and Python {platform.python_version()}.\n"
    )
    headings = _SOAK_HEADINGS if options.soak else _HEADINGS
    print(f"| {headings} |", "|---" + "|--:" * headings.count("|") + "|", sep="\n")
    try:
        for store in options.stores:
            with tempfile.TemporaryDirectory(prefix="bench-") as folder, ExitStack() as stack:
                repository = _filled(Path(folder), environment, store, stack)
                lines = _soak(repository) if options.soak else _compare(repository, options.rounds, options.seconds)
                for line in lines:
                    print(f"| {store} | {line} |", flush=True)
    except LabError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


def _filled(folder: Path, environment: Path, store: str, stack: ExitStack) -> Repository:
    online: dict[str, Any]
    if store == "redis":
        online = {"type": store, "connection_string": stack.enter_context(databases.redis(folder))}
    else:
        online = databases.postgres_store(stack.enter_context(databases.postgres(folder)))
    repository = Repository(folder / "repository", environment, online_store=online)
    repository.run(_DEFINITIONS)
    return repository


def _serve(repository: Repository, way: str, stack: ExitStack) -> Server:
    port = free_port()
    process: subprocess.Popen[bytes] = stack.enter_context(
        repository.serving([*_WAYS[way], "feast", "serve", "-p", str(port)], port)
    )
    at_rate(port, _questions(1, 50, 1), 1, Tally())
    return Server(port, process.pid)


def _questions(entities: int, features: int, count: int) -> list[bytes]:
    keys = (random.sample(range(_ENTITIES), entities) for _ in range(count))
    return [json.dumps({"feature_service": f"of_{features}", "entities": {"id": it}}).encode() for it in keys]


def _compare(repository: Repository, rounds: int, seconds: float) -> Iterator[str]:
    starts: dict[str, list[float]] = {way: [] for way in _WAYS}
    for way in [*_WAYS] * rounds:
        with ExitStack() as stack:
            starts[way].append(_serve(repository, way, stack).cpu_seconds())
    theirs, ours = map(statistics.median, starts.values())
    yield f"a start | | | {1000 * theirs:,.0f} | {1000 * ours:,.0f} | {ours / theirs:.2f} | | | |"
    with ExitStack() as stack:
        servers = {way: _serve(repository, way, stack) for way in _WAYS}
        for entities, features, rate in _CASES:
            tallies, spent = {way: Tally() for way in _WAYS}, dict.fromkeys(_WAYS, 0.0)
            for way, server in [*servers.items()] * rounds:
                before = server.cpu_seconds()
                at_rate(server.port, _questions(entities, features, round(rate * seconds)), rate, tallies[way])
                spent[way] += server.cpu_seconds() - before
            if failures := {way: it.failures for way, it in tallies.items() if it.failures}:
                print(f"bench: failed requests: {failures}", file=sys.stderr)
            theirs, ours = (1000 * spent[way] / len(tallies[way].latencies) for way in _WAYS)
            times = (" | ".join(f"{it.percentile(share):.1f}" for it in tallies.values()) for share in (0.5, 0.99))
            costs = f"{theirs:.1f} | {ours:.1f} | {ours / theirs:.2f}"
            yield " | ".join([f"{entities} | {features} | {rate}", costs, *times])


def _soak(repository: Repository) -> Iterator[str]:
    with ExitStack() as stack:
        server, tally = _serve(repository, OURS, stack), Tally()
        processes = family(server.pid)
        for _ in range(10):
            at_rate(server.port, _questions(1, 50, _SOAK // 10), None, tally)
            new = len(set(family(server.pid)) - set(processes))
            yield f"{len(tally.latencies):,} | {tally.failures} | {server.mebibytes():.1f} | {new}"


if __name__ == "__main__":
    sys.exit(main())
