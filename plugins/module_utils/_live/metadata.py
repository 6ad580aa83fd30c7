"""Reading and setting the parts of metadata and status that all kinds share."""

from __future__ import annotations

import datetime

from .._data import Object, dig


def with_metadata(manifest: Object, **metadata: object) -> Object:
    return {**manifest, "metadata": {**manifest["metadata"], **metadata}}


def with_annotations(manifest: Object, annotations: dict[str, str]) -> Object:
    if not annotations:
        return manifest
    return with_metadata(manifest, annotations={**manifest["metadata"].get("annotations", {}), **annotations})


def with_owner(manifest: Object, reference: Object | None) -> Object:
    return with_metadata(manifest, ownerReferences=[reference]) if reference else manifest


def annotation(item: Object | None, key: str) -> str | None:
    value: str | None = dig(item, "metadata", "annotations", key)
    return value


def is_being_deleted(item: Object | None) -> bool:
    return bool(dig(item, "metadata", "deletionTimestamp"))


def true_conditions(item: Object | None) -> dict[str, Object]:
    """Return the conditions of an object's status that hold, by type."""
    return {it.get("type"): it for it in dig(item, "status", "conditions") or () if it.get("status") == "True"}


def seconds(timestamp: str) -> float:
    """Return a time that Kubernetes has noted, in seconds since 1970."""
    return datetime.datetime.fromisoformat(timestamp).timestamp()


def controller(item: Object) -> Object | None:
    """Return the reference to the owner that manages the object, if it has one."""
    return next((owner for owner in item["metadata"].get("ownerReferences", ()) if owner.get("controller")), None)


def owned_by(owner: Object, items: list[Object]) -> list[Object]:
    """Return the items that the owner manages, leaving out those that are being deleted."""
    uid = owner["metadata"]["uid"]
    return [item for item in items if dig(controller(item), "uid") == uid and not is_being_deleted(item)]
