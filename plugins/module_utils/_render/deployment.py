"""The Deployments: the servers', with its autoscaler and its disruption budget, and the lineage server's."""

from __future__ import annotations

from collections.abc import Iterator

from .._data import Object, dig, digest, filled, present
from .._labels import child_labels, selector
from .._spec import launcher
from .._spec.defaults import Facts
from .._spec.models.servers import Server
from .._spec.pod_patch import patched
from .._spec.references import Referenced, named_in
from .._spec.sharing import in_empty_dir
from .._spec.store import EPHEMERAL, Store
from .commands import guard_containers
from .containers import CONFIG_VARIABLE, add_packages, init_containers, lineage_container, server_container
from .objects import SOURCES_DIGEST, child, claims_in, harden, pod_spec, preferring, unshared, with_servers
from .runtime import launch
from .server_config import config_secret, config_variable, lineage_config, lineage_registry
from .volumes import add_scratch, lineage_volumes, pod_volumes, share_node, use_default_claim

_CPU_TARGET = {
    "type": "Resource",
    "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}},
}


def deployment(store: Store, facts: Facts, referenced: Referenced, secret: Object) -> Object:
    """Return the servers' Deployment.

    `podPatch` comes first. So it cannot lose a part of what follows, and hardening does not stop a sidecar that it
    adds to run as root.
    """
    template, patch = unshared(_template(store, facts, secret)), store.extensions.pod_patch
    template = patched(template, patch) if patch else template
    pod, strategy = template["spec"], _strategy(store)
    if store.has_default_claim:
        use_default_claim(pod, store)
    sets_group = "fsGroup" in (dig(patch, "spec", "securityContext") or {})
    harden(pod, store, facts, with_group=store.has_default_claim or not sets_group)
    if strategy["type"] != "Recreate" and claims_in(pod) and (store.has_default_claim or rolls_unasked(store)):
        share_node(pod, store)
    add_scratch(pod, store)
    launch(pod, list(store.servers), store)
    guard_containers(pod.get("initContainers", ()), store)
    add_packages(pod, store)
    if store.ephemeral and in_empty_dir(store):
        template["metadata"].setdefault("annotations", {})[EPHEMERAL] = "true"
    _restart_on_change(template, store, referenced)
    spec = present(
        replicas=None if store.autoscaling else store.spec.replicas,
        selector={"matchLabels": selector(store.id.name)},
        strategy=strategy,
        template=template,
    )
    return child(store, "Deployment", store.id.child(), spec=spec)


def rolls_unasked(store: Store) -> bool:
    """Say whether only a default puts pods side by side. The user may then have a claim that suits only one node."""
    return store.is_released_by_default and not (store.scaled or store.spec.services.deployment_strategy)


def _template(store: Store, facts: Facts, secret: Object) -> Object:
    services, servers = store.spec.services, store.servers
    config, volumes = config_variable(CONFIG_VARIABLE, secret), pod_volumes(store, facts)
    pod = pod_spec(
        store,
        (servers[role].node_selector for role in ("registry", "offline", "online", "ui") if role in servers),
        initContainers=init_containers(store, facts, config, volumes),
        containers=[server_container(store, role, config, volumes) for role in servers],
        volumes=[*(volume.definition for volume in volumes), *services.volumes],
        resourceClaims=services.resource_claims,
        **_placement(store),
    )
    return {"metadata": filled(labels=child_labels(store.id.name), annotations=services.pod_annotations), "spec": pod}


def _restart_on_change(template: Object, store: Store, referenced: Referenced) -> None:
    if store.extensions.restart_on_change:
        contents = [referenced.mounted[source] for source in sorted(named_in(template) & referenced.mounted.keys())]
        template["metadata"].setdefault("annotations", {})[SOURCES_DIGEST] = digest(contents)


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
    unavailable = 0 if store.release and given.get("maxSurge") not in (0, "0%") else "25%"
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": unavailable, **given}}


def _has_pods_side_by_side(store: Store) -> bool:
    """Say whether several pods may run at once. With releases they always may, so that scaling restarts none."""
    return store.scaled or store.release is not None


def _placement(store: Store) -> Object:
    """Have replicas prefer separate zones and nodes, unless the user has said how to place them."""
    spread, affinity = store.spec.services.topology_spread_constraints, store.spec.services.affinity
    if _has_pods_side_by_side(store) and spread is None:
        zones = with_servers(store, "topology.kubernetes.io/zone")
        spread = [{"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", **zones}]
    if _has_pods_side_by_side(store) and affinity is None:
        affinity = {"podAntiAffinity": preferring(with_servers(store))}
    return {"topologySpreadConstraints": spread, "affinity": affinity}


def scaling_objects(store: Store) -> Iterator[Object]:
    name = store.id.child()
    if autoscaling := store.autoscaling:
        spec = present(
            scaleTargetRef={"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            minReplicas=autoscaling.min_replicas or 1,
            maxReplicas=autoscaling.max_replicas,
            metrics=autoscaling.metrics or [_CPU_TARGET],
            behavior=autoscaling.behavior,
        )
        yield child(store, "HorizontalPodAutoscaler", name, spec=spec)
    if store.scaled and (budget := store.spec.services.pod_disruption_budgets):
        spec = {"selector": {"matchLabels": selector(store.id.name)}, **budget.dump()}
        yield child(store, "PodDisruptionBudget", name, spec=spec)


def lineage_objects(store: Store, facts: Facts, referenced: Referenced) -> list[Object]:
    """Return the lineage server's Secret and its Deployment."""
    if not store.lineage_server:
        return []
    server, registry = store.lineage_server.server or Server.of(), lineage_registry(store, facts, referenced)
    secret = config_secret(store, lineage_config(store, facts, referenced), referenced)
    # Feast reads this variable itself, so the pod needs no init container.
    config = config_variable("FEATURE_STORE_YAML_BASE64", secret)
    volumes = lineage_volumes(store, facts, server, is_remote=registry["registry_type"] == "remote")
    container = lineage_container(store, facts, server, config, volumes, registry)
    mounted = {mount["name"] for mount in container.get("volumeMounts", ())}
    own = (volume for volume in store.spec.services.volumes if volume["name"] in mounted)
    definitions = [*(volume.definition for volume in volumes), *own]
    pod = pod_spec(store, [server.node_selector], containers=[container], volumes=definitions)
    harden(pod, store, facts)
    if launcher.is_on(store):
        launch(pod, ["lineage"], store)
    labels = child_labels(store.id.name, "lineage")
    template = {"metadata": {"labels": labels}, "spec": pod}
    _restart_on_change(template, store, referenced)
    spec = {"replicas": store.lineage_server.replicas, "selector": {"matchLabels": labels}, "template": template}
    return [secret, child(store, "Deployment", store.id.child("lineage"), "lineage", spec=spec)]
