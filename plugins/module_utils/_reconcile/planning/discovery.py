"""Discovery entries: one write to each shared ConfigMap for a whole run. No trouble here ever fails a store."""

from __future__ import annotations

import json
import random
import time
from collections.abc import Collection

from ..._cluster.client import Client
from ..._cluster.errors import ApiError, ClusterError
from ..._data import dig, merge_patch, present
from ..._errors import FeastOpsError
from ..._kinds import Ref
from ..._labels import SERVICE_TYPE
from ..._live import managed_fields as fields
from ..._live.diff import diff
from ..._live.discovery import DIRECTORIES, Directory, Entries, store_of_client
from ..._observe.snapshot import Survey
from ..._render.client_config import DISCOVERY
from ..._spec.store import Identity
from ..plan import Plan, SharedStep, Step, StorePlan
from .compare import Comparer

_ATTEMPTS = 30


def plan_entries(plan: Plan, survey: Survey, comparer: Comparer, to_be_created: Collection[Ref]) -> None:
    namespace, stores = plan.discovery_namespace, [store for store in plan.stores if store.active]
    announcing = [store for store in stores if store.announcement]
    if not namespace or not stores:
        return
    try:
        if not survey.has_namespace(namespace) and Ref("Namespace", "", namespace) not in to_be_created:
            _note(announcing, f'the namespace "{namespace}" does not exist')
            return
        for directory in DIRECTORIES:
            _plan_directory(plan, directory, stores, survey, comparer)
    except FeastOpsError as error:
        _note([store for store in stores if store.announcement or store.removing], str(error))


def write_entries(client: Client | None, plan: Plan) -> list[tuple[StorePlan, Step]]:
    """The steps that were carried out. Without a client, those that would be."""
    done = []
    for directory in DIRECTORIES:
        ref = Ref("ConfigMap", plan.discovery_namespace, directory.name)
        pending = [(store, step) for store in plan.stores if store.active for step in store.steps if step.ref == ref]
        stores = [store for store, _step in pending]
        try:
            if client and stores:
                _write(client, directory, ref, stores)
            done += pending
        except ClusterError as error:
            _note(stores, str(error))
        for store, step in pending:
            store.steps.remove(step)
    return done


def _plan_directory(
    plan: Plan, directory: Directory, stores: list[StorePlan], survey: Survey, comparer: Comparer
) -> None:
    ref = Ref("ConfigMap", plan.discovery_namespace, directory.name)
    listed = [store for store in stores if directory.entry(store.announcement) is not None]
    live = survey.get(ref) if listed else survey.get_if_allowed(ref)
    entries = directory.read(live)
    changing = [store for store in stores if directory.entry(store.announcement) != (entries or {}).get(store.id)]
    if not listed and not changing:
        return
    # Anyone may read the ConfigMap. Whoever may not read its Role is not going to be allowed to write either.
    for desired in directory.readers(ref.namespace):
        found = survey.get(Ref.of(desired))
        if found is None or not fields.holds(found, {**desired, "metadata": {}}):
            in_namespace = survey.has_namespace(ref.namespace)
            step = (
                comparer.update(desired, found, None)
                if found
                else comparer.creation(desired, in_namespace=in_namespace)
            )
            if step and listed:
                plan.shared.append(
                    SharedStep(**dict(step) | {"stage": "discovery"}, needed_by=[it.id for it in listed])
                )
    for store in changing:
        step = Step(stage="discovery", action="configured" if live else "created", ref=ref, method="announce")
        if comparer.with_diff:
            before = {store.id: entries[store.id]} if entries and store.id in entries else {}
            after = _with_stores(directory, {}, [store])
            step.diff = diff(
                ref, *(directory.config_map(ref.namespace, directory.write(it, {})) for it in (before, after))
            )
        store.steps.append(step)


def _write(client: Client, directory: Directory, ref: Ref, stores: list[StorePlan]) -> None:
    """Read, change and write back, with the version as a guard, until no other run has come between."""
    for attempt in range(1, _ATTEMPTS + 1):
        live = client.get(ref)
        entries = _from_live_stores(client, directory, ref.namespace, directory.read(live) or {})
        data = directory.write(_with_stores(directory, entries, stores), dig(live, "data") or {})
        try:
            if live is None:
                client.create(directory.config_map(ref.namespace, present(**data)))
            elif merge_patch(live.get("data"), data) != live.get("data"):
                client.patch(ref, {"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}, "data": data})
        except ApiError as error:
            if not error.conflict or attempt == _ATTEMPTS:
                raise
            time.sleep(random.uniform(0, 0.02 * attempt))
        else:
            return


def _with_stores(directory: Directory, entries: Entries, stores: list[StorePlan]) -> Entries:
    ours = {store.id: directory.entry(store.announcement) for store in stores}
    return {identity: entry for identity, entry in {**entries, **ours}.items() if entry is not None}


def _from_live_stores(client: Client, directory: Directory, namespace: str, entries: Entries) -> Entries:
    """Drops the stores that have gone, and restores those that were lost. Their client ConfigMaps tell."""
    try:
        clients = client.list("ConfigMap", labels=f"{SERVICE_TYPE}=client", metadata_only=True)
    except ApiError as error:
        if error.forbidden:
            return entries
        raise
    live: dict[Identity, str | None] = {}
    for item in clients:
        identity = store_of_client(item["metadata"]["name"], item["metadata"]["namespace"])
        try:
            announced = json.loads(item["metadata"]["annotations"][DISCOVERY])
            entry = directory.entry(announced) if announced.get("namespace") == namespace else None
            # A tenant can edit the annotation, so it is believed only about the store's own Services.
            live[identity] = entry if not entry or _is_own_address(entry, identity) else entries.get(identity)
        except (KeyError, ValueError, AttributeError):
            live[identity] = entries.get(identity)  # The Go operator's, which keeps its own entry.
    return {identity: entry for identity in (*entries, *live) if (entry := live.get(identity)) is not None}


def _is_own_address(url: str, identity: Identity) -> bool:
    hosts = map(identity.host, ("lineage", "registry-rest", "ui"))
    return any(url in (f"http://{host}:80", f"https://{host}:443") for host in hosts)


def _note(stores: list[StorePlan], reason: str) -> None:
    for store in stores:
        store.notes.append(f"its discovery entries were skipped, as {reason}".replace("as cannot", "as we cannot"))
