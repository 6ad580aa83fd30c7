"""What each phase of a release does in the registry and the online store. Each can be run again after it was killed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import feast
from feast import FeatureStore
from feast.repo_config import load_repo_config
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_random

from feast_materialize.books import Books
from feast_materialize.engines import engine_type
from feast_runtime import ALLOW_DELETION
from feast_runtime.definitions import TITLES, plain
from feast_stores import ProgramError, project_copy, views
from feast_stores.project_copy import VIEWS, Key, ProjectCopy
from feast_stores.registries import open_registry, registry_alone

from . import NOT_READ, NOT_WRITTEN, Report, Request, changes, failing_as, records
from .backup_folder import Backup, BackupFolder
from .changes import Change
from .filling import Filler
from .online_work import OnlineWork
from .registry_file import read_settings
from .rehearsal import Rehearsal, call_functions, defined_by, read_repository, run_checks

_COLUMN, _ROWS = "columns", "rows"
"""Beside definitions, the last phase deletes columns, named as `view:column`, and the stale rows of views."""

# Their workers look a view up in the real registry, so it must be there before it can be filled.
_REMOTE_ENGINES = ("k8s", "spark_application")

_racing = Retrying(
    retry=retry_if_exception(lambda error: "already exists" in str(error)),
    stop=stop_after_attempt(5),
    wait=wait_random(0, 1),
    reraise=True,
)
"""Calls a function that creates tables, in a database in which other projects' first releases may create the same."""


