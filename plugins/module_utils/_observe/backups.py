"""What has become of a store's scheduled backups. Their Jobs have no right to write status, so runs read them."""

from __future__ import annotations

from pydantic import BaseModel, Field, ValidationError

from .._cluster.client import Client
from .._cluster.errors import ClusterError
from .._data import Object, dig
from .._kinds import Ref
from .._labels import BACKUP, SERVICE_TYPE
from .._live.pods import failure
from .._live.status import BackupStatus, Status
from .._spec.store import Identity
from . import jobs
from .diagnosis import LOG_LINES, explained
from .masking import mask, readable, secret_values
from .snapshot import Snapshot

_MARK = "feast-backup: "


class _Outcome(BaseModel):
    """The line that a scheduled backup prints as it ends."""

    name: str | None = Field(None, max_length=64)
    created: str | None = Field(None, pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$")
    error: str = ""


def backups_now(snapshot: Snapshot, identity: Identity, status: Status) -> BackupStatus | None:
    """Return `status.backup`, with the outcomes of the scheduled Jobs that have ended since it was written."""
    if not dig(status.applied, "extensions", "backup", "schedule"):
        return status.backup
    known = status.backup or BackupStatus()
    try:
        found = [
            it
            for it in snapshot.labelled(identity, "Job").values()
            if it["metadata"]["labels"].get(SERVICE_TYPE) == BACKUP
        ]
        good, bad = _newest(found, "Complete"), _newest(found, "Failed")
        # Times are in whole seconds, so a Job may have started in the second of the backup before it.
        if good and (started := good[0]["metadata"]["creationTimestamp"]) >= (last := known.last_time or ""):
            outcome = _outcome(snapshot.client, jobs.pod_of(snapshot.client, good[0]))
            if (taken := max(outcome.created or "", started)) > last:
                known = known.succeeded(outcome.name, taken)
        if bad and (ended := bad[1]["lastTransitionTime"]) > (known.failure_time or ""):
            known = known.failed(f"Job {bad[0]['metadata']['name']}: {_cause(snapshot.client, *bad)}", ended)
    except ClusterError:  # The store itself is no worse for it, and the next look tries again.
        return status.backup
    return known if known != BackupStatus() else None


def _newest(found: list[Object], type_: str) -> tuple[Object, Object] | None:
    """Return the Job that was the last to end in that way, with the condition that says so."""
    ended = (
        (job, it)
        for job in found
        for it in job["status"].get("conditions", ())
        if (it["type"], it["status"]) == (type_, "True") and it.get("lastTransitionTime")
    )
    return max(ended, key=lambda pair: pair[1]["lastTransitionTime"], default=None)


def _outcome(client: Client, pod: Object | None) -> _Outcome:
    try:
        log = readable(client.log(Ref.of(pod), BACKUP, LOG_LINES)) if pod else ""
        return _Outcome.model_validate_json(log.rpartition(_MARK)[2].partition("\n")[0])
    except (ClusterError, ValidationError):  # Its container has not started, was killed, or has gone with its node.
        return _Outcome()


def _cause(client: Client, job: Object, condition: Object) -> str:
    pod = jobs.pod_of(client, job)
    if pod and (error := _outcome(client, pod).error):
        return mask(error, secret_values(client, pod["metadata"]["namespace"], pod["spec"]))
    if pod and (cause := failure(pod)):
        return explained(client, cause)
    if condition.get("reason") == "DeadlineExceeded":
        return jobs.refusal(client, job) or "it did not end in time; check that its claim exists, and see its events"
    return "its pod was stopped before the backup was whole"
