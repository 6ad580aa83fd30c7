"""The Deployments: the servers', with its autoscaler and its disruption budget, and the lineage server's."""

from __future__ import annotations

from .._data import Object, compact_json, filled, present
from .._labels import child_labels, selector
from .._spec.defaults import Facts
from .._spec.models.servers import Server
from .._spec.references import Referenced
from .._spec.sharing import has_shared_registry
from .._spec.store import Store
from .containers import (
    CONFIG_VARIABLE,
    all_addresses,
    copied,
    feast,
    inherited,
    init_containers,
    init_image,
    merged_env,
    merged_mounts,
    server_container,
    tcp_port,
)
from .endpoints import endpoints
from .objects import child
from .pods import pull_secrets_and_priority, scheduling, secured
from .server_config import (
    auth_block,
    config_secret,
    config_variable,
    extended_config,
    openlineage_block,
    registry_block,
)
from .volumes import database_ca_volumes, pod_volumes, remote_ca_volumes, tls_files, tls_path, tls_volume, trust_volumes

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
        **pull_secrets_and_priority(store),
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
    unavailable = 0 if store.release and given.get("maxSurge") not in (0, "0%") else "25%"
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": unavailable, **given}}


def _has_pods_side_by_side(store: Store) -> bool:
    """Say whether several of the store's pods may run at once.

    With releases that is so at any count, so that scaling never changes the pod template.
    """
    return store.scaled or store.release is not None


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


# Feast reads this one itself, so the pod needs no init container.
_CONFIG_VARIABLE = "FEATURE_STORE_YAML_BASE64"


def lineage_objects(store: Store, facts: Facts, referenced: Referenced) -> list[Object]:
    if not store.lineage_server:
        return []
    registry = _registry(store, facts, referenced)
    config = present(
        project=store.spec.feast_project,
        provider="local",
        registry=registry,
        auth=auth_block(store, facts, referenced),
        openlineage=openlineage_block(store, referenced),
    )
    # Settings for a registry's storage would not suit a client of its server.
    blocks = ("auth", "openlineage", *(("registry",) if registry == registry_block(store, facts, referenced) else ()))
    secret = config_secret(store, extended_config(config, store, blocks), referenced)
    labels = child_labels(store.id.name, "lineage")
    pod = _pod(store, facts, store.lineage_server.server or Server.of(), secret, registry)
    spec = {
        "replicas": store.lineage_server.replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": secured(pod, store, facts)},
    }
    return [secret, child(store, "apps/v1", "Deployment", store.id.child("lineage"), "lineage", spec=spec)]


def _registry(store: Store, facts: Facts, referenced: Referenced) -> Object:
    """Return the `registry` block of the lineage server's configuration.

    With no connection string of its own, Feast keeps the events at the registry's path, so that must be SQL.
    """
    grpc = endpoints(store).get("registry")
    if grpc and referenced.consumer_connection_string is not None:
        tls = store.servers["registry"].active_tls
        certificate = tls and tls_path("registry", tls.secret_key_names.tls_crt)
        return present(path=grpc.hostname, registry_type="remote", cert=certificate)
    if has_shared_registry(store):
        return registry_block(store, facts, referenced)
    return {"path": "registry.db", "registry_type": "file"}


def _pod(store: Store, facts: Facts, server: Server, secret: Object, registry: Object) -> Object:
    port, tls = endpoints(store)["lineage"].container_port, server.active_tls
    volumes = [*remote_ca_volumes(store), *trust_volumes(store, facts)]
    is_remote = registry["registry_type"] == "remote"
    if is_remote and store.registry_server and (registry_tls := store.registry_server.active_tls):
        volumes.append(tls_volume("registry", registry_tls, certificate_only=True))
    if not is_remote:
        volumes += database_ca_volumes(store, "registry")
    if tls:
        volumes.append(tls_volume("lineage", tls))
    # To open the registry itself, it needs the credentials and certificates that the other servers have for it.
    env, env_from, mounts = ([], [], []) if is_remote else inherited(store)
    if "$" not in compact_json(registry) and registry["registry_type"] != "file":
        env = []
    users = {volume["name"] for volume in store.spec.services.volumes}
    mounts = merged_mounts(server.volume_mounts, (mount for mount in mounts if mount["name"] in users))
    container = filled(
        name="lineage",
        **copied(server)
        | {"image": server.image or init_image(store, facts), "envFrom": [*env_from, *(server.env_from or ())]},
        command=[*feast(server), "serve_lineage", *all_addresses(store, "lineage")],
        args=[*(tls_files("lineage", tls) if tls else ()), "-p", str(port)],
        ports=[tcp_port("http", port)],
        env=merged_env(env, server.env, [config_variable(_CONFIG_VARIABLE, secret)]),
        volumeMounts=[*mounts, *(mount for volume in volumes for mount in volume.mounts)],
        readinessProbe={"tcpSocket": {"port": port}, "initialDelaySeconds": 10, "periodSeconds": 10},
    )
    mounted = {mount["name"] for mount in mounts}
    own = [volume for volume in store.spec.services.volumes if volume["name"] in mounted]
    return filled(
        serviceAccountName=store.id.child(),
        containers=[container],
        volumes=[*(volume.definition for volume in volumes), *own],
        **scheduling(store, server.node_selector),
        **pull_secrets_and_priority(store),
    )
