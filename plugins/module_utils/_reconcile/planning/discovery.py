"""The plan for the stores' discovery entries. No trouble here ever fails a store."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..._errors import FeastOpsError, contained
from ..._kinds import Ref
from ..._live import managed_fields
from ..._live.diff import diff
from ..._live.discovery import DIRECTORIES, Announcement, Directory, Entries, skipped
from ..._spec.store import Identity, Store
from ..plan import Deploy, SharedStep, StorePlan
from ..steps import Announce, ApplyStep
from .context import Context

_AFTER_THE_READERS = 3


def objects_read(namespace: str, stores: Iterable[Store]) -> Iterator[Ref]:
    """Yield what planning these stores' entries is going to read."""
    announcing = [store for store in stores if not store.protected]
    needed = (bool(announcing), any(store.consumer for store in announcing))
    for directory, is_needed in zip(DIRECTORIES, needed, strict=True):
        yield directory.ref(namespace)
        yield from map(Ref.of, directory.readers(namespace)) if is_needed else ()


def plan_entries(planned: list[StorePlan], context: Context) -> tuple[list[StorePlan], list[SharedStep]]:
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
