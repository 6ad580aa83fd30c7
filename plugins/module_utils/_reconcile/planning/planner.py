"""The first stage: validate, read what the specs refer to, render and compare. It stores nothing."""

from __future__ import annotations

from dataclasses import replace

from ..._cluster.client import Client, concurrently
from ..._cluster.errors import ApiError
from ..._data import Object, dig
from ..._errors import FeastOpsError, InputError, SpecError, StoreError
from ..._kinds import Ref, by_name
from ..._live import takeover as go_operator
from ..._live.ownership import name_clash
from ..._live.status import status_of
from ..._observe import stores as owners
from ..._observe.mlflow import with_mlflow
from ..._observe.snapshot import Survey
from ..._render.addresses import EXPOSING_KINDS, is_assigned_later
from ..._render.client_config import announcement
from ..._spec.cautions import cautions
from ..._spec.manifest import Input, Manifest, read_input
from ..._spec.store import DELETE_DATA, PAUSED, Identity, Store
from ..plan import Plan, SharedStep, StorePlan
from ..reporting import status
from ..resolve import World, reference_problem, resolve
from ..settings import Settings
from . import discovery
from .accounts import check_account, refuse_beside_operator
from .companions import Companions, home, plan_companions
from .compare import Comparer, being_deleted
from .deploy import Deploying
from .remove import plan_removal, warn_of_dependants


def make_plan(client: Client, settings: Settings) -> tuple[Plan, list[str]]:
    """The plan, and warnings about the input as a whole."""
    resources: dict[Identity, Object] = {}
    if settings.from_cluster:
        resources = {owners.identity_of(item): item for item in _custom_resources(client, settings)}
        given = Input([owners.manifest_of(item) for item in resources.values()])
        if not resources:
            given.warnings.append("from_cluster: no FeatureStore matches; check the name, namespace and labels")
    else:
        given = read_input(
            settings.documents(), settings.namespace, client.connection.namespace, specs=not settings.absent
        )
    client.serves("Namespace")  # A server that is out of reach is one error, and not one for each store.
    plan = _Planner(client, settings, given, resources).plan()
    if settings.from_cluster and not settings.check_mode and any(store.taking_over for store in plan.stores):
        _refuse_beside_go_operator(client)
    return plan, given.warnings


def _custom_resources(client: Client, settings: Settings) -> list[Object]:
    if not client.serves("FeatureStore"):
        raise InputError(
            f"from_cluster: {client.connection.server} has no FeatureStore CRD; install it, or give the store as src"
        )
    if not settings.name:
        return client.list("FeatureStore", settings.namespace or "", settings.labels)
    namespace = settings.namespace or client.connection.namespace
    if not (found := client.get(Ref("FeatureStore", namespace, settings.name))):
        return []
    # The runtime takes its finalizer off after any run that succeeds, so a deletion cannot be left to someone else.
    if settings.labels and not found["metadata"].get("deletionTimestamp"):
        return client.list("FeatureStore", namespace, settings.labels, by_name(settings.name))
    return [found]


def _refuse_beside_go_operator(client: Client) -> None:
    """As far as we may see."""
    try:
        go_operator.refuse_if_running(client)
    except ApiError as error:
        if not error.forbidden:
            raise


