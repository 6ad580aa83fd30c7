"""A closer look at stores than their objects give: the options `probe` and `details`."""

from __future__ import annotations

import datetime

from ..._cluster.client import Client, concurrently
from ..._data import Object, filled
from ..._errors import FeastOpsError, StoreError, contained
from ..._kinds import Ref
from ..._live.pods import waiting_for
from ..._live.status import Status
from ..._observe import workloads
from ..._observe.snapshot import Snapshot
from ..._spec.store import Identity
from .events import recent_events
from .probe import FAILING, UNVERIFIED, probe, verdict
from .summary import identity_of, summary
from .views import read_views

_PROBES_AT_ONCE = 8
_MOST_DETAILED = 20
"""Of more stores, `details` reads no registry: each read takes up to a second."""


def report(client: Client, stores: list[Object], warnings: list[str], *, probing: bool, details: bool) -> Object:
    """Return the result of `featurestore_info` for the described stores. It is a failure if one fails the probe."""
    stores, server = _look_closer(client, stores, probing, details), client.connection.server
    failure, doubts = _outcome(stores) if probing else ("", [])
    return {
        "changed": False,
        "server": server,
        "stores": stores,
        "summary": summary(server, stores, datetime.datetime.now(datetime.UTC)),
        **filled(warnings=[*warnings, *doubts]),
        **({"failed": True, "msg": failure} if failure else {}),
    }


def _look_closer(client: Client, stores: list[Object], probing: bool, details: bool) -> list[Object]:
    """Return the described stores with their views, and with the probe's verdict or their events."""
    with_events = details and len(stores) == 1
    if not probing and not (details and len(stores) <= _MOST_DETAILED):
        return stores
    snapshot = Snapshot(client, map(identity_of, stores))

    def look(store: Object) -> Object:
        return store | _from_pods(snapshot, store, probing) | (_events(snapshot, store) if with_events else {})

    return concurrently(look, stores, _PROBES_AT_ONCE)


def _outcome(stores: list[Object]) -> tuple[str, list[str]]:
    """Return why the probe has failed, if it has, and a warning for each store that it could not judge."""

    def told(result: str, words: str) -> list[str]:
        found = (store for store in stores if store["probe"]["result"] == result)
        return [f"FeatureStore {identity_of(it)} {words}: {it['probe']['message']}" for it in found]

    if not stores:
        return "probe: no store was found; check name, namespace and label_selectors, or deploy one first", []
    return "\n".join(told(FAILING, "has failed the probe")), told(UNVERIFIED, "may or may not serve features")


def _from_pods(snapshot: Snapshot, store: Object, probing: bool) -> Object:
    found: Object = {}
    try:
        with contained():
            identity = identity_of(store)
            pods = _ready_pods(snapshot, identity)
            reading, now = read_views(snapshot.client, pods[0]), datetime.datetime.now(datetime.UTC)
            found = {"views_error": reading.trouble}
            if reading.views is not None:
                found = {"views": [view.entry(now) for view in reading.views]}
            if not probing:
                return found
            if not (deployed := Status.of(store).store(identity)):
                raise StoreError("it has not been deployed to the end; see its status, and deploy it again")
            return found | {"probe": probe(snapshot.client, deployed, pods, reading)}
    except FeastOpsError as error:
        return (found or {"views_error": str(error)}) | ({"probe": verdict(FAILING, str(error))} if probing else {})


def _ready_pods(snapshot: Snapshot, identity: Identity) -> list[Object]:
    """Return the pods that get the clients' requests, newest first, and fail if there is none."""
    deployment = workloads.deployments(snapshot, identity, [identity.child()]).get(identity.child())
    pods = workloads.all_pods(snapshot, identity, deployment) if deployment else []
    if ready := [pod for pod in pods if not waiting_for(pod)]:
        return ready
    raise StoreError(f"no pod is ready: {waiting_for(pods[0])}" if pods else "it has no pod")


def _events(snapshot: Snapshot, store: Object) -> Object:
    try:
        with contained():
            return {"events": recent_events(snapshot, identity_of(store), (Ref(**it) for it in store["children"]))}
    except FeastOpsError as error:
        return {"events_error": str(error)}
