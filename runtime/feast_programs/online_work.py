"""What a release does in the online store: which views it fills, in which way, and whose rows it deletes.

A view is in one of four cases:
- New: no pod reads its table. It is emptied, and filled.
- Wider: it gains a column, which is put into the rows that the pods serve.
- Stale: its rows are of another definition. That needs consent, and they are replaced last, after the rollout.
- As it was: it is filled only if the online store lacks its rows, or has them under keys of another version.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from copy import deepcopy
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

from feast_materialize.engines import writes_our_way
from feast_stores import ProgramError, rows, views
from feast_stores.project_copy import ProjectCopy

from . import Request, changes, failing_as
from .changes import Change
from .filling import Fill, Filler, precomputed
from .records import Note, Notes
from .rehearsal import Rehearsal, run_checks

_VECTORS = "__precomputed__"
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_OLD_ROWS = "still has the rows of an earlier definition"


class OnlineWork:
    """Sorts the views of `after` into those cases. Its methods are in the order in which a release calls them."""

    def __init__(self, request: Request, config: Any, registry: Any, before: ProjectCopy, after: ProjectCopy) -> None:
        self._request, self._config, self._before, self._traits = request, config, before, rows.traits_of(config)
        self._old, self._entries, self._notes = views.views_in(before), views.views_in(after), Notes(registry)
        self._tables = {name: views.table_of(it, config) for name, it in self._entries.items()}
        self._old_tables = {name: views.table_of(it, config) for name, it in views.stored_in(before).items()}
        self._is_recovering = not self._old and not all(it.get("allowNull") for it in request.checks)
        """Whether checks ask for values of a registry that is empty, as after a disaster."""
        self._key_version, self._unchanged = rows.key_version_read(config), list[Fill]()
        self.fills: dict[str, Fill] = {}
        self.unsettled: set[str] = set()
        """The views whose rows stay, and are not known to have keys of that version."""
        self.new: set[str] = set()
        self.stale: dict[str, str] = {}
        """Why each is."""
        self.rebuilt: dict[str, str] = {}
        """The views that lose their pushed values, which needs consent, and why."""

    def sort(self, gone: Collection[str]) -> Iterator[str]:
        """Sort all views but those that are to be deleted, and yield notes for the user."""
        changes.refuse_trimmed_marks(self._config, self._request.materialize_from)
        staying = [name for name, it in self._entries.items() if views.has_table(it) and name not in gone]
        for name in staying:
            self._sort_one(name)
            has_rows = name not in self.stale and not (self._old and name in self.new)
            if has_rows and self._note(name).key_version != self._key_version:
                self.unsettled.add(name)
        for name, fill in self.fills.items():
            if name in self.stale:
                yield f"view {name} is rebuilt once the pods have rolled, and loses the values that were pushed"
            if views.is_materialized(fill.entry) and not (fill.start or self._is_recovering):
                yield f"view {name} is not filled, as release.materializeFrom is not set; materialize it in full"
        moved = (it for it in staying if it in self._old_tables and not self._served(it))
        reasons = dict.fromkeys(moved, "gets a new version, whose table lacks the values that were pushed")
        self.rebuilt = reasons | self.stale
        changes.refuse_lookalikes(self._config, [*gone, *self.stale, *self._emptied()], self._entries.keys() - gone)

    def _sort_one(self, name: str) -> None:
        entry, note, served = self._entries[name], self._note(name), self._served(name)
        shapes = [it for it in (served, (served or not note.is_unreleased) and note.shape) if it]
        fill, shape, is_guarded = self._fill_of(name, shapes), views.shape_of(entry), writes_our_way(self._config)
        if not shapes:
            self.new.add(name)
        elif served and (fields := views.stale_fields(served, shape)):
            self.stale[name] = f"changes its {' and '.join(fields)}, which makes its stored rows wrong"
        elif views.stale_fields(shapes[-1], shape):
            self.stale[name] = _OLD_ROWS
        elif fill.added and fill.start and not (self._traits.writes_columns and is_guarded):
            self.stale[name] = "gains a column, which cannot be put into its rows with this online store and engine"
        elif not fill.added and (served or not is_guarded):
            self._unchanged.append(fill)
            return
        self.fills[name] = fill

    def look(self, filler: Filler) -> Iterator[str]:
        """Find the views whose rows the online store lacks, and the new ones for which it has rows already."""
        with failing_as("the online store cannot be read"):
            other_keys = self._with_other_keys(filler)
        if other_keys:
            yield self._change_keys(other_keys)
        for fill in (it for it in self._unchanged if views.is_materialized(it.entry)):
            with failing_as(f"the online store could not be compared with the source of view {fill.name}"):
                if not filler.holds(fill, self._note(fill.name)):
                    self.fills[fill.name], self._note(fill.name).is_lacking = fill, True
                    yield f"the online store lacks rows of view {fill.name}, so it is filled anew"
        doubtful = [it for it in sorted(self.new) if not self._is_ours(it)]
        with failing_as("the online store cannot be read"):
            occupied = filler.online.occupied([self._tables[it] for it in doubtful])
        taken = [it for it in doubtful if self._tables[it].name in occupied]
        if self._old:
            reason = "is new, but the online store has rows in its place that no release has put there"
            changes.refuse_rebuilds(dict.fromkeys(taken, reason), ())
            return
        # The registry may be a new one, and the rows be those that the pods have always served.
        self.new -= set(taken if self._traits.is_reachable else doubtful)
        for name, fill in self.fills.items():
            if self._is_recovering and views.is_materialized(fill.entry) and not fill.start and name not in taken:
                self.fills[name] = replace(fill, start=_EPOCH)
                yield f"view {name} is filled from all of its source, as release.materializeFrom is not set"

    def _with_other_keys(self, filler: Filler) -> dict[str, int]:
        """Return the views whose rows the new pods could not read, with the version of their keys."""
        names = {self._tables[it].name: it for it in sorted(self.unsettled.difference(self._emptied()))}
        found = {it: version for it in names.values() if (version := self._note(it).key_version)}
        unknown = {table: name for table, name in names.items() if name not in found}
        keys = filler.online.some_keys([self._tables[it] for it in unknown.values()])
        for table, version in rows.key_versions(keys, self._config):
            if table in unknown:
                found[unknown[table]] = version
                if version == self._key_version:
                    del found[unknown.pop(table)]
            if not unknown:
                break
        return found

    def _change_keys(self, stored: dict[str, int]) -> str:
        """Have those views filled anew, and say so. That needs consent if a fill cannot bring all their values back."""
        fills = list(map(self._fill_of, sorted(stored)))
        losing = (it.name for it in fills if not it.start or views.has_field(it.entry, "stream_source"))
        if refused := ", ".join(it for it in losing if it not in self._request.allow_rebuild):
            mismatch = rows.key_mismatch(max(stored.values()), self._config)
            raise ProgramError(
                f"the rows of view {refused} {mismatch}. Or do without them, as no fill can bring them all "
                f"back, with spec.extensions.release.allowRebuild: [{refused}]"
            )
        for fill in (it for it in fills if it.start):
            self._note(fill.name).is_lacking = True
        return (
            f"the rows of view {', '.join(sorted(stored))} have keys of another version, so pushed values are lost; "
            f"all who write to the online store now need entity_key_serialization_version: {self._key_version}"
        )

    def fill_lines(self) -> Iterator[str]:
        for name, fill in self.fills.items():
            columns = () if name in self.new or name in self.stale else fill.added
            things = [f"column {name}:{it}" for it in columns] or [f"view {name}"]
            yield from (f"{it}, from {fill.start:%Y-%m-%d}" for it in things if fill.start)

    def try_checks(self, filler: Filler, final: ProjectCopy) -> None:
        """Run the checks on the values that the fills would give, before any is written. Try the rebuilds too."""
        if not writes_our_way(self._config):
            for name in self.stale:
                with failing_as(f"view {name} could not be filled"):
                    filler.try_source(self.fills[name])
        elif self._request.checks or self.stale:
            copy = deepcopy(final)
            for service in (it for it in copy.feature_services if views.has_field(it, "precompute_online")):
                service.spec.precompute_online = False
            Filler(Rehearsal(copy).store()).try_checks(self._request.checks, self.fills.values(), self.new, self.stale)

    def fill(self, filler: Filler, final: ProjectCopy) -> None:
        """Fill all views but the stale ones, and run the checks on what the online store then gives."""
        fills = {name: it for name, it in self.fills.items() if name not in self.stale}
        with failing_as("the online store cannot be read"):
            fresh = [name for name, it in fills.items() if not filler.resumes(it)]
        emptied = [it for it in self._emptied() if it in fresh]
        for name in self.new:
            shape = views.shape_of(self._entries[name])
            self._notes[self._tables[name].name] = Note(shape=shape, made_by=self._request.attempt, is_unreleased=True)
        if fills:
            self._notes.save()
        # A failed release may have left values in a column that no pod has served yet.
        unserved = {it: views.added_columns([shape], fills[it].entry) for it in fresh if (shape := self._served(it))}
        narrowed = [replace(self._tables[name], columns=it) for name, it in unserved.items() if it]
        with failing_as("the online store cannot be written"):
            filler.online.clear(map(filler.view, emptied), [self._tables[it] for it in emptied])
            filler.online.clear_columns(narrowed)
        for name, fill in fills.items():
            with failing_as(f"view {name} could not be filled"):
                filler.fill(fill, self._note(name))
        new_services = precomputed(final, self._entries) - precomputed(self._before, self._old)
        filler.precompute(new_services | precomputed(final, fills))
        if self._request.checks and not self.stale:
            run_checks(Rehearsal(final).store(), self._request.checks)

    def note_release(self) -> None:
        """Note that pods may read the new views from now on, and which definition the rows of each view follow."""
        for name, entry in self._entries.items():
            if views.has_table(entry):
                note, shape, served = self._note(name), views.shape_of(entry), self._served(name)
                note.is_unreleased, note.key_version = False, self._key_version
                if name not in self.stale:
                    note.shape = served | shape  # A column that goes is there until the last phase.
                else:
                    note.leave(served)
                    if note.shape == shape:  # Or the rebuild would be taken for done.
                        note.shape = served
        self._notes.save()

    def drop(self, filler: Filler, going: Collection[Change], columns: Collection[str]) -> list[str]:
        """Delete the data of those definitions, and of those columns, as `view:column`. Name the tables that go."""
        # A view that is no longer online still has the rows from when it was.
        known = {name: views.table_of(it, self._config) for name, it in self._old.items()}
        old = {name: it for name, it in known.items() if self._notes[it.name].shape} | self._old_tables
        names = [it for it in changes.deleted_views(going) if it in old]
        tables = [table for name in names for table in views.all_tables(self._old[name], self._before, self._config)]
        for service in (it.before.spec for it in going if it.kind == "feature_services"):
            first = service.features and old.get(service.features[0].feature_view_name)
            if first and getattr(service, "precompute_online", False):
                tables.append(replace(first, name=_VECTORS + service.name, columns=("vector",)))
        staying = {it.name for it in self._tables.values()}
        tables = [it for it in tables if it.name not in staying]
        pairs = (it.partition(":")[::2] for it in columns)
        narrowed = [replace(old[name], columns=(column,)) for name, column in pairs if name in old]
        # If this Job is killed, the next release may be one that wants them back.
        for table in tables:
            self._notes[table.name].is_lacking = True
        for table in narrowed:
            self._notes[table.name].shape.pop(views.COLUMN + table.columns[0], None)
        self._notes.save()
        filler.online.drop(map(filler.view, names), tables)
        filler.online.clear_columns(narrowed)
        return [it.name for it in tables]

    def forget(self, tables: Collection[str]) -> None:
        self._notes.update({name: Note() for name in tables})
        self._notes.save()

    def rebuild(self, filler: Filler, final: ProjectCopy, names: Collection[str]) -> None:
        """Replace the rows of those views, but for any that an earlier Job has finished."""
        for name in names:
            if (note := self._note(name)).shape == (shape := views.shape_of(self._entries[name])):
                continue
            changes.refuse_rebuilds({name: _OLD_ROWS}, self._request.allow_rebuild)
            with failing_as(f"view {name} could not be rebuilt"):
                note.witness(())
                filler.fill(self._fill_of(name), note, replaces=True)
            filler.precompute(precomputed(final, [name]))
            note.shape = shape
            self._notes.save()

    def _emptied(self) -> list[str]:
        """Name the new views to empty. Where only Feast can do that, it would drop a view's other versions too."""
        return sorted(it for it in self.new if self._is_ours(it) and (self._traits.is_reachable or it not in self._old))

    def _is_ours(self, name: str) -> bool:
        """Say whether any rows in a new view's table may go: a failed release has left them, or the user says so."""
        return self._note(name).is_unreleased or bool(self._old and name in self._request.allow_rebuild)

    def _served(self, name: str) -> views.Shape:
        """Return the shape by which the old pods read a view's table. It is empty if they do not."""
        is_read = name in self._old_tables and self._old_tables[name].name == self._tables[name].name
        return views.shape_of(self._old[name]) if is_read else {}

    def _fill_of(self, name: str, shapes: Collection[views.Shape] = ()) -> Fill:
        return Fill.of(self._entries[name], self._request.materialize_from, shapes)

    def _note(self, name: str) -> Note:
        return self._notes[self._tables[name].name]
