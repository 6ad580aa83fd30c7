"""Take a copy of a project from a registry, and put one in its place.

Feast's own registry classes write as soon as they are opened, and change a SQL registry one object at a time. These
read without writing, and write all at once. Each also keeps messages aside by name, such as the copy that undoes a
release. Other data is kept as JSON within such a message, in a list that a copy has no use for.
"""

from __future__ import annotations

import base64
import json
import time
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from http import HTTPStatus
from pathlib import Path
from typing import Any

import sqlalchemy
from feast import RepoConfig
from feast.infra.registry import registry as file_registry
from feast.infra.registry.sql import metadata
from google.protobuf.message import DecodeError

from feast_runtime.definitions import spec_of

from . import ProgramError, project_copy
from .project_copy import KINDS, VIEWS, Extras, ProjectCopy

Data = dict[str, Any]

_HISTORY, _METADATA, _INFRA = "feature_view_version_history", "feast_metadata", "managed_infra"
_UUID, _UPDATED = "project_uuid", "last_updated_timestamp"
_MATERIALIZED = ("feature_views", "stream_feature_views")
_READS = 20
_BLOB, _MEDIUMBLOB = 2**16 - 1, 2**24 - 1


def can_open(config: Any) -> bool:
    return config.registry.registry_type in ("sql", "file")


def registry_alone(settings: Data) -> RepoConfig:
    """Return a configuration without the other stores, whose classes may need the repository or its packages."""
    others = {"provider": "local", "entity_key_serialization_version": 3}
    return RepoConfig(project=settings["project"], registry=settings["registry"], **others)


def open_registry(config: Any) -> Registry:
    """Return the registry of a `RepoConfig`."""
    kind, remedy = config.registry.registry_type, "use one in SQL or in a bucket"
    if not can_open(config):
        raise ProgramError(f"a registry of the type {kind} cannot be copied or rolled back; {remedy}")
    try:
        return (SqlRegistry if kind == "sql" else FileRegistry)(config)
    except ModuleNotFoundError as error:
        raise ProgramError(
            f"the registry needs the module {error.name}; name its package in spec.extensions.python.requirements, "
            "and for backups and rollbacks set UV_INDEX_URL in spec.extensions.python.envFrom"
        ) from error


def read_json(registry: Registry, name: str) -> Data:
    return _data_in(registry.read_aside(name))


def write_json(registry: Registry, name: str, data: Data) -> None:
    registry.set_aside(name, _holding(data))


def _data_in(kept: ProjectCopy | None) -> Data:
    return json.loads(kept.project_metadata[0].project_uuid) if kept and kept.project_metadata else {}


def _holding(data: Data) -> ProjectCopy:
    return project_copy.new(project_metadata=[{_UUID: json.dumps(data, sort_keys=True)}])


