"""Facts about claims, which hold the users' data: which a store made, and what mounts them."""

from __future__ import annotations

from collections.abc import Iterator

from .._data import Object, dig
from .._kinds import CHILDREN, CLAIM, Ref
from .._labels import MANAGER, store_named_by
from .._spec.store import Identity
from .managed_fields import entries
from .metadata import controller, is_being_deleted
from .owners import record_ref, resource_ref, was_written_for, written_by_us

MOUNTING_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job", "ReplicaSet", "Pod")


def made_by(identity: Identity, live: dict[Ref, Object]) -> list[Object]:
    """Return the claims that the store created, which they show also after the store has gone."""
    return [claim for claim in _with_our_names(identity, live) if _is_made_by(claim, identity)]


def in_doubt(identity: Identity, live: dict[Ref, Object]) -> list[Object]:
    """Return the claims that are the store's by one sign, and not by another."""
    return [
        claim
        for claim in _with_our_names(identity, live)
        if (_is_labelled_for(claim, identity) or written_by_us(claim)) and not _is_made_by(claim, identity)
    ]


def differences(desired: Object, live: Object) -> list[str]:
    """Describe each setting in which a claim is not as the spec asks."""
    asked, found = desired["spec"], live["spec"]
    paths = {
        "size": ("resources", "requests", "storage"),
        "class": ("storageClassName",),
        "access modes": ("accessModes",),
    }
    return [
        f"{name} {dig(found, *path)}, not {dig(asked, *path)}"
        for name, path in paths.items()
        if dig(asked, *path) not in (None, dig(found, *path))
    ]


def mounted_by(workload: Object) -> set[str]:
    """Return the names of the claims that a pod mounts, or that a workload's pods will."""
    spec = dig(workload, "spec", "jobTemplate", "spec") or workload["spec"]
    volumes = (dig(spec, "template", "spec") or spec).get("volumes", ())
    return {name for volume in volumes if (name := dig(volume, "persistentVolumeClaim", "claimName"))}


def in_brief(workload: Object) -> Object:
    """Cut a workload down to what `users` and `is_workload_of` look at, as a namespace may have thousands."""
    metadata, conditions = workload["metadata"], dig(workload, "status", "conditions") or ()
    kept = {key: metadata[key] for key in ("name", "namespace", "uid", "labels", "ownerReferences") if key in metadata}
    return {
        "kind": workload["kind"],
        "metadata": kept | {"managedFields": [{"manager": it.get("manager")} for it in entries(workload)]},
        "spec": {
            "replicas": workload["spec"].get("replicas"),
            "volumes": [{"persistentVolumeClaim": {"claimName": name}} for name in mounted_by(workload)],
        },
        "status": {
            "phase": dig(workload, "status", "phase"),
            "conditions": [{"type": it["type"], "status": it["status"]} for it in conditions],
        },
    }


def users(workloads: list[Object]) -> dict[str, list[Object]]:
    """Return each claim that a namespace's workloads mount, with the topmost controller of each that does.

    What has run to its end does not count.
    """
    by_uid = {item["metadata"]["uid"]: item for item in workloads}
    found: dict[str, list[Object]] = {}
    for item in workloads:
        *_below, top = _with_controllers(item, by_uid)
        for name in () if _is_idle(item, top) else mounted_by(item):
            found.setdefault(name, []).append(top)
    return found


def _with_our_names(identity: Identity, live: dict[Ref, Object]) -> list[Object]:
    refs = sorted(Ref(CLAIM, identity.namespace, identity.child(suffix)) for suffix in CHILDREN[CLAIM].suffixes)
    return [live[ref] for ref in refs if ref in live and not is_being_deleted(live[ref])]


def _is_labelled_for(item: Object, identity: Identity) -> bool:
    return store_named_by(item["metadata"].get("labels", {})) == identity.name


def _is_made_by(claim: Object, identity: Identity) -> bool:
    if not _is_labelled_for(claim, identity):
        return False
    owner = controller(claim)
    return _ref_of(owner, identity) == resource_ref(identity) if owner else was_written_for(claim, identity)


def _with_controllers(item: Object, by_uid: dict[str, Object]) -> Iterator[Object]:
    """Yield the workload, its controller, and so on up. References that run in a circle end after a few steps."""
    for _kind in MOUNTING_KINDS:
        yield item
        if not (above := by_uid.get(dig(controller(item), "uid"))):
            return
        item = above


def _is_idle(item: Object, top: Object) -> bool:
    conditions = dig(item, "status", "conditions") or ()
    if item["kind"] == "Job":
        return any(it["type"] in ("Complete", "Failed") and it["status"] == "True" for it in conditions)
    if item["kind"] == "ReplicaSet":  # A Deployment keeps its old revisions, with no pods.
        return item is not top and not item["spec"].get("replicas")
    return dig(item, "status", "phase") in ("Succeeded", "Failed")


def is_workload_of(top: Object, identity: Identity) -> bool:
    """Say whether a workload is the store's own, or was left by one that the garbage collector is still clearing."""
    if not (owner := controller(top)):
        return _is_labelled_for(top, identity) and any(it.get("manager") == MANAGER for it in entries(top))
    ref = _ref_of(owner, identity)
    if ref.kind in ("Deployment", "ReplicaSet"):
        return _is_labelled_for(top, identity) and ref.name.startswith(identity.child())
    return ref in (record_ref(identity), resource_ref(identity))


def _ref_of(owner: Object, identity: Identity) -> Ref:
    return Ref(owner["kind"], identity.namespace, owner["name"])