class Release:
    def __init__(self, request: Request, report: Report) -> None:
        self._request, self._report = request, report
        report.feast_version = getattr(feast, "__version__", "")
        with failing_as("Feast refuses its configuration"):
            if request.step == "undo":  # Its Job has no checkout, and may have no packages.
                self._config = registry_alone(read_settings())
            else:
                self._config = load_repo_config(Path.cwd(), Path("feature_store.yaml"))
            self._registry = open_registry(self._config)
        self._is_remote = engine_type(self._config) in _REMOTE_ENGINES
        self._books = Books(self._registry, request.attempt)

    def plan(self) -> None:
        """Say what `apply` would do, and write nothing."""
        self._rehearse(self._read())

    def apply(self) -> None:
        """Check and fill the repository's definitions, and only then put them in the registry. It deletes nothing."""
        report, snapshot = self._report, records.read_snapshot(self._registry, self._request.attempt)
        report.wrote = snapshot is not None
        objects, rehearsal, work = self._rehearse(before := snapshot or self._read())
        with failing_as("the online tables cannot be created"):
            _racing(rehearsal.create_tables)
        filler = Filler(rehearsal.store(), self._books)
        report.notes += work.look(filler)
        report.fills = list(work.fill_lines())
        # The functions and the checks must still work once the obsolete objects have gone.
        final = project_copy.without(rehearsal.registry.read(), report.obsolete)
        call_functions(Rehearsal(final).store())
        work.try_checks(filler, final)

        with failing_as(NOT_WRITTEN):
            store = _racing(self._open_store)
        going = views.views_in(before).keys() - views.views_in(final).keys()
        # The last phase frees these views, or else `undo`.
        waiting = [name for kind, name in report.obsolete if kind in (_ROWS, *VIEWS)]
        with self._reserving({*work.fills, *going}, lambda: waiting if report.wrote else ()):
            if not self._is_remote:
                work.fill(filler, final)
            if self._request.backups and report.changes and not report.wrote and not project_copy.is_empty(before):
                self._back_up(self._request.backups)
            with failing_as(NOT_WRITTEN):
                self._publish(before, rehearsal.registry.read(), work)
                store.refresh_registry()
            if self._is_remote:
                work.fill(filler := Filler(store, self._books), final)
                work.note_release()
            filler.loader.finish()
            for announce in ("_emit_openlineage_apply", "_mlflow_log_apply"):
                if hasattr(store, announce):
                    getattr(store, announce)(objects)

    def delete(self) -> None:
        """Delete what is obsolete, and rebuild stale rows. Data goes first, as only definitions tell where it is."""
        live, listed = self._read(), {(it[0], it[1]) for it in self._request.obsolete}
        going = [Change(*key, entry, None) for key, entry in project_copy.entries(live).items() if key in listed]
        columns, stale = (sorted(name for kind, name in listed if kind == it) for it in (_COLUMN, _ROWS))
        changes.refuse_deletions(changes.needing_consent(going, columns), self._request.allow_deletion)
        final = _without(live, listed)
        work = OnlineWork(self._request, self._config, self._registry, live, final)
        touched = {*stale, *(it.name for it in going), *(it.partition(":")[0] for it in columns)}
        with self._reserving(touched, lambda: stale):
            with failing_as("the online data of what is deleted cannot be removed"):
                dropped = work.drop(Filler(Rehearsal(live).store()), going, columns)
            with failing_as(NOT_WRITTEN):
                self._registry.write(_without(self._registry.read(), listed))
        work.forget(dropped)
        if stale:
            rehearsal = Rehearsal(final)
            store = self._open_store() if self._is_remote else rehearsal.store()
            work.rebuild(filler := Filler(store, self._books), final, stale)
            with failing_as(NOT_WRITTEN):
                self._put(rehearsal.registry.read())
                self._books.reserve(())
            filler.loader.finish()
            run_checks(store, self._request.checks)

    def undo(self) -> None:
        """Put back the definitions from before this attempt, if it got as far as changing them."""
        registry, attempt = self._registry, self._request.attempt
        with failing_as(NOT_WRITTEN):
            if snapshot := records.read_snapshot(registry, attempt):
                live = registry.read()
                # The marks of its fills go too. The old pods may have another online store, which lacks those rows.
                self._put(snapshot, dropping=records.work_of_attempt(snapshot))
                records.keep_for_outgoing(registry, self._request.outgoing, live)
                records.undo_modules(registry, attempt)
                records.Notes(registry).undo(attempt)
            self._books.reserve(())
            self._books.keep_for_own_code(())

    def _rehearse(self, before: ProjectCopy) -> tuple[list[Any], Rehearsal, OnlineWork]:
        """Report what the repository changes, and refuse what it must not. Apply its objects to a copy."""
        request, report = self._request, self._report
        if engine_type(self._config) == "lambda":
            raise ProgramError("Feast cannot apply with the batch engine lambda; choose another in spec.batchEngine")
        with failing_as("the repository does not import"):
            objects = read_repository(self._config, before)
        with failing_as("Feast refuses the definitions"):
            defined = defined_by(objects, before)
        found = changes.between(before, defined)
        columns = changes.removed_columns(found)
        report.changes = list(map(str, found))
        report.obsolete = [*((it.kind, it.name) for it in found if not it.after), *((_COLUMN, it) for it in columns)]
        changes.refuse_breaks(found, before)
        with failing_as("the definitions cannot be applied"):
            rehearsal = Rehearsal(before)
            rehearsal.apply(objects, defined)
        after, gone = rehearsal.registry.read(), changes.deleted_views(found)
        with failing_as(NOT_READ):
            others = self._registry.other_views()
            report.notes += records.changed_modules(self._registry)
        changes.refuse_shared_tables(self._config, before, after, gone, others)
        work = OnlineWork(request, self._config, self._registry, before, after)
        report.notes += work.sort(gone)
        # Consent is asked for last, so that whoever gives it knows all that the release does.
        going = changes.needing_consent(found, columns)
        report.fills = list(work.fill_lines())
        report.losses = [*(title for _name, title in going), *(f"the rows of view {it}" for it in work.rebuilt)]
        report.consents += changes.lacking_consent("allowDeletion", dict(going), request.allow_deletion)
        report.consents += changes.lacking_consent("allowRebuild", work.rebuilt, request.allow_rebuild)
        changes.refuse_deletions(going, request.allow_deletion)
        changes.refuse_rebuilds(work.rebuilt, request.allow_rebuild)
        report.obsolete += [(_ROWS, name) for name in work.stale]
        deletion, replaceable = f"{ALLOW_DELETION} or release.allowDeletion", {*work.stale, *work.new, *work.unsettled}
        report.notes += changes.idle_consents(deletion, request.allow_deletion, dict(going))
        report.notes += changes.idle_consents("release.allowRebuild", request.allow_rebuild, replaceable)
        return objects, rehearsal, work

    def _publish(self, before: ProjectCopy, after: ProjectCopy, work: OnlineWork) -> None:
        """Write the records of this attempt, and then its definitions."""
        registry, attempt = self._registry, self._request.attempt
        if not self._report.wrote:
            records.save_snapshot(registry, attempt, before, after, work.fills)
        self._report.wrote = True
        records.keep_for_outgoing(registry, self._request.outgoing, before)
        work.note_release()
        records.save_modules(registry, attempt)
        old, new = views.views_in(before), views.views_in(after)
        self._books.keep_for_own_code([it for it in work.fills if not views.is_plain(new[it])])
        # Clients may ask for the stored columns that go until the last phase.
        for name, _colon, column in (it.partition(":") for kind, it in self._report.obsolete if kind == _COLUMN):
            if name not in work.new and views.is_plain(new[name]):
                new[name].spec.features.extend(it for it in old[name].spec.features if it.name == column)
        self._put(after)

    @contextmanager
    def _reserving(self, names: Collection[str], staying: Callable[[], Collection[str]]) -> Iterator[None]:
        """Keep runs off those views. Once the block has ended, only the `staying` ones are reserved."""
        with failing_as(NOT_WRITTEN):
            self._books.reserve(names)
        try:
            yield
        finally:
            with suppress(Exception):  # The others run out by themselves.
                self._books.reserve(staying())

    def _open_store(self) -> Any:
        store = FeatureStore(config=self._config)
        store.refresh_registry()  # This creates the tables of a new registry.
        return store

    def _back_up(self, folder: dict[str, Any]) -> None:
        with failing_as("the registry cannot be saved to spec.extensions.backup first"):
            copy = Backup(self._config.project, *self._registry.read_all())
            name = BackupFolder(project=self._config.project, **folder).add(copy, "before-release")
        self._report.notes.append(f"the registry as it was before this release is the backup {name}")

    def _read(self) -> ProjectCopy:
        with failing_as(NOT_READ):
            return self._registry.read()

    def _put(self, wanted: ProjectCopy, dropping: Collection[Key] = ()) -> None:
        """Write the definitions. What others have added meanwhile stays, with their marks, but for `dropping`."""
        now = project_copy.without(self._registry.read(), dropping)
        live, found = project_copy.entries(now), project_copy.entries(wanted, TITLES)
        for entry, known in ((it, live[key]) for key, it in found.items() if key in live and hasattr(it, "meta")):
            gained = len(views.marks(known)) - len(views.marks(entry))
            if gained >= 0 and plain(entry) == plain(known):
                entry.meta.CopyFrom(known.meta)
            elif gained > 0 and views.shape_of(entry) == views.shape_of(known):
                entry.meta.ClearField("materialization_intervals")
                entry.meta.materialization_intervals.extend(known.meta.materialization_intervals)
        others = project_copy.without(now, found)
        history = [*project_copy.history(wanted), *project_copy.history(others)]
        distinct = {(record.feature_view_name, record.version_number): record for record in history}
        merged = project_copy.assemble(project_copy.entries(others) | found, distinct.values())
        self._registry.write(project_copy.at_rest(merged))


def _without(project: ProjectCopy, obsolete: Collection[Key]) -> ProjectCopy:
    """Return a copy that lacks those definitions and columns."""
    rest = project_copy.without(project, obsolete)
    for name, entry in views.views_in(rest).items():
        for column in [it for it in entry.spec.features if (_COLUMN, f"{name}:{it.name}") in obsolete]:
            entry.spec.features.remove(column)
    return rest
