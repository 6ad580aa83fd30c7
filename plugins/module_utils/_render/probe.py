"""`extensions.probe`: a CronJob that asks the store's Services what a client would.

Like any Job's, its pod has the account that the gate admits, and the label that the network policy admits.
"""

from __future__ import annotations

from .._data import Object, compact_json, without
from .._labels import PROBE
from .._spec.launcher import RUNTIME_DIR
from .._spec.sharing import has_shared_registry
from .._spec.store import Store
from .._spec.watching import probe_checks
from .cron_job import cron_job
from .endpoints import endpoints
from .job import follow_claims, job_spec, stop_promptly
from .objects import named, verbatim
from .packages import INSTALLER
from .runtime import mount_runtime, runtime_config_maps, skip_repository

_DEADLINE = 240
"""Seconds. The alert counts on every run having ended within five minutes."""


def standing_probe(objects: list[Object], store: Store) -> None:
    """Add the CronJob, and the code that it runs."""
    if not (settings := store.extensions.probe) or not (servers := named(objects, "Deployment", store.id.child())):
        return
    checks = [check.dump() for check in probe_checks(store)]
    reads_registry = bool(store.online) and not checks and has_shared_registry(store)
    asked = {
        "servers": {it.name: [it.host, it.port, it.tls] for it in endpoints(store).values() if it.name != "lineage"},
        "project": store.spec.feast_project,
        "checks": checks,
        "reads_registry": reads_registry,
    }
    spec = job_spec(store, servers, [[]], resources=settings.resources, deadline=_DEADLINE)
    pod = spec["template"]["spec"]
    (worker,) = pod["containers"]
    if reads_registry:
        skip_repository(pod, store)
        # It runs no launcher, and so has no use for added packages.
        pod["initContainers"] = [it for it in pod.get("initContainers", ()) if it["name"] != INSTALLER]
    else:  # It then needs none of the store's credentials or volumes.
        pod = spec["template"]["spec"] = without(pod, "initContainers", "volumes")
        worker = without(worker, "env", "envFrom", "volumeMounts", "workingDir")
    command = ["python3", f"{RUNTIME_DIR}/feast_probe_job.py", verbatim(compact_json(asked))]
    pod["containers"] = [worker | {"name": PROBE, "command": command}]
    mount_runtime(pod, store, PROBE)
    stop_promptly(spec)
    follow_claims(spec, store)
    objects += [cron_job(store, PROBE, PROBE, settings, spec), *runtime_config_maps(store, PROBE)]
