"""The files of `runtime/` that only a release's Jobs run, by path. `make generate` writes this; edit those."""

from __future__ import annotations

FILES = {
    "feast_step.py": '''\
"""Run the step that the variable FEAST_RELEASE asks for, in the folder of `feature_store.yaml`."""

from __future__ import annotations

import json
import os
import sys

from feast_steps.report import Report, StepError, failing_as


def main() -> int:
    report = Report()
    try:
        with failing_as("the image's python3 cannot import Feast"):
            from feast_steps import redis_store
            from feast_steps.release import Release, Request
        with failing_as("the release's Job has failed"):
            request = Request(**json.loads(os.environ["FEAST_RELEASE"]))
            # As with the command `feast`, the repository's modules come after the installed ones.
            sys.path.append(os.getcwd())  # noqa: PTH109
            redis_store.install()
            getattr(Release(request, report), request.step)()
    except StepError as error:
        report.error = str(error)
    report.send()
    return 1 if report.error else 0


if __name__ == "__main__":
    sys.exit(main())
''',
    "feast_steps/__init__.py": '''\
"""The steps of a release. Each runs in a Job, with the Feast of the store's own image."""
''',
    "feast_steps/changes.py": '''\
"""What differs between two snapshots' definitions, as a line for each object."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from . import snapshot
from .snapshot import DEFINITIONS, Key, Snapshot

_DUMMY = ("entities", "__dummy")
# Times, and the pickle of a function whose text is beside it, differ from one apply to the next. Only some of
# Feast's ways to write a source note its class.
_UNSTABLE = ("meta", "project", "body", "data_source_class_type")
_COSMETIC = {"description", "tags", "owner", "org", "ttl"}
_LONGEST_VALUE, _MOST_FIELDS = 60, 8


@dataclass(frozen=True)
class Change:
    key: Key
    before: Any
    after: Any
    """The entries. One is None if the object is created or deleted."""

    @property
    def title(self) -> str:
        return f"{DEFINITIONS[self.key[0]]} {self.key[1]}"

    @property
    def fields(self) -> list[tuple[tuple[str, ...], str]]:
        """The path of each field that changes, and how it does."""
        return list(_differences(plain(self.before), plain(self.after))) if self.before and self.after else []

    @property
    def alters_values(self) -> bool:
        """Whether an object is new, or changes in more than its description."""
        return self.before is None or any(_COSMETIC.isdisjoint(_field_names(path)) for path, _how in self.fields)

    @property
    def needs_consent(self) -> bool:
        """Whether it deletes a view, anything else that holds data, or a permission."""
        kind, holds_data = self.key[0], getattr(snapshot.spec_of(self.before), "precompute_online", False)
        return self.after is None and (kind.endswith("views") or kind == "permissions" or holds_data)

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            return f"{'create' if self.before is None else 'delete'} {self.title}"
        fields = [f"{'.'.join(path)} {how}" for path, how in self.fields]
        more = [f"and {len(fields) - _MOST_FIELDS} more"] if len(fields) > _MOST_FIELDS else []
        return f"update {self.title}: {'; '.join([*fields[:_MOST_FIELDS], *more])}"


def between(before: Snapshot, after: Snapshot) -> list[Change]:
    old, new = (snapshot.entries(it, DEFINITIONS) for it in (before, after))
    keys = sorted({*old, *new} - {_DUMMY}, key=lambda key: (list(DEFINITIONS).index(key[0]), key[1]))
    return [
        Change(key, old.get(key), new.get(key))
        for key in keys
        if key not in old or key not in new or plain(old[key]) != plain(new[key])
    ]


def plain(entry: Any) -> Any:
    """Return what an entry defines, as plain data that is the same for the same definition."""
    spec = snapshot.copy(snapshot.spec_of(entry))
    _clear_unstable(spec)
    return _by_name(MessageToDict(spec, preserving_proto_field_name=True))


def _clear_unstable(message: Any) -> None:
    for field, value in message.ListFields():
        if field.name in _UNSTABLE:
            message.ClearField(field.name)
        elif field.message_type:
            inner = [value] if isinstance(value, Message) else value.values() if hasattr(value, "values") else value
            for item in inner:
                if isinstance(item, Message):
                    _clear_unstable(item)


def _by_name(node: Any) -> Any:
    """Turn each list of named things into a mapping, so that a change is told by name and not by position."""
    if isinstance(node, dict):
        return {key: _by_name(value) for key, value in node.items()}
    if not isinstance(node, list):
        return node
    if not isinstance(node[0], dict):
        return sorted(node)
    names = [it.get("feature_view_name_alias") or it.get("feature_view_name") or it.get("name") for it in node]
    is_named = all(names) and len(set(names)) == len(names)
    return {name if is_named else str(index): _by_name(node[index]) for index, name in enumerate(names)}


def _differences(old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted({*old, *new}):
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif old != new:
        was, becomes = _shown(old), _shown(new)
        if old is None or new is None:
            yield path, "removed" if new is None else f"set to {becomes}" if becomes else "added"
        else:
            yield path, f"{was} -> {becomes}" if was and becomes else "changed"


def _shown(value: Any) -> str:
    """Return a short value as text. A long one is left out whole, as a part of a password could not be masked."""
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return "" if isinstance(value, dict) or len(text) > _LONGEST_VALUE or "\\n" in text else text


def _field_names(path: tuple[str, ...]) -> list[str]:
    """Leave out the names of columns, as one may well be called `owner`."""
    holders = ("features", "entity_columns", "feature_columns", "field_mapping")
    return [step for before, step in zip(("", *path), path, strict=False) if before not in holders]
''',
    "feast_steps/checks.py": '''\
"""Ask a store what a client would, and look at the values."""

from __future__ import annotations

from typing import Any

from .report import StepError, failing_as


def call_functions(store: Any) -> None:
    """Call each on-demand function as a server would load it, on sample input.

    Feast 0.66 rebuilds a function from its text alone. One that uses an import or a constant of its module passes
    `feast apply`, and fails on each request.
    """
    with failing_as("the on-demand feature views cannot be loaded from the registry"):
        views = store.list_on_demand_feature_views()
    for view in views:
        with failing_as(f"the function of on-demand feature view {view.name} fails as a server would load it"):
            view.infer_features()


def run_checks(store: Any, checks: list[dict[str, Any]]) -> None:
    for index, check in enumerate(checks):
        name, entities = f"release.checks[{index}]", check["entities"]
        with failing_as(f"{name} got no answer"):
            features = check.get("features") or store.get_feature_service(check["featureService"])
            answer = store.get_online_features(features, dict(entities), full_feature_names=True).to_dict()
        nulls = [
            f"{column.replace('__', ':', 1)} is null for {_row(entities, values.index(None))}"
            for column, values in answer.items()
            if column not in entities and None in values
        ]
        if nulls and not check.get("allowNull"):
            raise StepError(
                f"{name} failed: {'; '.join(nulls)}. Check the view's source and release.materializeFrom, or set "
                "allowNull"
            )


def _row(entities: dict[str, list[Any]], index: int) -> str:
    return ", ".join(f"{key}={values[index]}" for key, values in entities.items())
''',
    "feast_steps/filling.py": '''\
"""Materialize the views that a release creates or changes."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from . import redis_store
from .changes import Change
from .report import StepError, failing_as
from .snapshot import Snapshot, entries, spec_of

_ADDRESS = (
    "type", "connection_string", "host", "hosts", "port", "path", "url", "endpoint_url", "account", "project_id",
    "region", "instance", "database", "db_schema", "schema_", "keyspace", "namespace", "table_name_template",
)  # fmt: skip


@dataclass(frozen=True)
class Fill:
    change: Change
    start: datetime | None
    """None if nothing says how far back to go."""
    is_in_place: bool
    """Whether the old pods serve the rows that it writes."""

    @property
    def note(self) -> str | None:
        if not self.start:
            return f"{self.change.title} is not filled, as release.materializeFrom is not set; materialize it in full"
        if self.is_in_place:
            return f"{self.change.title} changes in place; a rollback does not bring back the values that it overwrites"
        return None


def needed(before: Snapshot, defined: Snapshot, materialize_from: str | None, *, has_moved: bool) -> list[Fill]:
    """Return the views to fill: those that are new or changed, or all if the online store has moved.

    One that has been materialized is filled at least as far back as it was.
    """
    asked, known = [datetime.fromisoformat(materialize_from)] if materialize_from else [], entries(before)
    views = (Change(key, known.get(key), it) for key, it in entries(defined).items() if _is_materialized(key[0], it))
    return [
        Fill(view, min([*asked, *_starts(view.before)], default=None), bool(view.before) and not has_moved)
        for view in views
        if has_moved or view.alters_values
    ]


def address_of(online_store: Any) -> str:
    """Return a digest of the settings that say where an online store's data is. No password is among them."""
    settings = {key: str(value) for key, value in vars(online_store).items() if key in _ADDRESS and value}
    if "connection_string" in settings:
        parts = re.sub("(?<=://).*@", "", settings["connection_string"]).split(",")
        settings["connection_string"] = ",".join(it for it in parts if "=" not in it or it.startswith("db="))
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:12]


def fill(store: Any, fills: list[Fill]) -> Iterator[str]:
    """Fill the views, and yield a note for each added column that some rows still lack."""
    for item in fills:
        if item.start:
            with failing_as(f"{item.change.title} could not be filled"):
                store.materialize(item.start, datetime.now(timezone.utc), feature_views=[item.change.key[1]])
                yield from _verify(store, item.change)


def _is_materialized(kind: str, entry: Any) -> bool:
    spec = spec_of(entry)
    if kind == "on_demand_feature_views":
        has_table = spec.write_to_online_store
    else:
        has_table = kind in ("feature_views", "stream_feature_views") and spec.online and spec.HasField("batch_source")
    return bool(has_table) and not getattr(spec, "disabled", False)


def _starts(entry: Any) -> list[datetime]:
    intervals = getattr(entry.meta, "materialization_intervals", ()) if entry else ()
    return [interval.start_time.ToDatetime(timezone.utc) for interval in intervals]


def _verify(store: Any, change: Change) -> Iterator[str]:
    """See that Redis has the added columns. An engine that writes from other processes is beyond our correction."""
    if not change.before or store.config.online_store.type != "redis" or change.key[0] == "on_demand_feature_views":
        return
    known = {column.name for column in change.before.spec.features}
    view = store.registry.get_any_feature_view(change.key[1], store.project)
    for column in (it.name for it in view.features if it.name not in known):
        rows, lacking = redis_store.count_rows(store, view, column)
        cause = "Redis has newer rows than the source, or rows that the source lacks"
        if rows and lacking == rows:
            raise StepError(
                f"the new column {column} of {change.title} is empty after materializing: {cause}, or the batch "
                "engine skips rows whose time has not moved; add the column in a new view"
            )
        if lacking:
            yield f"{lacking} of {rows} rows of {change.title} lack the new column {column}, as {cause}"
''',
    "feast_steps/redis_store.py": '''\
"""Two corrections to Feast's Redis online store, for the length of a release's step.

The faults, in Feast 0.58 to 0.68:
- A row is not written unless it is newer than the stored one. So materializing again fills no added column.
- Deleting a view picks keys by the end of the project's name. So `prod` also erases the view in `preprod`.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import islice
from typing import Any
from unittest import mock

from feast.infra.online_stores.helpers import _mmh3, _redis_key, _redis_key_prefix
from feast.utils import make_tzaware
from google.protobuf.timestamp_pb2 import Timestamp

_BATCH = 1000
_WORD = 4


def install() -> None:
    if not find_spec("redis"):
        return
    from feast.infra.online_stores.redis import RedisOnlineStore

    write, delete = RedisOnlineStore.online_write_batch, RedisOnlineStore.delete_table

    def online_write_batch(self: Any, config: Any, table: Any, data: list[Any], progress: Any) -> None:
        _rewrite_rows(self._get_client(config.online_store), config, table, data)
        write(self, config, table, data, progress)

    def delete_table(self: Any, config: Any, table: Any) -> None:
        client = self._get_client(config.online_store)
        with mock.patch.object(client, "scan_iter", partial(_own_keys, client.scan_iter, config.project)):
            delete(self, config, table)

    RedisOnlineStore.online_write_batch, RedisOnlineStore.delete_table = online_write_batch, delete_table


def count_rows(store: Any, view: Any, column: str) -> tuple[int, int]:
    """Return how many rows a view has in Redis, and how many of them lack the column."""
    config, name = store.config, _stored_name(view, store.config)
    client = store._get_provider().online_store._get_client(config.online_store)
    pattern = _redis_key_prefix(view.join_keys) + b"*" + config.project.encode()
    keys, rows, lacking = _own_keys(client.scan_iter, config.project, pattern), 0, 0
    while batch := list(islice(keys, _BATCH)):
        with client.pipeline(transaction=False) as pipeline:
            for key in batch:
                pipeline.hmget(key, [f"_ts:{name}", _mmh3(f"{name}:{column}")])
            values = [value for time, value in pipeline.execute() if time is not None]
        rows, lacking = rows + len(values), lacking + values.count(None)
    return rows, lacking


def _rewrite_rows(client: Any, config: Any, view: Any, data: list[Any]) -> None:
    """Write the rows whose time is that of the stored row. A newer stored row, such as a pushed one, stays."""
    name, version = _stored_name(view, config), config.entity_key_serialization_version
    keys = [_redis_key(config.project, row[0], entity_key_serialization_version=version) for row in data]
    with client.pipeline(transaction=False) as pipeline:
        for key in keys:
            pipeline.hget(key, f"_ts:{name}")
        for key, stored, (_entity, values, time, _created) in zip(keys, pipeline.execute(), data, strict=True):
            if stored is not None and _is_same_time(Timestamp.FromString(stored), time):
                fields = {_mmh3(f"{name}:{column}"): value.SerializeToString() for column, value in values.items()}
                pipeline.hset(key, mapping=fields)
        pipeline.execute()


def _is_same_time(stored: Any, time: Any) -> bool:
    given = Timestamp()
    given.FromDatetime(make_tzaware(time))
    return stored.seconds == given.seconds and stored.nanos in (given.nanos, 0)  # Older versions store whole seconds.


def _stored_name(view: Any, config: Any) -> str:
    from feast.infra.online_stores import redis

    return str(redis._versioned_fv_name(view, config) if hasattr(redis, "_versioned_fv_name") else view.name)


def _own_keys(scan: Any, project: str, pattern: bytes) -> Iterator[bytes]:
    return (key for key in scan(pattern, count=_BATCH) if _project_of(key) == project.encode())


def _project_of(key: bytes) -> bytes | None:
    """Return what follows the entity in a key: a count, then that many names and values, each with type and length."""
    try:
        (count,), end = struct.unpack_from("<I", key), _WORD
        for _part in range(2 * count):
            end += 2 * _WORD + struct.unpack_from("<I", key, end + _WORD)[0]
    except struct.error:
        return None
    return key[end:]
''',
    "feast_steps/registries.py": '''\
"""Take a project's snapshot from a registry, and put one in its place.

Feast's own registry classes write as soon as they are opened, and change a SQL registry one object at a time. These
read without writing, and write all at once. Each also keeps one snapshot aside, from which a release is undone.
"""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

import sqlalchemy
from feast.infra.registry import registry as file_registry
from feast.infra.registry.sql import metadata

from . import snapshot
from .report import StepError
from .snapshot import Snapshot

_ASIDE = "before-release"
_HISTORY = "feature_view_version_history"
_READS = 20


def open_registry(config: Any) -> SqlRegistry | FileRegistry:
    """Return the registry of a `RepoConfig`."""
    kind = config.registry.registry_type
    if kind not in ("sql", "file"):
        raise StepError(f"a registry of the type {kind} cannot be rolled back; use one in SQL or in a bucket")
    return (SqlRegistry if kind == "sql" else FileRegistry)(config)


class SqlRegistry:
    def __init__(self, config: Any) -> None:
        self._project = config.project
        self._engine = sqlalchemy.create_engine(config.registry.path, **config.registry.sqlalchemy_config_kwargs)

    def read(self) -> Snapshot:
        taken = snapshot.new()
        with self._engine.connect() as connection:
            if connection.dialect.name != "sqlite":
                connection.execution_options(isolation_level="REPEATABLE READ")
            for kind in snapshot.KINDS:
                for row in self._rows(connection, kind):
                    entry = getattr(taken, kind).add()
                    entry.ParseFromString(bytes(row[_columns(kind)[1]]))
                    if kind != "projects":
                        snapshot.spec_of(entry).project = self._project
            for row in self._rows(connection, _HISTORY):
                values = {**row, "feature_view_proto": bytes(row["feature_view_proto"])}
                snapshot.history(taken).add(**values | {"created_timestamp": {"seconds": row["created_timestamp"]}})
        return taken

    def write(self, wanted: Snapshot) -> None:
        """Make the project what the snapshot says, in one transaction. Views keep their `user_metadata`."""
        with self._engine.begin() as connection:
            for kind in snapshot.KINDS:
                found = {snapshot.spec_of(it).name: it.SerializeToString() for it in getattr(wanted, kind)}
                self._put(connection, kind, found, only=False)
            if (table := metadata.tables.get(_HISTORY)) is not None:
                connection.execute(table.delete().where(table.c.project_id == self._project))
                for record in snapshot.history(wanted):
                    values = {column.name: getattr(record, column.name) for column in table.columns}
                    connection.execute(table.insert(), values | {"created_timestamp": record.created_timestamp.seconds})

    def set_aside(self, kept: Snapshot) -> None:
        """Keep it in a row of `managed_infra`, of which Feast reads only the row that it has named itself."""
        with self._engine.begin() as connection:
            self._put(connection, "managed_infra", {_ASIDE: kept.SerializeToString()}, only=True)

    def read_aside(self) -> Snapshot | None:
        with self._engine.connect() as connection:
            rows = [row for row in self._rows(connection, "managed_infra") if row["infra_name"] == _ASIDE]
        return snapshot.new().FromString(bytes(rows[0]["infra_proto"])) if rows else None

    def _rows(self, connection: Any, name: str) -> list[Any]:
        if (table := metadata.tables.get(name)) is None or not sqlalchemy.inspect(connection).has_table(name):
            return []
        return list(connection.execute(table.select().where(table.c.project_id == self._project)).mappings())

    def _put(self, connection: Any, kind: str, messages: dict[str, bytes], *, only: bool) -> None:
        """Write the rows that differ, by name. Unless it is `only` these, the project's other rows are deleted."""
        table, (name_column, message_column) = metadata.tables[kind], _columns(kind)
        stored = {row[name_column]: bytes(row[message_column]) for row in self._rows(connection, kind)}
        for name in messages if only else {**stored, **messages}:
            row = (table.c.project_id == self._project) & (table.c[name_column] == name)
            values = {message_column: messages.get(name), "last_updated_timestamp": int(time.time())}
            if name not in messages:
                connection.execute(table.delete().where(row))
            elif name not in stored:
                connection.execute(table.insert(), {**values, name_column: name, "project_id": self._project})
            elif stored[name] != messages[name]:
                connection.execute(table.update().where(row).values(values))


def _columns(kind: str) -> tuple[str, str]:
    """Return the columns with a row's name and with its message."""
    names = [column.name for column in metadata.tables[kind].columns]
    return next(it for it in names if it.endswith("_name")), next(it for it in names if it.endswith("_proto"))


class FileRegistry:
    """A registry in one file, on a disk or in a bucket."""

    def __init__(self, config: Any) -> None:
        self._project = config.project
        self._file, self._aside = (_file(config, suffix) for suffix in ("", f".{_ASIDE}"))

    def read(self) -> Snapshot:
        whole, taken = self._whole(), snapshot.new()
        for source, target in zip(snapshot.lists(whole), snapshot.lists(taken), strict=True):
            target.extend(entry for entry in source if snapshot.owner(entry) == self._project)
        return taken

    def write(self, wanted: Snapshot) -> None:
        whole = self._whole()
        for target, source in zip(snapshot.lists(whole), snapshot.lists(wanted), strict=True):
            others = [snapshot.copy(entry) for entry in target if snapshot.owner(entry) != self._project]
            del target[:]
            target.extend([*others, *source])
        self._file.update_registry_proto(whole)

    def set_aside(self, kept: Snapshot) -> None:
        self._aside.update_registry_proto(kept)

    def read_aside(self) -> Snapshot | None:
        return _read_file(self._aside)

    def _whole(self) -> Snapshot:
        # Feast empties a file before it writes it, and an empty file reads as a registry with nothing in it.
        for _attempt in range(_READS):
            if (whole := _read_file(self._file)) is None:
                return snapshot.new()
            if whole.version_id:
                break
            time.sleep(0.1)
        else:
            raise StepError("the registry's file is empty; restore it, or delete it to start anew")
        owners = {snapshot.owner(it) for kind in snapshot.KINDS if kind != "projects" for it in getattr(whole, kind)}
        if others := sorted(owners - {self._project}):
            raise StepError(
                f"the registry's file also holds the project {', '.join(others)}, whose changes could be lost, as "
                "Feast rewrites the file whole; give each project a file of its own, or use a SQL registry"
            )
        return whole


def _file(config: Any, suffix: str) -> Any:
    settings = config.registry.model_copy(update={"path": config.registry.path + suffix})
    if settings.registry_store_type:
        kind = file_registry.get_registry_store_class_from_type(settings.registry_store_type)
    else:
        kind = file_registry.get_registry_store_class_from_scheme(settings.path)
    return kind(settings, Path.cwd())


def _read_file(file: Any) -> Snapshot | None:
    try:
        return file.get_registry_proto()
    except FileNotFoundError:
        return None
''',
    "feast_steps/rehearsal.py": '''\
"""Apply a repository to a copy of the registry, which no server reads.

The copy is a file in the Job. With the real online store behind it, new definitions can be filled and checked while
the servers still know only the old ones.
"""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import yaml
from feast import FeatureStore, Project, RepoConfig
from feast.repo_operations import parse_repo

from . import snapshot
from .registries import FileRegistry
from .report import StepError
from .snapshot import DEFINITIONS, Snapshot

# These would tell other systems of definitions that may never be released.
_ANNOUNCERS = ("openlineage", "mlflow")
_PROTECTED = "feast.dev/protected-project"


def read_repository(config: Any) -> list[Any]:
    """Import the repository, and return its objects."""
    sys.dont_write_bytecode = True
    contents = parse_repo(Path.cwd())
    if others := [project.name for project in contents.projects if project.name != config.project]:
        raise StepError(f"the repository defines the project {others[0]}; make it agree with spec.feastProject")
    default = [] if contents.projects else [Project(name=config.project, description=config.project_description or "")]
    return [*default, *(item for items in contents for item in items)]


class Rehearsal:
    def __init__(self, start: Snapshot) -> None:
        settings = yaml.safe_load(os.path.expandvars(Path("feature_store.yaml").read_text()))
        real = settings["registry"] if isinstance(settings["registry"], dict) else {}
        # A view's version can be part of the name of its online table.
        registry = {key: value for key, value in real.items() if key == "enable_online_feature_view_versioning"}
        settings["registry"] = {**registry, "path": f"{tempfile.mkdtemp()}/registry.db"}
        self._config = RepoConfig(**{key: value for key, value in settings.items() if key not in _ANNOUNCERS})
        self._config.repo_path = Path.cwd()
        self.registry = FileRegistry(self._config)
        # Feast before 0.62 deletes a view and not its history, which would clash with that of a new one of its name.
        self.registry.write(snapshot.at_rest(snapshot.without(start, ())))

    def store(self) -> Any:
        """Open the copy anew, as a server that starts would."""
        return FeatureStore(config=self._config)

    def apply(self, objects: list[Any], defined: Snapshot) -> None:
        """Apply the objects over what is there, and create their online tables. Nothing is deleted."""
        self.store().apply(objects)
        # Of an object that a file registry knows already, Feast updates only some of the fields.
        applied, wanted = self.registry.read(), snapshot.entries(defined)
        for key, entry in snapshot.entries(applied).items():
            spec = snapshot.spec_of(entry)
            if key in wanted and getattr(spec, "version", "") in ("", "latest"):
                spec.CopyFrom(snapshot.spec_of(wanted[key]))
        self.registry.write(applied)


def defined_by(objects: list[Any], live: Snapshot) -> Snapshot:
    """Return the definitions that the objects give, with all that Feast infers. This writes to no store."""
    rehearsal = Rehearsal(snapshot.new())
    store = rehearsal.store()
    provider = store._get_provider()
    for source in filter(None, (getattr(item, "batch_source", None) for item in objects if hasattr(item, "online"))):
        provider.validate_data_source(store.config, source)
    with mock.patch.object(provider, "update_infra"):
        store.apply(objects)
    defined = snapshot.assemble(snapshot.entries(rehearsal.registry.read(), DEFINITIONS), ())
    # The registry server sets this tag, and no repository has it.
    for project, known in zip(defined.projects, live.projects, strict=False):
        if _PROTECTED in known.spec.tags:
            project.spec.tags[_PROTECTED] = known.spec.tags[_PROTECTED]
    return defined
''',
    "feast_steps/release.py": '''\
"""The steps that a release takes in the registry and the online store. Each can be run again after it was killed."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from feast import FeatureStore
from feast.repo_config import load_repo_config

from . import changes, checks, filling, snapshot
from .changes import Change
from .registries import open_registry
from .rehearsal import Rehearsal, defined_by, read_repository
from .report import Report, StepError, failing_as
from .snapshot import DEFINITIONS, Key, Snapshot

# Their workers look a view up in the real registry, so it must be there before it can be filled.
_REMOTE_ENGINES = ("k8s", "spark_application")
_GETTERS = {
    "feature_views": "get_feature_view",
    "stream_feature_views": "get_stream_feature_view",
    "label_views": "get_label_view",
}


@dataclass(frozen=True)
class Request:
    step: str
    attempt: str = ""
    """Tells this attempt's snapshot from an earlier one's."""
    online_store: str = ""
    """The digest that the last good release has reported."""
    materialize_from: str | None = None
    checks: list[dict[str, Any]] = field(default_factory=list)
    allow_deletion: list[str] = field(default_factory=list)
    obsolete: list[list[str]] = field(default_factory=list)


class Release:
    def __init__(self, request: Request, report: Report) -> None:
        self._request, self._report = request, report
        with failing_as("Feast refuses its configuration"):
            self._config = load_repo_config(Path.cwd(), Path("feature_store.yaml"))
            self._registry = open_registry(self._config)

    def plan(self) -> None:
        """Say what `apply` would do, and write nothing."""
        self._compare(self._read())

    def apply(self) -> None:
        """Fill and check the repository's definitions, and only then put them in the registry. It deletes nothing."""
        before = self._set_aside_earlier()
        self._report.wrote = before is not None
        before = before or self._read()
        objects, defined, fills = self._compare(before)
        with failing_as("the definitions cannot be applied"):
            rehearsal = Rehearsal(before)
            rehearsal.apply(objects, defined)
        is_remote = getattr(self._config.batch_engine, "type", "") in _REMOTE_ENGINES
        if not is_remote:
            self._report.notes += filling.fill(rehearsal.store(), fills)
        after = rehearsal.registry.read()
        # The checks must still pass once the obsolete objects have gone.
        rehearsal.registry.write(snapshot.without(after, self._report.obsolete))
        checks.call_functions(rehearsal.store())
        checks.run_checks(rehearsal.store(), [] if is_remote else self._request.checks)

        with failing_as("the registry cannot be written"):
            store = FeatureStore(config=self._config)
            store.refresh_registry()  # This creates the tables of a new registry.
            if not self._report.wrote:
                self._registry.set_aside(_marked(before, self._request.attempt, defined))
            self._report.wrote = True
            self._put(after)
            store.refresh_registry()
        if is_remote:
            self._report.notes += filling.fill(store, fills)
            checks.run_checks(store, self._request.checks)
        for announce in ("_emit_openlineage_apply", "_mlflow_log_apply"):
            if hasattr(store, announce):
                getattr(store, announce)(objects)

    def delete(self) -> None:
        """Delete the obsolete objects. Their online data goes first, as only their definitions tell where it is."""
        live, listed = self._read(), set(map(tuple, self._request.obsolete))
        going = [Change(key, entry, None) for key, entry in snapshot.entries(live).items() if key in listed]
        self._refuse_unless_allowed(going)
        with failing_as("the online data of the deleted views cannot be removed"):
            store = FeatureStore(config=self._config)
            keys = [change.key for change in going]
            views = [
                getattr(store.registry, _GETTERS[kind])(name, store.project) for kind, name in keys if kind in _GETTERS
            ]
            store._get_provider().update_infra(store.project, views, [], [], [], partial=True)
        with failing_as("the registry cannot be written"):
            self._registry.write(snapshot.without(self._registry.read(), keys))

    def undo(self) -> None:
        """Put back the definitions from before this attempt, if it got as far as changing them."""
        if (before := self._set_aside_earlier()) is not None:
            with failing_as("the registry cannot be written"):
                self._put(before, dropping={(mark.project, mark.project_uuid) for mark in before.project_metadata})

    def _read(self) -> Snapshot:
        with failing_as("the registry cannot be read"):
            return self._registry.read()

    def _set_aside_earlier(self) -> Snapshot | None:
        with failing_as("the registry cannot be read"):
            kept = self._registry.read_aside()
        is_ours = kept and any(mark.project_uuid == self._request.attempt for mark in kept.project_metadata)
        return kept if is_ours else None

    def _compare(self, before: Snapshot) -> tuple[list[Any], Snapshot, list[filling.Fill]]:
        """Report what the repository changes. Return its objects, their definitions, and the views to fill."""
        with failing_as("the repository does not import"):
            objects = read_repository(self._config)
        with failing_as("Feast refuses the definitions"):
            defined = defined_by(objects, before)
        found = changes.between(before, defined)
        self._report.online_store = filling.address_of(self._config.online_store)
        has_moved = self._request.online_store not in ("", self._report.online_store)
        fills = filling.needed(before, defined, self._request.materialize_from, has_moved=has_moved)
        self._report.notes += ["the online store has a new address, so every view is filled anew"] * has_moved
        self._report.changes = list(map(str, found))
        self._report.notes += filter(None, (fill.note for fill in fills))
        self._report.obsolete = [change.key for change in found if change.after is None]
        _refuse_change_of_kind(found)
        self._refuse_unless_allowed(found)
        return objects, defined, fills

    def _refuse_unless_allowed(self, found: list[Change]) -> None:
        if refused := [it for it in found if it.needs_consent and it.key[1] not in self._request.allow_deletion]:
            raise StepError(
                f"it would delete {', '.join(change.title for change in refused)}, which the repository no longer "
                "has; put that back, or add to spec.extensions.release.allowDeletion: "
                f"[{', '.join(change.key[1] for change in refused)}]"
            )

    def _put(self, wanted: Snapshot, dropping: Collection[Key] = ()) -> None:
        """Write the definitions. What others have added meanwhile stays, and so do their materialization marks."""
        now = self._registry.read()
        live, found = snapshot.entries(now), snapshot.entries(wanted, DEFINITIONS)
        for key, entry in found.items():
            if key in live and hasattr(entry, "meta") and changes.plain(entry) == changes.plain(live[key]):
                entry.meta.CopyFrom(live[key].meta)
        others = {key: entry for key, entry in live.items() if key not in found and key not in dropping}
        records = [*snapshot.history(wanted), *snapshot.history(snapshot.assemble(others, snapshot.history(now)))]
        distinct = {(record.feature_view_name, record.version_number): record for record in records}
        self._registry.write(snapshot.at_rest(snapshot.assemble(others | found, distinct.values())))


def _refuse_change_of_kind(found: list[Change]) -> None:
    """Views of all kinds share their names, and the old one is deleted only after the new one has been applied."""
    views = [change for change in found if change.key[0].endswith("views")]
    going = {change.key[1]: change for change in views if change.after is None}
    for change in views:
        if change.before is None and (old := going.get(change.key[1])):
            raise StepError(
                f"{old.title} would become {change.title}; give the new one another name, or delete the old one "
                "in a release of its own"
            )


def _marked(before: Snapshot, attempt: str, defined: Snapshot) -> Snapshot:
    """Return the snapshot to set aside. A list that it has no use for names the attempt, and all that this creates."""
    marked = snapshot.copy(before)
    marked.project_metadata.add(project_uuid=attempt)
    for kind, name in snapshot.entries(defined).keys() - snapshot.entries(before).keys():
        if kind != "projects":
            marked.project_metadata.add(project=kind, project_uuid=name)
    return marked
''',
    "feast_steps/report.py": '''\
"""What a step tells the run that started it."""

from __future__ import annotations

import json
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

MARK = "feast-release: "
"""Starts the one line of the log that the run reads."""


class StepError(Exception):
    """A reason to stop, in words for the user."""


@dataclass
class Report:
    changes: list[str] = field(default_factory=list)
    """A line for each definition that is created, updated or deleted."""
    notes: list[str] = field(default_factory=list)
    obsolete: list[tuple[str, str]] = field(default_factory=list)
    """The kind and name of each definition that the repository no longer has."""
    online_store: str = ""
    """A digest of the online store's address."""
    wrote: bool = False
    """Whether the registry may have changed."""
    error: str = ""

    def send(self) -> None:
        print(f"\\n{MARK}{json.dumps(asdict(self))}", flush=True)


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Turn any error into one that says what could not be done, and where in the repository it arose."""
    try:
        yield
    except StepError:
        raise
    except (Exception, SystemExit) as error:
        frames = reversed(traceback.extract_tb(error.__traceback__))
        own = next((frame for frame in frames if Path(frame.filename).is_relative_to(Path.cwd())), None)
        place = f" ({Path(own.filename).relative_to(Path.cwd())}, line {own.lineno})" if own else ""
        raise StepError(f"{what}{place}: {type(error).__name__}: {error}") from error
''',
    "feast_steps/snapshot.py": '''\
"""A snapshot: all that a registry holds of one project, as a `feast.core.Registry` message.

Messages are copied and never turned into Python objects, so a snapshot needs none of the repository's code.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from feast.protos.feast.core.Registry_pb2 import Registry

Snapshot = Any
Key = tuple[str, str]
"""The kind of an entry, and its name."""

DEFINITIONS = {
    "projects": "project",
    "entities": "entity",
    "data_sources": "data source",
    "feature_views": "feature view",
    "stream_feature_views": "stream feature view",
    "label_views": "label view",
    "on_demand_feature_views": "on-demand feature view",
    "feature_services": "feature service",
    "permissions": "permission",
}
"""The kinds that a repository defines, with their names for people. Each is a list of the message, and a SQL table."""

KINDS = [kind for kind in (*DEFINITIONS, "saved_datasets", "validation_references") if hasattr(Registry(), kind)]
"""All the kinds that this version of Feast has."""

_MATERIALIZING, _AVAILABLE = 3, 4


def new() -> Snapshot:
    return Registry(registry_schema_version="1")


def copy(message: Any) -> Any:
    return type(message).FromString(message.SerializeToString())


def spec_of(entry: Any) -> Any:
    """Return the part of an entry that has its name and its project."""
    return getattr(entry, "spec", entry)


def entries(snapshot: Snapshot, kinds: Collection[str] = KINDS) -> dict[Key, Any]:
    return {(kind, spec_of(it).name): it for kind in KINDS if kind in kinds for it in getattr(snapshot, kind)}


def history(snapshot: Snapshot) -> Any:
    """Return the earlier versions of the views. Feast keeps them from 0.62 on."""
    return snapshot.feature_view_version_history.records if hasattr(snapshot, "feature_view_version_history") else []


def assemble(found: dict[Key, Any], records: Iterable[Any]) -> Snapshot:
    """Make a snapshot of those entries, with the history of the views among them."""
    snapshot = new()
    for (kind, _name), entry in found.items():
        getattr(snapshot, kind).append(entry)
    views = {name for kind, name in found if kind.endswith("views")}
    history(snapshot).extend(record for record in records if record.feature_view_name in views)
    return snapshot


def without(snapshot: Snapshot, keys: Collection[Key]) -> Snapshot:
    return assemble({key: it for key, it in entries(snapshot).items() if key not in keys}, history(snapshot))


def lists(message: Snapshot) -> Iterator[Any]:
    yield from (getattr(message, kind) for kind in KINDS)
    yield history(message)


def owner(entry: Any) -> str:
    """Return the project of an entry or of a history record."""
    spec = spec_of(entry)
    return str(next(getattr(spec, key) for key in ("project", "project_id", "name") if hasattr(spec, key)))


def at_rest(snapshot: Snapshot) -> Snapshot:
    """Return the snapshot with no view marked as being materialized. Feast serves no such view."""
    settled = copy(snapshot)
    for entry in entries(settled).values():
        if getattr(getattr(entry, "meta", None), "state", None) == _MATERIALIZING:
            entry.meta.state = _AVAILABLE
    return settled
''',
}
