"""The node as the host sees it: what it needs, and how to start it, enter it and clean up after it."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from lab import cache, programs
from lab.errors import LabError
from lab.node import cgroups, layers, namespaces, runtime, type_checks
from lab.processes import Servers, call

# Each Debian package, and a program that shows it is there.
_PACKAGES = {
    "conntrack": "conntrack",
    "containerd": "containerd",
    "containernetworking-plugins": f"{runtime.CNI_PLUGINS}/bridge",
    "iproute2": "ip",
    "iptables": "iptables",
    "mount": "mount",
    "nftables": "nft",
    "runc": "runc",
    "util-linux": "unshare",
}
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# The cgroup namespace takes its root from where unshare runs, so the shell moves there first. The inner shell is
# process 1: it reaps containerd's orphans, and when it ends the kernel kills everything else in the node.
_ENTER = f"""
set -e
echo $$ >node.pid
while read -r group; do echo $$ >"$group/cgroup.procs"; done <{cgroups.RECORD}
exec unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child --mount-proc \\
  sh -c '"$@" & wait $!' {namespaces.INIT} "$@"
"""


def prepare(directory: Path) -> None:
    """Fetch and build all that the node needs: once inside, it has no network."""
    if sys.platform != "linux" or os.geteuid() != 0:
        raise LabError("a node needs root on Linux; use --cluster kind, or --cluster local if no pod has to run")
    for path in (directory, cache.CHECKOUT):
        for hidden in namespaces.PRIVATE_FOLDERS:
            if path.is_relative_to(hidden):
                raise LabError(f"the node has a {hidden} of its own, and would not see {path}; use another folder")
    feast = type_checks.layer if type_checks.is_wanted() else layers.feast
    # The slowest goes first.
    steps = (
        feast,
        layers.previous_feast,
        install_packages,
        programs.kubernetes,
        programs.coredns,
        layers.base,
        layers.services,
    )
    with ThreadPoolExecutor(len(steps)) as pool:
        for future in [pool.submit(step) for step in steps]:
            future.result()


@contextmanager
def supervised(directory: Path) -> Iterator[Servers]:
    """Run a node, and yield once it can run pods."""
    environment = {
        "PATH": _SYSTEM_PATH,
        "HOME": str(directory),
        "PYTHONPATH": str(cache.CHECKOUT / "tools"),
        "KUBERNETES_VERSION": programs.kubernetes_version(),
        **{name: os.environ[name] for name in ("GOGC", type_checks.SWITCH) if name in os.environ},
    }
    try:
        cgroups.create(directory)
        with Servers(directory) as servers:
            inside = [sys.executable, "-B", "-m", "lab.node", str(directory)]
            servers.start("sh", "-c", _ENTER, "enter", *inside, name="node", env=environment)
            servers.wait_for("node", (directory / "node-ready").exists, timeout=600)
            yield servers
    finally:
        cgroups.remove(directory)


def enter_network(directory: Path) -> list[str]:
    """Return what to put before a command so that it can reach the API server, the Services and the pods."""
    return ["nsenter", f"--net=/proc/{_pid(directory)}/ns/net", "--"]


def load(directory: Path, archive: Path) -> None:
    runtime.load(archive, root=f"/proc/{_pid(directory)}/root")


def _pid(directory: Path) -> int:
    return int((directory / "node.pid").read_text())


def install_packages(packages: Mapping[str, str] = _PACKAGES) -> None:
    with cache.lock("apt"):
        missing = [name for name, program in packages.items() if not shutil.which(program, path=_SYSTEM_PATH)]
        if not missing:
            return
        if not shutil.which("apt-get"):
            raise LabError(f"install the equivalents of Debian's {', '.join(missing)}")
        cache.announce(", ".join(missing))
        environment = {**os.environ, "PATH": _SYSTEM_PATH, "DEBIAN_FRONTEND": "noninteractive"}
        apt = ["apt-get", "--quiet", "--yes", "--option=DPkg::Lock::Timeout=300"]
        call(*apt, "update", env=environment)
        call(*apt, "install", "--no-install-recommends", "--no-remove", *missing, env=environment)
