"""Follows the objects that stores name, such as Secrets, at a cost that no author of a store can raise."""

from __future__ import annotations

import logging
import threading
import time
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.connection import Connection
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError, ClusterError
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.watch import Selection
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from .mirror import Mirror
from .schedule import Changed, Occasion, Reason
from .summaries import source_version

MOST_WATCHES, MOST_WATCHES_A_NAMESPACE = 128, 16
"""A watch costs a thread and a connection. Objects beyond these numbers are polled."""

_POLL_EVERY, _POLL_PAUSE = 10, 0.05
_log = logging.getLogger(__name__)


@dataclass
class _Source:
    mirror: Mirror[str]
    payer: str
    """The namespace of the store that first named it."""
    users: set[Identity] = field(default_factory=set)


class Sources:
    """Follows the objects that stores are rendered from, such as their Secrets.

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
                tell(Changed(Ref(selection.kind, selection.namespace, selection.name)))

        # A run may have read the object before we began to follow it, so that beginning counts as a change.
        mirror = Mirror(
            self._connection, selection, self._lock, source_version, on_change, lambda: tell(Occasion.SOURCE_FOLLOWED)
        )
        source = self._sources[selection] = _Source(mirror, payer)
        self._watches = [(thread, namespace) for thread, namespace in self._watches if thread.is_alive()]
        used = Counter(namespace for _thread, namespace in self._watches)
        if used.total() < MOST_WATCHES and used[payer] < MOST_WATCHES_A_NAMESPACE:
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
            try:
                if mirror:
                    mirror.read()
            except ClusterError as error:
                # The store's own run reports an object that it cannot read.
                _log.debug("%s", error)
                if mirror and isinstance(error, ApiError):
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
