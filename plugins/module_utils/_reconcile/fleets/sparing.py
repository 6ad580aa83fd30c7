"""Decides which of a fleet's missing stores must stay, and why. It makes no request."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..._data import Object
from ..._live.status import STALLED, Published, Status
from ..._spec.store import Identity
from ..plan import Fleet
from ..planning.fleet import is_too_many, paused
from ..progress import Run

HAS_FAILED = "nothing is pruned once a store has failed; mend that, and run again"


@dataclass(frozen=True)
class User:
    """A store, with a spec that it runs or is about to. That spec may use another store's registry."""

    id: Identity
    published: Published

    def uses(self, hub: Identity) -> bool:
        """Say whether it names the hub in `feastRef`, or has the hub's Service as its registry's hostname."""
        service, *domain = (self.published.registry_hostname or "").partition(":")[0].split(".")
        is_at_address = (service, next(iter(domain), self.id.namespace)) == (hub.child("registry"), hub.namespace)
        return self.id != hub and (is_at_address or self.published.registry_owner == hub)


def reason_to_keep_all(fleet: Fleet, run: Run, statuses: Iterable[Status]) -> str | None:
    """Say why no store may be pruned after this run, if that is so."""
    if not fleet.prune:
        return "prune is not set; set it to remove what the input no longer has"
    if fleet.unread:
        return (
            f"a part of the input was not read, and may have been a store ({'; '.join(fleet.unread)}); "
            "mend that or move it away, or give src a pattern that leaves it out"
        )
    if any(progress.error for progress in run.progress.stores) or any(it.holds(STALLED) for it in statuses):
        return HAS_FAILED
    if any(it.held or (store.goes_ahead and not it.is_complete(store)) for store, it in run.stores):
        return "some stores still have changes to make; run again to finish those"
    return None


def spared(records: Mapping[Identity, Object], users: Iterable[User] | None, in_input: int) -> dict[Identity, str]:
    """Return the missing stores that stay, each with the reason.

    `users` are all the stores in the cluster, or None if we may not see them all.
    `in_input` counts the fleet's stores that the input has.
    """
    kept = dict(paused(records))
    staying = [user for user in users or () if user.id not in records or user.id in kept]
    for hub in (it for it in records if it not in kept and serves_registry(records[it])):
        if users is None:
            kept[hub] = (
                "stores in namespaces that we may not list could use its registry; "
                "if none does, remove it by name, with state: absent"
            )
        elif user := next((it.id for it in staying if it.uses(hub)), None):
            kept[hub] = f"FeatureStore {user} uses its registry; point that elsewhere, or remove it too"
    going = [store for store in records if store not in kept]
    if is_too_many(len(going), stay := in_input + len(kept)):
        reason = (
            f"more stores would go ({len(going)}) than stay ({stay}), so the input is probably not this whole fleet; "
            "give all of it, or remove these stores by name, with state: absent"
        )
        kept |= dict.fromkeys(going, reason)
    return kept


def serves_registry(record: Object) -> bool:
    """Say whether other stores could be using the store's registry. If its status does not tell, they could."""
    status = Status.of(record)
    return not status.applied or (status.local_registry is not None and bool(status.registry_hostname))
