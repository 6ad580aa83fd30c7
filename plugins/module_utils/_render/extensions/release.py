"""Applies `extensions.release` to a store's objects."""

from __future__ import annotations

from ..._data import Object
from ..._spec.store import Store
from ..revision import base_of, pinned
from ..runtime.delivery import PROGRAMS, runtime_config_map
from .common import named


def pin_servers(objects: list[Object], store: Store) -> None:
    """Give the servers their revision, less the commit, and add the code that the release's Jobs run."""
    if store.extensions.release and (deployment := named(objects, "Deployment", store.id.child())):
        deployment |= pinned(deployment, base_of(store, deployment), "")
        objects.append(runtime_config_map(store, PROGRAMS))
