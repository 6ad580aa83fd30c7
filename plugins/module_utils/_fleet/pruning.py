"""Finds the stores that a fleet has and its input lacks. Removes them once its own are Ready, or says why they stay."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from pydantic import BaseModel

from .._cluster.client import Client, concurrently
from .._cluster.errors import if_allowed
from .._data import Object, dig
from .._errors import FeastOpsError, SpecError, contained
from .._kinds import WRITING_STAGES, Ref
from .._labels import FLEET
from .._live.metadata import is_being_deleted
from .._live.owners import RECORDS, SPARED_KEY, Record, identity_of, is_ours, record_ref
from .._live.status import STALLED, Published, Status
from .._observe.stores import list_stores
from .._reconcile.applying.stages import run_stage
from .._reconcile.plan import Leave, Remove, Settings
from .._reconcile.planning.planner import make_plan
from .._reconcile.planning.switches import is_owner_paused
from .._reconcile.progress import Pass
from .._reconcile.reporting.status import store_spared_mark
from .._reconcile.steps import Frozen, Step
from .._release.pinning import Pinner
from .._spec.manifest import Input, Manifest
from .._spec.store import PAUSED, Identity
from .waves import listed

_MOST_NAMED = 5
_WHOLE_OR_BY_NAME = "give all of it, or remove these stores by name, with state: absent"
_WAS_SPARED = f"an earlier input lacked too many stores to be this whole fleet; {_WHOLE_OR_BY_NAME}"
_OF_OTHER_CONTEXTS = (
    "will not be pruned: the input leaves namespaces to the context, so another context may have made them; "
    "set namespace, or name it in each manifest"
)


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
    spared: tuple[tuple[Identity, str], ...] = ()
    """The missing stores that are too many to go, in this run or in an earlier one, each with the reason."""
    marks: tuple[tuple[Identity, str, bool], ...] = ()
    """The records whose mark of that is yet to be changed: each store, its record's UID, and whether it is spared."""


def plan_fleet(client: Client, settings: Settings, given: Input, *, prune: bool) -> tuple[Fleet | None, list[Object]]:
    """Return the run's fleet, if any, and the records of its missing stores that may stay. Warnings go to `given`."""
    if not settings.fleet or settings.absent:
        return None, []
    present = {manifest.id for manifest in given.manifests if manifest.well_named}
    members, is_partial = _members(client, settings.fleet, settings.namespace, present)
    if is_partial and prune:
        given.warnings.append(
            f'fleet "{settings.fleet}": only the namespaces of the input were searched for stores to prune; '
            "to search them all, grant the right to list ConfigMaps in the whole cluster, or else set namespace"
        )
    if copies := _of_other_contexts(members.keys(), present, given.placed_by_context):
        for store in copies:
            del members[store]
        given.warnings += [f'fleet "{settings.fleet}": {listed(copies)} {_OF_OTHER_CONTEXTS}'] if prune else []
    missing = sorted(members.keys() - present, key=str)
    records = {identity: members[identity] for identity in missing}
    staying, on_hold = len(members) - len(missing), dict(paused(records))
    marked = {store for store, record in members.items() if dig(record, "data", SPARED_KEY)}
    going = [store for store in missing if store not in marked and store not in on_hold]
    # Stores that join now would count as staying in the next run, and so outnumber those that the input lacks.
    # If none does, it can wait until the end whether a hub has users, and stays for them.
    is_joined = not present <= members.keys()
    hubs = 0 if is_joined else sum(_serves_registry(records[store]) for store in going)
    is_doubtful = is_too_many(len(going) - hubs, staying + len(on_hold) + hubs) and (prune or is_joined)
    spared = dict.fromkeys(going if is_doubtful else (), _too_many(len(going), staying + len(on_hold)))
    spared |= {store: _WAS_SPARED for store in missing if store in marked}
    changing = sorted(spared.keys() ^ marked, key=str)
    fleet = Fleet(
        name=settings.fleet,
        namespace=settings.namespace,
        prune=prune,
        missing=tuple(missing),
        staying=staying,
        unread=(*given.unread[:_MOST_NAMED], *["..."] * (len(given.unread) > _MOST_NAMED)),
        spared=tuple(spared.items()),
        marks=tuple((it, members[it]["metadata"]["uid"], it in spared) for it in changing),
    )
    is_pruned = fleet.prune and not fleet.unread
    return fleet, [records[it] for it in missing if not is_pruned or it in on_hold or it in spared]


def _of_other_contexts(members: Set[Identity], present: Set[Identity], by_context: Set[Identity]) -> list[Identity]:
    """Return the missing stores that the same input may have made under a context with another namespace."""
    if not by_context:
        return []
    missing, names = members - present, {store.name for store in by_context}
    with_namesakes = {store.namespace for store in missing if store.name in names}
    own = {store.namespace for store in present} - with_namesakes
    return sorted((store for store in missing if store.namespace not in own), key=str)


