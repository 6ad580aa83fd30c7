"""Makes the SDK take up a store that it has overlooked.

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

from ..launch import Launch
from ..summaries import Resource
from ..watcher import Watcher
from .calls import Calls

REQUESTED = "feast.dev/reconcile-requested"
_log = logging.getLogger(__name__)


def nudge_overlooked(watcher: Watcher, calls: Calls, launch: Launch) -> None:
    """Change an annotation of each such store, which the SDK does heed. A standby leaves that to the leader."""
    with watcher.lock:
        stores, leading = calls.take_overlooked(), watcher.leading
    if stores:
        _nudge(watcher, calls, launch, stores, leading=leading)


def remove_harmful(watcher: Watcher, calls: Calls, launch: Launch) -> None:
    """Remove the harmful annotations before the SDK starts, or it would die of them at each start.

    Were there a leader, it would have removed them already.
    """
    with watcher.lock:
        stores = {store: resource for store, resource in watcher.stores.items() if resource.harmful}
    _nudge(watcher, calls, launch, stores, leading=True)


def _nudge(
    watcher: Watcher, calls: Calls, launch: Launch, stores: Mapping[Identity, Resource], *, leading: bool
) -> None:
    now = datetime.datetime.now(datetime.UTC).isoformat()
    with launch.connect() as client:
        for store, resource in stores.items():
            annotations = {REQUESTED: now, **dict.fromkeys(resource.harmful)}
            try:
                if not (leading := leading or _leads(client, launch)):
                    return
                client.patch(resource_ref(store), {"metadata": {"annotations": annotations}})
            except ClusterError as error:
                if not (isinstance(error, ApiError) and error.absent):
                    _log.warning("%s", error)
                with watcher.lock:
                    calls.expect(store)
            else:
                for key in resource.harmful:
                    _log.warning("FeatureStore %s: removed %s, whose value would break the SDK", store, key)


def _leads(client: Client, launch: Launch) -> bool:
    """Say whether our SDK is the leader. Until it has had a store to call for, only its Lease tells."""
    if not (lease := launch.lease(client.connection.namespace)):
        return True
    holder: str = dig(client.get(lease), "spec", "holderIdentity") or ""
    return holder.rpartition("_")[0] == socket.gethostname()
