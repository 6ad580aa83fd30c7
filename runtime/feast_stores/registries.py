"""Take a copy of a project from a registry, and put one in its place.

Feast's own registry classes write as soon as they are opened, and change a SQL registry one object at a time. These
read without writing, and write all at once. Each also keeps things aside, such as the copy that undoes a release.
"""

from __future__ import annotations

import base64
import json
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

import sqlalchemy
from feast.infra.registry import registry as file_registry
from feast.infra.registry.sql import metadata
from google.protobuf.message import DecodeError

from feast_runtime.definitions import spec_of

from . import ProgramError, project_copy
from .project_copy import Extras, ProjectCopy

_ASIDE = "before-release"
_HISTORY = "feature_view_version_history"
_METADATA, _UUID, _UPDATED = "feast_metadata", "project_uuid", "last_updated_timestamp"
_MATERIALIZED = ("feature_views", "stream_feature_views")
_READS = 20
_BLOB, _MEDIUMBLOB = 2**16 - 1, 2**24 - 1


def can_open(config: Any) -> bool:
    return config.registry.registry_type in ("sql", "file")


def open_registry(config: Any) -> SqlRegistry | FileRegistry:
    """Return the registry of a `RepoConfig`."""
    kind = config.registry.registry_type
    if not can_open(config):
        raise ProgramError(
            f"a registry of the type {kind} cannot be copied or rolled back; use one in SQL or in a bucket"
        )
    return (SqlRegistry if kind == "sql" else FileRegistry)(config)


def read_json(registry: Any, name: str) -> dict[str, Any]:
    """Return data that was set aside. It is kept as a copy of a project is, in a list that a copy has no use for."""
    return _data_in(registry.read_aside(name))


def write_json(registry: Any, name: str, data: dict[str, Any]) -> None:
    registry.set_aside(_holding(data), name)


def _data_in(kept: ProjectCopy | None) -> dict[str, Any]:
    return json.loads(kept.project_metadata[0].project_uuid) if kept and kept.project_metadata else {}


