"""The `featurestore_backup` module: find the store, carry the action out, and name the store in what comes back."""

from __future__ import annotations

from collections.abc import Callable

from ..._clock import Clock
from ..._cluster.client import Client
from ..._data import Object, filled
from ..._errors import FeastOpsError, StoreError
from ..._input.backup_files import read_backup
from ..._spec.store import Identity
from .request import Request
from .restoring import Restore
from .site import Site
from .taking import list_backups, take


def run(
    client: Client, identity: Identity, request: Request, check_mode: bool, progress: Callable[[str], None]
) -> Object:
    title = f"FeatureStore {identity}"
    try:
        content = read_backup(request.src) if request.src else None
        site = Site(client, identity, Clock(request.deadline, lambda line: progress(f"{line} ({title})")))
        if request.action == "restore":
            result = Restore(site, request, content).run(check_mode)
        else:
            result = take(site, request, check_mode) if request.action == "take" else list_backups(site)
    except FeastOpsError as error:
        raise StoreError(f"{title}: {error}") from error
    warnings = [f"{title}: {warning}" for warning in result.get("warnings", ())]
    return result | {
        "server": client.connection.server,
        "msg": f"{title}: {result['msg']}",
        **filled(warnings=warnings),
    }
