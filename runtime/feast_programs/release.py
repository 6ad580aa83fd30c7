"""What each phase of a release does in the registry and the online store. Each can be run again after it was killed."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import feast
from feast import FeatureStore
from feast.repo_config import load_repo_config

from feast_materialize.books import Books
from feast_materialize.engines import engine_type
from feast_runtime import ALLOW_DELETION, OUTGOING
from feast_runtime.definitions import TITLES, plain
from feast_stores import ProgramError, project_copy, views
from feast_stores.project_copy import Key, ProjectCopy
from feast_stores.registries import open_registry

from . import Report, Request, changes, failing_as, guards, modules
from .backup_folder import Backup, BackupFolder
from .changes import Change
from .filling import Filler
from .online_work import OnlineWork
from .rehearsal import Rehearsal, call_functions, defined_by, read_repository, run_checks

_COLUMN, _ROWS = "columns", "rows"
"""Beside definitions, the last phase deletes columns, named as `view:column`, and the stale rows of views."""

# Their workers look a view up in the real registry, so it must be there before it can be filled.
_REMOTE_ENGINES = ("k8s", "spark_application")
_TRIES = 5


class Release:
    def __init__(self, request: Request, report: Report) -> None:
        self._request, self._report = request, report
        report.feast_version = getattr(feast, "__version__", "")
        with failing_as("Feast refuses its configuration"):
            self._config = load_repo_config(Path.cwd(), Path("feature_store.yaml"))
            self._registry = open_registry(self._config)
        self._engine = engine_type(self._config)
        self._books = Books(self._registry, request.attempt)

    def plan(self) -> None:
        """Say what `apply` would do, and write nothing."""
        self._rehearse(self._read())

    def apply(self) -> None:
        """Check and fill the repository's definitions, and only then put them in the registry. It deletes nothing."""
        with ExitStack() as afterwards:
            self._apply(afterwards)

    def _apply(self, afterwards: ExitStack) -> None:
        before = self._set_aside_earlier()
        self._report.wrote = before is not None
        before = before or self._read()
        objects, rehearsal, work = self._rehearse(before)
        with failing_as("the online tables cannot be created"):
            _racing(rehearsal.create_tables)
        filler, is_remote = Filler(rehearsal.store(), self._books), self._engine in _REMOTE_ENGINES
        self._report.notes += work.look(filler)
        self._report.fills = list(work.fill_lines())
        # The functions and the checks must still work once the obsolete objects have gone.
        final = project_copy.without(rehearsal.registry.read(), self._report.obsolete)
        call_functions(Rehearsal(final).store())
        work.try_checks(filler, final)

        with failing_as("the registry cannot be written"):
            store = _racing(self._open_store)
            old, new = views.views_in(before), views.views_in(final)
            self._books.reserve({*work.filled, *(old.keys() - new.keys())})
            afterwards.callback(self._free_filled)
        if not is_remote:
            work.fill(filler, final)
        if self._request.backups and self._report.changes and not self._report.wrote:
            self._save_copy(self._request.backups, before)
        with failing_as("the registry cannot be written"):
            after = rehearsal.registry.read()
            if not self._report.wrote:
                self._registry.set_aside(_marked(before, self._request.attempt, after))
            self._report.wrote = True
            self._keep_for_outgoing(before)
            work.note_release()
            modules.note_release(self._registry, self._request.attempt)
            self._books.keep_for_own_code([it for it in work.filled if not views.is_plain(new[it])])
            columns = (name for kind, name in self._report.obsolete if kind == _COLUMN)
            self._put(_with_columns(after, before, [it for it in columns if it.partition(":")[0] not in work.new]))
            store.refresh_registry()
        if is_remote:
            work.fill(filler := Filler(store, self._books), final)
            work.note_release()
        filler.loader.finish()
        for announce in ("_emit_openlineage_apply", "_mlflow_log_apply"):
            if hasattr(store, announce):
                getattr(store, announce)(objects)

    def delete(self) -> None:
        """Delete what is obsolete, and rebuild stale rows. Data goes first, as only definitions tell where it is."""
        live, listed = self._read(), {(it[0], it[1]) for it in self._request.obsolete}
        going = [Change(key, entry, None) for key, entry in project_copy.entries(live).items() if key in listed]
        columns, stale = (sorted(name for kind, name in listed if kind == it) for it in (_COLUMN, _ROWS))
        guards.refuse_deletions(guards.needing_consent(going, columns), self._request.allow_deletion)
        final = _without_columns(project_copy.without(live, listed), columns)
        work = OnlineWork(self._request, self._config, self._registry, live, final)
        with failing_as("the registry cannot be written"):
            self._books.reserve({*stale, *(it.key[1] for it in going), *(it.partition(":")[0] for it in columns)})
        with ExitStack() as afterwards:
            afterwards.callback(self._keep_reserved, stale)
            with failing_as("the online data of what is deleted cannot be removed"):
                work.drop(Filler(Rehearsal(live).store()), going, columns)
            with failing_as("the registry cannot be written"):
                self._registry.write(_without_columns(project_copy.without(self._registry.read(), listed), columns))
        work.forget_dropped()
        if stale:
            rehearsal = Rehearsal(final)
            store = self._open_store() if self._engine in _REMOTE_ENGINES else rehearsal.store()
            work.rebuild(filler := Filler(store, self._books), final, stale)
            with failing_as("the registry cannot be written"):
                self._put(rehearsal.registry.read())
                self._books.reserve(())
            filler.loader.finish()
            run_checks(store, self._request.checks)

    def undo(self) -> None:
        """Put back the definitions from before this attempt, if it got as far as changing them."""
        if (before := self._set_aside_earlier()) is not None:
            with failing_as("the registry cannot be written"):
                live = self._registry.read()
                self._put(before, dropping={(mark.project, mark.project_uuid) for mark in before.project_metadata})
                self._keep_for_outgoing(live)
                modules.note_undoing(self._registry, self._request.attempt)
            OnlineWork(self._request, self._config, self._registry, before, before).note_undoing()
        with failing_as("the registry cannot be written"):
            self._books.reserve(())
            self._books.keep_for_own_code(())

    def _rehearse(self, before: ProjectCopy) -> tuple[list[Any], Rehearsal, OnlineWork]:
        """Report what the repository changes, and refuse what it must not. Apply its objects to a copy."""
        request, report = self._request, self._report
        if self._engine == "lambda":
            raise ProgramError("Feast cannot apply with the batch engine lambda; choose another in spec.batchEngine")
        with failing_as("the repository does not import"):
            objects = read_repository(self._config, before)
        with failing_as("Feast refuses the definitions"):
            defined = defined_by(objects, before)
        found = changes.between(before, defined)
        columns = guards.removed_columns(found)
        report.changes = list(map(str, found))
        report.obsolete = [*(it.key for it in found if it.after is None), *((_COLUMN, it) for it in columns)]
        guards.refuse_breaks(found, before)
        with failing_as("the definitions cannot be applied"):
            rehearsal = Rehearsal(before)
            rehearsal.apply(objects, defined)
        after = rehearsal.registry.read()
        with failing_as("the registry cannot be read"):
            others = self._registry.other_views()
            report.notes += modules.changed(self._registry)
        guards.refuse_shared_tables(self._config, before, after, report.obsolete, others)
        work = OnlineWork(request, self._config, self._registry, before, after)
        report.notes += work.sort(found)
        # Consent is asked for last, so that whoever gives it knows all that the release does.
        going = guards.needing_consent(found, columns)
        report.fills = list(work.fill_lines())
        report.losses = [*(title for _name, title in going), *(f"the rows of view {it}" for it in work.rebuilt)]
        report.consents += guards.lacking_consent("allowDeletion", dict(going), request.allow_deletion)
        report.consents += guards.lacking_consent("allowRebuild", work.rebuilt, request.allow_rebuild)
        guards.refuse_deletions(going, request.allow_deletion)
        guards.refuse_rebuilds(work.rebuilt, request.allow_rebuild)
        report.obsolete += [(_ROWS, name) for name in work.stale]
        report.notes += guards.idle_consents(
            f"{ALLOW_DELETION} or release.allowDeletion", request.allow_deletion, dict(going)
        )
        replaceable = {*work.stale, *work.new, *work.unsettled}
        report.notes += guards.idle_consents("release.allowRebuild", request.allow_rebuild, replaceable)
        return objects, rehearsal, work

    def _free_filled(self) -> None:
        """Keep only those views reserved that are to go or to be rebuilt. The last phase frees them, or else `undo`."""
        waiting = [name for kind, name in self._report.obsolete if kind == _ROWS or kind.endswith("views")]
        self._keep_reserved(waiting if self._report.wrote else ())

    def _keep_reserved(self, names: Collection[str]) -> None:
        with suppress(Exception):  # The others run out by themselves.
            self._books.reserve(names)

    def _keep_for_outgoing(self, definitions: ProjectCopy) -> None:
        """Set aside what the pods that are being replaced are to serve until they end."""
        kept = (
            project_copy.at_rest(project_copy.without(definitions, ()))
            if self._request.outgoing
            else project_copy.new()
        )
        kept.project_metadata.add(project_uuid=self._request.outgoing)
        self._registry.set_aside(kept, OUTGOING)

    def _open_store(self) -> Any:
        store = FeatureStore(config=self._config)
        store.refresh_registry()  # This creates the tables of a new registry.
        return store

    def _save_copy(self, backups: dict[str, Any], before: ProjectCopy) -> None:
        if project_copy.is_empty(before):
            return
        with failing_as("the registry cannot be saved to spec.extensions.backup first"):
            copy = Backup.of(self._config.project, *self._registry.read_all())
            name = BackupFolder(project=self._config.project, **backups).add(copy, "before-release")
        self._report.notes.append(f"the registry as it was before this release is the backup {name}")

    def _read(self) -> ProjectCopy:
        with failing_as("the registry cannot be read"):
            return self._registry.read()

    def _set_aside_earlier(self) -> ProjectCopy | None:
        with failing_as("the registry cannot be read"):
            kept = self._registry.read_aside()
        is_ours = kept and any(mark.project_uuid == self._request.attempt for mark in kept.project_metadata)
        return kept if is_ours else None

    def _put(self, wanted: ProjectCopy, dropping: Collection[Key] = ()) -> None:
        """Write the definitions. What others have added meanwhile stays, and so do their materialization marks."""
        now = self._registry.read()
        live, found = project_copy.entries(now), project_copy.entries(wanted, TITLES)
        for key, entry in found.items():
            is_same = key in live and hasattr(entry, "meta") and plain(entry) == plain(live[key])
            if is_same and len(views.marks(entry)) <= len(views.marks(live[key])):
                entry.meta.CopyFrom(live[key].meta)
            elif len(views.marks(entry)) < len(views.marks(live.get(key))) and views.shape_of(entry) == views.shape_of(
                live[key]
            ):
                entry.meta.ClearField("materialization_intervals")
                entry.meta.materialization_intervals.extend(live[key].meta.materialization_intervals)
        others = {key: entry for key, entry in live.items() if key not in found and key not in dropping}
        records = [
            *project_copy.history(wanted),
            *project_copy.history(project_copy.assemble(others, project_copy.history(now))),
        ]
        distinct = {(record.feature_view_name, record.version_number): record for record in records}
        self._registry.write(project_copy.at_rest(project_copy.assemble(others | found, distinct.values())))


