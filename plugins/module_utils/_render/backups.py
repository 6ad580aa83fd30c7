"""The pods that back a registry up and restore it, and their schedule. They have the servers' image and credentials."""

from __future__ import annotations

from .._data import Object, dig, filled
from .._labels import BACKUP
from .._spec.defaults import Facts
from .._spec.launcher import RUNTIME_DIR
from .._spec.sharing import has_registry_in_pod
from .._spec.store import DATA_VOLUME, Store
from .cron_job import cron_job
from .job import follow_claims, job_spec, main_server, stop_promptly
from .objects import named
from .pods import CONTAINER_RESTRICTIONS, IMAGE_USER
from .runtime import MOUNT, PROGRAMS, backup_folder, mount_backups, run_program, runtime_config_maps, skip_repository

PROGRAM, FILE_PROGRAM = "feast_backup.py", "feast_programs/registry_file.py"
"""Two files of `runtime/`. The second is all that a serving container has to run for a backup."""

PYTHON = "env PYTHONSAFEPATH=1 python3"
"""A serving container starts in the repository, whose files must not hide modules such as `random`."""

WORK_DIR = "/var/feast-backup"
FETCHER = "fetch-registry"

_WORK = {"name": "feast-backup-work", "mountPath": WORK_DIR}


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
    backup = store.extensions.backup
    spec = job_spec(store, deployment, [[]], resources=backup.resources if backup else None, deadline=deadline)
    pod = spec["template"]["spec"]
    run_program(
        pod, store, BACKUP, [PROGRAM, command, WORK_DIR], FEAST_BACKUPS=backup_folder(store) if with_folder else None
    )
    pod["volumes"].append({"name": _WORK["name"], "emptyDir": {}})
    pod["containers"][0]["volumeMounts"].append(_WORK)
    if not with_repository:
        skip_repository(pod, store)
    stop_promptly(spec)
    follow_claims(spec, store)
    if with_folder:
        mount_backups(pod, store, openshift=openshift)
    return spec


def fetches_registry(store: Store) -> bool:
    """Say whether the store's scheduled backups go through `kubectl exec`, as only the serving pod has the registry."""
    return bool(store.extensions.backup and store.extensions.backup.schedule) and has_registry_in_pod(store)


def _kubectl(pod: Object, store: Store, facts: Facts, name: str, command: str) -> Object:
    """Return a container that runs a shell's command in the serving pod, and give its pod the rights for that."""
    cron = store.spec.cron_job
    configs = cron and cron.container_configs
    has_user = facts.openshift or dig(pod, "securityContext", "runAsUser")
    pod |= {"serviceAccountName": store.id.child("cronjob"), "automountServiceAccountToken": True}
    return filled(
        name=name,
        image=(configs and configs.image) or facts.cron_job_image,
        command=["bash", "-c", f"kubectl exec deploy/{store.id.child()} -c {main_server(store)} -i -- {command}"],
        resources=pod["containers"][0].get("resources"),
        securityContext=CONTAINER_RESTRICTIONS | ({} if has_user else {"runAsUser": IMAGE_USER}),
        volumeMounts=[MOUNT, _WORK],
    )


def _needs_servers_identity(store: Store, pod: Object) -> bool:
    """Say whether the bucket may be open only to the servers' account, which a pod with the right to exec is not."""
    has_keys = any(it["name"] == "AWS_ACCESS_KEY_ID" for it in pod["containers"][0]["env"])
    return bool(store.extensions.backup and store.extensions.backup.url) and not has_keys


def _through_server(pod: Object, store: Store, facts: Facts) -> None:
    """Have a scheduled Job first copy the registry out of the serving pod, or else take the whole backup there."""
    before = pod.get("initContainers", [])
    if _needs_servers_identity(store, pod):
        (worker,) = pod["containers"]
        packer = worker | {"name": "pack", "command": [*worker["command"][:-2], "pack", WORK_DIR]}
        command = f'{PYTHON} -c "$$(<{RUNTIME_DIR}/{PROGRAM})" scheduled-visit <{WORK_DIR}/input'
        pod |= {"initContainers": [packer], "containers": [_kubectl(pod, store, facts, BACKUP, command)]}
    else:
        command = f"{PYTHON} - fetch <{RUNTIME_DIR}/{FILE_PROGRAM} >{WORK_DIR}/registry"
        pod["initContainers"] = [*before, _kubectl(pod, store, facts, FETCHER, command)]


def mount_registry(spec: Object, store: Store, deployment: Object) -> None:
    """Give the Job the registry's own claim. This is for when no server can start, as with a damaged registry."""
    name, pod = store.id.child("registry") if "registry" in store.claims else DATA_VOLUME, spec["template"]["spec"]
    claim = next(it for it in deployment["spec"]["template"]["spec"]["volumes"] if it["name"] == name)
    pod["volumes"] = [claim if it["name"] == name else it for it in pod["volumes"]]
    follow_claims(spec, store)


_DEADLINE = 1800


def scheduled_backups(objects: list[Object], store: Store, facts: Facts) -> None:
    """Add the CronJob that takes backups, and the code that it runs."""
    backup = store.extensions.backup
    if not backup or not backup.schedule or not (deployment := named(objects, "Deployment", store.id.child())):
        return
    spec = backup_spec(store, deployment, "scheduled", _DEADLINE, openshift=facts.openshift)
    if has_registry_in_pod(store):
        _through_server(spec["template"]["spec"], store, facts)
    objects.append(cron_job(store, BACKUP, BACKUP, backup, spec))
    if not store.release:
        objects += runtime_config_maps(store, PROGRAMS)
