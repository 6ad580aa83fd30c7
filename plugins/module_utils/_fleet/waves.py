"""The option `waves`, the order in which changed stores move, and how that order is cut into waves.

The stores that an earlier wave has left unfinished come first.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._cluster.client import Client, concurrently
from .._data import Object
from .._errors import FeastOpsError, InputError, contained
from .._live.conditions import unfinished
from .._live.owners import Owner, Record, identity_of
from .._observe import workloads
from .._observe.snapshot import Snapshot
from .._reconcile.plan import Deploy, Leave, Refuse, StorePlan, described
from .._reconcile.planning.switches import is_owner_paused
from .._reconcile.steps import Frozen
from .._release.pinning import Due
from .._spec.store import Identity

_MOST_NAMED = 10
_SIZE = re.compile(r"""\s*(["']?)([0-9]{1,9}) ?(%?)\1\s*""")
_EXAMPLE = 'write a list such as [1, "25%"], or text such as 1,25%'


@dataclass(frozen=True)
class WaveSize:
    """How many stores a wave takes: a number, or a percentage of those that change."""

    amount: int
    is_percentage: bool = False

    def among(self, changed: int) -> int:
        """Return the number of stores. A percentage is rounded down but never to none, as Ansible's `serial` is."""
        return max(changed * self.amount // 100, 1) if self.is_percentage else self.amount


def read_waves(value: Any) -> tuple[WaveSize, ...]:
    """Return the size of each wave but the last. No value, or an empty list, asks for no waves."""
    if value is None:
        return ()
    entries = _split(value) if isinstance(value, str) else value if isinstance(value, list) else [value]
    return tuple(_size(entry, f"waves[{position}]") for position, entry in enumerate(entries))


def _split(text: str) -> list[str]:
    text = text.strip()
    if text.endswith(",") or text.startswith("[") != text.endswith("]"):
        raise InputError(
            "waves: ends midway, as when -e key=value has cut it at a space; "
            "write it with no space, as in -e featurestore_waves=1,25%"
        )
    listed = text.removeprefix("[").removesuffix("]").strip()
    return listed.split(",") if listed else []


def _size(entry: Any, place: str) -> WaveSize:
    if not (found := _SIZE.fullmatch(str(entry))):
        raise InputError(f"{place}: is neither a whole number of stores nor a percentage; {_EXAMPLE}")
    size = WaveSize(int(found[2]), bool(found[3]))
    if size.amount == 0:
        raise InputError(f"{place}: would be a wave with no store; give 1 or more, or 1% or more")
    if size.is_percentage and size.amount > 100:
        raise InputError(f"{place}: is more than all of the stores; give 100% or less")
    return size


class Waves(Frozen):
    """The stores that move in waves. One is *stuck* if an earlier wave has moved it, and it is still not Ready."""

    sizes: tuple[int, ...]
    """How many stores each wave takes. When they are used up, the rest go together."""
    retried: tuple[Identity, ...] = ()
    """The stuck stores that change again. They go first."""
    awaited: tuple[Identity, ...] = ()
    """The stuck stores that do not change. They are waited for, with the last of those that do."""
    queued: tuple[Identity, ...] = ()
    """The other stores that change, in their order."""
    hubs: tuple[tuple[Identity, Identity], ...] = ()
    """Each retried store whose `feastRef` names a queued one, with that hub. The two go together."""
    obstacles: tuple[str, ...] = ()
    """A message for each stuck store that this run can neither move nor wait for. No queued store moves then."""

    @property
    def stores(self) -> set[Identity]:
        return {*self.retried, *self.awaited, *self.queued}

    def is_for_stuck(self, wave: Collection[Identity]) -> bool:
        return any(store in self.retried or store in self.awaited for store in wave)

    def cut(self, unchanged: Collection[Identity] = ()) -> list[list[Identity]]:
        """Return the waves. `unchanged` are the queued stores that have turned out to need nothing."""
        hubs, waves = dict(self.hubs), list(_cut(list(self.retried), self.sizes))
        for wave in waves:
            early = dict.fromkeys(hubs[store] for store in wave if store in hubs)
            wave[:0] = [hub for hub in early if hub not in unchanged]
            hubs = {store: hub for store, hub in hubs.items() if hub not in early}
        if self.awaited:
            waves[-1:] = [[*itertools.chain(*waves[-1:]), *self.awaited]]
        taken = {*unchanged, *itertools.chain(*waves)}
        # The sizes start again: a store may have been mended by taking back the change that the others are to get.
        return [*waves, *_cut([store for store in self.queued if store not in taken], self.sizes)]


def _cut(stores: list[Identity], sizes: Iterable[int]) -> Iterator[list[Identity]]:
    remaining = iter(sizes)
    while stores:
        size = next(remaining, len(stores))
        yield stores[:size]
        stores = stores[size:]


def plan_waves(
    client: Client,
    sizes: Sequence[WaveSize],
    stores: Sequence[StorePlan],
    due: Mapping[Identity, Due],
    missing: list[Object],
) -> Waves | None:
    """Return the waves, or None if no store is in any. `missing` are the fleet's other stores that stay."""
    if not sizes:
        return None
    deploys = [(store, store.deploy) for store in stores if store.deploy]
    stuck = dict.fromkeys(store.id for store, deploy in deploys if _is_stuck(store, deploy))
    # A store that a killed run has half moved may still be Ready, and is first in line all the same.
    deploys.sort(key=lambda it: not is_in_wave(it[0].owner))
    hubs = {store.id: deploy.published.registry_owner for store, deploy in deploys if store.steps or store.id in due}
    if not hubs and not stuck:
        return None
    retried = hubs_first({store: hub for store, hub in hubs.items() if store in stuck})
    queued = hubs_first({store: hub for store, hub in hubs.items() if store not in stuck})
    return Waves(
        sizes=tuple(size.among(len(hubs)) for size in sizes),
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
    is_releasing = bool(status.release and status.release.step)
    return is_releasing or (is_in_wave(store.owner) and not (deploy.was_ready and status.is_settled))


def _obstacles(client: Client, stores: Sequence[StorePlan], missing: list[Object]) -> Iterator[str]:
    """Yield a message for each store of an unfinished wave that is not Ready, and that this run cannot move."""
    moved = [store for store in stores if is_in_wave(store.owner)]
    records = (Record.of(identity_of(live), live) for live in missing)
    others = [
        *((it.owner, "is paused; take the pause off") for it in moved if isinstance(it.intent, Leave)),
        *((it, "is no longer in the input; put it back, or remove it") for it in records if it.in_wave),
    ]
    found = [(it.id, "has failed; mend it") for it in moved if isinstance(it.intent, Refuse)]
    snapshot = Snapshot(client, (owner.id for owner, _remedy in others))
    for owner, remedy in others:
        names = owner.status.deployments(owner.id)
        live = workloads.deployments(snapshot, owner.id, names)
        if not owner.status.is_settled or any(unfinished(live.get(name)) for name in names):
            found.append((owner.id, remedy))
    for identity, remedy in found:
        yield f"FeatureStore {identity} has not been Ready since an earlier wave moved it, and {remedy}"


def overtaken(client: Client, wave: Iterable[StorePlan]) -> list[str]:
    """Return a message for each store whose plan is out of date. The waves before may have taken long."""

    def look(store: StorePlan) -> str | None:
        try:
            with contained():
                live = client.get(store.owner.ref)
                before, now = store.owner, Record.of(store.id, live)
                if is_owner_paused(store.id, live, removing=False):
                    return f"FeatureStore {store.id} has been paused since the plan; run again to go on without it"
        except FeastOpsError as error:
            return described(store.id, store.origin, str(error))
        if (before.uid, before.status.wanted) != (now.uid, now.status.wanted) or now.in_wave > is_in_wave(before):
            return f"FeatureStore {store.id} has been changed by another run since the plan; run the newest input again"
        return None

    return list(filter(None, concurrently(look, wave)))


def is_in_wave(owner: Owner) -> bool:
    """Say whether an earlier run has moved the store in a wave, and no run has seen it Ready since."""
    return isinstance(owner, Record) and owner.in_wave


def listed(stores: Iterable[Identity]) -> str:
    """Name the stores for a message. Of many, it names the first few."""
    names = list(map(str, stores))
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
