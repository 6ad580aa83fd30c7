"""Shares the limit on releases among the runs, none of which knows of the others' stores."""

from __future__ import annotations

from collections.abc import Callable, Collection

from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

_LONGEST_STAY = 600
"""Seconds after which a release no longer counts, or one tenant's slow releases could hold up everyone's."""


class Places:
    def __init__(self, most: int, clock: Callable[[], float]) -> None:
        self._most, self._clock = most, clock
        self._since: dict[Identity, float] = {}
        self._lent: dict[Identity, int] = {}
        """By the first store of each run, how many releases that run may begin."""

    @property
    def free(self) -> int:
        now = self._clock()
        taken = sum(now - since < _LONGEST_STAY for since in self._since.values())
        return max(self._most - taken - sum(self._lent.values()), 0)

    def note(self, store: Identity, *, is_under_way: bool) -> None:
        if is_under_way:
            self._since.setdefault(store, self._clock())
        else:
            self._since.pop(store, None)

    def lend(self, batch: list[Identity]) -> int:
        """Return the limit for a run of those stores, in which their own releases count too."""
        own = sum(store in self._since for store in batch)
        self._lent[batch[0]] = min(self.free, len(batch) - own)
        return own + self._lent[batch[0]]

    def take_back(self, batch: Collection[Identity]) -> None:
        for store in batch:
            self._lent.pop(store, None)
