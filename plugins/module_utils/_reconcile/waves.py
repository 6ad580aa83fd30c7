"""The order in which changed stores move, and how that order is cut into waves."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator

from .._spec.store import Identity
from .steps import Frozen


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
