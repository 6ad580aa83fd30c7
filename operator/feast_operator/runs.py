"""Gives the stores of the queue to runs of the role, and tells the schedule how each one ended."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import signal
import subprocess
import threading
import time
import uuid
from collections import Counter

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import Client
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError, ClusterError
from ansible_collections.feastops.k8s.plugins.module_utils._data import Object
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from ansible_collections.feastops.k8s.plugins.module_utils._labels import FINALIZER
from ansible_collections.feastops.k8s.plugins.module_utils._live.metadata import is_being_deleted
from ansible_collections.feastops.k8s.plugins.module_utils._live.owners import record_ref, resource_ref
from ansible_collections.feastops.k8s.plugins.module_utils._spec.release import MAX_RELEASES_VARIABLE
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from .launch import Launch
from .metrics import Metrics
from .schedule import Outcome, changed
from .watcher import Watcher

_LONGEST, _TIME_TO_STOP = 900, 5
_log = logging.getLogger(__name__)


class _PlayError(Exception):
    """A run of the role has given no result for any of its stores."""


class Runs:
    """The workers that take stores from the schedule and run the role for them.

    Each worker has one run at a time. Of two or more, the first is kept for quick runs.
    """

    def __init__(self, watcher: Watcher, launch: Launch, metrics: Metrics) -> None:
        self._watcher, self._launch, self._metrics = watcher, launch, metrics
        self._workers: list[threading.Thread | None] = [None] * launch.workers
        self._plays: set[subprocess.Popen[bytes]] = set()
        self._stopped = False

    def start_due(self) -> None:
        """Give a batch to each free worker."""
        with self._watcher.lock:
            for store, reasons in self._watcher.enqueue():
                _log.info("FeatureStore %s needs a run: %s", store, "; ".join(it.text for it in reasons))
            for number, thread in enumerate(self._workers):
                is_free, quick = not (thread and thread.is_alive()), number == 0 and len(self._workers) > 1
                if is_free and (batch := self._watcher.start_run(quick=quick)):
                    self._workers[number] = thread = threading.Thread(target=self._run, args=(batch,), daemon=True)
                    thread.start()

    def is_busy(self) -> bool:
        return any(thread and thread.is_alive() for thread in self._workers)

    def stop(self) -> None:
        """Cut short the runs that are under way."""
        with self._watcher.lock:
            self._stopped, plays = True, list(self._plays)
        for play in plays:
            _stop(play)

    def _run(self, batch: list[Identity]) -> None:
        started, crashed = time.monotonic(), False
        for store in batch:
            _log.info("FeatureStore %s: a run starts, with %d in all", store, len(batch))
        with self._watcher.lock:
            known = self._watcher.stores
            in_doubt = [store for store in batch if store not in known or known[store].deleting]
        with self._launch.connect() as client:
            try:
                deleted = {store: _deleted_uid(client, store) for store in in_doubt}
                entries = self._play(batch)
            except (_PlayError, ClusterError, OSError) as error:
                # Where the server does not work, no store is to blame, and smaller runs would only be slower.
                crashed = isinstance(error, _PlayError) and _server_works(client, batch[0])
                _log.warning("a run of %d stores has failed as a whole: %s", len(batch), error)
                outcomes = dict.fromkeys(batch, Outcome(retry=True))
                self._metrics.count_run(time.monotonic() - started, len(batch), len(batch), as_a_whole=True)
            else:
                outcomes = {it: _conclude(client, it, entries.get(it), deleted.get(it, "")) for it in batch}
                failed = sum("error" in entry for entry in entries.values())
                self._metrics.count_run(time.monotonic() - started, len(batch), failed, as_a_whole=False)
        with self._watcher.lock:
            pauses = self._watcher.end_run(outcomes, crashed=crashed)
            for store in batch:
                retry = f", and is retried in {pauses[store]} s" if store in pauses else ""
                _log.info("FeatureStore %s: the run has ended%s", store, retry)

    def _play(self, batch: list[Identity]) -> dict[Identity, Object]:
        """Run the role for a quarter of an hour at most, and return the module's entry for each store that exists."""
        launch, file = self._launch, self._launch.scratch / f"{uuid.uuid4()}.json"
        settings = {"FEAST_OPERATOR_STORES": ",".join(map(str, batch)), "FEAST_OPERATOR_OUTCOME": str(file)}
        with self._watcher.lock:
            if self._stopped:
                raise _PlayError("the operator is stopping")
            settings[MAX_RELEASES_VARIABLE] = str(self._watcher.places.lend(batch))
            self._plays.add(play := launch.start(launch.play_command(), launch.play_environment() | settings))
        with contextlib.suppress(subprocess.TimeoutExpired):
            play.wait(_LONGEST)
        _stop(play)
        with self._watcher.lock:
            self._plays.remove(play)
        try:
            outcome = json.loads(file.read_text())
        except (OSError, ValueError):
            raise _PlayError(f"ansible-playbook ended early, with status {play.returncode}") from None
        finally:
            file.unlink(missing_ok=True)
        if "stores" not in outcome:
            raise _PlayError(outcome.get("error") or "the play had no result")
        return {Identity(entry["name"], entry["namespace"]): entry for entry in outcome["stores"]}


