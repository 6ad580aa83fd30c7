"""What the watcher keeps of a custom resource, of its objects, and of those that its spec names."""

from __future__ import annotations

from dataclasses import dataclass

from ansible_collections.feastops.k8s.plugins.module_utils import _labels
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.watch import Selection
from ansible_collections.feastops.k8s.plugins.module_utils._data import Object, compact_json, dig, digest
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import harmful_annotations
from ansible_collections.feastops.k8s.plugins.module_utils._live import conditions, owners
from ansible_collections.feastops.k8s.plugins.module_utils._live.managed_fields import applied_by, owns_annotation
from ansible_collections.feastops.k8s.plugins.module_utils._live.metadata import annotation, is_being_deleted
from ansible_collections.feastops.k8s.plugins.module_utils._live.pods import PodState, ending
from ansible_collections.feastops.k8s.plugins.module_utils._live.status import QUEUED, Condition, Reason, Status
from ansible_collections.feastops.k8s.plugins.module_utils._spec.references import TRUSTED_BUNDLE, sources
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import PAUSED, Identity, Store

INFO_LABELS = ("offline_store_type", "online_store_type", "registry_type")
MOST_SOURCES = 100
"""Of a store that names more objects, a change to the others waits for its next run."""
WITH_STATUS = ("Deployment", "Service")
"""The kinds that are watched whole. Of all others, metadata is enough."""
_LARGE_CHARACTERS, _LARGE_BULK, _LONGEST_DIGEST = 50_000, 250_000, 64


@dataclass(frozen=True, slots=True)
class Resource:
    inputs: str
    """A digest that changes when the store is edited, annotated or deleted."""
    has_finalizer: bool
    """Until the SDK has put it on, no run may create what only the finalizer removes."""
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
    queued: bool
    """Whether its release is waiting for its turn."""
    sources: frozenset[Selection]
    info: tuple[str, ...]
    """The values of its metric's `INFO_LABELS`; empty until it has been deployed."""
    is_large: bool = False
    """Whether a run of many such stores would need too much memory."""
    harmful: tuple[str, ...] = ()
    """The annotations that would break the SDK."""

    @classmethod
    def of(cls, item: Object) -> Resource:
        identity, status, wanted = owners.identity_of(item), Status.of(item), owners.manifest_of(item).store
        deployed, metadata, overall = status.store(identity), item["metadata"], status.condition()
        characters = len(compact_json([item.get("spec"), item.get("status")]))
        return cls(
            inputs=digest([metadata.get(key) for key in ("uid", "generation", "annotations", "deletionTimestamp")]),
            has_finalizer=_labels.FINALIZER in metadata.get("finalizers", ()),
            deleting=is_being_deleted(item),
            paused=annotation(item, PAUSED) == "true",
            current=status.generation == metadata["generation"],
            phase=status.phase,
            deployments=status.deployments(identity) if status.is_settled else [],
            rollout=conditions.for_whole_store(status),
            ready=status.replicas or 0,
            releasing=bool(overall and overall.reason == Reason.RELEASING),
            queued=bool(overall and overall.message == QUEUED),
            sources=_sources(wanted) if wanted else frozenset(),
            info=_info(deployed) if deployed else (),
            is_large=characters > _LARGE_CHARACTERS or bool(wanted and wanted.bulk > _LARGE_BULK),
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
        refs = (owners.resource_ref(target), owners.record_ref(target))
        found |= {Selection(ref.kind, ref.namespace, name=ref.name) for ref in refs}
    return frozenset(found)


def _info(store: Store) -> tuple[str, ...]:
    online, offline = store.persistence.get("online"), store.persistence.get("offline")
    if store.remote_registry:
        registry_type = "remote_feastref" if store.registry_owner else "remote"
    else:
        registry_type = "local" if store.spec.services.registry or "registry" in store.connections else "none"
    offline_type = getattr(offline and (offline.store or offline.file), "type", None) or "none"
    return offline_type, online.store.type if online and online.store else "file", registry_type


@dataclass(frozen=True, slots=True)
class Child:
    store: Identity | None
    """None for what stores share."""
    uid: str
    digest: str
    """The digest of the manifest that we last applied."""
    fields: int
    """How many fields our last apply still owns."""
    deleting: bool
    balancer: Object | None
    """A Service's external address, which the store's status repeats."""
    rollout: conditions.Rollout | None
    step: str = ""
    """Of a ledger, the phase that its release is in. The Go operator's CRD has no room for that in status."""

    @classmethod
    def of(cls, item: Object) -> Child:
        metadata, ours = item["metadata"], applied_by(item)
        stamped = owns_annotation(ours, _labels.DIGEST)
        return cls(
            store=_store_of(metadata),
            uid=metadata["uid"],
            digest=(dig(metadata, "annotations", _labels.DIGEST) or "")[:_LONGEST_DIGEST] if stamped else "",
            fields=_count(ours),
            deleting="deletionTimestamp" in metadata,
            balancer=dig(item, "status", "loadBalancer"),
            rollout=conditions.Rollout.of(item) if item["kind"] == "Deployment" else None,
            step=(annotation(item, _labels.STEP) or "")[:_LONGEST_DIGEST],
        )


@dataclass(frozen=True, slots=True)
class Pod:
    store: Identity | None
    state: PodState | None
    """None once it is being deleted."""

    @classmethod
    def of(cls, item: Object) -> Pod:
        return cls(_store_of(item["metadata"]), None if is_being_deleted(item) else PodState.of(item))


@dataclass(frozen=True, slots=True)
class Job:
    """A Job of a release, or a scheduled backup."""

    store: Identity | None
    has_ended: bool
    is_backup: bool = False

    @classmethod
    def of(cls, item: Object) -> Job:
        is_backup = dig(item, "metadata", "labels", _labels.SERVICE_TYPE) == _labels.BACKUP
        return cls(_store_of(item["metadata"]), ending(item) is not None, is_backup)


def _store_of(metadata: Object) -> Identity | None:
    labels = metadata.get("labels", {})
    name = _labels.store_named_by(labels)
    return Identity(name, metadata.get("namespace") or labels.get(_labels.NAMESPACE, "")) if name else None


def _count(fields: Object) -> int:
    return sum(1 + _count(inner) for inner in fields.values())
