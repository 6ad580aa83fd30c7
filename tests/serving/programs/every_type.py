"""Apply views with every type of value, and store seeded rows. Print the features, and how many types there are.

Rows are written as protobufs, so that each kind of value that the protocol has can be met. The views that are applied
last have no rows, and are for what plain Feast gets wrong.
"""

import json
import random
import sys
from datetime import UTC, datetime, timedelta

import pandas
from feast import (
    Entity,
    FeatureService,
    FeatureStore,
    FeatureView,
    Field,
    FileSource,
    PushSource,
    RequestSource,
    ValueType,
)
from feast.on_demand_feature_view import on_demand_feature_view
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import Value
from feast.types import Float64, Int64, String, UnixTimestamp

chance = random.Random(int(sys.argv[1]))
SCALARS = {
    "int": lambda: chance.choice([0, -1, 2**31 - 1, chance.randrange(10**9)]),
    "float": lambda: chance.choice([0.0, -0.0, 0.1, 1e30, chance.random()]),
    "bool": lambda: chance.random() < 0.5,
    "str": lambda: chance.choice(["", 'ü "😀"\n', "null"]),
    "bytes": lambda: chance.randbytes(chance.randrange(4)),
}


def fill(message, field, depth=0):
    """Give one field of a message a random value."""
    target = getattr(message, field.name)
    is_repeated = hasattr(target, "extend")
    if not field.message_type:
        make = SCALARS[type(field.default_value if not is_repeated else SAMPLES[field.type]).__name__]
        make = (lambda: 0) if field.enum_type else make
        target.extend(make() for _ in range(chance.randrange(3))) if is_repeated else setattr(
            message, field.name, make()
        )
    elif field.message_type.GetOptions().map_entry:
        target["key"].CopyFrom(value(chance.choice(KINDS[:7]), depth + 1))
    else:
        for inner in [target.add() for _ in range(chance.randrange(3))] if is_repeated else [target]:
            inner.SetInParent()
            if inner.DESCRIPTOR is Value.DESCRIPTOR:
                inner.CopyFrom(value(chance.choice(KINDS[:7]), depth + 1))
            elif inner.DESCRIPTOR.name == "ZonedTimestamp":
                inner.unix_timestamp, inner.zone = 1_700_000_000, "Asia/Tokyo"
            elif not any(it.containing_oneof for it in inner.DESCRIPTOR.fields):
                for its in inner.DESCRIPTOR.fields:
                    fill(inner, its, depth + 1)


def value(kind, depth=0):
    message = Value()
    if depth or chance.random() > 0.15:
        fill(message, kind, depth)
    return message


SAMPLES = {1: 0.0, 2: 0.0, 3: 0, 5: 0, 8: False, 9: "", 12: b""}
KINDS = list(Value.DESCRIPTOR.fields)

user = Entity(name="user", join_keys=["user_id"], value_type=ValueType.INT64)
shop = Entity(name="shop", join_keys=["shop_id"], value_type=ValueType.STRING)
source = FileSource(name="rows", path="rows.parquet", timestamp_field="at")
KEYS = {"user": Field(name="user_id", dtype=Int64), "shop": Field(name="shop_id", dtype=String)}


def view(name, entities, columns, **settings):
    schema = [*(KEYS[it.name] for it in entities), *(Field(name=it, dtype=Float64) for it in columns)]
    return FeatureView(name=name, entities=entities, schema=schema, source=source, **settings)


numbers = view("numbers", [user], "abcdef", ttl=timedelta(days=1))
views = [
    numbers,
    view("kinds", [user], [it.name for it in KINDS]),
    view("pairs", [user, shop], "ghi", ttl=timedelta(hours=1)),
    view("everyone", [], "jk"),
    view("odd", [user], ["nan", "inf"]),
]
given = RequestSource(name="given", schema=[Field(name="factor", dtype=Int64)])


