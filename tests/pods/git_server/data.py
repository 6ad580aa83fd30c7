"""Writes the feature repository's data: one driver's rates in January, and others in February."""

from datetime import UTC, datetime

import pyarrow
import pyarrow.parquet

columns = {
    "driver_id": [1001, 1001],
    "conv_rate": pyarrow.array([0.25, 0.75], pyarrow.float32()),
    "acc_rate": pyarrow.array([0.125, 0.5], pyarrow.float32()),
    "event_timestamp": [datetime(2025, month, 15, tzinfo=UTC) for month in (1, 2)],
}
pyarrow.parquet.write_table(pyarrow.table(columns), "/repos/drivers.parquet")
