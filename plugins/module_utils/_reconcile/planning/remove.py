"""The steps that remove one store."""

from __future__ import annotations

from ..._cluster.client import Client
from ..._cluster.errors import if_allowed
from ..._data import Object, dig
from ..._errors import FeastOpsError, contained
from ..._kinds import Ref
from ..._live import takeover
from ..._live.metadata import controller, is_being_deleted
from ..._live.owners import Record, Resource, identity_of, record_ref, resource_ref
from ..._live.status import Status
from ..._observe import stores
from ..._spec.store import Identity
from ..plan import Leave, Remove, StorePlan
from ..steps import Step
from . import claims, prune
from .context import Context, Draft

_LAST_ORDER = 0


def plan_removal(draft: Draft, context: Context) -> Remove | Leave:
    owner, snapshot = draft.owner, context.snapshot
    live = snapshot.children(owner)
    live |= prune.unlabelled(owner, snapshot, live, taking_over=any(map(takeover.wrote, live.values())))
    match owner:
        case Record():
            steps = _of_record(draft, live, context)
        case Resource() if _is_orphaned(draft.id, draft.live_owner or {}, live):
            draft.notes.append("its objects were orphaned, and stay as they are for whoever adopts them")
            return Leave(because="Orphaned")
        case Resource():
            steps = _of_resource(draft, live, context)
    for_claims, unused = claims.plan_for_removal(draft, live, context)
    if not (steps or for_claims or unused or draft.live_owner):
        missing = "" if snapshot.has_namespace(draft.id.namespace) else f', nor a namespace "{draft.id.namespace}"'
        draft.notes.append(f"it was not found: there is no such store{missing}; if there should be, check the context")
    return Remove(steps=(*for_claims, *steps), unused_claims=unused)


def warn_of_dependants(planned: list[StorePlan], client: Client) -> list[StorePlan]:
    """Warn of each store that loses its registry with a removed one. We may not be allowed to see them all."""
    removed = {store.id for store in planned if isinstance(store.intent, Remove)}
    warnings: dict[Identity, list[str]] = {
        store.id: [] for store in planned if store.id in removed and store.owner.status.local_registry
    }
    try:
        for user, hub in _hubs_named(client, list(warnings)) if warnings else ():
            if hub in warnings and user not in removed:
                warnings[hub].append(
                    f"FeatureStore {user} names it in feastRef, and loses its registry; point that elsewhere"
                )
    except FeastOpsError as error:
        warnings = {
            hub: [f"other stores may name it in feastRef, which could not be checked: {error}"] for hub in warnings
        }
    return [store.remarked(warnings=warnings[store.id]) if warnings.get(store.id) else store for store in planned]


@contained()
def _hubs_named(client: Client, hubs: list[Identity]) -> list[tuple[Identity, Identity | None]]:
    """Return each store that could name one of the hubs, with the hub that it does name."""
    return [(identity_of(it), Status.of(it).registry_owner) for it in _visible_stores(client, hubs)]


def _visible_stores(client: Client, hubs: list[Identity]) -> list[Object]:
    if (everywhere := if_allowed(lambda: stores.list_stores(client), None)) is not None:
        return everywhere
    return [
        owner for namespace in sorted({it.namespace for it in hubs}) for owner in stores.list_stores(client, namespace)
    ]


def _of_record(draft: Draft, live: dict[Ref, Object], context: Context) -> list[Step]:
    """Plan to delete every child, and the record last, so that a run that is cut short leaves what the next needs."""
    # This tells even a caller who may not read custom resources that the store, and its claims, are in use.
    resource = resource_ref(draft.id)
    if any(
        (dig(it, "kind"), dig(it, "name")) == (resource.kind, resource.name) for it in map(controller, live.values())
    ):
        raise stores.run_by_operator()
    steps: list[Step] = [*prune.deletions(draft.owner, live, (), context.comparer, removing=True)]
    if draft.live_owner and not is_being_deleted(draft.live_owner):
        steps.append(context.comparer.deletion(draft.live_owner).model_copy(update={"order": _LAST_ORDER}))
    return steps


def _of_resource(draft: Draft, live: dict[Ref, Object], context: Context) -> list[Step]:
    """Plan to delete what the garbage collector cannot. It takes the rest, in the way that the deletion asked for."""
    client_config = Ref("ConfigMap", draft.id.namespace, draft.id.child("client"))
    left_to_us = {ref: item for ref, item in live.items() if not ref.namespace or ref == client_config}
    return [*prune.deletions(draft.owner, left_to_us, (), context.comparer, removing=True)]


def _is_orphaned(identity: Identity, resource: Object, live: dict[Ref, Object]) -> bool:
    """Say whether `--cascade=orphan` was used. It shows as a finalizer, and then as children that have been let go."""
    deployment = live.get(Ref("Deployment", identity.namespace, identity.child()))
    let_go = deployment is not None and dig(controller(deployment), "uid") != resource["metadata"]["uid"]
    return let_go or record_ref(identity) in live or "orphan" in resource["metadata"].get("finalizers", ())