def _holding(data: dict[str, Any]) -> ProjectCopy:
    kept = project_copy.new()
    kept.project_metadata.add(project_uuid=json.dumps(data, sort_keys=True))
    return kept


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
            for kind in project_copy.KINDS:
                for row in self._rows(connection, kind):
                    if not (entry := _parsed(taken, kind, row, damaged)):
                        continue
                    if kind != "projects":
                        spec_of(entry).project = self._project
                    if noted := row.get("user_metadata"):
                        extras.user_metadata.setdefault(kind, {})[entry.spec.name] = base64.b64encode(noted).decode()
            for row in self._rows(connection, _METADATA):
                if row["metadata_key"] != _UPDATED:
                    extras.metadata[row["metadata_key"]] = row["metadata_value"]
            for row in self._rows(connection, _HISTORY):
                values = {**row, "feature_view_proto": bytes(row["feature_view_proto"])}
                project_copy.history(taken).add(**values | {"created_timestamp": {"seconds": row["created_timestamp"]}})
        return taken, extras

    def write(self, wanted: ProjectCopy, extras: Extras | None = None) -> None:
        """Make the project what the copy says, in one transaction. Its extras stay, unless some are given."""
        if extras and self._makes_tables:
            metadata.create_all(self._engine)
        with self._engine.begin() as connection:
            for kind in project_copy.KINDS:
                found = {spec_of(it).name: it.SerializeToString() for it in getattr(wanted, kind)}
                self._put(connection, kind, found, only=False)
            if (table := metadata.tables.get(_HISTORY)) is not None:
                connection.execute(table.delete().where(table.c.project_id == self._project))
                for record in project_copy.history(wanted):
                    values = {column.name: getattr(record, column.name) for column in table.columns}
                    connection.execute(table.insert(), values | {"created_timestamp": record.created_timestamp.seconds})
            if extras:
                self._put_extras(connection, extras)

    def other_projects(self) -> list[str]:
        column = metadata.tables["feature_views"].c.project_id
        with self._engine.connect() as connection:
            return sorted(set(connection.scalars(sqlalchemy.select(column).distinct())) - {self._project})

    def other_views(self) -> list[tuple[str, str]]:
        """Return the project and the name of each view of the other projects."""
        found: list[tuple[str, str]] = []
        with self._engine.connect() as connection:
            for kind in (it for it in project_copy.KINDS if it.endswith("views")):
                table = metadata.tables[kind]
                if sqlalchemy.inspect(connection).has_table(kind):
                    query = sqlalchemy.select(table.c.project_id, table.c[_columns(kind)[0]])
                    found += map(tuple, connection.execute(query.where(table.c.project_id != self._project)))
        return found

    def set_aside(self, kept: ProjectCopy, name: str = _ASIDE) -> None:
        """Keep it in a row of `managed_infra`, of which Feast reads only the row that it has named itself."""
        with self._engine.begin() as connection:
            self._put(connection, "managed_infra", {name: kept.SerializeToString()}, only=True)

    def read_aside(self, name: str = _ASIDE) -> ProjectCopy | None:
        with self._engine.connect() as connection:
            rows = [row for row in self._rows(connection, "managed_infra") if row["infra_name"] == name]
        return project_copy.new().FromString(bytes(rows[0]["infra_proto"])) if rows else None

    def change_json(self, name: str, change: Callable[[dict[str, Any]], object]) -> dict[str, Any]:
        """Have a function change data that is set aside, while no other process can. Return the data."""
        data: dict[str, Any] = {}

        def changed(stored: bytes) -> bytes:
            data.update(_data_in(project_copy.new().FromString(stored)))
            change(data)
            return bytes(_holding(data).SerializeToString())

        if not self._change("managed_infra", name, changed):
            row = {"infra_name": name, "project_id": self._project, "infra_proto": b"", _UPDATED: 0}
            with suppress(sqlalchemy.exc.IntegrityError), self._engine.begin() as connection:  # Another was first.
                connection.execute(metadata.tables["managed_infra"].insert(), row)
            self._change("managed_infra", name, changed)
        return data

    def change_meta(self, name: str, change: Callable[[Any], None]) -> None:
        """Have a function change the `meta` of a view, if the view is still there. Its definition stays as it is."""
        for kind in _MATERIALIZED:

            def changed(stored: bytes, kind: str = kind) -> bytes:
                entry = getattr(project_copy.new(), kind).add().FromString(stored)
                change(entry.meta)
                return bytes(entry.SerializeToString())

            if self._change(kind, name, changed):
                return

    def _change(self, kind: str, name: str, changed: Callable[[bytes], bytes]) -> bool:
        """Replace a row's message by what the function makes of it. Say whether there is such a row."""
        table, (name_column, message_column) = metadata.tables[kind], _columns(kind)
        row = (table.c.project_id == self._project) & (table.c[name_column] == name)
        with self._engine.begin() as connection:
            # This locks the row in every database. SQLite has no SELECT FOR UPDATE.
            connection.execute(table.update().where(row).values({_UPDATED: int(time.time())}))
            if (stored := connection.scalar(sqlalchemy.select(table.c[message_column]).where(row))) is not None:
                message = changed(bytes(stored))
                _check_room(connection, kind, message_column, len(message))
                connection.execute(table.update().where(row).values({message_column: message}))
        return stored is not None

    def _rows(self, connection: Any, name: str) -> list[Any]:
        if (table := metadata.tables.get(name)) is None or not sqlalchemy.inspect(connection).has_table(name):
            return []
        return list(connection.execute(table.select().where(table.c.project_id == self._project)).mappings())

    def _put_extras(self, connection: Any, extras: Extras) -> None:
        table, now = metadata.tables[_METADATA], int(time.time())
        connection.execute(table.delete().where(table.c.project_id == self._project))
        for key, value in {**extras.metadata, _UPDATED: str(now)}.items():
            row = {"project_id": self._project, "metadata_key": key, "metadata_value": value, _UPDATED: now}
            connection.execute(table.insert(), row)
        for kind in (it for it in project_copy.KINDS if "user_metadata" in metadata.tables[it].c):
            table = metadata.tables[kind]
            ours = table.update().where(table.c.project_id == self._project)
            connection.execute(ours.values(user_metadata=None))
            for name, noted in extras.user_metadata.get(kind, {}).items():
                row = table.c[_columns(kind)[0]] == name
                connection.execute(ours.where(row).values(user_metadata=base64.b64decode(noted)))

    def _put(self, connection: Any, kind: str, messages: dict[str, bytes], *, only: bool) -> None:
        """Write the rows that differ, by name. Unless it is `only` these, the project's other rows are deleted."""
        table, (name_column, message_column) = metadata.tables[kind], _columns(kind)
        _check_room(connection, kind, message_column, max(map(len, messages.values()), default=0))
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


