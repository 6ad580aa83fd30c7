"""Store the values that are pushed to the online server as they were sent, and where a read finds them.

The faults, in Feast 0.58 to 0.69:
- A column of integers with a null among them is turned into floats. That rounds those over 2**53, and loses all times.
- A row of a view that has no entity is stored under another key than the one that is read.
"""

from __future__ import annotations

from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import pandas
import pyarrow
from feast import FeatureStore, ValueType, feature_server
from feast.feature_view import DUMMY_ENTITY_ID, DUMMY_ENTITY_VAL
from feast.protos.feast.types.Value_pb2 import Value
from feast.type_map import python_values_to_proto_values

from . import Function, feast_version
from .corrections import around, correction

_CONVERT = ("feast.infra.passthrough_provider", "_convert_arrow_to_proto")


def keep_integers(_store: Any) -> None:
    @around(FeatureStore, "_transform_on_demand_feature_view_df")
    def transform(original: Function, store: Any, view: Any, frame: Any) -> Any:
        """Users' functions get a null as NaN, as they do from Feast."""
        return original(store, view, frame.astype({name: float for name, it in frame.dtypes.items() if it == "Int64"}))

    if feast_version() < (0, 69):
        around(*_CONVERT)(_convert_integers_anew)
    feature_server.pd = SimpleNamespace(**vars(pandas) | {"DataFrame": _frame})


def _frame(columns: dict[str, Any]) -> Any:
    frame = pandas.DataFrame(columns)
    for name in [name for name, column in frame.items() if column.dtype == float and column.hasnans]:
        sent = pandas.Series(columns[name], frame.index, dtype=object)
        if pandas.api.types.infer_dtype(sent) == "integer":
            with suppress(OverflowError, TypeError):  # Only a float can hold it.
                frame[name] = sent.astype("Int64")
    return frame


def _convert_integers_anew(original: Function, table: Any, view: Any, keys: Any) -> Any:
    """These versions make floats of them a second time, on the way from Arrow to rows."""
    rows = original(table, view, keys)
    for feature in view.features:
        column = table[feature.name] if feature.name in table.column_names else None
        if column is not None and column.null_count and pyarrow.types.is_integer(column.type):
            values = iter(python_values_to_proto_values(column.drop_null().to_pylist(), feature.dtype.to_value_type()))
            for (_key, row, *_times), is_valid in zip(rows, column.is_valid().to_pylist(), strict=True):
                row[feature.name] = next(values) if is_valid else Value()
    return rows


@correction(*_CONVERT)
def key_without_entity(original: Function, table: Any, view: Any, keys: Any) -> Any:
    """Put back the key that Feast gives such a view, and hides from its own writing."""
    if not keys and not view.entities:
        keys = {DUMMY_ENTITY_ID: ValueType.STRING}
        if DUMMY_ENTITY_ID not in table.column_names:
            table = table.append_column(DUMMY_ENTITY_ID, pyarrow.array([DUMMY_ENTITY_VAL] * table.num_rows))
    return original(table, view, keys)
