"""What a release or a restore changes between two copies of a project, and which changes a release refuses.

It refuses, before it writes, what would lose data, break clients or serve wrong values.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from feast_runtime import ALLOW_DELETION
from feast_runtime.definitions import DUMMY, TITLES, holds_data, is_asked_for, plain, taken_for_version_of
from feast_stores import ProgramError, project_copy, views
from feast_stores.project_copy import KINDS, VIEWS, Extras, ProjectCopy
from feast_stores.rows import traits_of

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


def removed_columns(found: Iterable[Change]) -> list[str]:
    removed: list[str] = []
    for change in (it for it in found if it.kind in VIEWS and it.is_update):
        kept = views.columns(change.after)
        removed += (f"{change.name}:{it}" for it in views.columns(change.before) if it not in kept)
    return removed


def needing_consent(found: Collection[Change], columns: Iterable[str]) -> list[tuple[str, str]]:
    """Return the name and the title of each thing that goes, and that holds data or that clients ask for."""
    deleted = (it for it in found if not it.after)
    going = (it for it in deleted if holds_data(it.kind, it.before) or is_asked_for(it.kind, it.before))
    return [*((it.name, it.title) for it in going), *((name, f"column {name}") for name in columns)]


def lacking_consent(setting: str, needed: Collection[str], allowed: Collection[str]) -> Iterator[str]:
    """Yield the setting as it has to be written, unless it names all that is needed already."""
    if not set(needed) <= set(allowed):
        yield f"{setting}: {json.dumps(list(needed), ensure_ascii=False)}"


def refuse_deletions(going: Collection[tuple[str, str]], allowed: Collection[str]) -> None:
    if refused := [it for it in going if it[0] not in allowed]:
        names = dict.fromkeys(f'"{name}"' if ":" in name else name for name, _title in refused)
        raise ProgramError(
            f"it would delete {', '.join(title for _name, title in refused)}, which the repository no longer has; "
            f"put that back, or name it in the annotation {ALLOW_DELETION}, "
            f"or add to spec.extensions.release.allowDeletion: [{', '.join(names)}]"
        )


def refuse_rebuilds(reasons: dict[str, str], allowed: Collection[str]) -> None:
    """Refuse to replace the rows of views. `reasons` says why each would need that."""
    if refused := [name for name in reasons if name not in allowed]:
        raise ProgramError(
            f"{'; '.join(f'view {name} {reasons[name]}' for name in refused)}. Add a view of another name, and move "
            "its clients to that. Or have all rows replaced, pushed ones too, with "
            f"spec.extensions.release.allowRebuild: [{', '.join(refused)}]"
        )


def refuse_breaks(found: Collection[Change], before: ProjectCopy) -> None:
    """Refuse what the old definitions could not stand beside. They are deleted only once the pods have rolled."""
    going = deleted_views(found)
    for change in found:
        kind, name = change.kind, change.name
        if kind in VIEWS and not change.before and name in going:
            raise ProgramError(
                f"{going[name].title} would become {change.title}; give the new one another name, or delete the old "
                "one in a release of its own"
            )
        changed = {path[0] for path, _how in change.fields}
        users = (it for it in going if name in views.views_in(before)[it].spec.entities)
        if kind == "entities" and changed & {"join_key", "value_type"} and (user := next(users, None)):
            raise ProgramError(
                f"{change.title} gets another key, which would break view {user} while it still serves; give the new "
                "entity another name"
            )
        if kind == "feature_services" and changed and len({_vector(change.before), _vector(change.after)} - {None}) > 1:
            raise ProgramError(
                f"{change.title} is precomputed, and its stored vectors would not fit its new columns; add a service "
                "of another name, or turn precompute_online off in a release of its own"
            )


def _vector(service: Any) -> tuple[tuple[str, str], ...] | None:
    """Return the columns of a precomputed service's vectors, or None if it has none."""
    if not getattr(service.spec, "precompute_online", False):
        return None
    parts = ((it.feature_view_name_alias or it.feature_view_name, it.feature_columns) for it in service.spec.features)
    return tuple((view, it.name) for view, columns in parts for it in columns)


def refuse_shared_tables(
    config: Any, before: ProjectCopy, after: ProjectCopy, deleted: Collection[str], others: Iterable[tuple[str, str]]
) -> None:
    """Refuse a view whose rows would be in another's table, or go with it. `others` are other projects' views."""
    traits, old = traits_of(config), views.views_in(before)

    def place(project: str, table: str) -> object:
        return f"{project}_{table}".encode()[: traits.longest_name] if traits.has_tables else (project, table)

    owners = {place(project, name): f"view {name} of the project {project}" for project, name in others}
    own = views.stored_in(after)
    # The views that were there before come first, so that a new one gets the blame.
    for name in sorted(own, key=lambda it: it not in old):
        table = views.table_of(own[name], config).name
        other = owners.setdefault(place(config.project, table), f"view {name}")
        is_new = name not in old or views.table_of(old[name], config).name != table
        if other != f"view {name}" and (is_new or name in deleted or other.removeprefix("view ") in deleted):
            cut = f", which cuts names at {traits.longest_name} bytes" if traits.longest_name else ""
            raise ProgramError(f"view {name} and {other} would share a table in the online store{cut}; rename it")


def refuse_lookalikes(config: Any, dropped: Collection[str], staying: Iterable[str]) -> None:
    """Refuse to have Feast drop the table of `x` while `x_v2` stays. In some stores it takes that for a version."""
    for name in () if traits_of(config).is_reachable else sorted(staying):
        if (other := taken_for_version_of(name)) in dropped:
            raise ProgramError(
                f"removing the rows of view {other} could also drop the table of view {name}, which Feast takes for "
                "a version of it; move the clients to a view whose name does not end in _v and a number"
            )


def refuse_trimmed_marks(config: Any, start: str | None) -> None:
    """Refuse to take the first mark for the start of a view's data. From Feast 0.69 on, a registry can drop marks."""
    mode = getattr(config.registry, "materialization_intervals_retention_mode", "")
    if mode in ("max_count", "max_age_days") and not start:
        raise ProgramError(
            f"with the retention mode {mode}, the registry forgets how far back a view was materialized; set "
            "spec.extensions.release.materializeFrom"
        )


def idle_consents(setting: str, named: Iterable[str], used: Collection[str]) -> Iterator[str]:
    if idle := [name for name in named if name not in used]:
        yield f"{setting} names {', '.join(idle)} with no need; remove that, or a later mistake would pass"
