"""What a store has and no longer wants."""

from __future__ import annotations

from collections.abc import Collection

from ..._data import Object, dig, leaves
from ..._kinds import KINDS, Ref
from ..._labels import MANAGED_BY, NAME, REVISION, SERVICE_TYPE, query, store_named_by
from ..._live.claims import CLAIM
from ..._live.diff import literal_configs
from ..._live.ownership import controller, is_ours, owner_ref
from ..._observe.snapshot import OPTIONAL_KINDS, Survey
from ..._render.rbac import CLUSTER_ROLES, cluster_binding_name
from ..._spec.store import Identity
from ..plan import STAGE_OF_KIND, Step, StorePlan
from .compare import Comparer

# Every fixed name that a child can have, as the suffix after `feast-<name>`.
_SUFFIXES = {
    "ConfigMap": ("client", "client-ca"),
    "CronJob": ("",),
    "Deployment": ("", "lineage"),
    "HorizontalPodAutoscaler": ("",),
    CLAIM: ("online", "offline", "registry"),
    "PodDisruptionBudget": ("",),
    "Role": ("", "cronjob", "batch-engine", "batch-driver"),
    "RoleBinding": ("", "cronjob", "batch-engine", "batch-driver", "mlflow-integration"),
    "Route": ("ui",),
    "Service": ("online", "offline", "registry", "registry-rest", "ui", "lineage"),
    "ServiceAccount": ("", "cronjob", "batch-driver"),
    "ServiceMonitor": ("online",),
    # The Go operator's.
    "ClusterRoleBinding": ("cluster-binding", "oidc-token-review"),
}


def strays(store: StorePlan, survey: Survey, known: Collection[Ref]) -> dict[Ref, Object]:
    """Children that no label list shows: their labels were stripped, or an early Go operator made them."""
    identity = store.id
    refs = [
        Ref(kind, identity.namespace if KINDS[kind].namespaced else "", identity.child(suffix))
        for kind, suffixes in _SUFFIXES.items()
        for suffix in suffixes
    ]
    refs += (Ref("ClusterRoleBinding", "", cluster_binding_name(identity, mode)) for mode in CLUSTER_ROLES)
    found = {
        ref: survey.get_if_allowed(ref) if ref.kind in OPTIONAL_KINDS else survey.get(ref)
        for ref in refs
        if ref not in known
    }
    if store.taking_over:
        roles = survey.client.list(
            "Role", identity.namespace, query({NAME: identity.name, SERVICE_TYPE: "authorization"})
        )
        found |= {Ref.of(role): role for role in roles}
    return {ref: item for ref, item in found.items() if item}


def plan_deletions(
    store: StorePlan, live: dict[Ref, Object], wanted: Collection[Ref], comparer: Comparer
) -> list[Step]:
    """In the reverse of the order of writing, so that nothing is left without what it depends on."""
    order = list(STAGE_OF_KIND)
    stale = [
        item
        for ref, item in sorted(live.items(), key=lambda entry: (-order.index(entry[0].kind), entry[0]))
        if ref not in wanted
        and ref.kind != CLAIM
        and ref != owner_ref(store.id, "ConfigMap")
        and is_ours(item, store.id, store.owner)
        and not item["metadata"].get("deletionTimestamp")
    ]
    return [comparer.deletion(item, _stage(store, Ref.of(item))) for item in stale]


def history(identity: Identity, survey: Survey, live: dict[Ref, Object], wanted: Collection[Ref]) -> list[Object]:
    """The store's ReplicaSets and Jobs. They are read only if it has had an earlier revision."""
    old_configs = any(ref.kind == "Secret" and ref not in wanted for ref in live)
    revisions = {dig(item, "metadata", "annotations", REVISION) for item in live.values()}
    kinds = ("ReplicaSet", "Job") if old_configs else ("ReplicaSet",) if revisions - {None, "1"} else ()
    # The revisions of a Deployment that is pruned go with it, and so keep no configuration alive.
    pruned = {item["metadata"]["uid"] for ref, item in live.items() if ref.kind == "Deployment" and ref not in wanted}
    found = [item for kind in kinds for item in survey.labelled(identity, kind).values()]
    found += early_replica_sets(identity, survey) if kinds else ()
    return [item for item in found if dig(controller(item), "uid") not in pruned]


def early_replica_sets(identity: Identity, survey: Survey) -> list[Object]:
    """Those from releases of the Go operator that set no managed-by label. They hold passwords like the rest."""
    namespace, selector = identity.namespace, f"{NAME},!{MANAGED_BY}"
    found = survey.once(("early", namespace), lambda: survey.client.list("ReplicaSet", namespace, selector))
    return [item for item in found if store_named_by(item["metadata"]["labels"]) == identity.name]


def configs_in_use(workloads: list[Object]) -> set[Ref]:
    """Old pods restart with the configuration that they had, and `kubectl rollout undo` goes back to it."""
    return {
        Ref("Secret", item["metadata"]["namespace"], name)
        for item in workloads
        for path, name in leaves(dig(item, "spec", "template", "spec"))
        if path[-2:] == ("secretKeyRef", "name")
    }


def leaking_replica_sets(identity: Identity, workloads: list[Object]) -> list[Object]:
    """The Go operator's old revisions, which hold the passwords in clear, once they have no pods left."""
    replica_sets = [item for item in workloads if item["kind"] == "ReplicaSet"]
    return [
        item
        for item in replica_sets
        if dig(controller(item), "name") in (identity.child(), identity.child("lineage"))
        and item["spec"].get("replicas") == 0
        and _has_successor(item, replica_sets)
        and literal_configs(item)
    ]


def _has_successor(item: Object, replica_sets: list[Object]) -> bool:
    """Under Recreate, the next revision comes once this one's pods have stopped, which its own counts do not show.

    The controller finds those pods through their ReplicaSet. Without it, new ones would start on the same claims.
    """
    siblings = (it for it in replica_sets if dig(controller(it), "uid") == dig(controller(item), "uid"))
    return any(_revision(it) > _revision(item) for it in siblings)


def _revision(replica_set: Object) -> int:
    return int(dig(replica_set, "metadata", "annotations", REVISION) or 0)


def _stage(store: StorePlan, ref: Ref) -> str:
    if ref.kind == "HorizontalPodAutoscaler" and not store.removing:
        return "deployments"  # Or it would rescale the Deployment after we have set its replicas.
    if store.removing and ref == Ref("ConfigMap", store.id.namespace, store.id.child("client")):
        return "configuration"  # Or another run could announce the store again, after our discovery stage.
    return "prune"
