"""Facts about claims, which hold the users' data: which a store made, and what mounts them."""

from __future__ import annotations

from .._data import Object, dig
from .._kinds import CHILDREN, CLAIM, Ref
from .._labels import MANAGER, store_named_by
from .._render.objects import claims_in, pod_of
from .._spec.store import Identity
from .managed_fields import entries
from .metadata import controller, is_being_deleted, true_conditions
from .owners import child_ref, record_ref, resource_ref, was_written_for, written_by_us

MOUNTING_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob", "Job", "ReplicaSet", "Pod")
_SETTINGS = {
    "size": ("resources", "requests", "storage"),
    "class": ("storageClassName",),
    "access modes": ("accessModes",),
}


def made_by(identity: Identity, live: dict[Ref, Object]) -> list[Object]:
    """Return the claims that the store created, which they show also after the store has gone."""
    return [claim for claim in _with_our_names(identity, live) if _is_made_by(claim, identity)]


def in_doubt(identity: Identity, live: dict[Ref, Object]) -> list[Object]:
    """Return the claims that are the store's by one sign, and not by another."""
    marked = (it for it in _with_our_names(identity, live) if _is_labelled_for(it, identity) or written_by_us(it))
    return [claim for claim in marked if not _is_made_by(claim, identity)]


def differences(desired: Object, live: Object) -> list[str]:
    """Describe each setting in which a claim is not as the spec asks."""
    values = ((name, dig(live["spec"], *path), dig(desired["spec"], *path)) for name, path in _SETTINGS.items())
    return [f"{name} {found}, not {asked}" for name, found, asked in values if asked not in (None, found)]


def mounted_by(workload: Object) -> set[str]:
    """Return the names of the claims that a pod mounts, or that a workload's pods will."""
    return set(claims_in(pod_of(workload) or workload["spec"]))


def in_brief(workload: Object) -> Object:
    """Sum a workload up for `users` and `is_workload_of`, as a namespace may have thousands."""
    states = true_conditions(workload) if workload["kind"] == "Job" else [dig(workload, "status", "phase")]
    return {
        "ref": Ref.of(workload),
        "uid": workload["metadata"]["uid"],
        "controller": controller(workload),
        "store": store_named_by(workload["metadata"].get("labels", {})),
        "is_written_by_us": any(it.get("manager") == MANAGER for it in entries(workload)),
        "claims": sorted(mounted_by(workload)),
        "has_ended": any(state in ("Complete", "Succeeded", "Failed") for state in states),
        "is_empty": workload["kind"] == "ReplicaSet" and not workload["spec"].get("replicas"),
    }


def users(workloads: list[Object]) -> dict[str, list[Object]]:
    """Return each claim that a namespace's workloads mount, with the topmost controller of each that does.

    What has run to its end does not count, and neither does an old revision that a Deployment keeps with no pods.
    """
    by_uid = {item["uid"]: item for item in workloads}
    found: dict[str, list[Object]] = {}
    for item in workloads:
        top = item
        for _level in MOUNTING_KINDS[1:]:  # References that run in a circle end after a few steps.
            top = by_uid.get(dig(top, "controller", "uid"), top)
        is_idle = item["has_ended"] or (item["is_empty"] and item is not top)
        for name in () if is_idle else item["claims"]:
            found.setdefault(name, []).append(top)
    return found


def is_workload_of(top: Object, identity: Identity) -> bool:
    """Say whether a workload is the store's own, or was left by one that the garbage collector is still clearing."""
    owner, is_labelled = top["controller"], top["store"] == identity.name
    if not owner:
        return bool(is_labelled and top["is_written_by_us"])
    if owner["kind"] in ("Deployment", "ReplicaSet"):
        return bool(is_labelled and owner["name"].startswith(identity.child()))
    return Ref(owner["kind"], identity.namespace, owner["name"]) in (record_ref(identity), resource_ref(identity))


def _with_our_names(identity: Identity, live: dict[Ref, Object]) -> list[Object]:
    refs = sorted(child_ref(identity, CLAIM, suffix) for suffix in CHILDREN[CLAIM].suffixes)
    return [live[ref] for ref in refs if ref in live and not is_being_deleted(live[ref])]


def _is_labelled_for(item: Object, identity: Identity) -> bool:
    return store_named_by(item["metadata"].get("labels", {})) == identity.name


def _is_made_by(claim: Object, identity: Identity) -> bool:
    if not _is_labelled_for(claim, identity):
        return False
    if owner := controller(claim):
        return (owner["kind"], owner["name"]) == ("FeatureStore", identity.name)
    return was_written_for(claim, identity)
