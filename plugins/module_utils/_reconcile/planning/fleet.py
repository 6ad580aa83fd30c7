"""Finds the stores that a fleet has and its input lacks. What becomes of them is decided once the others have run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..._cluster.client import Client
from ..._data import Object
from ..._errors import SpecError
from ..._observe.fleets import find_members
from ..._spec.manifest import Input, Manifest
from ..._spec.store import PAUSED, Identity
from ..plan import Fleet
from ..settings import Settings
from .switches import is_paused

_MOST_NAMED = 5


def plan_fleet(client: Client, settings: Settings, given: Input) -> tuple[Fleet | None, list[Object]]:
    """Return the run's fleet, if any, and the records of its missing stores that may stay. Warnings go to `given`."""
    if not settings.fleet or settings.absent:
        return None, []
    present = {manifest.id for manifest in given.manifests if manifest.well_named}
    members = find_members(client, settings.fleet, settings.namespace, {it.namespace for it in present})
    if members.is_partial and settings.prune:
        given.warnings.append(
            f'fleet "{settings.fleet}": only the namespaces of the input were searched for stores to prune; '
            "to search them all, grant the right to list ConfigMaps in the whole cluster, or else set namespace"
        )
    missing = sorted(members.records.keys() - present, key=str)
    fleet = Fleet(
        name=settings.fleet,
        namespace=settings.namespace,
        prune=settings.prune,
        missing=tuple(missing),
        staying=len(members.records) - len(missing),
        unread=(*given.unread[:_MOST_NAMED], *["..."] * (len(given.unread) > _MOST_NAMED)),
    )
    records = {identity: members.records[identity] for identity in missing}
    is_pruned = fleet.prune and not fleet.unread and not is_too_many(len(missing), fleet.staying)
    return fleet, [records[store] for store in (dict(paused(records)) if is_pruned else missing)]


def is_too_many(going: int, staying: int) -> bool:
    """Say whether so many stores may not be pruned. A single one may, or a fleet of one could never rename it."""
    return going > max(staying, 1)


def paused(records: Mapping[Identity, Object]) -> Iterator[tuple[Identity, str]]:
    """Yield each store that a pause on its record keeps from being pruned, with the reason in words."""
    for store, record in records.items():
        try:
            if is_paused(Manifest(store, ""), record, removing=True):
                yield store, f'the annotation {PAUSED}: "true" pauses it; take that off its record to let it go'
        except SpecError as error:
            yield store, f"it seems to be meant to be paused: on its record, {error}"
