"""Do the work of `projects.py` in Feast's own Python: read `call.pickle`, and write `answer.pickle`."""

import multiprocessing
import os
import pickle
import signal
import sys
from datetime import UTC, timedelta
from pathlib import Path

import feast
import pyarrow as arrow
from feast.aggregation import Aggregation
from feast.cli.cli import cli
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import Value
from pyarrow import parquet

FORKS = multiprocessing.get_context("fork")
TYPES = {
    "Int32": (arrow.int32(), "integer"),
    "Int64": (arrow.int64(), "bigint"),
    "Float32": (arrow.float32(), "real"),
    "Float64": (arrow.float64(), "double precision"),
    "String": (arrow.string(), "text"),
    "Bytes": (arrow.binary(), "bytea"),
    "Bool": (arrow.bool_(), "boolean"),
    "UnixTimestamp": (arrow.timestamp("us", "UTC"), "timestamptz"),
}
TYPES |= {f"{name}[]": (arrow.list_(kind), f"{sql}[]") for name, (kind, sql) in TYPES.items()}
# From DuckDB, Feast gives a transformation only the keys and the times.
COUNTING = """
def counting(rows):
    return rows.groupby("id", as_index=False).agg(serial=("at", "count"), at=("at", "max"))
"""


def main():
    function, arguments = pickle.loads(Path("call.pickle").read_bytes())
    answer = globals()[function](*arguments)
    Path("answer.pickle").write_bytes(pickle.dumps(answer))


def add(folder, sources, new):
    store = feast.FeatureStore(".")
    for view, rows in sources:
        if store.config.offline_store.type == "postgres":
            _insert(store.config.offline_store, f"source_{folder.name}_{view['name']}", view, rows)
        else:
            path, table = folder / f"{view['name']}.parquet", _table(view, rows)
            table = table.rename_columns([_raw(view, it) for it in table.column_names])
            parquet.write_table(
                arrow.concat_tables([parquet.read_table(path), table]) if path.exists() else table, path
            )
    if new:
        _apply(store, folder, new)


def push(sources):
    store = feast.FeatureStore(".")
    for view, rows in sources:
        store.write_to_online_store(view["name"], _table(view | {"zone": "UTC"}, rows).to_pandas())


def stored(keys):
    read = _reader(keys)
    return {name: read(name) for name in keys}


def marks():
    return {name: it.materialization_intervals for name, it in _views(feast.FeatureStore(".")).items()}


def plain_pass(folder, views, start, end, keys):
    store = feast.FeatureStore(".")
    _apply(store, folder, views)
    store.materialize(start, end)
    return stored(keys)


def python(code):
    names = {"feast": feast, "store": feast.FeatureStore(".")}
    exec(code, names)
    return names.get("answer")


def command(words, plain, kill, keys, before):
    """Run the command in a process group of its own, and poll the rows of `keys` until it has ended."""
    calls, written, turn = FORKS.RawValue("i"), FORKS.RawValue("i"), FORKS.Lock()
    readers_end, writers_end = FORKS.Pipe()

    def look_at(name):
        # Batches are written faster than any reader polls, so each one waits to be seen.
        if name in keys:
            with turn:
                writers_end.send(name)
                writers_end.recv()

    def reach(*point):
        if kill and point == kill[:2]:
            with turn:
                calls.value += 1
                if calls.value == kill[2]:
                    os.killpg(group.value, signal.SIGKILL)

    def after_put(_online, view, rows, *_, **__):
        with turn:
            written.value += len(rows)
        reach("after", "put")
        look_at(view.name)

    def run():
        os.setpgid(0, 0)
        readers_end.close()  # So a run that has lost its reader ends.
        group.value = os.getpid()
        with Path("output.txt").open("w") as output:
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
        for name in keys:
            look_at(name)
        sys.argv = ["feast", *words]
        if not plain:
            _install(reach, after_put)
        exec(before, {})
        cli()

    group, process = FORKS.RawValue("i"), FORKS.Process(target=run)
    process.start()
    seen = _watch(process, readers_end, keys) if keys else {}
    process.join()
    return process.exitcode, Path("output.txt").read_text(), written.value, seen


def _install(reach, after_put):
    from feast_materialize import command, loading
    from feast_stores.online_stores import Online

    command.install(feast)
    loading.SAVE_SECONDS = 0
    _surround(Online, "put", lambda: reach("before", "put"), after_put)
    _surround(loading.Loader, "mark", lambda: reach("before", "marks"), lambda *_, **__: reach("after", "marks"))


def _surround(owner, name, before, after):
    original = getattr(owner, name)

    def surrounded(*arguments, **keywords):
        before()
        result = original(*arguments, **keywords)
        after(*arguments, **keywords)
        return result

    setattr(owner, name, surrounded)


def _watch(process, writers, keys):
    read, seen = _reader(keys), {name: {key: [] for key in keys[name]} for name in keys}

    def look(*names):
        for name in names:
            rows = read(name)
            for key, history in seen[name].items():
                if history[-1:] != [rows.get(key)]:
                    history.append(rows.get(key))

    while process.is_alive():
        if writers.poll(0.1):
            look(writers.recv())
            writers.send(None)
        else:
            look(*keys)
    look(*keys)
    return seen


