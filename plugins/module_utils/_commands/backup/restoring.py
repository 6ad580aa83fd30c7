"""The action `restore`: check, compare, save what is there, write, and refill."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from ..._clock import wait
from ..._data import Object, filled
from ..._errors import FeastOpsError, StoreError
from ..._input.backup_files import write_backup
from ..._live.owners import owner_of
from ..._reconcile.planning.switches import is_paused
from ..._release.ledger import LedgerClient
from ..._release.observing import capped
from ..._spec.manifest import Manifest
from ..._spec.release import applies_by_itself
from ..._spec.sharing import has_durable_registry, private_stores
from ..._spec.store import PAUSED, RETRY, Store
from ..._work import lock
from .target import BackupTarget, Worker


class Restore:
    def __init__(
        self,
        target: BackupTarget,
        src: Path | None,
        backup: str | None,
        start: str | None,
        content: str | None,
        allow_rebuild: list[str],
    ) -> None:
        """`content` is the text of `src`."""
        self._target, self._content, self._store = target, content, target.store
        self._src, self._backup, self._start = src, backup, start
        release = target.store.extensions.release
        self._may_rebuild = {*allow_rebuild, *(release.allow_rebuild if release else ())}
        self._fills_in_pod = bool(private_stores(target.store, ["materialize"]))
        self._result: Object = {"changed": False}
        self._title = ""
        self._stale: list[str] = []
        """The views whose online rows are of another definition than the backup's."""
        self._stage = "nothing was changed"
        """What a failure from here on means for the registry."""

    def run(self, check_mode: bool) -> Object:
        target = self._target
        if is_paused(Manifest(target.store.id, ""), target.owner, removing=True):
            raise StoreError(f'it is paused by the annotation {PAUSED}: "true"; take that off to restore it')
        if self._backup or (self._store.extensions.backup and not check_mode):
            target.check_folder("give a file as src")
        if self._start and not self._store.online:
            raise StoreError("start: its online store is disabled, so there is nothing to fill; remove start")
        if self._start and self._fills_in_pod:
            target.server()  # It fails now, and not after the registry has changed.
        try:
            done = self._preview() if check_mode else self._restore()
        except FeastOpsError as error:
            return self._result | {"failed": True, "msg": f"{self._stage}: {error}"}
        warnings = list(_warnings(self._store, self._start, has_guard=self._target.has_guard))
        return self._result | {"msg": done, **filled(warnings=warnings)}

    def _preview(self) -> str:
        with self._target.worker(with_folder=bool(self._backup)) as worker:
            differs = self._compare(worker)
        self._result["changed"] = differs or bool(self._start)
        self._result["notes"].append("to compare, check mode has created and removed a Job and its inputs")
        refill = f", and materialize from {self._start}" if self._start else ""
        effect = "change the registry" if differs else "leave the registry as it is"
        return f"a restore of {self._title} would {effect}{refill}"

    def _restore(self) -> str:
        target, owner, start = self._target, owner_of(self._target.owner), self._start
        client, clock = target.client, target.clock
        with ExitStack() as stack:
            held = stack.enter_context(lock.locked(client, owner, "restore", clock))
            if LedgerClient(client, owner).read().attempt:
                raise StoreError(
                    "a release is unfinished, and could undo a restore; let it end, or deploy again to end it"
                )
            stack.enter_context(lock.suspended(client, owner))
            worker = stack.enter_context(target.worker(with_repository=bool(start) and not self._fills_in_pod))
            lock.in_time(wait(lambda: lock.other_writer(client, owner, "restore", besides=worker.job), clock), clock)
            if self._compare(worker):
                self._save(worker)
                held.confirm()
                done = self._write(worker)
            else:
                done = f"its registry is already as in {self._title}"
            if not start:
                return done
            self._stage = f"{done}, but the online store is not filled; mend this, and run again"
            self._result["changed"] = True
            ask = target.ask_server if self._fills_in_pod else worker.ask
            views = ask("refill", start=start, stale=self._stale)["views"]
        return f"{done}, and {views} view{' was' if views == 1 else 's were'} materialized from {start}"

    def _compare(self, worker: Worker) -> bool:
        """Have the backup checked, note what it would change, and say whether that is anything."""
        found = worker.ask("compare", name=self._backup, content=self._content, fetched=self._target.fetch())
        self._title = f"the backup {found['name']}" if found["name"] else f"the backup of {found['created']}"
        self._stale = found["stale"]
        self._result |= {
            "definitions": capped(found["changes"]),
            "notes": found["notes"],
            **filled(backup=found["name"]),
        }
        if self._stale and self._store.online:
            self._check_stale()
        return bool(found["changes"])

    def _check_stale(self) -> None:
        what = f"the online rows of {', '.join(self._stale)} follow another definition than {self._title} has"
        refused = ",".join(it for it in self._stale if it not in self._may_rebuild)
        if self._start and refused:
            raise StoreError(
                f"{what}; to have all of them replaced, pushed ones too, set allow_rebuild "
                f"(-e featurestore_allow_rebuild={refused})"
            )
        self._result["notes"].append(
            f"{what}, " + ("and are replaced" if self._start else "and stay wrong until you restore with a start")
        )

    def _save(self, worker: Worker) -> None:
        saved, src = worker.ask("save"), self._src
        if "content" in saved and src:
            path = src.absolute().with_name(f"{self._store.id.name}-{saved['name']}.json")
            write_backup(path, saved["content"], "src: what the restore replaces is saved beside it, and")
            self._result["saved"] = str(path)
        elif saved:
            self._result["saved"] = saved["name"]

    def _write(self, worker: Worker) -> str:
        self._stage = "the restore did not finish, and the registry is whole, either as it was or as restored"
        self._target.put(worker.ask("write"))
        self._result["changed"] = True
        kept = f"; what it replaced is saved as {self._result['saved']}" if "saved" in self._result else ""
        return f"its registry is restored from {self._title}{kept}"


def _warnings(store: Store, start: str | None, *, has_guard: bool) -> Iterator[str]:
    """Yield what could undo the restore, and what it has left undone."""
    is_harmless = store.has_demo and has_guard  # The demo is then not applied over other definitions.
    if store.applies_on_start and not is_harmless:
        yield (
            "its next pod to start applies the repository over what is restored; put the same definitions there, or "
            "set services.runFeastApplyOnInit: false"
        )
    elif applies_by_itself(store) and not is_harmless:
        yield "a scheduled job applies the repository over what is restored; put the same definitions there"
    elif store.release:
        yield (
            "its next release, of a new revision or after a new value of "
            f"{RETRY}, applies the repository over what is restored; put the same definitions there first"
        )
    if not has_durable_registry(store):
        yield "its registry is a file in the pod, and is lost again with that pod; move it to a claim or to SQL"
    if store.registry_server and not store.online:
        yield "the marks are restored too; if a store that uses this registry lacks values, materialize it with a start"
    if store.online and not start:
        yield (
            "a backup has no online data, and the restored marks stop materialize-incremental from refilling any; "
            "if values are missing, restore again with start (-e featurestore_start=<date>)"
        )
