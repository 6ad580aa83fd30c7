"""The action `restore`: check, compare, save what is there, write, and refill."""

from __future__ import annotations

from collections.abc import Iterator

from ..._data import Object, filled
from ..._errors import FeastOpsError, StoreError
from ..._input.backup_files import write_backup
from ..._live.metadata import annotation
from ..._live.owners import owner_of
from ..._reconcile.releasing.other_jobs import OtherJobs
from ..._spec.backup import has_registry_in_pod
from ..._spec.release import applies_by_itself
from ..._spec.sharing import private_stores
from ..._spec.store import PAUSED, RETRY, Store
from .locking import locked, wait_for
from .request import Request
from .site import Site
from .worker import Worker

_MOST_LINES = 1000


class Restore:
    def __init__(self, site: Site, request: Request, content: str | None) -> None:
        """`content` is the text of `src`."""
        self._site, self._request, self._content, self._store = site, request, content, site.store
        self._fills_in_pod = bool(private_stores(site.store, ["materialize"]))
        self._result: Object = {"changed": False}
        self._title = ""
        self._stage = "nothing was changed"
        """What a failure from here on means for the registry."""

    def run(self, check_mode: bool) -> Object:
        site, request = self._site, self._request
        if request.backup or (self._store.extensions.backup and not check_mode):
            site.check_shelf("give a file as src")
        if request.start and not self._store.online:
            raise StoreError("start: its online store is disabled, so there is nothing to fill; remove start")
        if request.start and self._fills_in_pod:
            site.server()  # It fails now, and not after the registry has changed.
        try:
            done = self._preview() if check_mode else self._restore()
        except FeastOpsError as error:
            return self._result | {"failed": True, "msg": f"{self._stage}: {error}"}
        warnings = list(_warnings(self._store, request))
        if annotation(site.owner, PAUSED) == "true":
            warnings.append(f'it is paused by {PAUSED}: "true", which holds back deploys, and no restore')
        return self._result | {"msg": done, **filled(warnings=warnings)}

    def _preview(self) -> str:
        with self._site.worker(with_shelf=bool(self._request.backup)) as worker:
            differs = self._compare(worker)
        self._result["changed"] = differs or bool(self._request.start)
        self._result["notes"].append("to compare, check mode has created and removed a Job and its inputs")
        refill = f", and materialize from {self._request.start}" if self._request.start else ""
        effect = "change the registry" if differs else "leave the registry as it is"
        return f"a restore of {self._title} would {effect}{refill}"

    def _restore(self) -> str:
        site, owner, start = self._site, owner_of(self._site.owner), self._request.start
        others = OtherJobs(site.client, owner)
        with (
            locked(site.client, owner, site.clock) as confirm_lock,
            site.worker(with_repository=bool(start) and not self._fills_in_pod) as worker,
        ):

            def wait_for_jobs() -> None:
                worker.ask("wait")
                others.wait_for_end("the restore", besides=worker.job)

            wait_for(wait_for_jobs, site.clock)
            if self._compare(worker):
                self._save(worker)
                wait_for(wait_for_jobs, site.clock)
                confirm_lock()
                done = self._write(worker)
            else:
                done = f"its registry is already as in {self._title}"
            if not start:
                return done
            self._stage = f"{done}, but the online store is not filled; mend this, and run again"
            self._result["changed"] = True
            views = (site.ask_server if self._fills_in_pod else worker.ask)("refill", start=start)["views"]
        return f"{done}, and {views} view{' was' if views == 1 else 's were'} materialized from {start}"

    def _compare(self, worker: Worker) -> bool:
        """Have the backup checked, note what it would change, and say whether that is anything."""
        found = worker.ask("compare", name=self._request.backup, content=self._content, fetched=self._site.fetch())
        changes, more = found["changes"][:_MOST_LINES], len(found["changes"]) - _MOST_LINES
        self._title = f"the backup {found['name']}" if found["name"] else f"the backup of {found['created']}"
        self._result |= {
            "definitions": [*changes, f"and {more} more"] if more > 0 else changes,
            "notes": found["notes"],
            **filled(backup=found["name"]),
        }
        return bool(changes)

    def _save(self, worker: Worker) -> None:
        saved, src = worker.ask("save"), self._request.src
        if "content" in saved and src:
            path = src.absolute().with_name(f"{self._store.id.name}-{saved['name']}.json")
            write_backup(path, saved["content"], "src: what the restore replaces is saved beside it, and")
            self._result["saved"] = str(path)
        elif saved:
            self._result["saved"] = saved["name"]

    def _write(self, worker: Worker) -> str:
        self._stage = "the restore did not finish, and the registry is whole, either as it was or as restored"
        self._site.put(worker.ask("write"))
        self._result["changed"] = True
        kept = f"; what it replaced is saved as {self._result['saved']}" if "saved" in self._result else ""
        return f"its registry is restored from {self._title}{kept}"


def _warnings(store: Store, request: Request) -> Iterator[str]:
    """Yield what could undo the restore, and what it has left undone."""
    if store.applies_on_start:
        yield (
            "its next pod to start applies the repository over what is restored, and deletes the views that the "
            "repository lacks; put the same definitions there, or set services.runFeastApplyOnInit: false"
        )
    elif applies_by_itself(store):
        yield "a scheduled job applies the repository over what is restored; put the same definitions there"
    elif store.extensions.release:
        yield (
            "its next release, of a new revision or after a new value of "
            f"{RETRY}, applies the repository over what is restored; put the same definitions there first"
        )
    if has_registry_in_pod(store) and "registry" not in store.claims:
        yield "its registry is a file in the pod, and is lost again with that pod; move it to a claim or to SQL"
    if store.registry_server and not store.online:
        yield "the marks are restored too; if a store that uses this registry lacks values, materialize it with a start"
    if store.online and not request.start:
        yield (
            "a backup has no online data, and the restored marks stop materialize-incremental from refilling any; "
            "if values are missing, restore again with start (-e featurestore_start=<date>)"
        )
