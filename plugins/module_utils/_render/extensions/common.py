"""Finding things in a store's rendered objects. Steps change these objects in place: they are fresh copies."""

from __future__ import annotations

from collections.abc import Iterator

from ..._data import Object, dig
from ..._labels import is_reserved


def named(objects: list[Object], kind: str, name: str) -> Object | None:
    return next((item for item in objects if (item["kind"], item["metadata"]["name"]) == (kind, name)), None)


def pod_templates(objects: list[Object]) -> Iterator[Object]:
    for item in objects:
        if template := dig(item, "spec", "template") or dig(item, "spec", "jobTemplate", "spec", "template"):
            yield template


def add_metadata(item: Object, section: str, entries: dict[str, str]) -> None:
    """Add labels or annotations to an object. What the object has already wins, and keys of ours are never added."""
    if allowed := {key: value for key, value in entries.items() if not is_reserved(key)}:
        metadata = item.setdefault("metadata", {})
        metadata[section] = allowed | metadata.get(section, {})
