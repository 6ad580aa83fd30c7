"""What a release's Job has come to, read from its pod and its log. No secret value leaves this file."""

from __future__ import annotations

from http import HTTPStatus

from pydantic import BaseModel, Field, ValidationError

from ..._cluster.client import Client
from ..._cluster.errors import ApiError
from ..._data import Object, dig
from ..._kinds import Ref
from ..._live.metadata import is_being_deleted
from ..._live.pods import KILLED, UNEXPLAINED_KILL, causes, waiting_for
from ..._live.readiness import ending
from ..._observe import jobs
from ..._observe.diagnosis import log_end
from ..._observe.masking import mask, readable, secret_values
from ..._render.release_jobs import WORKER
from .waits import STUCK_AFTER, NotYetError, age

_MARK = "feast-release: "
_LOG_LINES, _LONGEST_ERROR, _MOST_LINES = 200, 3000, 1000


class Report(BaseModel):
    """The line that a step prints as it ends. The repository's own code could print one too, so it is checked."""

    commit: str = Field("", pattern="^([0-9a-f]{40}|[0-9a-f]{64}|)$")
    moves: bool = False
    changes: list[str] = []
    notes: list[str] = []
    obsolete: list[tuple[str, str]] = []
    online_store: str = Field("", max_length=64)
    wrote: bool = False
    """Whether the registry may have changed."""
    error: str = ""


def read_report(client: Client, job: Object) -> Report | None:
    """Return the Job's report, or None if something took its pod away. Raise `NotYetError` while it runs."""
    pod, name, ended = jobs.pod_of(client, job), job["metadata"]["name"], ending(job)
    if ended == "DeadlineExceeded":
        seconds = job["spec"]["activeDeadlineSeconds"]
        return Report(
            error=f"its Job was stopped after {seconds} s; mend the cause, or raise release.deadline", wrote=True
        )
    if not pod:
        if ended:
            return None
        if age(job["metadata"]["creationTimestamp"]) > STUCK_AFTER and (refused := jobs.refusal(client, job)):
            return Report(error=f"its Job cannot start: {refused}")
        raise NotYetError(f"Job {name}, which has no pod yet")
    if last := _last_container(pod):
        return _masked(client, pod, _of_container(client, pod, last))
    if _was_taken_away(pod) or pod["status"].get("phase") == "Failed":
        return None
    if age(pod["metadata"]["creationTimestamp"]) > STUCK_AFTER and (cause := next(causes(pod), None)):
        return Report(error=f"its Job cannot start: {cause.text}")
    raise NotYetError(f"Job {name}: {waiting_for(pod) or 'it is running'}")


def has_stopped(pod: Object) -> bool:
    """Say whether a Job's pod can do nothing more. One on a node that has died is given up after a minute."""
    deleted = dig(pod, "metadata", "deletionTimestamp")
    is_over = pod["status"].get("phase") in ("Succeeded", "Failed") or _last_container(pod)
    return bool(is_over or (deleted and age(deleted) > 2 * STUCK_AFTER))


def _last_container(pod: Object) -> Object | None:
    """Return the status of the container with which the work has ended. A sidecar may well run on."""
    steps = {it["name"] for it in pod["spec"].get("initContainers", ()) if it.get("restartPolicy") != "Always"}
    for status in (*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())):
        code = dig(status, "state", "terminated", "exitCode")
        if code is not None and (status["name"] == WORKER or (code and status["name"] in steps)):
            found: Object = status
            return found
    return None


def _was_taken_away(pod: Object) -> bool:
    conditions = pod["status"].get("conditions", ())
    return is_being_deleted(pod) or any(
        it["type"] == "DisruptionTarget" and it["status"] == "True" for it in conditions
    )


def _of_container(client: Client, pod: Object, container: Object) -> tuple[Report, str] | None:
    """Return the report, with the log if only that can tell the cause."""
    name, ended = container["name"], container["state"]["terminated"]
    try:
        log = readable(client.log(Ref.of(pod), name, _LOG_LINES))
    except ApiError as error:
        if error.lacks_right:
            raise
        if error.code in (HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST):  # The pod has gone, or its container has.
            return None
        raise NotYetError(f"the log of pod {pod['metadata']['name']}: {error}") from error
    line = next((it for it in reversed(log.splitlines()) if it.startswith(_MARK)), "")
    try:
        return Report.model_validate_json(line.removeprefix(_MARK)), ""
    except ValidationError:
        if _was_taken_away(pod):
            return None
    how = f"ended with exit code {ended['exitCode']}" + (f" ({ended['message']})" if ended.get("message") else "")
    if ended["exitCode"] == KILLED:
        how = f"was {UNEXPLAINED_KILL.replace('resources', 'release.resources')}"
    return Report(error=f'its Job\'s container "{name}" {how}', wrote=name == WORKER), log


def _masked(client: Client, pod: Object, found: tuple[Report, str] | None) -> Report | None:
    if not found:
        return None
    report, log = found
    if not (report.error or report.changes or report.notes):
        return report
    values = secret_values(client, pod["metadata"]["namespace"], pod["spec"])
    # An indented line continues a message, so the store's name is not said again before each.
    error = (mask(report.error, values).replace("\n", "\n    ") + log_end(mask(log, values)))[:_LONGEST_ERROR]
    changes, notes = (mask("\n".join(_capped(it)), values).splitlines() for it in (report.changes, report.notes))
    return report.model_copy(update={"error": error, "changes": changes, "notes": notes})


def _capped(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"and {more} more"] if more > 0 else lines
