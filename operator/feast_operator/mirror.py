"""Keeps a summary of each selected object up to date, through restarts of the API server and expired watches."""

from __future__ import annotations

import logging
import random
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Generic, TypeVar

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.connection import Connection
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError, ClusterError
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.watch import Selection
from ansible_collections.feastops.k8s.plugins.module_utils._data import Object
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from .schedule import Occasion, Reason, changed
from .summaries import source_version

Summary = TypeVar("Summary")

MOST_WATCHES, MOST_WATCHES_A_NAMESPACE = 128, 16
"""A watch costs a thread and a connection. Objects beyond these numbers are polled."""

_POLL_EVERY, _POLL_PAUSE = 10, 0.05
_FIRST_PAUSE, _LONGEST_PAUSE, _REFUSED_PAUSE = 0.25, 8.0, 30.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change(Generic[Summary]):
    ref: Ref
    old: Summary | None
    new: Summary | None
    after_gap: bool
    """It was found by listing again, and so may be the sum of several."""


@dataclass
class Mirror(Generic[Summary]):
    """Keeps a copy of some objects up to date, by listing and then watching them.

    The callbacks run on the mirror's own thread, holding `lock`.
    """

    connection: Connection
    selection: Selection
    lock: threading.Lock
    summarise: Callable[[Object], Summary]
    on_change: Callable[[Change[Summary]], None]
    on_first_list: Callable[[], None] = lambda: None
    answered: threading.Event = field(default_factory=threading.Event)
    """Set once the server has given the list, or has refused to."""
    listed: bool = False
    _items: dict[Ref, Summary] = field(default_factory=dict)
    _version: str = ""
    _stopped: bool = False

    def start(self) -> threading.Thread:
        thread = threading.Thread(target=self._run, name=str(self.selection), daemon=True)
        thread.start()
        return thread

    def stop(self) -> None:
        """Report no more changes. The thread ends with the server's next event or bookmark."""
        self._stopped = True

    def _run(self) -> None:
        pause, last_error = _FIRST_PAUSE, ""
        while not self._stopped:
            started = time.monotonic()
            try:
                if not self._version:
                    self.read()
                self._follow()
            except ClusterError as error:
                code = error.code if isinstance(error, ApiError) else None
                if code:
                    self._version = ""
                    self.answered.set()
                # A kind that is not installed is no trouble, and may yet come.
                if code not in (HTTPStatus.GONE, HTTPStatus.NOT_FOUND) and str(error) != last_error:
                    _log.warning("%s", last_error := str(error))
                if code in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN):
                    # A server that has just started also answers so, until it has loaded its CRDs and roles.
                    pause = pause if self.listed else _REFUSED_PAUSE
            if time.monotonic() - started > _LONGEST_PAUSE and self.listed:
                pause, last_error = _FIRST_PAUSE, ""
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(pause * 2, _LONGEST_PAUSE)

    def read(self) -> None:
        """List the objects once, and report what has changed."""
        items, version = self.selection.read(self.connection, lambda item: (Ref.of(item), self._summary(item)))
        found = dict(items)
        with self.lock:
            for ref in self._items.keys() | found.keys():
                self._record(ref, found.get(ref), after_gap=self.listed)
            if not self.listed and not self._stopped:
                self.on_first_list()
            self._version, self.listed = version, True
        self.answered.set()

    def _follow(self) -> None:
        for type_, item in self.selection.changes(self.connection, self._version):
            if self._stopped:
                return
            if type_ != "BOOKMARK":
                summary = None if type_ == "DELETED" else self._summary(item)
                with self.lock:
                    self._record(Ref.of(item), summary, after_gap=False)
            self._version = item["metadata"]["resourceVersion"]

    def _summary(self, item: Object) -> Summary | None:
        """Summarise an object. One that cannot be, counts as absent: a tenant may have written anything in it."""
        try:
            return self.summarise(item)
        except Exception as error:  # noqa: BLE001
            # The error's text could quote the object.
            _log.warning("%s is not followed, as reading it raises %s", Ref.of(item), type(error).__name__)
            return None

    def _record(self, ref: Ref, new: Summary | None, *, after_gap: bool) -> None:
        old = self._items.pop(ref, None)
        if new is not None:
            self._items[ref] = new
        if new != old and not self._stopped:
            self.on_change(Change(ref, old, new, after_gap))


