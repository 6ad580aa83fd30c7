"""Runs the watcher and the SDK as one: if either fails, both end, and Kubernetes restarts the container."""

from __future__ import annotations

import logging
import math
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

from ansible_collections.feastops.k8s.plugins.module_utils._errors import FeastOpsError, InputError
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import METRICS_PORT, Installation, Shard
from ansible_collections.feastops.k8s.plugins.module_utils._live import takeover
from ansible_collections.feastops.k8s.plugins.module_utils._spec.release import max_releases

from . import sdk
from .launch import Launch
from .metrics import Metrics
from .runs import Runs
from .watcher import Watcher

_TICK, _WAIT_FOR_SOURCES, _WAIT_FOR_RUNS = 0.1, 10, 25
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
        launch = Launch(arguments, root, collections, scratch, Shard.of(os.environ))
        command = sdk.command(launch)
        if {"-h", "--help"} & set(arguments):
            return subprocess.call(["ansible-operator", "run", "--help"])
        discovery_namespace = os.environ.get("FEAST_DISCOVERY_NAMESPACE") or Installation.namespace
        with launch.connect() as client:
            server = client.connection.server
            if not client.serves("FeatureStore"):
                raise InputError(f"{server} has no FeatureStore CRD; run kubectl apply -k deploy/crd")
            takeover.refuse_to_start(client.list, launch.shard.namespaces, [discovery_namespace])
            _log.info("the server is %s", server)
            watcher = Watcher(client.connection, launch.shard, discovery_namespace, max(max_releases(os.environ), 1))
            return _run(watcher, launch, command)
    except FeastOpsError as error:
        _log.error("%s", error)
        return 1


def _run(watcher: Watcher, launch: Launch, command: list[str]) -> int:
    ending, metrics = _Ending(), Metrics(watcher)
    runs, steering = Runs(watcher, launch, metrics), sdk.Sdk(watcher, launch)
    if (address := os.environ.get("METRICS_ADDRESS") or f"127.0.0.1:{METRICS_PORT}") != "0":
        metrics.serve(address)

    def wait(done: Callable[[], bool], seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with watcher.lock:
                metrics.beat()
                if done():
                    return
            time.sleep(_TICK)

    watcher.start()
    wait(lambda: ending.status is not None or watcher.has_listed())
    # A source that answers late costs its stores a second run, and no more.
    wait(lambda: ending.status is not None or watcher.sources.have_answered(), _WAIT_FOR_SOURCES)
    if ending.status is not None:
        return ending.status

    with steering.running(command) as process:
        _log.info("following %d stores", len(watcher.stores))
        try:
            while ending.status is None and process.poll() is None:
                runs.start_due()
                steering.tend()
                metrics.beat()
                time.sleep(_TICK)
            # Runs may finish only while the SDK is there, as it is what holds the leader's Lease.
            wait(lambda: process.poll() is not None or not runs.is_busy(), _WAIT_FOR_RUNS)
        finally:
            runs.stop()
    if ending.status is None:
        _log.error("the SDK has ended with status %d", process.returncode)
    return 1 if ending.status is None else ending.status
