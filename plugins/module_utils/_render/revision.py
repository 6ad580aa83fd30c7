"""The revision that a release's pods are pinned to: a commit, with the rest of the repository, image and configuration.

A commit is known only once a Job has looked it up. So pinning is a step of its own, on objects that are rendered.
"""

from __future__ import annotations

import copy
import re

from .._data import Object, dig, digest, without
from .._spec.store import Store
from . import repository
from .extensions.common import pod_templates
from .extensions.pods import SOURCES_DIGEST
from .init_script import COMMIT

REVISION = "feast.dev/revision"
"""The annotation on the servers' pods."""


def base_of(store: Store, deployment: Object) -> str:
    """Return a digest of all that makes a revision, but for the commit."""
    template = deployment["spec"]["template"]
    pod = template["spec"]
    containers = [
        [it.get("image"), it.get("envFrom"), [variable for variable in it.get("env", ()) if variable["name"] != COMMIT]]
        for it in (*pod.get("initContainers", ()), *pod["containers"])
        if it["name"] in ("feast-init", *store.servers)
    ]
    source = {kind: without(settings, "ref") for kind, settings in store.source.dump().items()}
    folder = [volume for volume in pod.get("volumes", ()) if volume["name"] == repository.VOLUME]
    return digest([containers, source, folder, dig(template, "metadata", "annotations", SOURCES_DIGEST)])


def source_of(store: Store) -> str:
    """Return a digest of what decides the commit. It is empty if the repository is not in git."""
    return digest([git.url, git.ref]) if (git := store.source.git) else ""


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


def pinned(workload: Object, base: str, commit: str) -> Object:
    """Return a Deployment, a CronJob or a Job whose pods run that revision."""
    workload = copy.deepcopy(workload)
    for template in pod_templates([workload]):
        for container in template["spec"].get("initContainers", ()):
            for variable in container.get("env", ()):
                if variable["name"] == COMMIT and commit:
                    variable["value"] = commit
        if workload["kind"] == "Deployment":
            template["metadata"].setdefault("annotations", {})[REVISION] = revision_id(base, commit)
    return workload
