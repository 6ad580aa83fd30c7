"""The CronJob whose Jobs run commands in the serving pod, through `kubectl exec`."""

from __future__ import annotations

from .._data import Object, filled, without
from .._labels import MANAGED
from .._spec.defaults import Facts
from .._spec.store import Store
from .containers import copied, merged_env
from .objects import child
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
