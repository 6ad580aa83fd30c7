"""Reads what the guard has said at a store's last `feast apply`, and what the installer has said in its pods."""

from __future__ import annotations

from .._cluster.errors import ClusterError
from .._data import Object, dig
from .._kinds import Ref
from .._labels import MANAGED, query
from .._render.guard import MARK
from .._render.job import JOB_OF, is_exec
from .._render.packages import INSTALLER
from .._spec.packages import not_pinned
from .._spec.release import writes_definitions
from .._spec.store import Identity
from .masking import readable
from .snapshot import Snapshot

_LOG_LINES, _LONGEST = 200, 3000


def left_undone(snapshot: Snapshot, identity: Identity) -> str | None:
    """Return a warning if that apply has kept anything from being deleted, or has applied nothing."""
    try:
        of_jobs = snapshot.list("Pod", identity.namespace, f"{query(MANAGED)},{JOB_OF}", _in_brief)
        pods = [
            *map(_in_brief, snapshot.labelled(identity, "Pod").values()),
            *(it for it in of_jobs if it["store"] == identity.name),
        ]
        if not (last := max((it for pod in pods for it in pod["applies"]), key=lambda it: it["time"], default=None)):
            return None
        # Only a container that runs Feast itself can leave a termination message.
        said = snapshot.client.log(last["pod"], last["name"], _LOG_LINES) if last["is_exec"] else last["message"]
    except ClusterError:  # The store is no worse for it, and the next run looks again.
        return None
    line = next((it for it in reversed(readable(said).splitlines()) if it.startswith(MARK)), None)
    return line and f"at its last `feast apply`, in pod {last['pod'].name}: {line.removeprefix(MARK)[:_LONGEST]}"


def left_unpinned(snapshot: Snapshot, identity: Identity) -> str | None:
    """Return a warning if the store's newest pod has had to choose the versions of packages."""
    try:
        pods = snapshot.labelled(identity, "Pod").values()
    except ClusterError:
        return None
    newest = max(pods, key=lambda it: it["metadata"]["creationTimestamp"], default=None)
    ended = (it for it in dig(newest, "status", "initContainerStatuses") or () if it["name"] == INSTALLER)
    said = dig(next(ended, None), "state", "terminated", "message") or ""
    chosen = said.partition(f"{INSTALLER}: ")[2][:_LONGEST]
    return f"spec.extensions.python.requirements: {not_pinned(chosen)}" if chosen else None


def _in_brief(pod: Object) -> Object:
    """Keep a pod's applies that have ended well, as a namespace may have many pods."""
    containers = {it["name"]: it for it in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])}
    statuses = (*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ()))
    applies = [
        {
            "pod": Ref.of(pod),
            "name": it["name"],
            "time": ended.get("finishedAt") or "",
            "message": ended.get("message", ""),
            "is_exec": is_exec(containers[it["name"]]),
        }
        for it in statuses
        if (ended := dig(it, "state", "terminated"))
        and not ended["exitCode"]
        and writes_definitions([containers.get(it["name"], {})])
    ]
    return {"store": pod["metadata"]["labels"].get(JOB_OF), "applies": applies}
