"""The plan for deploying one store: check its place, gather the facts, render, and compare."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pydantic import TypeAdapter, ValidationError

from ..._cluster.errors import ApiError
from ..._data import Object, dig, digest
from ..._errors import Problem, SpecError, StoreError, dotted
from ..._kinds import CHILDREN, Ref
from ..._labels import DIGEST, MANAGER, OPERATOR_HOME, query, selector
from ..._live.claims import made_by, mounted_by
from ..._live.conditions import Rollout, unfinished
from ..._live.discovery import mlflow_addresses
from ..._live.metadata import annotation, is_being_deleted
from ..._live.owners import Resource, being_deleted, child_ref, is_named_for_content, record_ref, servers_ref
from ..._live.status import Published, Status
from ..._live.templates import is_unsafe
from ..._observe.snapshot import Snapshot
from ..._observe.stores import find_store
from ..._observe.workloads import feast_versions
from ..._render.endpoints import EXPOSING_KINDS, external_addresses, is_assigned_later, service_hostnames
from ..._render.services import MLFLOW, announcement
from ..._spec import python
from ..._spec.cautions import cautions
from ..._spec.defaults import FEAST_VERSION, Facts
from ..._spec.feast_versions import server_image, spelt
from ..._spec.sharing import has_durable_registry, in_empty_dir
from ..._spec.store import Identity, Store
from ..plan import Deploy, Recipe
from ..resolve import Rendered, Surroundings, hub_has_failed, reference_problem, resolve
from ..steps import Apply, Replace
from . import claims, edits, holding
from .children import plan_children
from .context import Context, Draft, Pinned

_NOTED_ADDRESSES = TypeAdapter(tuple[str, str])


def plan_deployment(draft: Draft, given: Store, context: Context) -> Deploy:
    snapshot, status, facts = context.snapshot, draft.owner.status, context.settings.facts_for(given)
    if folder := facts.repository:
        draft.notes += folder.notes
        draft.warnings += folder.warnings
    _check_place(draft, given, context)
    facts = _with_apis(draft, given, facts, snapshot)
    running = holding.running_deployments(draft.owner, snapshot)
    servers = running.get(servers_ref(draft.id))
    facts = replace(
        facts,
        storage_class=claims.has_default_claim(draft.id, servers, snapshot),
        feast_versions=feast_versions(snapshot, draft.id, status, server_image(servers) if servers else ""),
    )
    pinned = _pinned(draft, given, facts, servers, context)
    rendered, store, facts = pinned.rendered, pinned.rendered.store, pinned.rendered.facts
    draft.warnings += [*map(str, rendered.warnings), *claims.check_referenced(given, context)]
    children = plan_children(draft, pinned, context)
    steps = children.steps

    edit = edits.Edit(rendered, status, children.live)
    if servers:
        draft.settings += edit.settings()
    if servers and children.restarts:
        edit.refuse_loss(snapshot)
    draft.warnings += [*edit.moves(), *(edits.warnings_for_callers(rendered, servers) if servers else ())]
    draft.notes += [*edit.restarts(steps), *_notes(given, rendered, servers)]

    mounted = {name for item in rendered.objects if item["kind"] == "Deployment" for name in mounted_by(item)}
    lacks_data = any(isinstance(it, Apply | Replace) and is_named_for_content(it.ref, draft.id) for it in steps)
    may_get_new_pods = not rendered.held and (bool(steps) or pinned.is_repeated)
    draft.roles = {ref: item for ref, item in rendered.by_ref.items() if CHILDREN[ref.kind].shared}
    return Deploy(
        steps=steps,
        published=_published(rendered, status),
        deployment_digest=digest(rendered.servers),
        components=_components(store),
        was_ready=_was_ready(draft, running),
        announcement=announcement(store, facts) or None,
        exposing=[ref for ref in _exposing(rendered) if ref.kind not in snapshot.unseen[draft.id]],
        recipe=_recipe(draft, given, facts, is_whole=pinned.is_repeated) if lacks_data or pinned.is_repeated else None,
        taking_over=children.taking_over,
        leaves_unsafe=may_get_new_pods and any(map(is_unsafe, running.values())),
        applies=not store.release and has_durable_registry(store),
        installs=python.only_pods_know(store),
        release=pinned.release,
        deferred=children.deferred,
        rollouts=list(map(Rollout.of, running.values())) if context.settings.fleet else None,
        unused_claims=claims.unused(draft.id, made_by(draft.id, children.live), mounted, context),
    )


def _check_place(draft: Draft, given: Store, context: Context) -> None:
    """Fail unless the store's namespace, account and repository are there, and the store may run in that place."""
    snapshot, name = context.snapshot, draft.id.namespace
    if not context.will_have_namespace(name):
        raise StoreError(f'metadata.namespace: there is no namespace "{name}"; create it, or add it to the input')
    if (namespace := snapshot.namespace(name)) and is_being_deleted(namespace):
        raise being_deleted(namespace)
    if (account := given.extensions.service_account) and account.name:
        _check_account(Ref("ServiceAccount", name, account.name), snapshot)
    if isinstance(draft.owner, Resource):
        if (record := record_ref(draft.id)) in snapshot.labelled(draft.id, "ConfigMap"):
            raise StoreError(
                f"a store of this name is run by a playbook ({record} is its record); "
                "to move it here, delete that ConfigMap with --cascade=orphan"
            )
        if snapshot.list("ServiceAccount", name, OPERATOR_HOME):  # Its CronJob could exec into the operator's pod.
            text = "is the operator's own, where a store could borrow its rights; move the store, or the operator"
            raise SpecError([Problem(dotted("metadata.namespace"), text)])
    if not given.spec.feast_project_dir and (deployed := draft.owner.status.store(draft.id)) and deployed.has_folder:
        text = "is not set, but the store runs a folder; give that as repository again, or set another source"
        raise SpecError([Problem(dotted("spec.feastProjectDir"), text)])


