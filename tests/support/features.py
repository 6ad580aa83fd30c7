"""Feature repositories for the tests of releases, as text. All read the data of git_server/data.py."""

from tests.support.paths import ROOT

DATA = (ROOT / "tests" / "pods" / "git_server" / "data.py").read_text()

_HEAD = """
import math
from feast import Entity, FeatureService, FeatureView, Field, FileSource, ValueType
from feast.on_demand_feature_view import on_demand_feature_view
from feast.types import Float32, Float64

driver = Entity(name="driver", join_keys=["driver_id"], value_type=ValueType.INT64)
source = FileSource(name="drivers", path="drivers.parquet", timestamp_field="event_timestamp")
"""


def view(name="driver_hourly_stats", *columns, more=""):
    schema = ", ".join(f'Field(name="{column}", dtype=Float32)' for column in columns or ["conv_rate"])
    return f'{name} = FeatureView(name="{name}", entities=[driver], schema=[{schema}], source=source, {more})\n'


def function(value):
    """An on-demand view whose one feature is that expression of `rate`."""
    return f"""
@on_demand_feature_view(sources=[driver_hourly_stats], schema=[Field(name="score", dtype=Float64)], mode="python")
def scored(inputs):
    return {{"score": [float({value}) for rate in inputs["conv_rate"]]}}
"""


def helper(name, factor):
    """The text of the module `bands`."""
    return f"def {name}(rate):\n    return rate * {factor}\n"


def helped(name):
    """An on-demand view that imports that helper as it runs."""
    return function(f"{name}(rate)").replace("    return", f"    from bands import {name}\n    return")


def features(*parts):
    return _HEAD + "".join(parts)


def check(*names, **more):
    return {"features": list(names), "entities": {"driver_id": [1001]}, **more}