def _check_room(connection: Any, table: str, column: str, size: int) -> None:
    """Fail if MySQL would refuse or cut a value. Before 0.65, Feast made its columns too small for a whole project."""
    if size > _BLOB and connection.dialect.name in ("mysql", "mariadb"):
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
    """A registry in one file, on a disk or in a bucket."""

    def __init__(self, config: Any) -> None:
        self._project, self._config, self._file = config.project, config, _file(config, "")

    def read(self) -> ProjectCopy:
        """Return the project in order to change it, which is refused if the file holds another."""
        return self._part(self._alone(self._whole()))

    def read_all(self, _damaged: list[str] | None = None) -> tuple[ProjectCopy, Extras]:
        whole = self._whole()
        # Feast has no field for other notes on a project, and so writes them as JSON in place of the UUID.
        noted = next((it.project_uuid for it in whole.project_metadata if it.project == self._project), "")
        return self._part(whole), Extras(
            json.loads(noted) if noted.startswith("{") else {_UUID: noted} if noted else {}
        )

    def write(self, wanted: ProjectCopy, extras: Extras | None = None) -> None:
        whole = self._alone(self._whole())
        if extras and (noted := extras.metadata):
            own = next((it for it in whole.project_metadata if it.project == self._project), None)
            entry = own or whole.project_metadata.add(project=self._project)
            entry.project_uuid = noted[_UUID] if noted.keys() == {_UUID} else json.dumps(noted)
        for target, source in zip(project_copy.lists(whole), project_copy.lists(wanted), strict=True):
            others = [project_copy.clone(entry) for entry in target if project_copy.owner(entry) != self._project]
            del target[:]
            target.extend([*others, *source])
        self._file.update_registry_proto(whole)

    def other_projects(self) -> list[str]:
        return self._others(self._whole())

    def other_views(self) -> list[tuple[str, str]]:
        """Return none, as `read` refuses a file that has another project."""
        return []

    def set_aside(self, kept: ProjectCopy, name: str = _ASIDE) -> None:
        _file(self._config, f".{name}").update_registry_proto(kept)

    def read_aside(self, name: str = _ASIDE) -> ProjectCopy | None:
        return _read_file(_file(self._config, f".{name}"))

    def change_json(self, name: str, change: Callable[[dict[str, Any]], object]) -> dict[str, Any]:
        change(data := read_json(self, name))
        write_json(self, name, data)
        return data

    def change_meta(self, name: str, change: Callable[[Any], None]) -> None:
        """Change a view's `meta` in the file as it is now, and not as it was when the view's work began."""
        whole = self._whole()
        for entry in (it for kind in _MATERIALIZED for it in getattr(whole, kind)):
            if (entry.spec.project, entry.spec.name) == (self._project, name):
                change(entry.meta)
                self._file.update_registry_proto(whole)

    def _part(self, whole: ProjectCopy) -> ProjectCopy:
        taken = project_copy.new()
        for source, target in zip(project_copy.lists(whole), project_copy.lists(taken), strict=True):
            target.extend(entry for entry in source if project_copy.owner(entry) == self._project)
        return taken

    def _whole(self) -> ProjectCopy:
        # Feast empties a file before it writes it, and an empty file reads as a registry with nothing in it.
        for _attempt in range(_READS):
            if (whole := _read_file(self._file)) is None:
                return project_copy.new()
            if whole.version_id:
                return whole
            time.sleep(0.1)
        raise ProgramError("the registry's file is empty; delete it, and then restore a backup or start anew")

    def _others(self, whole: ProjectCopy) -> list[str]:
        owners = {
            project_copy.owner(it) for kind in project_copy.KINDS if kind != "projects" for it in getattr(whole, kind)
        }
        return sorted(owners - {self._project})

    def _alone(self, whole: ProjectCopy) -> ProjectCopy:
        if others := self._others(whole):
            raise ProgramError(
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
