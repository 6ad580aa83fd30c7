"""Finding a fleet's stores in the cluster, by their records."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from .._cluster.client import Client, concurrently
from .._cluster.errors import if_allowed
from .._data import Object
from .._errors import StoreError
from .._kinds import Ref
from .._labels import FLEET
from .._live.metadata import is_being_deleted
from .._live.owners import RECORDS, Record, fleet_of, identity_of, record_ref
from .._live.ownership import is_ours
from .._spec.store import Identity


@dataclass(frozen=True)
class Members:
    """The records of a fleet's stores."""

    records: dict[Identity, Object]
    is_partial: bool
    """Whether other namespaces may hold more, as we may not search the whole cluster."""


def find_members(client: Client, fleet: str, namespace: str | None, homes: Collection[str]) -> Members:
    """Search the run's namespace, or else the cluster. If that is forbidden, search the namespaces in `homes`."""

    def listed(place: str) -> list[Object]:
        return client.list("ConfigMap", place, f"{RECORDS},{FLEET}={fleet}")

    def if_visible(place: str) -> list[Object]:
        return if_allowed(lambda: listed(place), list[Object]())

    found = listed(namespace) if namespace else if_allowed(lambda: listed(""), None)
    items = [item for page in concurrently(if_visible, sorted(homes)) for item in page] if found is None else found
    return Members({identity_of(it): it for it in items if _is_member(it, fleet)}, is_partial=found is None)


def refuse_other_fleet(record: Object | None, fleet: str) -> None:
    """Fail if the run is for one fleet, and the store belongs to another."""
    if record and fleet and (holder := fleet_of(record)) not in ("", fleet):
        ref = Ref.of(record)
        raise StoreError(
            f'fleet: the store belongs to the fleet "{holder}", not "{fleet}"; take it out of this input, or hand it '
            f"over with `kubectl --namespace {ref.namespace} label --overwrite configmap {ref.name} {FLEET}={fleet}`"
        )


def _is_member(live: Object, fleet: str) -> bool:
    """Say whether a labelled ConfigMap is a record that a run of the fleet has marked. People and tools copy labels."""
    record = Record.of(identity_of(live), live)
    is_record = Ref.of(live) == record_ref(record.id) and is_ours(live, record)
    return is_record and record.fleet == fleet and not is_being_deleted(live)
