"""Measures plain `feast materialize`, and beside it the same command under the launcher."""

from __future__ import annotations

import argparse
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from lab import cache, databases
from lab.errors import LabError
from lab.feast_servers import LAUNCHER, Repository, family
from lab.memory import cgroup
from lab.processes import tail

_PAIRS = [f"{offline}:{online}" for offline in ("duckdb", "postgres") for online in ("redis", "postgres")]
_PARTS = ["compare", "hourly", "large"]
_MEBIBYTE = 2**20
_DAYS = 3
_HEADINGS = "From | Into | Entities | Run | Wall, s | Peak, MiB | Result | Goal"

# The rows come in the order of their days. Each value follows from its entity, day and column, so any can be checked.
_COMMON = f"""
import sys
from datetime import datetime, timedelta
import numpy
from feast import FeatureStore

store, count, start = FeatureStore("."), int(sys.argv[1]), datetime.fromisoformat(sys.argv[2])
DAYS, NAMES = {_DAYS}, [f"f_{{it}}" for it in range(20)]

def values(ids, day, column):
    numbers = (ids * 7919 + day * 104729 + column * 1299709) % 1000003
    return numbers / 8 if column % 2 else numbers
"""
_DEFINITIONS = """
import io, psycopg, pyarrow, pyarrow.csv, pyarrow.parquet
from feast import Entity, FeatureView, Field, FileSource, ValueType
from feast.data_format import ParquetFormat
from feast.infra.offline_stores.contrib.postgres_offline_store.postgres_source import PostgreSQLSource
from feast.types import Float64, Int64

def rows(day, random):
    ids, offsets = random.permutation(count), numpy.sort(random.integers(86400 * 10**6, size=count))
    times = pyarrow.array(int(start.timestamp() + day * 86400) * 10**6 + offsets, pyarrow.timestamp("us", "UTC"))
    return pyarrow.table({"id": ids, "at": times, **{it: values(ids, day, n) for n, it in enumerate(NAMES)}})

table = pyarrow.concat_tables(rows(it, numpy.random.default_rng(it)) for it in range(DAYS))
offline = store.config.offline_store
if offline.type == "duckdb":
    pyarrow.parquet.write_table(table, "rows.parquet", row_group_size=100_000)
    source = FileSource(name="rows", path="rows.parquet", file_format=ParquetFormat(), timestamp_field="at")
else:
    with psycopg.connect(host=offline.host, port=offline.port, user=offline.user, dbname=offline.database) as database:
        columns = ", ".join(f"{it} {'float8' if n % 2 else 'bigint'}" for n, it in enumerate(NAMES))
        database.execute(f"CREATE TABLE rows (id bigint, at timestamptz, {columns})")
        with database.cursor().copy("COPY rows FROM STDIN (FORMAT csv)") as copy:
            for batch in table.to_batches(50_000):
                pyarrow.csv.write_csv(batch, text := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=False))
                copy.write(text.getvalue())
        database.execute("CREATE INDEX ON rows (at); ANALYZE rows")
    source = PostgreSQLSource(name="rows", table="rows", timestamp_field="at")
entity = Entity(name="id", value_type=ValueType.INT64)
schema = [Field(name=it, dtype=Float64 if n % 2 else Int64) for n, it in enumerate([*NAMES, "id"])]
store.apply([entity, FeatureView(name="rows", entities=[entity], source=source, schema=schema, ttl=timedelta(days=9))])
"""
_CHECK = """
ids = numpy.unique([0, count - 1, *numpy.random.default_rng().integers(count, size=500)])
served = store.get_online_features([f"rows:{it}" for it in NAMES], {"id": ids.tolist()}).to_dict()
if wrong := [it for n, it in enumerate(NAMES) if served[it] != values(ids, DAYS - 1, n).tolist()]:
    sys.exit(f"wrong values are served for {wrong}")
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


def _summed_pss(pid: int) -> int:
    total = 0
    for member in family(pid):
        with suppress(OSError):  # It may have ended.
            lines = Path(f"/proc/{member}/smaps_rollup").read_text().splitlines()
            total += sum(int(line.split()[1]) for line in lines if line.startswith(("Pss_Anon:", "Pss_Shmem:")))
    return 1024 * total


@dataclass(frozen=True)
class Project:
    """A project of one view, with rows from `start` on."""

    repository: Repository
    entities: int
    start: datetime

    @property
    def end(self) -> datetime:
        return self.start + timedelta(days=_DAYS)

    def python(self, program: str) -> None:
        self.repository.run(_COMMON + program, str(self.entities), self.start.isoformat())

    def materialize(self, launcher: Sequence[str], limit: int | None = None) -> Cost:
        cost = self.measure([*launcher, "feast", "materialize", self.start.isoformat(), self.end.isoformat()], limit)
        self.python(_CHECK)
        return cost

    def measure(self, command: Sequence[str], limit: int | None = None) -> Cost:
        """Run a command, and sample the memory of all its processes."""
        folder, peak = self.repository.folder, 0
        with cgroup() as group, (folder / "run.log").open("wb") as log:
            if limit:
                if not group:
                    raise LabError("a limit needs a memory cgroup; run as root, or leave out the part `large`")
                group.limit(limit)
            began, words = time.monotonic(), group.within(command) if group else command
            with subprocess.Popen(words, cwd=folder, env=self.repository.env, stdout=log, stderr=log) as process:
                while process.poll() is None:
                    peak = max(peak, group.used() if group else _summed_pss(process.pid))
                    time.sleep(0.01 if group else 0.1)
            seconds = time.monotonic() - began
        if process.returncode:
            raise LabError(f"`{' '.join(command)}` exited with status {process.returncode}. {tail(folder / 'run.log')}")
        return Cost(seconds, peak / _MEBIBYTE)


@contextmanager
def _project(environment: Path, pair: str, entities: int) -> Iterator[Project]:
    """Yield a project with new databases, and so with an empty online store."""
    offline, online = pair.split(":")
    with tempfile.TemporaryDirectory(prefix="bench-") as name, ExitStack() as stack:
        folder = Path(name)
        stores: dict[str, object] = {"duckdb": {"type": "duckdb"}}
        if "postgres" in (offline, online):
            stores["postgres"] = databases.postgres_store(stack.enter_context(databases.postgres(folder)))
        if online == "redis":
            stores["redis"] = {"type": "redis", "connection_string": stack.enter_context(databases.redis(folder))}
        settings = {"offline_store": stores[offline], "online_store": stores[online]}
        start = datetime.now(UTC).replace(microsecond=0) - timedelta(days=_DAYS, hours=1)
        project = Project(Repository(folder / "repository", environment, None, **settings), entities, start)
        project.python(_DEFINITIONS)
        yield project


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench.materializing", description=__doc__)
    parser.add_argument("--feast", default="feast", help="the environment under .cache, such as feast-previous")
    parser.add_argument("--pairs", nargs="+", choices=_PAIRS, default=_PAIRS, help="offline and online stores")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--entities", type=int, default=100_000)
    parser.add_argument("--large", type=int, help="the entities of the part `large`; by default ten times as many")
    parser.add_argument("--limit", type=int, default=1024, metavar="MIB", help="the memory limit of that part")
    parser.add_argument("--rounds", type=int, default=3, help="how often each command of the part `hourly` runs")
    options = parser.parse_args()
    environment = cache.CHECKOUT / ".cache" / options.feast
    version = next(environment.glob("lib/*/site-packages/feast-*.dist-info")).stem.removeprefix("feast-")
    with cgroup() as group:
        gauge = "counted by a cgroup of their own" if group else "as their summed PSS"
    print(
        f"Measured on {len(os.sched_getaffinity(0))} cores ({platform.machine()}, load {os.getloadavg()[0]:.1f} at the "
        f"start) with Feast {version} and Python {platform.python_version()}. Memory is the anonymous and shared "
        f"memory of all of a run's processes, {gauge}.\n"
    )
    print(f"| {_HEADINGS} |", "|---|---|--:|---|--:|--:|---|---|", sep="\n")
    try:
        for pair in options.pairs:
            for line in _lines(environment, pair, options):
                print(f"| {pair.replace(':', ' | ')} | {line} |", flush=True)
    except LabError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


def _lines(environment: Path, pair: str, options: argparse.Namespace) -> Iterator[str]:
    entities, result, goal = options.entities, "", ""
    if "compare" in options.parts:
        with _project(environment, pair, entities) as project:
            theirs = project.materialize([])
        yield _line(entities, "plain Feast", theirs)
    with _project(environment, pair, entities) as project:
        ours = project.materialize(LAUNCHER)
        if "compare" in options.parts:
            memory, speed = ours.mebibytes / theirs.mebibytes, theirs.seconds / ours.seconds
            result, goal = f"{memory:.2f} of the memory, {speed:.2f} times the speed", "at most 0.25, at least 1.5"
        yield _line(entities, "ours", ours, result, goal)
        if "hourly" in options.parts:
            yield from _hourly(project, options.rounds)
    if "large" in options.parts:
        with _project(environment, pair, options.large or 10 * entities) as project:
            large = project.materialize(LAUNCHER, options.limit * _MEBIBYTE)
        result = f"{large.seconds / ours.seconds:.1f} times the time"
        goal = f"at most {1.1 * project.entities / entities:.3g}"
        yield _line(project.entities, f"ours, under {options.limit:,} MiB", large, result, goal)


def _hourly(project: Project, rounds: int) -> Iterator[str]:
    """Compare runs that find nothing new with a command that only starts Feast. Each figure is a median."""
    listing, costs = ["feast", "feature-views", "list"], []
    for hour in range(1, rounds + 1):
        hourly = [*LAUNCHER, "feast", "materialize-incremental", (project.end + timedelta(hours=hour)).isoformat()]
        costs.append([project.measure(it) for it in (listing, [*LAUNCHER, *listing], hourly)])
    project.python(_CHECK)
    plain, launched, ours = map(_median, zip(*costs, strict=True))
    yield _line(project.entities, "a start of plain Feast", plain)
    yield _line(project.entities, "a start under the launcher", launched)
    result = f"{ours.seconds / plain.seconds:.2f} and {ours.seconds / launched.seconds:.2f} times those"
    yield _line(project.entities, "ours, hourly with nothing new", ours, result, "little more than a start")


def _median(costs: Sequence[Cost]) -> Cost:
    return Cost(statistics.median(it.seconds for it in costs), statistics.median(it.mebibytes for it in costs))


def _line(entities: int, run: str, cost: Cost, result: str = "", goal: str = "") -> str:
    return f"{entities:,} | {run} | {cost.seconds:.1f} | {cost.mebibytes:,.0f} | {result} | {goal}"


if __name__ == "__main__":
    sys.exit(main())
