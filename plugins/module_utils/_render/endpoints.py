"""Where a store's servers listen, and their addresses inside and outside the cluster."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from urllib.parse import urlsplit

from .._data import Object, dig, filled, present, without
from .._spec.defaults import Facts
from .._spec.store import Identity, Store

METRICS_PORT = 8000
# Of several ways to one server, the first is published.
EXPOSING_KINDS = ("Ingress", "Route", "HTTPRoute", "Service")
# In the container, without and with TLS.
_PORTS = {
    "registry": (6570, 6571),
    "registry-rest": (6572, 6573),
    "online": (6566, 6567),
    "offline": (8815, 8816),
    "ui": (8888, 8443),
    "lineage": (6580, 6580),
}
_STATUS_KEYS = {"online": "onlineStore", "offline": "offlineStore", "registry-rest": "registryRest"}


@dataclass(frozen=True)
class Endpoint:
    """One Service. Its `name` is the suffix of the Service's, and is also the name of the container's port."""

    name: str
    role: str
    host: str
    tls: bool
    scheme: str
    port: int
    container_port: int

    @property
    def hostname(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.hostname}"


def container_port(name: str, *, tls: bool) -> int:
    return _PORTS[name][tls]


def endpoints(store: Store) -> dict[str, Endpoint]:
    """Return an endpoint for each Service that the store has, by the suffix of its name."""
    tls = {role: server.active_tls is not None for role, server in store.servers.items()}
    if registry := store.registry_server:
        if registry.rest_api:
            tls["registry-rest"] = tls["registry"]
        if not registry.grpc:
            del tls["registry"]
    if lineage := store.lineage_server:
        tls["lineage"] = bool(lineage.server and lineage.server.active_tls)
    return {name: _endpoint(store.id, name, tls[name]) for name in _PORTS if name in tls}


def _endpoint(identity: Identity, name: str, tls: bool) -> Endpoint:
    scheme, port = ("https", 443) if tls else ("http", 80)
    return Endpoint(name, name.removesuffix("-rest"), identity.host(name), tls, scheme, port, _PORTS[name][tls])


def registry_hostname(store: Store, facts: Facts) -> str | None:
    """Return the `host:port` of the registry that clients use over gRPC, be it this store's or a remote one."""
    if remote := store.remote_registry:
        return remote.hostname or facts.remote_hostname
    local = endpoints(store).get("registry")
    return local.hostname if local else None


def service_hostnames(store: Store, facts: Facts) -> dict[str, str]:
    hostnames = {_STATUS_KEYS.get(name, name): it.hostname for name, it in endpoints(store).items()}
    return hostnames | filled(registry=registry_hostname(store, facts))


def lineage_url(store: Store) -> str | None:
    """Return the URL to which producers send their lineage events, if the store takes any."""
    if not store.consumer or not store.consumer.enabled:
        return None
    found = endpoints(store)
    return next((found[name].url for name in ("lineage", "registry-rest", "ui") if name in found), None)


def external_addresses(identity: Identity, objects: Iterable[Object]) -> dict[str, str]:
    """Return the URL of each exposed server, under the keys that `serviceHostnames` uses."""
    addresses: dict[str, str] = {}
    for kind, item in product(EXPOSING_KINDS, objects):
        if item["kind"] == kind and (url := _url(item)):
            name = item["metadata"]["name"].removeprefix(f"{identity.child()}-")
            addresses.setdefault(_STATUS_KEYS.get(name, name), url)
    return addresses


def is_assigned_later(item: Object) -> bool:
    """Say whether the cluster, and not the spec, decides the object's address."""
    return dig(item, "spec", "type") == "LoadBalancer" or (item["kind"] == "Route" and "host" not in item["spec"])


def for_outside(config: Object, addresses: dict[str, str], ca_path: str | None) -> Object:
    """Return a client's configuration with the external addresses. A server that has none keeps its internal one."""
    config = dict(config)
    for block, key in (("online_store", "onlineStore"), ("offline_store", "offlineStore"), ("registry", "registry")):
        if block not in config or key not in addresses:
            continue
        url = urlsplit(addresses[key])
        tls = url.scheme == "https"
        port = url.port or (443 if tls else 80)
        location: dict[str, Object] = {
            "online_store": {"path": addresses[key]},
            "offline_store": {"host": url.hostname, "port": port, "scheme": url.scheme},
            "registry": present(path=url.netloc if url.port else f"{url.netloc}:{port}", is_tls=tls or None),
        }
        config[block] = without(config[block], "cert") | location[block] | present(cert=ca_path if tls else None)
    return config


def _url(item: Object) -> str | None:
    spec = item["spec"]
    if item["kind"] == "Service":
        balancer: Object = next(iter(dig(item, "status", "loadBalancer", "ingress") or ()), {})
        host, port = balancer.get("hostname") or balancer.get("ip"), spec["ports"][0]
        return host and f"{port['name']}://{f'[{host}]' if ':' in host else host}:{port['port']}"
    if item["kind"] == "HTTPRoute":
        # The Gateway decides the scheme, and may be out of our sight. Only a listener named for plain HTTP gets it.
        parent = spec["parentRefs"][0]
        host = next(iter(spec.get("hostnames", ())), None)
        tls = parent.get("port") != 80 and parent.get("sectionName") != "http"
    else:
        host, tls = spec["rules"][0].get("host") if item["kind"] == "Ingress" else spec.get("host"), "tls" in spec
    return f"{'https' if tls else 'http'}://{host}" if host and not host.startswith("*") else None
