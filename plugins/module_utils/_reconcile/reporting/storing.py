"""Storing a status in its record or its custom resource, if it has changed."""

from __future__ import annotations

from collections.abc import Callable

from ..._cluster.client import Client
from ..._cluster.errors import ApiError
from ..._data import compact_json, dig, filled, without
from ..._kinds import Ref
from ..._labels import MANAGER
from ..._live.owners import FINISHED, UNFINISHED, WAVE_KEY, Owner, Record, Resource
from ..._live.status import NEWER_KEYS, BackupStatus, Status
from ..._observe.snapshot import Snapshot

# Status has a manager of its own, so that applying the record's other keys leaves it alone.
_STATUS_MANAGER = f"{MANAGER}-status"
_TRIES = 3
_WAVE_MANAGER = f"{MANAGER}-wave"


def store_status(snapshot: Snapshot, owner: Owner, uid: str, stored: Status, status: Status) -> bool:
    """Write the status to the very owner that it was worked out for, and say whether that was needed."""
    if status == stored or (isinstance(owner, Resource) and _differs_only_in_dropped_keys(stored, status)):
        return False
    if stored.applied or owner.status.applied:
        _write_keeping_backup(snapshot.client, owner, uid, status)
    else:  # A store that was never deployed cannot have been backed up meanwhile.
        _write(snapshot.client, owner, uid, status)
    return True


def _write_keeping_backup(client: Client, owner: Owner, uid: str, status: Status) -> None:
    """Write the status, with the outcome of any backup that has ended since the run first read the owner."""
    for tries_left in reversed(range(_TRIES)):
        live = client.get(owner.ref) or {}
        if noted := Status.of(live).backup:
            status = status.model_copy(update={"backup": noted.with_later(status.backup or noted)})
        # The last try takes any version, so that an owner that is edited without pause still gets its status.
        version = dig(live, "metadata", "resourceVersion") if tries_left else None
        try:
            _write(client, owner, uid, status, version)
            return
        except ApiError as error:
            if not (error.conflict and version):
                raise


def _write(client: Client, owner: Owner, uid: str, status: Status, version: str | None = None) -> None:
    """Replace the owner's whole status. With `version`, the server refuses if the owner has changed since."""
    match owner:
        case Record():
            _write_record(client, owner.ref, status, **filled(uid=uid, resourceVersion=version))
        case Resource():
            guards = [{"op": "test", "path": "/metadata/uid", "value": uid}]
            if version:
                guards.append({"op": "replace", "path": "/metadata/resourceVersion", "value": version})
            client.patch(owner.ref, [*guards, {"op": "add", "path": "/status", "value": status.dump()}], "status")


def store_backup_status(client: Client, ref: Ref, change: Callable[[BackupStatus], BackupStatus]) -> None:
    """Change `status.backup` alone, in a record or a custom resource that a run may be writing to as well."""
    for tries_left in reversed(range(_TRIES)):
        if not (live := client.get(ref)):
            return
        status, version = Status.of(live), live["metadata"]["resourceVersion"]
        backup = change(status.backup or BackupStatus())
        try:
            if ref.kind == "FeatureStore":
                client.patch(ref, [{"op": "add", "path": "/status/backup", "value": backup.dump()}], "status")
            else:
                _write_record(client, ref, status.model_copy(update={"backup": backup}), resourceVersion=version)
            return
        except ApiError as error:
            if not (error.conflict and tries_left):
                raise


def _write_record(client: Client, ref: Ref, status: Status, **guard: str) -> None:
    _apply_keys(client, ref, {"status": compact_json(status.dump())}, _STATUS_MANAGER, **guard)


def store_wave_mark(client: Client, record: Ref, uid: str, *, in_wave: bool) -> None:
    """Note in a record that a wave is moving the store, or that the store has been Ready since."""
    _apply_keys(client, record, {WAVE_KEY: UNFINISHED if in_wave else FINISHED}, _WAVE_MANAGER, uid=uid)


def _apply_keys(client: Client, record: Ref, data: dict[str, str], manager: str, **guard: str) -> None:
    metadata = {"name": record.name, "namespace": record.namespace, **guard}
    client.apply({"apiVersion": "v1", "kind": record.kind, "metadata": metadata, "data": data}, manager)


def _differs_only_in_dropped_keys(stored: Status, status: Status) -> bool:
    """Say whether a write would change nothing, as the installed CRD is the Go operator's.

    Every CRD of ours keeps `observedGeneration`, so a stored status without it shows that CRD.
    """
    doubtful = (*NEWER_KEYS, "observedGeneration")
    is_same = without(stored.dump(), *doubtful) == without(status.dump(), *doubtful)
    return is_same and stored.observed_generation is None and not stored.wanted
