"""Which of a namespace's claims are in use. Anything may mount a claim, so these lists have no selector."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Collection

from .._cluster.errors import ClusterError
from .._data import Object
from .._kinds import Ref
from .._live import claims
from .._spec.store import Identity
from .snapshot import Snapshot, read_ahead


def claim_users(snapshot: Snapshot, namespace: str, leaving: Collection[Identity]) -> dict[str, Ref]:
    """Return each mounted claim with a workload that mounts it, other than those of the stores in `leaving`."""
    return claims.users([item for read in _reads(snapshot, namespace) for item in read()], leaving)


def unused(snapshot: Snapshot, identity: Identity, names: list[str], leaving: Collection[Identity]) -> list[str]:
    """Return those of a store's claims that nothing else mounts. This only informs, so a failed list is passed over."""
    workloads: list[Object] = []
    for read in _reads(snapshot, identity.namespace) if names else ():
        with contextlib.suppress(ClusterError):
            workloads += read()
    in_use = claims.users(workloads, leaving)
    return [name for name in names if name not in in_use]


def _reads(snapshot: Snapshot, namespace: str) -> list[functools.partial[list[Object]]]:
    reads = [functools.partial(snapshot.list, kind, namespace) for kind in claims.MOUNTING_KINDS]
    read_ahead(reads)
    return reads
