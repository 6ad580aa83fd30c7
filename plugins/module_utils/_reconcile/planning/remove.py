"""The steps that remove one store, or the objects that it has and no longer wants."""

from __future__ import annotations

from collections.abc import Collection

from ..._cluster.client import Client, concurrently
from ..._cluster.errors import if_allowed
from ..._data import Object, dig
from ..._errors import FeastOpsError, contained
from ..._kinds import CHILDREN, CLAIM, Ref
from ..._live import takeover
from ..._live.metadata import controller, is_being_deleted
from ..._live.owners import Owner, Record, child_ref, fixed_names, identity_of, is_ours, record_ref, servers_ref
from ..._live.status import Status
from ..._observe import stores
from ..._observe.snapshot import Snapshot
from ..._spec.store import Identity
from ..plan import Leave, Remove
from ..steps import Delete
from . import claims
from .compare import Comparer
from .context import Context, Draft

_LAST_ORDER = 0


def plan_removal(draft: Draft, context: Context) -> Remove | Leave:
    owner, snapshot = draft.owner, context.snapshot
    live = snapshot.children(owner)
    live |= unlabelled(owner, snapshot, live, taking_over=any(map(takeover.wrote, live.values())))
    if isinstance(owner, Record):
        steps = _of_record(draft, live, context)
    elif _is_orphaned(draft.id, draft.live_owner or {}, live):
        draft.notes.append("its objects were orphaned, and stay as they are for whoever adopts them")
        return Leave(because="Orphaned")
    else:  # We delete what the garbage collector cannot. It takes the rest, in the way that the deletion asked for.
        client_config = child_ref(draft.id, "ConfigMap", "client")
        left_to_us = {ref: item for ref, item in live.items() if not ref.namespace or ref == client_config}
        steps = deletions(owner, left_to_us, (), context.comparer, removing=True)
    for_claims, unused = claims.plan_for_removal(draft, live, context)
    if not (steps or for_claims or unused or draft.live_owner):
        missing = "" if snapshot.has_namespace(draft.id.namespace) else f', nor a namespace "{draft.id.namespace}"'
        draft.notes.append(f"it was not found: there is no such store{missing}; if there should be, check the context")
    return Remove(steps=(*for_claims, *steps), unused_claims=unused)


def warn_of_dependants(drafts: list[Draft], client: Client) -> None:
    """Warn of each store that loses its registry with a removed one. We may not be allowed to see them all."""
    removed = {draft.id: draft for draft in drafts if isinstance(draft.intent, Remove)}
    if not (hubs := {it: draft for it, draft in removed.items() if draft.owner.status.local_registry}):
        return
    try:
        with contained():
            if (visible := if_allowed(lambda: stores.list_stores(client), None)) is None:
                namespaces = sorted({hub.namespace for hub in hubs})
                visible = [owner for namespace in namespaces for owner in stores.list_stores(client, namespace)]
            named = [(identity_of(it), Status.of(it).registry_owner) for it in visible]
    except FeastOpsError as error:
        for draft in hubs.values():
            draft.warnings.append(f"other stores may name it in feastRef, which could not be checked: {error}")
        return
    for user, hub in named:
        if hub in hubs and user not in removed:
            text = f"FeatureStore {user} names it in feastRef, and loses its registry; point that elsewhere"
            hubs[hub].warnings.append(text)


def _of_record(draft: Draft, live: dict[Ref, Object], context: Context) -> list[Delete]:
    """Plan to delete every child, and the record last, so that a run that is cut short leaves what the next needs."""
    # This tells even a caller who may not read custom resources that the store, and its claims, are in use.
    if ("FeatureStore", draft.id.name) in {(it["kind"], it["name"]) for it in map(controller, live.values()) if it}:
        raise stores.run_by_operator()
    steps = deletions(draft.owner, live, (), context.comparer, removing=True)
    if draft.live_owner and not is_being_deleted(draft.live_owner):
        steps.append(context.comparer.deletion(draft.live_owner).but(order=_LAST_ORDER))
    return steps


def _is_orphaned(identity: Identity, resource: Object, live: dict[Ref, Object]) -> bool:
    """Say whether `--cascade=orphan` was used. It shows as a finalizer, and then as children that have been let go."""
    deployment = live.get(servers_ref(identity))
    let_go = deployment is not None and dig(controller(deployment), "uid") != resource["metadata"]["uid"]
    return let_go or record_ref(identity) in live or "orphan" in resource["metadata"].get("finalizers", ())


def unlabelled(owner: Owner, snapshot: Snapshot, known: Collection[Ref], *, taking_over: bool) -> dict[Ref, Object]:
    """Find the children that no list shows: their labels were stripped, or an early Go operator made them."""

    def read(ref: Ref) -> Object | None:
        return snapshot.get_if_allowed(ref) if CHILDREN[ref.kind].optional else snapshot.get(ref)

    had = owner.kinds_had
    names = [*fixed_names(owner.id), *sorted(owner.status.chosen_names(owner.id))]
    refs = [ref for ref in names if ref not in known and (ref.kind in had or not CHILDREN[ref.kind].rare)]
    roles = snapshot.list("Role", owner.id.namespace, takeover.roles_selector(owner.id)) if taking_over else []
    return {Ref.of(item): item for item in (*concurrently(read, refs), *roles) if item}


def deletions(
    owner: Owner, live: dict[Ref, Object], kept: Collection[Ref], comparer: Comparer, *, removing: bool
) -> list[Delete]:
    """Plan to delete each of the store's objects that is not to be kept. Claims and the record are not among them."""
    spared = {*kept, record_ref(owner.id)}
    others = (item for ref, item in sorted(live.items()) if ref not in spared and ref.kind != CLAIM)
    stale = [item for item in others if is_ours(item, owner) and not is_being_deleted(item)]
    return concurrently(lambda item: comparer.deletion(item, _stage(owner.id, Ref.of(item), removing)), stale)


def _stage(identity: Identity, ref: Ref, removing: bool) -> str:
    if ref.kind == "HorizontalPodAutoscaler" and not removing:
        return "deployments"  # Or it would rescale the Deployment after we have set its replicas.
    if removing and ref == child_ref(identity, "ConfigMap", "client"):
        return "configuration"  # Or another run could announce the store again, after our discovery stage.
    return "prune"
