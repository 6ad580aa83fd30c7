"""The steps that remove one store."""

from __future__ import annotations

from ..._cluster.errors import ApiError
from ..._data import Object, dig
from ..._kinds import Ref
from ..._live import claims
from ..._live.ownership import controller, owner_ref
from ..._live.status import status_of
from ..._observe import stores as owners
from ..._observe.snapshot import Survey
from ..._spec.store import Identity
from ..plan import StorePlan
from . import prune
from .compare import Comparer


def plan_removal(
    store: StorePlan, owner: Object | None, survey: Survey, comparer: Comparer, *, delete_data: bool
) -> None:
    """The record goes last, so that a run that is cut short leaves what the next one needs."""
    live = survey.children(store.id, must_see=owners.kinds_ever_had(owner))
    live |= prune.strays(store, survey, live)
    made = claims.made_by(store.id, live)
    if store.owner.kind == "ConfigMap" and any(_has_resource_as_owner(store.id, item) for item in live.values()):
        raise owners.run_by_operator()
    if store.owner.kind == "FeatureStore":
        if _is_orphaned(store.id, owner or {}, live):
            store.notes.append("its objects were orphaned, and stay as they are for whoever adopts them")
            store.removing, store.paused = False, True
            return
        # The garbage collector takes the rest, as the deletion asked: in the background or in the foreground.
        client = Ref("ConfigMap", store.id.namespace, store.id.child("client"))
        live = {ref: item for ref, item in live.items() if not ref.namespace or ref == client}
    store.steps = prune.plan_deletions(store, live, (), comparer)
    if delete_data:
        store.steps += map(comparer.deletion, made)
    else:
        store.steps += claims.releases(store.id, made)
        store.unused_claims = claims.unused(made, [])
    if owner and store.owner.kind == "ConfigMap" and not owner["metadata"].get("deletionTimestamp"):
        store.steps.append(comparer.deletion(owner))


def warn_of_dependants(stores: list[StorePlan], survey: Survey) -> None:
    """Of stores that use a removed one's registry, as far as we may see."""
    removed = {store.id: store for store in stores if store.removing and store.active}
    with_registry = [
        identity
        for identity, store in removed.items()
        if dig(store.owner.status, "applied", "services", "registry", "local")
    ]
    if not with_registry:
        return
    try:
        others = owners.list_stores(survey.client)
    except ApiError as error:
        if not error.forbidden:
            raise
        namespaces = sorted({identity.namespace for identity in with_registry})
        others = [owner for namespace in namespaces for owner in owners.list_stores(survey.client, namespace)]
    for other in others:
        target = dig(status_of(other), "applied", "services", "registry", "remote", "feastRef")
        store = removed.get(Identity(str(dig(target, "name")), str(dig(target, "namespace"))))
        user = owners.identity_of(other)
        if store and user not in removed:
            store.warnings.append(
                f"FeatureStore {user} names it in feastRef, and loses its registry; point that elsewhere"
            )


def _has_resource_as_owner(identity: Identity, item: Object) -> bool:
    """This tells even a caller who may not read custom resources that the store, and its claims, are in use."""
    return (dig(controller(item), "kind"), dig(controller(item), "name")) == ("FeatureStore", identity.name)


def _is_orphaned(identity: Identity, resource: Object, live: dict[Ref, Object]) -> bool:
    """`--cascade=orphan` shows as a finalizer at first, and then as children that the resource no longer owns."""
    deployment = live.get(Ref("Deployment", identity.namespace, identity.child()))
    let_go = deployment is not None and dig(controller(deployment), "uid") != resource["metadata"]["uid"]
    return let_go or owner_ref(identity, "ConfigMap") in live or "orphan" in resource["metadata"].get("finalizers", ())