class SqlRegistry:
    def __init__(self, config: Any) -> None:
        self._project = config.project
        self._makes_tables = getattr(config.registry, "schema_mode", "auto") == "auto"
        # An error would otherwise quote the definitions that were being written.
        options = {**config.registry.sqlalchemy_config_kwargs, "hide_parameters": True}
        self._engine = sqlalchemy.create_engine(config.registry.path, **options)

    def read(self) -> ProjectCopy:
        return self.read_all()[0]

    def read_all(self, damaged: list[str] | None = None) -> tuple[ProjectCopy, Extras]:
        """A row that is damaged is an error, unless there is a list to name it in."""
        taken, extras = project_copy.new(), Extras()
        with self._engine.connect() as connection:
            if connection.dialect.name != "sqlite":
                connection.execution_options(isolation_level="REPEATABLE READ")
            for kind in KINDS:
                for row in self._rows(connection, kind):
                    if not (entry := _parsed(taken, kind, row, damaged)):
                        continue
                    if kind != "projects":
                        spec_of(entry).project = self._project
                    if noted := row.get("user_metadata"):
                        extras.user_metadata.setdefault(kind, {})[entry.spec.name] = base64.b64encode(noted).decode()
            extras.metadata = {it["metadata_key"]: it["metadata_value"] for it in self._rows(connection, _METADATA)}
            extras.metadata.pop(_UPDATED, None)
            for row in self._rows(connection, _HISTORY):
                values = {**row, "feature_view_proto": bytes(row["feature_view_proto"])}
                project_copy.history(taken).add(**values | {"created_timestamp": {"seconds": row["created_timestamp"]}})
        return taken, extras

    def write(self, wanted: ProjectCopy, extras: Extras | None = None) -> None:
        """Make the project what the copy says, in one transaction. Its extras stay, unless some are given."""
        if extras and self._makes_tables:
            metadata.create_all(self._engine)
        with self._engine.begin() as connection:
            for kind in KINDS:
                self._put(connection, kind, {spec_of(it).name: it.SerializeToString() for it in getattr(wanted, kind)})
            if (table := metadata.tables.get(_HISTORY)) is not None:
                connection.execute(table.delete().where(self._ours(_HISTORY)))
                for record in project_copy.history(wanted):
                    values = {column.name: getattr(record, column.name) for column in table.columns}
                    connection.execute(table.insert(), values | {"created_timestamp": record.created_timestamp.seconds})
            if extras:
                self._put_extras(connection, extras)

    def other_projects(self) -> list[str]:
        return sorted({project for project, _name in self.other_views(["feature_views"])})

    def other_views(self, kinds: list[str] = VIEWS) -> list[tuple[str, str]]:
        """Return the project and the name of each view of the other projects."""
        found: list[tuple[str, str]] = []
        with self._engine.connect() as connection:
            for kind in filter(sqlalchemy.inspect(connection).has_table, kinds):
                columns = metadata.tables[kind].c
                query = sqlalchemy.select(columns.project_id, columns[_columns(kind)[0]]).where(~self._ours(kind))
                found += map(tuple, connection.execute(query))
        return found

    def set_aside(self, name: str, kept: ProjectCopy) -> None:
        """Keep it in a row of `managed_infra`, of which Feast reads only the row that it has named itself."""
        with self._engine.begin() as connection:
            self._put(connection, _INFRA, {name: kept.SerializeToString()}, only=name)

    def read_aside(self, name: str) -> ProjectCopy | None:
        with self._engine.connect() as connection:
            rows = self._rows(connection, _INFRA, name)
        return project_copy.new().FromString(bytes(rows[0]["infra_proto"])) if rows else None

    def update_json(self, name: str, changes: Callable[[Data], Data]) -> Data:
        """Replace the keys that a function gives for the data, while no other process can. Return all of it."""

        def update(stored: ProjectCopy) -> None:
            stored.CopyFrom(_holding((data := _data_in(stored)) | changes(data)))

        if not self._change(_INFRA, name, kept := project_copy.new(), update):
            row = {"infra_name": name, "project_id": self._project, "infra_proto": b"", _UPDATED: 0}
            with suppress(sqlalchemy.exc.IntegrityError), self._engine.begin() as connection:  # Another was first.
                connection.execute(metadata.tables[_INFRA].insert(), row)
            self._change(_INFRA, name, kept, update)
        return _data_in(kept)

    def change_view(self, name: str, change: Callable[[Any], None]) -> None:
        """Have a function change a view's entry as it is now, if the view is still there."""
        for kind in _MATERIALIZED:
            if self._change(kind, name, getattr(project_copy.new(), kind).add(), change):
                return

    def _change(self, kind: str, name: str, message: Any, change: Callable[[Any], None]) -> bool:
        """Read a row into the message, have the function change that, and store it. Say whether there is such a row."""
        table, column, row = metadata.tables[kind], _columns(kind)[1], self._ours(kind, name)
        with self._engine.begin() as connection:
            # This locks the row in every database. SQLite has no SELECT FOR UPDATE.
            connection.execute(table.update().where(row).values({_UPDATED: int(time.time())}))
            if (stored := connection.scalar(sqlalchemy.select(table.c[column]).where(row))) is not None:
                message.ParseFromString(bytes(stored))
                change(message)
                _check_room(connection, kind, message.ByteSize())
                connection.execute(table.update().where(row).values({column: message.SerializeToString()}))
        return stored is not None

    def _ours(self, kind: str, name: str | None = None) -> Any:
        """Return the condition for the project's rows of a table, or for its row of that name."""
        columns = metadata.tables[kind].c
        ours = columns.project_id == self._project
        return ours if name is None else ours & (columns[_columns(kind)[0]] == name)

    def _rows(self, connection: Any, kind: str, name: str | None = None) -> list[Any]:
        if kind not in metadata.tables or not sqlalchemy.inspect(connection).has_table(kind):
            return []
        return list(connection.execute(metadata.tables[kind].select().where(self._ours(kind, name))).mappings())

    def _put_extras(self, connection: Any, extras: Extras) -> None:
        table, now = metadata.tables[_METADATA], int(time.time())
        connection.execute(table.delete().where(self._ours(_METADATA)))
        for key, value in {**extras.metadata, _UPDATED: str(now)}.items():
            row = {"project_id": self._project, "metadata_key": key, "metadata_value": value, _UPDATED: now}
            connection.execute(table.insert(), row)
        for kind in (it for it in KINDS if "user_metadata" in metadata.tables[it].c):
            update = metadata.tables[kind].update()
            connection.execute(update.where(self._ours(kind)).values(user_metadata=None))
            for name, noted in extras.user_metadata.get(kind, {}).items():
                connection.execute(update.where(self._ours(kind, name)).values(user_metadata=base64.b64decode(noted)))

    def _put(self, connection: Any, kind: str, messages: dict[str, bytes], only: str | None = None) -> None:
        """Write the rows that differ, by name, and delete the project's other rows. `only` confines it to one name."""
        table, (name_column, message_column) = metadata.tables[kind], _columns(kind)
        _check_room(connection, kind, max(map(len, messages.values()), default=0))
        stored = {row[name_column]: bytes(row[message_column]) for row in self._rows(connection, kind, only)}
        for name in stored | messages:
            values = {message_column: messages.get(name), _UPDATED: int(time.time())}
            if name not in messages:
                connection.execute(table.delete().where(self._ours(kind, name)))
            elif name not in stored:
                connection.execute(table.insert(), {**values, name_column: name, "project_id": self._project})
            elif stored[name] != messages[name]:
                connection.execute(table.update().where(self._ours(kind, name)).values(values))


