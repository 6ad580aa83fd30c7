"""The first stage: validate, read what the specs refer to, render and compare. It stores nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..._cluster.client import Client, concurrently
from ..._data import Object, dig
from ..._errors import FeastOpsError, InputError, SpecError, StoreError, contained
from ..._input import limits
from ..._kinds import CHILD_KINDS, Ref, by_name
from ..._labels import OPERATOR_HOME
from ..._live.metadata import annotation, is_being_deleted
from ..._live.owners import Record, Resource, identity_of, manifest_of, resource_ref
from ..._live.status import Published, is_too_deep
from ..._observe.snapshot import COMMON_KINDS, Snapshot
from ..._observe.stores import find_record
from ..._observe.workloads import Mounts
from ..._render.rbac import CLUSTER_ROLES
from ..._spec.manifest import Input, Manifest
from ..._spec.references import sources
from ..._spec.store import PAUSED, Identity, Store
from ..plan import Deploy, Failure, Leave, Plan, Recipe, Remove, Settings, StorePlan
from . import claims, shared, switches
from .compare import Comparer
from .context import Context, Draft, Pinning
from .deploy import plan_deployment
from .remove import plan_removal, warn_of_dependants


def read_stores(client: Client, settings: Settings) -> tuple[Input, dict[Identity, Object]]:
    """Return the run's input, and the custom resources that it was read from, if any."""
    resources: dict[Identity, Object] = {}
    if settings.from_cluster:
        resources = {identity_of(item): item for item in _custom_resources(client, settings)}
        given = Input(list(map(manifest_of, resources.values())))
        if not resources:
            given.warnings.append("from_cluster: no FeatureStore matches; check the name, namespace and labels")
    else:
        given = settings.read_input(client, specs=not settings.absent)
    client.serves("Namespace")  # A server that is out of reach is one error, and not one for each store.
    return given, resources


def make_plan(
    client: Client, settings: Settings, given: Input, resources: dict[Identity, Object], pin: Pinning
) -> Plan:
    snapshot = Snapshot(client, (it.id for it in given.manifests if it.well_named), previews=settings.check_mode)
    context = Context(settings, snapshot, Comparer(client, settings.check_mode, settings.diff), Mounts(snapshot), pin)
    _read_ahead(given, context)
    drafts = concurrently(lambda it: _draft(it, resources.get(it.id), context), given.manifests)
    steps = shared.plan_companions(given.companions, drafts, context)
    hubs = _plan_stores([draft for draft in drafts if draft.goes_ahead], context)

    for draft in drafts:
        _refuse_unless_packable(draft, context)
    shared.refuse_takeovers(drafts, context)
    shared.follow_hubs(drafts, hubs)
    steps += shared.plan_cluster_roles(drafts, context)
    shared.settle_clashes(drafts)
    shared.refuse_followers(drafts)
    warn_of_dependants(drafts, client)
    steps += shared.plan_discovery([draft for draft in drafts if draft.goes_ahead], context)

    written_in = {draft.id.namespace for draft in drafts if draft.deploy and draft.steps}
    return Plan(
        server=client.connection.server,
        check_mode=settings.check_mode,
        stores=tuple(_frozen(draft, context) for draft in drafts),
        shared=tuple(steps),
        namespace_uids={name: uid for name in written_in if (uid := dig(snapshot.namespace(name), "metadata", "uid"))},
        warnings=tuple(given.warnings),
    )


def plan_again(client: Client, settings: Settings, first: StorePlan, recipe: Recipe, pin: Pinning) -> StorePlan:
    """Plan a store once more, from the spec of the run's first plan, whatever has become of the input since."""
    identity, store, resources = first.id, recipe.store(first.id, client, settings), {}
    manifest = Manifest(identity, first.origin, recipe.labels, recipe.annotations, store)
    given = Input([replace(manifest, has_spec=True, spec_digest=first.spec_digest)])
    if settings.from_cluster:
        if not (live := client.get(first.owner.ref)) or is_being_deleted(live):
            raise StoreError("it has been deleted during this run")
        resources[identity] = live
    elif settings.check_mode:  # The input's other documents have not been written.
        given.companions = settings.read_input(client, specs=False).companions
    settings = replace(settings, facts=replace(settings.facts, repository=recipe.facts.repository))
    (later,) = make_plan(client, settings, given, resources, pin).stores
    intent = later.intent
    if isinstance(intent, Deploy) and (was := first.deploy):  # These tell of the time before this run.
        intent = intent.but(was_ready=was.was_ready, taking_over=was.taking_over, leaves_unsafe=was.leaves_unsafe)
    untried = tuple(sorted({*first.untried, *later.untried}))
    return first.but(intent=intent, notes=later.notes, settings=first.settings or later.settings, untried=untried)


def _custom_resources(client: Client, settings: Settings) -> list[Object]:
    """Return those that are named, else those of the namespace, else all. One that does not exist is left out."""
    if not client.serves("FeatureStore"):
        raise InputError(
            f"from_cluster: {client.connection.server} has no FeatureStore CRD; install it, or give the store as src"
        )
    if not settings.names:
        return client.list("FeatureStore", settings.namespace or "", settings.labels)

    def read(identity: Identity) -> list[Object]:
        found = client.get(resource_ref(identity))
        # The operator takes its finalizer off after any run that succeeds, so a deletion cannot be left to another.
        if found and settings.labels and not is_being_deleted(found):
            return client.list("FeatureStore", identity.namespace, settings.labels, by_name(identity.name))
        return [found] if found else []

    default = settings.namespace or client.connection.namespace
    named = dict.fromkeys(Identity(it.name, it.namespace or default) for it in settings.names)
    return [item for found in concurrently(read, named) for item in found]


