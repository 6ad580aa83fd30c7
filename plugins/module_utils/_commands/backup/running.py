"""The `featurestore_backup` module: find the store, and take, list or restore its backups."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..._clock import Clock
from ..._cluster.client import Client
from ..._cluster.errors import ClusterError
from ..._data import Object, filled
from ..._errors import FeastOpsError, InputError, StoreError
from ..._input.backup_files import absolute, destination, read_backup, write_backup
from ..._kinds import Ref
from ..._live.status import BackupStatus
from ..._observe.workloads import now
from ..._reconcile.reporting.status import store_status_part
from ..._spec.store import Identity, Store
from ..job.request import time_of
from .restoring import Restore
from .target import BackupTarget

_OPTIONS = {"dest": "take", "src": "restore", "backup": "restore", "start": "restore", "allow_rebuild": "restore"}


@dataclass(frozen=True)
class Request:
    """The module's options, checked."""

    action: str
    deadline: int
    dest: str | None
    src: Path | None
    backup: str | None
    start: str | None
    allow_rebuild: list[str]

    @classmethod
    def of(cls, params: Object) -> Request:
        action, backup = params["action"], params["backup"]
        if params["deadline"] <= 0:
            raise InputError("deadline: must be above 0; give the seconds that the work may take")
        for option, its_action in _OPTIONS.items():
            if params[option] and action != its_action:
                raise InputError(f"{option}: only goes with action: {its_action}; set that, or remove {option}")
        if action == "restore" and not (backup or params["src"]):
            raise InputError("there is nothing to restore; set backup to a name or to latest, or src to a file")
        start = time_of("start", params["start"]) if params["start"] else None
        if start and start >= datetime.datetime.now(datetime.UTC):
            raise InputError("start: is not in the past; give the time of the oldest data to materialize")
        # An inventory may well set featurestore_src, for deploying.
        src = absolute(params["src"]) if params["src"] and not backup else None
        since = start.isoformat() if start else None
        return cls(action, params["deadline"], params["dest"], src, backup, since, params["allow_rebuild"])


def run(
    client: Client, identity: Identity, request: Request, check_mode: bool, progress: Callable[[str], None]
) -> Object:
    title = f"FeatureStore {identity}"
    try:
        content = read_backup(request.src) if request.src else None
        target = BackupTarget(client, identity, Clock(request.deadline, lambda line: progress(f"{line} ({title})")))
        if request.action == "restore":
            result = Restore(target, request.src, request.backup, request.start, content, request.allow_rebuild).run(
                check_mode
            )
        else:
            result = _take(target, request, check_mode) if request.action == "take" else _list(target)
    except FeastOpsError as error:
        raise StoreError(f"{title}: {error}") from error
    warnings = [f"{title}: {warning}" for warning in result.get("warnings", ())]
    return result | {
        "server": client.connection.server,
        "msg": f"{title}: {result['msg']}",
        **filled(warnings=warnings),
    }


def _take(target: BackupTarget, request: Request, check_mode: bool) -> Object:
    if request.dest:
        destination(request.dest, "")
    else:
        target.check_folder("set that, or give a file as dest")
    if check_mode:
        return {"changed": True, "msg": "no backup was taken, as this is check mode"}
    try:
        with target.worker(with_folder=not request.dest) as worker:
            taken = worker.ask("take", to_folder=not request.dest, fetched=target.fetch())
        result = {
            "changed": True,
            "backup": taken["name"],
            "msg": f"its registry is saved as the backup {taken['name']}",
        }
        if request.dest:
            path = destination(request.dest, f"{target.store.id.name}-{taken['name']}.json")
            write_backup(path, taken["content"], "dest")
            result |= {"dest": str(path), "msg": f"its registry is saved in {path}"}
    except FeastOpsError as error:
        cause = str(error)
        _note(target, lambda known: known.failed(cause, now()))
        raise
    name = f"{taken['name']} (a file on the controller)" if request.dest else taken["name"]
    warnings = _note(target, lambda known: known.succeeded(name, taken["created"]))
    # Projects that only share a database have stores of their own to back them up. Those of a hub may have none.
    if taken["others"] and target.store.registry_server:
        warnings.append(
            f"its registry also holds the project {', '.join(taken['others'])}, and this backup does not; "
            "back that up through a store that has that project and reaches the same registry directly"
        )
    return result | filled(warnings=warnings, notes=[_left_out(target.store)])


def _left_out(store: Store) -> str:
    parts = {
        "the online store's values, of which a restore with a start loads all but the pushed ones": store.online,
        "the offline store's data": True,
        "the lineage events, which only the database's own backups have": store.consumer,
    }
    return f"a backup has the registry alone, and not {'; nor '.join(it for it, has in parts.items() if has)}"


def _list(target: BackupTarget) -> Object:
    target.check_folder("set that, or look in the folder that you gave as dest")
    with target.worker(with_registry=False) as worker:
        backups = worker.ask("listing")["backups"]
    count = sum(it["kind"] == "backup" for it in backups)
    copies = f"; copies from before a change: {len(backups) - count}" if len(backups) > count else ""
    return {"changed": False, "backups": backups, "msg": f"it has {count} backup{'s' * (count != 1)}{copies}"}


def _note(target: BackupTarget, change: Callable[[BackupStatus], BackupStatus]) -> list[str]:
    """Note the outcome in status. Return the warning to add to the result, if that fails."""
    try:
        store_status_part(target.client, Ref.of(target.owner), "backup", lambda it: change(it.backup or BackupStatus()))
    except ClusterError as error:
        return [f"its status does not show this backup: {error}"]
    return []
