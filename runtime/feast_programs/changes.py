"""What a release or a restore changes between two copies of a project, as a line for each object."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from feast_runtime.definitions import DUMMY, TITLES, plain
from feast_stores import project_copy, views
from feast_stores.project_copy import KINDS, VIEWS, Extras, ProjectCopy

_LONGEST_VALUE, _MOST_FIELDS = 60, 8
_TITLES = {**TITLES, "saved_datasets": "saved dataset", "validation_references": "validation reference"}


@dataclass(frozen=True)
class Change:
    kind: str
    name: str
    before: Any
    after: Any
    """The entries. One is None if the object is created or deleted."""

    @property
    def title(self) -> str:
        return f"{_TITLES[self.kind]} {self.name}"

    @property
    def is_update(self) -> bool:
        return bool(self.before and self.after)

    @cached_property
    def fields(self) -> list[tuple[tuple[str, ...], str]]:
        """The path of each field of the definition that changes, and how it does."""
        found = list(_differences(plain(self.before), plain(self.after))) if self.is_update else []
        # Columns that come or go change the order too.
        return [it for it in found if it[0] != ("order",)] if any(it[0][0] == "features" for it in found) else found

    def __str__(self) -> str:
        if not self.is_update:
            return f"{'delete' if self.before else 'create'} {self.title}"
        fields = [f"{'.'.join(path)} {how}" for path, how in self.fields]
        more = [f"and {len(fields) - _MOST_FIELDS} more"] if len(fields) > _MOST_FIELDS else []
        return f"update {self.title}: {'; '.join([*fields[:_MOST_FIELDS], *more])}"


def between(before: ProjectCopy, after: ProjectCopy) -> list[Change]:
    """Return the changes to what a repository defines."""
    return [it for it in _all_between(before, after) if it.kind in TITLES and (it.fields or not it.is_update)]


def deleted_views(found: Iterable[Change]) -> dict[str, Change]:
    return {it.name: it for it in found if it.kind in VIEWS and not it.after}


def to_restore(live: tuple[ProjectCopy, Extras], wanted: tuple[ProjectCopy, Extras]) -> Iterator[str]:
    """Yield a line for each thing that a restore changes. It names objects and fields, and never gives a value."""
    for change in _all_between(live[0], wanted[0]):
        names = list(dict.fromkeys(path[0] for path, _how in change.fields))
        if views.marks(change.before) != views.marks(change.after):
            names.append("materialization marks")
        yield f"update {change.title}: {', '.join(names) or 'timestamps'}" if change.is_update else str(change)
    if _history(live[0]) != _history(wanted[0]):
        yield "update the history of the views' versions"
    if live[1] != wanted[1]:
        yield "update the project's metadata"


def differ_in_marks_alone(live: ProjectCopy, wanted: ProjectCopy) -> bool:
    """Say whether the two have the same definitions, so that at most their marks and timestamps differ."""
    has_same_objects = project_copy.entries(live).keys() == project_copy.entries(wanted).keys()
    return has_same_objects and not any(it.fields for it in _all_between(live, wanted))


def _all_between(before: ProjectCopy, after: ProjectCopy) -> list[Change]:
    old, new = project_copy.entries(before), project_copy.entries(after)
    keys = sorted({*old, *new} - {DUMMY}, key=lambda key: (KINDS.index(key[0]), key[1]))
    return [Change(*key, old.get(key), new.get(key)) for key in keys if old.get(key) != new.get(key)]


def _differences(old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted({*old, *new}):
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif old != new:
        was, becomes = _shown(old), _shown(new)
        if old is None or new is None:
            yield path, "removed" if new is None else f"set to {becomes}" if becomes else "added"
        else:
            yield path, f"{was} -> {becomes}" if was and becomes else "changed"


def _shown(value: Any) -> str:
    """Return a short value as text. A long one is left out whole, as a part of a password could not be masked."""
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return "" if isinstance(value, dict) or len(text) > _LONGEST_VALUE or "\n" in text else text


def _history(taken: ProjectCopy) -> dict[tuple[str, int], Any]:
    """Return what tells the records apart. SQL keeps their times in whole seconds, and a file does not."""
    return {(it.feature_view_name, it.version_number): it.version_id for it in project_copy.history(taken)}
