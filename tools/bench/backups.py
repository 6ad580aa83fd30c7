"""Measures a backup and a restore of registries of several sizes. It runs on the lab's node."""

from __future__ import annotations

import argparse
import os
import platform
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ansible_collections.feastops.k8s.plugins.module_utils._data import Object
from ansible_collections.feastops.k8s.plugins.module_utils._render.runtime import FILE_PROGRAM, PROGRAMS, files_of
from tests.support import backends, releases
from tests.support.manifests import NO_AUTH, SQL, services, store
from tests.support.modules import call
from tests.support.pods import PodSpace, lab_cluster

# Applying so many views would take far longer than all that is measured, so the demo's own is copied.
_GROW = """
import datetime, sys, uuid
from feast.protos.feast.core.Registry_pb2 import Registry
file = open("/feast-data/registry.db", "r+b")
registry = Registry.FromString(file.read())
for number in range(len(registry.feature_views), int(sys.argv[1])):
    view = registry.feature_views.add()
    view.CopyFrom(registry.feature_views[0])
    view.spec.name = f"view_{number}"
    for start in range(1_735_689_600, 1_767_225_600, 86400):
        view.meta.materialization_intervals.add(start_time={"seconds": start}, end_time={"seconds": start + 86400})
    history = registry.feature_view_version_history.records
    history.add(feature_view_name=view.spec.name, project_id=view.spec.project, feature_view_type="feature_view",
        feature_view_proto=view.spec.SerializeToString(), version_id=str(uuid.uuid4()))
file.seek(0)
print(file.write(registry.SerializeToString()))
"""
_PEAK = """
import resource, subprocess, sys
subprocess.run(["python3", "-c", sys.argv[1], "fetch"], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench.backups", description=__doc__)
    parser.add_argument("--views", type=int, nargs="+", default=[100, 1000])
    options = parser.parse_args()
    print(f"Measured on {len(os.sched_getaffinity(0))} cores ({platform.machine()}), once each.\n")
    print(
        "| Views | File, MiB | Backup of a file | Restore to PostgreSQL | Backup of PostgreSQL | In the serving pod |"
    )
    print("|--:|--:|--:|--:|--:|--:|")
    with PodSpace.new(lab_cluster()) as space, tempfile.TemporaryDirectory() as folder:
        backends.start(space, *backends.postgres(), releases.SECRETS[1])
        space.roll_out(store(NO_AUTH), store(NO_AUTH, services(registry=SQL, runFeastApplyOnInit=False), name="sql"))
        file = Path(folder, "backup.json")
        for views in sorted(options.views):
            space.python(_GROW, str(views), where="deploy/feast-demo")
            cells = [
                _measure(space, {"name": "demo", "dest": file}),
                _measure(space, {"name": "sql", "action": "restore", "src": file}),
                _measure(space, {"name": "sql", "dest": file}),
            ]
            in_pod = int(space.python(_PEAK, files_of(PROGRAMS)[FILE_PROGRAM], where="deploy/feast-demo")) >> 10
            print(f"| {views} | {file.stat().st_size / 2**20:.1f} | {' | '.join(cells)} | {in_pod} MiB |")
    return 0


def _measure(space: PodSpace, options: Object) -> str:
    """Return the time that the module takes, and the most memory that its Job's process was seen to have had."""
    start, peak = time.monotonic(), 0
    with ThreadPoolExecutor() as pool:
        running = pool.submit(call, "featurestore_backup", **space.connection, **options)
        while not running.done():
            peak = max(peak, _peak_of_worker())
            time.sleep(0.05)
    running.result()
    return f"{time.monotonic() - start:.1f} s, {peak >> 10} MiB"


def _peak_of_worker() -> int:
    """Return the KiB that the kernel has noted. The node's pods are processes of this machine."""
    peak = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if b"feast_backup.py\0serve" in (process / "cmdline").read_bytes():
                peak = max(peak, int((process / "status").read_text().partition("VmHWM:")[2].split()[0]))
    return peak


if __name__ == "__main__":
    sys.exit(main())