def _check_account(ref: Ref, snapshot: Snapshot) -> None:
    account, path = snapshot.get(ref), dotted("spec.extensions.serviceAccount.name")
    if account is None and ref.name != "default":  # Kubernetes is about to create that one.
        raise SpecError([Problem(path, f"there is no {ref}; create it, or remove this to get one of the store's own")])
    if dig(account, "metadata", "labels", "app.kubernetes.io/name") == MANAGER:
        raise SpecError([Problem(path, f"{ref} is the operator's own; name another")])


def _with_apis(draft: Draft, given: Store, facts: Facts, snapshot: Snapshot) -> Facts:
    """Return the facts with the optional APIs that the cluster has, and note what is skipped for want of one."""
    facts = replace(
        facts,
        openshift=snapshot.client.serves("Route"),
        http_routes=snapshot.client.serves("HTTPRoute"),
        service_monitors=snapshot.serves("ServiceMonitor", given.id.namespace),
        prometheus_rules=bool(given.extensions.alerts) and snapshot.serves("PrometheusRule", given.id.namespace),
    )
    if mlflow := _mlflow(given, snapshot):
        facts = replace(facts, mlflow_tracking_uri=mlflow[0], mlflow_ui_url=mlflow[1])
    if given.has_metrics and not facts.service_monitors:
        draft.notes.append("its ServiceMonitor was skipped, as the cluster lacks that API")
    if given.extensions.alerts and not facts.prometheus_rules:
        draft.notes.append("its PrometheusRule was skipped, as the cluster lacks that API")
    return facts


def _mlflow(store: Store, snapshot: Snapshot) -> tuple[str, str] | None:
    """Return the addresses of the cluster's MLflow, which stores log to unless they opt out.

    One that is merely not ready keeps its last addresses, as dropping them would restart every store twice.
    """
    asked, last = store.spec.mlflow, None
    complete = asked and asked.tracking_uri is not None and asked.ui_url is not None
    if (asked and not asked.enabled) or complete or not snapshot.client.serves("MLflow"):
        return None
    client_config = snapshot.labelled(store.id, "ConfigMap").get(child_ref(store.id, "ConfigMap", "client"))
    with suppress(ValidationError):
        last = _NOTED_ADDRESSES.validate_json(annotation(client_config, MLFLOW) or "")
    try:
        instances = snapshot.list("MLflow")
    except ApiError as error:
        needed = last or (asked and asked.tracking_uri is None)
        if error.absent or (error.forbidden and not needed):
            return None
        if not snapshot.passes_over(error, store.id, "MLflow"):
            raise
        return last
    return next(filter(None, map(mlflow_addresses, instances)), last if instances else None)