def _read_ahead(given: Input, context: Context) -> None:
    """Make side by side the reads that planning is sure to need, as a distant cluster charges for each round."""
    snapshot, settings = context.snapshot, context.settings
    specs = [manifest.store for manifest in given.manifests if manifest.store]
    refs: list[Ref] = []
    needed: set[str] = set()
    for spec in specs:
        with contextlib.suppress(Exception):  # Planning that store raises it again, and fails it alone.
            refs += _objects_read(spec)
            needed |= Published(applied=spec.spec.dump()).optional_kinds if spec.spec.extensions else set()
    if not settings.absent:
        refs += map(Ref.of, given.companions)
    if settings.facts.discovery_namespace and given.manifests:
        refs += shared.discovery_objects(settings.facts.discovery_namespace, specs)
    more = [partial(snapshot.list, "MLflow")] if specs and snapshot.client.serves("MLflow") else []
    for namespace in {spec.id.namespace for spec in specs if settings.from_cluster}:
        more.append(partial(snapshot.list, "ServiceAccount", namespace, OPERATOR_HOME))
    snapshot.read_ahead(CHILD_KINDS if settings.from_cluster else {*COMMON_KINDS, *needed}, refs, more)


def _objects_read(spec: Store) -> Iterator[Ref]:
    """Yield what planning a store is going to read by name, as far as its spec tells."""
    namespace, account = spec.id.namespace, spec.extensions.service_account
    yield from (Ref(kind, namespace, name) for kind, name in sorted(sources(spec)))
    yield from (*claims.referenced(spec).values(), *claims.for_backups(spec))
    if account and account.name:
        yield Ref("ServiceAccount", namespace, account.name)
    if spec.auth_type in CLUSTER_ROLES:
        yield Ref("ClusterRole", "", CLUSTER_ROLES[spec.auth_type][0])


def _draft(manifest: Manifest, live: Object | None, context: Context) -> Draft:
    """Find the store's owner. If the store is paused or invalid, that settles it."""
    settings, failure = context.settings, None
    if manifest.well_named and not live:
        try:
            with contained():
                live = find_record(context.snapshot, manifest.id, settings.fleet)
        except FeastOpsError as error:  # The store then has no owner, so not even its status is written.
            failure = error
    owner = Resource.of(live) if live and settings.from_cluster else Record.of(manifest.id, live)
    deleted = settings.from_cluster and is_being_deleted(live)
    draft = Draft(manifest, owner, live, settings.absent or deleted, warnings=list(map(str, manifest.warnings)))
    if deleted:  # No pause can hold back the garbage collector, so it is cleaned up after all the same.
        return draft
    with draft.failing_alone():
        if failure and not manifest.problems:
            raise failure
        draft.warnings += map(str, () if draft.removing else switches.doubts(manifest, live))
        if switches.is_paused(manifest, live, removing=draft.removing):
            draft.notes.append(f'it is paused by the annotation {PAUSED}: "true", so it was left as it is')
            is_new = bool(live) and annotation(live, PAUSED) != "true"
            draft.intent = Leave(because="Paused", records_pause=is_new and not draft.removing)
        elif manifest.problems:
            raise SpecError(manifest.problems)
        elif live and not draft.removing and is_too_deep(live):
            raise StoreError(f"{limits.too_deep('status')}, or run again, as a run that fails replaces it")
    return draft


def _plan_stores(drafts: list[Draft], context: Context) -> dict[Identity, Draft]:
    """Plan each store, and return the hub of each that was rendered against the wanted spec of one in this run.

    A *hub* is the store that a `feastRef` names. It is planned first, and if it fails, what it has deployed counts.
    """

    def plan(draft: Draft) -> None:
        with draft.failing_alone():
            if draft.manifest.store:
                draft.intent = plan_deployment(draft, draft.manifest.store, context)
            else:  # A deleted resource whose name was never valid has no objects.
                draft.intent = plan_removal(draft, context) if draft.manifest.well_named else Remove(steps=())

    specs = {draft.id: draft.manifest.store for draft in drafts if draft.manifest.store}
    by_id = {draft.id: draft for draft in drafts}
    hubs = {it: by_id[hub] for it, spec in specs.items() if (hub := spec.registry_owner) and hub in specs}
    context.claims_wanted.update({ref: it.id for it in specs.values() for ref in claims.referenced(it).values()})
    concurrently(plan, [draft for draft in drafts if draft.id not in hubs])
    context.peers.update({hub.id: specs[hub.id] if hub.goes_ahead else None for hub in hubs.values()})
    concurrently(plan, [draft for draft in drafts if draft.id in hubs])
    return {identity: hub for identity, hub in hubs.items() if context.peers[hub.id]}


def _refuse_unless_packable(draft: Draft, context: Context) -> None:
    """Fail a store whose plan is no valid JSON. All plans are packed together, so it would later fail them all."""
    try:
        with contained():
            _frozen(draft, context).model_dump_json()
    except FeastOpsError as error:
        draft.warnings, draft.notes = [], []
        draft.refuse(Failure.of(error))


def _frozen(draft: Draft, context: Context) -> StorePlan:
    untried = (kind for place in (draft.id.namespace, "") for kind in context.comparer.untried.get(place, ()))
    return StorePlan(
        owner=draft.owner,
        intent=draft.intent,
        removing=draft.removing,
        origin=draft.manifest.origin,
        spec_digest=draft.manifest.spec_digest,
        warnings=draft.warnings,
        notes=draft.notes,
        settings=draft.settings,
        unseen=sorted(context.snapshot.unseen[draft.id]),
        untried=sorted(untried),
    )
