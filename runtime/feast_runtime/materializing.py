"""Keep a view readable while it is materialized, and after that was interrupted.

The faults, with a registry in a file or in a bucket:
- In Feast 0.66 to 0.68, a view is marked as being materialized, and refuses reads until the mark is gone.
- In Feast 0.58 to 0.68, a local file is emptied before it is written. A reader then finds no views, and a writer that
  is killed leaves none.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from .corrections import around

_MATERIALIZING, AVAILABLE = 3, 4


def settle(registry: Any) -> Any:
    """Take the mark off every view of a `feast.core.Registry` message, and return the message."""
    for field, entries in registry.ListFields():
        for entry in entries if field.name.endswith("views") else ():
            if getattr(entry.meta, "state", None) == _MATERIALIZING:
                entry.meta.state = AVAILABLE
    return registry


def serve_meanwhile(_store: Any) -> None:
    """Have a server read past the mark, whoever has set it."""

    @around(import_module("feast.utils"), "_get_feature_views_to_use")
    def look_up(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        if arguments:
            return original(_Settled(arguments[0]), *arguments[1:], **keywords)
        return original(**keywords | {"registry": _Settled(keywords["registry"])})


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


def write_whole(module: Any) -> None:
    """Replace a local registry in one step, and without the mark, which clients of a registry server would see."""

    @around(module.FileRegistryStore, "_write_registry")
    def write(original: Callable[[Any, Any], None], store: Any, registry: Any) -> None:
        path = store._filepath.resolve()
        if not path.exists() or not os.access(path.parent, os.W_OK) or os.path.ismount(path):
            original(store, registry)
            return
        # Beside it, so that it is on the same volume.
        with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
            draft, settled = (
                object.__new__(type(store)),
                settle(type(registry).FromString(registry.SerializeToString())),
            )
            draft._filepath = Path(folder, path.name)
            original(draft, settled)
            shutil.copymode(path, draft._filepath)
            draft._filepath.replace(path)
        registry.version_id = settled.version_id
        registry.last_updated.CopyFrom(settled.last_updated)