def _pinned(draft: Draft, given: Store, facts: Facts, servers: Object | None, context: Context) -> Pinned:
    """Render the store and decide its pods. It gets a default claim only with new pods, so that restarts none."""
    surroundings = Surroundings(context.get, partial(_status_of, context), context.peers.get)
    try:
        rendered = resolve(given, facts, surroundings)
        given, facts = rendered.given, rendered.facts
    finally:
        draft.warnings += map(str, cautions(given, facts))
    if rendered.fatal:
        raise SpecError(rendered.fatal)
    pinned = context.pin(draft, rendered, context)
    is_renewed = rendered.lacks_claim and holding.has_new_template(pinned.rendered, servers)
    if is_renewed and claims.has_default_class(rendered.store, context.snapshot):
        return context.pin(draft, resolve(given, replace(facts, storage_class=True), surroundings), context)
    return pinned


def _status_of(context: Context, hub: Identity) -> Status | None:
    try:
        found = find_store(context.snapshot, hub)
    except ApiError as error:
        # No SpecError, as this may pass with no change to the spec or to its target.
        raise StoreError(str(reference_problem(f"FeatureStore {hub} was not found: {error}"))) from error
    status = Status.of(found) if found else None
    if hub in context.peers and not (status and status.applied):
        raise hub_has_failed(hub)
    return status


def _notes(given: Store, rendered: Rendered, servers: Object | None) -> Iterator[str]:
    if (lost := in_empty_dir(rendered.store)) and not rendered.store.ephemeral:
        yield (
            f"the data of {lost} lasts only as long as the pod. To keep it, use a database or a claim; on a cluster "
            "with a default storage class, the next rollout gives one to the files in /feast-data"
        )
    if rendered.obstacle and given.spec.services.run_feast_apply_on_init is None:
        yield f"it has no releases, as {rendered.obstacle}"
    if servers:
        yield from edits.notes_for_callers(rendered, servers)
    if rendered.pending:
        yield holding.note(rendered, servers)
    yield from filter(None, [rendered.facts.lacking_grant, *python.unused_file(given, rendered.facts)])


def _published(rendered: Rendered, before: Status) -> Published:
    store = rendered.store
    # `externalAddresses` goes with the extensions, as the Go operator's CRD knows neither.
    addresses = external_addresses(store.id, rendered.objects) if store.extensions.exposures else None
    return Published(
        applied=holding.applied(rendered, before.applied),
        client_config_map=store.id.child("client"),
        cron_job=None if store.extensions.jobs else store.id.child(),
        # Until a pod has told the version, this is the default's, as under the Go operator. `info` omits it.
        feast_version=spelt(rendered.facts.version_in(server_image(rendered.servers)) or ()) or FEAST_VERSION,
        selector=query(selector(store.id.name)),
        service_hostnames=service_hostnames(store, rendered.facts),
        external_addresses=addresses or None,
        pending_upgrade=rendered.pending or None,
    )


def _components(store: Store) -> list[str]:
    services = store.spec.services
    has = {
        "authorization": store.auth_type != "no_auth",
        "offline": services.offline_store,
        "online": store.online,
        "registry": services.registry and services.registry.local,
        "ui": services.ui,
        "lineage": store.lineage_server,
    }
    return [*(component for component, present in has.items() if present), "client", "cronjob"]


def _was_ready(draft: Draft, running: dict[Ref, Object]) -> bool:
    """Say whether the deployed spec has rolled out. A run that does not wait ends before it can see that."""
    status, by_name = draft.owner.status, {ref.name: item for ref, item in running.items()}
    expected = status.deployed and status.deployed.deployment_digest
    is_deployed = annotation(by_name.get(draft.id.child()), DIGEST) == expected if expected else status.is_settled
    return is_deployed and not any(unfinished(by_name.get(name)) for name in status.deployments(draft.id))


def _exposing(rendered: Rendered) -> list[Ref]:
    is_needed = rendered.store.extensions.exposures and any(map(is_assigned_later, rendered.objects))
    return [ref for ref in rendered.by_ref if ref.kind in EXPOSING_KINDS] if is_needed else []


def _recipe(draft: Draft, given: Store, facts: Facts, *, is_whole: bool) -> Recipe:
    ours = {key: value for key, value in draft.manifest.annotations.items() if key.startswith("feast.dev/")}
    spec = given.spec.model_dump(by_alias=True, exclude_unset=True)
    facts = facts if is_whole else replace(facts, repository=None)
    labels, has_credentials = draft.manifest.labels, bool(given.credentials)
    return Recipe(spec=spec, labels=labels, annotations=ours, facts=facts, has_credentials=has_credentials)
