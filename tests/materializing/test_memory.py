"""The command as a pod starts it, under a real memory limit."""

import json
import subprocess
from datetime import UTC, datetime

import pytest

from lab.feast_servers import LAUNCHER
from lab.memory import cgroup
from tests.materializing.projects import View
from tests.support.paths import ROOT

START = datetime(2025, 1, 1, tzinfo=UTC)
# A small file, which takes 960 MB to hold.
GROW = """
import numpy, pyarrow, pyarrow.parquet as parquet
rows = parquet.read_table("large.parquet").take(numpy.zeros(10**6, int))
with parquet.ParquetWriter("large.parquet", rows.schema) as file:
    for _each in range(40):
        file.write_table(rows)
"""


@pytest.mark.parametrize("offline", ["dask", "duckdb"])
def test_a_view_that_is_too_large_streams_or_else_fails_alone_before_the_kernel_kills_anything(new, offline):
    rows = [{"id": 1, "serial": 7, "at": START}]
    project = new(offline=offline).add((View("large"), rows), (View("small"), rows))
    project.python(GROW)
    feast = [*LAUNCHER, ROOT / ".cache/feast/bin/feast", "materialize", "2025-01-01", "2025-02-01"]

    with cgroup() as group:
        if not group:
            pytest.skip("this account cannot make a memory cgroup")
        group.limit(600 << 20)
        done = subprocess.run(
            group.within([*feast, "-v", "large", "-v", "small"]), cwd=project.folder, capture_output=True, text=True
        )

    assert "feast-materialized: " in done.stdout, done
    large, small = json.loads(done.stdout.rpartition("feast-materialized: ")[2])["views"]
    full = "it ran out of memory in its container, whose limit is 600 MiB; raise resources.limits.memory"
    assert (done.returncode, large["error"]) == ((1, full) if offline == "dask" else (0, ""))
    assert (small["outcome"], list(project.stored()["small"])) == ("loaded", [(1,)])
