"""The first stage: validate, read what the specs refer to, render and compare. It stores nothing."""

from __future__ import annotations

import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..._cluster.client import Client, concurrently
from ..._data import Object, dig
from ..._errors import FeastOpsError, InputError, SpecError, StoreError, contained
from ..._input import limits
from ..._kinds import CHILD_KINDS, Ref, by_name
from ..._labels import OPERATOR_HOME
from ..._live.metadata import is_being_deleted
from ..._live.owners import Record, Resource, identity_of, manifest_of, resource_ref
from ..._live.status import Published, is_too_deep
from ..._observe import stores
from ..._observe.snapshot import COMMON_KINDS, Read, Snapshot
from ..._observe.workloads import Mounts
from ..._render.rbac import CLUSTER_ROLES
from ..._spec.manifest import Input, Manifest, read_input
from ..._spec.references import sources
from ..._spec.store import PAUSED, Identity, Store
from ..plan import Deploy, Failure, Intent, Leave, Plan, Recipe, Refuse, Remove, Settings, SharedStep, StorePlan
from . import claims, shared, switches
from .companions import Companions, home, plan_companions
from .compare import Comparer
from .context import Context, Draft, Pinning
from .deploy import plan_deployment
from .remove import plan_removal, warn_of_dependants
from .shared import discovery_objects, plan_discovery


def read_stores(client: Client, settings: Settings) -> tuple[Input, dict[Identity, Object]]:
    """Return the run's input, and the custom resources that it was read from, if any."""
    resources: dict[Identity, Object] = {}
    if settings.from_cluster:
        resources = {identity_of(item): item for item in custom_resources(client, settings)}
        given = Input(list(map(manifest_of, resources.values())))
        if not resources:
            given.warnings.append("from_cluster: no FeatureStore matches; check the name, namespace and labels")
    else:
        given = read_input(
            settings.documents(), settings.namespace, client.connection.namespace, specs=not settings.absent
        )
    client.serves("Namespace")  # A server that is out of reach is one error, and not one for each store.
    return given, resources


def make_plan(
    client: Client, settings: Settings, given: Input, resources: dict[Identity, Object], pin: Pinning
) -> Plan:
    return _Planner(client, settings, given, resources, pin).plan()


def plan_again(client: Client, settings: Settings, first: StorePlan, recipe: Recipe, pin: Pinning) -> StorePlan:
    """Plan a store once more, from the spec of the run's first plan, whatever has become of the input since."""
    identity, resources = first.id, {}
    store = recipe.store(identity, client, settings)
    manifest = Manifest(identity, first.origin, recipe.labels, recipe.annotations, store)
    given = Input([replace(manifest, has_spec=True, spec_digest=first.spec_digest)])
    if settings.from_cluster:
        if not (live := client.get(first.owner.ref)) or is_being_deleted(live):
            raise StoreError("it has been deleted during this run")
        resources[identity] = live
    elif settings.check_mode:  # The input's other documents have not been written.
        given.companions = read_input(
            settings.documents(), settings.namespace, client.connection.namespace, specs=False
        ).companions
    settings = replace(settings, facts=replace(settings.facts, repository=recipe.facts.repository))
    (later,) = make_plan(client, settings, given, resources, pin).stores
    intent = later.intent
    if isinstance(intent, Deploy) and isinstance(first.intent, Deploy):  # These tell of the time before this run.
        kept = {key: getattr(first.intent, key) for key in ("was_ready", "taking_over", "leaves_unsafe")}
        intent = intent.model_copy(update=kept)
    untried = tuple(sorted({*first.untried, *later.untried}))
    return first.but(intent=intent, notes=later.notes, settings=first.settings or later.settings, untried=untried)


