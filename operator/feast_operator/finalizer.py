"""Takes our finalizer off a deleted store, once a run has cleaned up after it. The runtime is what puts it on."""

from __future__ import annotations

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import Client
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError
from ansible_collections.feastops.k8s.plugins.module_utils._labels import FINALIZER
from ansible_collections.feastops.k8s.plugins.module_utils._live.metadata import is_being_deleted
from ansible_collections.feastops.k8s.plugins.module_utils._live.owners import resource_ref
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity


def deleted_uid(client: Client, store: Identity) -> str:
    """Return the UID of the resource if it is being deleted. Only a run that starts after this is sure to see that."""
    live = client.get(resource_ref(store))
    return str(live["metadata"]["uid"]) if live and is_being_deleted(live) else ""


def remove(client: Client, store: Identity, uid: str) -> None:
    """Take the finalizer off. It is an update, the one right that outlasts the bindings of a deleted namespace."""
    live = client.get(resource_ref(store))
    if live and live["metadata"]["uid"] == uid and FINALIZER in live["metadata"].get("finalizers", ()):
        live["metadata"]["finalizers"].remove(FINALIZER)
        try:
            client.update(live)
        except ApiError as error:
            if not error.absent:
                raise
