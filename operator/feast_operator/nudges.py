"""Makes the runtime take up a store that it has overlooked.

It ignores a change of labels or of finalizers, and cannot handle a store with a harmful annotation.
"""

from __future__ import annotations

import datetime
import logging
import socket
from collections.abc import Mapping

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import Client
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError, ClusterError
from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from ansible_collections.feastops.k8s.plugins.module_utils._live.owners import resource_ref
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from .runtime import Runtime
from .stores import Resource
from .watcher import Watcher

REQUESTED = "feast.dev/reconcile-requested"
_log = logging.getLogger(__name__)


def nudge_overlooked(watcher: Watcher, runtime: Runtime) -> None:
    """Change an annotation of each such store, which the runtime does heed. A standby leaves that to the leader."""
    with watcher.lock:
        stores, leading = watcher.take_overlooked(), watcher.leading
    if stores:
        _nudge(watcher, runtime, stores, leading=leading)


def remove_harmful(watcher: Watcher, runtime: Runtime) -> None:
    """Remove the harmful annotations before the runtime starts, or it would die of them at each start.

    Were there a leader, it would have removed them already.
    """
    with watcher.lock:
        stores = {store: resource for store, resource in watcher.stores.items() if resource.harmful}
    _nudge(watcher, runtime, stores, leading=True)


def _nudge(watcher: Watcher, runtime: Runtime, stores: Mapping[Identity, Resource], *, leading: bool) -> None:
    now = datetime.datetime.now(datetime.UTC).isoformat()
    with runtime.connect() as client:
        for store, resource in stores.items():
            annotations = {REQUESTED: now, **dict.fromkeys(resource.harmful)}
            try:
                if not (leading := leading or _leads(client, runtime)):
                    return
                client.patch(resource_ref(store), {"metadata": {"annotations": annotations}})
            except ClusterError as error:
                if not (isinstance(error, ApiError) and error.absent):
                    _log.warning("%s", error)
                with watcher.lock:
                    watcher.expect_call(store)
            else:
                for key in resource.harmful:
                    _log.warning("FeatureStore %s: removed %s, whose value would break the runtime", store, key)


def _leads(client: Client, runtime: Runtime) -> bool:
    """Say whether our runtime is the leader. Until it has had a store to call for, only its Lease tells."""
    if not (lease := runtime.lease(client.connection.namespace)):
        return True
    holder: str = dig(client.get(lease), "spec", "holderIdentity") or ""
    return holder.rpartition("_")[0] == socket.gethostname()
