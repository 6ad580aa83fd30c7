"""What a restore changes in the registry, and the refill of the online store that follows it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from feast import FeatureStore
from feast.repo_config import load_repo_config

from . import changes, filling, redis_store, snapshot
from .registries import open_registry
from .report import failing_as
from .snapshot import DEFINITIONS, DUMMY, Extras, Snapshot

_TITLES = {**DEFINITIONS, "saved_datasets": "saved dataset", "validation_references": "validation reference"}


def differences(live: tuple[Snapshot, Extras], wanted: tuple[Snapshot, Extras]) -> Iterator[str]:
    """Yield a line for each thing that differs. It names objects and fields, and never gives a value."""
    old, new = snapshot.entries(live[0]), snapshot.entries(wanted[0])
    for key in sorted({*old, *new} - {DUMMY}, key=lambda key: (snapshot.KINDS.index(key[0]), key[1])):
        title = f"{_TITLES[key[0]]} {key[1]}"
        if key not in old or key not in new:
            yield f"{'create' if key in new else 'delete'} {title}"
        elif old[key] != new[key]:
            yield f"update {title}: {', '.join(_fields(changes.Change(key, old[key], new[key])))}"
    if _history(live[0]) != _history(wanted[0]):
        yield "update the history of the views' versions"
    if live[1] != wanted[1]:
        yield "update the project's metadata"


def differ_in_marks_alone(live: Snapshot, wanted: Snapshot) -> bool:
    """Say whether the two have the same definitions, so that at most their marks and timestamps differ."""
    old, new = snapshot.entries(live), snapshot.entries(wanted)
    changed = (key for key in old.keys() - {DUMMY} if old[key] != new[key])
    return old.keys() == new.keys() and not any(changes.Change(key, old[key], new[key]).fields for key in changed)


def refill(start: str) -> int:
    """Create the online tables, materialize every view from `start` on, and return how many there were."""
    redis_store.install()
    with failing_as("the online tables cannot be created"):
        config = load_repo_config(Path.cwd(), Path("feature_store.yaml"))
        restored, store = open_registry(config).read(), FeatureStore(config=config)
        views = [it for it in store.registry.list_all_feature_views(store.project) if _has_table(it)]
        # `feast apply` would not do: with SQLite it goes by the registry's own list of tables.
        store._get_provider().update_infra(store.project, [], views, [], store.list_entities(), partial=True)
    fills = filling.needed(snapshot.new(), restored, start, has_moved=True)
    list(filling.fill(store, fills))
    return len(fills)


def _has_table(view: Any) -> bool:
    return bool(getattr(view, "write_to_online_store", getattr(view, "online", False)))


def _fields(change: changes.Change) -> list[str]:
    names = list(dict.fromkeys(path[0] for path, _how in change.fields))
    if _marks(change.before) != _marks(change.after):
        names.append("materialization marks")
    return names or ["timestamps"]


def _marks(entry: Any) -> list[Any]:
    return list(getattr(getattr(entry, "meta", None), "materialization_intervals", ()))


def _history(taken: Snapshot) -> dict[tuple[str, int], Any]:
    """Return what tells the records apart. SQL keeps their times in whole seconds, and a file does not."""
    return {(it.feature_view_name, it.version_number): it.version_id for it in snapshot.history(taken)}
