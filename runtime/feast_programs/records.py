"""What releases keep beside the registry, where it outlasts the cluster. Runs that materialize have their `Books`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from copy import deepcopy

from pydantic import BaseModel

from feast_runtime import OUTGOING
from feast_stores import module_digests, project_copy
from feast_stores.project_copy import VIEWS, Key, ProjectCopy
from feast_stores.registries import Registry, read_json, write_json
from feast_stores.rows import Row
from feast_stores.views import Shape, stale_fields

from . import NOT_READ, NOT_WRITTEN, failing_as
from .registry_file import NOTES

_SNAPSHOT, _MODULES = "before-release", "modules"
_MOST_NAMED = 50


def save_snapshot(
    registry: Registry, attempt: str, before: ProjectCopy, after: ProjectCopy, filled: Collection[str]
) -> None:
    """Set aside the copy that undoes an attempt.

    A list that it has no use for names the attempt, all that it creates, and the views that it has `filled`.
    """
    kept = deepcopy(before)
    kept.project_metadata.add(project_uuid=attempt)
    known = project_copy.entries(before)
    for kind, name in project_copy.entries(after):
        if kind != "projects" and ((kind, name) not in known or (kind in VIEWS and name in filled)):
            kept.project_metadata.add(project=kind, project_uuid=name)
    registry.set_aside(_SNAPSHOT, kept)


def read_snapshot(registry: Registry, attempt: str) -> ProjectCopy | None:
    """Return that copy, if the attempt got as far as saving it."""
    with failing_as(NOT_READ):
        kept = registry.read_aside(_SNAPSHOT)
    return kept if kept and any(mark.project_uuid == attempt for mark in kept.project_metadata) else None


def work_of_attempt(snapshot: ProjectCopy) -> set[Key]:
    return {(mark.project, mark.project_uuid) for mark in snapshot.project_metadata}


def keep_for_outgoing(registry: Registry, revision: str, definitions: ProjectCopy) -> None:
    """Set aside what the pods of that revision, which are being replaced, are to serve until they end."""
    kept = project_copy.at_rest(project_copy.without(definitions, ())) if revision else project_copy.new()
    kept.project_metadata.add(project_uuid=revision)
    registry.set_aside(OUTGOING, kept)


def changed_modules(registry: Registry) -> Iterator[str]:
    """Yield a note that names the modules which differ from the last release's, as functions may call them."""
    if (known := read_json(registry, _MODULES).get("now")) is None:
        return
    found = module_digests()
    if names := sorted(name for name in {*known, *found} if known.get(name) != found.get(name)):
        more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        yield f"changed modules: {', '.join(names[:_MOST_NAMED])}{more}"


def save_modules(registry: Registry, attempt: str) -> None:
    if (kept := read_json(registry, _MODULES)).get("attempt") != attempt:
        write_json(registry, _MODULES, {"attempt": attempt, "before": kept.get("now"), "now": module_digests()})


def undo_modules(registry: Registry, attempt: str) -> None:
    if (kept := read_json(registry, _MODULES)).get("attempt") == attempt:
        write_json(registry, _MODULES, {"now": kept["before"]})


class Note(BaseModel):
    """What is known of the rows of one table in the online store."""

    shape: Shape = {}
    """That of the definition which the rows follow."""
    witnesses: list[list[str]] = []
    """The keys and times of a few rows that the table has had. While the online store has those, it has the fill."""
    empty_until: str = ""
    """With no witness, the view's last mark when its source was found to have no row."""
    settings: str = ""
    """A digest of the stores' settings at that time. With others, the witnesses may be those of an old copy."""
    key_version: int = 0
    """That by which the released pods read the rows, or 0 if it is not known."""
    is_lacking: bool = False
    """Whether a fill or a deletion has begun, and may not have ended."""
    made_by: str = ""
    """The attempt that has created the view, and found no rows of it."""
    is_unreleased: bool = False
    """Whether the rows are those of an attempt that has not succeeded, so that they may go."""

    def witness(self, rows: Iterable[Row]) -> None:
        self.witnesses = [it.witness for it in rows]

    def leave(self, served: Shape) -> None:
        """Note what the rows follow, as the registry is about to lose the definition that was `served`.

        If they were of another already, some may have been written by either. They then suit no definition.
        """
        if self.shape and served and stale_fields(self.shape, served):
            self.shape["mixed"] = "yes"
        self.shape = self.shape or served


class Notes(defaultdict[str, Note]):
    """The notes by the name of the table."""

    def __init__(self, registry: Registry) -> None:
        with failing_as(NOT_READ):
            super().__init__(Note, {name: Note(**it) for name, it in read_json(registry, NOTES).items()})
        self._registry = registry

    def save(self) -> None:
        said = {name: note.model_dump(exclude_defaults=True) for name, note in self.items()}
        with failing_as(NOT_WRITTEN):
            write_json(self._registry, NOTES, {name: it for name, it in said.items() if it})

    def undo(self, attempt: str) -> None:
        for note in self.values():
            note.is_unreleased |= note.made_by == attempt
            note.key_version = 0
        self.save()