def _parsed(taken: ProjectCopy, kind: str, row: Any, damaged: list[str] | None) -> Any:
    """Add a row's message to the copy, and return that entry."""
    name, message = (row[it] for it in _columns(kind))
    try:
        (entry := getattr(taken, kind).add()).ParseFromString(bytes(message))
    except DecodeError:
        place = f"row {name} of the registry's table {kind}"
        if damaged is None:
            raise ProgramError(f"the {place} is damaged; restore a backup, or delete the row") from None
        damaged.append(place)
        del getattr(taken, kind)[-1]
        return None
    return entry


def _check_room(connection: Any, table: str, size: int) -> None:
    """Fail if MySQL would refuse or cut a message. Before 0.65, Feast's columns were too small for a whole project."""
    if size > _BLOB and connection.dialect.name in ("mysql", "mariadb"):
        column = _columns(table)[1]
        found = next(it["type"] for it in sqlalchemy.inspect(connection).get_columns(table) if it["name"] == column)
        if size > {"BLOB": _BLOB, "MEDIUMBLOB": _MEDIUMBLOB}.get(type(found).__name__, size):
            raise ProgramError(
                f"the registry's column {table}.{column} is too small for {size:,} bytes; in its database, run: "
                f"ALTER TABLE {table} MODIFY {column} LONGBLOB NOT NULL"
            )


def _columns(kind: str) -> tuple[str, str]:
    """Return the columns with a row's name and with its message."""
    names = [column.name for column in metadata.tables[kind].columns]
    return next(it for it in names if it.endswith("_name")), next(it for it in names if it.endswith("_proto"))


