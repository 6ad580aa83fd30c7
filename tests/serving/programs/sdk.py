"""Use every server through Feast's SDK: read history, and then apply two entities. Print what came of each."""

import json
from datetime import UTC, datetime

import pandas
from feast import Entity, FeatureStore, ValueType

store = FeatureStore(".")
rows = pandas.DataFrame({"driver_id": [1001], "event_timestamp": [datetime.now(UTC)], "a label": [1]})
history = store.get_historical_features(rows, ["driver_hourly_stats:conv_rate"]).to_df()["conv_rate"].tolist()
try:
    store.apply([Entity(name=name, value_type=ValueType.INT64) for name in ("one", "two")])
    applied = sorted(it.name for it in store.list_entities())
except PermissionError:
    applied = "refused"
print(json.dumps([history, applied]))
