"""`extensions.backup`."""

from __future__ import annotations

from ..._data import Object
from ..._labels import BACKUP
from ..._spec.backup import has_registry_in_pod
from ..._spec.defaults import Facts
from ..._spec.store import Store
from ..backup_jobs import backup_spec, fetch_from_server
from ..runtime.delivery import PROGRAMS, runtime_config_map
from .common import named
from .jobs import cron_job

_DEADLINE = 1800


def scheduled_backups(objects: list[Object], store: Store, facts: Facts) -> None:
    """Add the CronJob that takes backups, and the code that it runs."""
    backup = store.extensions.backup
    if not backup or not backup.schedule or not (deployment := named(objects, "Deployment", store.id.child())):
        return
    spec = backup_spec(store, deployment, "scheduled", _DEADLINE, openshift=facts.openshift)
    if has_registry_in_pod(store):
        fetch_from_server(spec, store, facts)
    objects.append(cron_job(store, BACKUP, BACKUP, backup, spec))
    if not store.extensions.release:
        objects.append(runtime_config_map(store, PROGRAMS))
