"""Waiting for rollouts. It ends early on what will not heal, and otherwise says what it is waiting for."""

from __future__ import annotations

import functools
from collections.abc import Mapping

from ..._clock import Clock
from ..._cluster.client import Client, concurrently
from ..._data import Object
from ..._errors import FeastOpsError, StoreError, contained
from ..._live.pods import GRACE, Cause, causes, refusal, waiting_for
from ..._live.readiness import unfinished
from ..._observe import workloads
from ..._observe.diagnosis import explained, obstacles
from ..._observe.snapshot import Snapshot
from ..._spec.store import Identity

_MOST_REPORTED = 5


def until_ready(
    client: Client, clock: Clock, deployments: Mapping[Identity, list[str]]
) -> dict[Identity, FeastOpsError]:
    """Wait for each store's Deployments, and return why for those that did not get there."""
    wait, stores = _Wait(client, clock, deployments), list(deployments)
    while stores:
        states = concurrently(functools.partial(wait.look, Snapshot(client, stores)), stores)
        waiting = {store: state for store, state in zip(stores, states, strict=True) if state}
        if stores := list(waiting):
            lines = [f"FeatureStore {store} is waiting for {waiting[store]}" for store in stores[:_MOST_REPORTED]]
            more = len(stores) - len(lines)
            clock.report(*lines, *([f"and so are {more} more stores"] if more else []))
            clock.pause()
    return wait.failures


class _Wait:
    def __init__(self, client: Client, clock: Clock, deployments: Mapping[Identity, list[str]]) -> None:
        self._client, self._clock, self._deployments = client, clock, deployments
        self._troubled_since: dict[Identity, float] = {}
        self.failures: dict[Identity, FeastOpsError] = {}

    def look(self, snapshot: Snapshot, store: Identity) -> str | None:
        """Say what the store is waiting for, or return None when it is ready or has failed."""
        try:
            return self._look(snapshot, store)
        except FeastOpsError as error:
            self.failures[store] = error
            return None

    @contained()
    def _look(self, snapshot: Snapshot, store: Identity) -> str | None:
        live = workloads.deployments(snapshot, store, self._deployments[store])
        states, found = [], []
        for name in self._deployments[store]:
            if not (state := unfinished(live.get(name))):
                continue
            replica_set, pods = workloads.current_pods(snapshot, store, live[name]) if name in live else (None, [])
            troubles = [replica_set and refusal(replica_set), *(cause for pod in pods for cause in causes(pod))]
            found += [(name, cause) for cause in troubles if cause]
            states.append(f"Deployment {name}: {'; '.join([state, *self._details(pods)])}")
        self._give_up_on(store, found)
        if states and self._clock.expired:
            raise StoreError(
                f"not ready after {self._clock.limit} s, still waiting for {' and '.join(states)}. "
                "Its objects are in place; mend the cause, or raise wait_timeout"
            )
        return " and ".join(states) or None

    def _details(self, pods: list[Object]) -> list[str]:
        for pod in pods:
            if doing := waiting_for(pod):
                return [doing, *(obstacles(self._client, pod) if self._clock.expired else ())]
        return []

    def _give_up_on(self, store: Identity, found: list[tuple[str, Cause]]) -> None:
        """Fail if a cause is certain, or if there has been one for a while."""
        if not found:
            self._troubled_since.pop(store, None)
            return
        lasted = self._clock.elapsed - self._troubled_since.setdefault(store, self._clock.elapsed)
        name, cause = max(found, key=lambda entry: entry[1].certain)
        if cause.certain or lasted >= GRACE or self._clock.expired:
            raise StoreError(f"Deployment {name} cannot become ready: {explained(self._client, cause)}")
