"""Answers the runtime, which calls for each store when it starts, when the store changes, and at each resync."""

from __future__ import annotations

import contextlib
import http.client
import json
import logging
import shutil
import socket
import threading
import time
import uuid
from pathlib import Path

from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from .watcher import Watcher

_TIMEOUT = 10
_log = logging.getLogger(__name__)


class Calls:
    """Takes the runtime's calls on a Unix socket.

    Each call puts its store in the queue, and is answered at once with the time of the next resync.
    """

    def __init__(self, watcher: Watcher, address: Path, resync: float) -> None:
        self._watcher, self._resync, self._started = watcher, resync, time.monotonic()
        self._folders: dict[Identity, Path] = {}
        self._listener = socket.create_server(str(address), family=socket.AF_UNIX)
        threading.Thread(target=self._accept, name="calls", daemon=True).start()

    def tidy(self, *, everything: bool = False) -> None:
        """Remove the work folders of stores that have gone. The runtime keeps one for each that it has ever seen."""
        with self._watcher.lock:
            for store in self._folders.keys() - (() if everything else self._watcher.stores.keys()):
                shutil.rmtree(self._folders.pop(store), ignore_errors=True)

    def _accept(self) -> None:
        while True:
            with self._listener.accept()[0] as caller, caller.makefile() as lines:
                caller.settimeout(_TIMEOUT)
                try:
                    self._answer(Path(lines.readline().strip()))
                except (OSError, ValueError) as error:
                    _log.warning("a call of the runtime was cut short, and it will call again: %s", error)

    def _answer(self, folder: Path) -> None:
        settings = json.loads((folder / "env" / "settings").read_text())
        store = Identity(folder.name, folder.parent.name)
        (folder / "artifacts").mkdir(exist_ok=True)  # The runtime makes a link there, and logs an error if it cannot.
        with self._watcher.lock:
            self._folders[store] = folder
            self._watcher.on_call(store)
        # All stores are resynced at the same moment, whenever each last changed, so that they share their runs.
        period = self._resync and self._resync - (time.monotonic() - self._started) % self._resync
        # On this event the runtime sets its timer and leaves the finalizer alone.
        data = {"task_action": "requeue_after", "res": {"period": f"{period:.6f}s"}}
        event = {"uuid": str(uuid.uuid4()), "event": "runner_on_ok", "event_data": data}
        with contextlib.closing(http.client.HTTPConnection("localhost")) as runtime:
            runtime.sock = socket.socket(socket.AF_UNIX)
            runtime.sock.settimeout(_TIMEOUT)
            runtime.sock.connect(settings["runner_http_url"])
            headers = {"Content-Type": "application/json"}
            runtime.request("POST", settings["runner_http_path"], json.dumps(event), headers)
            runtime.getresponse().read()
