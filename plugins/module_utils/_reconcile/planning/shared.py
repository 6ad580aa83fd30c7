"""What is settled once every store has its plan: takeovers, shared roles, clashes, `feastRef` and discovery.

No trouble with a discovery entry ever fails a store.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from ..._cluster.errors import if_allowed
from ..._data import Object, dig
from ..._errors import FeastOpsError, contained
from ..._kinds import Ref
from ..._labels import MANAGED_BY, MANAGER
from ..._live import managed_fields, takeover
from ..._live.diff import diff
from ..._live.discovery import DIRECTORIES, Announcement, Directory, Entries, skipped
from ..._live.owners import name_clash, not_ours
from ..._spec.store import Identity, Store
from ..plan import Deploy, Failure, SharedStep, StorePlan
from ..resolve import hub_has_failed
from ..steps import Announce, Apply, ApplyStep, Step
from .context import Context

# Later than any step for the hub's own Deployments.
_AFTER_THE_HUB = {"configuration": 100, "deployments": 200}


def refuse_takeovers(planned: list[StorePlan], context: Context) -> list[StorePlan]:
    """Fail each store that would be taken from a running Go operator. A tenant's sign counts in its namespace alone."""
    settings, list_objects = context.settings, context.snapshot.client.list
    taken = {store.id for store in planned if isinstance(store.intent, Deploy) and store.intent.taking_over}
    if not taken or not settings.from_cluster or settings.check_mode:
        return planned
    homes = [settings.facts.discovery_namespace]
    try:
        with contained():
            # If we may not look for signs, we assume that there are none. If we may not check them, we believe them.
            signs: list[takeover.Sign] = if_allowed(lambda: takeover.find_signs(list_objects), [])
            for_all = if_allowed(lambda: takeover.trusted(signs, list_objects, homes), signs)
    except FeastOpsError as error:
        return [store.refused(Failure.of(error, deploying=False)) if store.id in taken else store for store in planned]

    def checked(store: StorePlan) -> StorePlan:
        found = for_all or [sign for sign in signs if sign.namespace == store.id.namespace]
        return store.refused(Failure.of(found[0].refusal())) if found and store.id in taken else store

    return list(map(checked, planned))


def plan_cluster_roles(
    planned: list[StorePlan], needs: Mapping[Identity, list[Object]], context: Context
) -> tuple[list[StorePlan], list[SharedStep]]:
    """Plan each ClusterRole once. If that fails, so do the stores that need it."""
    roles: dict[Ref, Object] = {}
    users: dict[Ref, list[Identity]] = defaultdict(list)
    for identity, wanted in needs.items():
        for role in wanted:
            roles[Ref.of(role)] = role
            users[Ref.of(role)].append(identity)
    shared: list[SharedStep] = []
    failures: dict[Identity, Failure] = {}
    for ref, role in roles.items():
        try:
            if step := _cluster_role(role, context):
                shared.append(SharedStep(step=step, needed_by=tuple(users[ref])))
        except FeastOpsError as error:
            failing = (it for it in users[ref] if not context.snapshot.passes_over(error, it, ref.kind))
            failures |= dict.fromkeys(failing, Failure.of(error))
    return [store.refused(failures[store.id]) if store.id in failures else store for store in planned], shared


def settle_clashes(planned: list[StorePlan]) -> list[StorePlan]:
    """Give an object that two stores would create to the first. The second fails, unless it can borrow it."""
    taken: dict[Ref, Identity] = {}

    def settled(store: StorePlan) -> StorePlan:
        steps = [
            step for step in store.steps if not (isinstance(step, Apply) and step.borrowable and step.ref in taken)
        ]
        created = [step.ref for step in steps if step.action == "created"]
        if clash := next((ref for ref in created if ref in taken), None):
            return store.refused(Failure.of(name_clash(clash, f"FeatureStore {taken[clash]}")))
        taken.update(dict.fromkeys(created, store.id))
        return store.with_steps(steps) if len(steps) < len(store.steps) else store

    return list(map(settled, planned))


def follow_hubs(planned: list[StorePlan], hubs: Mapping[Identity, Identity]) -> list[StorePlan]:
    """Put a store's configuration and pods after those of its hub, if this run gives the hub's registry a new address.

    A *hub* is the store that a `feastRef` names. `hubs` has those whose wanted spec a store was rendered against.
    """
    by_id = {store.id: store for store in planned}

    def following(store: StorePlan, hub: StorePlan) -> StorePlan:
        if not isinstance(hub.intent, Deploy):
            return store.refused(Failure.of(hub_has_failed(hub.id)))
        status = hub.owner.status
        stays = status.holds("Registry") and status.registry_hostname == hub.intent.published.registry_hostname
        if stays or not store.goes_ahead:
            return store
        update = {"steps": tuple(map(_deferred, store.steps)), "follows": hub.id}
        return store.model_copy(update={"intent": store.intent.model_copy(update=update)})

    return [following(store, by_id[hubs[store.id]]) if store.id in hubs else store for store in planned]


