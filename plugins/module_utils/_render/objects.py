"""What all of a store's objects share: their envelope, their labels and annotations, and ways to find their parts."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from .._data import Object, dig, filled
from .._kinds import KINDS
from .._labels import child_labels, is_reserved
from .._spec.store import Store

_Data = TypeVar("_Data")


def manifest(kind: str, metadata: Object, **body: Any) -> Object:
    return {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": filled(**metadata), **body}


def child(
    store: Store, kind: str, name: str, service_type: str = "", annotations: Object | None = None, **body: Any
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


def pod_templates(objects: list[Object]) -> Iterator[Object]:
    for item in objects:
        if template := dig(item, "spec", "template") or dig(item, "spec", "jobTemplate", "spec", "template"):
            yield template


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
