"""What the watcher keeps of a custom resource, and of the objects that its spec names."""

from __future__ import annotations

from dataclasses import dataclass

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.watch import Selection
from ansible_collections.feastops.k8s.plugins.module_utils._data import Object, compact_json, digest
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import harmful_annotations
from ansible_collections.feastops.k8s.plugins.module_utils._labels import FINALIZER
from ansible_collections.feastops.k8s.plugins.module_utils._live import conditions
from ansible_collections.feastops.k8s.plugins.module_utils._live.metadata import annotation, is_being_deleted
from ansible_collections.feastops.k8s.plugins.module_utils._live.owners import (
    identity_of,
    manifest_of,
    record_ref,
    resource_ref,
)
from ansible_collections.feastops.k8s.plugins.module_utils._live.status import Condition, Status
from ansible_collections.feastops.k8s.plugins.module_utils._spec.references import TRUSTED_BUNDLE, sources
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import PAUSED, Store

INFO_LABELS = ("offline_store_type", "online_store_type", "registry_type")
MOST_SOURCES = 100
"""Of a store that names more objects, a change to the others waits for its next run."""
_LARGE_CHARACTERS = 50_000


@dataclass(frozen=True, slots=True)
class Resource:
    inputs: str
    """A digest that changes when the store is edited, annotated or deleted."""
    has_finalizer: bool
    """Until the runtime has put it on, no run may create what only the finalizer removes."""
    deleting: bool
    paused: bool
    current: bool
    """Whether its status describes its generation."""
    phase: str | None
    deployments: list[str]
    """Those that its status tells of. Empty unless the last run wrote every object."""
    rollout: list[Condition]
    """What its status says of those Deployments."""
    ready: int
    releasing: bool
    rolling: bool
    """Whether its release is waiting for pods."""
    sources: frozenset[Selection]
    info: tuple[str, ...]
    """The values of its metric's `INFO_LABELS`; empty until it has been deployed."""
    is_large: bool = False
    """Whether a run of many such stores would need too much memory."""
    harmful: tuple[str, ...] = ()
    """The annotations that would break the runtime."""

    @classmethod
    def of(cls, item: Object) -> Resource:
        identity, status, wanted = identity_of(item), Status.of(item), manifest_of(item).store
        deployed, metadata = status.store(identity), item["metadata"]
        return cls(
            inputs=digest([metadata.get(key) for key in ("uid", "generation", "annotations", "deletionTimestamp")]),
            has_finalizer=FINALIZER in metadata.get("finalizers", ()),
            deleting=is_being_deleted(item),
            paused=annotation(item, PAUSED) == "true",
            current=status.generation == metadata["generation"],
            phase=status.phase,
            deployments=status.deployments(identity) if status.is_settled else [],
            rollout=conditions.for_whole_store(status),
            ready=status.replicas or 0,
            releasing=bool(status.release and status.release.phase == "Releasing"),
            rolling=bool(status.release and status.release.step in ("disarm", "roll")),
            sources=_sources(wanted) if wanted else frozenset(),
            info=_info(deployed) if deployed else (),
            is_large=len(compact_json([item.get("spec"), item.get("status")])) > _LARGE_CHARACTERS,
            harmful=harmful_annotations(metadata.get("annotations", {})),
        )


def source_version(item: Object) -> str:
    """Return a value that changes when a store that depends on the object may have to.

    Of a Secret, only metadata ever gets here.
    """
    if item["kind"] != "FeatureStore" and "data" not in item:
        return str(item["metadata"]["resourceVersion"])
    status = Status.of(item)
    return digest([status.local_registry, status.registry_hostname, status.holds("Registry")])


def _sources(store: Store) -> frozenset[Selection]:
    """Return what the store names. The CA bundle, which every store reads, is followed once for all."""
    account = store.extensions.service_account
    named = sorted(sources(store) - {("ConfigMap", TRUSTED_BUNDLE)})[:MOST_SOURCES]
    named += [("ServiceAccount", account.name)] if account and account.name else []
    found = {Selection(kind, store.id.namespace, name=name, metadata_only=True) for kind, name in named}
    if target := store.registry_owner:
        refs = (resource_ref(target), record_ref(target))
        found |= {Selection(ref.kind, ref.namespace, name=ref.name) for ref in refs}
    return frozenset(found)


def _info(store: Store) -> tuple[str, ...]:
    online, offline = store.persistence.get("online"), store.persistence.get("offline")
    if store.remote_registry:
        registry_type = "remote_feastref" if store.registry_owner else "remote"
    else:
        registry_type = "local" if store.spec.services.registry else "none"
    offline_type = getattr(offline and (offline.store or offline.file), "type", None) or "none"
    return offline_type, online.store.type if online and online.store else "file", registry_type