@dataclass
class _Source:
    mirror: Mirror[str]
    payer: str
    """The namespace of the store that first named it."""
    users: set[Identity] = field(default_factory=set)


class Sources:
    """Follows the objects that stores name, such as Secrets, at a cost that no author of a store can raise.

    Whoever calls it holds `lock`, and so does whoever it calls.
    """

    def __init__(self, connection: Connection, lock: threading.Lock, want: Callable[[Identity, Reason], None]) -> None:
        self._connection, self._lock, self._want = connection, lock, want
        self._sources: dict[Selection, _Source] = {}
        self._watches: list[tuple[threading.Thread, str]] = []
        """With the namespace that each counts against. A watch that was stopped counts until its thread has ended."""
        self._polled: dict[str, OrderedDict[Selection, float]] = defaultdict(OrderedDict)
        """By namespace, when each is read next. Both levels are kept in the order of their turns."""

    def start(self) -> None:
        threading.Thread(target=self._poll, name="sources", daemon=True).start()

    def have_answered(self) -> bool:
        return all(source.mirror.answered.is_set() for source in self._sources.values())

    def update(self, store: Identity, before: Collection[Selection], after: Collection[Selection]) -> None:
        """Follow what a store names now, in place of what it named before."""
        for selection in {*before} - {*after}:
            self._drop(selection, store)
        for selection in {*after} - {*before}:
            source = self._sources.get(selection) or self._follow(selection, store.namespace)
            source.users.add(store)
            if source.mirror.listed:
                self._want(store, Occasion.SOURCE_FOLLOWED)

    def _follow(self, selection: Selection, payer: str) -> _Source:
        def tell(reason: Reason) -> None:
            for user in source.users:
                self._want(user, reason)

        def on_change(_change: object) -> None:
            if mirror.listed:
                tell(changed(Ref(selection.kind, selection.namespace, selection.name)))

        # A run may have read the object before we began to follow it, so that beginning counts as a change.
        mirror = Mirror(
            self._connection, selection, self._lock, source_version, on_change, lambda: tell(Occasion.SOURCE_FOLLOWED)
        )
        source = self._sources[selection] = _Source(mirror, payer)
        self._watches = [(thread, namespace) for thread, namespace in self._watches if thread.is_alive()]
        payers = [namespace for _thread, namespace in self._watches]
        if len(payers) < MOST_WATCHES and payers.count(payer) < MOST_WATCHES_A_NAMESPACE:
            self._watches.append((mirror.start(), payer))
        else:
            self._polled[payer][selection] = 0
            self._polled[payer].move_to_end(selection, last=False)
        return source

    def _drop(self, selection: Selection, store: Identity) -> None:
        source = self._sources[selection]
        source.users.remove(store)
        if not source.users:
            source.mirror.stop()
            del self._sources[selection]
            self._polled[source.payer].pop(selection, None)

    def _poll(self) -> None:
        """Read the objects that have no watch, one at a time. Only an object's first read follows with no pause."""
        while True:
            with self._lock:
                mirror = self._next_to_poll()
            if not mirror or mirror.answered.is_set():
                time.sleep(_POLL_PAUSE)
            if not mirror:
                continue
            try:
                mirror.read()
            except ClusterError as error:
                _log.debug("%s", error)  # The store's own run reports an object that it cannot read.
                if isinstance(error, ApiError):
                    mirror.answered.set()

    def _next_to_poll(self) -> Mirror[str] | None:
        """Return an object that is due. Namespaces take turns, so one with many objects delays only itself."""
        now = time.monotonic()
        for namespace, times in list(self._polled.items()):
            selection = next(iter(times), None)
            if not selection:
                del self._polled[namespace]
            elif times[selection] <= now:
                del times[selection], self._polled[namespace]
                times[selection], self._polled[namespace] = now + _POLL_EVERY, times
                return self._sources[selection].mirror
        return None
