"""The `featurestore_backup` module: find the store, and take, list or restore its backups."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .._clock import Waiting
from .._cluster.client import Client
from .._cluster.errors import ClusterError, if_allowed
from .._data import Object, filled
from .._errors import FeastOpsError, InputError, StoreError
from .._input.backup_files import absolute, destination, read_backup, write_backup
from .._kinds import CLAIM, Ref
from .._live.status import BackupStatus
from .._observe.workloads import now
from .._reconcile.reporting.status import store_status_part
from .._release.ledger import LedgerClient
from .._release.observing import capped
from .._render.objects import pod_of
from .._render.runtime import has_runtime
from .._spec.release import applies_by_itself
from .._spec.sharing import has_durable_registry, private_stores, why_no_backup
from .._spec.store import RETRY, Identity
from .._work import lock
from .backup_worker import Container, Worker, working
from .job_request import time_of
from .target import Target, titled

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


@titled
def run(
    client: Client, identity: Identity, request: Request, check_mode: bool, progress: Callable[[str], None]
) -> Object:
    content = read_backup(request.src) if request.src else None
    target = Target.find(client, identity, request.deadline, progress)
    if reason := why_no_backup(target.store):
        raise StoreError(reason)
    if request.action == "restore":
        return _Restore(target, request, content).run(check_mode)
    return _take(target, request.dest, check_mode) if request.action == "take" else _list(target)


def _check_folder(target: Target, instead: str) -> None:
    """Fail unless the store has a place for its backups. `instead` is what would do without one."""
    if not (backup := target.store.extensions.backup):
        raise StoreError(f"spec.extensions.backup: is not set, so it has no backups of its own; {instead}")
    ref = Ref(CLAIM, target.store.id.namespace, backup.claim)
    if backup.claim and not if_allowed(lambda: bool(target.client.get(ref)), True):
        raise StoreError(f"spec.extensions.backup.claim: there is no {ref}; create it")


def _list(target: Target) -> Object:
    _check_folder(target, "set that, or look in the folder that you gave as dest")
    with working(target, with_registry=False) as worker:
        backups = worker.ask("listing")["backups"]
    count = sum(it["kind"] == "backup" for it in backups)
    copies = f"; copies from before a change: {len(backups) - count}" if len(backups) > count else ""
    return {"changed": False, "backups": backups, "msg": f"it has {count} backup{'s' * (count != 1)}{copies}"}


def _take(target: Target, dest: str | None, check_mode: bool) -> Object:
    store = target.store
    if dest:
        destination(dest, "")
    else:
        _check_folder(target, "set that, or give a file as dest")
    if check_mode:
        return {"changed": True, "msg": "no backup was taken, as this is check mode"}
    try:
        with working(target, with_folder=not dest) as worker:
            taken = worker.ask("take", to_folder=not dest, fetched=worker.fetch())
        name = taken["name"]
        result = {"changed": True, "backup": name, "msg": f"its registry is saved as the backup {name}"}
        if dest:
            write_backup(path := destination(dest, f"{store.id.name}-{name}.json"), taken["content"], "dest")
            result |= {"dest": str(path), "msg": f"its registry is saved in {path}"}
            name += " (a file on the controller)"
    except FeastOpsError as error:
        cause = str(error)
        _note(target, lambda known: known.failed(cause, now()))
        raise
    warnings = _note(target, lambda known: known.succeeded(name, taken["created"]))
    # Projects that only share a database have stores of their own to back them up. Those of a hub may have none.
    if taken["others"] and store.registry_server:
        warnings.append(
            f"its registry also holds the project {', '.join(taken['others'])}, and this backup does not; "
            "back that up through a store that has that project and reaches the same registry directly"
        )
    parts = {
        "the online store's values, of which a restore with a start loads all but the pushed ones": store.online,
        "the offline store's data": True,
        "the lineage events, which only the database's own backups have": store.consumer,
    }
    left_out = "; nor ".join(part for part, has in parts.items() if has)
    return result | {"warnings": warnings, "notes": [f"a backup has the registry alone, and not {left_out}"]}


def _note(target: Target, change: Callable[[BackupStatus], BackupStatus]) -> list[str]:
    """Note the outcome in status. Return the warning to add to the result, if that fails."""
    try:
        store_status_part(target.client, Ref.of(target.live), "backup", lambda it: change(it.backup or BackupStatus()))
    except ClusterError as error:
        return [f"its status does not show this backup: {error}"]
    return []


class _Restore:
    """The action `restore`: check, compare, save what is there, write, and refill. `content` is the text of `src`."""

    def __init__(self, target: Target, request: Request, content: str | None) -> None:
        self._target, self._store, self._request, self._content = target, target.store, request, content
        self._fills_in_pod = bool(private_stores(target.store, ["materialize"]))
        self._result: Object = {"changed": False}
        self._stage = "nothing was changed"
        """What a failure from here on means for the registry."""

    def run(self, check_mode: bool) -> Object:
        self._target.refuse_if_paused("restore")
        if self._request.backup or (self._store.extensions.backup and not check_mode):
            _check_folder(self._target, "give a file as src")
        if self._request.start and not self._store.online:
            raise StoreError("start: its online store is disabled, so there is nothing to fill; remove start")
        if self._request.start and self._fills_in_pod:
            self._target.serving_pod()  # It fails now, and not after the registry has changed.
        try:
            done = self._preview() if check_mode else self._restore()
        except FeastOpsError as error:
            return self._result | {"failed": True, "msg": f"{self._stage}: {error}"}
        return self._result | {"msg": done, "warnings": list(self._warnings())}

    def _preview(self) -> str:
        with working(self._target, with_folder=bool(self._request.backup)) as worker:
            title, _stale = self._compare(worker)
        differs, start = bool(self._result["definitions"]), self._request.start
        self._result["changed"] = differs or bool(start)
        self._result["notes"].append("to compare, check mode has created and removed a Job and its inputs")
        effect = "change the registry" if differs else "leave the registry as it is"
        return f"a restore of {title} would {effect}" + (f", and materialize from {start}" if start else "")

    def _restore(self) -> str:
        target, client, owner, start = self._target, self._target.client, self._target.owner, self._request.start

        def other_writer() -> Waiting | None:
            others = (name for name in lock.writing_jobs(client, owner) if name != worker.job)
            return next((Waiting(f"Job {name} to end, as it could undo the restore") for name in others), None)

        with ExitStack() as stack:
            held = stack.enter_context(lock.locked(client, owner, "restore", target.clock))
            if LedgerClient(client, owner).read().attempt:
                raise StoreError(
                    "a release is unfinished, and could undo a restore; let it end, or deploy again to end it"
                )
            target.refuse_if_replaced()
            stack.enter_context(lock.suspended(client, owner))
            worker = stack.enter_context(working(target, with_repository=bool(start) and not self._fills_in_pod))
            lock.wait_out(other_writer, target.clock)
            title, stale = self._compare(worker)
            done = f"its registry is already as in {title}"
            if self._result["definitions"]:
                kept = self._save(worker)
                held.confirm()
                self._stage = "the restore did not finish, and the registry is whole, either as it was or as restored"
                worker.put(worker.ask("write"))
                done, self._result["changed"] = f"its registry is restored from {title}{kept}", True
            if not start:
                return done
            self._stage = f"{done}, but the online store is not filled; mend this, and run again"
            self._result["changed"] = True
            filler = Container.serving(target) if self._fills_in_pod else worker
            views = filler.ask("refill", start=start, stale=stale)["views"]
        return f"{done}, and {views} view{' was' if views == 1 else 's were'} materialized from {start}"

    def _compare(self, worker: Worker) -> tuple[str, list[str]]:
        """Have the backup checked, and note what it would change.

        Return its title, and the views whose online rows are of another definition than the backup's.
        """
        request, release = self._request, self._store.extensions.release
        found = worker.ask("compare", name=request.backup, content=self._content, fetched=worker.fetch())
        title = f"the backup {found['name']}" if found["name"] else f"the backup of {found['created']}"
        self._result |= {"definitions": capped(found["changes"]), "notes": found["notes"]}
        self._result |= filled(backup=found["name"])
        if (stale := found["stale"]) and self._store.online:
            what = f"the online rows of {', '.join(stale)} follow another definition than {title} has"
            allowed = {*request.allow_rebuild, *(release.allow_rebuild if release else ())}
            if request.start and (refused := ",".join(view for view in stale if view not in allowed)):
                raise StoreError(
                    f"{what}; to have all of them replaced, pushed ones too, set allow_rebuild "
                    f"(-e featurestore_allow_rebuild={refused})"
                )
            fate = "are replaced" if request.start else "stay wrong until you restore with a start"
            self._result["notes"].append(f"{what}, and {fate}")
        return title, stale

    def _save(self, worker: Worker) -> str:
        """Save what the restore replaces, and return words that end a message with where it is."""
        if not (saved := worker.ask("save")):
            return ""
        place = saved["name"]
        if "content" in saved and (src := self._request.src):
            place = src.absolute().with_name(f"{self._store.id.name}-{place}.json")
            write_backup(place, saved["content"], "src: what the restore replaces is saved beside it, and")
        self._result["saved"] = str(place)
        return f"; what it replaced is saved as {place}"

    def _warnings(self) -> Iterator[str]:
        """Yield what could undo the restore, and what it has left undone."""
        store = self._store
        # The guard keeps the demo off other definitions.
        is_harmless = store.has_demo and has_runtime(pod_of(self._target.deployment))
        if store.applies_on_start and not is_harmless:
            yield (
                "its next pod to start applies the repository over what is restored; put the same definitions there, "
                "or set services.runFeastApplyOnInit: false"
            )
        elif applies_by_itself(store) and not is_harmless:
            yield "a scheduled job applies the repository over what is restored; put the same definitions there"
        elif store.release:
            yield (
                f"its next release, of a new revision or after a new value of {RETRY}, applies the repository over "
                "what is restored; put the same definitions there first"
            )
        if not has_durable_registry(store):
            yield "its registry is a file in the pod, and is lost again with that pod; move it to a claim or to SQL"
        if store.registry_server and not store.online:
            yield (
                "the marks are restored too; if a store that uses this registry lacks values, materialize it with a "
                "start"
            )
        if store.online and not self._request.start:
            yield (
                "a backup has no online data, and the restored marks stop materialize-incremental from refilling any; "
                "if values are missing, restore again with start (-e featurestore_start=<date>)"
            )
