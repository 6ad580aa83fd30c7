"""A fresh look at the Deployments, ReplicaSets and pods of some stores."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Iterable

from .._cluster.errors import if_allowed
from .._data import Object
from .._kinds import Ref
from .._live import takeover
from .._live.conditions import Seen
from .._live.metadata import is_being_deleted, owned_by
from .._live.pods import PodState, current_replica_set
from .._live.readiness import Rollout
from .._spec.store import Identity
from .snapshot import Snapshot


def now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def deployments(snapshot: Snapshot, identity: Identity, names: Iterable[str]) -> dict[str, Object]:
    """Return those of the named Deployments that exist. One that has lost its labels is read by name."""
    listed = snapshot.labelled(identity, "Deployment")
    refs = (Ref("Deployment", identity.namespace, name) for name in names)
    return {ref.name: item for ref in refs if (item := listed.get(ref) or snapshot.get(ref))}


def replica_sets(snapshot: Snapshot, identity: Identity) -> list[Object]:
    return list(snapshot.labelled(identity, "ReplicaSet").values())


def early_replica_sets(snapshot: Snapshot, identity: Identity) -> list[Object]:
    """Return the namespace's ReplicaSets from early releases of the Go operator, which our labels do not find."""
    return snapshot.list("ReplicaSet", identity.namespace, takeover.EARLY_SELECTOR)


def pods(snapshot: Snapshot, identity: Identity) -> list[Object]:
    return [pod for pod in snapshot.labelled(identity, "Pod").values() if not is_being_deleted(pod)]


def all_pods(snapshot: Snapshot, identity: Identity, deployment: Object) -> list[Object]:
    """Return a Deployment's pods of every generation, newest first."""
    generations = owned_by(deployment, replica_sets(snapshot, identity))
    found = [pod for replica_set in generations for pod in owned_by(replica_set, pods(snapshot, identity))]
    return sorted(found, key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True)


def current_pods(snapshot: Snapshot, identity: Identity, deployment: Object) -> tuple[Object | None, list[Object]]:
    """Return the ReplicaSet and the pods of a Deployment's current generation."""
    replica_set = current_replica_set(deployment, replica_sets(snapshot, identity))
    return replica_set, owned_by(replica_set, pods(snapshot, identity)) if replica_set else []


def see(snapshot: Snapshot, identity: Identity, found: Iterable[Object]) -> Seen:
    """Sum up those Deployments for status. Pods only add detail to a rollout that is unfinished, if we may see them."""
    return see_rollouts(snapshot, identity, list(map(Rollout.of, found)))


def see_rollouts(snapshot: Snapshot, identity: Identity, rollouts: Collection[Rollout]) -> Seen:
    """Do as `see` does, for Deployments that have been summed up already."""
    unfinished = not all(rollout.finished for rollout in rollouts)
    found_pods: list[Object] = if_allowed(lambda: pods(snapshot, identity), []) if unfinished else []
    return Seen(now(), rollouts, list(map(PodState.of, found_pods)))
