"""The revision that a release's pods are pinned to, and the Jobs that release it.

A revision is a commit, with the rest of the repository, image and configuration, but for its credentials. The Jobs are
made from the Deployment that is to come, and so have its image and configuration.

A commit is known only once a Job has looked it up, and the lock of its packages once a Job has made that. So pinning is
a step of its own, on objects that are rendered.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping

from .._data import Object, dig, digest, filled, without
from .._labels import RELEASE, SERVICE_TYPE
from .._spec import launcher
from .._spec.models.extensions import Release
from .._spec.references import renamed
from .._spec.release import fill_start
from .._spec.store import Store
from .commands import job_spec
from .containers import INSTALLER, LOCK
from .init_script import COMMIT, resolving
from .objects import SOURCES_DIGEST, all_containers, child, labels_and_annotations, pod_templates
from .runtime import backup_folder, mount_backups, run_program, skip_repository
from .server_config import config_secret_name
from .volumes import REPOSITORY_VOLUME

REVISION = "feast.dev/revision"
"""The annotation on the servers' pods."""

SETTINGS_DIGEST = "feast.dev/settings-digest"
"""Another. Pods in which it is the same have configurations that differ at most in their credentials."""

WORKER = "release"
"""The container whose log has the program's report."""

_DEADLINE, _RESOLVE_DEADLINE = 3600, 300
# A Job is deleted once its report is read. Failing that, it is kept briefly if no later run could use it.
_KEPT, _KEPT_BRIEFLY = 86_400, 300

# By this the online server finds its own revision's definitions, while the registry has another's.
_OWN_REVISION = {
    "name": "FEAST_LAUNCHER_REVISION",
    "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": f"metadata.annotations['{REVISION}']"}},
}


def base_of(store: Store, deployment: Object) -> str:
    """Return a digest of all that a new revision is made from, but for the commit."""
    return _digest_of(store, deployment["spec"]["template"], SOURCES_DIGEST)


def settings_of(store: Store, deployment: Object) -> str:
    """Return the same without the credentials. While this stays, so does the revision."""
    template = renamed(deployment["spec"]["template"], {("Secret", config_secret_name(deployment) or ""): ""})
    return _digest_of(store, template, SETTINGS_DIGEST)


def _digest_of(store: Store, template: Object, annotation: str) -> str:
    pod, own = template["spec"], (COMMIT, LOCK, _OWN_REVISION["name"], launcher.STORE_VARIABLE)
    containers = [
        [it.get("image"), it.get("envFrom"), [entry for entry in it.get("env", ()) if entry["name"] not in own]]
        for it in all_containers(pod)
        if it["name"] in ("feast-init", INSTALLER, *store.servers)
    ]
    source = {kind: without(settings, "ref") for kind, settings in store.source.dump().items()}
    folder = [volume for volume in pod.get("volumes", ()) if volume["name"] == REPOSITORY_VOLUME]
    return digest([containers, source, folder, dig(template, "metadata", "annotations", annotation)])


def source_of(store: Store) -> str:
    """Return a digest of what decides the commit. It is empty if the repository is not in git."""
    return digest([store.credentials.put_back(git.url), git.ref]) if (git := store.source.git) else ""


def given_commit(store: Store) -> str | None:
    """Return the commit if the spec leaves nothing to look up: its whole id, or empty where there is no git."""
    if not (git := store.source.git):
        return ""
    return git.ref if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", git.ref) else None


def revision_id(base: str, commit: str) -> str:
    return digest([base, commit])


def revision_in(template: Object) -> str:
    """Return the revision of a pod template, which is empty for one from before the first release."""
    return str(dig(template, "metadata", "annotations", REVISION) or "")


def pinned(workload: Object, base: str, commit: str, packages: str) -> Object:
    """Return a Deployment, a CronJob or a Job whose pods run that revision."""
    workload, values = copy.deepcopy(workload), {COMMIT: commit, LOCK: packages}
    for template in pod_templates([workload]):
        for container in template["spec"].get("initContainers", ()):
            for variable in container.get("env", ()):
                if value := values.get(variable["name"]):
                    variable["value"] = value
        if workload["kind"] == "Deployment":
            template["metadata"].setdefault("annotations", {})[REVISION] = revision_id(base, commit)
    return workload


def with_revision(deployment: Object, store: Store, settings_digest: str) -> Object:
    """Return the servers' Deployment with their revision, less the commit."""
    deployment = pinned(deployment, base_of(store, deployment), "", "")
    template = deployment["spec"]["template"]
    template["metadata"]["annotations"][SETTINGS_DIGEST] = settings_digest
    for container in template["spec"]["containers"]:
        if container["name"] == "online" and launcher.is_on(store):
            container["env"] = [*container.get("env", ()), _OWN_REVISION]
    return deployment


def program_job(
    store: Store, deployment: Object, program: str, *, openshift: bool = False, **request: object
) -> Object:
    """Return the Job that runs one of a release's programs. All have one name, so no two of them exist at once."""
    release = store.extensions.release or Release.of()
    spec = job_spec(store, deployment, resources=release.resources, deadline=release.deadline or _DEADLINE)
    pod, start = spec["template"]["spec"], fill_start(release)
    asked = {
        "step": program,
        "materialize_from": start and start.isoformat(),
        "checks": [check.dump() for check in release.checks],
        "allow_deletion": [*release.allow_deletion, *store.allow_deletion],
        "allow_rebuild": release.allow_rebuild,
        **request,
    }
    saves_copy = program == "apply" and store.extensions.backup is not None
    asked |= {"backups": backup_folder(store)} if saves_copy else {}
    run_program(pod, store, WORKER, ["feast_step.py"], FEAST_RELEASE=asked)
    if program == "undo":
        skip_repository(pod, store)
    if saves_copy:
        mount_backups(pod, store, openshift=openshift)
    return _job(store, store.id.child(RELEASE), spec, _KEPT_BRIEFLY if program == "plan" else _KEPT)


def resolve_job(store: Store, deployment: Object, name: str, *, is_awaited: bool, ref: str | None = None) -> Object:
    """Return the Job that looks up the commit of that ref, or else of the store's own."""
    release = store.extensions.release or Release.of()
    spec = job_spec(store, deployment, resources=release.resources, deadline=_RESOLVE_DEADLINE)
    pod = spec["template"]["spec"]
    fetching = next(it for it in pod["initContainers"] if it["name"] == "feast-init")
    before = pod.pop("initContainers")
    pod |= filled(initContainers=before[: before.index(fetching)])
    ref = ref or (store.source.git.ref if store.source.git else "")
    pod["containers"] = [fetching | {"name": WORKER, "args": resolving(fetching["args"], ref)}]
    return _job(store, name, spec, _KEPT_BRIEFLY if is_awaited else _KEPT)


def with_setup(deployment: Object, images: Mapping[str, str], config: str) -> Object:
    """Return the servers' Deployment with those images, by container, and that configuration Secret."""
    changed: Object = renamed(deployment, {("Secret", config_secret_name(deployment) or ""): config})
    for container in all_containers(changed["spec"]["template"]["spec"]):
        container["image"] = images.get(container["name"], container["image"])
    return changed


def _job(store: Store, name: str, spec: Object, kept: int) -> Object:
    spec["template"]["metadata"]["labels"][SERVICE_TYPE] = RELEASE
    job = child(store, "Job", name, RELEASE, spec=spec | {"ttlSecondsAfterFinished": kept})
    labels_and_annotations([job], store)
    return job
