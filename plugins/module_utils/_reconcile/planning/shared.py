"""Plans what no one store owns, and settles what stands between stores.

That is the input's other documents, takeovers, shared roles, clashes of names, `feastRef` and discovery.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from ..._cluster.client import concurrently
from ..._cluster.errors import ApiError, if_allowed
from ..._data import Object, dig, merge_patch
from ..._errors import FeastOpsError, SpecError, contained
from ..._kinds import Ref
from ..._labels import INPUT_MANAGER, MANAGED_BY, MANAGER
from ..._live import managed_fields, takeover
from ..._live.diff import diff
from ..._live.discovery import DIRECTORIES, Announcement, Directory, skipped
from ..._live.owners import name_clash, not_ours
from ..._spec.embedded import Schema
from ..._spec.manifest import COMPANION_KINDS
from ..._spec.store import Identity, Store
from ..plan import Failure, SharedStep
from ..resolve import hub_has_failed
from ..steps import Announce, Apply, ApplyDocument, ApplyStep, Step, fingerprint
from .context import Context, Draft

# Later than any step for the hub's own Deployments.
_AFTER_THE_HUB = {"configuration": 100, "deployments": 200}
_AFTER_THE_READERS = 3


def plan_companions(given: list[Object], drafts: list[Draft], context: Context) -> list[SharedStep]:
    """Plan the Namespaces, Secrets, ConfigMaps and claims that come with the stores. They are never owned.

    Those of a namespace in which no store goes ahead are left for now.
    """
    going = {draft.id.namespace for draft in drafts if draft.goes_ahead}
    if context.settings.absent or not going:
        return []
    by_namespace = defaultdict(list)
    for draft in drafts:
        by_namespace[draft.id.namespace].append(draft)
    held_up = by_namespace.keys() - going
    items = sorted((it for it in given if _home(it) not in held_up), key=lambda it: COMPANION_KINDS.index(it["kind"]))

    def attempt(item: Object) -> Step | Failure | None:
        try:
            return _companion(item, context)
        except FeastOpsError as error:
            return Failure.of(error)

    steps = []
    for item, outcome in zip(items, concurrently(attempt, items), strict=True):
        users = by_namespace.get(_home(item), drafts)  # In a namespace with no store, it may be for any.
        if isinstance(outcome, Failure):
            for draft in users:
                draft.refuse(outcome)
        elif outcome:
            steps.append(SharedStep(step=outcome, needed_by=[draft.id for draft in users]))
    return steps


def _home(item: Object) -> str:
    """Return the namespace whose stores depend on the object."""
    return Ref.of(item).namespace or Ref.of(item).name


def _companion(item: Object, context: Context) -> Step | Failure | None:
    """Compare one of those documents with the live object, and note in the context what that will become."""
    ref, snapshot, comparer = Ref.of(item), context.snapshot, context.comparer
    is_namespace = ref.kind == "Namespace"
    live = snapshot.namespace(ref.name) if is_namespace else snapshot.get(ref)
    if live is None:
        comparer.try_creation(item, in_namespace=is_namespace or snapshot.has_namespace(ref.namespace))
        after = item
    elif not live or _is_as_given(live, item):
        after = live
    else:
        try:
            tried = comparer.trying(ref, lambda: snapshot.client.apply(item, INPUT_MANAGER, dry_run=True))
        except ApiError as error:
            return Failure.of(error, advice=f"; or take the {ref.kind} out of the input, to use it as it is")
        # Admission may add a time, new at each write. So only what we send, or sent before, is compared.
        sent_before = managed_fields.outline(managed_fields.applied_by(live, INPUT_MANAGER))
        is_same = tried and all(managed_fields.agree_on(sent, tried, live) for sent in (item, sent_before))
        after = live if is_same else tried or merge_patch(live, item)
    context.companions[ref] = after
    if after is live:
        return None
    return ApplyDocument(
        ref=ref,
        action="configured" if live else "created",
        stage="access",
        order=-2 if is_namespace else -1,
        diff=diff(ref, live, after) if comparer.with_diff else {},
        manifest=None if ref.kind == "Secret" else item,
        fingerprint=fingerprint(item) if ref.kind == "Secret" else "",
    )


def _is_as_given(live: Object, item: Object) -> bool:
    """Say whether the object needs no write, whoever wrote it: a namespace admin could never apply a Namespace."""
    if resources := dig(item, "spec", "resources"):
        try:
            item = {**item, "spec": {**item["spec"], "resources": Schema("VolumeResourceRequirements")(resources)}}
        except SpecError:
            return False
    has_all_keys = item.get("data", {}).keys() <= live.get("data", {}).keys()
    drops_a_key = managed_fields.owns_more(managed_fields.applied_by(live, INPUT_MANAGER), item)
    return has_all_keys and managed_fields.holds(live, item) and not drops_a_key


def refuse_takeovers(drafts: list[Draft], context: Context) -> None:
    """Fail each store that would be taken from a running Go operator. A tenant's sign counts in its namespace alone."""
    settings, list_objects = context.settings, context.snapshot.client.list
    taken = [draft for draft in drafts if draft.deploy and draft.deploy.taking_over]
    if not taken or not settings.from_cluster or settings.check_mode:
        return
    homes = [settings.facts.discovery_namespace]
    try:
        with contained():
            # If we may not look for signs, we assume that there are none. If we may not check them, we believe them.
            signs: list[takeover.Sign] = if_allowed(lambda: takeover.find_signs(list_objects), [])
            for_all = if_allowed(lambda: takeover.trusted(signs, list_objects, homes), signs)
        for draft in taken:
            if found := for_all or [sign for sign in signs if sign.namespace == draft.id.namespace]:
                draft.refuse(Failure.of(found[0].refusal()))
    except FeastOpsError as error:
        for draft in taken:
            draft.refuse(Failure.of(error, deploying=False))


