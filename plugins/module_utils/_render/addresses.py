"""A store's addresses outside the cluster, read from the objects that expose it, be they rendered or live."""

from __future__ import annotations

from collections.abc import Iterable
from urllib.parse import urlsplit

from .._data import Object, dig, present, without
from .._spec.store import Identity
from .endpoints import status_key

# Of several ways to one server, the first is published.
EXPOSING_KINDS = ("Ingress", "Route", "HTTPRoute", "Service")


def external_addresses(identity: Identity, objects: Iterable[Object]) -> dict[str, str]:
    """Return the URL of each exposed server, under the keys that `serviceHostnames` uses."""
    exposing = sorted(
        (it for it in objects if it["kind"] in EXPOSING_KINDS), key=lambda it: EXPOSING_KINDS.index(it["kind"])
    )
    addresses: dict[str, str] = {}
    for item in exposing:
        if url := _url(item):
            addresses.setdefault(status_key(item["metadata"]["name"].removeprefix(f"{identity.child()}-")), url)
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
        host, tls = (
            next(iter(spec.get("hostnames", ())), None),
            parent.get("port") != 80 and parent.get("sectionName") != "http",
        )
    else:
        host, tls = spec["rules"][0].get("host") if item["kind"] == "Ingress" else spec.get("host"), "tls" in spec
    return f"{'https' if tls else 'http'}://{host}" if host and not host.startswith("*") else None
