"""Puts the stores that change in the order of their waves, after those that an earlier wave has left unfinished."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ..._cluster.client import Client
from ..._data import Object
from ..._live.owners import Record, identity_of
from ..._live.readiness import unfinished
from ..._observe import workloads
from ..._observe.snapshot import Snapshot
from ..._spec.store import Identity
from ..plan import Deploy, Leave, Refuse, StorePlan
from ..settings import Settings
from ..waves import Waves


def plan_waves(client: Client, settings: Settings, stores: Sequence[StorePlan], missing: list[Object]) -> Waves | None:
    """Return the waves, or None if no store is in any. `missing` are the fleet's other stores that stay."""
    if not settings.waves:
        return None
    deploys = [(store, store.intent) for store in stores if isinstance(store.intent, Deploy)]
    stuck = dict.fromkeys(store.id for store, deploy in deploys if _is_stuck(store, deploy))
    # A store that a killed run has half moved may still be Ready, and is first in line all the same.
    deploys.sort(key=lambda it: (not it[0].in_wave, it[0].only_looks))
    hubs = {store.id: deploy.published.registry_owner for store, deploy in deploys if store.steps or store.release}
    if not hubs and not stuck:
        return None
    retried = hubs_first({store: hub for store, hub in hubs.items() if store in stuck})
    queued = hubs_first({store: hub for store, hub in hubs.items() if store not in stuck})
    return Waves(
        sizes=tuple(size.among(len(hubs)) for size in settings.waves),
        retried=retried,
        awaited=tuple(store for store in stuck if store not in hubs),
        queued=queued,
        hubs=tuple((store, hub) for store in retried if (hub := hubs[store]) and hub in queued),
        obstacles=tuple(_obstacles(client, stores, missing)) if queued else (),
    )


def hubs_first(hubs: Mapping[Identity, Identity | None]) -> tuple[Identity, ...]:
    """Return the stores in their order, but with each hub ahead of the first store whose `feastRef` names it."""
    return tuple(dict.fromkeys(it for store, hub in hubs.items() for it in (hub, store) if it and it in hubs))


def _is_stuck(store: StorePlan, deploy: Deploy) -> bool:
    status = store.owner.status
    # A release that was only to look at its branch is not marked before it starts, and shows in status alone.
    is_releasing = bool(status.release and status.release.step)
    return is_releasing or (store.in_wave and not (deploy.was_ready and status.is_settled))


def _obstacles(client: Client, stores: Sequence[StorePlan], missing: list[Object]) -> Iterator[str]:
    """Yield a message for each store of an unfinished wave that is not Ready, and that this run cannot move."""
    records = (Record.of(identity_of(live), live) for live in missing)
    others = [
        *((it.owner, "is paused; take the pause off") for it in stores if it.in_wave and isinstance(it.intent, Leave)),
        *((it, "is no longer in the input; put it back, or remove it") for it in records if it.in_wave),
    ]
    found = [(it.id, "has failed; mend it") for it in stores if it.in_wave and isinstance(it.intent, Refuse)]
    snapshot = Snapshot(client, (owner.id for owner, _remedy in others))
    for owner, remedy in others:
        names = owner.status.deployments(owner.id)
        live = workloads.deployments(snapshot, owner.id, names)
        if not owner.status.is_settled or any(unfinished(live.get(name)) for name in names):
            found.append((owner.id, remedy))
    for identity, remedy in found:
        yield f"FeatureStore {identity} has not been Ready since an earlier wave moved it, and {remedy}"
