"""Connect to Ray only when there is work for it, and with this Feast on its workers.

The faults, in Feast 0.58 to 0.69:
- `ray.engine` connects as soon as it is opened, which `feast apply` does. So no pod starts while Ray is down.
- With KubeRay, it has the workers install whichever Feast is the newest.
"""

from __future__ import annotations

from importlib.metadata import version
from typing import Any

from . import Function
from .corrections import around


def connect_to_ray_late(module: Any) -> None:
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
