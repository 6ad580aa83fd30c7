"""Finds a fleet's stores in the cluster, by their records, and those of them that the input lacks."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from .._cluster.client import Client, concurrently
from .._cluster.errors import if_allowed
from .._data import Object
from .._errors import SpecError
from .._kinds import Ref
from .._labels import FLEET
from .._live.metadata import is_being_deleted
from .._live.owners import RECORDS, Record, identity_of, record_ref
from .._live.ownership import is_ours
from .._reconcile.planning.switches import is_paused
from .._reconcile.settings import Settings
from .._reconcile.steps import Frozen
from .._spec.manifest import Input, Manifest
from .._spec.store import PAUSED, Identity

_MOST_NAMED = 5


class Fleet(Frozen):
    """The fleet that the input's stores form, and what pruning it has to go on."""

    name: str
    namespace: str | None
    """The namespace that the run is confined to, if any."""
    prune: bool
    missing: tuple[Identity, ...]
    """The fleet's stores that the input does not have."""
    staying: int
    """How many of the fleet's stores the input has. Those that join in this run say nothing of whether it is whole."""
    unread: tuple[str, ...]
    """The first few parts of the input that were passed over, and may have been stores."""


def plan_fleet(client: Client, settings: Settings, given: Input, *, prune: bool) -> tuple[Fleet | None, list[Object]]:
    """Return the run's fleet, if any, and the records of its missing stores that may stay. Warnings go to `given`."""
    if not settings.fleet or settings.absent:
        return None, []
    present = {manifest.id for manifest in given.manifests if manifest.well_named}
    members = find_members(client, settings.fleet, settings.namespace, {it.namespace for it in present})
    if members.is_partial and prune:
        given.warnings.append(
            f'fleet "{settings.fleet}": only the namespaces of the input were searched for stores to prune; '
            "to search them all, grant the right to list ConfigMaps in the whole cluster, or else set namespace"
        )
    missing = sorted(members.records.keys() - present, key=str)
    fleet = Fleet(
        name=settings.fleet,
        namespace=settings.namespace,
        prune=prune,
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


@dataclass(frozen=True)
class Members:
    """The records of a fleet's stores."""

    records: dict[Identity, Object]
    is_partial: bool
    """Whether other namespaces may hold more, as we may not search the whole cluster."""


def find_members(client: Client, fleet: str, namespace: str | None, homes: Collection[str]) -> Members:
    """Search the run's namespace, or else the cluster. If that is forbidden, search the namespaces in `homes`."""

    def listed(place: str) -> list[Object]:
        return client.list("ConfigMap", place, f"{RECORDS},{FLEET}={fleet}")

    def if_visible(place: str) -> list[Object]:
        return if_allowed(lambda: listed(place), list[Object]())

    found = listed(namespace) if namespace else if_allowed(lambda: listed(""), None)
    items = [item for page in concurrently(if_visible, sorted(homes)) for item in page] if found is None else found
    return Members({identity_of(it): it for it in items if _is_member(it, fleet)}, is_partial=found is None)


def _is_member(live: Object, fleet: str) -> bool:
    """Say whether a labelled ConfigMap is a record that a run of the fleet has marked. People and tools copy labels."""
    record = Record.of(identity_of(live), live)
    is_record = Ref.of(live) == record_ref(record.id) and is_ours(live, record)
    return is_record and record.fleet == fleet and not is_being_deleted(live)