class FileRegistry:
    """A registry in one file, on a disk or in a bucket. Each message that is set aside has a file beside it."""

    def __init__(self, config: Any) -> None:
        self._project, self._config, self._file = config.project, config, _file(config, "")

    def read(self) -> ProjectCopy:
        """Return the project in order to change it, which is refused if the file holds another."""
        return self._part(self._alone())

    def read_all(self, _damaged: list[str] | None = None) -> tuple[ProjectCopy, Extras]:
        whole = self._whole()
        # Feast has no field for other notes on a project, and so writes them as JSON in place of the UUID.
        noted = next((it.project_uuid for it in whole.project_metadata if it.project == self._project), "") or "{}"
        return self._part(whole), Extras(json.loads(noted) if noted.startswith("{") else {_UUID: noted})

    def write(self, wanted: ProjectCopy, extras: Extras | None = None) -> None:
        whole = self._alone()
        if extras and (noted := extras.metadata):
            own = next((it for it in whole.project_metadata if it.project == self._project), None)
            entry = own or whole.project_metadata.add(project=self._project)
            entry.project_uuid = noted[_UUID] if noted.keys() == {_UUID} else json.dumps(noted)
        for target, source in zip(_lists(whole), _lists(wanted), strict=True):
            others = [deepcopy(entry) for entry in target if _owner(entry) != self._project]
            del target[:]
            target.extend([*others, *source])
        self._file.update_registry_proto(whole)

    def other_projects(self, whole: ProjectCopy | None = None) -> list[str]:
        whole = whole or self._whole()
        owners = {_owner(it) for kind in KINDS if kind != "projects" for it in getattr(whole, kind)}
        return sorted(owners - {self._project})

    def other_views(self) -> list[tuple[str, str]]:
        """Return none, as `read` refuses a file that has another project."""
        return []

    def set_aside(self, name: str, kept: ProjectCopy) -> None:
        _file(self._config, f".{name}").update_registry_proto(kept)

    def read_aside(self, name: str) -> ProjectCopy | None:
        return _read_file(_file(self._config, f".{name}"))

    def update_json(self, name: str, changes: Callable[[Data], Data]) -> Data:
        data = read_json(self, name)
        write_json(self, name, data := data | changes(data))
        return data

    def change_view(self, name: str, change: Callable[[Any], None]) -> None:
        whole = self._whole()
        for entry in (it for kind in _MATERIALIZED for it in getattr(whole, kind)):
            if (entry.spec.project, entry.spec.name) == (self._project, name):
                change(entry)
                self._file.update_registry_proto(whole)

    def _part(self, whole: ProjectCopy) -> ProjectCopy:
        taken = project_copy.new()
        for source, target in zip(_lists(whole), _lists(taken), strict=True):
            target.extend(entry for entry in source if _owner(entry) == self._project)
        return taken

    def _whole(self) -> ProjectCopy:
        # Feast empties a file before it writes it, and an empty file reads as a registry with nothing in it.
        for _attempt in range(_READS):
            if (whole := _read_file(self._file)) is None or whole.version_id:
                return whole or project_copy.new()
            time.sleep(0.1)
        raise ProgramError("the registry's file is empty; delete it, and then restore a backup or start anew")

    def _alone(self) -> ProjectCopy:
        if others := self.other_projects(whole := self._whole()):
            raise ProgramError(
                f"the registry's file also holds the project {', '.join(others)}, whose changes could be lost, as "
                "Feast rewrites the file whole; give each project a file of its own, or use a SQL registry"
            )
        return whole


Registry = SqlRegistry | FileRegistry


def _lists(message: ProjectCopy) -> list[Any]:
    return [*(getattr(message, kind) for kind in KINDS), project_copy.history(message)]


def _owner(entry: Any) -> str:
    """Return the project of an entry or of a history record."""
    spec = spec_of(entry)
    return str(next(getattr(spec, key) for key in ("project", "project_id", "name") if hasattr(spec, key)))


def _file(config: Any, suffix: str) -> Any:
    settings = config.registry.model_copy(update={"path": config.registry.path + suffix})
    if settings.registry_store_type:
        kind = file_registry.get_registry_store_class_from_type(settings.registry_store_type)
    else:
        kind = file_registry.get_registry_store_class_from_scheme(settings.path)
    return kind(settings, config.repo_path or Path.cwd())


def _read_file(file: Any) -> ProjectCopy | None:
    try:
        return file.get_registry_proto()
    except DecodeError:
        raise ProgramError("the registry's file is damaged; move it aside, and then restore a backup") from None
    except FileNotFoundError as error:
        # Feast says this of whatever S3 answers, also of a refusal.
        status = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {}).get("HTTPStatusCode", 404)
        if status != HTTPStatus.NOT_FOUND:
            raise ProgramError(f"the registry's bucket answers with status {status}; check the pod's rights") from error
        return None
