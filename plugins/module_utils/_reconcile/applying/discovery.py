"""Writing discovery entries: one write to each shared ConfigMap for a whole run."""

from __future__ import annotations

import random
import time
from collections import Counter
from collections.abc import Mapping

from pydantic import BaseModel, ValidationError

from ..._cluster.client import Client
from ..._cluster.errors import ApiError, if_allowed
from ..._data import Object, dig, merge_patch, present
from ..._kinds import Ref
from ..._labels import SERVICE_TYPE
from ..._live.discovery import DIRECTORIES, Announcement, Directory, Entries, store_of_client
from ..._live.metadata import annotation
from ..._render.client_config import DISCOVERY
from ..._spec.checks import name_problems
from ..._spec.store import Identity

_ATTEMPTS, _LONGEST_ANNOTATION = 30, 1000
_MOST_RESTORED = 100
"""No entry is restored to a namespace that has this many, or a tenant's ConfigMaps could fill the shared one."""


class _Annotation(BaseModel):
    """What a client ConfigMap says of its store. It is empty if the store is not to be announced."""

    namespace: str | None = None
    lineage: str | None = None


def write_entries(client: Client, ref: Ref, changes: Mapping[Identity, str | None]) -> None:
    """Set or remove the stores' entries. The write is bound to the version read, and repeated if a run came between."""
    directory = next(it for it in DIRECTORIES if it.name == ref.name)
    for attempt in range(1, _ATTEMPTS + 1):
        # In this order: an entry that was read without its store would be dropped as stale.
        live = client.get(ref)
        clients = if_allowed(
            lambda: client.list("ConfigMap", labels=f"{SERVICE_TYPE}=client", metadata_only=True, keep=_in_brief), None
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


def _in_brief(item: Object) -> Object:
    """Keep a ConfigMap's name and our annotation. These come from every namespace, and may be of any size."""
    ref, announced = Ref.of(item), (annotation(item, DISCOVERY) or "")[:_LONGEST_ANNOTATION]
    metadata = {"name": ref.name, "namespace": ref.namespace, "annotations": {DISCOVERY: announced}}
    return {"kind": ref.kind, "metadata": metadata}


def _of_live_stores(directory: Directory, namespace: str, entries: Entries, clients: list[Object]) -> Entries:
    """Drop the entries of stores that have gone, and restore those that were lost. The client ConfigMaps tell."""
    live: dict[Identity, str | None] = {}
    counts = Counter(identity.namespace for identity in entries)
    for item in clients:
        ref = Ref.of(item)
        if ref.name != (identity := store_of_client(ref.name, ref.namespace)).child("client"):
            continue
        if identity in entries or counts[ref.namespace] < _MOST_RESTORED:
            announced = _announced(item, identity)
            if announced is None:  # The Go operator's keeps its own entry.
                live[identity] = entries.get(identity)
            elif announced.namespace == namespace:
                live[identity] = directory.entry(Announcement(announced.lineage))
            counts[ref.namespace] += identity not in entries and live.get(identity) is not None
    return {identity: entry for identity in (*entries, *live) if (entry := live.get(identity)) is not None}


def _announced(client_config_map: Object, identity: Identity) -> _Annotation | None:
    """Return the annotation, if we could have written it. A tenant can edit it, so it must name its own Services."""
    try:
        announced = _Annotation.model_validate_json(annotation(client_config_map, DISCOVERY) or "")
    except ValidationError:
        return None
    is_own = announced.lineage is None or _is_own_address(announced.lineage, identity)
    return announced if is_own and not any(name_problems(identity)) else None


def _is_own_address(url: str, identity: Identity) -> bool:
    hosts = map(identity.host, ("lineage", "registry-rest", "ui"))
    return any(url in (f"http://{host}:80", f"https://{host}:443") for host in hosts)
