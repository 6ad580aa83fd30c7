"""The pods that back a registry up and restore it. They have the servers' image and credentials."""

from __future__ import annotations

from .._data import Object, dig, filled
from .._labels import BACKUP
from .._spec.defaults import Facts
from .._spec.launcher import RUNTIME_DIR
from .._spec.sharing import has_shared_registry
from .._spec.store import DATA_VOLUME, Store
from .commands import follow_claims, job_spec
from .objects import CONTAINER_RESTRICTIONS, IMAGE_USER
from .runtime import MOUNT, backup_folder, mount_backups, run_program, skip_repository

PROGRAM = "feast_backup.py"

PYTHON = "env PYTHONSAFEPATH=1 python3"
"""A serving container starts in the repository, whose files must not hide modules such as `random`."""

WORK_DIR = "/var/feast-backup"

_WORK = {"name": "feast-backup-work", "mountPath": WORK_DIR}
_SCHEDULED_DEADLINE = 1800


def backup_spec(
    store: Store,
    deployment: Object,
    command: str,
    deadline: int,
    *,
    openshift: bool,
    with_folder: bool = True,
    with_repository: bool = False,
) -> Object:
    """Return the spec of a Job that runs that command of the program."""
    backup, folder = store.extensions.backup, backup_folder(store) if with_folder else None
    spec = job_spec(store, deployment, resources=backup.resources if backup else None, deadline=deadline)
    pod = spec["template"]["spec"]
    run_program(pod, store, BACKUP, [PROGRAM, command, WORK_DIR], FEAST_BACKUPS=folder)
    pod["volumes"].append({"name": _WORK["name"], "emptyDir": {}})
    pod["containers"][0]["volumeMounts"].append(_WORK)
    if not with_repository:
        skip_repository(pod, store)
    if with_folder:
        mount_backups(pod, store, openshift=openshift)
    return spec


def mount_registry(spec: Object, store: Store, deployment: Object) -> None:
    """Give the Job the registry's own claim. This is for when no server can start, as with a damaged registry."""
    name, pod = store.id.child("registry") if "registry" in store.claims else DATA_VOLUME, spec["template"]["spec"]
    claim = next(it for it in deployment["spec"]["template"]["spec"]["volumes"] if it["name"] == name)
    pod["volumes"] = [claim if it["name"] == name else it for it in pod["volumes"]]
    follow_claims(spec, store)


def scheduled_backup(store: Store, facts: Facts, deployment: Object) -> Object:
    """Return the spec of a scheduled Job. If only the serving pod has the registry, it first copies that out."""
    spec = backup_spec(store, deployment, "scheduled", _SCHEDULED_DEADLINE, openshift=facts.openshift)
    if has_shared_registry(store):
        return spec
    pod, backup = spec["template"]["spec"], store.extensions.backup
    (worker,) = pod["containers"]
    pod |= {"serviceAccountName": store.id.child("cronjob"), "automountServiceAccountToken": True}
    if backup and backup.url and not any(it["name"] == "AWS_ACCESS_KEY_ID" for it in worker["env"]):
        # The bucket may be open only to the servers' account, which this pod lacks. So they take the whole backup.
        command = f'{PYTHON} -c "$$(<{RUNTIME_DIR}/{PROGRAM})" scheduled-visit <{WORK_DIR}/input'
        pod["initContainers"] = [worker | {"name": "pack", "command": [*worker["command"][:-2], "pack", WORK_DIR]}]
        pod["containers"] = [_kubectl(pod, store, facts, BACKUP, command)]
    else:
        command = f"{PYTHON} - fetch <{RUNTIME_DIR}/registry_file.py >{WORK_DIR}/registry"
        pod.setdefault("initContainers", []).append(_kubectl(pod, store, facts, "fetch-registry", command))
    return spec


def _kubectl(pod: Object, store: Store, facts: Facts, name: str, command: str) -> Object:
    """Return a container for that pod, which runs a shell's command in the serving pod."""
    configs = store.spec.cron_job and store.spec.cron_job.container_configs
    has_user = facts.openshift or dig(pod, "securityContext", "runAsUser")
    return filled(
        name=name,
        image=(configs and configs.image) or facts.cron_job_image,
        command=["bash", "-c", f"kubectl exec deploy/{store.id.child()} -c {store.main_server} -i -- {command}"],
        resources=pod["containers"][0].get("resources"),
        securityContext=CONTAINER_RESTRICTIONS | ({} if has_user else {"runAsUser": IMAGE_USER}),
        volumeMounts=[MOUNT, _WORK],
    )
