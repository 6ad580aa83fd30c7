"""Waits for rollouts. It ends early on what will not heal, and otherwise says what it is waiting for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .._clock import Clock, Waiting, wait
from .._cluster.client import Client, concurrently
from .._data import Object
from .._errors import FeastOpsError, StoreError, contained
from .._live.conditions import unfinished
from .._live.pods import Cause, causes, lasting, refusal, waiting_for
from .._observe import workloads
from .._observe.logs import explained
from .._observe.snapshot import Snapshot
from .._observe.workloads import obstacles
from .._spec.store import Identity

_MOST_REPORTED = 5


@dataclass(frozen=True)
class Unfinished:
    """A rollout that has yet to end."""

    doing: str
    causes: tuple[Cause, ...] = ()
    """What may keep it from ever ending."""


def look(snapshot: Snapshot, store: Identity, name: str, *, in_detail: bool = False) -> Unfinished | None:
    """Say how far a Deployment has come, or return None once only its new pods serve."""
    live = workloads.deployments(snapshot, store, [name]).get(name)
    if not (state := unfinished(live)):
        return None
    replica_set, pods = workloads.current_pods(snapshot, store, live) if live else (None, list[Object]())
    found = [replica_set and refusal(replica_set), *(cause for pod in pods for cause in causes(pod))]
    details = [state]
    if pod := next(filter(waiting_for, pods), None):
        details += [str(waiting_for(pod)), *(obstacles(snapshot.client, pod) if in_detail else ())]
    return Unfinished(f"Deployment {name}: {'; '.join(details)}", tuple(it for it in found if isinstance(it, Cause)))


def until_ready(
    client: Client, clock: Clock, deployments: Mapping[Identity, list[str]]
) -> dict[Identity, FeastOpsError]:
    """Wait for each store's Deployments, and return why for those that did not get there."""
    failures: dict[Identity, FeastOpsError] = {}
    since: dict[tuple[Identity, str], dict[str, float]] = {}
    stores = list(deployments)

    @contained()
    def look_at(snapshot: Snapshot, store: Identity) -> str:
        states, overdue = [], clock.expired
        for name in deployments[store]:
            rollout = look(snapshot, store, name, in_detail=overdue)
            found, seen = rollout.causes if rollout else (), since.get((store, name), {})
            since[store, name], cause = lasting(found, seen, clock.elapsed, overdue=overdue)
            if cause:
                raise StoreError(f"Deployment {name} cannot become ready: {explained(client, cause)}")
            states += [rollout.doing] if rollout else []
        if states and overdue:
            raise StoreError(
                f"not ready after {clock.limit} s, still waiting for {' and '.join(states)}. "
                "Its objects are in place; mend the cause, or raise wait_timeout"
            )
        return " and ".join(states)

    def look_at_all() -> Waiting | None:
        snapshot = Snapshot(client, stores)

        def state_of(store: Identity) -> str:
            try:
                return look_at(snapshot, store)
            except FeastOpsError as error:
                failures[store] = error
                return ""

        waiting = {store: state for store, state in zip(stores, concurrently(state_of, stores), strict=True) if state}
        stores[:] = waiting
        lines = [f"FeatureStore {store} is waiting for {waiting[store]}" for store in stores[:_MOST_REPORTED]]
        lines += [f"and so are {more} more stores"] if (more := len(stores) - len(lines)) else []
        return Waiting("\n".join(lines)) if lines else None

    wait(look_at_all, clock)
    return failures
