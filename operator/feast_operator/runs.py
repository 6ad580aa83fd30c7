"""The watcher's side of the runs: it asks the runtime for them, and hears from each."""

from __future__ import annotations

import datetime
import json
import logging
import shutil
import socket
import threading
from pathlib import Path

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import Client
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError, ClusterError
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.transport import Transport
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from .schedule import Changed
from .watcher import Watcher

REQUESTED = "feast.dev/reconcile-requested"
_TIMEOUT = 10
_log = logging.getLogger(__name__)


class Runs:
    def __init__(self, watcher: Watcher, client: Client, address: Path) -> None:
        self._watcher, self._client = watcher, client
        self._folders: dict[Identity, Path] = {}
        self._listener = socket.create_server(str(address), family=socket.AF_UNIX)
        threading.Thread(target=self._accept, name="runs", daemon=True).start()

    def ask(self) -> None:
        """The runtime starts a run when a store's annotations change."""
        # A transport gives up for good on a server that it has found dead.
        self._client.transport = Transport(self._client.connection, _TIMEOUT)
        for store, reasons in self._watcher.due():
            _log.info("FeatureStore %s needs a run: %s", store, "; ".join(map(str, reasons)))
            patch = {"metadata": {"annotations": {REQUESTED: datetime.datetime.now(datetime.UTC).isoformat()}}}
            try:
                self._client.patch(Ref("FeatureStore", store.namespace, store.name), patch)
            except ClusterError as error:
                if not (isinstance(error, ApiError) and error.absent):
                    _log.warning("%s", error)
                # A server that has just started does not know the CRD yet. A store that has gone is forgotten.
                with self._watcher.lock:
                    self._watcher.schedule.asking_failed(store, reasons)

    def tidy(self) -> None:
        """The runtime keeps a work folder for each store that it has ever seen."""
        with self._watcher.lock:
            for store in self._folders.keys() - self._watcher.stores.keys():
                if not self._watcher.schedule.is_running(store):
                    self._watcher.schedule.forget(store)
                    shutil.rmtree(self._folders.pop(store), ignore_errors=True)

    def close(self) -> None:
        """Call it once the runtime has ended."""
        for folder in list(self._folders.values()):
            shutil.rmtree(folder, ignore_errors=True)

    def _accept(self) -> None:
        while True:
            threading.Thread(target=self._hear, args=(self._listener.accept()[0],), name="run", daemon=True).start()

    def _hear(self, connection: socket.socket) -> None:
        lock, schedule = self._watcher.lock, self._watcher.schedule
        with connection, connection.makefile() as lines:
            if not (first := lines.readline()):
                return
            folder = Path(json.loads(first)["folder"])
            store, deleted, retrying = Identity(folder.name, folder.parent.name), [], False
            with lock:
                self._folders[store] = folder
                pause = schedule.run_started(store)
            _log.info("FeatureStore %s: a run starts", store)
            try:
                connection.sendall(f"{pause}s\n".encode())
                for message in map(json.loads, lines):
                    deleted += [Ref(it["kind"], it["namespace"], it["name"]) for it in message.get("deleted", ())]
                    if message.get("retrying"):
                        retrying = True
                        with lock:
                            schedule.run_retries(store)
            except (OSError, ValueError):
                _log.warning("FeatureStore %s: its run was cut short", store)
        with lock:
            schedule.run_ended(store, set(map(Changed, deleted)), retrying=retrying)
        _log.info("FeatureStore %s: the run has ended%s", store, f", and is retried in {pause} s" if retrying else "")