def _stop(play: subprocess.Popen[bytes]) -> None:
    """End a run and its workers, if they are still there. The next run goes on from whatever it left."""
    if play.stdin:
        play.stdin.close()
    try:
        play.wait(_TIME_TO_STOP)
    except subprocess.TimeoutExpired:
        os.killpg(play.pid, signal.SIGKILL)
        play.wait()


def _server_works(client: Client, store: Identity) -> bool:
    """Say whether the server can read from its storage. It tells its API groups even when it cannot."""
    try:
        client.get(record_ref(store))
    except ClusterError:
        return False
    return True


def _conclude(client: Client, store: Identity, entry: Object | None, deleted_uid: str) -> Outcome:
    """Log a store's result, and let it go if it was deleted. It has no entry if it has gone, or is not ours."""
    if entry is None:
        return Outcome()
    _report(store, entry)
    deletions = (it for it in entry["changes"] if it["action"] == "deleted")
    own_doing = [changed(Ref(it["kind"], it["namespace"], it["name"])) for it in deletions]
    if "error" in entry:
        return Outcome(entry["retry"], own_doing)
    try:
        if deleted_uid:
            _remove_finalizer(client, store, deleted_uid)
    except ClusterError as error:
        _log.warning("FeatureStore %s: %s", store, error)
        return Outcome(retry=True)
    return Outcome(own_doing=own_doing)


def _report(store: Identity, entry: Object) -> None:
    actions = Counter(change["action"] for change in entry["changes"])
    if actions:
        _log.info("FeatureStore %s: %s", store, ", ".join(f"{count} {action}" for action, count in actions.items()))
    # These quote what the store's author wrote, and %r keeps that on its line.
    for remark in (*entry["warnings"], *entry["notes"]):
        _log.info("FeatureStore %s remarks %r", store, remark)
    if "error" in entry:
        _log.info("FeatureStore %s has failed with %r", store, entry["error"])


def _deleted_uid(client: Client, store: Identity) -> str:
    """Return the UID of the resource if it is being deleted. Only a run that starts after this is sure to see that."""
    live = client.get(resource_ref(store))
    return str(live["metadata"]["uid"]) if live and is_being_deleted(live) else ""


def _remove_finalizer(client: Client, store: Identity, uid: str) -> None:
    """Take our finalizer off. It is an update, the one right that outlasts the bindings of a deleted namespace."""
    live = client.get(resource_ref(store))
    if live and live["metadata"]["uid"] == uid and FINALIZER in live["metadata"].get("finalizers", ()):
        live["metadata"]["finalizers"].remove(FINALIZER)
        try:
            client.update(live)
        except ApiError as error:
            if not error.absent:
                raise