class _Planner:
    def __init__(
        self, client: Client, settings: Settings, given: Input, resources: dict[Identity, Object], pin: Pinning
    ) -> None:
        self._pin = pin
        self._client, self._settings, self._given, self._resources = client, settings, given, resources
        identities = (manifest.id for manifest in given.manifests if manifest.well_named)
        self._snapshot = Snapshot(client, identities, previews=settings.check_mode)
        self._comparer = Comparer(client, settings.check_mode, settings.diff)
        self._intents: dict[Identity, Intent] = {}
        """What has been decided so far. A store that is not here yet is still going ahead."""
        self._needs: dict[Identity, list[Object]] = {}
        """The shared objects that each store needs."""

    def plan(self) -> Plan:
        self._read_ahead()
        drafts = concurrently(self._draft, self._given.manifests)
        companions, for_companions = self._plan_companions(drafts)
        going = [draft for draft in drafts if draft.id not in self._intents]
        specs = {draft.id: draft.manifest.store for draft in going if draft.manifest.store}
        context = Context(
            self._settings,
            self._snapshot,
            self._comparer,
            companions,
            Mounts(self._snapshot),
            claims_wanted={ref[1:]: it.id for it in specs.values() for ref in claims.referenced(it).values()},
            pin=self._pin,
        )
        hubs = self._decide(going, specs, context)

        planned = shared.follow_hubs(shared.refuse_takeovers(list(map(self._frozen, drafts)), context), hubs)
        planned, for_roles = shared.plan_cluster_roles(planned, self._needs, context)
        planned = shared.refuse_followers(shared.settle_clashes(planned))
        planned, for_discovery = plan_discovery(warn_of_dependants(planned, self._client), context)
        return Plan(
            server=self._client.connection.server,
            check_mode=self._settings.check_mode,
            stores=tuple(map(self._with_limits, planned) if self._settings.check_mode else planned),
            shared=(*for_companions, *for_roles, *for_discovery),
            namespace_uids=self._namespace_uids(planned),
            warnings=tuple(self._given.warnings),
        )

    def _read_ahead(self) -> None:
        """Make side by side the reads that planning is sure to need, as a distant cluster charges for each round."""
        snapshot, settings = self._snapshot, self._settings
        specs = [manifest.store for manifest in self._given.manifests if manifest.store]
        refs: list[Ref] = []
        needed: set[str] = set()
        for spec in specs:
            with contextlib.suppress(Exception):  # Planning that store raises it again, and fails it alone.
                refs += _objects_read(spec)
                needed |= Published(applied=spec.spec.dump()).optional_kinds if spec.spec.extensions else set()
        if not settings.absent:
            refs += map(Ref.of, self._given.companions)
        if settings.facts.discovery_namespace and self._given.manifests:
            refs += discovery_objects(settings.facts.discovery_namespace, specs)
        more: list[Read] = (
            [functools.partial(snapshot.list, "MLflow")] if specs and self._client.serves("MLflow") else []
        )
        for namespace in {spec.id.namespace for spec in specs if settings.from_cluster}:
            more.append(functools.partial(snapshot.list, "ServiceAccount", namespace, OPERATOR_HOME))
        snapshot.read_ahead(CHILD_KINDS if settings.from_cluster else {*COMMON_KINDS, *needed}, refs, more)

    def _draft(self, manifest: Manifest) -> Draft:
        """Find the store's owner. If it is paused or invalid, that settles it."""
        live, failure = self._resources.get(manifest.id), None
        if manifest.well_named and not live:
            try:
                with contained():
                    found = stores.find_record(self._snapshot, manifest.id)
                    # A store that is refused here has no owner, so not even its status is written.
                    stores.refuse_other_fleet(found, self._settings.fleet)
                    live = found
            except FeastOpsError as error:
                failure = error
        owner = Resource.of(live) if live and self._settings.from_cluster else Record.of(manifest.id, live)
        deleted = self._settings.from_cluster and is_being_deleted(live)
        draft = Draft(manifest, owner, live, removing=self._settings.absent or deleted)
        draft.warnings.extend(map(str, manifest.warnings))
        # No pause can hold back the garbage collector, so a deleted resource is cleaned up after all the same.
        if deleted:
            return draft
        try:
            if failure and not manifest.problems:
                raise failure
            self._check(draft)
        except FeastOpsError as error:
            self._refuse(draft, error)
        return draft

    @contained()
    def _check(self, draft: Draft) -> None:
        """Leave a store that is paused, and fail one whose manifest or status cannot be used."""
        manifest, live = draft.manifest, draft.live_owner
        draft.warnings.extend(map(str, () if draft.removing else switches.doubts(manifest, live)))
        if switches.is_paused(manifest, live, removing=draft.removing):
            draft.notes.append(f'it is paused by the annotation {PAUSED}: "true", so nothing was written')
            self._intents[draft.id] = Leave(because="Paused")
        elif manifest.problems:
            raise SpecError(manifest.problems)
        elif live and not draft.removing and is_too_deep(live):
            raise StoreError(f"{limits.too_deep('status')}, or run again, as a run that fails replaces it")

    def _plan_companions(self, drafts: list[Draft]) -> tuple[Companions, list[SharedStep]]:
        """Plan the input's other documents. Those of a namespace in which no store goes ahead are left for now."""
        everyone = tuple(draft.id for draft in drafts)
        by_namespace: dict[str, list[Identity]] = defaultdict(list)
        for identity in everyone:
            by_namespace[identity.namespace].append(identity)
        going = {identity.namespace for identity in everyone if identity not in self._intents}
        if self._settings.absent or not going:
            return Companions(), []
        held_up = by_namespace.keys() - going
        items = [item for item in self._given.companions if home(Ref.of(item)) not in held_up]
        companions, steps = plan_companions(items, self._snapshot, self._comparer), []
        for ref, companion in companions.by_ref.items():
            users = tuple(by_namespace.get(home(ref), everyone))  # In a namespace with no store, it may be for any.
            if companion.step:
                steps.append(SharedStep(step=companion.step, needed_by=users))
            if companion.failure:
                for identity in users:
                    self._intents.setdefault(identity, Refuse(failure=companion.failure))
        return companions, steps

    def _decide(self, drafts: list[Draft], specs: dict[Identity, Store], context: Context) -> dict[Identity, Identity]:
        """Plan each store, and return those that follow the wanted spec of a hub in this run, with that hub.

        Hubs are planned first. If one fails, the stores that name it go by what it has deployed.
        """
        hubs = {identity: hub for identity, spec in specs.items() if (hub := spec.registry_owner) and hub in specs}
        concurrently(lambda draft: self._plan_store(draft, context, {}), [it for it in drafts if it.id not in hubs])
        peers = {hub: None if isinstance(self._intents.get(hub), Refuse) else specs[hub] for hub in hubs.values()}
        concurrently(lambda draft: self._plan_store(draft, context, peers), [it for it in drafts if it.id in hubs])
        return {identity: hub for identity, hub in hubs.items() if peers[hub]}

    def _plan_store(self, draft: Draft, context: Context, peers: dict[Identity, Store | None]) -> None:
        try:
            with contained():
                if draft.manifest.store:
                    self._intents[draft.id], self._needs[draft.id] = plan_deployment(
                        draft, draft.manifest.store, context, peers
                    )
                else:
                    # A deleted resource whose name was never valid has no objects.
                    is_possible = draft.manifest.well_named
                    self._intents[draft.id] = plan_removal(draft, context) if is_possible else Remove(steps=())
        except FeastOpsError as error:
            self._refuse(draft, error)

    def _refuse(self, draft: Draft, error: FeastOpsError) -> None:
        self._intents[draft.id] = Refuse(failure=Failure.of(error, deploying=not draft.removing))

    def _frozen(self, draft: Draft) -> StorePlan:
        """Return the store's plan. All plans are packed together, so one that cannot be must fail by itself now."""
        bare = StorePlan(
            owner=draft.owner,
            intent=self._intents[draft.id],
            removing=draft.removing,
            origin=draft.manifest.origin,
            spec_digest=draft.manifest.spec_digest,
            settings=tuple(draft.settings),
        )
        planned = bare.remarked(warnings=draft.warnings, notes=draft.notes)
        try:
            with contained():
                planned.model_dump_json()
        except FeastOpsError as error:
            return bare.refused(Failure.of(error))
        return planned

    def _with_limits(self, store: StorePlan) -> StorePlan:
        """Return a store's plan with what the account's rights have kept the preview from checking."""
        untried = (kind for place in (store.id.namespace, "") for kind in self._comparer.untried.get(place, ()))
        return store.but(unseen=tuple(sorted(self._snapshot.unseen[store.id])), untried=tuple(sorted(untried)))

    def _namespace_uids(self, planned: list[StorePlan]) -> dict[str, str]:
        names = {store.id.namespace for store in planned if isinstance(store.intent, Deploy) and store.steps}
        return {name: uid for name in names if (uid := dig(self._snapshot.namespace(name), "metadata", "uid"))}