class _Planner:
    def __init__(self, client: Client, settings: Settings, given: Input, resources: dict[Identity, Object]) -> None:
        self._client, self._settings, self._given = client, settings, given
        self._manifests = {manifest.id: manifest for manifest in given.manifests}
        self._stores = {manifest.id: StorePlan(id=manifest.id, origin=manifest.origin) for manifest in given.manifests}
        self._owners: dict[Identity, Object | None] = dict(resources)
        self._survey = Survey(client, (manifest.id for manifest in given.manifests if manifest.well_named))
        self._comparer = Comparer(client, settings.check_mode, settings.diff)
        self._companions = Companions()
        self._peers: dict[Identity, Store] = {}

    def plan(self) -> Plan:
        stores, settings = list(self._stores.values()), self._settings
        self._survey.read_ahead()
        concurrently(self._find_owner, stores)
        if not settings.absent:
            self._plan_companions()
        manifests = (self._manifests[store.id] for store in stores if store.active and not store.removing)
        self._peers = {manifest.id: manifest.store for manifest in manifests if manifest.store}
        shared = [step for steps in concurrently(self._plan_store, stores) for step in steps]
        self._settle_collisions()
        self._fail_dependants()
        warn_of_dependants(stores, self._survey)
        plan = Plan(
            server=self._client.connection.server,
            check_mode=settings.check_mode,
            stores=stores,
            shared=[*self._companions.steps, *_merged(shared)],
            namespace_uids=self._namespace_uids(),
            discovery_namespace=settings.facts.discovery_namespace,
        )
        discovery.plan_entries(plan, self._survey, self._comparer, self._companions.outcome)
        return plan

    def _find_owner(self, store: StorePlan) -> None:
        manifest = self._manifests[store.id]
        store.warnings += map(str, manifest.warnings)
        with store.failing_alone():
            if manifest.well_named and not self._settings.from_cluster:
                try:
                    self._owners[store.id] = owners.find_record(self._survey, store.id)
                except FeastOpsError:
                    if not manifest.problems:
                        raise
            if live := self._owners.get(store.id):
                store.owner = owners.owner_of(live)
            deleted = self._settings.from_cluster and bool(dig(live, "metadata", "deletionTimestamp"))
            store.removing = self._settings.absent or deleted
            # No pause can hold back the garbage collector, so a deleted resource is cleaned up after all the same.
            store.paused = not deleted and owners.is_annotated(PAUSED, manifest, live, removing=store.removing)
            if store.paused:
                store.notes.append(f'it is paused by the annotation {PAUSED}: "true", so nothing was written')
            elif manifest.problems and not deleted:
                raise SpecError(manifest.problems)

    def _plan_companions(self) -> None:
        """Those of a namespace wait for the next run if none of its stores can go ahead."""
        homes = {identity.namespace for identity in self._stores}
        active = {store.id.namespace for store in self._stores.values() if store.active}
        items = [item for item in self._given.companions if active and home(Ref.of(item)) not in homes - active]
        self._companions = plan_companions(items, self._survey, self._comparer)
        for step in self._companions.steps:
            step.needed_by = self._dependants(step.ref)
        for ref, error in sorted(self._companions.errors.items()):
            for identity in self._dependants(ref):
                self._stores[identity].fail(error)

    def _dependants(self, companion: Ref) -> list[Identity]:
        """The stores of its namespace; if that has none, it may be for any."""
        return [identity for identity in self._stores if identity.namespace == home(companion)] or list(self._stores)

    def _plan_store(self, store: StorePlan) -> list[SharedStep]:
        manifest, owner = self._manifests[store.id], self._owners.get(store.id)
        if not store.active or not manifest.well_named:
            return []
        with store.failing_alone():
            if store.removing:
                delete_data = self._settings.delete_data or owners.is_annotated(
                    DELETE_DATA, manifest, owner, removing=True
                )
                plan_removal(store, owner, self._survey, self._comparer, delete_data=delete_data)
            elif manifest.store:
                return self._plan_deployment(store, manifest, manifest.store, owner)
        return []

    def _plan_deployment(
        self, store: StorePlan, manifest: Manifest, given: Store, owner: Object | None
    ) -> list[SharedStep]:
        survey, identity = self._survey, store.id
        self._check_namespace(identity.namespace)
        check_account(given, survey)
        if store.owner.kind == "FeatureStore":
            owners.refuse_record(survey, identity)
            refuse_beside_operator(given, survey)
        facts = replace(
            self._settings.facts,
            openshift=self._client.serves("Route"),
            http_routes=self._client.serves("HTTPRoute"),
            service_monitors=survey.serves("ServiceMonitor", identity.namespace),
        )
        client_ref = Ref("ConfigMap", identity.namespace, identity.child("client"))
        facts = with_mlflow(given, facts, survey, survey.labelled(identity, "ConfigMap").get(client_ref))
        store.warnings += map(str, cautions(given, facts))
        if given.has_metrics and not facts.service_monitors:
            store.notes.append("its ServiceMonitor was skipped, as the cluster lacks that API")
        rendered = resolve(given, facts, World(self._as_it_will_be, self._status_of, self._peers))
        store.facts, store.protected = rendered.facts, given.protected
        store.announcement = announcement(rendered.store, rendered.facts)
        store.status = status.from_spec(rendered.store, rendered.facts, rendered.objects)
        if given.extensions.exposures and any(map(is_assigned_later, rendered.objects)):
            store.exposing = [Ref.of(item) for item in rendered.objects if item["kind"] in EXPOSING_KINDS]
        deploying = Deploying(store, survey, self._comparer, self._companions.outcome)
        deploying.plan(manifest, rendered, owner)
        store.components = status.components(rendered.store)
        return deploying.shared

    def _check_namespace(self, name: str) -> None:
        namespace = self._survey.namespace(name)
        if namespace is None and Ref("Namespace", "", name) not in self._companions.outcome:
            raise StoreError(f'metadata.namespace: there is no namespace "{name}"; create it, or add it to the input')
        if namespace and namespace["metadata"].get("deletionTimestamp"):
            raise being_deleted(namespace)

    def _as_it_will_be(self, ref: Ref) -> Object | None:
        return self._companions.outcome.get(ref) or self._survey.get(ref)

    def _status_of(self, identity: Identity) -> Object | None:
        try:
            found = owners.find_store(self._survey, identity)
        except ApiError as error:
            # No SpecError, as this may pass with no change to the spec or to its target.
            raise StoreError(str(reference_problem(f"FeatureStore {identity} was not found: {error}"))) from error
        return None if found is None else status_of(found)

    def _settle_collisions(self) -> None:
        """Of two stores that would create the same object, the first one gets it."""
        taken: dict[Ref, Identity] = {}
        for store in (store for store in self._stores.values() if store.active):
            store.steps = [step for step in store.steps if not (step.borrowable and step.ref in taken)]
            created = [step.ref for step in store.steps if step.action == "created"]
            if clash := next((ref for ref in created if ref in taken), None):
                store.fail(name_clash(clash, f"FeatureStore {taken[clash]}"))
            else:
                taken |= dict.fromkeys(created, store.id)

    def _fail_dependants(self) -> None:
        for identity, given in self._peers.items():
            target = given.registry_owner
            if target in self._peers and self._stores[target].error and not self._stores[target].owner.status:
                self._stores[identity].fail(reference_problem(f"FeatureStore {target} failed; mend that store first"))

    def _namespace_uids(self) -> dict[str, str]:
        names = {store.id.namespace for store in self._stores.values() if store.active and store.steps}
        return {name: uid for name in names if (uid := dig(self._survey.namespace(name), "metadata", "uid"))}


def _merged(steps: list[SharedStep]) -> list[SharedStep]:
    merged: dict[Ref, SharedStep] = {}
    for step in steps:
        if merged.setdefault(step.ref, step) is not step:
            merged[step.ref].needed_by += step.needed_by
    return list(merged.values())