def store_marks(fleet: Fleet, client: Client) -> Fleet:
    """Write the marks, and return the fleet with none left to write. This comes before any store joins it."""
    concurrently(lambda it: store_spared_mark(client, record_ref(it[0]), it[1], is_spared=it[2]), fleet.marks)
    return fleet.but(marks=())


def is_too_many(going: int, staying: int) -> bool:
    """Say whether so many stores may not be pruned. A single one may, or a fleet of one could never rename it."""
    return going > max(staying, 1)


def _too_many(going: int, staying: int) -> str:
    return (
        f"more stores would go ({going}) than stay ({staying}), so the input is probably not this whole fleet; "
        f"{_WHOLE_OR_BY_NAME}"
    )


def paused(records: Mapping[Identity, Object]) -> Iterator[tuple[Identity, str]]:
    """Yield each store that a pause on its record keeps from being pruned, with the reason in words."""
    for store, record in records.items():
        try:
            if is_owner_paused(store, record):
                yield store, f'the annotation {PAUSED}: "true" pauses it; take that off its record to let it go'
        except SpecError as error:
            yield store, f"it seems to be meant to be paused: on its record, {error}"


def _members(
    client: Client, fleet: str, namespace: str | None, stores: Iterable[Identity]
) -> tuple[dict[Identity, Object], bool]:
    """Return the records of a fleet's stores, and whether there may be more.

    It searches the run's namespace, or else the cluster. If that is forbidden, it searches the namespaces of `stores`.
    """

    def search(place: str) -> list[Object]:
        return client.list("ConfigMap", place, f"{RECORDS},{FLEET}={fleet}")

    found = search(namespace) if namespace else if_allowed(lambda: search(""), None)
    homes = sorted({store.namespace for store in stores}) if found is None else []
    pages = concurrently(lambda place: if_allowed(lambda: search(place), list[Object]()), homes)
    return {identity_of(it): it for it in itertools.chain(found or (), *pages) if _is_member(it, fleet)}, found is None


def _is_member(live: Object, fleet: str) -> bool:
    """Say whether a labelled ConfigMap is a record that a run of the fleet has marked. People and tools copy labels."""
    record = Record.of(identity_of(live), live)
    is_record = Ref.of(live) == record_ref(record.id) and is_ours(live, record)
    return is_record and record.fleet == fleet and not is_being_deleted(live)


Probe = Callable[[Client, Sequence[Identity]], str]
"""Says why one of those stores does not serve, if one does not."""

_HAS_FAILED = "nothing is pruned once a store has failed; mend that, and run again"


class Pruning(BaseModel):
    """What has become of the stores that a fleet has and its input lacks."""

    pruned: list[Identity] = []
    kept: list[tuple[Identity, str]] = []
    """With the reason for each."""
    error: str = ""
    """Why it could not be told which stores may go."""


def prune(
    fleet: Fleet, current: Pass, client: Client, settings: Settings, probe: Probe | None
) -> tuple[Pruning, list[Step]]:
    """Remove those of the fleet's missing stores that may go, and add them to the pass, for its result."""
    if not fleet.missing:
        return Pruning(), []
    try:
        with contained():
            if reason := _reason_to_keep_all(fleet, current, client, probe):
                return Pruning(kept=[(store, reason) for store in fleet.missing]), []
            return _prune(fleet, current, client, settings)
    except FeastOpsError as error:
        kept = [(store, "the cluster could not be read; run again") for store in fleet.missing]
        return Pruning(kept=kept, error=f'fleet "{fleet.name}": nothing was pruned: {error}'), []


def _reason_to_keep_all(fleet: Fleet, current: Pass, client: Client, probe: Probe | None) -> str | None:
    statuses = {store.id: progress.status for store, progress in current.stores if progress.status}
    if not fleet.prune:
        return "prune is not set; set it to remove what the input no longer has"
    if fleet.unread:
        return (
            f"a part of the input was not read, and may have been a store ({'; '.join(fleet.unread)}); "
            "mend that or move it away, or give src a pattern that leaves it out"
        )
    if any(it.has_failed for it in current.progress.stores) or any(it.holds(STALLED) for it in statuses.values()):
        return _HAS_FAILED
    if any(it.queued or (store.goes_ahead and not it.is_complete(store)) for store, it in current.stores):
        return "some stores still have changes to make; run again to finish those"
    left = [store for store in current.plan.stores if isinstance(store.intent, Leave)]
    if unready := next((store.id for store in left if store.owner.status.phase != "Ready"), None):
        return f"nothing is pruned until every store is Ready, and {unready} is paused before that; take the pause off"
    if current.plan.check_mode:  # It takes it that every rollout ends.
        return None
    if pending := next((store for store, status in statuses.items() if status.phase != "Ready"), None):
        return f"nothing is pruned until every store is Ready, and {pending} is not; run again, or with wait"
    staying = [*statuses, *(store.id for store in left)]
    failure = probe(client, staying) if probe and staying else ""
    return failure and f"nothing is pruned while a store does not serve: {failure}"


