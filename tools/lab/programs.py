"""Pinned programs from conda-forge, installed inside the checkout with no root and no conda."""

from __future__ import annotations

import asyncio
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import rattler
from rattler import exceptions

from lab import cache
from lab.errors import LabError
from lab.processes import call

DEFAULT_KUBERNETES = "1.34.3"

_ETCD = "etcd ==3.4.16"
_COREDNS = "coredns ==1.8.4"
_ACTIONLINT = "actionlint ==1.7.12"
_LUA = "lua 5.4.*"
_REDIS = "redis-server ==8.8.0"
_POSTGRES = "postgresql ==18.6"
_MYSQL = "mysql-server 9.*"
_FAILURES = (exceptions.GatewayError, exceptions.SolverError, exceptions.InstallerError)


def kubernetes_version() -> str:
    version = (os.environ.get("KUBERNETES_VERSION") or DEFAULT_KUBERNETES).removeprefix("v")
    if not re.fullmatch(r"1\.\d+\.\d+", version):
        raise LabError(f'KUBERNETES_VERSION is "{version}"; give a full version, such as {DEFAULT_KUBERNETES}')
    return version


def kubernetes_minor() -> int:
    return int(kubernetes_version().split(".")[1])


def kubernetes() -> Path:
    """Return the folder that holds etcd, kubectl and the servers of Kubernetes."""
    if sys.platform != "linux":
        raise LabError("conda-forge builds the Kubernetes servers for Linux only; use --cluster kind")
    version = kubernetes_version()
    specs = [f"kubernetes-{part} =={version}" for part in ("server", "client")]
    return _environment(f"kubernetes-{version}", [*specs, _ETCD])


def coredns() -> Path:
    return _environment("coredns", [_COREDNS]) / "coredns"


def python(series: str) -> Path:
    return _environment(f"python-{series}", [f"python {series}.*"]) / "python"


def actionlint() -> Path:
    return _environment("actionlint", [_ACTIONLINT]) / "actionlint"


def lua() -> Path:
    return _environment("lua", [_LUA]) / "lua"


def redis() -> Path:
    return _environment("redis", [_REDIS]) / "redis-server"


def postgres() -> Path:
    """Return the folder that holds `initdb` and `postgres`."""
    return _environment("postgres", [_POSTGRES])


def mysql() -> Path:
    return _environment("mysql", [_MYSQL]) / "mysqld"


def promtool() -> Path:
    return _of_prometheus("promtool")


def prometheus() -> Path:
    return _of_prometheus("prometheus")


def go(least: str) -> Path:
    return _environment("go", [f"go-nocgo >={least}"]) / "go"


def install(specs: Sequence[str], prefix: Path, *, runs_from: str | None = None) -> None:
    """Install packages in `prefix`. `runs_from` is the path to write into them, if they will be moved."""
    try:
        asyncio.run(_install(specs, prefix, runs_from))
    except _FAILURES as error:
        raise LabError(f"cannot install {', '.join(specs)} from conda-forge: {error}") from error


def _environment(name: str, specs: Sequence[str]) -> Path:
    return cache.folder(name, specs, lambda prefix: install(specs, prefix)) / "bin"


def _of_prometheus(name: str) -> Path:
    """Return the program on PATH, or else the system's, unpacked and not installed. conda-forge has none."""
    if installed := shutil.which(name):
        return Path(installed)
    if not shutil.which("apt-get"):
        raise LabError(f"{name} is not on PATH; install it, from your system's Prometheus or from prometheus.io")
    return cache.folder("prometheus", ["apt"], _unpack_prometheus) / name


def _unpack_prometheus(folder: Path) -> None:
    """Take the programs out of their packages, which needs no root. If apt's lists are out of date, it gets its own."""

    def download(*options: str) -> None:
        apart = call("apt-cache", *options, "search", "--names-only", "^promtool$")  # As on newer systems.
        call("env", f"--chdir={scratch}", "apt-get", *options, "download", "prometheus", *apart.split()[:1])

    with tempfile.TemporaryDirectory() as scratch:
        try:
            download()
        except LabError:
            own = [f"--option=Dir::State::Lists={scratch}", f"--option=Dir::Cache={scratch}"]
            call("apt-get", *own, "update")
            download(*own)
        for package in Path(scratch).glob("*.deb"):
            call("dpkg-deb", "--extract", package, Path(scratch, "files"))
        for name in ("prometheus", "promtool"):
            shutil.copy(Path(scratch, "files/usr/bin", name), folder)


async def _install(specs: Sequence[str], prefix: Path, runs_from: str | None) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache.ROOT / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, prefix, cache_dir=cache.ROOT / "packages", alternative_target_prefix=runs_from, show_progress=False
    )