def _objects_read(spec: Store) -> Iterator[Ref]:
    """Yield what planning a store is going to read by name, as far as its spec tells."""
    namespace, account = spec.id.namespace, spec.extensions.service_account
    yield from (Ref(kind, namespace, name) for kind, name in sorted(sources(spec)))
    yield from (*claims.referenced(spec).values(), *claims.for_backups(spec))
    if account and account.name:
        yield Ref("ServiceAccount", namespace, account.name)
    if spec.auth_type in CLUSTER_ROLES:
        yield Ref("ClusterRole", "", CLUSTER_ROLES[spec.auth_type][0])


def custom_resources(client: Client, settings: Settings) -> list[Object]:
    """Return those that are named, else those of the namespace, else all. One that does not exist is left out."""
    if not client.serves("FeatureStore"):
        raise InputError(
            f"from_cluster: {client.connection.server} has no FeatureStore CRD; install it, or give the store as src"
        )
    if not settings.names:
        return client.list("FeatureStore", settings.namespace or "", settings.labels)
    default = settings.namespace or client.connection.namespace
    named = dict.fromkeys(Identity(it.name, it.namespace or default) for it in settings.names)
    return [item for found in concurrently(lambda it: _named(client, it, settings.labels), named) for item in found]


def _named(client: Client, identity: Identity, labels: str) -> list[Object]:
    if not (found := client.get(resource_ref(identity))):
        return []
    # The operator takes its finalizer off after any run that succeeds, so a deletion cannot be left to someone else.
    if labels and not is_being_deleted(found):
        return client.list("FeatureStore", identity.namespace, labels, by_name(identity.name))
    return [found]