def _prune(fleet: Fleet, current: Pass, client: Client, settings: Settings) -> tuple[Pruning, list[Step]]:
    # The waves may have taken long. A store can have been paused or handed over since the plan.
    members, _is_partial = _members(client, fleet.name, fleet.namespace, fleet.missing)
    records = {store: members[store] for store in fleet.missing if store in members}
    hubs = {store for store, record in records.items() if _serves_registry(record)}
    users = _users(current, client) if hubs else []
    kept = spared(records, users, fleet.staying, fleet.spared)
    if not settings.check_mode:
        # Those that stay only because too few others do.
        late = kept.keys() - spared(records, users, len(records), fleet.spared).keys()
        store_marks(fleet.but(marks=tuple((it, records[it]["metadata"]["uid"], True) for it in late)), client)
    if not (going := [store for store in records if store not in kept]):
        return Pruning(kept=list(kept.items())), []
    removal, steps = _remove(going, hubs, client, replace(settings, absent=True, keep_data=True))
    current.add(removal)
    pruned = [store.id for store, progress in removal.stores if progress.is_complete(store) and not progress.error]
    kept |= {store: _HAS_FAILED for store in going if store not in pruned}
    return Pruning(pruned=pruned, kept=list(kept.items())), steps


@dataclass(frozen=True)
class User:
    """A store, with a spec that it runs or is about to. That spec may use another store's registry."""

    id: Identity
    published: Published

    def uses(self, hub: Identity) -> bool:
        """Say whether it names the hub in `feastRef`, or has the hub's Service as its registry's hostname."""
        service, *domain = (self.published.registry_hostname or "").partition(":")[0].split(".")
        is_at_address = (service, next(iter(domain), self.id.namespace)) == (hub.child("registry"), hub.namespace)
        return self.id != hub and (is_at_address or self.published.registry_owner == hub)


def _users(current: Pass, client: Client) -> list[User] | None:
    """Return every store in the cluster, or None if we may not see them all."""
    if (owners := if_allowed(lambda: list_stores(client), None)) is None:
        return None
    deployed = {store.id: store.deploy.published for store in current.plan.stores if store.deploy}
    return [User(*it) for it in ({identity_of(owner): Status.of(owner) for owner in owners} | deployed).items()]


def spared(
    records: Mapping[Identity, Object],
    users: Iterable[User] | None,
    in_input: int,
    marked: Iterable[tuple[Identity, str]] = (),
) -> dict[Identity, str]:
    """Return the missing stores that stay, each with the reason.

    `users` are all the stores in the cluster, or None if we may not see them all.
    `in_input` counts the fleet's stores that the input has. `marked` are those that a refusal has spared, and why.
    """
    refused = {store: reason for store, reason in marked if store in records}
    kept = refused | dict(paused(records))
    staying = [user for user in users or () if user.id not in records or user.id in kept]
    for hub in (it for it in records if it not in kept and _serves_registry(records[it])):
        if users is None:
            kept[hub] = (
                "stores in namespaces that we may not list could use its registry; "
                "if none does, remove it by name, with state: absent"
            )
        elif user := next((it.id for it in staying if it.uses(hub)), None):
            kept[hub] = f"FeatureStore {user} uses its registry; point that elsewhere, or remove it too"
    going = [store for store in records if store not in kept]
    if is_too_many(len(going), stay := in_input + len(kept) - len(refused)):
        kept |= dict.fromkeys(going, _too_many(len(going), stay))
    return kept


def _serves_registry(record: Object) -> bool:
    """Say whether other stores could be using the store's registry. If its status does not tell, they could."""
    status = Status.of(record)
    return not status.applied or (status.local_registry is not None and bool(status.registry_hostname))


def _remove(
    stores: list[Identity], hubs: Collection[Identity], client: Client, settings: Settings
) -> tuple[Pass, list[Step]]:
    """Remove the stores as `state: absent` does, but never their claims. Hubs go last, and only if all else went."""
    given = Input([Manifest(store, "no longer in the input") for store in stores])
    removal, steps = Pass(make_plan(client, settings, given, {}, Pinner())), []
    for store, progress in removal.stores:
        progress.queued, progress.concluded = isinstance(store.intent, Remove), True
    for are_hubs in (False, True):
        if any(progress.error for progress in removal.progress.stores):
            break
        for store, progress in removal.stores:
            progress.queued &= (store.id in hubs) != are_hubs
        steps += [step for stage in WRITING_STAGES for step in run_stage(stage, removal, client, settings)]
    return removal, steps
