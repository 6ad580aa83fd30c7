"""Limits how many releases are under way at once, as each needs room for a Job and for one more pod."""

from __future__ import annotations

import threading
from collections.abc import Iterable

from .._spec.store import Identity


class Turns:
    def __init__(self, most: int, under_way: Iterable[Identity] = ()) -> None:
        """Releases that earlier runs have begun go on, however many they are."""
        self._most, self._holders, self._lock = most, set(under_way), threading.Lock()

    def take(self, store: Identity) -> bool:
        """Say whether the store may begin a release, and count it if so."""
        with self._lock:
            if len(self._holders) < self._most:
                self._holders.add(store)
            return store in self._holders

    def give_back(self, store: Identity) -> None:
        with self._lock:
            self._holders.discard(store)
