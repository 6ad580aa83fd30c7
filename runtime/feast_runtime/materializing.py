"""Correct what goes wrong around materializing: in the registry, and in Feast's batch engines.

The faults:
- In Feast 0.66 to 0.68, with a registry in a file or in a bucket, a view is marked as being materialized, and refuses
  reads until the mark is gone. An interrupted run leaves the mark.
- In 0.58 to 0.68, a local registry is emptied before it is written. A reader then finds no views, and a writer that is
  killed leaves none.
- In every Feast that has them, the engines `k8s` and `spark_application` copy the whole configuration into a ConfigMap,
  with its variables expanded. Their workers expand none, so variables cannot take the passwords' place.
- In 0.58 to 0.69, `ray.engine` connects as soon as it is opened, which `feast apply` does. So no pod starts while Ray
  is down. With KubeRay, it has the workers install whichever Feast is the newest.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from . import Function
from .corrections import around, correction

_MATERIALIZING, AVAILABLE = 3, 4
_KEY = re.compile(r"(.*[._-])?(password|passwd|passphrase|secret|token|(api|access|private|secret)[._-]?key)", re.I)
_IN_TEXT = re.compile(r"://[^/@\s:]*:[^/\s]+@|\b(password|passwd|pwd)\W{0,2}[=:]", re.I)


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
    settled = settle(type(registry).FromString(registry.SerializeToString()))
    # Beside it, so that it is on the same volume.
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
        draft = object.__new__(type(store))
        draft._filepath = Path(folder, path.name)
        original(draft, settled)
        shutil.copymode(path, draft._filepath)
        draft._filepath.replace(path)
    registry.version_id = settled.version_id
    registry.last_updated.CopyFrom(settled.last_updated)


def keep_passwords(module: Any) -> None:
    """Have the module's engines refuse to materialize if that would publish a password."""

    def materialize(original: Function, engine: Any, *arguments: Any, **keywords: Any) -> Any:
        if found := sorted(set(_credentials(engine.repo_config.model_dump(by_alias=True)))):
            raise PermissionError(
                f"this batch engine would copy {', '.join(found)} into a ConfigMap; use spark.engine or "
                "ray.engine, or have the drivers take their credentials from the environment, as with PGPASSWORD"
            )
        return original(engine, *arguments, **keywords)

    for name, kind in vars(module).items():
        if name.endswith("Engine") and kind.__module__ == module.__name__:
            around(kind, "materialize")(materialize)


def _credentials(node: Any, path: str = "") -> Iterator[str]:
    """Yield the place of each credential in a configuration."""
    if isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _credentials(value, f"{path}.{key}" if path else str(key))
    elif node and not isinstance(node, bool) and (_KEY.fullmatch(path) or _IN_TEXT.search(str(node))):
        yield path


def connect_to_ray_late(module: Any) -> None:
    """Connect to Ray only when there is work for it, and with this Feast on its workers."""
    kind, connect = module.RayComputeEngine, module.RayComputeEngine._ensure_ray_initialized

    def connected(original: Function, engine: Any, *arguments: Any, **keywords: Any) -> Any:
        connect(engine)
        return original(engine, *arguments, **keywords)

    for method in ("_materialize_one", "get_historical_features"):
        around(kind, method)(connected)
    kind._ensure_ray_initialized = lambda _engine: None

    @around("ray", "init")
    def pinned(original: Function, *arguments: Any, **options: Any) -> Any:
        if isinstance(packages := (options.get("runtime_env") or {}).get("pip"), list) and "feast" in packages:
            packages[packages.index("feast")] = f"feast=={version('feast')}"
        return original(*arguments, **options)
