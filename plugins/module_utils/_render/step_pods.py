"""Makes a Job's pod run the files of `runtime/` that serve releases and backups."""

from __future__ import annotations

from .._data import Object, compact_json
from .._spec.launcher import RUNTIME_DIR, START
from .._spec.store import Store
from .init_script import configuring_arguments
from .pods import VOLUME_GROUP
from .runtime.delivery import MOUNT, PROGRAMS, VOLUME, runtime_volume

_KEEP = 14
_BACKUPS_VOLUME, _BACKUPS_DIR = "feast-backups", "/mnt/feast-backups"


def run_program(pod: Object, store: Store, name: str, command: list[str], **variables: object) -> None:
    """Have the pod's container, under that name, run one of those files. The variables are given as JSON."""
    worker = pod["containers"][0]
    # The kubelet would expand $(VAR) in a value, and halves a doubled dollar sign.
    given = ({"name": key, "value": compact_json(value).replace("$", "$$")} for key, value in variables.items())
    worker |= {
        "name": name,
        "command": [*START, "python3", f"{RUNTIME_DIR}/{command[0]}", *command[1:]],
        "env": [*worker.get("env", ()), *given],
        "volumeMounts": [*(mount for mount in worker.get("volumeMounts", ()) if mount["name"] != VOLUME), MOUNT],
    }
    pod["volumes"] = [*(it for it in pod.get("volumes", ()) if it["name"] != VOLUME), runtime_volume(store, PROGRAMS)]


def skip_repository(pod: Object, store: Store) -> None:
    """Give the pod only `feature_store.yaml`. Work that needs no code must go on while git is down."""
    for container in pod.get("initContainers", ()):
        if container["name"] == "feast-init":
            container["args"] = configuring_arguments(store)


def backup_folder(store: Store) -> Object | None:
    """Return where the store keeps its backups, as `runtime/feast_programs/backup_folder.py` takes it."""
    if not (backup := store.extensions.backup):
        return None
    return {"root": backup.url or _BACKUPS_DIR, "store": str(store.id), "keep": backup.keep or _KEEP}


def mount_backups(pod: Object, store: Store, *, openshift: bool) -> None:
    """Mount the claim of `extensions.backup`, if there is one."""
    if not (claim := store.extensions.backup and store.extensions.backup.claim):
        return
    pod["volumes"].append({"name": _BACKUPS_VOLUME, "persistentVolumeClaim": {"claimName": claim}})
    pod["containers"][0]["volumeMounts"].append({"name": _BACKUPS_VOLUME, "mountPath": _BACKUPS_DIR})
    if not openshift and "fsGroup" not in pod.get("securityContext", {}):
        pod["securityContext"] = VOLUME_GROUP | pod.get("securityContext", {})
