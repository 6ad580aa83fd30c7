"""Scheduled commands. Those of `spec.cronJob` run in the serving pod, but for a released store's default.

That one and those of `extensions.jobs` run in pods of their own. All are made from the servers' finished Deployment.
"""

from __future__ import annotations

from .._data import Object, filled, merge_patch, without
from .._labels import MANAGED, child_labels
from .._spec.defaults import MATERIALIZE, Facts
from .._spec.models.extensions import Backup, Probe, ScheduledJob
from .._spec.models.spec import CronContainers
from .._spec.sharing import positional
from .._spec.store import Store
from .commands import guard_containers, in_server
from .containers import copied, merged_env
from .job import JOB_OF, NOW, follow_claims, job_spec, launching, stop_promptly
from .objects import child
from .pods import CONTAINER_RESTRICTIONS, IMAGE_USER, POD_RESTRICTIONS, pull_secrets_and_priority, scheduling

JOB_TYPE = "job"

# Runs never overlap, so one that hangs, or that a sidecar keeps alive, would hold up all later ones for ever.
_DEADLINE = 12 * 3600


def works_in_server(store: Store) -> bool:
    """Say whether the store's CronJob goes through `kubectl exec`, and so needs an account with that right."""
    configs = store.spec.cron_job and store.spec.cron_job.container_configs
    return not store.extensions.jobs and not (store.release and configs and configs.commands == [MATERIALIZE])


def cron_jobs(store: Store, facts: Facts, deployment: Object) -> list[Object]:
    if jobs := store.extensions.jobs:
        specs = (_in_own_pod(store, deployment, job.args, job.resources, job.deadline) for job in jobs)
        return [cron_job(store, job.name, JOB_TYPE, job, spec) for job, spec in zip(jobs, specs, strict=True)]
    if not (cron := store.spec.cron_job) or not (configs := cron.container_configs):
        return []
    if works_in_server(store):
        job: Object = {"spec": {"template": _in_server(store, facts, deployment, configs)}}
    else:
        job = _labelled(store, "cronjob", _in_own_pod(store, deployment, ["materialize-incremental"], None, None))
    given = cron.job_spec.dump() if cron.job_spec else {}
    annotations = filled(annotations=given.pop("podTemplateAnnotations", None))
    job = merge_patch(job, {"spec": {**given, "template": {"metadata": annotations}}})
    spec = {**without(cron.dump(), "annotations", "jobSpec", "containerConfigs"), "jobTemplate": job}
    return [child(store, "batch/v1", "CronJob", store.id.child(), "cronjob", cron.annotations, spec=spec)]


def _in_server(store: Store, facts: Facts, deployment: Object, configs: CronContainers) -> Object:
    """Return the template of a pod that starts each command in the serving pod."""
    start = in_server(store) if launching(deployment["spec"]["template"]["spec"]) else []
    # Init containers run in turn, which gives the commands their order.
    *first, last = (
        filled(
            name=f"feast-{index}",
            **copied(configs),
            command=["kubectl", "exec", f"deploy/{store.id.child()}", "-i", "--", *start, "bash", "-c", command],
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
        **pull_secrets_and_priority(store),
    )
    # With the name label, the store's Services would send requests to these pods.
    return {"metadata": {"labels": {**MANAGED, JOB_OF: store.id.name}}, "spec": pod}


def _in_own_pod(
    store: Store, deployment: Object, arguments: list[str], resources: Object | None, deadline: int | None
) -> Object:
    spec = job_spec(store, deployment, [_with_end(arguments)], resources=resources, deadline=deadline or _DEADLINE)
    if launching(pod := spec["template"]["spec"]):
        guard_containers(pod["containers"], store)
    stop_promptly(spec)
    follow_claims(spec, store)
    return spec


def _labelled(store: Store, service_type: str, spec: Object) -> Object:
    """Return a Job's template. By its labels, the configuration of a Job that is still there is known to be in use."""
    return {"metadata": {"labels": child_labels(store.id.name, service_type)}, "spec": spec}


def cron_job(store: Store, name: str, service_type: str, when: ScheduledJob | Backup | Probe, job: Object) -> Object:
    """Return a CronJob whose runs never overlap."""
    template = _labelled(store, service_type, job)
    spec = filled(schedule=when.schedule, timeZone=when.time_zone, concurrencyPolicy="Forbid", jobTemplate=template)
    return child(store, "batch/v1", "CronJob", store.id.child(name), service_type, spec=spec)


def _with_end(arguments: list[str]) -> list[str]:
    """Feast wants the time to materialize up to, and a schedule can only mean the time of each run."""
    return [*arguments, NOW] if positional(arguments) == ["materialize-incremental"] else arguments
