"""Have the online server keep the definitions of its own revision, while a release has put another's in the registry.

A function in those could import what this pod's copy of the repository lacks. So a release sets aside the definitions
that it replaces, marked with their revision. `feast_programs/records.py` writes what this file reads.
"""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any

from . import OUTGOING, REVISION, Function
from .corrections import around


def keep_revision(store: Any) -> None:
    if os.getenv(REVISION):
        (_in_sql if store.config.registry.registry_type == "sql" else _in_file)(store)


def _in_sql(store: Any) -> None:
    from feast.infra.registry.sql import managed_infra as table
    from feast.protos.feast.core.Registry_pb2 import Registry

    engine = store.registry.read_engine
    query = table.select().where(table.c.project_id == store.project, table.c.infra_name == OUTGOING)

    def read_own() -> Any:
        with engine.connect() as connection:
            row = connection.execute(query).first()
        return row and _if_own(Registry.FromString(bytes(row.infra_proto)))

    @around(store.registry, "proto")
    def read(original: Function) -> Any:
        # The copy is set aside before the registry changes, so it has to be read afterwards.
        try:
            live = original()
        except Exception:  # Feast loads each function as it reads.
            if own := read_own():
                return own
            raise
        return read_own() or live


def _in_file(store: Any) -> None:
    file, settings = store.registry._registry_store, store.config.registry
    aside = type(file)(settings.model_copy(update={"path": f"{settings.path}.{OUTGOING}"}), store.repo_path)

    def read_own() -> Any:
        with suppress(FileNotFoundError):
            return _if_own(aside.get_registry_proto())

    @around(file, "get_registry_proto")
    def read(original: Function) -> Any:
        live = original()
        return read_own() or live

    @around(file, "update_registry_proto")
    def write(original: Function, whole: Any) -> None:
        if read_own():  # Feast writes back all that it has read.
            raise PermissionError("this pod is of another revision than the registry, and must not write to it")
        original(whole)


def _if_own(aside: Any) -> Any:
    return aside if any(mark.project_uuid == os.environ[REVISION] for mark in aside.project_metadata) else None
