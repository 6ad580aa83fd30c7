"""Have the online server keep the definitions of its own revision, while a release has put another's in the registry.

A function in those could import what this pod's copy of the repository lacks. So a release sets aside the definitions
that it replaces, marked with their revision. `feast_stores/registries.py` writes what this file reads.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from feast.protos.feast.core.Registry_pb2 import Registry

from . import OUTGOING, REVISION
from .corrections import around


def install(store: Any) -> None:
    if os.getenv(REVISION):
        (_in_sql if store.config.registry.registry_type == "sql" else _in_file)(store)


def _in_sql(store: Any) -> None:
    from feast.infra.registry.sql import managed_infra as table

    engine = store.registry.read_engine
    query = table.select().where(table.c.project_id == store.project, table.c.infra_name == OUTGOING)

    def read_aside() -> Any:
        with engine.connect() as connection:
            row = connection.execute(query).first()
        return row and Registry.FromString(bytes(row.infra_proto))

    @around(store.registry, "proto")
    def read(original: Callable[[], Any]) -> Any:
        # The copy is set aside before the registry changes, so it has to be read afterwards.
        try:
            live = original()
        except Exception:  # Feast loads each function as it reads.
            if own := _own(read_aside()):
                return own
            raise
        return _own(read_aside()) or live


def _in_file(store: Any) -> None:
    file, settings = store.registry._registry_store, store.config.registry
    aside = type(file)(settings.model_copy(update={"path": f"{settings.path}.{OUTGOING}"}), store.repo_path)

    def read_own() -> Any:
        with suppress(FileNotFoundError):
            return _own(aside.get_registry_proto())

    @around(file, "get_registry_proto")
    def read(original: Callable[[], Any]) -> Any:
        live = original()
        return read_own() or live

    @around(file, "update_registry_proto")
    def write(original: Callable[[Any], None], whole: Any) -> None:
        if read_own():  # Feast writes back all that it has read.
            raise PermissionError("this pod is of another revision than the registry, and must not write to it")
        original(whole)


def _own(aside: Any) -> Any:
    """Return the copy if it is of this pod's revision."""
    is_own = aside and any(mark.project_uuid == os.environ[REVISION] for mark in aside.project_metadata)
    return aside if is_own else None