def _reader(keys):
    """Return a function that reads a view's rows with Feast's own online store."""
    store = feast.FeatureStore(".")
    views = _views(store)
    protos = {name: [_entity_key(it) for it in keys[name].values()] for name in keys}

    def read(name):
        features = [it.name for it in views[name].features]
        found = store._get_provider().online_read(store.config, views[name], protos[name], features)
        # Redis gives a row that it lacks the time 0. Feast writes UTC to PostgreSQL with no zone, so it comes back with
        # the server's zone on it.
        return {
            key: (time.replace(tzinfo=UTC), {it: str(values[it]).strip() for it in values})
            for key, (time, values) in zip(keys[name], found, strict=True)
            if time and time.timestamp()
        }

    return read


def _views(store):
    return {it.name: it for it in (*store.list_feature_views(), *store.list_stream_feature_views())}


def _entity_key(key):
    values = [Value(string_val=it) if isinstance(it, str) else Value(int64_val=it) for it in key.values()]
    return EntityKey(join_keys=list(key), entity_values=values)


def _columns(view):
    """Return the Arrow type and the SQL type of each column."""
    time = (arrow.timestamp("us", view["zone"]), "timestamptz" if view["zone"] else "timestamp")
    fields = {name: TYPES[kind] for name, kind in (view["keys"] | view["features"]).items()}
    return fields | {"at": time} | ({"created": time} if view["created"] else {})


def _raw(view, column):
    return f"raw_{column}" if view["mapped"] else column


def _table(view, rows):
    return arrow.Table.from_pylist(rows, arrow.schema({name: it[0] for name, it in _columns(view).items()}))


def _insert(config, table, view, rows):
    import psycopg  # The oldest Feast's environment lacks it.

    columns = _columns(view)
    with psycopg.connect(host=config.host, port=config.port, user=config.user, dbname=config.database) as database:
        declared = ", ".join(f"{_raw(view, name)} {it[1]}" for name, it in columns.items())
        database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({declared})")
        insert = f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(columns))})"
        database.cursor().executemany(insert, [[row.get(it) for it in columns] for row in rows])


def _apply(store, folder, views):
    objects = {}
    for view in views:
        entities = [
            feast.Entity(name=name, value_type=_type(kind).to_value_type()) for name, kind in view["keys"].items()
        ]
        objects |= {it.name: it for it in (*entities, _view(view, entities, _source(store, folder, view)))}
    store.apply(list(objects.values()))


def _type(name):
    return feast.types.Array(_type(name[:-2])) if name.endswith("[]") else getattr(feast.types, name)


def _source(store, folder, view):
    options = {
        "name": f"{view['name']}_source",
        "timestamp_field": "at",
        "created_timestamp_column": "created" if view["created"] else "",
        "field_mapping": {_raw(view, it): it for it in _columns(view) if view["mapped"]},
    }
    if store.config.offline_store.type != "postgres":
        path = str(folder / f"{view['name']}.parquet")
        return feast.FileSource(path=path, file_format=feast.data_format.ParquetFormat(), **options)
    from feast.infra.offline_stores.contrib.postgres_offline_store.postgres_source import PostgreSQLSource

    return PostgreSQLSource(table=f"source_{folder.name}_{view['name']}", **options)


def _view(view, entities, source):
    schema = [feast.Field(name=name, dtype=_type(kind)) for name, kind in (view["keys"] | view["features"]).items()]
    options = {"name": view["name"], "entities": entities, "schema": schema, "source": source, "ttl": view["ttl"]}
    if view["counts"] == "transformation":
        names = {}
        exec(COUNTING, names)
        return feast.BatchFeatureView(mode="pandas", udf=names["counting"], udf_string=COUNTING, online=True, **options)
    if view["counts"] == "aggregations":
        # The registry keeps only a stream view's aggregations, and the local engine takes only those with no time
        # window. It then drops the event time and fails, unless an aggregation gives it back under its name.
        counts = [Aggregation(column=it, function=how, name=it) for it, how in (("serial", "count"), ("at", "max"))]
        options["source"] = feast.PushSource(name=f"{view['name']}_stream", batch_source=source)
        return feast.StreamFeatureView(aggregations=counts, timestamp_field="at", online=True, **options)
    return feast.FeatureView(**options)


def _compile_type_checks():
    """Use each kind of view once, before any fork. Feast's run-time type checks are compiled at their first call."""
    source = feast.FileSource(path="rows", timestamp_field="at")
    entity = feast.Entity(name="id", value_type=feast.ValueType.INT64)
    type(entity).from_proto(entity.to_proto())
    for counts in (None, "aggregations") if "name" in vars(Aggregation()) else (None,):
        plain = {"name": "rows", "keys": {"id": "Int64"}, "features": {"serial": "Int64"}, "ttl": timedelta(0)}
        view = _view(plain | {"counts": counts}, [entity], source)
        view.ensure_valid()
        type(view).from_proto(view.to_proto())


_compile_type_checks()
