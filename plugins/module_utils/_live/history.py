"""Which of a store's old ReplicaSets must not stay, for anyone to read or for `kubectl rollout undo` to bring back."""

from __future__ import annotations

from .._data import Object, dig
from .._labels import REVISION, store_named_by
from .._spec.credentials import has_credential, starred
from .._spec.launcher import SCRIPT
from .._spec.release import writes_definitions
from .._spec.store import Identity
from .metadata import annotation, controller
from .takeover import literal_configs


def is_unsafe(workload: Object) -> bool:
    """Say whether a workload's pods have credentials in clear, or apply with no guard.

    Those of the Go operator do, and those of our versions before 2.0.0.
    """
    preparing = dig(workload, "spec", "template", "spec", "initContainers") or ()
    is_unguarded = any(writes_definitions([it]) and SCRIPT not in it.get("command", [SCRIPT]) for it in preparing)
    return is_unguarded or bool(credentials_in(workload))


def credentials_in(workload: Object) -> set[str]:
    """Return the texts of a workload's pod template that have the configuration or git's credentials in clear."""
    found = {it["value"] for it in literal_configs(workload)}
    pod = dig(workload, "spec", "jobTemplate", "spec", "template", "spec") or dig(workload, "spec", "template", "spec")
    for fetching in (it for it in dig(pod, "initContainers") or () if it["name"] == "feast-init"):
        words = fetching.get("args", ())
        found |= {word for word in words if starred(word) != word}
        found |= {it["value"] for it in fetching.get("env", ()) if has_credential(it, words)}
    return found


def unsafe_replica_sets(identity: Identity, workloads: list[Object]) -> list[Object]:
    """Return the old revisions of a store's Deployments that are unsafe, once they have no pods."""
    replica_sets = [item for item in workloads if item["kind"] == "ReplicaSet"]
    return [
        item
        for item in replica_sets
        if store_named_by(item["metadata"]["labels"]) == identity.name
        and dig(controller(item), "name") in (identity.child(), identity.child("lineage"))
        and item["spec"].get("replicas") == 0
        and _has_successor(item, replica_sets)
        and is_unsafe(item)
    ]


def _has_successor(item: Object, replica_sets: list[Object]) -> bool:
    """Say whether a later revision exists. Under Recreate, it comes only once this one's pods have stopped.

    The controller finds those pods through their ReplicaSet. Without it, new ones would start on the same claims.
    """
    siblings = (it for it in replica_sets if dig(controller(it), "uid") == dig(controller(item), "uid"))
    return any(int(annotation(it, REVISION) or 0) > int(annotation(item, REVISION) or 0) for it in siblings)
