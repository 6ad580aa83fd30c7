"""Finds the stores that a fleet has and its input lacks. What becomes of them is decided once the others have run."""

from __future__ import annotations

from ..._cluster.client import Client
from ..._data import Object
from ..._observe.fleets import find_members
from ..._spec.manifest import Input
from ..plan import Fleet
from ..settings import Settings

_MOST_NAMED = 5


def plan_fleet(client: Client, settings: Settings, given: Input) -> tuple[Fleet | None, list[Object]]:
    """Return the run's fleet, if it has one, and the records of its missing stores. Warnings are added to `given`."""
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
        unread=(*given.unread[:_MOST_NAMED], *["..."] * (len(given.unread) > _MOST_NAMED)),
    )
    return fleet, [members.records[identity] for identity in missing]