def _racing(create: Callable[[], Any]) -> Any:
    """Create tables in a database in which other projects' first releases may be creating the same ones."""
    for _try in range(_TRIES - 1):
        try:
            return create()
        except Exception as error:
            if "already exists" not in str(error):
                raise
            time.sleep(random.random())
    return create()


def _with_columns(after: ProjectCopy, before: ProjectCopy, columns: Collection[str]) -> ProjectCopy:
    """Give the views back the stored columns that they lose, as clients may ask for those until the last phase."""
    old, new = views.views_in(before), views.views_in(after)
    for name, _colon, column in (it.partition(":") for it in columns):
        if views.is_plain(new[name]):
            new[name].spec.features.extend(it for it in old[name].spec.features if it.name == column)
    return after


def _without_columns(project: ProjectCopy, columns: Collection[str]) -> ProjectCopy:
    for name, entry in views.views_in(project).items():
        for column in [it for it in entry.spec.features if f"{name}:{it.name}" in columns]:
            entry.spec.features.remove(column)
    return project


def _marked(before: ProjectCopy, attempt: str, after: ProjectCopy) -> ProjectCopy:
    """Return the copy to set aside. A list that it has no use for names the attempt, and all that this creates."""
    marked = project_copy.clone(before)
    marked.project_metadata.add(project_uuid=attempt)
    for kind, name in project_copy.entries(after).keys() - project_copy.entries(before).keys():
        if kind != "projects":
            marked.project_metadata.add(project=kind, project_uuid=name)
    return marked
