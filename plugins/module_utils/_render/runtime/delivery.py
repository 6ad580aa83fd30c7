"""How the files of `runtime/` reach a pod: in an immutable ConfigMap that is named for its content, as a volume."""

from __future__ import annotations

from functools import cache
from typing import Literal

from ..._data import Object, digest
from ..._spec.launcher import RUNTIME_DIR
from ..._spec.store import Store
from ..objects import child
from . import edition_2, steps

RUNTIME = "runtime"
"""The service-type label of the ConfigMap."""

VOLUME = "feast-runtime"
MOUNT = {"name": VOLUME, "mountPath": RUNTIME_DIR, "readOnly": True}

Pack = int | Literal["steps"]
"""An edition of the servers' files, or the files of a release's Jobs."""

STEPS: Pack = "steps"
"""No server mounts these, so they can change with no new edition."""

# A module's payload takes only Python files that are imported by name, so each edition's files are packed into one.
_EDITIONS = {2: edition_2.FILES}


def runtime_config_map(store: Store, pack: Pack) -> Object:
    name = store.id.child(f"{RUNTIME}-{_digest(pack)}")
    return child(store, "v1", "ConfigMap", name, RUNTIME, immutable=True, data=runtime_data(name))


def runtime_data(name: str) -> Object:
    """Return the data of the ConfigMap of that name."""
    pack = next(it for it in (*_EDITIONS, STEPS) if name.endswith(_digest(it)))
    return {_key(path): text for path, text in _files(pack).items()}


def runtime_volume(store: Store, pack: Pack) -> Object:
    items = [{"key": _key(path), "path": path} for path in _files(pack)]
    return {"name": VOLUME, "configMap": {"name": store.id.child(f"{RUNTIME}-{_digest(pack)}"), "items": items}}


def _files(pack: Pack) -> dict[str, str]:
    """Return a pack's files. An edition that has none of its own keeps those of the edition before it."""
    if pack == "steps":
        return _EDITIONS[max(_EDITIONS)] | steps.FILES
    return _EDITIONS[max(packed for packed in _EDITIONS if packed <= pack)]


@cache
def _digest(pack: Pack) -> str:
    return digest(_files(pack))


def _key(path: str) -> str:
    """Turn a path into a ConfigMap's key, which cannot have a slash."""
    return path.replace("/", ".")
