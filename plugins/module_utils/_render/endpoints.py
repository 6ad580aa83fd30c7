"""Where a store's servers listen, and the addresses that follow from it."""

from __future__ import annotations

from dataclasses import dataclass

from .._spec.defaults import Facts
from .._spec.store import Store

METRICS_PORT = 8000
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
    host: str
    tls: bool

    @property
    def role(self) -> str:
        return self.name.removesuffix("-rest")

    @property
    def status_key(self) -> str:
        return status_key(self.name)

    @property
    def scheme(self) -> str:
        return "https" if self.tls else "http"

    @property
    def port(self) -> int:
        return 443 if self.tls else 80

    @property
    def container_port(self) -> int:
        return container_port(self.name, tls=self.tls)

    @property
    def hostname(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.hostname}"


def status_key(name: str) -> str:
    return _STATUS_KEYS.get(name, name)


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
    return {name: Endpoint(name, store.id.host(name), tls[name]) for name in _PORTS if name in tls}


def registry_hostname(store: Store, facts: Facts) -> str | None:
    """Return the `host:port` of the registry that clients use over gRPC, be it this store's or a remote one."""
    if remote := store.remote_registry:
        return remote.hostname or facts.remote_hostname
    local = endpoints(store).get("registry")
    return local.hostname if local else None


def service_hostnames(store: Store, facts: Facts) -> dict[str, str]:
    hostnames = {endpoint.status_key: endpoint.hostname for endpoint in endpoints(store).values()}
    registry = registry_hostname(store, facts)
    return {**hostnames, "registry": registry} if registry else hostnames


def lineage_url(store: Store) -> str | None:
    """Return the URL to which producers send their lineage events, if the store takes any."""
    if not store.consumer or not store.consumer.enabled:
        return None
    found = endpoints(store)
    return next((found[name].url for name in ("lineage", "registry-rest", "ui") if name in found), None)
