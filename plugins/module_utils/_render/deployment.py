"""The Deployment that runs the servers, with its autoscaler and its disruption budget."""

from __future__ import annotations

from .._data import Object, filled, present
from .._labels import child_labels, selector
from .._spec.defaults import Facts
from .._spec.store import Store
from .containers import CONFIG_VARIABLE, server_container
from .init_containers import init_containers
from .objects import child
from .pods import scheduling, secured
from .server_config import config_variable
from .volumes import pod_volumes

_CPU_TARGET = {
    "type": "Resource",
    "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}},
}


def deployment(store: Store, facts: Facts, config_secret: Object) -> Object:
    services, servers = store.spec.services, store.servers
    config, volumes = config_variable(CONFIG_VARIABLE, config_secret), pod_volumes(store, facts)
    selectors = [servers[role].node_selector for role in ("registry", "offline", "online", "ui") if role in servers]
    pod = filled(
        serviceAccountName=store.id.child(),
        initContainers=init_containers(store, facts, config, volumes),
        containers=[server_container(store, role, config, volumes) for role in servers],
        volumes=[*(volume.definition for volume in volumes), *services.volumes],
        resourceClaims=services.resource_claims,
        **scheduling(store, *selectors),
        **_placement(store),
    )
    metadata = filled(labels=child_labels(store.id.name), annotations=services.pod_annotations)
    spec = present(
        replicas=None if store.autoscaling else store.spec.replicas,
        selector={"matchLabels": selector(store.id.name)},
        strategy=_strategy(store),
        template={"metadata": metadata, "spec": secured(pod, store, facts)},
    )
    return child(store, "apps/v1", "Deployment", store.id.child(), spec=spec)


def autoscalers(store: Store) -> list[Object]:
    if not (autoscaling := store.autoscaling):
        return []
    spec = present(
        scaleTargetRef={"apiVersion": "apps/v1", "kind": "Deployment", "name": store.id.child()},
        minReplicas=autoscaling.min_replicas or 1,
        maxReplicas=autoscaling.max_replicas,
        metrics=autoscaling.metrics or [_CPU_TARGET],
        behavior=autoscaling.behavior,
    )
    return [child(store, "autoscaling/v2", "HorizontalPodAutoscaler", store.id.child(), spec=spec)]


def disruption_budgets(store: Store) -> list[Object]:
    budget = store.spec.services.pod_disruption_budgets
    if not budget or not store.scaled:
        return []
    spec = {"selector": {"matchLabels": selector(store.id.name)}, **budget.dump()}
    return [child(store, "policy/v1", "PodDisruptionBudget", store.id.child(), spec=spec)]


def _strategy(store: Store) -> Object:
    """Return the Deployment's update strategy.

    The server's own `rollingUpdate` defaults are sent too: unless we own them, they block a move to Recreate.
    """
    strategy = store.spec.services.deployment_strategy
    if strategy is None:
        strategy = {"type": "RollingUpdate" if _has_pods_side_by_side(store) else "Recreate"}
    if strategy.get("type", "RollingUpdate") != "RollingUpdate":
        return strategy
    given = strategy.get("rollingUpdate", {})
    # A release takes no pod away before another is ready, unless the user leaves no room for one more.
    unavailable = 0 if store.extensions.release and given.get("maxSurge") not in (0, "0%") else "25%"
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": unavailable, **given}}


def _has_pods_side_by_side(store: Store) -> bool:
    """Say whether several of the store's pods may run at once.

    With `release` that is so at any count, so that scaling never changes the pod template.
    """
    return store.scaled or store.extensions.release is not None


def _placement(store: Store) -> Object:
    """Return the pod's topology spread and affinity.

    Replicas prefer separate zones and nodes, unless the user has said how to place them.
    """
    services, pods = store.spec.services, {"matchLabels": selector(store.id.name)}
    spread, affinity = services.topology_spread_constraints, services.affinity
    if _has_pods_side_by_side(store) and spread is None:
        zones = {"topologyKey": "topology.kubernetes.io/zone", "labelSelector": pods}
        spread = [{"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", **zones}]
    if _has_pods_side_by_side(store) and affinity is None:
        term = {"weight": 100, "podAffinityTerm": {"topologyKey": "kubernetes.io/hostname", "labelSelector": pods}}
        affinity = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}
    return {"topologySpreadConstraints": spread, "affinity": affinity}
