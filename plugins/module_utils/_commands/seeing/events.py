"""The recent events of a store, of its objects, and of the pods and Jobs that those have made."""

from __future__ import annotations

from collections.abc import Iterable

from ..._data import Object, dig
from ..._kinds import Ref
from ..._observe.masking import mask
from ..._observe.snapshot import Snapshot
from ..._spec.store import Identity

_MOST = 10


def recent_events(snapshot: Snapshot, identity: Identity, children: Iterable[Ref]) -> list[Object]:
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
            entries.append(_entry(event, f"{kind} {name}"))
    return sorted(entries, key=lambda entry: entry["time"])[-_MOST:]


def _is_routine(event: Object, kind: str) -> bool:
    """Say whether every pod has such an event. Feast takes seconds to start, so each fails its first startup probes."""
    is_starting = event.get("message", "").startswith("Startup probe failed")
    return kind in ("Pod", "ReplicaSet") and (event.get("type") != "Warning" or is_starting)


def _entry(event: Object, subject: str) -> Object:
    time = dig(event, "series", "lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return {
        "time": time or event["metadata"]["creationTimestamp"],
        "type": event.get("type", "Normal"),
        "reason": event.get("reason", ""),
        "object": subject,
        "message": mask(event.get("message", ""), set()),
        "count": dig(event, "series", "count") or event.get("count") or 1,
    }
