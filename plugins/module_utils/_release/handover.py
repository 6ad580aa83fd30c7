"""Takes clients off pods that cannot drain, such as the Go operator's, before a first release ends those pods.

Without the launcher, a server stops listening at once, while its Services still send it new connections. So all the new
pods start beside the old ones, the Services are narrowed to them, and the old ones end some seconds later.

`minReadySeconds` times that, as an old pod ends when a new one has been ready for so long. It begins at minutes, since
the other new pods or the next run may be slow to come, and is shortened once the Services have moved.
"""

from __future__ import annotations

from .._cluster.client import Client
from .._data import Object, dig, merge_patch
from .._kinds import Ref
from .._labels import NAME
from .._live.managed_fields import applied_part, last_applied
from .._live.metadata import seconds, true_conditions, with_metadata
from .._live.owners import Owner, is_ours, servers_ref
from .._observe import workloads
from .._observe.snapshot import Snapshot
from .._render.commands import launching
from .._spec.store import Store

_OVERLAP = 15
"""The seconds in which every node has to follow the Services."""

_MOST_GRACE = 300
_ATTEMPTS = 5
_HASH = "pod-template-hash"


def overlapping(wanted: Object, live: Object, store: Store) -> Object:
    """Return a Deployment whose old pods go on for a while after the new ones are ready."""
    # The user's own strategy may leave no room for all the new pods, so it is no use to wait for them.
    if store.spec.services.deployment_strategy:
        spec: Object = {"minReadySeconds": _OVERLAP}
    else:
        surge = {"rollingUpdate": {"maxSurge": "100%"}}
        spec = {"minReadySeconds": overlap_of(live) or _grace(live), "strategy": surge}
    changed: Object = merge_patch(wanted, {"spec": spec})
    return changed


def overlap_of(deployment: Object) -> int | None:
    """Return the `minReadySeconds` that we have given a Deployment, if any."""
    found: int | None = dig(applied_part(deployment), "spec", "minReadySeconds")
    return found


def keeps_old_pods(deployment: Object) -> bool:
    """Say whether the old pods are still waiting for the Services to move."""
    return "minReadySeconds" in deployment["spec"] and overlap_of(deployment) == _grace(deployment)


def new_pods(deployment: Object, replica_sets: list[Object]) -> str | None:
    """Return the hash of the pods that drain, if they are all ready, and serve beside pods that do not."""
    serving = [it for it in replica_sets if dig(it, "status", "readyReplicas")]
    new = [it for it in serving if launching(it["spec"]["template"]["spec"])]
    is_whole = len(new) == 1 < len(serving) and new[0]["status"]["readyReplicas"] >= deployment["spec"]["replicas"]
    return new[0]["metadata"]["labels"][_HASH] if is_whole else None


def narrow(client: Client, owner: Owner, pods: str | None) -> None:
    """Have the servers' Services select only the pods with that hash, or with None all of them again."""
    for service in Snapshot(client, [owner.id]).labelled(owner.id, "Service").values():
        selector = service["spec"].get("selector") or {}
        if selector.get(NAME) == owner.id.name and selector.get(_HASH) != pods and is_ours(service, owner):
            client.patch(Ref.of(service), {"spec": {"selector": {_HASH: pods}}})


def let_old_pods_end(client: Client, owner: Owner, *, is_narrowed: bool, gives_up: bool) -> None:
    """Have the old pods end in some seconds, if the Services have moved or there is no more use in waiting for that."""
    pods = (it for it in workloads.pods(Snapshot(client, [owner.id]), owner.id) if launching(it["spec"]))
    conditions = filter(None, (true_conditions(it).get("Ready") for it in pods))
    waited = max([0, *(int(client.now() - seconds(it["lastTransitionTime"])) for it in conditions)])

    def write(live: Object | None) -> None:
        if live and keeps_old_pods(live) and (is_narrowed or gives_up or waited >= _grace(live)):
            spec = {"minReadySeconds": min(_OVERLAP + (waited if is_narrowed else 0), _grace(live) - 1)}
            bound = with_metadata(last_applied(live), resourceVersion=live["metadata"]["resourceVersion"])
            client.apply(merge_patch(bound, {"spec": spec}))

    client.edit(servers_ref(owner.id), write, _ATTEMPTS)


def _grace(deployment: Object) -> int:
    """Return how long old pods wait at most. Kubernetes wants that to be less than the rollout's deadline."""
    return min(_MOST_GRACE, int(deployment["spec"]["progressDeadlineSeconds"]) // 2)