def plan_cluster_roles(drafts: list[Draft], context: Context) -> list[SharedStep]:
    """Plan each ClusterRole once. If that fails, so do the stores that need it."""
    steps = []
    for ref, role in {ref: role for draft in drafts for ref, role in draft.roles.items()}.items():
        users = [draft for draft in drafts if ref in draft.roles]
        try:
            if step := _cluster_role(role, context):
                steps.append(SharedStep(step=step, needed_by=[draft.id for draft in users]))
        except FeastOpsError as error:
            for draft in users:
                if not context.snapshot.passes_over(error, draft.id, ref.kind):
                    draft.refuse(Failure.of(error))
    return steps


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


def settle_clashes(drafts: list[Draft]) -> None:
    """Give an object that two stores would create to the first. The second fails, unless it can borrow it."""
    taken: dict[Ref, Identity] = {}
    for draft in drafts:
        steps = tuple(it for it in draft.steps if not (isinstance(it, Apply) and it.borrowable and it.ref in taken))
        created = [step.ref for step in steps if step.action == "created"]
        if clash := next((ref for ref in created if ref in taken), None):
            draft.refuse(Failure.of(name_clash(clash, f"FeatureStore {taken[clash]}")))
        else:
            taken |= dict.fromkeys(created, draft.id)
            draft.amend(steps=steps)


def follow_hubs(drafts: list[Draft], hubs: Mapping[Identity, Draft]) -> None:
    """Put a store's configuration and pods after those of its hub, if this run gives that registry a new address."""
    for draft in (it for it in drafts if it.id in hubs):
        hub, status = hubs[draft.id], hubs[draft.id].owner.status
        if not hub.deploy:
            draft.refuse(Failure.of(hub_has_failed(hub.id)))
        elif not status.holds("Registry") or status.registry_hostname != hub.deploy.published.registry_hostname:
            draft.amend(steps=tuple(map(_deferred, draft.steps)), follows=hub.id)


