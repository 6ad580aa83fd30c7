"""The queue of stores that need a run, and which of them go together next."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from .reasons import Urgency

BATCH_SIZE, QUICK_BATCH_SIZE = 50, 10
_BURST = 3
"""With more new or progressing stores than this in one namespace, they are a burst, and wait for a full run."""


class Group(NamedTuple):
    """What the stores of one run have in common. So a change shares no run with a resync, or with a slow store."""

    urgency: Urgency
    troubled: bool = False
    """Whether the store is likely to fail again, or to be slow."""
    batch_size: int = BATCH_SIZE


class Queue:
    """The stores that wait for a run.

    Groups take turns, and so do the namespaces in a group. In a namespace, the first to come goes first.
    """

    def __init__(self) -> None:
        self.waiting: dict[Identity, Group] = {}
        self._last_turns: dict[Hashable, int] = {}
        self._turns = itertools.count(1)

    def add(self, store: Identity, group: Group) -> None:
        """Add a store, or make it more urgent."""
        self.waiting[store] = min(group, self.waiting.get(store, group))

    def take(self, *, quick: bool) -> list[Identity]:
        """Remove and return the next run's stores. A `quick` run takes a few, and only what someone is waiting for."""
        groups: dict[Group, dict[str, list[Identity]]] = defaultdict(lambda: defaultdict(list))
        for store in self._for_quick_run() if quick else self.waiting:
            groups[self.waiting[store]][store.namespace].append(store)
        if not groups:
            return []
        group = min(groups, key=lambda it: (self._last_turns.get((it, quick), 0), it))
        namespaces = sorted(groups[group], key=lambda it: self._last_turns.get((group, it), 0))
        size = min(group.batch_size, QUICK_BATCH_SIZE if quick else BATCH_SIZE)
        batch = [store for namespace in namespaces for store in groups[group][namespace]][:size]
        # A quick run passes over a burst, and so must not use up the turn in which that would be served.
        turn = self._last_turns[group, quick] = next(self._turns)
        for store in batch:
            del self.waiting[store]
            self._last_turns[group, store.namespace] = turn
        if not self.waiting:
            self._last_turns.clear()
        return batch

    def _for_quick_run(self) -> Iterable[Identity]:
        healthy = {store: group.urgency for store, group in self.waiting.items() if not group.troubled}
        progressing = Counter(store.namespace for store, urgency in healthy.items() if urgency is Urgency.PROGRESS)
        return (
            store
            for store, urgency in healthy.items()
            if urgency is Urgency.CHANGE or (urgency is Urgency.PROGRESS and progressing[store.namespace] <= _BURST)
        )
