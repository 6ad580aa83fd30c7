"""A fresh look at a store's workloads: how they roll out, why a pod does not run, and which claims are in use.

Anything may mount a claim, so the lists that tell that have no selector.
"""

from __future__ import annotations

import datetime
import functools
import textwrap
from collections.abc import Collection, Iterable

from .._cluster.client import Client
from .._cluster.errors import ClusterError, if_allowed
from .._data import Object, dig
from .._kinds import Ref
from .._live import claims, takeover
from .._live.conditions import Rollout, Seen
from .._live.metadata import is_being_deleted, owned_by
from .._live.pods import Cause, PodState, current_replica_set
from .._live.status import Status
from .._spec.feast_versions import parsed, spelt, version_of
from .._spec.python import import_remedy
from .._spec.store import Identity
from .masking import mask, readable, secret_values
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
        for container in dig(pod, "status", "initContainerStatuses") or ():
            told = parsed(dig(container, "state", "terminated", "message") or "")
            if told and container["name"] == "feast-init":
                found[images["feast-init"]] = spelt(told)
    return found


def see(snapshot: Snapshot, identity: Identity, found: Iterable[Object]) -> Seen:
    """Sum up those Deployments for status. Pods only add detail to a rollout that is unfinished, if we may see them."""
    return see_rollouts(snapshot, identity, list(map(Rollout.of, found)))


def see_rollouts(snapshot: Snapshot, identity: Identity, rollouts: Collection[Rollout]) -> Seen:
    """Do as `see` does, for Deployments that have been summed up already."""
    unfinished = not all(rollout.finished for rollout in rollouts)
    found_pods: list[Object] = if_allowed(lambda: pods(snapshot, identity), []) if unfinished else []
    image = next((it.image for it in rollouts if it.name == identity.child()), "")
    versions = feast_versions(snapshot, identity, Status(), image)
    return Seen(now(), rollouts, list(map(PodState.of, found_pods)), feast_version=versions.get(image))


LOG_LINES = 15
# A secret of several lines must be seen whole to be masked.
_LINES_READ = 200


def explained(client: Client, cause: Cause) -> str:
    """Return the cause's text, followed by the last lines of its container's log."""
    if not cause.pod:
        return cause.text
    try:
        values = secret_values(client, cause.pod["metadata"]["namespace"], cause.pod["spec"])
        log = client.log(Ref.of(cause.pod), cause.container, _LINES_READ)
    except ClusterError as error:
        return f"{cause.text}; its log is not shown ({error})"
    return mask(cause.text, values) + log_end(mask(readable(log), values))


def log_end(masked: str) -> str:
    """Return the last lines of a log, in a form to end a message with."""
    lines = "\n".join(masked.rstrip().splitlines()[-LOG_LINES:])
    return (
        f"; its log ends:\n{textwrap.indent(lines, '    ', lambda _line: True)}{import_remedy(lines)}" if lines else ""
    )


def obstacles(client: Client, pod: Object) -> list[str]:
    """Name the claims, mounts and probes that hold a pod up. This costs reads, so it is asked when time has run out."""
    ref, found = Ref.of(pod), []
    try:
        for volume in pod["spec"].get("volumes", ()):
            if name := dig(volume, "persistentVolumeClaim", "claimName"):
                claim = client.get(Ref("PersistentVolumeClaim", ref.namespace, name))
                if dig(claim, "status", "phase") != "Bound":
                    state = "is not bound; check its storage class" if claim else "does not exist; create it"
                    found.append(f"claim {name} {state}")
        events = client.list("Event", ref.namespace, fields=f"involvedObject.uid={pod['metadata']['uid']},type=Warning")
    except ClusterError:
        return found
    latest = {event.get("reason"): event.get("message", "") for event in events}
    return [
        *found,
        *(latest[reason] for reason in ("FailedMount", "FailedAttachVolume", "Unhealthy") if reason in latest),
    ]


class Mounts:
    """Finds the workloads that mount a claim. Each namespace is looked at once, and only if someone asks about it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._found: dict[str, tuple[dict[str, list[Object]], ClusterError | None]] = {}

    def other_user(self, identity: Identity, claim: str) -> Ref | None:
        """Return a workload that mounts the claim and is not the store's own. Fail if one could have been missed."""
        user, error = self._other_user(identity, claim), self._look(identity.namespace)[1]
        if error and not user:
            raise error
        return user

    def unused(self, identity: Identity, names: list[str]) -> list[str]:
        """Return the claims that nothing but the store mounts. This only informs, so a failed list is passed over."""
        return [name for name in names if not self._other_user(identity, name)]

    def _other_user(self, identity: Identity, claim: str) -> Ref | None:
        users = self._look(identity.namespace)[0].get(claim, ())
        return next((Ref.of(user) for user in users if not claims.is_workload_of(user, identity)), None)

    def _look(self, namespace: str) -> tuple[dict[str, list[Object]], ClusterError | None]:
        if namespace not in self._found:
            list_kind = functools.partial(self._snapshot.list, namespace=namespace, keep=claims.in_brief)
            reads = [functools.partial(list_kind, kind) for kind in claims.MOUNTING_KINDS]
            read_ahead(reads)
            workloads, failure = [], None
            for read in reads:
                try:
                    workloads += read()
                except ClusterError as error:
                    failure = error
            self._found[namespace] = claims.users(workloads), failure
        return self._found[namespace]
