"""Reads what our code has printed in pods: the guard, the installer and the program that materializes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, ValidationError

from .._cluster.client import Client
from .._cluster.errors import ClusterError
from .._data import Object, dig
from .._kinds import Ref
from .._labels import MANAGED, query
from .._live.jobs import Done
from .._live.pods import KILLED
from .._render.commands import MARK
from .._render.containers import INSTALLER
from .._render.job import JOB_OF, is_exec
from .._spec.python import not_pinned
from .._spec.release import writes_definitions
from .._spec.store import Identity
from .masking import mask, readable, secret_values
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


Masker = Callable[[str], str]

_PROGRESS, _REPORT = "feast-materialize: ", "feast-materialized: "
_LOG_LINES, _LONGEST_LINE, _LONGEST_TAIL = 200, 1000, 1 << 16


class View(BaseModel):
    name: str
    outcome: Literal["loaded", "failed", "skipped"]
    rows: int = 0
    seconds: float = 0
    start: str = ""
    end: str = ""
    error: str = ""

    def __str__(self) -> str:
        if self.outcome == "loaded":
            return f"view {self.name}: loaded {self.rows:,} row{'s' * (self.rows != 1)} in {self.seconds:.1f} s"
        return f"view {self.name}: {self.outcome}{f': {self.error}' * bool(self.error)}"


class Materialized(BaseModel):
    """The line that the program prints as it ends."""

    views: list[View]
    notes: list[str] = []

    @classmethod
    def of(cls, log: str, shown: Masker) -> Materialized | None:
        """Return the log's report with its texts masked, if it has one. Feast's own command prints none."""
        try:
            found = cls.model_validate_json(_last(log, _REPORT))
        except ValidationError:
            return None
        views = [
            View(**{key: shown(it) if key in ("name", "error") else it for key, it in view}) for view in found.views
        ]
        return cls(views=views, notes=list(map(shown, found.notes)))

    @property
    def failed(self) -> list[View]:
        return [view for view in self.views if view.outcome == "failed"]

    @property
    def lines(self) -> list[str]:
        return [*map(str, self.views), *(f"Note: {note}" for note in self.notes)]


def masker(client: Client, pod: Object) -> Masker:
    """Return a function that masks what a pod prints. It reads the pod's Secrets only when it has text to mask."""
    return lambda text: text and mask(text, secret_values(client, pod["metadata"]["namespace"], pod["spec"]))


def progress_in(output: str | bytearray, shown: Masker) -> str:
    """Return words that end a message with the newest line of progress, or none if there is no such line."""
    if not isinstance(output, str):
        output = output[-_LONGEST_TAIL:].decode(errors="replace")
    # A line that is still being written may end in half of a password, which could not be masked.
    line = _last(output.rpartition("\n")[0], _PROGRESS)
    return line and f"; last progress: {shown(line)[:_LONGEST_LINE]}"


def progress_of(client: Client, pod: Object, container: str = "") -> str:
    """Do the same for the log of a container, by default the pod's first. It only informs, so it never fails."""
    try:
        log = client.log(Ref.of(pod), container or pod["spec"]["containers"][0]["name"], _LOG_LINES)
        return progress_in(log, masker(client, pod))
    except ClusterError:
        return ""


def why_failed(client: Client, done: Done) -> str:
    """Say that a Job ran out of memory, or name the views that it could not load. Otherwise say nothing."""
    if done.ended["exitCode"] == KILLED:
        return f"it {done.killed('resources')}{progress_of(client, done.pod, done.container)}"
    report = Materialized.of(client.log(Ref.of(done.pod), done.container, _LOG_LINES), masker(client, done.pod))
    return "; ".join(map(str, report.failed))[:_LONGEST_LINE] if report else ""


def _last(log: str, mark: str) -> str:
    return next((it.removeprefix(mark) for it in reversed(readable(log).split("\n")) if it.startswith(mark)), "")
