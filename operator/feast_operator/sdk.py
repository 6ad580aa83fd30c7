"""All that exists only to steer `ansible-operator`, the SDK's process.

The SDK calls for each store when it starts, when the store changes, and at each resync. That tells the watcher two
things: that we lead, and that it is time to resync a store. It overlooks a change of labels or of finalizers, and
cannot handle a store with a harmful annotation.
"""

from __future__ import annotations

import contextlib
import datetime
import http.client
import json
import logging
import math
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import Client
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError, ClusterError
from ansible_collections.feastops.k8s.plugins.module_utils._data import dig
from ansible_collections.feastops.k8s.plugins.module_utils._errors import InputError
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import HEALTH_PORT
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import KINDS
from ansible_collections.feastops.k8s.plugins.module_utils._live.owners import resource_ref
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from .launch import Launch
from .schedule import Occasion
from .summaries import Resource
from .watcher import Watcher

REQUESTED = "feast.dev/reconcile-requested"

_TIMEOUT, _TIDY_EVERY = 10, 600
_CALL_DELAY = 5
"""Seconds after which the SDK, if it has not called for a store, has overlooked it."""
_BACKLOG, _OVERLOOKED_AT_ONCE = 60, 10
_FRESH = 10
"""For so many seconds after a run has started, a call is only the SDK's echo of the edit that caused that run."""
_log = logging.getLogger(__name__)


def command(launch: Launch) -> list[str]:
    """Write the SDK's file of watches, and return its command. Later arguments win, so the caller's override ours."""
    for program in ("ansible-operator", "ansible-playbook"):
        if not shutil.which(program):
            raise InputError(f"{program} is not on PATH; install it as docs/operator.md says, or use the image")
    watch = dict(launch.watch)
    if launch.shard.selector:
        watch["selector"] = {"matchExpressions": launch.shard.expressions()}
    # Runs bypass the proxy. Should one ever use it, it must still cache nothing.
    watch["blacklist"] = [
        {"group": kind.group, "version": kind.api_version.rpartition("/")[2], "kind": name}
        for name, kind in KINDS.items()
    ]
    path = launch.scratch / "watches.yaml"
    path.write_text(yaml.safe_dump([watch]))
    ours = [f"--health-probe-bind-address=127.0.0.1:{HEALTH_PORT}", "--metrics-bind-address=0", "--ansible-verbosity=0"]
    ours += [f"--watches-file={path}", f"--max-concurrent-reconciles={launch.workers}"]
    return ["ansible-operator", "run", *ours, *launch.arguments]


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


class Sdk:
    """Runs the SDK, takes its calls from a named pipe, and answers each with the time of the next resync."""

    def __init__(self, watcher: Watcher, launch: Launch) -> None:
        self._watcher, self._launch, self._resync = watcher, launch, launch.resync
        self._calls = Calls(watcher, has_selector=bool(launch.shard.selector))
        self._started = self._tidied = time.monotonic()
        self._folders: dict[Identity, Path] = {}
        self._pipe = launch.scratch / "calls"
        os.mkfifo(self._pipe, 0o600)
        threading.Thread(target=self._listen, name="calls", daemon=True).start()

    @contextlib.contextmanager
    def running(self, command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
        """Run the SDK until the context ends. The `ansible-runner` that it finds is ours, which writes to the pipe."""
        # It would die of harmful annotations at each start. Were there a leader, that would have removed them already.
        with self._watcher.lock:
            harmful = {store: resource for store, resource in self._watcher.stores.items() if resource.harmful}
        self._nudge(harmful, leading=True)
        path = os.pathsep.join([str(self._launch.root / "operator" / "bin"), *os.get_exec_path()])
        process = self._launch.start(command, {"PATH": path, "FEAST_OPERATOR_CALLS": str(self._pipe)})
        try:
            yield process
        finally:
            process.terminate()
            process.wait()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # The tether, and any caller that the SDK has left behind.
            self._tidy(keep=())

    def tend(self) -> None:
        """Make the SDK take up the stores that it has overlooked, and now and then tidy up after it."""
        with self._watcher.lock:
            overlooked, leading = self._calls.take_overlooked(), self._watcher.leading
        if overlooked:
            self._nudge(overlooked, leading=leading)
        if time.monotonic() - self._tidied > _TIDY_EVERY:
            self._tidy(keep=self._watcher.stores)

    def _tidy(self, keep: Iterable[Identity]) -> None:
        """Remove work folders. The SDK keeps one for each store that it has ever seen."""
        with self._watcher.lock:
            for store in self._folders.keys() - keep:
                shutil.rmtree(self._folders.pop(store), ignore_errors=True)
        self._tidied = time.monotonic()

    def _nudge(self, stores: Mapping[Identity, Resource], *, leading: bool) -> None:
        """Change an annotation of each store, which the SDK does heed. A standby leaves that to the leader."""
        now = datetime.datetime.now(datetime.UTC).isoformat()
        with self._launch.connect() as client:
            for store, resource in stores.items():
                annotations = {REQUESTED: now, **dict.fromkeys(resource.harmful)}
                try:
                    if not (leading := leading or _leads(client, self._launch)):
                        return
                    client.patch(resource_ref(store), {"metadata": {"annotations": annotations}})
                except ClusterError as error:
                    if not (isinstance(error, ApiError) and error.absent):
                        _log.warning("%s", error)
                    with self._watcher.lock:
                        self._calls.expect(store)
                else:
                    for key in resource.harmful:
                        _log.warning("FeatureStore %s: removed %s, whose value would break the SDK", store, key)

    def _listen(self) -> None:
        # As we have it open for writing too, the pipe does not end between two callers.
        with os.fdopen(os.open(self._pipe, os.O_RDWR)) as lines:
            for line in lines:
                caller, _space, folder = line.strip().partition(" ")
                try:
                    self._answer(Path(folder))
                except (OSError, ValueError) as error:
                    _log.warning("a call of the SDK was cut short, and it will call again: %s", error)
                _dismiss(Path(f"{self._pipe}.{caller}"))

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


def _leads(client: Client, launch: Launch) -> bool:
    """Say whether our SDK is the leader. Until it has had a store to call for, only its Lease tells."""
    if not (lease := launch.lease(client.connection.namespace)):
        return True
    holder: str = dig(client.get(lease), "spec", "holderIdentity") or ""
    return holder.rpartition("_")[0] == socket.gethostname()
