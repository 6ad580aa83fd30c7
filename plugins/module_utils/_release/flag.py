"""The flag of a failed release: an empty ConfigMap that the alert and the dashboard look for.

By default kube-state-metrics exports a ConfigMap's name and none of its content, and a release's Jobs do not last.
The flag stays up through later attempts, until one has passed or the spec is back at the revision that serves.
"""

from __future__ import annotations

from .._cluster.client import Client
from .._kinds import Ref
from .._labels import FAILED_RELEASE, RELEASE
from .._live.metadata import with_owner
from .._live.owners import Owner, is_ours, reference
from .._render.objects import child
from .._spec.store import Store
from .ledger import Ledger


def kept_flag(store: Store, ledger: Ledger) -> set[Ref]:
    """Return the flag if a plan must not prune it."""
    return {_ref(store)} if _is_watched(store) and (_has_failed(ledger) or ledger.attempt) else set()


def set_flag(client: Client, owner: Owner, store: Store, ledger: Ledger) -> None:
    """Put the flag up or take it down, as the ledger says."""
    if not _is_watched(store):
        return
    ref = _ref(store)
    if not (live := client.get(ref)) and _has_failed(ledger):
        flag = child(store, "v1", ref.kind, ref.name, RELEASE)
        client.apply(with_owner(flag, reference(owner.ref, owner.uid)))
    elif live and is_ours(live, owner) and not kept_flag(store, ledger):
        client.delete(ref, live["metadata"]["uid"])


def _has_failed(ledger: Ledger) -> bool:
    attempt = ledger.attempt
    return bool(ledger.failed or ledger.unresolved or (attempt and (attempt.cause or attempt.obstacle)))


def _is_watched(store: Store) -> bool:
    return bool(store.extensions.alerts or store.extensions.dashboard)


def _ref(store: Store) -> Ref:
    return Ref("ConfigMap", store.id.namespace, store.id.child(FAILED_RELEASE))
