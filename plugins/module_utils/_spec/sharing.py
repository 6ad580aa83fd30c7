"""Where a store's data is and what Feast's commands touch, and so what a restart loses and what a Job can do."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from .._data import Object, dig, merge_patch
from .pod_patch import patch_problems, patched_outline
from .store import DATA_DIR, DATA_VOLUME, STORE_PATHS, Place, Store

TITLES = {"registry": "the registry", "online": "the online store", "offline": "the offline store"}
MATERIALIZING = ("materialize", "materialize-incremental")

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
# One command of a shell, whose only substitution may be the time.
_IN_SHELL = re.compile(r"\s*feast materialize(-incremental)? (?:\$\(date [^;&|`()\n]*\)|[^;&|`()\n])*+\s*")
# A URL of anything but a file, or a variable, which is taken to hold one.
_SHARED_PATH = re.compile(r"(?!sqlite|file)[\w+]+://.*|\$\{?\w+\}?")
_FILE_SCHEME = re.compile(r"^(sqlite[\w+]*:///|file://)")
_OFFLINE_FILES = ("dask", "duckdb", "file")
_IN_MEMORY = ":memory:"
_A_CLAIM = {"persistentVolumeClaim": {"claimName": "any"}}
_WITH_VALUE = ("-c", "--chdir", "--log-level", "-f", "--feature-store-yaml", "-v", "--views", "--version")


def positional(arguments: Sequence[str]) -> list[str]:
    """Return the words after `feast` that are neither an option nor an option's value."""
    pairs = zip(["", *arguments], arguments, strict=False)
    return [word for before, word in pairs if before not in _WITH_VALUE and not word.startswith("-")]


def subcommand(arguments: Sequence[str]) -> str:
    return next(iter(positional(arguments)), "")


def materializes(arguments: Sequence[str]) -> bool:
    """Say whether Feast materializes when it is given those words."""
    return subcommand(arguments) in MATERIALIZING and "--help" not in arguments


def script_only_materializes(script: str) -> bool:
    return bool(_IN_SHELL.fullmatch(script))


def located(store: Store, config: Object) -> Store:
    """Return the store with the place of each role's data, as a `feature_store.yaml` for its servers tells."""
    registry, online = config.get("registry"), config.get("online_store") if store.online else None
    registry = registry if isinstance(registry, dict) else {"path": registry}
    path, kind = registry.get("path"), registry.get("registry_type") or "file"
    is_file = not _SHARED_PATH.fullmatch(str(path)) if kind == "file" else str(path).lstrip().startswith("sqlite")
    online_files, may_share = map(_file_of, [online, *_parts(online)]), dig(online, "type") != "sqlite"
    has_offline_files = store.spec.services.offline_store and dig(config, "offline_store", "type") in _OFFLINE_FILES
    offline_without_claim = Place.EMPTY_DIR if has_offline_files else Place.OUTSIDE
    found = {
        "registry": _place(store, "registry", [path] if is_file else [], may_share=kind != "file"),
        "online": _place(store, "online", online_files, may_share=may_share),
        "offline": Place.CLAIM if "offline" in store.claims else offline_without_claim,
    }
    return replace(store, places=found)


def places(store: Store) -> Mapping[str, Place]:
    """Return where each role's data is. Until the store's Secrets are read, a database is taken to be a server."""
    return store.places or located(store, _outline(store)).places


def has_shared_registry(store: Store) -> bool:
    """Say whether a pod other than the servers' can reach the registry's data."""
    return places(store)["registry"] is Place.OUTSIDE


def has_durable_registry(store: Store) -> bool:
    """Say whether the registry's data outlasts the servers' pod."""
    return places(store)["registry"] is not Place.EMPTY_DIR


def registry_type(store: Store) -> str:
    if store.remote_registry:
        return "remote"
    registry = store.persistence.get("registry")
    patched = dig(store.extensions.feature_store_yaml, "registry", "registry_type")
    return str(patched or (registry.store.type if registry and registry.store else "file"))


def in_empty_dir(store: Store) -> str:
    """Name the registry and the online store, if their data goes with the pod."""
    return " and ".join(TITLES[role] for role in ("registry", "online") if places(store)[role] is Place.EMPTY_DIR)


def gains_by_claim(store: Store, config: Object) -> bool:
    """Say whether a claim in place of the emptyDir at `DATA_DIR` would save the registry or the online store."""
    if store.ephemeral or store.scaled:
        return False
    before, after = (located(replace(store, has_default_claim=it), config) for it in (False, True))
    return in_empty_dir(before) != in_empty_dir(after)


def private_stores(store: Store, arguments: Sequence[str]) -> list[str]:
    """Return the spec paths of the stores that the command touches and that only the serving pod can reach.

    With none, it can run as a Job. A command that we do not know is taken to touch every store.
    """
    private = {role for role, place in places(store).items() if place is not Place.OUTSIDE}
    # Without a claim, offline files are in object storage or come with the repository, which a Job fetches too.
    private -= set() if "offline" in store.claims else {"offline"}
    return [STORE_PATHS[role] for role in _TOUCHED.get(subcommand(arguments), STORE_PATHS) if role in private]


