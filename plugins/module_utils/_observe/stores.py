"""A store's owner: the record ConfigMap in direct mode, and the custom resource in operator mode."""

from __future__ import annotations

from .._cluster.client import Client
from .._cluster.errors import ApiError
from .._data import Object, dig, filled, leaves
from .._errors import StoreError
from .._input.documents import Document
from .._kinds import Ref
from .._labels import MANAGED, SERVICE_TYPE, child_labels, query
from .._live.managed_fields import applied_by
from .._live.ownership import is_ours, not_ours, owner_ref
from .._live.status import status_of
from .._reconcile.plan import Owner
from .._spec.manifest import Manifest, read_manifest
from .._spec.store import DELETE_DATA, PAUSED, PROTECTED, Identity
from .snapshot import Survey

RECORD_FORMAT = "1"
RECORDS = query({**MANAGED, SERVICE_TYPE: "state"})
"""The selector of every record."""


def record(manifest: Manifest, kinds: set[str]) -> Object:
    """`kinds` are the optional ones that the store has ever had. Its labels let a selector find the store."""
    annotations = {
        key: manifest.annotations[key] for key in (PAUSED, PROTECTED, DELETE_DATA) if key in manifest.annotations
    }
    ref = owner_ref(manifest.id, "ConfigMap")
    labels = {**manifest.labels, **child_labels(manifest.id.name, "state")}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": filled(name=ref.name, namespace=ref.namespace, labels=labels, annotations=annotations),
        "data": {"format": RECORD_FORMAT, "kinds": ",".join(sorted(kinds))},
    }


def find_record(survey: Survey, identity: Identity) -> Object | None:
    """The record of a store that is to be run in direct mode."""
    ref = owner_ref(identity, "ConfigMap")
    live = survey.labelled(identity, "ConfigMap").get(ref) or survey.get(ref)
    if live is None:
        if survey.get_if_allowed(owner_ref(identity, "FeatureStore")):
            raise run_by_operator()
    elif not is_ours(live, identity, Owner()):
        raise not_ours(live)
    elif (found := dig(live, "data", "format")) not in (None, RECORD_FORMAT):
        raise StoreError(f"{ref} has format {found}, which a later release wrote; upgrade this collection")
    return live


def run_by_operator() -> StoreError:
    return StoreError(
        "a FeatureStore custom resource of this name exists, so an operator runs this store; change that "
        "resource, reconcile it with from_cluster, or move it by deleting it with --cascade=orphan first"
    )


def refuse_record(survey: Survey, identity: Identity) -> None:
    """For a custom resource: the store must not be running in direct mode."""
    if (ref := owner_ref(identity, "ConfigMap")) in survey.labelled(identity, "ConfigMap"):
        raise StoreError(
            f"a store of this name is run by a playbook ({ref} is its record); "
            "to move it here, delete that ConfigMap with --cascade=orphan"
        )


def owner_of(live: Object) -> Owner:
    if live["kind"] == "FeatureStore":
        metadata = live["metadata"]
        return Owner(
            kind="FeatureStore", uid=metadata["uid"], generation=metadata["generation"], status=status_of(live)
        )
    return Owner(uid=live["metadata"]["uid"], status=status_of(live))


def kinds_ever_had(live: Object | None) -> set[str]:
    kinds = set((dig(live, "data", "kinds") or "").split(",")) - {""}
    applied = status_of(live).get("applied", {}) if live else {}
    exposed = {path[1] for path, _value in leaves(dig(applied, "extensions", "servers")) if len(path) > 1}
    had = {
        "ClusterRoleBinding": "authz" in applied and not dig(applied, "authz", "noAuth"),
        "NetworkPolicy": dig(applied, "extensions", "networkPolicy") is not None,
        "Ingress": "ingress" in exposed,
        "HTTPRoute": "httpRoute" in exposed,
    }
    return kinds | {kind for kind, yes in had.items() if yes}


def is_annotated(key: str, manifest: Manifest, live: Object | None, *, removing: bool) -> bool:
    """What an earlier manifest put on the record goes when a deploy drops it; what a person put there stays."""
    if manifest.annotations.get(key) == "true":
        return True
    ours = live and not removing and dig(applied_by(live), "f:metadata", "f:annotations", f"f:{key}") is not None
    return dig(live, "metadata", "annotations", key) == "true" and not ours


def find_store(survey: Survey, identity: Identity) -> Object | None:
    """The owner of a store of either mode."""
    try:
        found = survey.get(owner_ref(identity, "ConfigMap"))
    except ApiError as error:
        # An operator that is bound to some namespaces may read custom resources in all, and ConfigMaps in those.
        if error.forbidden and (resource := survey.get_if_allowed(owner_ref(identity, "FeatureStore"))):
            return resource
        raise
    if found and is_ours(found, identity, Owner()):
        return found
    return survey.get(owner_ref(identity, "FeatureStore")) if survey.client.serves("FeatureStore") else None


def list_stores(client: Client, namespace: str = "", labels: str = "") -> list[Object]:
    """The owners of both modes. Who may not list custom resources sees records only."""
    found = client.list("ConfigMap", namespace, f"{RECORDS},{labels}".rstrip(","))
    try:
        return found + (client.list("FeatureStore", namespace, labels) if client.serves("FeatureStore") else [])
    except ApiError as error:
        if error.forbidden or error.absent:
            return found
        raise


def identity_of(live: Object) -> Identity:
    ref = Ref.of(live)
    name = ref.name if ref.kind == "FeatureStore" else ref.name.removeprefix("feast-").removesuffix("-state")
    return Identity(name, ref.namespace)


def manifest_of(resource: Object) -> Manifest:
    """A custom resource as input. The spec of a deleted one no longer matters."""
    metadata = {
        key: resource["metadata"][key] for key in ("name", "labels", "annotations") if key in resource["metadata"]
    }
    body = {
        "apiVersion": resource["apiVersion"],
        "kind": resource["kind"],
        "metadata": metadata,
        "spec": resource.get("spec", {}),
    }
    return read_manifest(
        Document("", body), identity_of(resource), specs=not resource["metadata"].get("deletionTimestamp")
    )
