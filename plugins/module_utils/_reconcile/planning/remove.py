"""The steps that remove one store, or the objects that it has and no longer wants."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection

from ..._cluster.client import Client, concurrently
from ..._cluster.errors import if_allowed
from ..._data import Object, dig
from ..._errors import FeastOpsError, contained
from ..._kinds import CHILDREN, CLAIM, Ref
from ..._labels import REVISION
from ..._live import takeover
from ..._live.metadata import annotation, controller, is_being_deleted
from ..._live.owners import (
    Owner,
    Record,
    Resource,
    fixed_names,
    identity_of,
    is_named_for_content,
    is_ours,
    record_ref,
    resource_ref,
)
from ..._live.status import Status
from ..._observe import stores, workloads
from ..._observe.snapshot import Snapshot
from ..._spec.references import named_in
from ..._spec.store import Identity
from ..plan import Leave, Remove, StorePlan
from ..steps import Delete, Step
from . import claims
from .compare import Comparer
from .context import Context, Draft

_LAST_ORDER = 0


def plan_removal(draft: Draft, context: Context) -> Remove | Leave:
    owner, snapshot = draft.owner, context.snapshot
    live = snapshot.children(owner)
    live |= unlabelled(owner, snapshot, live, taking_over=any(map(takeover.wrote, live.values())))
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
    steps: list[Step] = [*deletions(draft.owner, live, (), context.comparer, removing=True)]
    if draft.live_owner and not is_being_deleted(draft.live_owner):
        steps.append(context.comparer.deletion(draft.live_owner).model_copy(update={"order": _LAST_ORDER}))
    return steps


def _of_resource(draft: Draft, live: dict[Ref, Object], context: Context) -> list[Step]:
    """Plan to delete what the garbage collector cannot. It takes the rest, in the way that the deletion asked for."""
    client_config = Ref("ConfigMap", draft.id.namespace, draft.id.child("client"))
    left_to_us = {ref: item for ref, item in live.items() if not ref.namespace or ref == client_config}
    return [*deletions(draft.owner, left_to_us, (), context.comparer, removing=True)]


def _is_orphaned(identity: Identity, resource: Object, live: dict[Ref, Object]) -> bool:
    """Say whether `--cascade=orphan` was used. It shows as a finalizer, and then as children that have been let go."""
    deployment = live.get(Ref("Deployment", identity.namespace, identity.child()))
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
    stale = [
        item
        for ref, item in sorted(live.items())
        if ref not in kept
        and ref.kind != CLAIM
        and ref != record_ref(owner.id)
        and is_ours(item, owner)
        and not is_being_deleted(item)
    ]
    return concurrently(lambda item: comparer.deletion(item, _stage(owner.id, Ref.of(item), removing)), stale)


def history(identity: Identity, snapshot: Snapshot, live: dict[Ref, Object], wanted: Collection[Ref]) -> list[Object]:
    """Return the store's ReplicaSets and Jobs. They are read only if it has had an earlier revision."""
    has_old_content = any(ref not in wanted and is_named_for_content(ref, identity) for ref in live)
    if not has_old_content and {annotation(item, REVISION) for item in live.values()} <= {None, "1"}:
        return []
    reads: list[Callable[[], list[Object]]] = [
        functools.partial(workloads.replica_sets, snapshot, identity),
        functools.partial(workloads.early_replica_sets, snapshot, identity),
        lambda: list(snapshot.labelled(identity, "Job").values()) if has_old_content else [],
    ]
    # The revisions of a Deployment that is pruned go with it, and so keep nothing alive.
    pruned = {item["metadata"]["uid"] for ref, item in live.items() if ref.kind == "Deployment" and ref not in wanted}
    found = (item for items in concurrently(lambda read: read(), reads) for item in items)
    return [item for item in found if dig(controller(item), "uid") not in pruned]


def still_in_use(identity: Identity, past: list[Object]) -> set[Ref]:
    """Return the configurations that old pods restart with, and that `kubectl rollout undo` goes back to."""
    named = {source for item in past for source in named_in(dig(item, "spec", "template", "spec") or {})}
    refs = (Ref(kind, identity.namespace, name) for kind, name in named)
    return {ref for ref in refs if is_named_for_content(ref, identity)}


def _stage(identity: Identity, ref: Ref, removing: bool) -> str:
    if ref.kind == "HorizontalPodAutoscaler" and not removing:
        return "deployments"  # Or it would rescale the Deployment after we have set its replicas.
    if removing and ref == Ref("ConfigMap", identity.namespace, identity.child("client")):
        return "configuration"  # Or another run could announce the store again, after our discovery stage.
    return "prune"