def why_no_backup(store: Store) -> str | None:
    """Say why the store's registry cannot be backed up or restored, if it cannot."""
    caveat = f' (a backup holds one project, so that store must have the project "{store.spec.feast_project}" too)'
    if hub := store.registry_owner:
        return f"its registry is that of FeatureStore {hub}; back up and restore that store instead{caveat}"
    if remote := store.remote_registry:
        return f"its registry is remote; back up and restore the store that serves {remote.hostname} instead{caveat}"
    is_known = registry_type(store) in ("file", "sql")
    return None if is_known else "its registry is neither a file nor in SQL; use that system's own backups"


def _outline(store: Store) -> Object:
    """Return as much of the configuration as tells where the data is, from the spec alone."""

    def block(role: str, key: str, of_files: str) -> Object:
        persistence = store.persistence.get(role)
        if persistence and persistence.store:
            return {key: persistence.store.type}
        path = getattr(persistence and persistence.file, "path", "")
        return {key: of_files, "path": store.file_path(role, path or ("data" if role in store.claims else DATA_DIR))}

    patch = store.extensions.feature_store_yaml
    config = {
        "registry": block("registry", "registry_type", "file"),
        "online_store": block("online", "type", "sqlite"),
        "offline_store": block("offline", "type", "file"),
    }
    if store.remote_registry:
        config["registry"] = {"registry_type": "remote"}
    elif dig(patch, "registry", "path"):  # Then the path alone tells.
        config["registry"] = {}
    if dig(patch, "online_store", "type") not in (None, "sqlite"):
        del config["online_store"]
    outline: Object = merge_patch(config, patch)
    return outline


def _parts(online: object) -> Iterator[Object]:
    """Yield the settings of each online store within a hybrid one."""
    parts = dig(online, "online_stores")
    for part in parts if isinstance(parts, list) else ():
        if isinstance(settings := dig(part, "conf"), dict | None):
            yield {"type": dig(part, "type"), **(settings or {})}


def _file_of(online: object) -> object:
    """Return where an online store that can run inside Feast's process keeps its data."""
    type_ = str(dig(online, "type")).lower()
    if "sqlite" in type_:
        return dig(online, "path") or "online.db"
    if "qdrant" in type_ and dig(online, "location") == _IN_MEMORY:
        return _IN_MEMORY
    path = dig(online, "path") if "milvus" in type_ or "qdrant" in type_ else dig(online, "index_path")
    return None if _SHARED_PATH.match(str(path).strip()) else path


def _place(store: Store, role: str, paths: Iterable[object], *, may_share: bool) -> Place:
    """Return the least safe place of a role's data in those files. With no file, a server has it.

    The mounts of the role's own server count first. Those of the main one count too, as commands and Jobs have them.
    """
    files = [it for it in paths if isinstance(it, str) and it]
    servers = [role, store.main_server] if role in store.servers else [store.main_server]
    mounts = [_mounts(store, server) for server in dict.fromkeys(servers) if files]
    return min((_place_of(store, it, mounts, may_share=may_share) for it in files), default=Place.OUTSIDE)


def _place_of(store: Store, path: str, mounts: list[dict[PurePosixPath, Object]], *, may_share: bool) -> Place:
    """Return the place of one file.

    Jobs mount the user's own claims and shares too. With `may_share`, a file there counts as outside the pod.
    """
    file = PurePosixPath(store.repo_dir, _FILE_SCHEME.sub("", path.strip()))
    volume: Object = next((its[it] for its in mounts for it in (file, *file.parents) if it in its), {})
    sources = _sources(volume)
    if path.endswith(_IN_MEMORY) or not sources or "ephemeral" in sources:
        return Place.EMPTY_DIR
    is_users = volume["name"] not in (DATA_VOLUME, *map(store.id.child, store.claims))
    is_shared = is_users and {"persistentVolumeClaim", "nfs", "csi"} & sources
    return Place.OUTSIDE if may_share and is_shared else Place.CLAIM


def _sources(volume: Object) -> set[str]:
    """Return what backs a volume. An emptyDir has nothing, and Kubernetes takes a volume with no source for one."""
    return volume.keys() - {"name", "emptyDir"}


def _mounts(store: Store, server: str) -> dict[PurePosixPath, Object]:
    """Return the volumes by their paths in a server, once `podPatch` is merged in."""
    claims = {store.id.child(name): claim.mount_path for name, claim in store.claims.items()}
    own = claims | ({DATA_VOLUME: DATA_DIR} if len(claims) < len(STORE_PATHS) else {})
    mounts = [{"name": name, "mountPath": path} for name, path in own.items()]
    mounts += store.servers[server].volume_mounts if store.servers else ()
    volumes = [{"name": DATA_VOLUME}, *({"name": it, **_A_CLAIM} for it in claims), *store.spec.services.volumes]
    # A faulty patch is reported by its own check, which does not stop the others.
    patch = {} if any(patch_problems(store)) else store.extensions.pod_patch
    pod = patched_outline({"containers": [{"name": server, "volumeMounts": mounts}], "volumes": volumes}, patch)

    by_name = {it["name"]: it for it in pod.get("volumes", ())}
    found: dict[str, Object] = {}
    if store.has_default_claim and DATA_VOLUME in by_name and not _sources(by_name[DATA_VOLUME]):
        by_name[DATA_VOLUME] = {"name": DATA_VOLUME, **_A_CLAIM}
        found[f"{DATA_DIR}/{store.spec.feast_project}"] = {}
    for container in (it for it in pod.get("containers", ()) if it["name"] == server):
        found |= {it["mountPath"]: by_name.get(it.get("name"), {}) for it in container.get("volumeMounts", ())}
    return {PurePosixPath(path): volume for path, volume in found.items()}
