"""What stores' objects do not tell: the options `probe` and `details`, with the recent events of a store."""

from __future__ import annotations

import datetime
from collections.abc import Iterable

from ..._cluster.client import Client, concurrently
from ..._data import Object, dig, filled
from ..._errors import FeastOpsError, StoreError, contained
from ..._kinds import Ref
from ..._live.pods import waiting_for
from ..._live.status import Status
from ..._observe import workloads
from ..._observe.masking import mask
from ..._observe.snapshot import Snapshot
from ..._spec.store import Identity
from .probe import FAILING, UNVERIFIED, probe, read_views, verdict
from .summary import identity_of, needing_attention, summary

_PROBES_AT_ONCE = 8
_MOST_DETAILED = 20
"""Of more stores, `details` reads no registry: each read takes up to a second."""

_MOST_EVENTS = 10
_NONE_FOUND = "no store was found; check name, namespace and label_selectors, or deploy one first"


def report(
    client: Client, stores: list[Object], warnings: list[str], *, probing: bool, details: bool, strict: bool = False
) -> Object:
    """Return the result of `featurestore_info` for the described stores.

    It is a failure if one fails the probe, or with `strict` if one needs attention.
    """
    stores, server = _detailed(client, stores, probing, details), client.connection.server
    failure, doubts = _outcome(stores) if probing else ("", [])
    now = datetime.datetime.now(datetime.UTC)
    if strict and not failure:
        unwell = "\n".join(f"FeatureStore {cause}" for cause in needing_attention(stores, now))
        failure = unwell if stores else f"strict: {_NONE_FOUND}"
    return {
        "changed": False,
        "server": server,
        "stores": stores,
        "summary": summary(server, stores, now),
        **filled(warnings=[*warnings, *doubts]),
        **({"failed": True, "msg": failure} if failure else {}),
    }


def _detailed(client: Client, stores: list[Object], probing: bool, details: bool) -> list[Object]:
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
        return f"probe: {_NONE_FOUND}", []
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
            return {"events": _recent_events(snapshot, identity_of(store), (Ref(**it) for it in store["children"]))}
    except FeastOpsError as error:
        return {"events_error": str(error)}


def _recent_events(snapshot: Snapshot, identity: Identity, children: Iterable[Ref]) -> list[Object]:
    """Return the newest events, oldest first. The routine steps of each pod's life are left out."""
    made = (ref for kind in ("ReplicaSet", "Job") for ref in snapshot.labelled(identity, kind))
    ours = {("FeatureStore", identity.name), *((ref.kind, ref.name) for ref in (*children, *made))}
    pods = {ref.name for ref in snapshot.labelled(identity, "Pod")}

    def is_ours(kind: str, name: str) -> bool:
        # A pod or a Job may be gone by now, but it was named after what made it.
        maker = name.rpartition("-")[0]
        if kind == "Pod":
            return name in pods or ("ReplicaSet", maker) in ours or is_ours("Job", maker)
        is_scheduled = kind == "Job" and ("CronJob", maker) in ours and name.rpartition("-")[2].isdigit()
        return is_scheduled or (kind, name) in ours

    entries = []
    for event in snapshot.list("Event", identity.namespace):
        kind, name = (dig(event, "involvedObject", key) or "" for key in ("kind", "name"))
        if is_ours(kind, name) and not _is_routine(event, kind):
            entries.append(_event_entry(event, f"{kind} {name}"))
    return sorted(entries, key=lambda entry: entry["time"])[-_MOST_EVENTS:]


def _is_routine(event: Object, kind: str) -> bool:
    """Say whether every pod has such an event. Feast takes seconds to start, so each fails its first startup probes."""
    is_starting = event.get("message", "").startswith("Startup probe failed")
    return kind in ("Pod", "ReplicaSet") and (event.get("type") != "Warning" or is_starting)


def _event_entry(event: Object, subject: str) -> Object:
    time = dig(event, "series", "lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return {
        "time": time or event["metadata"]["creationTimestamp"],
        "type": event.get("type", "Normal"),
        "reason": event.get("reason", ""),
        "object": subject,
        "message": mask(event.get("message", ""), set()),
        "count": dig(event, "series", "count") or event.get("count") or 1,
    }
