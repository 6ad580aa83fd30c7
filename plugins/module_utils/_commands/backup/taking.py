"""The actions `take` and `list`."""

from __future__ import annotations

from collections.abc import Callable

from ..._cluster.errors import ClusterError
from ..._data import Object, filled
from ..._errors import FeastOpsError
from ..._input.backup_files import destination, write_backup
from ..._kinds import Ref
from ..._live.status import BackupStatus
from ..._observe.workloads import now
from ..._reconcile.reporting.storing import store_backup_status
from .request import Request
from .site import Site


def take(site: Site, request: Request, check_mode: bool) -> Object:
    if request.dest:
        destination(request.dest, "")
    else:
        site.check_shelf("set that, or give a file as dest")
    if check_mode:
        return {"changed": True, "msg": "no backup was taken, as this is check mode"}
    try:
        with site.worker(with_shelf=not request.dest) as worker:
            taken = worker.ask("take", to_shelf=not request.dest, fetched=site.fetch())
        result = {
            "changed": True,
            "backup": taken["name"],
            "msg": f"its registry is saved as the backup {taken['name']}",
        }
        if request.dest:
            path = destination(request.dest, f"{site.store.id.name}-{taken['name']}.json")
            write_backup(path, taken["content"], "dest")
            result |= {"dest": str(path), "msg": f"its registry is saved in {path}"}
    except FeastOpsError as error:
        cause = str(error)
        _note(site, lambda known: known.failed(cause, now()))
        raise
    name = f"{taken['name']} (a file on the controller)" if request.dest else taken["name"]
    warnings = _note(site, lambda known: known.succeeded(name, taken["created"]))
    # Projects that only share a database have stores of their own to back them up. Those of a hub may have none.
    if taken["others"] and site.store.registry_server:
        warnings.append(
            f"its registry also holds the project {', '.join(taken['others'])}, and this backup does not; "
            "back that up through a store that has that project and reaches the same registry directly"
        )
    return result | filled(warnings=warnings)


def list_backups(site: Site) -> Object:
    site.check_shelf("set that, or look in the folder that you gave as dest")
    with site.worker(with_registry=False) as worker:
        backups = worker.ask("listing")["backups"]
    count = sum(it["kind"] == "backup" for it in backups)
    copies = f"; copies from before a change: {len(backups) - count}" if len(backups) > count else ""
    return {"changed": False, "backups": backups, "msg": f"it has {count} backup{'s' * (count != 1)}{copies}"}


def _note(site: Site, change: Callable[[BackupStatus], BackupStatus]) -> list[str]:
    """Note the outcome in status. Return the warning to add to the result, if that fails."""
    try:
        store_backup_status(site.client, Ref.of(site.owner), change)
    except ClusterError as error:
        return [f"its status does not show this backup: {error}"]
    return []
