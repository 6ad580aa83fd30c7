"""How the files of `runtime/` reach a pod, and how servers and Jobs start through them.

They come in an immutable ConfigMap that is named for them: the scripts as they are, and the packages packed into one
file, which `feast_packed.py` reads. The launcher is added after `podPatch`, so that a patch cannot lose a part of it.
"""

from __future__ import annotations

import base64
import bz2
import threading
from functools import cache
from pathlib import PurePosixPath

from .._data import Object, compact_json, dig, digest, present
from .._errors import Problem, SpecError, dotted
from .._labels import PROBE
from .._shipped import Shipped, shipped
from .._spec import launcher
from .._spec.launcher import RUNTIME_DIR, START
from .._spec.scalars import magnitude
from .._spec.store import Store
from .containers import INSTALLER
from .init_script import configuring_arguments
from .objects import VOLUME_GROUP, child, verbatim

RUNTIME = "runtime"
"""The service-type label of the ConfigMaps."""

RUNTIME_VOLUME = "feast-runtime"
MOUNT = {"name": RUNTIME_VOLUME, "mountPath": RUNTIME_DIR, "readOnly": True}

SERVERS, MATERIALIZING, PROGRAMS = "servers", "materializing", "programs"
"""The parts of `runtime/`, with PROBE. Servers mount the first two, so a Job's program is in no server's template."""

_EVERY_PART = "all"
_PARTS = {
    "feast_packed.py": _EVERY_PART,
    **dict.fromkeys(("feast_launcher.py", "feast_packages.py", "sitecustomize.py", "feast_runtime"), SERVERS),
    **dict.fromkeys(("feast_materialize", "feast_stores"), MATERIALIZING),
    **dict.fromkeys(("feast_probe", "feast_probe_job.py"), PROBE),
}
"""By the first name in a file's path. Any other file is for the Jobs of releases and backups."""

FILE_PROGRAM = "feast_programs/registry_file.py"
"""This also runs by itself, from a container that has no Python. So it lies beside the scripts too."""

_packing = threading.Lock()


def files_of(*parts: str) -> dict[str, str]:
    """Return the files of those parts, by path."""
    return _files(shipped(), *parts)


def packed(files: dict[str, str]) -> str:
    """Compress the files, and return that in base64. Unlike zlib, bzip2 gives the same bytes on every machine."""
    return base64.b64encode(bz2.compress(compact_json(files).encode())).decode()


def runtime_config_map(store: Store, part: str) -> Object:
    return child(store, "ConfigMap", _name(store, part), RUNTIME, immutable=True, **content_of(part))


def content_of(part: str) -> Object:
    """Return the `data` and the `binaryData` of a part's ConfigMap."""
    with _packing:  # Or each of a fleet's threads would pack the files.
        return _content(shipped(), part)


def content_named(name: str) -> Object | None:
    """Return the same for the ConfigMap of that name, or None if that is another collection's."""
    named = (part for part in (SERVERS, PROGRAMS, PROBE) if name.endswith(_digest(shipped(), part)))
    return next(map(content_of, named), None)


def runtime_volume(store: Store, part: str) -> Object:
    return {"name": RUNTIME_VOLUME, "configMap": {"name": _name(store, part)}}


def has_runtime(pod: Object) -> bool:
    """Say whether a pod has the guard, and the program that materializes.

    Held pods may be from before them. Those mount nothing of ours, or a few files that their volume lists.
    """
    return any(it["name"] == RUNTIME_VOLUME and not dig(it, "configMap", "items") for it in pod.get("volumes", ()))


def _name(store: Store, part: str) -> str:
    return store.id.child(f"{RUNTIME}-{_digest(shipped(), part)}")


@cache
def _digest(collection: Shipped, part: str) -> str:
    return digest([part, _mounted(collection, part)])


@cache
def _content(collection: Shipped, part: str) -> Object:
    files = _mounted(collection, part)
    scripts = {
        PurePosixPath(path).name: text for path, text in files.items() if "/" not in path or path == FILE_PROGRAM
    }
    packages = packed({path: text for path, text in files.items() if "/" in path})
    return {"data": scripts, "binaryData": {"packages.json.bz2": packages}}


def _mounted(collection: Shipped, part: str) -> dict[str, str]:
    """Return the files that a pod gets.

    Jobs, but for the probe's, start through the launcher. They share no ConfigMap with servers, which may be held.
    """
    return _files(collection, part) if part == PROBE else _files(collection, SERVERS, MATERIALIZING, part)


def _files(collection: Shipped, *parts: str) -> dict[str, str]:
    files, wanted = collection.runtime, (*parts, _EVERY_PART)
    return {path: text for path, text in files.items() if _PARTS.get(path.split("/")[0], PROGRAMS) in wanted}


_DRAIN = 10
"""Seconds for which a server goes on after SIGTERM, while Services and ingress controllers stop sending to it."""

