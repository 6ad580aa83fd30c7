"""Makes the runtime take up a store that it has overlooked: it ignores a change of labels or of finalizers."""

from __future__ import annotations

import datetime
import logging
import socket

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import Client
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError, ClusterError
from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from ansible_collections.feastops.k8s.plugins.module_utils._live.owners import resource_ref

from .runtime import Runtime
from .watcher import Watcher

REQUESTED = "feast.dev/reconcile-requested"
_log = logging.getLogger(__name__)


def nudge_overlooked(watcher: Watcher, runtime: Runtime) -> None:
    """Change an annotation of each such store, which the runtime does heed. A standby leaves that to the leader."""
    with watcher.lock:
        stores, leading = watcher.take_overlooked(), watcher.leading
    if not stores:
        return
    patch = {"metadata": {"annotations": {REQUESTED: datetime.datetime.now(datetime.UTC).isoformat()}}}
    with runtime.connect() as client:
        for store in stores:
            try:
                if not (leading := leading or _leads(client, runtime)):
                    return
                client.patch(resource_ref(store), patch)
            except ClusterError as error:
                if not (isinstance(error, ApiError) and error.absent):
                    _log.warning("%s", error)
                with watcher.lock:
                    watcher.expect_call(store)


def _leads(client: Client, runtime: Runtime) -> bool:
    """Say whether our runtime is the leader. Until it has had a store to call for, only its Lease tells."""
    if not (lease := runtime.lease(client.connection.namespace)):
        return True
    holder: str = dig(client.get(lease), "spec", "holderIdentity") or ""
    return holder.rpartition("_")[0] == socket.gethostname()
