"""The Jobs of a release. They are made from the Deployment that is to come, and so have its image and configuration."""

from __future__ import annotations

from collections.abc import Mapping

from .._data import Object, filled
from .._labels import RELEASE, SERVICE_TYPE
from .._spec.models.release import Release
from .._spec.references import renamed
from .._spec.release import fill_start
from .._spec.store import Store
from .extensions.metadata import labels_and_annotations
from .init_script import resolving_arguments
from .job import follow_claims, job_spec, stop_promptly
from .objects import child
from .server_config import config_secret_name
from .step_pods import backup_folder, mount_backups, run_program, skip_repository

WORKER = "release"
"""The container whose log has the program's report."""

_DEADLINE, _RESOLVE_DEADLINE = 3600, 300
# A Job is deleted once its report is read. Failing that, it is kept briefly if no later run could use it.
_KEPT, _KEPT_BRIEFLY = 86_400, 300


def program_job(
    store: Store, deployment: Object, program: str, *, openshift: bool = False, **request: object
) -> Object:
    """Return the Job that runs one of a release's programs. All have one name, so no two of them exist at once."""
    release = store.extensions.release or Release.of()
    spec = job_spec(store, deployment, [[]], resources=release.resources, deadline=release.deadline or _DEADLINE)
    pod, start = spec["template"]["spec"], fill_start(release)
    asked = {
        "step": program,
        "materialize_from": start and start.isoformat(),
        "checks": [check.dump() for check in release.checks],
        "allow_deletion": release.allow_deletion,
        **request,
    }
    saves_copy = program == "apply" and store.extensions.backup is not None
    asked |= {"backups": backup_folder(store)} if saves_copy else {}
    run_program(pod, store, WORKER, ["feast_step.py"], FEAST_RELEASE=asked)
    if program == "undo":
        skip_repository(pod, store)
    job = _job(store, store.id.child(RELEASE), spec, _KEPT_BRIEFLY if program == "plan" else _KEPT)
    if saves_copy:
        mount_backups(pod, store, openshift=openshift)
    return job


def resolve_job(store: Store, deployment: Object, name: str, *, is_awaited: bool) -> Object:
    """Return the Job that looks up the commit."""
    release = store.extensions.release or Release.of()
    spec = job_spec(store, deployment, [[]], resources=release.resources, deadline=_RESOLVE_DEADLINE)
    pod = spec["template"]["spec"]
    fetching = next(it for it in pod["initContainers"] if it["name"] == "feast-init")
    before = pod.pop("initContainers")
    pod |= filled(initContainers=before[: before.index(fetching)])
    pod["containers"] = [fetching | {"name": WORKER, "args": resolving_arguments(store)}]
    return _job(store, name, spec, _KEPT_BRIEFLY if is_awaited else _KEPT)


def with_setup(deployment: Object, images: Mapping[str, str], config: str) -> Object:
    """Return the servers' Deployment with those images, by container, and that configuration Secret."""
    changed: Object = renamed(deployment, {("Secret", config_secret_name(deployment) or ""): config})
    pod = changed["spec"]["template"]["spec"]
    for container in (*pod.get("initContainers", ()), *pod["containers"]):
        container["image"] = images.get(container["name"], container["image"])
    return changed


def _job(store: Store, name: str, spec: Object, kept: int) -> Object:
    stop_promptly(spec)
    follow_claims(spec, store)
    spec["template"]["metadata"]["labels"][SERVICE_TYPE] = RELEASE
    job = child(store, "batch/v1", "Job", name, RELEASE, spec=spec | {"ttlSecondsAfterFinished": kept})
    labels_and_annotations([job], store)
    return job
