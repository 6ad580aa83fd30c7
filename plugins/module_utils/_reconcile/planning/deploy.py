"""The plan for deploying one store: check its place, gather the facts, render, and compare."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..._cluster.errors import ApiError
from ..._data import Object, digest
from ..._errors import Problem, SpecError, StoreError, dotted
from ..._kinds import CHILDREN, Ref
from ..._labels import DIGEST, query, selector
from ..._live import claims as live_claims
from ..._live.conditions import Rollout, unfinished
from ..._live.discovery import Announcement
from ..._live.metadata import annotation, is_being_deleted
from ..._live.owners import Resource, being_deleted, is_named_for_content
from ..._live.status import Published, Status
from ..._live.templates import is_unsafe
from ..._observe import stores, workloads
from ..._observe.mlflow import with_mlflow
from ..._render.client_config import announcement
from ..._render.endpoints import EXPOSING_KINDS, external_addresses, is_assigned_later, service_hostnames
from ..._render.objects import named
from ..._spec import python
from ..._spec.cautions import cautions
from ..._spec.defaults import FEAST_VERSION, Facts
from ..._spec.feast_versions import server_image, spelt
from ..._spec.sharing import has_durable_registry
from ..._spec.store import Identity, Store
from ..plan import Deploy, Recipe
from ..resolve import Rendered, Surroundings, hub_has_failed, reference_problem, resolve
from ..steps import Apply, Replace
from . import callers, claims, holding, moves, settings
from .children import check_account, plan_children, refuse_beside_operator
from .context import Context, Draft, Pinned


def plan_deployment(
    draft: Draft, given: Store, context: Context, peers: Mapping[Identity, Store | None]
) -> tuple[Deploy, list[Object]]:
    """Return what to do for the store, and the shared objects that it needs.

    `peers` are the stores of this run that a `feastRef` can name, with None for one that has failed.
    """
    snapshot, owner = context.snapshot, draft.owner
    if folder := context.settings.facts_for(given).repository:
        draft.notes.extend(folder.notes)
        draft.warnings.extend(folder.warnings)
    _check_place(draft, given, context)
    if not given.spec.feast_project_dir and (deployed := owner.status.store(draft.id)) and deployed.has_folder:
        text = "is not set, but the store runs a folder; give that as repository again, or set another source"
        raise SpecError([Problem(dotted("spec.feastProjectDir"), text)])
    facts = _facts(given, context)
    if given.has_metrics and not facts.service_monitors:
        draft.notes.append("its ServiceMonitor was skipped, as the cluster lacks that API")
    if given.extensions.alerts and not facts.prometheus_rules:
        draft.notes.append("its PrometheusRule was skipped, as the cluster lacks that API")
    running = holding.running_deployments(owner, snapshot)
    servers = running.get(Ref("Deployment", draft.id.namespace, draft.id.child()))
    image = server_image(servers) if servers else ""
    facts = replace(
        facts,
        storage_class=claims.has_default_claim(draft.id, servers, snapshot),
        feast_versions=workloads.feast_versions(snapshot, draft.id, owner.status, image),
    )
    pinned = _pinned(draft, given, facts, servers, context, peers)
    rendered, facts = pinned.rendered, pinned.rendered.facts
    draft.warnings.extend([*map(str, rendered.warnings), *claims.check_referenced(given, context)])
    children = plan_children(draft, pinned, context)
    draft.settings.extend(settings.changed(Ref.of(servers), children.live, rendered.objects) if servers else ())
    deployed = moves.running(owner.status.store(draft.id) or rendered.store, children.live)
    if servers and children.restarts:
        claims.refuse_loss(rendered.store, deployed, servers, snapshot)
    draft.warnings.extend(moves.warnings(rendered, deployed, children.live))
    draft.notes.extend([*moves.restarts(children.steps, deployed), *claims.notes(rendered.store)])
    if rendered.obstacle and given.spec.services.run_feast_apply_on_init is None:
        draft.notes.append(f"it has no releases, as {rendered.obstacle}")
    draft.notes.extend([*callers.notes(rendered, servers), *holding.notes(rendered, servers)])
    draft.notes.extend(filter(None, [facts.lacking_grant, *python.unused_file(given, facts)]))
    draft.warnings.extend(callers.warnings(rendered, servers))

    deployments = [item for item in rendered.objects if item["kind"] == "Deployment"]
    mounted = {name for item in deployments for name in live_claims.mounted_by(item)}
    announced = announcement(rendered.store, facts)
    lacks_data = any(
        isinstance(it, Apply | Replace) and is_named_for_content(it.ref, draft.id) for it in children.steps
    )
    intent = Deploy(
        steps=tuple(children.steps),
        published=_published(rendered, owner.status),
        deployment_digest=next(digest(it) for it in deployments if it["metadata"]["name"] == draft.id.child()),
        components=_components(rendered.store),
        was_ready=_was_ready(draft, running),
        announcement=Announcement(announced.get("lineage")) if announced else None,
        exposing=tuple(ref for ref in _exposing(rendered) if ref.kind not in snapshot.unseen[draft.id]),
        recipe=_recipe(draft, given, facts, is_whole=pinned.is_repeated) if lacks_data or pinned.is_repeated else None,
        taking_over=children.taking_over,
        leaves_unsafe=not rendered.held and any(map(is_unsafe, running.values())),
        applies=not rendered.store.release and has_durable_registry(rendered.store),
        installs=python.only_pods_know(rendered.store),
        release=pinned.release,
        deferred=children.deferred,
        rollouts=tuple(map(Rollout.of, running.values())) if context.settings.fleet else None,
        unused_claims=claims.unused(draft.id, live_claims.made_by(draft.id, children.live), mounted, context),
    )
    return intent, [item for item in rendered.objects if CHILDREN[item["kind"]].shared]


def _pinned(
    draft: Draft,
    given: Store,
    facts: Facts,
    servers: Object | None,
    context: Context,
    peers: Mapping[Identity, Store | None],
) -> Pinned:
    """Render the store and decide its pods. It gets a default claim only with new pods, so that restarts none."""
    surroundings = _surroundings(context, peers)
    try:
        rendered = resolve(given, facts, surroundings)
        given, facts = rendered.given, rendered.facts
    finally:
        draft.warnings.extend(map(str, cautions(given, facts)))
    if rendered.fatal:
        raise SpecError(rendered.fatal)
    pinned = context.pin(draft, rendered, context)
    is_renewed = rendered.lacks_claim and holding.has_new_template(pinned.rendered, servers)
    if is_renewed and claims.has_default_class(rendered.store, context.snapshot):
        return context.pin(draft, resolve(given, replace(facts, storage_class=True), surroundings), context)
    return pinned


def _check_place(draft: Draft, given: Store, context: Context) -> None:
    """Fail unless the store's namespace and account are there, and the store may run in them."""
    snapshot, name = context.snapshot, draft.id.namespace
    namespace = snapshot.namespace(name)
    if namespace is None and not context.companions.as_it_will_be(Ref("Namespace", "", name)):
        raise StoreError(f'metadata.namespace: there is no namespace "{name}"; create it, or add it to the input')
    if namespace and is_being_deleted(namespace):
        raise being_deleted(namespace)
    check_account(given, snapshot)
    if isinstance(draft.owner, Resource):
        stores.refuse_record(snapshot, draft.id)
        refuse_beside_operator(given, snapshot)


