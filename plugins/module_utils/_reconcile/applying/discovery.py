"""Writing discovery entries: one write to each shared ConfigMap for a whole run."""

from __future__ import annotations

import json
import random
import time
from collections.abc import Mapping

from ..._cluster.client import Client
from ..._cluster.errors import ApiError, if_allowed
from ..._data import Object, dig, merge_patch, present
from ..._kinds import Ref
from ..._labels import SERVICE_TYPE
from ..._live.discovery import DIRECTORIES, Announcement, Directory, Entries, store_of_client
from ..._render.client_config import DISCOVERY
from ..._spec.store import Identity

_ATTEMPTS = 30


def write_entries(client: Client, ref: Ref, changes: Mapping[Identity, str | None]) -> None:
    """Set or remove the stores' entries. The write is bound to the version read, and repeated if a run came between."""
    directory = next(it for it in DIRECTORIES if it.name == ref.name)
    for attempt in range(1, _ATTEMPTS + 1):
        # In this order: an entry that was read without its store would be dropped as stale.
        live = client.get(ref)
        clients = if_allowed(
            lambda: client.list("ConfigMap", labels=f"{SERVICE_TYPE}=client", metadata_only=True), None
        )
        entries = directory.read(live) or {}
        if clients is not None:
            entries = _of_live_stores(directory, ref.namespace, entries, clients)
        merged = {identity: entry for identity, entry in {**entries, **changes}.items() if entry is not None}
        data = directory.write(merged, dig(live, "data") or {})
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


def _of_live_stores(directory: Directory, namespace: str, entries: Entries, clients: list[Object]) -> Entries:
    """Drop the entries of stores that have gone, and restore those that were lost. The client ConfigMaps tell."""
    live: dict[Identity, str | None] = {}
    for item in clients:
        identity = store_of_client(item["metadata"]["name"], item["metadata"]["namespace"])
        try:
            announced = json.loads(item["metadata"]["annotations"][DISCOVERY])
            is_here = announced.get("namespace") == namespace
            entry = directory.entry(Announcement(announced.get("lineage"))) if is_here else None
            # A tenant can edit the annotation, so it is believed only about the store's own Services.
            live[identity] = entry if not entry or _is_own_address(entry, identity) else entries.get(identity)
        except (KeyError, ValueError, AttributeError):
            live[identity] = entries.get(identity)  # The Go operator's, which keeps its own entry.
    return {identity: entry for identity in (*entries, *live) if (entry := live.get(identity)) is not None}


def _is_own_address(url: str, identity: Identity) -> bool:
    hosts = map(identity.host, ("lineage", "registry-rest", "ui"))
    return any(url in (f"http://{host}:80", f"https://{host}:443") for host in hosts)