# After draining, a server gives the requests that it has begun 30 s.
_GRACE = _DRAIN + 35


def launch(pod: Object, roles: list[str], store: Store) -> None:
    """Start a pod's servers through the launcher. With that turned off, they still mount it for their commands."""
    servers = [container for container in pod["containers"] if container["name"] in roles]
    _check_room(pod, servers)
    pod["volumes"] = [*pod.get("volumes", ()), runtime_volume(store, SERVERS)]
    for server in servers:
        server["volumeMounts"] = [*server.get("volumeMounts", ()), MOUNT]
    ours = [it for it in servers if launcher.is_on(store) and it["name"] not in launcher.own_commands(store)]
    # A server that ignores SIGTERM would only sit out a longer grace period.
    if len(ours) == len(servers):
        pod.setdefault("terminationGracePeriodSeconds", _GRACE)
    drain = min(_DRAIN, pod.get("terminationGracePeriodSeconds", _GRACE) // 3)
    for server in ours:
        server["command"] = [*launcher.START, *_options(store, server, drain), *server["command"]]
    # Also for a command of the user's own, which may start through the launcher.
    for server in servers if launcher.has_gate(store) else ():
        server["env"] = [*server.get("env", ()), {"name": launcher.STORE_VARIABLE, "value": store.id.name}]


def _options(store: Store, server: Object, drain: int) -> list[str]:
    options = [f"--drain={drain}"]
    if launcher.needs_token_check(store):
        options.append(launcher.CHECK_TOKENS)
    # A container can read its own CPU limit, but not its request.
    if server["name"] == "online" and (request := dig(server, "resources", "requests", "cpu")):
        options.append(f"--cpus={magnitude(request):g}")
    return options


def _check_room(pod: Object, servers: list[Object]) -> None:
    paths = (mount["mountPath"].rstrip("/") for server in servers for mount in server.get("volumeMounts", ()))
    if launcher.RUNTIME_DIR in paths or any(volume["name"] == RUNTIME_VOLUME for volume in pod.get("volumes", ())):
        text = f"the volume name {RUNTIME_VOLUME} and the path {launcher.RUNTIME_DIR} are the launcher's; choose others"
        raise SpecError([Problem(dotted("spec.services.volumes"), text)])


_KEEP = 14
_BACKUPS_VOLUME, _BACKUPS_DIR = "feast-backups", "/mnt/feast-backups"


def run_program(pod: Object, store: Store, name: str, command: list[str], **variables: object) -> None:
    """Have the pod's container, under that name, run one of those files. The variables are given as JSON."""
    worker = pod["containers"][0]
    given = ({"name": key, "value": verbatim(compact_json(value))} for key, value in variables.items())
    worker |= {
        "name": name,
        "command": [*START, "python3", f"{RUNTIME_DIR}/{command[0]}", *command[1:]],
        "env": [*worker.get("env", ()), *given],
    }
    mount_runtime(pod, store, PROGRAMS)


def mount_runtime(pod: Object, store: Store, part: str) -> None:
    """Give a Job's pod that part of `runtime/`, in place of the one that it has from the servers."""

    def others(entries: list[Object]) -> list[Object]:
        return [it for it in entries if it["name"] != RUNTIME_VOLUME]

    worker = pod["containers"][0]
    worker["volumeMounts"] = [*others(worker.get("volumeMounts", [])), MOUNT]
    pod["volumes"] = [*others(pod.get("volumes", [])), runtime_volume(store, part)]


def skip_repository(pod: Object, store: Store) -> None:
    """Give the pod only `feature_store.yaml`. Work that needs no code must go on while git or the index is down."""
    for container in pod.get("initContainers", ()):
        if container["name"] == "feast-init":
            container["args"] = configuring_arguments(store, pod["containers"][0].get("workingDir"))
        elif container["name"] == INSTALLER:
            container["args"] = ["--no-repository"]


def backup_folder(store: Store) -> Object | None:
    """Return where the store keeps its backups, as `runtime/feast_programs/backup_folder.py` takes it."""
    if not (backup := store.extensions.backup):
        return None
    folder = {"root": backup.url or _BACKUPS_DIR, "store": str(store.id), "keep": backup.keep or _KEEP}
    return folder | present(upload=backup.s3_additional_kwargs)


def mount_backups(pod: Object, store: Store, *, openshift: bool) -> None:
    """Mount the claim of `extensions.backup`, if there is one."""
    if not (claim := store.extensions.backup and store.extensions.backup.claim):
        return
    pod["volumes"].append({"name": _BACKUPS_VOLUME, "persistentVolumeClaim": {"claimName": claim}})
    pod["containers"][0]["volumeMounts"].append({"name": _BACKUPS_VOLUME, "mountPath": _BACKUPS_DIR})
    if not openshift and "fsGroup" not in pod.get("securityContext", {}):
        pod["securityContext"] = VOLUME_GROUP | pod.get("securityContext", {})
