"""Waiting for rollouts. It ends early on what will not heal, and otherwise says what it is waiting for."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable

from ..._cluster.client import Client, concurrently
from ..._data import Object
from ..._errors import StoreError
from ..._live.readiness import unfinished
from ..._observe.diagnosis import GRACE, Cause, causes, explained, obstacles, refusal, waiting_for
from ..._observe.workloads import Workloads
from ..._spec.store import Identity
from ..plan import StorePlan

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 2.0
_REPORT_EVERY = 15
_MOST_REPORTED = 5


class Waiting:
    def __init__(self, client: Client, timeout: int, progress: Callable[[str], None]) -> None:
        self._client, self._timeout, self._progress = client, timeout, progress
        self._start = time.monotonic()
        self._troubled_since: dict[Identity, float] = {}

    def until_ready(self, stores: list[StorePlan]) -> None:
        """A store that does not get there is failed, with the reason."""
        pause, reported = _FIRST_PAUSE, 0.0
        while stores:
            workloads = Workloads(self._client, (store.id for store in stores))
            states = concurrently(functools.partial(self._look, workloads), stores)
            waiting = [(store, state) for store, state in zip(stores, states, strict=True) if state]
            if waiting and self._elapsed - reported >= _REPORT_EVERY:
                reported = self._elapsed
                for store, state in waiting[:_MOST_REPORTED]:
                    self._progress(f"{reported:.0f} s: FeatureStore {store.id} is waiting for {state}")
                if len(waiting) > _MOST_REPORTED:
                    self._progress(f"{reported:.0f} s: and so are {len(waiting) - _MOST_REPORTED} more stores")
            if stores := [store for store, _state in waiting]:
                time.sleep(pause)
                pause = min(pause * 2, _LONGEST_PAUSE)

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._start

    def _look(self, workloads: Workloads, store: StorePlan) -> str | None:
        """What the store is waiting for; None when it is ready, or has failed."""
        with store.failing_alone():
            live = workloads.deployments(store.id)
            states, found = [], []
            for name in store.deployments:
                if not (state := unfinished(live.get(name))):
                    continue
                replica_set, pods = workloads.current(store.id, live[name]) if name in live else (None, [])
                troubles = [replica_set and refusal(replica_set), *(cause for pod in pods for cause in causes(pod))]
                found += [(name, cause) for cause in troubles if cause]
                states.append(f"Deployment {name}: {'; '.join([state, *self._details(pods)])}")
            self._give_up_on(store, found)
            if states and self._elapsed >= self._timeout:
                raise StoreError(
                    f"not ready after {self._timeout} s, still waiting for {' and '.join(states)}. "
                    "Its objects are in place; mend the cause, or raise wait_timeout"
                )
            return " and ".join(states) or None
        return None

    def _details(self, pods: list[Object]) -> list[str]:
        for pod in pods:
            if doing := waiting_for(pod):
                return [doing, *(obstacles(self._client, pod) if self._elapsed >= self._timeout else ())]
        return []

    def _give_up_on(self, store: StorePlan, found: list[tuple[str, Cause]]) -> None:
        if not found:
            self._troubled_since.pop(store.id, None)
            return
        lasted = self._elapsed - self._troubled_since.setdefault(store.id, self._elapsed)
        name, cause = max(found, key=lambda entry: entry[1].certain)
        if cause.certain or lasted >= GRACE or self._elapsed >= self._timeout:
            raise StoreError(f"Deployment {name} cannot become ready: {explained(self._client, cause)}")
