"""Turn a batch into Feast's rows, and write them. This runs in the workers, which may be on other machines."""

from __future__ import annotations

import os
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from feast import utils
from feast.feature_view import DUMMY_ENTITY_ID, DUMMY_ENTITY_VAL
from feast.infra.provider import get_provider
from feast.protos.feast.types.Value_pb2 import Value

from feast_stores.online_stores import Online, open_online
from feast_stores.rows import Row, in_utc
from feast_stores.views import FUNCTIONS

from .planning import batch_rows

SAMPLE = 4
"""How many rows of a batch are returned, so that they can be read back."""

# The columns that need none of Feast's checks and conversions, which take most of its time: by the feature's type,
# the field of a value and the Arrow types that fit it.
_DIRECT = {
    "DOUBLE": ("double_val", pa.types.is_float64),
    "FLOAT": ("float_val", pa.types.is_floating),
    "INT64": ("int64_val", pa.types.is_integer),
    "INT32": ("int32_val", pa.types.is_integer),
    "BOOL": ("bool_val", pa.types.is_boolean),
    "STRING": ("string_val", lambda it: pa.types.is_string(it) or pa.types.is_large_string(it)),
    **dict.fromkeys(
        ("BYTES", "PDF_BYTES", "IMAGE_BYTES"),
        ("bytes_val", lambda it: pa.types.is_binary(it) or pa.types.is_large_binary(it)),
    ),
}
# Feast takes some whole numbers for these types only if a null is among them, and a batch may have none.
_FROM_WHOLE = {
    "DOUBLE": pa.float64(),
    "BOOL": pa.bool_(),
    **dict.fromkeys(("DOUBLE_LIST", "FLOAT_LIST"), pa.list_(pa.float64())),
}


@dataclass
class Written:
    rows: int = 0
    newest: datetime | None = None
    sample: list[Row] = field(default_factory=list)
    """A few rows of the first batch and of the last. Of a trial, all that were asked for."""


@dataclass(frozen=True)
class Writer:
    """Writes the batches of one view. It can be pickled, and opens one connection in each process."""

    config: bytes
    view: tuple[Any, bytes, int | None]
    added: tuple[str, ...]
    """The columns that the stored rows lack."""
    asked: frozenset[bytes] | None
    """For a trial, which writes nothing: the entities whose rows are returned."""
    renews_from: datetime
    """The event time from which stored rows live longer for it. Feast would not load those of a lookback again."""

    @classmethod
    def of(
        cls, config: Any, view: Any, added: tuple[str, ...], asked: frozenset[bytes] | None, renews_from: datetime
    ) -> Writer:
        """Workers get the view without its functions, whose modules they may lack."""
        entry = changed(view, materialization_intervals=[]).to_proto()
        for found, _value in entry.spec.ListFields():
            if found.name in FUNCTIONS:
                entry.spec.ClearField(found.name)
        version = getattr(view.projection, "version_tag", None)
        return cls(pickle.dumps(config), (type(view), entry.SerializeToString(), version), added, asked, renews_from)

    def __call__(self, table: Any) -> Written:
        return self.write(view := view_from(*self.view), rows_of(table, view))

    def write_block(self, table: Any) -> list[Written]:
        """Write a block of a cluster's data, which has any size."""
        rows = batch_rows(len(view_from(*self.view).features), None)
        return [self(pa.Table.from_batches([it])) for it in pa.table(table).to_batches(rows)]

    def write(self, view: Any, rows: Sequence[Row]) -> Written:
        if self.asked is None:
            try:
                _online(self.config, os.getpid()).put(view, rows, self.added, self.renews_from)
            except Exception:
                _online.cache_clear()  # The next try connects anew.
                raise
        sample = list(rows[:SAMPLE]) if self.asked is None else [it for it in rows if it.id in self.asked]
        return Written(len(rows), in_utc(max(it.time for it in rows)) if rows else None, sample)


@lru_cache(maxsize=4)
def _online(config: bytes, _process: int) -> Online:
    return open_online(get_provider(pickle.loads(config)))


@lru_cache(maxsize=4)
def view_from(kind: Any, message: bytes, version: int | None) -> Any:
    view = kind.from_proto(kind.proto_class.fget(None).FromString(message))
    if version is not None:
        view.projection.version_tag = version
    return view


def changed(view: Any, **attributes: Any) -> Any:
    """Return a copy of a view with other attributes. Feast's own copy leaves some out."""
    copy = object.__new__(type(view))
    vars(copy).update(vars(view) | attributes)
    return copy


def rows_of(table: Any, view: Any) -> list[Row]:
    """Return the rows that Feast makes of a table."""
    if not table.num_rows:
        return []
    keys = {it.name: it.dtype.to_value_type() for it in view.entity_columns}
    if DUMMY_ENTITY_ID in keys and DUMMY_ENTITY_ID not in table.column_names:
        table = table.append_column(DUMMY_ENTITY_ID, pa.array([DUMMY_ENTITY_VAL] * table.num_rows))
    direct = {}
    for feature in [it for it in view.features if it.name in table.column_names]:
        kind, given = feature.dtype.to_value_type().name, table[feature.name].type
        element = getattr(given, "value_type", pa.null()) if kind.endswith("_LIST") else given
        if kind in _FROM_WHOLE and pa.types.is_integer(element):
            cast = table[feature.name].cast(_FROM_WHOLE[kind], safe=False)
            table = table.drop_columns([feature.name]).append_column(feature.name, cast)
        name, fits = _DIRECT.get(kind, ("", None))
        if fits and fits(table[feature.name].type):
            column = table[feature.name]
            if pa.types.is_floating(column.type):  # NaN is null to Feast.
                column = pc.if_else(pc.is_nan(column), None, column)
            direct[feature.name] = [Value(**{name: it}) for it in column.to_pylist()]
    # Feast makes no row of a view with no feature.
    others = [it for it in view.features if it.name not in direct] or view.features[:1]
    made = utils._convert_arrow_to_proto(table.combine_chunks(), changed(view, features=others), keys)
    rows = [Row(key, values, time, None if created is pd.NaT else created) for key, values, time, created in made]
    for row, values in zip(rows, zip(*direct.values(), strict=True), strict=bool(direct)):
        row.values.update(zip(direct, values, strict=True))
    return rows
