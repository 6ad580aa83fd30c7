"""A fresh look at a store's workloads: how they roll out, why a pod does not run, and which claims are in use."""

from __future__ import annotations

import datetime
import functools
from collections.abc import Iterable

from .._cluster.client import Client
from .._cluster.errors import ClusterError, if_allowed
from .._data import Object, dig
from .._kinds import Ref
from .._live import claims, takeover
from .._live.conditions import Rollout, Seen
from .._live.metadata import is_being_deleted, owned_by
from .._live.pods import PodState, current_replica_set, statuses
from .._live.status import Status
from .._render.objects import claims_in
from .._spec.feast_versions import parsed, spelt, version_of
from .._spec.store import Identity
from .snapshot import Snapshot, read_ahead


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


def jobs(snapshot: Snapshot, identity: Identity) -> list[Object]:
    return list(snapshot.labelled(identity, "Job").values())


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


def feast_versions(snapshot: Snapshot, identity: Identity, status: Status, image: str) -> dict[str, str]:
    """Return, by image, the versions of Feast that the store's Jobs and pods have found.

    Pods are read only if the tag of the servers' `image` does not tell it.
    """
    history = reversed((status.release and status.release.history) or ())
    found = {it.image: it.feast_version for it in history if it.image and it.feast_version}
    for pod in if_allowed(lambda: pods(snapshot, identity), []) if image and not version_of(image) else ():
        images = {it["name"]: it["image"] for it in pod["spec"].get("initContainers", ())}
        if told := parsed(dig(statuses(pod), "feast-init", "state", "terminated", "message") or ""):
            found[images["feast-init"]] = spelt(told)
    return found


def see(snapshot: Snapshot, identity: Identity, found: Iterable[Object], known: Iterable[Rollout] = ()) -> Seen:
    """Sum up those Deployments for status, with any that are `known` already.

    Pods only add detail to a rollout that is unfinished, if we may see them.
    """
    rollouts = [*map(Rollout.of, found), *known]
    unfinished = not all(rollout.finished for rollout in rollouts)
    found_pods: list[Object] = if_allowed(lambda: pods(snapshot, identity), []) if unfinished else []
    image = next((it.image for it in rollouts if it.name == identity.child()), "")
    versions = feast_versions(snapshot, identity, Status(), image)
    return Seen(now(), rollouts, list(map(PodState.of, found_pods)), feast_version=versions.get(image))


def obstacles(client: Client, pod: Object) -> list[str]:
    """Name the claims, mounts and probes that hold a pod up. This costs reads, so it is asked when time has run out."""
    ref, found = Ref.of(pod), []
    try:
        for name in claims_in(pod["spec"]):
            claim = client.get(Ref("PersistentVolumeClaim", ref.namespace, name))
            if dig(claim, "status", "phase") != "Bound":
                state = "is not bound; check its storage class" if claim else "does not exist; create it"
                found.append(f"claim {name} {state}")
        events = client.list("Event", ref.namespace, fields=f"involvedObject.uid={pod['metadata']['uid']},type=Warning")
    except ClusterError:
        return found
    latest = {event.get("reason"): event.get("message", "") for event in events}
    return found + [latest[it] for it in ("FailedMount", "FailedAttachVolume", "Unhealthy") if it in latest]


class Mounts:
    """Finds the workloads that mount a claim. Anything may, so the lists have no selector, and are made on demand."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._look = functools.cache(functools.partial(_claim_users, snapshot))

    def other_user(self, identity: Identity, claim: str, *, lenient: bool = False) -> Ref | None:
        """Return a workload that mounts the claim and is not the store's own.

        Unless `lenient`, fail if one could have been missed.
        """
        users, error = self._look(identity.namespace)
        others: list[Ref] = [it["ref"] for it in users.get(claim, ()) if not claims.is_workload_of(it, identity)]
        if error and not (others or lenient):
            raise error
        return others[0] if others else None

    def unused(self, identity: Identity, names: list[str]) -> list[str]:
        """Return the claims that nothing but the store mounts. This only informs, so a failed list is passed over."""
        return [name for name in names if not self.other_user(identity, name, lenient=True)]


def _claim_users(snapshot: Snapshot, namespace: str) -> tuple[dict[str, list[Object]], ClusterError | None]:
    """Return the workloads that mount each claim of a namespace, and the error of a list that has failed."""
    read = functools.partial(snapshot.list, namespace=namespace, keep=claims.in_brief)
    read_ahead(functools.partial(read, kind) for kind in claims.MOUNTING_KINDS)
    workloads, failure = [], None
    for kind in claims.MOUNTING_KINDS:
        try:
            workloads += read(kind)
        except ClusterError as error:
            failure = error
    return claims.users(workloads), failure
