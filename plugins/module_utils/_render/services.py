"""Services, and the Route and ServiceMonitor that point at them."""

from __future__ import annotations

from .._data import Object, present
from .._labels import SERVICE_TYPE, child_labels, selector
from .._spec.defaults import Facts
from .._spec.store import Store
from .endpoints import METRICS_PORT, Endpoint, endpoints
from .objects import child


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
