"""What the watcher keeps of a custom resource, and of the objects that its spec names."""

from __future__ import annotations

from dataclasses import dataclass

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.watch import Selection
from ansible_collections.feastops.k8s.plugins.module_utils._data import Object, dig, digest
from ansible_collections.feastops.k8s.plugins.module_utils._live.ownership import owner_ref
from ansible_collections.feastops.k8s.plugins.module_utils._live.status import (
    condition_of,
    status_of,
)
from ansible_collections.feastops.k8s.plugins.module_utils._observe import stores as owners
from ansible_collections.feastops.k8s.plugins.module_utils._spec.references import sources
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import PAUSED, Store


@dataclass(frozen=True, slots=True)
class Resource:
    idle: bool
    """Paused or being deleted: a run for one of its children would write nothing."""
    current: bool
    """Whether its status describes its generation. If not, the runtime has a run coming."""
    phase: str
    trouble: str
    ready: int
    sources: frozenset[Selection]
    info: dict[str, str]
    """The labels of its metric; empty until it has been deployed."""

    @classmethod
    def of(cls, item: Object) -> Resource:
        metadata, status, store = item["metadata"], status_of(item), owners.manifest_of(item).store
        overall = condition_of(status)
        return cls(
            idle="deletionTimestamp" in metadata or dig(metadata, "annotations", PAUSED) == "true",
            current=overall.get("observedGeneration") == metadata["generation"],
            phase=status.get("phase", ""),
            trouble=overall.get("message", "").partition(": ")[2],
            ready=status.get("replicas", 0),
            sources=_sources(store) if store else frozenset(),
            info=_info(status["applied"]) if status.get("applied") else {},
        )


def source_version(item: Object) -> str:
    """Changes when a store that depends on the object may have to. Of a Secret, only metadata ever gets here."""
    if item["kind"] != "FeatureStore" and "data" not in item:
        return str(item["metadata"]["resourceVersion"])
    status = status_of(item)
    registry = dig(status, "applied", "services", "registry"), dig(status, "serviceHostnames", "registry")
    return digest([registry, condition_of(status, "Registry").get("status")])


def _sources(store: Store) -> frozenset[Selection]:
    account = store.extensions.service_account
    named = sources(store) | ({("ServiceAccount", account.name)} if account and account.name else set())
    found = {Selection(kind, store.id.namespace, name=name, metadata_only=True) for kind, name in named}
    if target := store.registry_owner:
        refs = (owner_ref(target, kind) for kind in ("FeatureStore", "ConfigMap"))
        found |= {Selection(ref.kind, ref.namespace, name=ref.name) for ref in refs}
    return frozenset(found)


def _info(applied: Object) -> dict[str, str]:
    online, offline = (dig(applied, "services", key, "persistence") for key in ("onlineStore", "offlineStore"))
    registry = dig(applied, "services", "registry")
    if dig(registry, "remote") is None:
        registry_type = "none" if registry is None else "local"
    else:
        registry_type = "remote_feastref" if dig(registry, "remote", "feastRef") else "remote"
    return {
        "offline_store_type": dig(offline, "store", "type") or dig(offline, "file", "type") or "none",
        "online_store_type": dig(online, "store", "type") or "file",
        "registry_type": registry_type,
    }
