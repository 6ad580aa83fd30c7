"""How the files of `runtime/` reach a pod: in an immutable ConfigMap that is named for its content, as a volume."""

from __future__ import annotations

from functools import cache

from ..._data import Object, digest
from ..._spec.launcher import RUNTIME_DIR
from ..._spec.store import Store
from ..objects import child
from . import edition_2

RUNTIME = "runtime"
"""The service-type label of the ConfigMap."""

VOLUME = "feast-runtime"
MOUNT = {"name": VOLUME, "mountPath": RUNTIME_DIR, "readOnly": True}

# A module's payload takes only Python files that are imported by name, so each edition's files are packed into one.
_PACKS = {2: edition_2.FILES}


def runtime_config_map(store: Store, edition: int) -> Object:
    return child(store, "v1", "ConfigMap", _name(store, edition), RUNTIME, immutable=True, data=runtime_data(edition))


def runtime_data(edition: int) -> Object:
    return {_key(path): text for path, text in _files(edition).items()}


def runtime_volume(store: Store, edition: int) -> Object:
    items = [{"key": _key(path), "path": path} for path in _files(edition)]
    return {"name": VOLUME, "configMap": {"name": _name(store, edition), "items": items}}


def _files(edition: int) -> dict[str, str]:
    """Return an edition's files. One that has no pack of its own keeps those of the edition before it."""
    return _PACKS[max(packed for packed in _PACKS if packed <= edition)]


def _name(store: Store, edition: int) -> str:
    return store.id.child(f"runtime-{_digest(edition)}")


@cache
def _digest(edition: int) -> str:
    return digest(_files(edition))


def _key(path: str) -> str:
    """Turn a path into a ConfigMap's key, which cannot have a slash."""
    return path.replace("/", ".")
