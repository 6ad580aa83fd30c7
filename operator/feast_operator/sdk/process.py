"""Starts and stops the SDK's process, and makes it take up a store that it has overlooked.

It ignores a change of labels or of finalizers, and cannot handle a store with a harmful annotation.
"""

from __future__ import annotations

import contextlib
import datetime
import logging
import os
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping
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

from ..launch import Launch
from ..summaries import Resource
from ..watcher import Watcher
from .calls import Calls

# Later arguments win, so the caller's override these.
_DEFAULTS = (
    f"--health-probe-bind-address=127.0.0.1:{HEALTH_PORT}",
    "--metrics-bind-address=0",
    "--ansible-verbosity=0",
)


def command(launch: Launch) -> list[str]:
    for program in ("ansible-operator", "ansible-playbook"):
        if not shutil.which(program):
            raise InputError(f"{program} is not on PATH; install it as docs/operator.md says, or use the image")
    settings = [f"--watches-file={_write_watches(launch)}", f"--max-concurrent-reconciles={launch.workers}"]
    return ["ansible-operator", "run", *_DEFAULTS, *settings, *launch.arguments]


@contextlib.contextmanager
def running(launch: Launch, command: list[str], calls: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Run the SDK until the context ends. The `ansible-runner` that it finds is ours, which writes to `calls`."""
    path = os.pathsep.join([str(launch.root / "operator" / "bin"), *os.get_exec_path()])
    process = launch.start(command, {"PATH": path, "FEAST_OPERATOR_CALLS": str(calls)})
    try:
        yield process
    finally:
        process.terminate()
        process.wait()
        # The tether, and any caller that the SDK has left behind.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _write_watches(launch: Launch) -> Path:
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
    return path


REQUESTED = "feast.dev/reconcile-requested"
_log = logging.getLogger(__name__)


def nudge_overlooked(watcher: Watcher, calls: Calls, launch: Launch) -> None:
    """Change an annotation of each such store, which the SDK does heed. A standby leaves that to the leader."""
    with watcher.lock:
        stores, leading = calls.take_overlooked(), watcher.leading
    if stores:
        _nudge(watcher, calls, launch, stores, leading=leading)


def remove_harmful(watcher: Watcher, calls: Calls, launch: Launch) -> None:
    """Remove the harmful annotations before the SDK starts, or it would die of them at each start.

    Were there a leader, it would have removed them already.
    """
    with watcher.lock:
        stores = {store: resource for store, resource in watcher.stores.items() if resource.harmful}
    _nudge(watcher, calls, launch, stores, leading=True)


def _nudge(
    watcher: Watcher, calls: Calls, launch: Launch, stores: Mapping[Identity, Resource], *, leading: bool
) -> None:
    now = datetime.datetime.now(datetime.UTC).isoformat()
    with launch.connect() as client:
        for store, resource in stores.items():
            annotations = {REQUESTED: now, **dict.fromkeys(resource.harmful)}
            try:
                if not (leading := leading or _leads(client, launch)):
                    return
                client.patch(resource_ref(store), {"metadata": {"annotations": annotations}})
            except ClusterError as error:
                if not (isinstance(error, ApiError) and error.absent):
                    _log.warning("%s", error)
                with watcher.lock:
                    calls.expect(store)
            else:
                for key in resource.harmful:
                    _log.warning("FeatureStore %s: removed %s, whose value would break the SDK", store, key)


def _leads(client: Client, launch: Launch) -> bool:
    """Say whether our SDK is the leader. Until it has had a store to call for, only its Lease tells."""
    if not (lease := launch.lease(client.connection.namespace)):
        return True
    holder: str = dig(client.get(lease), "spec", "holderIdentity") or ""
    return holder.rpartition("_")[0] == socket.gethostname()
