"""Adds two views to the checkout: one with many rows, and one whose small file is 2 GB once it is read."""

from datetime import UTC, datetime
from pathlib import Path

import pyarrow
import pyarrow.parquet

REPOSITORY = Path("/repos/clone/feature_repo")
VIEW = """
{0} = FeatureView(
    name="{0}",
    entities=[driver],
    schema=[Field(name="value", dtype={1})],
    source=FileSource(name="{0}", path="{0}.parquet", timestamp_field="event_timestamp"),
)
"""


def add(name, type_, values):
    times = [datetime(2025, 1, 15, tzinfo=UTC)] * len(values)
    table = pyarrow.table({"driver_id": range(len(values)), "value": values, "event_timestamp": times})
    pyarrow.parquet.write_table(table, REPOSITORY / f"{name}.parquet", store_schema=False)
    with (REPOSITORY / "features.py").open("a") as file:
        file.write(f"from feast.types import {type_}\n{VIEW.format(name, type_)}")


add("many", "Int64", pyarrow.array(range(0, 120_000, 2)))
add("wide", "String", pyarrow.DictionaryArray.from_arrays([0] * 20_000, ["x" * 100_000]))
