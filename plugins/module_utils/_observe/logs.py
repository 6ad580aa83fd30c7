"""Reads what pods have printed: why one has failed, and the lines of our guard, installer and programs."""

from __future__ import annotations

import functools
import textwrap
from collections.abc import Callable, Iterable
from typing import Literal

from pydantic import BaseModel, ValidationError

from .._cluster.client import Client
from .._cluster.errors import ClusterError
from .._data import Object, dig
from .._kinds import Ref
from .._labels import MANAGED, query
from .._live.pods import KILLED, Cause, Done, statuses
from .._render.commands import JOB_OF, MARK, is_exec
from .._render.containers import INSTALLER
from .._spec.python import import_remedy, not_pinned
from .._spec.release import writes_definitions
from .._spec.store import Identity
from .masking import mask, readable, secret_values
from .snapshot import Snapshot

Masker = Callable[[str], str]

LOG_LINES = 15
"""How many are shown. Far more are read, as a secret of several lines must be seen whole to be masked."""

_LINES_READ, _LONGEST, _LONGEST_LINE, _LONGEST_TAIL = 200, 3000, 1000, 1 << 16
_PROGRESS, _REPORT = "feast-materialize: ", "feast-materialized: "


def read_log(client: Client, pod: Object, container: str) -> str:
    return client.log(Ref.of(pod), container, _LINES_READ)


def last_line(log: str, mark: str) -> str:
    """Return what follows the mark in the last line that starts with it, or nothing."""
    return next((it.removeprefix(mark) for it in reversed(readable(log).split("\n")) if it.startswith(mark)), "")


def masker(client: Client, pod: Object, others: Iterable[Object] = ()) -> Masker:
    """Return a function that masks the Secrets of a pod, and of other workloads whose values it could print.

    It reads them once, and only when it has text to mask.
    """
    specs = {"specs": [it["spec"] for it in (pod, *others)]}
    values = functools.cache(lambda: secret_values(client, pod["metadata"]["namespace"], specs))
    return lambda text: text and mask(text, values())


def explained(client: Client, cause: Cause, shown: Masker | None = None) -> str:
    """Return the cause's text, followed by the last lines of its container's log."""
    if not cause.pod:
        return cause.text
    shown = shown or masker(client, cause.pod)
    # The text may quote the container's last message, so it is masked as far as can be, whichever read fails.
    text = mask(cause.text, set())
    try:
        text = shown(cause.text)
        return text + log_end(shown(readable(read_log(client, cause.pod, cause.container))))
    except ClusterError as error:
        return f"{text}; its log is not shown ({error})"


def log_end(masked: str) -> str:
    """Return the last lines of a log, in a form to end a message with."""
    lines = "\n".join(masked.rstrip().splitlines()[-LOG_LINES:])
    return lines and f"; its log ends:\n{textwrap.indent(lines, '    ', lambda _line: True)}{import_remedy(lines)}"


def left_undone(snapshot: Snapshot, identity: Identity) -> list[str]:
    """Return a warning if the store's last `feast apply` has kept anything from being deleted, or applied nothing."""
    try:
        of_jobs = snapshot.list("Pod", identity.namespace, f"{query(MANAGED)},{JOB_OF}", _in_brief)
        pods = list(map(_in_brief, snapshot.labelled(identity, "Pod").values()))
        pods += (it for it in of_jobs if it["store"] == identity.name)
        if not (last := max((it for pod in pods for it in pod["applies"]), key=lambda it: it["time"], default=None)):
            return []
        # Only a container that runs Feast itself can leave a termination message.
        said = snapshot.client.log(last["pod"], last["name"], _LINES_READ) if last["is_exec"] else last["message"]
    except ClusterError:  # The store is no worse for it, and the next run looks again.
        return []
    line = last_line(said, MARK)[:_LONGEST]
    return [f"at its last `feast apply`, in pod {last['pod'].name}: {line}"] if line else []


def left_unpinned(snapshot: Snapshot, identity: Identity) -> list[str]:
    """Return a warning if the store's newest pod has had to choose the versions of packages."""
    try:
        pods = snapshot.labelled(identity, "Pod").values()
    except ClusterError:
        return []
    newest = max(pods, key=lambda it: it["metadata"]["creationTimestamp"], default=None)
    said = dig(newest and statuses(newest), INSTALLER, "state", "terminated", "message") or ""
    chosen = said.partition(f"{INSTALLER}: ")[2][:_LONGEST]
    return [f"spec.extensions.python.requirements: {not_pinned(chosen)}"] if chosen else []


def _in_brief(pod: Object) -> Object:
    """Keep a pod's applies that have ended well, as a namespace may have many pods."""
    containers = {it["name"]: it for it in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])}
    applies = [
        {
            "pod": Ref.of(pod),
            "name": it["name"],
            "time": ended.get("finishedAt") or "",
            "message": ended.get("message", ""),
            "is_exec": is_exec(containers[it["name"]]),
        }
        for it in statuses(pod).values()
        if (ended := dig(it, "state", "terminated"))
        and not ended["exitCode"]
        and writes_definitions([containers.get(it["name"], {})])
    ]
    return {"store": pod["metadata"]["labels"].get(JOB_OF), "applies": applies}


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
            found = cls.model_validate_json(last_line(log, _REPORT))
        except ValidationError:
            return None
        views = [it.model_copy(update={"name": shown(it.name), "error": shown(it.error)}) for it in found.views]
        return cls(views=views, notes=list(map(shown, found.notes)))

    @property
    def failed(self) -> list[View]:
        return [view for view in self.views if view.outcome == "failed"]

    @property
    def lines(self) -> list[str]:
        return [*map(str, self.views), *(f"Note: {note}" for note in self.notes)]


def progress_in(output: str | bytearray, shown: Masker) -> str:
    """Return words that end a message with the newest line of progress, or none if there is no such line."""
    if not isinstance(output, str):
        output = output[-_LONGEST_TAIL:].decode(errors="replace")
    # A line that is still being written may end in half of a password, which could not be masked.
    line = last_line(output.rpartition("\n")[0], _PROGRESS)
    return line and f"; last progress: {shown(line)[:_LONGEST_LINE]}"


def progress_of(client: Client, pod: Object, container: str = "", shown: Masker | None = None) -> str:
    """Do the same for the log of a container, by default the pod's first. It only informs, so it never fails."""
    try:
        log = read_log(client, pod, container or pod["spec"]["containers"][0]["name"])
        return progress_in(log, shown or masker(client, pod))
    except ClusterError:
        return ""


def why_failed(client: Client, done: Done, shown: Masker) -> str:
    """Say that a Job ran out of memory, or name the views that it could not load. Otherwise show its log's end."""
    if done.ended["exitCode"] == KILLED:
        return f"it {done.killed('resources')}{progress_of(client, done.pod, done.container, shown)}"
    report = Materialized.of(read_log(client, done.pod, done.container), shown)
    if report and report.failed:
        return "; ".join(map(str, report.failed))[:_LONGEST_LINE]
    return explained(client, done.cause, shown)
