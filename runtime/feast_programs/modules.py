"""Which of the repository's modules a release changes. A function can give other values with the same definition."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from feast_stores import module_digests
from feast_stores.registries import read_json, write_json

_ASIDE = "modules"
_MOST_NAMED = 50


def changed(registry: Any) -> Iterator[str]:
    """Yield a note that names the modules which differ from those of the last release."""
    if (known := read_json(registry, _ASIDE).get("now")) is None:
        return
    found = module_digests()
    if names := sorted(name for name in {*known, *found} if known.get(name) != found.get(name)):
        more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        yield f"changed modules: {', '.join(names[:_MOST_NAMED])}{more}"


def note_release(registry: Any, attempt: str) -> None:
    if (kept := read_json(registry, _ASIDE)).get("attempt") != attempt:
        write_json(registry, _ASIDE, {"attempt": attempt, "before": kept.get("now"), "now": module_digests()})


def note_undoing(registry: Any, attempt: str) -> None:
    if (kept := read_json(registry, _ASIDE)).get("attempt") == attempt:
        write_json(registry, _ASIDE, {"now": kept["before"]})
