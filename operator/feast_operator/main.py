"""Runs the watcher and the runtime as one: if either fails, both end, and Kubernetes restarts the container."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import Client
from ansible_collections.feastops.k8s.plugins.module_utils._errors import FeastOpsError, InputError
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import METRICS_PORT
from ansible_collections.feastops.k8s.plugins.module_utils._install.shard import Shard
from ansible_collections.feastops.k8s.plugins.module_utils._live import takeover

from . import metrics
from .runs import Runs
from .runtime import Runtime
from .watcher import Watcher

_TICK, _TIDY_EVERY = 0.1, 600
_log = logging.getLogger(__name__)


class _Ending:
    """Why the process should end: it was asked to, or one of its threads has died."""

    def __init__(self) -> None:
        self.status: int | None = None
        for request in (signal.SIGINT, signal.SIGTERM):
            signal.signal(request, self._on_signal)
        threading.excepthook = self._on_death

    def _on_signal(self, *_details: object) -> None:
        self.status = self.status or 0

    def _on_death(self, death: threading.ExceptHookArgs) -> None:
        _log.critical("a thread of the watcher has died", exc_info=death.exc_value)
        self.status = 1


def main(arguments: list[str], root: Path, collections: Path, scratch: Path) -> int:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s watcher: %(message)s")
    # Each watch holds a connection, and the pool remarks on every one beyond its size.
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    try:
        runtime = Runtime(arguments, root, collections, scratch, Shard.of(os.environ))
        command = runtime.command()
        if {"-h", "--help"} & set(arguments):
            return subprocess.call(["ansible-operator", "run", "--help"])
        with Client({"kubeconfig": runtime.kubeconfig}) as client:
            _check(client)
            return _run(client, runtime, command)
    except FeastOpsError as error:
        _log.error("%s", error)
        return 1


def _check(client: Client) -> None:
    if not client.serves("FeatureStore"):
        raise InputError(f"{client.connection.server} has no FeatureStore CRD; run kubectl apply -k deploy/crd")
    takeover.refuse_if_running(client.list)


def _run(client: Client, runtime: Runtime, command: list[str]) -> int:
    ending, watcher = _Ending(), Watcher(client.connection, runtime.shard)
    if (address := os.environ.get("METRICS_ADDRESS") or f"127.0.0.1:{METRICS_PORT}") != "0":
        metrics.serve(address, watcher)
    watcher.start()
    while not watcher.has_listed():
        if ending.status is not None:
            return ending.status
        time.sleep(_TICK)
    watcher.forget_requests()
    _log.info("following %d stores on %s", len(watcher.stores), client.connection.server)

    runs, tidied = Runs(watcher, client, runtime.socket), time.monotonic()
    # In a group of its own, Ctrl-C reaches it once, through us. A second signal would cut its runs short.
    process = subprocess.Popen(
        command, cwd=runtime.root, env=runtime.environment(), stdin=subprocess.PIPE, process_group=0
    )
    try:
        while ending.status is None and process.poll() is None:
            runs.ask()
            if time.monotonic() - tidied > _TIDY_EVERY:
                runs.tidy()
                tidied = time.monotonic()
            time.sleep(_TICK)
    finally:
        process.terminate()
        process.wait()
        # The tether, and any run that the runtime has left behind.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        runs.close()
    if ending.status is None:
        _log.error("the runtime has ended with status %d", process.returncode)
    return 1 if ending.status is None else ending.status
