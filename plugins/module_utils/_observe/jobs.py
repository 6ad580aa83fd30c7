"""Reads what has become of Jobs: of one that a run has started, and of a store's scheduled ones."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from pydantic import BaseModel, Field, ValidationError

from .._cluster.client import Client
from .._cluster.errors import ClusterError, if_allowed
from .._data import Object, dig
from .._labels import BACKUP, MANAGED, SERVICE_TYPE, query
from .._live.metadata import owned_by, true_conditions
from .._live.pods import Done, Lost, Outcome, outcome
from .._live.status import BackupStatus, Status
from .._spec.scalars import duration
from .._spec.store import Identity
from .logs import explained, last_line, masker, read_log, why_failed
from .snapshot import Snapshot
from .workloads import jobs, replica_sets

Model = TypeVar("Model", bound=BaseModel)

_PERIODS = {
    r"\*(?:/([0-9]{1,2}))? \* \* \* \*": 60,
    r"@hourly|\S+ \*(?:/([0-9]{1,2}))? \* \* \*": 3600,
    r"@daily|@midnight|\S+ \S+ \* \* \*": 86_400,
    r"@weekly|\S+ \S+ \* \* \S+": 7 * 86_400,
    r"@monthly|\S+ \S+ \S+ \* \S+": 31 * 86_400,
}
"""The seconds within which a schedule of each form comes round again. A group is a step, which multiplies them."""

_REPLACED = (
    "no run has succeeded for two periods of the schedule. With concurrencyPolicy: Replace, a run is ended when the "
    "next is due; if they take that long, set cronJob.concurrencyPolicy: Forbid, or leave more time between runs"
)


def pods_of(client: Client, job: Object) -> list[Object]:
    selector = f"batch.kubernetes.io/controller-uid={job['metadata']['uid']}"
    return client.list("Pod", job["metadata"]["namespace"], selector)


def look(client: Client, job: Object) -> Outcome:
    pod = max(pods_of(client, job), key=lambda it: it["metadata"]["creationTimestamp"], default=None)
    return outcome(job, pod, None if pod else _refusal(client, job))


def read_report(client: Client, done: Done, mark: str, model: type[Model]) -> Model | None:
    """Return the line that our programs print as they end, if the log has one. Its texts are not yet masked.

    The repository's own code could print such a line too, so it is checked.
    """
    try:
        return model.model_validate_json(last_line(read_log(client, done.pod, done.container), mark))
    except ValidationError:
        return None


def _refusal(client: Client, job: Object) -> str | None:
    """Say why admission refuses the Job's pod, if it does. Only the Job's events tell."""
    fields = f"involvedObject.uid={job['metadata']['uid']},reason=FailedCreate"
    events: list[Object] = if_allowed(lambda: client.list("Event", job["metadata"]["namespace"], fields=fields), [])
    return f"its pod is refused: {events[-1]['message']}; change resources to suit, or the limit" if events else None


class _BackupReport(BaseModel):
    name: str | None = Field(None, max_length=64)
    created: str | None = Field(None, pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$")
    error: str = ""


def backups_now(snapshot: Snapshot, identity: Identity, status: Status) -> BackupStatus | None:
    """Return `status.backup`, with the outcomes of the scheduled Jobs that have ended since it was written.

    Those Jobs have no right to write status, so runs read them.
    """
    if not dig(status.applied, "extensions", "backup", "schedule"):
        return status.backup
    client, known = snapshot.client, status.backup or BackupStatus()
    try:
        found = [it for it in jobs(snapshot, identity) if it["metadata"]["labels"].get(SERVICE_TYPE) == BACKUP]
        good, bad = _newest(found, "Complete"), _newest(found, "Failed")
        # Times are in whole seconds, so a Job may have started in the second of the backup before it.
        if good and (started := good[0]["metadata"]["creationTimestamp"]) >= (last := known.last_time or ""):
            report = _backup_report(client, look(client, good[0]))
            if (taken := max(report.created or "", started)) > last:
                known = known.succeeded(report.name, taken)
        if bad and bad[1] > (known.failure_time or ""):
            known = known.failed(f"Job {bad[0]['metadata']['name']}: {_why_backup_failed(client, bad[0])}", bad[1])
    except ClusterError:  # The store itself is no worse for it, and the next look tries again.
        return status.backup
    return known if known != BackupStatus() else None


def scheduled_failure(snapshot: Snapshot, identity: Identity, cron_job: Object) -> Object:
    """Say when a CronJob's last finished run failed, if it did, and why, if that is known."""
    start, success = (dig(cron_job, "status", key) or "" for key in ("lastScheduleTime", "lastSuccessfulTime"))
    if start <= success:
        return {}
    if not dig(cron_job, "status", "active"):
        return _failed_run(snapshot, identity, cron_job, start) or {"last_failure": start}
    replaced = {"last_failure": start, "failure": _REPLACED} if _replaces_its_runs(cron_job, start, success) else {}
    return _failed_run(snapshot, identity, cron_job, success) or replaced


