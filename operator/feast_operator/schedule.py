"""Which stores need a run, and when to ask for it. It holds no lock and no clock of its own."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum

from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

DEBOUNCE = 0.2
_FIRST_RETRY, _LONGEST_RETRY = 5, 300
_PATIENCE = 60
"""Seconds after which a run that was asked for, and has not started, is asked for again."""


@dataclass(frozen=True)
class Changed:
    """A reason for a run: this object has changed."""

    ref: Ref

    def __str__(self) -> str:
        return f"{self.ref} changed"


@dataclass(frozen=True)
class Listable:
    """A reason for a run: an API has been installed, or a refusal has ended."""

    kind: str

    def __str__(self) -> str:
        return f"{self.kind} objects can be listed now"


class Occasion(StrEnum):
    """The reasons for a run that are about the store itself."""

    SELECTED = "it has come to match the label selector"
    ROLLOUT = "its rollout has moved on"
    READY_PODS = "its ready pods changed"
    RELEASE_JOB = "a Job of its release has ended"
    RELEASE_PODS = "the pods of its release have rolled out, or cannot"
    RELEASE_LASTS = "its release is still under way"
    POLL = "it is time to look at its branch"


Reason = Changed | Listable | Occasion


@dataclass(frozen=True)
class _Request:
    due: float
    holds: Callable[[], bool]
    urgent: bool


class Schedule:
    """A run reads everything afresh, so one that starts settles all the reasons that came before it."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._requests: dict[Identity, dict[Reason, _Request]] = defaultdict(dict)
        self._running: Counter[Identity] = Counter()
        self._failures: Counter[Identity] = Counter()
        self._asked: dict[Identity, float] = {}
        self._own_doing: dict[Identity, set[Reason]] = {}
        self._leading = False

    def want(
        self,
        store: Identity,
        reason: Reason,
        *,
        delay: float = DEBOUNCE,
        holds: Callable[[], bool] = lambda: True,
        urgent: bool = False,
    ) -> None:
        """Note that a store needs a run, if `holds` is still true after the delay.

        An `urgent` request does not wait for a run that seems to be coming.
        """
        if reason in self._own_doing.get(store, ()):
            self._own_doing[store].remove(reason)
            return
        # An object that changes without pause must not put off its run for ever.
        earlier = self._requests[store].get(reason) if delay <= DEBOUNCE else None
        self._requests[store][reason] = _Request(earlier.due if earlier else self._clock() + delay, holds, urgent)

    def run_started(self, store: Identity) -> int:
        """Note that a run has started, and return the seconds to wait if this run fails."""
        self._leading = True
        self._running[store] += 1
        self._settle(store)
        return int(min(_FIRST_RETRY * 2 ** min(self._failures[store], 10), _LONGEST_RETRY))

    def run_retries(self, store: Identity) -> None:
        self._failures[store] += 1

    def run_ended(self, store: Identity, own_doing: Collection[Reason], *, retrying: bool) -> None:
        """Note that a run has ended. `own_doing` are reasons that it caused itself, whose events may be yet to come."""
        self._running -= Counter([store])
        if not retrying:
            self._failures.pop(store, None)
        requests = self._requests[store]
        if unseen := {reason for reason in own_doing if not requests.pop(reason, None)}:
            self._own_doing[store] = unseen

    def has_request(self, store: Identity, reason: Reason) -> bool:
        return reason in self._requests.get(store, ())

    def is_running(self, store: Identity) -> bool:
        return store in self._running

    def forget(self, store: Identity) -> None:
        self._settle(store)
        self._failures.pop(store, None)

    def due(self, run_is_coming: Callable[[Identity], bool]) -> Iterator[tuple[Identity, list[Reason]]]:
        """Yield the stores to ask a run for, with the reasons. A standby starts no run, and so asks for none."""
        now = self._clock()
        for store, requests in list(self._requests.items()):
            if store in self._running or now < self._asked.get(store, now):
                continue
            waiting = not self._leading or run_is_coming(store)
            ripe = [
                reason for reason, request in requests.items() if request.due <= now and (request.urgent or not waiting)
            ]
            reasons = [reason for reason in ripe if requests.pop(reason).holds()]
            if not requests:
                del self._requests[store]
            if reasons:
                self._asked[store] = now + _PATIENCE
                yield store, reasons

    def asking_failed(self, store: Identity, reasons: Collection[Reason]) -> None:
        self._asked.pop(store, None)
        for reason in reasons:
            self.want(store, reason, delay=_FIRST_RETRY, urgent=True)

    def _settle(self, store: Identity) -> None:
        self._requests.pop(store, None)
        self._asked.pop(store, None)
        self._own_doing.pop(store, None)