def refuse_followers(planned: list[StorePlan]) -> list[StorePlan]:
    """Fail each store that was to follow a hub which has failed since."""
    going = {store.id for store in planned if store.goes_ahead}

    def checked(store: StorePlan) -> StorePlan:
        hub = store.intent.follows if isinstance(store.intent, Deploy) else None
        return store.refused(Failure.of(hub_has_failed(hub))) if hub and hub not in going else store

    return list(map(checked, planned))


def _deferred(step: Step) -> Step:
    if step.stage not in _AFTER_THE_HUB:
        return step
    return step.model_copy(
        update={"stage": "deployments", "order": step.order + _AFTER_THE_HUB[step.stage], "follows_hub": True}
    )


@contained()
def _cluster_role(desired: Object, context: Context) -> Step | None:
    """Compare a ClusterRole by its rules alone: the Go operator may still write it, for stores that have not moved."""
    if not (live := context.snapshot.get(Ref.of(desired))):
        return context.comparer.creation(desired, in_namespace=True)
    if live.get("rules") == desired["rules"]:
        return None
    if dig(live, "metadata", "labels", MANAGED_BY) != MANAGER and not takeover.wrote(live):
        raise not_ours(live)
    return context.comparer.update(desired, live, None)


_AFTER_THE_READERS = 3


def discovery_objects(namespace: str, stores: Iterable[Store]) -> Iterator[Ref]:
    """Yield what planning these stores' entries is going to read."""
    announcing = [store for store in stores if not store.protected]
    needed = (bool(announcing), any(store.consumer for store in announcing))
    for directory, is_needed in zip(DIRECTORIES, needed, strict=True):
        yield directory.ref(namespace)
        yield from map(Ref.of, directory.readers(namespace)) if is_needed else ()


def plan_discovery(planned: list[StorePlan], context: Context) -> tuple[list[StorePlan], list[SharedStep]]:
    """Return the stores with their steps for discovery, and the steps that let others read the entries."""
    namespace = context.settings.facts.discovery_namespace
    announced = {
        store.id: store.intent.announcement if isinstance(store.intent, Deploy) else None
        for store in planned
        if store.goes_ahead
    }
    if not namespace or not announced:
        return planned, []
    steps: dict[Identity, list[Announce]] = {identity: [] for identity in announced}
    shared: list[SharedStep] = []
    notes: dict[Identity, str] = {}
    try:
        if context.snapshot.has_namespace(namespace) or context.companions.as_it_will_be(
            Ref("Namespace", "", namespace)
        ):
            for directory in DIRECTORIES:
                for_stores, for_readers = _plan_directory(directory, namespace, announced, context)
                shared += for_readers
                for identity, step in for_stores.items():
                    steps[identity].append(step)
        else:
            note = f'its discovery entries were skipped, as the namespace "{namespace}" does not exist'
            notes = {identity: note for identity in announced if announced[identity]}
    except FeastOpsError as error:
        affected = (store.id for store in planned if store.goes_ahead and (announced[store.id] or store.removing))
        notes = dict.fromkeys(affected, skipped(error))

    def extended(store: StorePlan) -> StorePlan:
        store = store.with_steps([*store.steps, *steps[store.id]]) if steps.get(store.id) else store
        return store.remarked(notes=[notes[store.id]]) if store.id in notes else store

    return list(map(extended, planned)), shared


@contained()
def _plan_directory(
    directory: Directory, namespace: str, announced: dict[Identity, Announcement | None], context: Context
) -> tuple[dict[Identity, Announce], list[SharedStep]]:
    ref, snapshot = directory.ref(namespace), context.snapshot
    wanted = {identity: directory.entry(announcement) for identity, announcement in announced.items()}
    listed = tuple(identity for identity, entry in wanted.items() if entry is not None)
    live = snapshot.get(ref) if listed else snapshot.get_if_allowed(ref)
    entries = directory.read(live) or {}
    changing = {identity: entry for identity, entry in wanted.items() if entry != entries.get(identity)}
    if not listed and not changing:
        return {}, []

    def shown(identity: Identity, entry: str | None) -> dict[str, object]:
        alone: Entries = {} if entry is None else {identity: entry}
        return directory.config_map(namespace, directory.write(alone, {}))

    steps = {
        identity: Announce(
            ref=ref,
            action="configured" if live else "created",
            stage="discovery",
            order=_AFTER_THE_READERS,
            store=identity,
            entry=entry,
            diff=diff(ref, shown(identity, entries.get(identity)), shown(identity, entry))
            if context.comparer.with_diff
            else {},
        )
        for identity, entry in changing.items()
    }
    # Anyone may read the ConfigMap. Whoever may not read its Role is not going to be allowed to write either.
    readers = list(_readers(directory, namespace, listed, context))
    return steps, readers if listed else []


def _readers(
    directory: Directory, namespace: str, listed: tuple[Identity, ...], context: Context
) -> Iterator[SharedStep]:
    snapshot, comparer = context.snapshot, context.comparer
    for desired in directory.readers(namespace):
        step: ApplyStep | None = None
        if not (found := snapshot.get(Ref.of(desired))):
            step = comparer.creation(desired, in_namespace=snapshot.has_namespace(namespace))
        elif not managed_fields.holds(found, {**desired, "metadata": {}}):
            step = comparer.update(desired, found, None)
        if step:
            yield SharedStep(step=step.model_copy(update={"stage": "discovery"}), needed_by=listed)
