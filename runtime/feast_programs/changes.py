"""What a release or a restore changes between two copies of a project, as a line for each object."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from feast_runtime.definitions import DUMMY, TITLES, plain
from feast_stores import project_copy
from feast_stores.project_copy import Extras, Key, ProjectCopy

_LONGEST_VALUE, _MOST_FIELDS = 60, 8
_TITLES = {**TITLES, "saved_datasets": "saved dataset", "validation_references": "validation reference"}


@dataclass(frozen=True)
class Change:
    key: Key
    before: Any
    after: Any
    """The entries. One is None if the object is created or deleted."""

    @property
    def title(self) -> str:
        return f"{_TITLES[self.key[0]]} {self.key[1]}"

    @property
    def fields(self) -> list[tuple[tuple[str, ...], str]]:
        """The path of each field that changes, and how it does."""
        found = list(_differences(plain(self.before), plain(self.after))) if self.before and self.after else []
        # Columns that come or go change the order too.
        return [it for it in found if it[0] != ("order",)] if any(it[0][0] == "features" for it in found) else found

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            return f"{'create' if self.before is None else 'delete'} {self.title}"
        fields = [f"{'.'.join(path)} {how}" for path, how in self.fields]
        more = [f"and {len(fields) - _MOST_FIELDS} more"] if len(fields) > _MOST_FIELDS else []
        return f"update {self.title}: {'; '.join([*fields[:_MOST_FIELDS], *more])}"


def between(before: ProjectCopy, after: ProjectCopy) -> list[Change]:
    old, new = (project_copy.entries(it, TITLES) for it in (before, after))
    keys = sorted({*old, *new} - {DUMMY}, key=lambda key: (list(TITLES).index(key[0]), key[1]))
    return [
        Change(key, old.get(key), new.get(key))
        for key in keys
        if key not in old or key not in new or plain(old[key]) != plain(new[key])
    ]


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


def to_restore(live: tuple[ProjectCopy, Extras], wanted: tuple[ProjectCopy, Extras]) -> Iterator[str]:
    """Yield a line for each thing that a restore changes. It names objects and fields, and never gives a value."""
    old, new = project_copy.entries(live[0]), project_copy.entries(wanted[0])
    for key in sorted({*old, *new} - {DUMMY}, key=lambda key: (project_copy.KINDS.index(key[0]), key[1])):
        title = f"{_TITLES[key[0]]} {key[1]}"
        if key not in old or key not in new:
            yield f"{'create' if key in new else 'delete'} {title}"
        elif old[key] != new[key]:
            yield f"update {title}: {', '.join(_restored_fields(Change(key, old[key], new[key])))}"
    if _history(live[0]) != _history(wanted[0]):
        yield "update the history of the views' versions"
    if live[1] != wanted[1]:
        yield "update the project's metadata"


def differ_in_marks_alone(live: ProjectCopy, wanted: ProjectCopy) -> bool:
    """Say whether the two have the same definitions, so that at most their marks and timestamps differ."""
    old, new = project_copy.entries(live), project_copy.entries(wanted)
    changed = (key for key in old.keys() - {DUMMY} if old[key] != new[key])
    return old.keys() == new.keys() and not any(Change(key, old[key], new[key]).fields for key in changed)


def _restored_fields(change: Change) -> list[str]:
    names = list(dict.fromkeys(path[0] for path, _how in change.fields))
    if _marks(change.before) != _marks(change.after):
        names.append("materialization marks")
    return names or ["timestamps"]


def _marks(entry: Any) -> list[Any]:
    return list(getattr(getattr(entry, "meta", None), "materialization_intervals", ()))


def _history(taken: ProjectCopy) -> dict[tuple[str, int], Any]:
    """Return what tells the records apart. SQL keeps their times in whole seconds, and a file does not."""
    return {(it.feature_view_name, it.version_number): it.version_id for it in project_copy.history(taken)}
