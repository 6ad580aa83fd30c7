"""How much of one namespace a run holds at once, so that no tenant can use up the memory that others need."""

from __future__ import annotations

import threading

from .._cluster.errors import ClusterError

_MEBIBYTES, _MEBIBYTES_A_STORE = 32, 1
"""A store's objects take about a tenth of a mebibyte."""


class Allowance:
    """Counts what has been read in a namespace that has so many stores in the run."""

    def __init__(self, namespace: str, stores: int) -> None:
        self._namespace, self._mebibytes = namespace, _MEBIBYTES + stores * _MEBIBYTES_A_STORE
        self._used, self._lock = 0, threading.Lock()

    def count(self, size: int) -> None:
        with self._lock:
            self._used += size
        self.check()

    def check(self) -> None:
        if self._used > self._mebibytes * 2**20:
            raise ClusterError(
                f"the objects in namespace {self._namespace} that its stores name, or that carry their labels, "
                f"are larger than the limit of {self._mebibytes} MiB; name fewer, or delete those that are not needed"
            )
