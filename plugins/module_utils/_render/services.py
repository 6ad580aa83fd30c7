"""How the servers are reached: Services, what points at them from outside, and the policy that closes them."""

from __future__ import annotations

from .._data import Object, filled, present
from .._labels import NAME, SERVICE_TYPE, child_labels, selector
from .._spec.defaults import Facts
from .._spec.models.extensions import HttpRoute, Ingress
from .._spec.store import Store
from .endpoints import METRICS_PORT, Endpoint, endpoints
from .job import JOB_OF
from .objects import add_metadata, child, named


def services(store: Store) -> list[Object]:
    return [_service(store, endpoint, _protocol(endpoint)) for endpoint in endpoints(store).values()]


def routes(store: Store, facts: Facts) -> list[Object]:
    ui = endpoints(store).get("ui")
    return [route(store, ui)] if ui and facts.openshift else []


def route(store: Store, endpoint: Endpoint) -> Object:
    name = store.id.child(endpoint.name)
    spec = present(
        to={"kind": "Service", "name": name},
        port={"targetPort": endpoint.container_port},
        tls={"termination": "reencrypt", "insecureEdgeTerminationPolicy": "Redirect"} if endpoint.tls else None,
    )
    return child(store, "route.openshift.io/v1", "Route", name, endpoint.role, spec=spec)


def service_monitors(store: Store, facts: Facts) -> list[Object]:
    if not store.has_metrics or not facts.service_monitors:
        return []
    spec = {
        "endpoints": [{"port": "metrics", "path": "/metrics"}],
        "selector": {"matchLabels": {**selector(store.id.name), SERVICE_TYPE: "online"}},
    }
    return [child(store, "monitoring.coreos.com/v1", "ServiceMonitor", store.id.child("online"), "online", spec=spec)]


def _protocol(endpoint: Endpoint) -> str | None:
    """Tell meshes and gateways that a gRPC port speaks HTTP/2 in plain text. With TLS, the handshake tells them."""
    return "kubernetes.io/h2c" if endpoint.name in ("registry", "offline") and not endpoint.tls else None


def _service(store: Store, endpoint: Endpoint, protocol: str | None) -> Object:
    ports = [_port(endpoint.scheme, endpoint.port, endpoint.container_port, protocol)]
    if endpoint.name == "online" and store.has_metrics:
        ports.append(_port("metrics", METRICS_PORT, METRICS_PORT))
    pods = child_labels(store.id.name, "lineage") if endpoint.name == "lineage" else selector(store.id.name)
    spec = {"type": "ClusterIP", "selector": pods, "ports": ports}
    name = store.id.child(endpoint.name)
    return child(store, "v1", "Service", name, endpoint.role, _certificate_request(store, endpoint), spec=spec)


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


_GRPC = ("registry", "offline")


def exposure(objects: list[Object], store: Store) -> None:
    for suffix, settings in store.extensions.exposures.items():
        endpoint, name = endpoints(store)[suffix], store.id.child(suffix)
        if settings.service and (service := named(objects, "Service", name)):
            service["spec"] |= filled(type=settings.service.type)
            add_metadata(service, "annotations", settings.service.annotations)
        if settings.ingress:
            objects.append(_ingress(store, endpoint, settings.ingress))
        if settings.http_route:
            objects.append(_http_route(store, endpoint, settings.http_route))
        if settings.route:
            if not (found := named(objects, "Route", name)):
                objects.append(found := route(store, endpoint))
            found["spec"] |= filled(host=settings.route.host)
            if endpoint.tls and suffix in _GRPC:  # OpenShift's router speaks no HTTP/2 of its own by default.
                found["spec"]["tls"]["termination"] = "passthrough"


def network_policy(objects: list[Object], store: Store) -> None:
    if not (settings := store.extensions.network_policy):
        return
    names = [store.id.name, *([f"{store.id.name}-lineage"] if store.lineage_server else [])]
    servers = {"matchExpressions": [{"key": NAME, "operator": "In", "values": names}]}
    own = [{"podSelector": servers}, {"podSelector": {"matchLabels": {JOB_OF: store.id.name}}}]
    spec = {"podSelector": servers, "policyTypes": ["Ingress"], "ingress": [{"from": [*own, *settings.peers]}]}
    objects.append(child(store, "networking.k8s.io/v1", "NetworkPolicy", store.id.child(), spec=spec))


def _ingress(store: Store, endpoint: Endpoint, settings: Ingress) -> Object:
    name = store.id.child(endpoint.name)
    path = {
        "path": "/",
        "pathType": "Prefix",
        "backend": {"service": {"name": name, "port": {"number": endpoint.port}}},
    }
    spec = filled(
        ingressClassName=settings.class_name,
        rules=[{"host": settings.host, "http": {"paths": [path]}}],
        tls=settings.tls_secret_name and [{"hosts": [settings.host], "secretName": settings.tls_secret_name}],
    )
    ingress = child(store, "networking.k8s.io/v1", "Ingress", name, endpoint.role, spec=spec)
    add_metadata(ingress, "annotations", settings.annotations)
    return ingress


def _http_route(store: Store, endpoint: Endpoint, settings: HttpRoute) -> Object:
    name = store.id.child(endpoint.name)
    spec = {**settings.dump(), "rules": [{"backendRefs": [{"name": name, "port": endpoint.port}]}]}
    return child(store, "gateway.networking.k8s.io/v1", "HTTPRoute", name, endpoint.role, spec=spec)
