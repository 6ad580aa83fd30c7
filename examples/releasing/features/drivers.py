"""Statistics of drivers. The source's rows are in its query, so it needs no table."""

from feast import Entity, FeatureView, Field, ValueType
from feast.infra.offline_stores.contrib.postgres_offline_store.postgres_source import PostgreSQLSource
from feast.types import Float64

driver = Entity(name="driver", join_keys=["driver_id"], value_type=ValueType.INT64)

rates = PostgreSQLSource(
    name="rates",
    query="SELECT 1001::int8 AS driver_id, 0.75::float8 AS conv_rate, 0.5::float8 AS acc_rate, "
    "'2025-02-15'::timestamptz AS measured",
    timestamp_field="measured",
)

driver_hourly_stats = FeatureView(
    name="driver_hourly_stats",
    entities=[driver],
    source=rates,
    schema=[Field(name="conv_rate", dtype=Float64)],
)
