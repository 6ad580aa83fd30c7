"""The annotations that steer a run, from a store's manifest and from its live owner.

They guard a store and its data. So one that is mistyped, or at odds with another, is never just passed over.
"""

from __future__ import annotations

from collections.abc import Iterator

from ..._data import Object, dig
from ..._errors import Problem, SpecError
from ..._labels import FLEET
from ..._live.managed_fields import applied_by, owns_annotation
from ..._live.metadata import annotation
from ..._spec.embedded import likely_key
from ..._spec.manifest import Manifest
from ..._spec.store import ALLOW_DELETION, DELETE_DATA, EPHEMERAL, PAUSED, PROTECTED, RETRY, UPGRADE, Identity

_PREFIX = "feast.dev/"
_STEERING = (PAUSED, DELETE_DATA, PROTECTED, RETRY, UPGRADE, ALLOW_DELETION, EPHEMERAL)
_NO = ("false", "no", "off", "0", "")


def is_paused(manifest: Manifest, live: Object | None, *, removing: bool) -> bool:
    """Say whether the store is paused, and fail if someone seems to have meant it to be."""
    values = _values(PAUSED, manifest, live, with_earlier=removing and not manifest.has_spec)
    if "true" in values:
        return True
    problems = [_unclear(PAUSED)] if any(value.strip().lower() not in _NO for value in values) else []
    if removing:
        problems += (problem for key, problem in _misplaced(manifest, live) if key == PAUSED)
    if problems:
        raise SpecError(problems)
    return False


def is_owner_paused(identity: Identity, live: Object | None, *, removing: bool = True) -> bool:
    """Do as `is_paused`, for work that has no manifest."""
    return is_paused(Manifest(identity, ""), live, removing=removing)


def deletes_data(manifest: Manifest, live: Object | None, *, option: bool) -> tuple[bool, str | None]:
    """Say whether a removal deletes the store's claims. If the signs disagree it does not, and a warning says why."""
    values = _values(DELETE_DATA, manifest, live, with_earlier=True)
    if any(value != "true" for value in values):
        is_asked = option or any(value.strip().lower() not in _NO for value in values)
        reason = f'the annotation {DELETE_DATA} is set to something other than "true"'
        return (
            False,
            f"{reason}; to delete them, run absent with delete_data and no such annotation" if is_asked else None,
        )
    if values and not option and manifest.has_spec and not _values(DELETE_DATA, manifest, live, with_earlier=False):
        return False, f"the manifest no longer has the annotation {DELETE_DATA}; to delete them, set delete_data"
    return option or bool(values), None


def requests(key: str, manifest: Manifest, live: Object | None) -> list[str]:
    """Return the values of an annotation that asks for something each time it gets a new one."""
    return _values(key, manifest, live, with_earlier=True)


def doubts(manifest: Manifest, live: Object | None) -> Iterator[Problem]:
    """Yield a warning for each of these annotations that will not do what its author seems to have meant."""
    yield from (problem for _key, problem in _misplaced(manifest, live))
    if FLEET in manifest.labels:
        yield Problem(("metadata", "labels", FLEET), "has no effect in a manifest; remove it, and set the option fleet")
    for key in (DELETE_DATA, PROTECTED, EPHEMERAL):
        values = _values(key, manifest, live, with_earlier=False)
        if any(value != "true" and value.strip().lower() not in _NO for value in values):
            yield _unclear(key)


def _values(key: str, manifest: Manifest, live: Object | None, *, with_earlier: bool) -> list[str]:
    """Return the annotation's values. What an earlier manifest put on the record counts only `with_earlier`."""
    is_earlier = live is not None and owns_annotation(applied_by(live), key)
    found = (manifest.annotations.get(key), annotation(live, key) if with_earlier or not is_earlier else None)
    return [value for value in found if value is not None]


def _unclear(key: str) -> Problem:
    return Problem(("metadata", "annotations", key), 'is neither "true" nor "false"; write one of those, in quotes')


def _misplaced(manifest: Manifest, live: Object | None) -> Iterator[tuple[str, Problem]]:
    """Yield each of these annotations that was given as a label or misspelt, with its problem."""
    labels = {*manifest.labels, *(dig(live, "metadata", "labels") or ())}
    for key in sorted(labels.intersection(_STEERING)):
        yield key, Problem(("metadata", "labels", key), "has no effect as a label; make it an annotation")
    known = [key.removeprefix(_PREFIX) for key in _STEERING]
    for key in sorted({*manifest.annotations, *(dig(live, "metadata", "annotations") or ())}.difference(_STEERING)):
        if key.startswith(_PREFIX) and (likely := likely_key(key.removeprefix(_PREFIX), known)):
            meant = _PREFIX + likely
            yield meant, Problem(("metadata", "annotations", key), f"is unknown; did you mean {meant}?")
