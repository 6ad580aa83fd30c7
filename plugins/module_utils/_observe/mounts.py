"""Which of a namespace's claims are in use. Anything may mount a claim, so these lists have no selector."""

from __future__ import annotations

import functools

from .._cluster.errors import ClusterError
from .._data import Object
from .._kinds import Ref
from .._live import claims
from .._spec.store import Identity
from .snapshot import Snapshot, read_ahead


class Mounts:
    """Finds the workloads that mount a claim. Each namespace is looked at once, and only if someone asks about it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._found: dict[str, tuple[dict[str, list[Object]], ClusterError | None]] = {}

    def other_user(self, identity: Identity, claim: str) -> Ref | None:
        """Return a workload that mounts the claim and is not the store's own. Fail if one could have been missed."""
        user, error = self._other_user(identity, claim), self._look(identity.namespace)[1]
        if error and not user:
            raise error
        return user

    def unused(self, identity: Identity, names: list[str]) -> list[str]:
        """Return the claims that nothing but the store mounts. This only informs, so a failed list is passed over."""
        return [name for name in names if not self._other_user(identity, name)]

    def _other_user(self, identity: Identity, claim: str) -> Ref | None:
        users = self._look(identity.namespace)[0].get(claim, ())
        return next((Ref.of(user) for user in users if not claims.is_workload_of(user, identity)), None)

    def _look(self, namespace: str) -> tuple[dict[str, list[Object]], ClusterError | None]:
        if namespace not in self._found:
            list_kind = functools.partial(self._snapshot.list, namespace=namespace, keep=claims.in_brief)
            reads = [functools.partial(list_kind, kind) for kind in claims.MOUNTING_KINDS]
            read_ahead(reads)
            workloads, failure = [], None
            for read in reads:
                try:
                    workloads += read()
                except ClusterError as error:
                    failure = error
            self._found[namespace] = claims.users(workloads), failure
        return self._found[namespace]
