"""What a restore does in the online store. It keeps the promises of a release, and shares its notes."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

from feast import FeatureStore
from feast.repo_config import load_repo_config

from feast_materialize.books import Books
from feast_stores import ProgramError, views
from feast_stores.project_copy import ProjectCopy
from feast_stores.registries import open_registry

from . import failing_as, filling
from .fill_notes import Note, read_notes, write_notes
from .filling import Fill, Filler

_MOST_NAMED = 10


def stale_views(config: Any, notes: dict[str, Note], live: ProjectCopy, wanted: ProjectCopy) -> list[str]:
    """Name the wanted views whose stored rows follow a definition that gives other values."""
    known = _shapes(config, live)
    return [
        name
        for name, entry in views.views_in(wanted).items()
        if views.has_table(entry)
        for table in [views.table_of(entry, config).name]
        if any(it and views.stale_fields(it, views.shape_of(entry)) for it in (known.get(table), notes[table].shape))
    ]


def note_shapes(config: Any, registry: Any, live: ProjectCopy, wanted: ProjectCopy) -> None:
    """Note what the stored rows follow, where the restored registry will no longer tell."""
    notes, staying = read_notes(registry), _shapes(config, wanted)
    going = {table: it for table, it in _shapes(config, live).items() if it != staying.get(table)}
    for table, shape in going.items():
        notes[table].shape = notes[table].shape or shape
    if going:
        write_notes(registry, notes)


def refill(start: str, stale: Collection[str]) -> int:
    """Create the online tables, materialize every view from `start` on, and return how many there were.

    The rows of the `stale` views are replaced. A view that fails does not stop the others.
    """
    with failing_as("the online tables cannot be created"):
        config = load_repo_config(Path.cwd(), Path("feature_store.yaml"))
        registry, store = open_registry(config), FeatureStore(config=config)
        restored, filler, notes = registry.read(), Filler(store, Books(registry, "restore")), read_notes(registry)
        filler.loader.books.reserve(())
        entries, has_notes = views.views_in(restored), bool(notes)
        stored = [filler.view(name) for name, it in entries.items() if views.has_table(it)]
        # `feast apply` would not do: with SQLite it goes by the registry's own list of tables.
        store._get_provider().update_infra(store.project, [], stored, [], store.list_entities(), partial=True)
    due, errors = {name: it for name, it in entries.items() if views.is_materialized(it) or name in stale}, []
    for name, entry in due.items():
        note = notes[views.table_of(entry, config).name]
        fill = Fill.of(entry, start, [note.shape] if note.shape else (), whole=name in stale)
        try:
            with failing_as(f"view {name} could not be filled"):
                if name in stale:
                    filler.rebuild(fill, note)
                elif filler.keeps_pushed or not filler.holds(fill, note):
                    filler.fill(fill, note)
            note.shape, note.is_unreleased = views.shape_of(entry), False
        except ProgramError as error:
            errors.append(str(error).partition("\n")[0])
    if has_notes:
        with failing_as("the registry cannot be written"):
            write_notes(registry, notes)
    filler.loader.finish()
    filler.precompute(filling.precomputed(restored, entries))
    if errors:
        raise ProgramError(
            "; ".join([f"{len(due) - len(errors)} of {len(due)} views were filled", *errors[:_MOST_NAMED]])
        )
    return len(due)


def _shapes(config: Any, project: ProjectCopy) -> dict[str, views.Shape]:
    entries = filter(views.has_table, views.views_in(project).values())
    return {views.table_of(it, config).name: views.shape_of(it) for it in entries}