def _deferred(step: Step) -> Step:
    delay = _AFTER_THE_HUB.get(step.stage)
    return step.but(stage="deployments", order=step.order + delay, follows_hub=True) if delay else step


def refuse_followers(drafts: list[Draft]) -> None:
    """Fail each store that was to follow a hub which has failed since."""
    going = {draft.id for draft in drafts if draft.goes_ahead}
    for draft in drafts:
        if draft.deploy and (hub := draft.deploy.follows) and hub not in going:
            draft.refuse(Failure.of(hub_has_failed(hub)))


def discovery_objects(namespace: str, stores: Iterable[Store]) -> Iterator[Ref]:
    """Yield what planning these stores' entries is going to read."""
    announcing = [store for store in stores if not store.protected]
    needed = (bool(announcing), any(store.consumer for store in announcing))
    for directory, is_needed in zip(DIRECTORIES, needed, strict=True):
        yield directory.ref(namespace)
        yield from map(Ref.of, directory.readers(namespace)) if is_needed else ()


def plan_discovery(drafts: list[Draft], context: Context) -> list[SharedStep]:
    """Add the stores' steps for discovery, and return those that let others read the entries. No store fails here."""
    if not (namespace := context.settings.facts.discovery_namespace) or not drafts:
        return []
    steps: list[SharedStep] = []
    try:
        if context.will_have_namespace(namespace):
            for directory in DIRECTORIES:
                steps += _plan_directory(directory, namespace, drafts, context)
        else:
            for draft in (it for it in drafts if _announcement(it)):
                draft.notes.append(f'its discovery entries were skipped, as the namespace "{namespace}" does not exist')
    except FeastOpsError as error:
        for draft in (it for it in drafts if it.removing or _announcement(it)):
            draft.notes.append(skipped(error))
    return steps


def _announcement(draft: Draft) -> Announcement | None:
    return draft.deploy.announcement if draft.deploy else None


@contained()
def _plan_directory(directory: Directory, namespace: str, drafts: list[Draft], context: Context) -> list[SharedStep]:
    ref, snapshot = directory.ref(namespace), context.snapshot
    wanted = {draft.id: directory.entry(_announcement(draft)) for draft in drafts}
    listed = [identity for identity, entry in wanted.items() if entry is not None]
    live = snapshot.get(ref) if listed else snapshot.get_if_allowed(ref)
    entries = directory.read(live) or {}
    changing = [draft for draft in drafts if wanted[draft.id] != entries.get(draft.id)]
    if not listed and not changing:
        return []
    # Anyone may read the ConfigMap. Whoever may not read its Role is not going to be allowed to write either.
    for_readers = [_reader(it, context) for it in directory.readers(namespace)]

    def shown(identity: Identity, entry: str | None) -> Object:
        return directory.config_map(namespace, directory.write({} if entry is None else {identity: entry}, {}))

    for draft in changing:
        sides = (shown(draft.id, it.get(draft.id)) for it in (entries, wanted))
        step = Announce(
            ref=ref,
            action="configured" if live else "created",
            stage="discovery",
            order=_AFTER_THE_READERS,
            store=draft.id,
            entry=wanted[draft.id],
            diff=diff(ref, *sides) if context.comparer.with_diff else {},
        )
        draft.amend(steps=(*draft.steps, step))
    return [SharedStep(step=step.but(stage="discovery"), needed_by=listed) for step in for_readers if step and listed]


def _reader(desired: Object, context: Context) -> ApplyStep | None:
    ref, snapshot, comparer = Ref.of(desired), context.snapshot, context.comparer
    if not (live := snapshot.get(ref)):
        return comparer.creation(desired, in_namespace=snapshot.has_namespace(ref.namespace))
    return None if managed_fields.holds(live, {**desired, "metadata": {}}) else comparer.update(desired, live, None)
