"""A summary of each selected object, kept up to date through restarts of the API server and expired watches."""

from __future__ import annotations

import logging
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Generic, TypeVar

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.connection import Connection
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError, ClusterError
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.watch import Selection
from ansible_collections.feastops.k8s.plugins.module_utils._data import Object
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref

Summary = TypeVar("Summary")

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
