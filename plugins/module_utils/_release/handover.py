"""Takes clients off pods that cannot drain, such as the Go operator's, before a first release ends those pods.

Without the launcher, a server stops listening at once, while its Services still send it new connections. So all the new
pods start beside the old ones, the Services are narrowed to them, and the old ones end some seconds later.
"""

from __future__ import annotations

from .._cluster.client import Client
from .._data import Object, dig, merge_patch
from .._kinds import Ref
from .._labels import NAME
from .._live.owners import Owner, is_ours
from .._observe.snapshot import Snapshot
from .._render.commands import launching
from .._spec.store import Store

_OVERLAP = 15
"""The seconds in which a run has to see that the new pods are ready, and the Services have to follow."""

_HASH = "pod-template-hash"


def overlapping(deployment: Object, store: Store) -> Object:
    """Return a Deployment whose old pods go on for a while after the new ones are ready."""
    surge = {} if store.spec.services.deployment_strategy else {"strategy": {"rollingUpdate": {"maxSurge": "100%"}}}
    changed: Object = merge_patch(deployment, {"spec": {"minReadySeconds": _OVERLAP, **surge}})
    return changed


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
