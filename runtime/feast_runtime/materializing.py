"""Keep a registry in a file or in a bucket readable while a view is materialized.

The faults:
- In Feast 0.66 to 0.68, with a registry in a file or in a bucket, a view is marked as being materialized, and refuses
  reads until the mark is gone. An interrupted run leaves the mark.
- In 0.58 to 0.68, a local registry is emptied before it is written. A reader then finds no views, and a writer that is
  killed leaves none.
"""

from __future__ import annotations

import copy
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from . import Function
from .corrections import correction

_MATERIALIZING, AVAILABLE = 3, 4


def settle(registry: Any) -> Any:
    """Take the mark off every view of a `feast.core.Registry` message, and return the message."""
    for field, entries in registry.ListFields():
        for entry in entries if field.name.endswith("views") else ():
            if getattr(entry.meta, "state", None) == _MATERIALIZING:
                entry.meta.state = AVAILABLE
    return registry


@correction("feast.utils", "_get_feature_views_to_use")
def serve_meanwhile(original: Function, registry: Any, *arguments: Any, **keywords: Any) -> Any:
    """Have a server read past the mark, whoever has set it."""
    return original(_Settled(registry), *arguments, **keywords)


class _Settled:
    """Stands in for a registry, and gives its views without the mark."""

    def __init__(self, registry: Any) -> None:
        self._registry = registry

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._registry, name)
        if name not in ("get_any_feature_view", "get_feature_view_by_version"):
            return found

        def get(*arguments: Any, **keywords: Any) -> Any:
            view = found(*arguments, **keywords)
            if getattr(view, "state", None) == _MATERIALIZING:
                view.state = type(view.state)(AVAILABLE)
            return view

        return get


@correction("feast.infra.registry.file:FileRegistryStore", "_write_registry")
def write_whole(original: Function, store: Any, registry: Any) -> None:
    """Replace a local registry in one step, and without the mark, which clients of a registry server would see."""
    path = store._filepath.resolve()
    if not path.exists() or not os.access(path.parent, os.W_OK) or os.path.ismount(path):
        original(store, registry)
        return
    settled = settle(copy.deepcopy(registry))
    # Beside it, so that it is on the same volume.
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
        draft = copy.copy(store)
        draft._filepath = Path(folder, path.name)
        original(draft, settled)
        shutil.copymode(path, draft._filepath)
        draft._filepath.replace(path)
    registry.version_id = settled.version_id
    registry.last_updated.CopyFrom(settled.last_updated)
