"""Whether a Feast command can run apart from the servers. It can if no data that it touches lives in their pod."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from .._data import Object, dig
from .models.stores import OBJECT_STORAGE, RegistryFile
from .store import STORE_PATHS, Store

_READ_DEFINITIONS = (
    "data-sources", "entities", "feature-services", "feature-views", "features", "label-views",
    "on-demand-feature-views", "permissions", "projects", "registry-dump", "stream-feature-views",
)  # fmt: skip
_TOUCHED = {
    **dict.fromkeys(_READ_DEFINITIONS, ("registry",)),
    # It reads each source's schema, and leaves the online store alone.
    "plan": ("registry", "offline"),
    "configuration": (),
    "version": (),
}
# A URL of anything but a file, or a variable, which is taken to hold one.
_SHARED_PATH = re.compile(r"(?!sqlite|file)[\w+]+://.*|\$\{?\w+\}?")
_WITH_VALUE = ("-c", "--chdir", "--log-level", "-f", "--feature-store-yaml", "-v", "--views", "--version")


def positional(arguments: Sequence[str]) -> list[str]:
    """Return the words after `feast` that are neither an option nor an option's value."""
    pairs = zip(["", *arguments], arguments, strict=False)
    return [word for before, word in pairs if before not in _WITH_VALUE and not word.startswith("-")]


def subcommand(arguments: Sequence[str]) -> str:
    return next(iter(positional(arguments)), "")


def has_shared_registry(store: Store) -> bool:
    """Say whether a pod other than the servers' can reach the registry's data."""
    patch = store.extensions.feature_store_yaml.get("registry")
    if path := dig(patch, "path"):
        type_ = dig(patch, "registry_type") or ("remote" if store.remote_registry else None)
        return type_ == "remote" or _SHARED_PATH.fullmatch(str(path)) is not None
    persistence = store.persistence.get("registry")
    file = persistence and persistence.file
    in_bucket = isinstance(file, RegistryFile) and file.path.startswith(OBJECT_STORAGE)
    return bool(store.remote_registry or in_bucket or (persistence and persistence.store))


def private_stores(store: Store, arguments: Sequence[str]) -> list[str]:
    """Return the spec paths of the stores that the command touches and that only the serving pod can reach.

    With none, it can run as a Job. A command that we do not know is taken to touch every store.
    """
    private = {
        "registry": not has_shared_registry(store),
        # Without a claim, offline files are in object storage or come with the repository, which a Job fetches too.
        "offline": "offline" in store.claims,
        "online": store.online is not None and _online_type(store) == "sqlite",
    }
    touched = _TOUCHED.get(subcommand(arguments), tuple(private))
    return [STORE_PATHS[role] for role in touched if private[role] or role in store.local_files]


def local_files(store: Store, config: Object) -> frozenset[str]:
    """Return the roles that the spec calls a database, and that the finished configuration keeps in a pod's file."""
    registry, online = config.get("registry"), config.get("online_store")
    parts = [{"type": dig(it, "type"), **(dig(it, "conf") or {})} for it in _listed(dig(online, "online_stores"))]
    paths = {
        "registry": [path] if str(path := dig(registry, "path")).lstrip().startswith("sqlite") else [],
        "online": [_file_of(it) for it in (online, *parts) if store.online and _online_type(store) != "sqlite"],
    }
    return frozenset(role for role, found in paths.items() if any(_is_private(store, path) for path in found))


def _listed(value: object) -> list[Object]:
    return [it for it in value if isinstance(dig(it, "conf"), dict | None)] if isinstance(value, list) else []


def _file_of(online: object) -> object:
    """Return where an online store that can run inside Feast's process keeps its data."""
    type_ = str(dig(online, "type")).lower()
    if "sqlite" in type_:
        return dig(online, "path") or "online.db"
    if "qdrant" in type_ and dig(online, "location") == ":memory:":
        return ":memory:"
    return dig(online, "path") if "milvus" in type_ or "qdrant" in type_ else dig(online, "index_path")


def _is_private(store: Store, path: object) -> bool:
    """Say whether the path is of a file that only the serving pod has.

    A file on a claim or a share of the user's own is not, as Jobs mount those too.
    """
    if not isinstance(path, str) or not path or _SHARED_PATH.match(path.strip()):
        return False
    shared = {it["name"] for it in store.spec.services.volumes if {"persistentVolumeClaim", "nfs", "csi"} & it.keys()}
    mounts = (it["mountPath"] for server in store.data_servers for it in server.volume_mounts if it["name"] in shared)
    return not any(map(PurePosixPath(path.rpartition(":///")[2]).is_relative_to, mounts))


def _online_type(store: Store) -> object:
    online = store.persistence.get("online")
    patched = dig(store.extensions.feature_store_yaml, "online_store", "type")
    return patched or (online.store.type if online and online.store else "sqlite")
