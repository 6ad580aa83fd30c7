"""A copy of a project: all that a registry holds of one project, as a `feast.core.Registry` message.

Messages are copied and never turned into Python objects, so a copy needs none of the repository's code.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from feast.protos.feast.core.Registry_pb2 import Registry

from feast_runtime.definitions import DUMMY, TITLES, spec_of
from feast_runtime.materializing import settle

ProjectCopy = Any
Key = tuple[str, str]
"""The kind of an entry, and its name."""

KINDS = [kind for kind in (*TITLES, "saved_datasets", "validation_references") if hasattr(Registry(), kind)]
"""All the kinds that this version of Feast has. Each is a list of the message, and a SQL table."""

VIEWS = [kind for kind in KINDS if kind.endswith("views")]
_PROTECTED = "feast.dev/protected-project"


@dataclass
class Extras:
    """What a registry holds of a project beside its copy. A release leaves it alone, and a backup has it."""

    metadata: dict[str, str] = field(default_factory=dict)
    """The project's UUID, and whatever else was noted of the project."""
    user_metadata: dict[str, dict[str, str]] = field(default_factory=dict)
    """In base64, by the kind and the name of a view. Only SQL has a place for it."""


def new(**fields: Any) -> ProjectCopy:
    return Registry(registry_schema_version="1", **fields)


def entries(project: ProjectCopy, kinds: Collection[str] = KINDS) -> dict[Key, Any]:
    return {(kind, spec_of(it).name): it for kind in KINDS if kind in kinds for it in getattr(project, kind)}


def history(project: ProjectCopy) -> Any:
    """Return the earlier versions of the views. Feast keeps them from 0.62 on."""
    return project.feature_view_version_history.records if hasattr(project, "feature_view_version_history") else []


def assemble(found: dict[Key, Any], records: Iterable[Any]) -> ProjectCopy:
    """Make a copy with those entries, with the history of the views among them."""
    project = new()
    for (kind, _name), entry in found.items():
        getattr(project, kind).append(entry)
    views = {name for kind, name in found if kind in VIEWS}
    history(project).extend(record for record in records if record.feature_view_name in views)
    return project


def without(project: ProjectCopy, keys: Collection[Key]) -> ProjectCopy:
    return assemble({key: it for key, it in entries(project).items() if key not in keys}, history(project))


def at_rest(project: ProjectCopy) -> ProjectCopy:
    """Return the copy with no view marked as being materialized. Feast serves no such view."""
    return settle(deepcopy(project))


def is_empty(project: ProjectCopy) -> bool:
    """Say whether it holds only what Feast writes as it opens a new registry."""
    return all(key == DUMMY or key[0] == "projects" for key in entries(project))


def keep_protection(wanted: ProjectCopy, live: ProjectCopy) -> None:
    """Give `wanted` the tag by which the registry server has protected the live project."""
    for project, known in zip(wanted.projects, live.projects, strict=False):
        if _PROTECTED in known.spec.tags:
            project.spec.tags[_PROTECTED] = known.spec.tags[_PROTECTED]
