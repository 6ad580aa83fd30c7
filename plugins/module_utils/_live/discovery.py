"""How others are found: stores by two shared ConfigMaps, as the Go operator's clients read them, and MLflow."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from .._data import Object, compact_json, dig
from .._kinds import Ref
from .._labels import MANAGED, SERVICE_TYPE
from .._render.objects import manifest
from .._render.rbac import RBAC, binding, rule
from .._render.server_config import LINEAGE_ENDPOINT
from .._spec.store import Identity
from .metadata import true_conditions


class Announcement(BaseModel):
    """What a store tells others about itself, and in which namespace. It is empty if that is nothing."""

    namespace: str | None = None
    lineage: str | None = None
    """Its consumer's URL, if it has one."""


Entries = dict[Identity, str]
"""By store, in order of arrival: its lineage URL, or just an empty mark of presence."""


@dataclass(frozen=True)
class Directory:
    """One of the two ConfigMaps, and how its entries are read and written."""

    name: str
    entry_of: Callable[[Announcement], str | None]
    parse: Callable[[Object], Entries]
    write: Callable[[Entries, Object], Object]
    """The keys of the ConfigMap's data to set, or with None to remove, given its present data."""

    def entry(self, announced: Announcement | None) -> str | None:
        """Return a store's entry, or None if it should have none."""
        return self.entry_of(announced) if announced else None

    def read(self, config_map: Object | None) -> Entries | None:
        """Return the ConfigMap's entries, or None if someone has broken it."""
        try:
            return self.parse(dig(config_map, "data") or {})
        except (ValueError, TypeError, AttributeError, KeyError):
            return None

    def config_map(self, namespace: str, data: Object) -> Object:
        return _shared("ConfigMap", namespace, self.name, data=data)

    def ref(self, namespace: str) -> Ref:
        return Ref("ConfigMap", namespace, self.name)

    def readers(self, namespace: str) -> list[Object]:
        """Return the Role and the binding that let everyone read the ConfigMap."""
        name, everyone = f"{self.name}-reader", {"apiGroup": RBAC, "kind": "Group", "name": "system:authenticated"}
        return [
            _shared("Role", namespace, name, rules=[rule("", "configmaps", "get list", self.name)]),
            _shared("RoleBinding", namespace, name, **binding("Role", name, everyone)),
        ]


def _shared(kind: str, namespace: str, name: str, **body: Any) -> Object:
    metadata = {"name": name, "namespace": namespace, "labels": {**MANAGED, SERVICE_TYPE: "discovery"}}
    return manifest(kind, metadata, **body)


def skipped(error: Exception) -> str:
    """Return the note for a store whose entries could not be written."""
    return f"its discovery entries were skipped: {error}"


def store_of_client(name: str, namespace: str) -> Identity:
    return Identity(name.removeprefix("feast-").removesuffix("-client"), namespace)


def _parse_clients(data: Object) -> Entries:
    namespaces = json.loads(data["namespaces"])["namespaces"] if "namespaces" in data else {}
    return {store_of_client(name, namespace): "" for namespace, names in namespaces.items() for name in names}


def _write_clients(entries: Entries, _data: Object) -> Object:
    namespaces: dict[str, list[str]] = {}
    for identity in entries:
        namespaces.setdefault(identity.namespace, []).append(identity.child("client"))
    return {"namespaces": compact_json({"namespaces": namespaces})}


def _parse_consumers(data: Object) -> Entries:
    consumers = json.loads(data["endpoints"])["consumers"] if "endpoints" in data else {}
    return {Identity(*reversed(store.split("/"))): str(entry["url"]) for store, entry in consumers.items()}


def _write_consumers(entries: Entries, data: Object) -> Object:
    """Return the data of the ConfigMap that lists the receivers of lineage events.

    The default receiver stays as long as it exists, so that no newcomer can redirect everyone's events.
    """
    urls = {str(identity): url for identity, url in sorted(entries.items(), key=lambda entry: str(entry[0]))}
    consumers = {
        store: {"url": url, "endpoint": LINEAGE_ENDPOINT, "tls": url.startswith("https:")}
        for store, url in urls.items()
    }
    url = data["url"] if data.get("url") in urls.values() else next(iter(urls.values()), None)
    return {
        "endpoints": json.dumps({"consumers": consumers}, separators=(",", ":")),
        "url": url,
        "openlineage.yml": url and f"transport:\n  type: http\n  url: {url}\n  endpoint: {LINEAGE_ENDPOINT}\n",
    }


DIRECTORIES = (
    Directory("feast-configs-registry", lambda _announced: "", _parse_clients, _write_clients),
    Directory("feast-openlineage-config", lambda announced: announced.lineage, _parse_consumers, _write_consumers),
)


def mlflow_addresses(instance: Object) -> tuple[str, str] | None:
    """Return the tracking URI and the UI's URL, if that custom resource is ready."""
    ready = true_conditions(instance).keys() & {"Available", "Ready"}
    url = dig(instance, "status", "url") or ""
    tracking = dig(instance, "status", "address", "url") or url
    return (tracking, url) if ready and tracking else None
