"""What all of a store's objects share: their envelope, their labels and annotations, and ways to find them.

Extensions change rendered objects in place, as those are fresh copies.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._data import Object, dig, filled
from .._labels import MANAGED, child_labels, is_reserved
from .._spec.store import Store


def child(
    store: Store,
    api_version: str,
    kind: str,
    name: str,
    service_type: str = "",
    annotations: dict[str, str] | None = None,
    **body: Any,
) -> Object:
    labels = child_labels(store.id.name, service_type)
    metadata = filled(name=name, namespace=store.id.namespace, labels=labels, annotations=annotations)
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def named(objects: list[Object], kind: str, name: str) -> Object | None:
    return next((item for item in objects if (item["kind"], item["metadata"]["name"]) == (kind, name)), None)


def pod_templates(objects: list[Object]) -> Iterator[Object]:
    for item in objects:
        if template := dig(item, "spec", "template") or dig(item, "spec", "jobTemplate", "spec", "template"):
            yield template


def add_metadata(item: Object, section: str, entries: dict[str, str]) -> None:
    """Add labels or annotations to an object. What the object has already wins, and keys of ours are never added."""
    if allowed := {key: value for key, value in entries.items() if not is_reserved(key)}:
        metadata = item.setdefault("metadata", {})
        metadata[section] = allowed | metadata.get(section, {})


def labels_and_annotations(objects: list[Object], store: Store) -> None:
    """Put the spec's labels and annotations on the store's objects and pods.

    Cluster-wide objects get none, as a label there can aggregate a role into everyone's.
    """
    children = [item for item in objects if "namespace" in item["metadata"]]
    jobs = [item["spec"]["jobTemplate"] for item in children if item["kind"] == "CronJob"]
    # A Job gets its pod's labels, by which we find it, only if it has none of its own.
    for job in (it for it in jobs if store.extensions.labels and "metadata" not in it):
        job["metadata"] = {"labels": dict(MANAGED)}
    for item in (*children, *jobs, *pod_templates(children)):
        add_metadata(item, "labels", store.extensions.labels)
        add_metadata(item, "annotations", store.extensions.annotations)


def adjust_service_monitor(objects: list[Object], store: Store) -> None:
    if settings := store.extensions.service_monitor:
        for monitor in (item for item in objects if item["kind"] == "ServiceMonitor"):
            add_metadata(monitor, "labels", settings.labels)
            monitor["spec"]["endpoints"][0] |= filled(interval=settings.interval)


def verbatim(text: str) -> str:
    """Escape a command's word or a variable's value. The kubelet expands $(VAR), and halves a doubled dollar sign."""
    return text.replace("$", "$$")