def _facts(given: Store, context: Context) -> Facts:
    snapshot = context.snapshot
    facts = replace(
        context.settings.facts_for(given),
        openshift=snapshot.client.serves("Route"),
        http_routes=snapshot.client.serves("HTTPRoute"),
        service_monitors=snapshot.serves("ServiceMonitor", given.id.namespace),
        prometheus_rules=bool(given.extensions.alerts) and snapshot.serves("PrometheusRule", given.id.namespace),
    )
    return with_mlflow(given, facts, snapshot)


def _surroundings(context: Context, peers: Mapping[Identity, Store | None]) -> Surroundings:
    def status_of(identity: Identity) -> Status | None:
        try:
            found = stores.find_store(context.snapshot, identity)
        except ApiError as error:
            # No SpecError, as this may pass with no change to the spec or to its target.
            raise StoreError(str(reference_problem(f"FeatureStore {identity} was not found: {error}"))) from error
        status = Status.of(found) if found else None
        if identity in peers and not (status and status.applied):
            raise hub_has_failed(identity)
        return status

    def get(ref: Ref) -> Object | None:
        return context.companions.as_it_will_be(ref) or context.snapshot.get(ref)

    return Surroundings(get, status_of, peers.get)


def _published(rendered: Rendered, before: Status) -> Published:
    store = rendered.store
    # `externalAddresses` goes with the extensions, as the Go operator's CRD knows neither.
    addresses = external_addresses(store.id, rendered.objects) if store.extensions.exposures else None
    return Published(
        applied=holding.applied(rendered, before.applied),
        client_config_map=store.id.child("client"),
        cron_job=None if store.extensions.jobs else store.id.child(),
        feast_version=_feast_version(rendered),
        selector=query(selector(store.id.name)),
        service_hostnames=service_hostnames(store, rendered.facts),
        external_addresses=addresses or None,
        pending_upgrade=rendered.pending or None,
    )


def _feast_version(rendered: Rendered) -> str:
    """Return the version in the main server's image.

    Until a pod has told that, the stored status has the default's, as under the Go operator. `info` omits it.
    """
    deployment = named(rendered.objects, "Deployment", rendered.store.id.child()) or {}
    return spelt(rendered.facts.version_in(server_image(deployment)) or ()) or FEAST_VERSION


def _components(store: Store) -> tuple[str, ...]:
    services = store.spec.services
    has = {
        "authorization": store.auth_type != "no_auth",
        "offline": services.offline_store,
        "online": store.online,
        "registry": services.registry and services.registry.local,
        "ui": services.ui,
        "lineage": store.lineage_server,
        "client": True,
        "cronjob": True,
    }
    return tuple(component for component, present in has.items() if present)


def _was_ready(draft: Draft, running: dict[Ref, Object]) -> bool:
    """Say whether the deployed spec has rolled out. A run that does not wait ends before it can see that."""
    status, by_name = draft.owner.status, {ref.name: item for ref, item in running.items()}
    expected = status.deployed and status.deployed.deployment_digest
    is_deployed = annotation(by_name.get(draft.id.child()), DIGEST) == expected if expected else status.is_settled
    return is_deployed and not any(unfinished(by_name.get(name)) for name in status.deployments(draft.id))


def _exposing(rendered: Rendered) -> tuple[Ref, ...]:
    if not (rendered.store.extensions.exposures and any(map(is_assigned_later, rendered.objects))):
        return ()
    return tuple(Ref.of(item) for item in rendered.objects if item["kind"] in EXPOSING_KINDS)


def _recipe(draft: Draft, given: Store, facts: Facts, *, is_whole: bool) -> Recipe:
    ours = {key: value for key, value in draft.manifest.annotations.items() if key.startswith("feast.dev/")}
    spec = given.spec.model_dump(by_alias=True, exclude_unset=True)
    facts = facts if is_whole else replace(facts, repository=None)
    labels, has_credentials = draft.manifest.labels, bool(given.credentials)
    return Recipe(spec=spec, labels=labels, annotations=ours, facts=facts, has_credentials=has_credentials)
