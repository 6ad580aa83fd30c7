"""A project with two sources of drivers' rates, and what each definition of a view must serve from them."""

from dataclasses import dataclass

DRIVERS = [1, 2, 3]
SOURCES = {
    "a": {1: {"rate": 0.1, "acc": 0.3}, 2: {"rate": 0.2, "acc": 0.4}},
    "b": {1: {"rate": 5.0, "acc": 7.0}, 3: {"rate": 6.0, "acc": 8.0}},
}
"""By source and driver, the newest values. Those of `b` are of a later day, and each driver has older ones too."""

_WRITE = """
import pandas as pd
for month, (name, drivers) in enumerate({sources}.items(), 2):
    at = pd.Timestamp(2025, month, 15, tz="UTC")
    rows = [{{"driver_id": key, **values, "at": at}} for key, values in drivers.items()]
    older = [row | {{"rate": -1.0, "acc": -1.0, "at": pd.Timestamp(2025, 1, 15, tz="UTC")}} for row in rows]
    pd.DataFrame(rows + older).to_parquet(f"{{name}}.parquet")
"""
_SOURCE = """
def rates(name):
    return FileSource(name=name, path=f"{name}.parquet", timestamp_field="at")
"""
_READ = """
def served(view):
    columns = sorted(it.name for it in view.features)
    found = store.get_online_features([f"{{view.name}}:{{it}}" for it in columns], {{"driver_id": {drivers}}}).to_dict()
    return {{it: found[it] for it in columns}}
print(json.dumps({{it.name: served(it) for it in store.list_all_feature_views()}}))
"""
# In Redis, Feast's own teardown would also take the keys of a project whose name ends in this one's.
_LOSE = """
if store.config.online_store.type == "redis":
    client = store._get_provider().online_store._get_client(store.config.online_store)
    client.delete("none", *{*client.keys(f"*{store.project}")} - {*client.keys(f"*pre{store.project}")})
else:
    store._get_provider().teardown_infra(store.project, store.list_feature_views(), [])
print(0)
"""


@dataclass(frozen=True)
class View:
    source: str = "a"
    columns: tuple = ("rate",)

    def values(self):
        rows = SOURCES[self.source]
        return {column: [rows.get(key, {}).get(column) for key in DRIVERS] for column in self.columns}


def with_rates(project):
    assert not project.run(project.folder, _WRITE.format(sources=SOURCES))
    return project


def defining(**views):
    """Return the text that defines those views. Naming the key in the schema spares Feast a look at the source."""
    lines = [_SOURCE, "from feast.types import Int64", "a, b = rates('a'), rates('b')"]
    for name, view in views.items():
        fields = "".join(f", Field(name={it!r}, dtype=Float64)" for it in view.columns)
        schema = f"[Field(name='driver_id', dtype=Int64){fields}]"
        lines.append(f"{name} = FeatureView(name={name!r}, entities=[driver], schema={schema}, source={view.source})")
    return "\n".join(lines) + "\n"


def expected(**views):
    return {name: view.values() for name, view in views.items()}


def served(project):
    """Return what a server would answer for each driver, by view and column."""
    return project.python(_READ.format(drivers=DRIVERS))


def push(project, view, driver, **values):
    row = {"driver_id": [driver], **{column: [value] for column, value in values.items()}}
    project.python(
        f"import pandas as pd; rows = pd.DataFrame({row} | {{'at': pd.Timestamp.now('UTC')}})\n"
        f"store.write_to_online_store({view!r}, rows); print(0)"
    )


def lose_rows(project):
    """Take all of the project's rows out of the online store, as if that had been lost."""
    project.python(_LOSE)


def asking(view, driver):
    return [{"features": [f"{view}:rate"], "entities": {"driver_id": [driver]}}]
