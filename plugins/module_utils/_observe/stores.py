"""Finding stores in the cluster, by their records and their custom resources."""

from __future__ import annotations

from .._cluster.client import Client
from .._cluster.errors import ApiError
from .._data import Object, dig
from .._errors import StoreError
from .._labels import FLEET
from .._live.owners import RECORD_FORMAT, RECORDS, Record, fleet_of, is_ours, not_ours, record_ref, resource_ref
from .._spec.store import Identity
from .snapshot import Snapshot


def find_record(snapshot: Snapshot, identity: Identity, fleet: str) -> Object | None:
    """Return the record of a store that is to be run in direct mode. Fail if an operator or another fleet has it."""
    ref = record_ref(identity)
    live = snapshot.labelled(identity, "ConfigMap").get(ref) or snapshot.get(ref)
    if live is None:
        if snapshot.get_if_allowed(resource_ref(identity)):
            raise run_by_operator()
    elif not is_ours(live, Record.of(identity)):
        raise not_ours(live, identity)
    elif (found := dig(live, "data", "format")) not in (None, RECORD_FORMAT):
        raise StoreError(f"{ref} has format {found}, which a later version wrote; upgrade this collection")
    elif fleet and (holder := fleet_of(live)) not in ("", fleet):
        raise StoreError(
            f'fleet: the store belongs to the fleet "{holder}", not "{fleet}"; take it out of this input, or hand it '
            f"over with `kubectl --namespace {ref.namespace} label --overwrite configmap {ref.name} {FLEET}={fleet}`"
        )
    return live


def run_by_operator() -> StoreError:
    return StoreError(
        "a FeatureStore custom resource of this name exists, so an operator runs this store; change that "
        "resource, reconcile it with from_cluster, or move it by deleting it with --cascade=orphan first"
    )


def find_store(snapshot: Snapshot, identity: Identity) -> Object | None:
    """Return a store's record or its custom resource, whichever it has."""
    try:
        found = snapshot.get(record_ref(identity))
    except ApiError as error:
        # An operator that is bound to some namespaces may read custom resources in all, and ConfigMaps in those.
        if error.forbidden and (resource := snapshot.get_if_allowed(resource_ref(identity))):
            return resource
        raise
    if found and is_ours(found, Record.of(identity)):
        return found
    return snapshot.get(resource_ref(identity)) if snapshot.client.serves("FeatureStore") else None


def hides_resources(error: ApiError) -> bool:
    """Say whether the error only means that we may not read custom resources, as a namespace admin may not."""
    return error.forbidden and error.kind == "FeatureStore"


def list_stores(client: Client, namespace: str = "", labels: str = "") -> list[Object]:
    """Return the records and the custom resources. Who may not list the latter sees records only."""
    found = client.list("ConfigMap", namespace, f"{RECORDS},{labels}".rstrip(","))
    try:
        return found + (client.list("FeatureStore", namespace, labels) if client.serves("FeatureStore") else [])
    except ApiError as error:
        if error.forbidden or error.absent:
            return found
        raise
