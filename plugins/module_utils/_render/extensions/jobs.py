"""`extensions.jobs`: scheduled Feast commands in pods of their own."""

from __future__ import annotations

from ..._data import Object, dig, filled
from ..._labels import SERVICE_TYPE, child_labels
from ..._spec.models.backup import Backup
from ..._spec.models.extensions import ScheduledJob
from ..._spec.sharing import positional
from ..._spec.store import Store
from ..job import NOW, follow_claims, job_spec, stop_promptly
from ..objects import child
from .common import named

JOB_TYPE = "job"

# Runs never overlap, so one that hangs, or that a sidecar keeps alive, would hold up all later ones for ever.
_DEADLINE = 12 * 3600


def scheduled_jobs(objects: list[Object], store: Store) -> None:
    """They take the place of the CronJob that works through `kubectl exec`, and of its account and rights."""
    if not store.extensions.jobs or not (deployment := named(objects, "Deployment", store.id.child())):
        return
    objects[:] = [item for item in objects if dig(item, "metadata", "labels", SERVICE_TYPE) != "cronjob"]
    for job in store.extensions.jobs:
        spec = job_spec(store, deployment, [_with_end(job.args)], resources=job.resources, deadline=job.deadline)
        stop_promptly(spec)
        follow_claims(spec, store)
        spec.setdefault("activeDeadlineSeconds", _DEADLINE)
        objects.append(cron_job(store, job.name, JOB_TYPE, job, spec))


def cron_job(store: Store, name: str, service_type: str, when: ScheduledJob | Backup, job: Object) -> Object:
    """Return a CronJob whose runs never overlap."""
    # By these labels, the configuration of a Job that is still there is known to be in use.
    template = {"metadata": {"labels": child_labels(store.id.name, service_type)}, "spec": job}
    spec = filled(schedule=when.schedule, timeZone=when.time_zone, concurrencyPolicy="Forbid", jobTemplate=template)
    return child(store, "batch/v1", "CronJob", store.id.child(name), service_type, spec=spec)


def _with_end(arguments: list[str]) -> list[str]:
    """Feast wants the time to materialize up to, and a schedule can only mean the time of each run."""
    return [*arguments, NOW] if positional(arguments) == ["materialize-incremental"] else arguments
