"""How the files of `runtime/` reach a pod: in an immutable ConfigMap that is named for its content, as a volume."""

from __future__ import annotations

from functools import cache

from ..._data import Object, digest
from ..._shipped import Shipped, shipped
from ..._spec.launcher import RUNTIME_DIR
from ..._spec.store import Store
from ..objects import child

RUNTIME = "runtime"
"""The service-type label of the ConfigMap."""

VOLUME = "feast-runtime"
MOUNT = {"name": VOLUME, "mountPath": RUNTIME_DIR, "readOnly": True}

SERVERS, PROGRAMS, PROBE = "servers", "programs", "probe"
"""The parts of `runtime/`. Servers mount only theirs, so a change to a Job's program changes no server's template."""

_PARTS = {"feast_launcher.py": SERVERS, "sitecustomize.py": SERVERS, "feast_runtime": SERVERS, "feast_probe": PROBE}
"""By the first name in a file's path. Any other file is for the Jobs of releases and backups."""


def files_of(*parts: str) -> dict[str, str]:
    """Return the files of those parts, by path."""
    return _files(shipped(), *parts)


def runtime_config_map(store: Store, part: str) -> Object:
    name = _name(store, part)
    return child(store, "v1", "ConfigMap", name, RUNTIME, immutable=True, data=runtime_data(name))


def runtime_data(name: str) -> Object | None:
    """Return the data of the ConfigMap of that name, or None if the name is not of this collection's files."""
    for part in (SERVERS, PROGRAMS):
        files, suffix = _mounted(shipped(), part)
        if name.endswith(suffix):
            return {_key(path): text for path, text in files.items()}
    return None


def runtime_volume(store: Store, part: str) -> Object:
    items = [{"key": _key(path), "path": path} for path in _mounted(shipped(), part)[0]]
    return {"name": VOLUME, "configMap": {"name": _name(store, part), "items": items}}


def _name(store: Store, part: str) -> str:
    return store.id.child(f"{RUNTIME}-{_mounted(shipped(), part)[1]}")


@cache
def _mounted(collection: Shipped, part: str) -> tuple[dict[str, str], str]:
    """Return the files that a pod mounts, and their digest. Jobs start through the servers' launcher too."""
    files = _files(collection, SERVERS) | _files(collection, part)
    return files, digest(files)


def _files(collection: Shipped, *parts: str) -> dict[str, str]:
    return {
        path: text for path, text in collection.runtime.items() if _PARTS.get(path.split("/")[0], PROGRAMS) in parts
    }


def _key(path: str) -> str:
    """Turn a path into a ConfigMap's key, which cannot have a slash."""
    return path.replace("/", ".")
