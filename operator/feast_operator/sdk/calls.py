"""Answers the SDK, which calls for each store when it starts, when the store changes, and at each resync."""

from __future__ import annotations

import contextlib
import http.client
import json
import logging
import math
import os
import shutil
import socket
import threading
import time
import uuid
from pathlib import Path

from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from ..launch import Launch
from ..schedule import Occasion
from ..summaries import Resource
from ..watcher import Watcher

_TIMEOUT = 10
_CALL_DELAY = 5
"""Seconds after which the SDK, if it has not called for a store, has overlooked it."""
_BACKLOG, _OVERLOOKED_AT_ONCE = 60, 10
_FRESH = 10
"""For so many seconds after a run has started, a call is only the SDK's echo of the edit that caused that run."""
_log = logging.getLogger(__name__)


class Calls:
    """Works out what each call means, and which calls are missing. Whoever uses it holds the watcher's lock."""

    def __init__(self, watcher: Watcher, *, has_selector: bool) -> None:
        self._watcher, self._has_selector = watcher, has_selector
        self._called: set[Identity] = set()
        self._due: dict[Identity, float] = {}
        self._last_call = -math.inf
        watcher.listeners.append(self._on_store)

    def on_call(self, store: Identity) -> None:
        """Note a call. Only the leader's SDK makes any, and we see edits ourselves, so what is left is the resync."""
        self._watcher.lead()
        is_first, self._last_call = store not in self._called, time.monotonic()
        if resource := self._watcher.stores.get(store):
            if resource.has_finalizer and not resource.harmful:
                self._due.pop(store, None)
            self._called.add(store)
            if self._watcher.schedule.has_run_within(store, math.inf if is_first else _FRESH):
                return
        self._watcher.resync(store)

    def expect(self, store: Identity, delay: float = _CALL_DELAY) -> None:
        if store in self._watcher.stores:
            self._due[store] = time.monotonic() + delay

    def take_overlooked(self) -> dict[Identity, Resource]:
        """Return a few of the stores that the SDK should have called for by now, and forget that.

        While it is making calls it may only be behind, and gets longer.
        """
        now = time.monotonic()
        overdue = now if now - self._last_call > 1 else now - _BACKLOG
        overlooked = [store for store, due in self._due.items() if due <= overdue][:_OVERLOOKED_AT_ONCE]
        for store in overlooked:
            del self._due[store]
        return {store: self._watcher.stores[store] for store in overlooked}

    def _on_store(self, store: Identity, old: Resource | None, new: Resource | None) -> None:
        """Expect a call after a change of labels or of finalizers, which the SDK does not heed by itself."""
        if not new:
            self._called.discard(store)
            self._due.pop(store, None)
            return
        has_called = self._watcher.schedule.has_request(store, Occasion.RESYNC)
        is_selected = not old and self._has_selector and self._watcher.has_listed() and not has_called
        if is_selected or (old and old.has_finalizer and not new.has_finalizer and not new.deleting):
            self.expect(store)
        if new.harmful:
            self.expect(store, -_BACKLOG)


class Listener:
    """Takes the calls of `bin/ansible-runner` from a named pipe, and answers each with the time of the next resync."""

    def __init__(self, watcher: Watcher, calls: Calls, launch: Launch) -> None:
        self._watcher, self._calls, self._resync, self._started = watcher, calls, launch.resync, time.monotonic()
        self._folders: dict[Identity, Path] = {}
        self.pipe = launch.scratch / "calls"
        os.mkfifo(self.pipe, 0o600)
        threading.Thread(target=self._listen, name="calls", daemon=True).start()

    def tidy(self, *, everything: bool = False) -> None:
        """Remove the work folders of stores that have gone. The SDK keeps one for each that it has ever seen."""
        with self._watcher.lock:
            for store in self._folders.keys() - (() if everything else self._watcher.stores.keys()):
                shutil.rmtree(self._folders.pop(store), ignore_errors=True)

    def _listen(self) -> None:
        # As we have it open for writing too, the pipe does not end between two callers.
        with os.fdopen(os.open(self.pipe, os.O_RDWR)) as lines:
            for line in lines:
                caller, _space, folder = line.strip().partition(" ")
                try:
                    self._answer(Path(folder))
                except (OSError, ValueError) as error:
                    _log.warning("a call of the SDK was cut short, and it will call again: %s", error)
                _dismiss(Path(f"{self.pipe}.{caller}"))

    def _answer(self, folder: Path) -> None:
        settings = json.loads((folder / "env" / "settings").read_text())
        store = Identity(folder.name, folder.parent.name)
        (folder / "artifacts").mkdir(exist_ok=True)  # The SDK makes a link there, and logs an error if it cannot.
        with self._watcher.lock:
            self._folders[store] = folder
            self._calls.on_call(store)
        # All stores are resynced at the same moment, whenever each last changed, so that they share their runs.
        period = self._resync and self._resync - (time.monotonic() - self._started) % self._resync
        # On this event the SDK sets its timer and leaves the finalizer alone.
        data = {"task_action": "requeue_after", "res": {"period": f"{period:.6f}s"}}
        event = {"uuid": str(uuid.uuid4()), "event": "runner_on_ok", "event_data": data}
        with contextlib.closing(http.client.HTTPConnection("localhost")) as sdk:
            sdk.sock = socket.socket(socket.AF_UNIX)
            sdk.sock.settimeout(_TIMEOUT)
            sdk.sock.connect(settings["runner_http_url"])
            headers = {"Content-Type": "application/json"}
            sdk.request("POST", settings["runner_http_path"], json.dumps(event), headers)
            sdk.getresponse().read()


def _dismiss(pipe: Path) -> None:
    """Let the caller that waits on this pipe end, if it is still there."""
    with contextlib.suppress(OSError), os.fdopen(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "w") as caller:
        caller.write("\n")
    pipe.unlink(missing_ok=True)
