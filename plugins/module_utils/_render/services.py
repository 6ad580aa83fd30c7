"""How clients reach the servers: Services, the ways in from outside, the network policy, and a client's settings."""

from __future__ import annotations

from collections.abc import Iterator

from .._data import Object, compact_json, filled, present
from .._input.settings_text import write_settings
from .._labels import NAME, child_labels, selector
from .._spec.defaults import Facts
from .._spec.models.extensions import Exposure, Service
from .._spec.store import Store
from .commands import JOB_OF
from .endpoints import METRICS_PORT, Endpoint, endpoints, lineage_url, registry_hostname
from .objects import add_metadata, child
from .server_config import KEY_SERIALIZATION, mlflow_block
from .volumes import BUNDLE_PATH, tls_path

CLIENT_KEY = "feature_store.yaml"
DISCOVERY = "feast.dev/discovery"
"""What the store announces, and where. From it any run can rebuild the shared lists."""
MLFLOW = "feast.dev/mlflow"
"""The MLflow that was last found, to fall back on while that is not ready."""

_GRPC = ("registry", "offline")


def network_objects(store: Store, facts: Facts) -> Iterator[Object]:
    for name, endpoint in endpoints(store).items():
        exposure = store.extensions.exposures.get(name) or Exposure.of()
        yield _service(store, endpoint, exposure.service or Service.of())
        yield from _ways_in(store, facts, endpoint, exposure)
    if policy := store.extensions.network_policy:
        names = [store.id.name, *([f"{store.id.name}-lineage"] if store.lineage_server else [])]
        servers = {"matchExpressions": [{"key": NAME, "operator": "In", "values": names}]}
        own = [{"podSelector": servers}, {"podSelector": {"matchLabels": {JOB_OF: store.id.name}}}]
        spec = {"podSelector": servers, "policyTypes": ["Ingress"], "ingress": [{"from": [*own, *policy.peers]}]}
        yield child(store, "NetworkPolicy", store.id.child(), spec=spec)


def _service(store: Store, endpoint: Endpoint, settings: Service) -> Object:
    # This tells meshes and gateways that a gRPC port speaks HTTP/2 in plain text. With TLS, the handshake tells them.
    protocol = "kubernetes.io/h2c" if endpoint.name in _GRPC and not endpoint.tls else None
    ports = [_port(endpoint.scheme, endpoint.port, endpoint.container_port, protocol)]
    if endpoint.name == "online" and store.has_metrics:
        ports.append(_port("metrics", METRICS_PORT, METRICS_PORT))
    pods = child_labels(store.id.name, "lineage") if endpoint.name == "lineage" else selector(store.id.name)
    name, spec = store.id.child(endpoint.name), {"type": settings.type or "ClusterIP", "selector": pods, "ports": ports}
    service = child(store, "Service", name, endpoint.role, _certificate_request(store, endpoint), spec=spec)
    return add_metadata(service, annotations=settings.annotations)


def _port(name: str, port: int, target: int, protocol: str | None = None) -> Object:
    return present(name=name, port=port, targetPort=target, protocol="TCP", appProtocol=protocol)


def _certificate_request(store: Store, endpoint: Endpoint) -> dict[str, str]:
    """Return the annotations with which a Service asks OpenShift for a certificate.

    The registry's two Services share one server, so the first asks for a certificate with both names.
    """
    siblings = [other for other in endpoints(store).values() if other.role == endpoint.role]
    if endpoint.role not in store.service_ca or endpoint != siblings[0]:
        return {}
    request = {"service.beta.openshift.io/serving-cert-secret-name": store.id.child(f"{endpoint.name}-tls")}
    if len(siblings) > 1:
        request["service.beta.openshift.io/serving-cert-sans"] = ",".join(other.host for other in siblings)
    return request


def _ways_in(store: Store, facts: Facts, endpoint: Endpoint, exposure: Exposure) -> Iterator[Object]:
    """Yield what points at a Service from outside the cluster."""
    name = store.id.child(endpoint.name)
    if ingress := exposure.ingress:
        backend = {"service": {"name": name, "port": {"number": endpoint.port}}}
        spec = filled(
            ingressClassName=ingress.class_name,
            rules=[
                {"host": ingress.host, "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}
            ],
            tls=ingress.tls_secret_name and [{"hosts": [ingress.host], "secretName": ingress.tls_secret_name}],
        )
        yield add_metadata(child(store, "Ingress", name, endpoint.role, spec=spec), annotations=ingress.annotations)
    if exposure.http_route:
        spec = {**exposure.http_route.dump(), "rules": [{"backendRefs": [{"name": name, "port": endpoint.port}]}]}
        yield child(store, "HTTPRoute", name, endpoint.role, spec=spec)
    if exposure.route or (endpoint.name == "ui" and facts.openshift):
        # OpenShift's router speaks no HTTP/2 of its own by default.
        termination = "passthrough" if endpoint.name in _GRPC else "reencrypt"
        spec = filled(
            to={"kind": "Service", "name": name},
            port={"targetPort": endpoint.container_port},
            tls={"termination": termination, "insecureEdgeTerminationPolicy": "Redirect"} if endpoint.tls else None,
            host=exposure.route and exposure.route.host,
        )
        yield child(store, "Route", name, endpoint.role, spec=spec)


def _client_config(store: Store, facts: Facts) -> Object:
    def certificate(role: str) -> str | None:
        tls = store.servers[role].active_tls if role in store.servers else None
        file = tls.secret_key_names.tls_crt if tls else None
        if role == "registry" and store.remote_registry and store.remote_registry.tls:
            file = store.remote_registry.tls.cert_name
        return file and (BUNDLE_PATH if facts.trusted_bundle else tls_path(role, file))

    found, registry = endpoints(store), registry_hostname(store, facts)
    offline, online = found.get("offline"), found.get("online")
    return present(
        project=store.spec.feast_project,
        provider="local",
        offline_store=offline
        and present(
            host=offline.host,
            type="remote",
            port=offline.port,
            scheme="https" if offline.tls else None,
            cert=certificate("offline"),
        ),
        online_store=online and present(path=online.url, type="remote", cert=certificate("online")),
        registry=registry and present(path=registry, registry_type="remote", cert=certificate("registry")),
        auth=filled(type=store.auth_type, token_env_var=store.oidc and store.oidc.token_env_var),
        **KEY_SERIALIZATION,
        mlflow=store.spec.mlflow and mlflow_block(store.spec.mlflow),
    )


def announcement(store: Store, facts: Facts) -> Object:
    if store.protected or not facts.discovery_namespace:
        return {}
    return present(namespace=facts.discovery_namespace, lineage=lineage_url(store))


def client_config_maps(store: Store, facts: Facts) -> Iterator[Object]:
    """Yield the ConfigMaps for the store's clients. They hold nothing from Secrets."""
    annotations = {DISCOVERY: compact_json(announcement(store, facts))}
    if store.spec.mlflow and facts.mlflow_tracking_uri:
        annotations[MLFLOW] = compact_json([facts.mlflow_tracking_uri, facts.mlflow_ui_url])
    data = {CLIENT_KEY: write_settings(_client_config(store, facts))}
    yield child(store, "ConfigMap", store.id.child("client"), "client", annotations, data=data)
    if store.service_ca:
        inject = {"service.beta.openshift.io/inject-cabundle": "true"}
        yield child(store, "ConfigMap", store.id.child("client-ca"), annotations=inject)
