"""What a store's objects share: an envelope with labels, and for pods an account, scheduling and hardening."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol, TypeVar

from .._data import Object, dig, filled, without
from .._kinds import KINDS
from .._labels import child_labels, is_reserved, selector
from .._spec.defaults import Facts, runs_as_non_root
from .._spec.store import Identity, Store

IMAGE_USER = 1001
"""Of the default images."""

SOURCES_DIGEST = "feast.dev/sources-digest"
"""The annotation by which `extensions.restartOnChange` rolls pods."""

VOLUME_GROUP = {"fsGroup": IMAGE_USER, "fsGroupChangePolicy": "OnRootMismatch"}
POD_RESTRICTIONS = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
CONTAINER_RESTRICTIONS = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}

_Data = TypeVar("_Data")


class _Named(Protocol):
    """A store, or its owner."""

    @property
    def id(self) -> Identity: ...


def manifest(kind: str, metadata: Object, **body: Any) -> Object:
    """Return an object of that kind, in the API version that the table of kinds has for it."""
    return {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": filled(**metadata), **body}


def child(
    store: _Named, kind: str, name: str, service_type: str = "", annotations: Object | None = None, **body: Any
) -> Object:
    """Return an object in the store's namespace, with the labels by which it is found."""
    metadata = {"name": name, "namespace": store.id.namespace, "labels": child_labels(store.id.name, service_type)}
    return manifest(kind, metadata | {"annotations": annotations}, **body)


def unshared(data: _Data) -> _Data:
    """Return a copy that can be changed in place. Unlike with `deepcopy`, no two of its parts are the same object."""
    copy: _Data = json.loads(json.dumps(data))
    return copy


def named(objects: list[Object], kind: str, name: str) -> Object | None:
    return next((item for item in objects if (item["kind"], item["metadata"]["name"]) == (kind, name)), None)


def unreserved(entries: Mapping[str, str]) -> dict[str, str]:
    """Return the user's labels or annotations without the keys that are ours to set."""
    return {key: value for key, value in entries.items() if not is_reserved(key)}


def add_metadata(item: Object, **sections: Mapping[str, str]) -> Object:
    """Add the user's `labels` or `annotations` to an object, and return it. What it has already wins."""
    for section, entries in sections.items():
        if allowed := unreserved(entries):
            metadata = item.setdefault("metadata", {})
            metadata[section] = allowed | metadata.get(section, {})
    return item


def labels_and_annotations(objects: list[Object], store: Store) -> None:
    """Put the spec's labels and annotations on the store's objects and pods.

    Cluster-wide objects get none, as a label there can aggregate a role into everyone's.
    """
    children = [item for item in objects if "namespace" in item["metadata"]]
    jobs = [item["spec"]["jobTemplate"] for item in children if item["kind"] == "CronJob"]
    for item in (*children, *jobs, *pod_templates(children)):
        add_metadata(item, labels=store.extensions.labels, annotations=store.extensions.annotations)


def verbatim(text: str) -> str:
    """Escape a command's word or a variable's value. The kubelet expands $(VAR), and halves a doubled dollar sign."""
    return text.replace("$", "$$")


def pod_templates(objects: list[Object]) -> Iterator[Object]:
    for item in objects:
        if template := dig(item, "spec", "template") or dig(item, "spec", "jobTemplate", "spec", "template"):
            yield template


def pod_of(workload: Object) -> Object:
    """Return the spec of a workload's pods. It is empty for any other object."""
    return next(pod_templates([workload]), {}).get("spec") or {}


def all_containers(pod: Object) -> list[Object]:
    return [*pod.get("initContainers", ()), *pod["containers"]]


def claims_in(pod: Object) -> list[str]:
    return [name for it in pod.get("volumes", ()) if (name := dig(it, "persistentVolumeClaim", "claimName"))]


def as_env(values: Object) -> list[Object]:
    """Return a container's `env` for those variables. It leaves out those that have no value."""
    return [{"name": name, "value": value} for name, value in filled(**values).items()]


def merged_env(*lists: Iterable[Object] | None) -> list[Object]:
    """Join lists of environment variables into one.

    A variable replaces an earlier one of its name, and takes its place: `$(VAR)` sees only what comes before.
    """
    return list({variable["name"]: variable for variables in lists for variable in variables or ()}.values())


def merged_mounts(*lists: Iterable[Object]) -> list[Object]:
    """Join lists of volume mounts into one. The first mount at each path wins."""
    mounts: dict[str, Object] = {}
    for mount in (mount for entries in lists for mount in entries):
        mounts.setdefault(mount["mountPath"], mount)
    return list(mounts.values())


def account_name(store: Store) -> str:
    """Return the account that Feast runs as: the existing one that the spec names, or else the store's own."""
    settings = store.extensions.service_account
    return (settings and settings.name) or store.id.child()


def pod_spec(store: Store, selectors: Iterable[dict[str, str] | None], **fields: object) -> Object:
    """Return a pod with those fields and the spec's settings for all pods. `selectors` add to its node selector."""
    services, extensions = store.spec.services, store.extensions
    shared = {
        "serviceAccountName": account_name(store),
        "securityContext": services.security_context,
        "nodeSelector": {key: it[key] for it in (services.node_selector, *selectors) if it for key in it},
        "tolerations": services.tolerations,
        "imagePullSecrets": extensions.image_pull_secrets,
        "priorityClassName": extensions.priority_class_name,
    }
    return filled(**shared | fields)


def with_servers(store: Store, topology: str = "kubernetes.io/hostname") -> Object:
    """Return the term of an affinity for the nodes, or other places, that have the servers' pods."""
    return {"labelSelector": {"matchLabels": selector(store.id.name)}, "topologyKey": topology}


def preferring(term: Object) -> Object:
    return {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]}


def harden(pod: Object, store: Store, facts: Facts, *, with_group: bool = True) -> None:
    """Raise the pod in place from the user's security context to the `restricted` profile, unless that may stop it."""
    context = pod.get("securityContext", store.spec.services.security_context) or {}
    # A new volume belongs to root. OpenShift picks the group itself, and refuses any other.
    if with_group and claims_in(pod) and not facts.openshift and "fsGroup" not in context:
        context = VOLUME_GROUP | context
    containers = all_containers(pod)
    if runs_as_non_root(context, containers):
        # OpenShift adds the seccomp profile itself where it is wanted, and its `anyuid` constraint refuses any.
        context = (without(POD_RESTRICTIONS, "seccompProfile") if facts.openshift else POD_RESTRICTIONS) | context
        for container in containers:
            container["securityContext"] = CONTAINER_RESTRICTIONS | container.get("securityContext", {})
    pod |= filled(securityContext=context)