@on_demand_feature_view(sources=[numbers[["a", "b"]], given], schema=[Field(name="scaled", dtype=Float64)])
def in_pandas(rows: pandas.DataFrame) -> pandas.DataFrame:
    assert (rows["factor"] != 13).all(), "the repository's own assert"
    return pandas.DataFrame({"scaled": rows["a"].astype(float).fillna(0) * rows["factor"]})


@on_demand_feature_view(sources=[numbers], schema=[Field(name="total", dtype=Float64)], mode="python")
def in_python(rows: dict[str, list]) -> dict[str, list]:
    return {"total": [float((c or 0) + (d or 0)) for c, d in zip(rows["c"], rows["d"], strict=True)]}


friend = numbers.with_name("friend").with_join_key_map({"user_id": "friend_id"})
services = [
    FeatureService(name="mixed", features=[numbers[["f", "a"]], views[2], in_python, in_pandas]),
    FeatureService(name="aliased", features=[numbers.with_name("own"), friend]),
]
store = FeatureStore(".")
store.apply([user, shop, *views, in_pandas, in_python, *services])

for it in views:
    rows = []
    for user_id, shop_id in (
        [(u, s) for u in range(8) for s in "xy"[: len(it.entities)]] if it.name != "everyone" else [(0, "")]
    ):
        parts = {
            "user_id": Value(int64_val=user_id),
            "shop_id": Value(string_val=shop_id),
            "__dummy_id": Value(string_val=""),
        }
        names = ["__dummy_id"] if it.name == "everyone" else ["user_id", "shop_id"][: len(it.entities)]
        values = {
            name.name: Value(double_val=chance.random()) if chance.random() > 0.2 else Value() for name in it.features
        }
        if it.name == "kinds":
            values = {kind.name: value(kind) for kind in KINDS}
        elif it.name == "odd":
            values = {name: Value(double_val=float(name)) for name in values}
        elif chance.random() < 0.2:
            del values[it.features[0].name]
        age = timedelta(days=chance.choice([0, 0, 2, 9000]), microseconds=chance.choice([0, 1000, 123456]))
        moment = datetime.now(UTC).replace(microsecond=0) - age
        rows.append((EntityKey(join_keys=names, entity_values=[parts[name] for name in names]), values, moment, None))
    store._get_provider().online_write_batch(store.config, it, rows, None)


def pushed(name, entities, **columns):
    schema = [*(KEYS[it.name] for it in entities), *(Field(name=key, dtype=it) for key, it in columns.items())]
    return FeatureView(name=name, entities=entities, schema=schema, source=PushSource(name=name, batch_source=source))


def made(name, sources, **settings):
    return on_demand_feature_view(sources=sources, schema=[Field(name=name, dtype=Float64)], **settings)


clicks, orders = pushed("clicks", [user], count=Int64), pushed("orders", [user], count=Int64)


@made("rate", [clicks, orders])
def from_both(rows: pandas.DataFrame) -> pandas.DataFrame:
    return pandas.DataFrame({"rate": rows["orders__count"] / rows["clicks__count"]})


@made("count", [orders], mode="python")
def halved(rows: dict[str, list]) -> dict[str, list]:
    return {"count": [it // 2 if it and it % 2 == 0 else it / 2 for it in rows["count"]]}


@made("twice", [orders], mode="python", singleton=True)
def by_row(row: dict) -> dict:
    return {"twice": row["count"] * 2.0}


friends = clicks.with_name("friends").with_join_key_map({"user_id": "friend_id"})
store.apply(
    [
        *(clicks, orders, from_both, halved, by_row),
        pushed("latest", [user], order_id=Int64, paid=UnixTimestamp),
        pushed("totals", [], sold=Int64),
        FeatureService(name="with_friends", features=[clicks, friends]),
    ]
)

print(json.dumps({it.name: [field.name for field in it.features] for it in (*views, in_pandas, in_python)}))
