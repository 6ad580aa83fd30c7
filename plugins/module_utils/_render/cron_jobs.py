"""What runs on a schedule: Feast's commands, backups and the probe. All is made from the servers' finished Deployment.

The commands of `spec.cronJob` run in the serving pod, but for a released store's default. The rest has pods of its own.
"""

from __future__ import annotations

from collections.abc import Iterator

from .._data import Object, compact_json, filled, merge_patch, without
from .._labels import BACKUP, MANAGED, PROBE, child_labels
from .._spec.defaults import MATERIALIZE, Facts
from .._spec.launcher import RUNTIME_DIR
from .._spec.models.extensions import Backup, Probe, ScheduledJob
from .._spec.models.spec import CronContainers, CronJob
from .._spec.sharing import has_shared_registry, positional
from .._spec.store import Store
from .backups import scheduled_backup
from .commands import JOB_OF, NOW, command_container, guard_containers, in_server, job_spec, launching
from .containers import INSTALLER, copied
from .endpoints import endpoints
from .objects import CONTAINER_RESTRICTIONS, IMAGE_USER, POD_RESTRICTIONS, child, merged_env, pod_spec, verbatim
from .runtime import mount_runtime, skip_repository

# Runs never overlap, so one that hangs, or that a sidecar keeps alive, would hold up all later ones for ever.
_DEADLINE = 12 * 3600
# The alert counts on every run of the probe having ended within five minutes.
_PROBE_DEADLINE = 240


def cron_jobs(store: Store, facts: Facts, deployment: Object) -> Iterator[Object]:
    extensions, cron = store.extensions, store.spec.cron_job
    if cron and cron.container_configs and not extensions.jobs:
        yield _main(store, facts, deployment, cron, cron.container_configs)
    for job in extensions.jobs:
        yield _scheduled(store, job.name, "job", job, _in_own_pod(store, deployment, job.args, job))
    if extensions.backup and extensions.backup.schedule:
        yield _scheduled(store, BACKUP, BACKUP, extensions.backup, scheduled_backup(store, facts, deployment))
    if extensions.probe:
        yield _scheduled(store, PROBE, PROBE, extensions.probe, _probe(store, deployment, extensions.probe))


def needs_exec(store: Store) -> bool:
    """Say whether a CronJob goes through `kubectl exec`, and so needs an account with that right."""
    backup = store.extensions.backup
    return _works_in_server(store) or bool(backup and backup.schedule and not has_shared_registry(store))


def _works_in_server(store: Store) -> bool:
    configs = store.spec.cron_job and store.spec.cron_job.container_configs
    return not store.extensions.jobs and not (store.release and configs and configs.commands == [MATERIALIZE])


def _scheduled(store: Store, name: str, service_type: str, when: ScheduledJob | Backup | Probe, job: Object) -> Object:
    """Return a CronJob whose runs never overlap."""
    template = _labelled(store, service_type, job)
    spec = filled(schedule=when.schedule, timeZone=when.time_zone, concurrencyPolicy="Forbid", jobTemplate=template)
    return child(store, "CronJob", store.id.child(name), service_type, spec=spec)


def _labelled(store: Store, service_type: str, spec: Object) -> Object:
    """Return a Job's template. By its labels, the configuration of a Job that is still there is known to be in use."""
    return {"metadata": {"labels": child_labels(store.id.name, service_type)}, "spec": spec}


def _main(store: Store, facts: Facts, deployment: Object, cron: CronJob, configs: CronContainers) -> Object:
    """Return the CronJob of `spec.cronJob`."""
    if _works_in_server(store):
        job = _in_server(store, facts, deployment, configs)
    else:
        job = _labelled(store, "cronjob", _in_own_pod(store, deployment, ["materialize-incremental"]))
    given = cron.job_spec.dump() if cron.job_spec else {}
    annotations = filled(annotations=given.pop("podTemplateAnnotations", None))
    job = merge_patch(job, {"spec": {**given, "template": {"metadata": annotations}}})
    spec = {**without(cron.dump(), "annotations", "jobSpec", "containerConfigs"), "jobTemplate": job}
    return child(store, "CronJob", store.id.child(), "cronjob", cron.annotations, spec=spec)


def _in_server(store: Store, facts: Facts, deployment: Object, configs: CronContainers) -> Object:
    """Return the template of a Job that starts each command in the serving pod."""
    start = in_server(store) if launching(deployment["spec"]["template"]["spec"]) else []
    # Init containers run in turn, which gives the commands their order.
    *first, last = (
        filled(
            name=command_container(index),
            **copied(configs),
            command=["kubectl", "exec", f"deploy/{store.id.child()}", "-i", "--", *start, "bash", "-c", command],
            env=merged_env(configs.env),
            securityContext=CONTAINER_RESTRICTIONS,
        )
        for index, command in enumerate(configs.commands)
    )
    pod = pod_spec(
        store,
        [configs.node_selector],
        serviceAccountName=store.id.child("cronjob"),
        restartPolicy="Never",
        securityContext=POD_RESTRICTIONS if facts.openshift else {**POD_RESTRICTIONS, "runAsUser": IMAGE_USER},
        initContainers=first,
        containers=[last],
    )
    template = {"metadata": {"labels": {**MANAGED, JOB_OF: store.id.name}}, "spec": pod}
    # A Job gets its pod's labels, by which we find it, only if it has none of its own.
    return filled(metadata=store.extensions.labels and {"labels": MANAGED}, spec={"template": template})


def _in_own_pod(store: Store, deployment: Object, arguments: list[str], job: ScheduledJob | None = None) -> Object:
    # Feast wants the time to materialize up to, and a schedule can only mean the time of each run.
    command = [*arguments, NOW] if positional(arguments) == ["materialize-incremental"] else arguments
    resources, deadline = (job.resources, job.deadline) if job else (None, None)
    spec = job_spec(store, deployment, [command], resources=resources, deadline=deadline or _DEADLINE)
    if launching(pod := spec["template"]["spec"]):
        guard_containers(pod["containers"], store)
    return spec


def _probe(store: Store, deployment: Object, settings: Probe) -> Object:
    """Return the spec of a Job that asks the store's Services what a client would.

    Like any Job's, its pod has the account that the gate admits, and the label that the network policy admits.
    """
    checks = [check.dump() for check in store.probe_checks]
    reads_registry = bool(store.online) and not checks and has_shared_registry(store)
    asked = {
        "servers": {it.name: [it.host, it.port, it.tls] for it in endpoints(store).values() if it.name != "lineage"},
        "project": store.spec.feast_project,
        "checks": checks,
        "reads_registry": reads_registry,
    }
    if not reads_registry:  # It then needs none of the store's volumes or credentials.
        bare = {"initContainers": None, "volumes": None}
        deployment = merge_patch(deployment, {"spec": {"template": {"spec": bare}}})
    spec = job_spec(store, deployment, resources=settings.resources, deadline=_PROBE_DEADLINE)
    pod, command = spec["template"]["spec"], ["python3", f"{RUNTIME_DIR}/feast_probe_job.py"]
    pod["containers"][0] |= {"name": PROBE, "command": [*command, verbatim(compact_json(asked))]}
    if reads_registry:
        skip_repository(pod, store)
        # It runs no launcher, and so has no use for added packages.
        pod["initContainers"] = [it for it in pod.get("initContainers", ()) if it["name"] != INSTALLER]
    else:
        pod["containers"] = [without(pod["containers"][0], "env", "envFrom", "volumeMounts", "workingDir")]
    mount_runtime(pod, store, PROBE)
    return spec
