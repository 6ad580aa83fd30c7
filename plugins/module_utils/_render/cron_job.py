"""Scheduled commands: `spec.cronJob` runs them in the serving pod, and `extensions.jobs` in pods of their own."""

from __future__ import annotations

from .._data import Object, dig, filled, without
from .._labels import MANAGED, SERVICE_TYPE, child_labels
from .._spec.defaults import Facts
from .._spec.models.extensions import Backup, ScheduledJob
from .._spec.sharing import positional
from .._spec.store import Store
from .containers import copied, merged_env
from .job import NOW, follow_claims, job_spec, stop_promptly
from .objects import child, named
from .pods import CONTAINER_RESTRICTIONS, IMAGE_USER, POD_RESTRICTIONS, scheduling


def cron_jobs(store: Store, facts: Facts) -> list[Object]:
    if not (cron := store.spec.cron_job) or not (configs := cron.container_configs):
        return []
    # Init containers run in turn, which gives the commands their order.
    *first, last = (
        filled(
            name=f"feast-{index}",
            **copied(configs),
            command=["kubectl", "exec", f"deploy/{store.id.child()}", "-i", "--", "bash", "-c", command],
            env=merged_env(configs.env),
            securityContext=CONTAINER_RESTRICTIONS,
        )
        for index, command in enumerate(configs.commands)
    )
    pod = filled(
        serviceAccountName=store.id.child("cronjob"),
        restartPolicy="Never",
        securityContext=POD_RESTRICTIONS if facts.openshift else {**POD_RESTRICTIONS, "runAsUser": IMAGE_USER},
        initContainers=first,
        containers=[last],
        **scheduling(store, configs.node_selector),
    )
    job = cron.job_spec.dump() if cron.job_spec else {}
    # With the name label, the store's Services would send requests to these pods.
    metadata = filled(labels=MANAGED, annotations=job.pop("podTemplateAnnotations", None))
    spec = {
        **without(cron.dump(), "annotations", "jobSpec", "containerConfigs"),
        "jobTemplate": {"spec": {**job, "template": {"metadata": metadata, "spec": pod}}},
    }
    return [child(store, "batch/v1", "CronJob", store.id.child(), "cronjob", cron.annotations, spec=spec)]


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
