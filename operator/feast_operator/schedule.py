"""Why and when each store needs a run, and which stores go together. It has no lock or clock of its own."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

DEBOUNCE = 0.2
_FIRST_RETRY, _LONGEST_RETRY = 5, 300
_SLOW_SECONDS, _RUNS_COMPARED = 15, 20
_MOST_REASONS = 100
BATCH_SIZE, QUICK_BATCH_SIZE = 100, 10
MOST_OF_A_NAMESPACE = 50
"""The names of more might not fit in a label selector, and then a run would read the objects of all stores there."""
_BURST = 3
"""With more new or progressing stores than this in one namespace, they are a burst, and wait for a full run."""
_LULL, _LONGEST_GATHERING = 0.5, 5
"""A burst is still arriving until no new store has come for a lull, but is waited for only so long."""
_LONGEST_STAY = 600
"""Seconds after which a release no longer counts, or one tenant's slow releases could hold up everyone's."""


class Urgency(IntEnum):
    CHANGE = 0
    """Someone has changed a running store, or something of it."""
    PROGRESS = 1
    """The store is new, or on its way to Ready."""
    ROUTINE = 2
    """Nothing is known to be wrong, or the cause is the same for the whole fleet."""


class Reason(NamedTuple):
    urgency: Urgency
    text: str


def changed(ref: Ref, urgency: Urgency = Urgency.CHANGE) -> Reason:
    return Reason(urgency, f"{ref} changed")


class Occasion:
    """The reasons that are about the store itself."""

    EDITED = Reason(Urgency.CHANGE, "it was edited or deleted")
    MANY_CHANGES = Reason(Urgency.CHANGE, "many of its objects changed")
    NEW = Reason(Urgency.PROGRESS, "it is new, or changed while no operator ran")
    ROLLOUT = Reason(Urgency.PROGRESS, "its rollout has moved on")
    RELEASE_JOB = Reason(Urgency.PROGRESS, "a Job of its release has ended")
    RELEASE_PODS = Reason(Urgency.PROGRESS, "the pods of its release have rolled out, or cannot")
    RELEASE_LASTS = Reason(Urgency.PROGRESS, "its release is still under way")
    RELEASE_TURN = Reason(Urgency.PROGRESS, "there is room for its release")
    POLL = Reason(Urgency.PROGRESS, "it is time to look at its branch")
    RETRY = Reason(Urgency.PROGRESS, "its last run failed")
    BACKUP_JOB = Reason(Urgency.ROUTINE, "a scheduled backup has ended")
    READY_PODS = Reason(Urgency.ROUTINE, "its ready pods changed")
    SOURCE_FOLLOWED = Reason(Urgency.ROUTINE, "an object that it is made from may have changed before it was followed")
    RESYNC = Reason(Urgency.ROUTINE, "it is time to check it")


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

    def take(self, *, quick: bool, new: Set[Identity], gathering: bool) -> list[Identity]:
        """Remove and return the next run's stores. A `quick` run takes a few, and only what someone is waiting for.

        While `gathering`, new stores are left to wait unless they fill a run.
        """
        groups: dict[Group, dict[str, list[Identity]]] = defaultdict(lambda: defaultdict(list))
        for store in self._for_quick_run(new) if quick else self._for_full_run(gathering=gathering):
            groups[self.waiting[store]][store.namespace].append(store)
        if not groups:
            return []
        group = min(groups, key=lambda it: (self._last_turns.get((it, quick), 0), it))
        namespaces = sorted(groups[group], key=lambda it: self._last_turns.get((group, it), 0))
        size = min(group.batch_size, QUICK_BATCH_SIZE if quick else BATCH_SIZE)
        batch = [store for namespace in namespaces for store in groups[group][namespace][:MOST_OF_A_NAMESPACE]][:size]
        # A quick run passes over a burst, and so must not use up the turn in which that would be served.
        turn = self._last_turns[group, quick] = next(self._turns)
        for store in batch:
            del self.waiting[store]
            self._last_turns[group, store.namespace] = turn
        if not self.waiting:
            self._last_turns.clear()
        return batch

    def _for_quick_run(self, new: Set[Identity]) -> Iterable[Identity]:
        """Return the changed stores, and the progressing ones that are no part of a burst.

        Finalizers come one by one, so the queue alone would not show a burst until its first stores had been taken.
        """
        healthy = {store: group.urgency for store, group in self.waiting.items() if not group.troubled}
        progressing = new | {store for store, urgency in healthy.items() if urgency is Urgency.PROGRESS}
        counts = Counter(store.namespace for store in progressing)
        few = {store for store in progressing if counts[store.namespace] <= _BURST}
        if len(few & new) > _BURST:  # A burst that is spread over many namespaces.
            few -= new
        return (
            store
            for store, urgency in healthy.items()
            if urgency is Urgency.CHANGE or (urgency is Urgency.PROGRESS and store in few)
        )

    def _for_full_run(self, *, gathering: bool) -> Iterable[Identity]:
        arrived = {store for store, group in self.waiting.items() if group == Group(Urgency.PROGRESS)}
        left = arrived if gathering and len(arrived) < BATCH_SIZE else ()
        return (store for store in self.waiting if store not in left)


class Outcome(NamedTuple):
    """What a run says of one store."""

    retry: bool = False
    own_doing: Collection[Reason] = ()
    """Reasons that the run caused itself, whose events may be yet to come."""


class _Request(NamedTuple):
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
        self._first_arrival = self._last_arrival = -math.inf

    def want(
        self, store: Identity, reason: Reason, *, delay: float = DEBOUNCE, holds: Callable[[], bool] = lambda: True
    ) -> None:
        """Note that a store needs a run, if `holds` is still true after the delay."""
        history, requests = self._histories.get(store), self._requests[store]
        if history and reason in history.own_doing:
            history.own_doing.remove(reason)
            return
        now = self._clock()
        if reason is Occasion.NEW:
            if now - self._last_arrival >= _LULL:
                self._first_arrival = now
            self._last_arrival = now
        if reason.urgency is Urgency.CHANGE and reason is not Occasion.EDITED and len(requests) >= _MOST_REASONS:
            reason = Occasion.MANY_CHANGES
        # An object that changes without pause must not put off its run for ever.
        earlier = requests.get(reason) if delay <= DEBOUNCE else None
        requests[reason] = _Request(earlier.due if earlier else now + delay, holds)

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

    def start(self, *, quick: bool, new: Set[Identity] = frozenset()) -> list[Identity]:
        """Return the stores of the next run, which now count as running.

        `new` are all the stores that have no status yet, whether or not they have reached the queue.
        """
        now = self._clock()
        gathering = now - self._last_arrival < _LULL and now - self._first_arrival < _LONGEST_GATHERING
        batch = self.queue.take(quick=quick, new=new, gathering=gathering)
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


class Places:
    """Shares the limit on releases among the runs, none of which knows of the others' stores."""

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
