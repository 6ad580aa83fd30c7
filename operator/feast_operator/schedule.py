"""When each store joins the queue, and what its earlier runs say of it. It holds no lock and no clock of its own."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from .batches import BATCH_SIZE, Group, Queue
from .reasons import Changed, Occasion, Reason, Urgency

DEBOUNCE = 0.2
_FIRST_RETRY, _LONGEST_RETRY = 5, 300
_SLOW_SECONDS, _RUNS_COMPARED = 15, 20
_MOST_REASONS = 100


@dataclass(frozen=True)
class Outcome:
    """What a run says of one store."""

    retry: bool = False
    own_doing: Collection[Reason] = ()
    """Reasons that the run caused itself, whose events may be yet to come."""


@dataclass(frozen=True)
class _Request:
    due: float
    holds: Callable[[], bool]


@dataclass
class _History:
    started: float
    failures: int = 0
    is_slow: bool = False
    batch_size: int = BATCH_SIZE
    own_doing: set[Reason] = field(default_factory=set)


class Schedule:
    """Decides which stores need a run, and when.

    A run reads everything afresh, so one that starts settles all the reasons that came before it.
    """

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.queue = Queue()
        self.running: set[Identity] = set()
        self._requests: dict[Identity, dict[Reason, _Request]] = defaultdict(dict)
        self._histories: dict[Identity, _History] = {}
        self._durations: deque[float] = deque(maxlen=_RUNS_COMPARED)

    def want(
        self, store: Identity, reason: Reason, *, delay: float = DEBOUNCE, holds: Callable[[], bool] = lambda: True
    ) -> None:
        """Note that a store needs a run, if `holds` is still true after the delay."""
        history, requests = self._histories.get(store), self._requests[store]
        if history and reason in history.own_doing:
            history.own_doing.remove(reason)
            return
        if isinstance(reason, Changed) and len(requests) >= _MOST_REASONS:
            reason = Occasion.MANY_CHANGES
        # An object that changes without pause must not put off its run for ever.
        earlier = requests.get(reason) if delay <= DEBOUNCE else None
        requests[reason] = _Request(earlier.due if earlier else self._clock() + delay, holds)

    def has_request(self, store: Identity, reason: Reason) -> bool:
        return reason in self._requests.get(store, ())

    def has_run_within(self, store: Identity, seconds: float) -> bool:
        return store in self._histories and self._clock() - self._histories[store].started < seconds

    def enqueue(self, large: Collection[Identity] = ()) -> Iterator[tuple[Identity, list[Reason]]]:
        """Put the stores that are due in the queue, and yield each with its reasons. A running one has to wait.

        The `large` ones get a run each, and never the quick one.
        """
        now = self._clock()
        for store, requests in list(self._requests.items()):
            if store in self.running:
                continue
            due = [reason for reason, request in requests.items() if request.due <= now]
            reasons = [reason for reason in due if requests.pop(reason).holds()]
            if not requests:
                del self._requests[store]
            if reasons:
                history, urgency = self._histories.get(store) or _History(now), min(it.urgency for it in reasons)
                # A change may well mend a failure, so then only slowness counts against the store.
                troubled = history.is_slow or (history.failures > 0 and urgency is not Urgency.CHANGE)
                group = Group(urgency, True, 1) if store in large else Group(urgency, troubled, history.batch_size)
                self.queue.add(store, group)
                yield store, reasons

    def start(self, *, quick: bool) -> list[Identity]:
        """Return the stores of the next run, which now count as running."""
        batch, now = self.queue.take(quick=quick), self._clock()
        for store in batch:
            self._requests.pop(store, None)
            history = self._histories.setdefault(store, _History(now))
            history.started, history.own_doing = now, set()
        self.running.update(batch)
        return batch

    def end(self, outcomes: Mapping[Identity, Outcome], *, crashed: bool = False) -> dict[Identity, int]:
        """Note that a run has ended, and return the seconds after which each failed store is tried again.

        The stores of a run that was slow, or `crashed` through a fault of any one of them, go in runs of half the size,
        until the cause runs alone.
        """
        self.running -= outcomes.keys()
        pauses, size = {}, len(outcomes)
        starts = [self._histories[store].started for store in outcomes if store in self._histories]
        is_suspect = crashed or (bool(starts) and self._was_slow(self._clock() - starts[0], size))
        for store, outcome in outcomes.items():
            if not (history := self._histories.get(store)):
                continue
            history.batch_size = max(size // 2, 1) if is_suspect else BATCH_SIZE
            history.is_slow = is_suspect and size == 1
            history.own_doing = {it for it in outcome.own_doing if not self._requests[store].pop(it, None)}
            if outcome.retry:
                pauses[store] = min(_FIRST_RETRY << min(history.failures, 10), _LONGEST_RETRY)
                self.want(store, Occasion.RETRY, delay=pauses[store])
            history.failures = history.failures + 1 if outcome.retry else 0
        return pauses

    def _was_slow(self, seconds: float, size: int) -> bool:
        """Say whether a run took far longer than others do. Where all are slow, smaller runs would only cost more."""
        self._durations.append(seconds)
        return seconds > max(_SLOW_SECONDS, min(self._durations) * (5 + size / 5))

    def forget(self, store: Identity) -> None:
        """Drop all that is known of a store that has gone. If it is in a run, it stays there."""
        self._requests.pop(store, None)
        self.queue.waiting.pop(store, None)
        self.forget_history(store)

    def forget_history(self, store: Identity) -> None:
        self._histories.pop(store, None)