def _replaces_its_runs(cron_job: Object, start: str, success: str) -> bool:
    """Say whether the run of that start has replaced another. That leaves no Job behind, so the schedule must tell.

    It takes two periods with no success, as one run may be skipped. Nothing before the CronJob's last edit counts,
    as it may have been suspended or have had another schedule.
    """
    metadata, spec = cron_job["metadata"], cron_job["spec"]
    if spec.get("concurrencyPolicy") != "Replace" or not (period := _period(spec["schedule"])):
        return False
    edits = (it.get("time", "") for it in metadata.get("managedFields", ()) if not it.get("subresource"))
    since = max(success, metadata["creationTimestamp"], *edits)
    return (datetime.fromisoformat(start) - datetime.fromisoformat(since)).total_seconds() > 2 * period


def _period(schedule: str) -> int | None:
    """Return the seconds within which a schedule comes round again, or None if it is only for certain months."""
    schedule = " ".join(schedule.replace("?", "*").split())
    for form, seconds in _PERIODS.items():
        if found := re.fullmatch(form, schedule):
            return seconds * int(found[1] if found.lastindex else 1)
    return duration(schedule.removeprefix("@every "))


def _failed_run(snapshot: Snapshot, identity: Identity, cron_job: Object, since: str) -> Object:
    """Say when and why a Job of a CronJob last failed, if since that time. If the Job does not tell, its log does."""
    told: Object = {}
    with suppress(ClusterError):  # Whoever may see a store may not be allowed to read its logs or Secrets.
        failed = _newest(owned_by(cron_job, snapshot.list("Job", identity.namespace, query(MANAGED))), "Failed")
        if not failed or failed[1] < since:
            return told
        told["last_failure"] = failed[1]
        if isinstance(found := look(snapshot.client, failed[0]), Done):
            # A command that runs in the servers' pod can print their Secrets, which the Job's own pod does not name.
            servers = [*snapshot.labelled(identity, "Deployment").values(), *replica_sets(snapshot, identity)]
            told["failure"] = why_failed(snapshot.client, found, masker(snapshot.client, found.pod, servers))
        elif isinstance(found, Lost) and found.is_overrun:
            told["failure"] = "it was stopped at its deadline"
    return told


def _newest(found: list[Object], type_: str) -> tuple[Object, str] | None:
    """Return the Job that was the last to end in that way, and when it did."""
    ended = ((job, time) for job in found if (time := dig(true_conditions(job), type_, "lastTransitionTime")))
    return max(ended, key=lambda pair: pair[1], default=None)


def _backup_report(client: Client, found: Outcome) -> _BackupReport:
    try:
        report = read_report(client, found, "feast-backup: ", _BackupReport) if isinstance(found, Done) else None
    except ClusterError:  # Its container has gone with its node.
        report = None
    return report or _BackupReport()


def _why_backup_failed(client: Client, job: Object) -> str:
    match found := look(client, job):
        case Done(pod=pod):
            return masker(client, pod)(_backup_report(client, found).error) or explained(client, found.cause)
        case Lost(is_overrun=True):
            return _refusal(client, job) or "it did not end in time; check that its claim exists, and see its events"
    return "its pod was stopped before the backup was whole"
