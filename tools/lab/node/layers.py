"""The contents of the node's images, as cached folders. They come from conda-forge and PyPI, and need no registry."""

from __future__ import annotations

import os
import platform
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from lab import cache, programs
from lab.processes import call

USER = 1001
PATH = "/opt/feast/bin:/opt/services/bin:/opt/base/bin:/usr/bin:/bin"

_BASE = ("bash 5.*", "coreutils 9.*", "git 2.*", "grep 3.*", "sed 4.*")
_PYTHON = ("python 3.12.*", "libstdcxx")
_SERVICES = ("minio-server ==2025.01.20.14.49.07", "postgresql ==18.6", "redis-server ==8.8.0")
_FEAST_REQUIREMENTS = cache.CHECKOUT / "tools/requirements/feast.txt"

_LOADERS = {"x86_64": "/lib64/ld-linux-x86-64.so.2", "aarch64": "/lib/ld-linux-aarch64.so.1"}
_GLIBC = ("c.so.6", "dl.so.2", "m.so.6", "pthread.so.0", "resolv.so.2", "rt.so.1", "util.so.1")
_LINKS = {"bin/bash": "bash", "bin/sh": "bash", "usr/bin/env": "env"}
_FILES = {
    "etc/passwd": f"root:x:0:0::/tmp:/bin/bash\ndefault:x:{USER}:0::/tmp:/bin/bash\n",
    "etc/group": "root:x:0:\n",
    "etc/nsswitch.conf": "hosts: files dns\n",
}


def base() -> Path:
    """Return the image layer with glibc, bash, coreutils, grep, sed, git and kubectl."""
    specs = [*_BASE, f"kubernetes-client =={programs.kubernetes_version()}"]

    def build(root: Path) -> None:
        _install(specs, root, "/opt/base")
        _copy_glibc(root)
        for name, program in _LINKS.items():
            _place(root, name).symlink_to(f"/opt/base/bin/{program}")
        for name, text in _FILES.items():
            _place(root, name).write_text(text)
        (root / "tmp").mkdir()
        (root / "tmp").chmod(0o1777)

    return _layer("base", [*specs, *platform.libc_ver()], build)


def feast() -> Path:
    """Return the image layer with Python, and Feast with its extras."""

    def build(root: Path) -> None:
        prefix = _install(_PYTHON, root, "/opt/feast")
        python = prefix / "bin/python"
        _pip_install(python, prefix / "lib/python3.12", f"--requirement={_FEAST_REQUIREMENTS}")
        _relocate_scripts(prefix, "/opt/feast")

    return _layer("feast", [_FEAST_REQUIREMENTS.read_text()], build)


def previous_feast() -> Path:
    """Return a layer that puts the Feast of our earlier releases before that one, with the same libraries."""

    def build(root: Path) -> None:
        folder = _place(root, "opt/feast-previous")
        _pip_install(feast() / "opt/feast/bin/python", folder, "--no-deps", f"--target={folder}", "feast==0.66.0")
        first = "import sys; sys.path.insert(0, '/opt/feast-previous')\n"
        _place(root, "opt/feast/lib/python3.12/site-packages/feast-previous.pth").write_text(first)

    return _layer("feast-previous", [], build)


def _pip_install(python: Path, folder: Path, *arguments: str) -> None:
    environment = {"UV_CACHE_DIR": str(cache.CHECKOUT / ".cache/uv"), **os.environ}
    call(sys.executable, "-m", "uv", "pip", "install", f"--python={python}", *arguments, env=environment)
    # A pod cannot write bytecode here, and would compile Feast anew at every start. No pod imports Feast's project
    # templates or the libraries' own tests from here.
    call(python, "-I", "-m", "compileall", "-q", "-j0", "-x", "/(feast/templates|site-packages/.*/tests)/", folder)


def services() -> Path:
    """Return the image layer with PostgreSQL, Redis, and MinIO as an S3 server."""
    return _layer("services", [], lambda root: _install(_SERVICES, root, "/opt/services"))


def _layer(name: str, inputs: Iterable[str], build: Callable[[Path], object]) -> Path:
    def fill(folder: Path) -> None:
        build(folder / "root")
        # Pods run as other users, whatever the umask was.
        call("chmod", "-R", "a+rX", folder / "root")

    # This file is the rest of the recipe.
    return cache.folder(f"layer-{name}", [Path(__file__).read_text(), *inputs], fill) / "root"


def _install(specs: Iterable[str], root: Path, runs_from: str) -> Path:
    prefix = _place(root, runs_from)
    programs.install(list(specs), prefix, runs_from=runs_from)
    return prefix


def _place(root: Path, name: str) -> Path:
    path = root / name.lstrip("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _copy_glibc(root: Path) -> None:
    """Copy the host's glibc into a layer.

    conda-forge's programs bring every library but this one, and were chosen to suit the host's.
    """
    loader = _LOADERS[platform.machine()]
    libraries = Path(loader).resolve().parent
    for path in (loader, *(f"{libraries}/lib{name}" for name in _GLIBC)):
        shutil.copy(path, _place(root, path))


def _relocate_scripts(prefix: Path, runs_from: str) -> None:
    """Point each script at the interpreter's path in the image.

    uv starts each script with the path of the interpreter as it was during the build.
    """
    for script in (prefix / "bin").iterdir():
        if script.is_symlink() or not script.is_file():
            continue
        text = script.read_bytes()
        if text.startswith(b"#!") and bytes(prefix) in text:
            # The file may be a hard link into a package cache.
            script.unlink()
            script.write_bytes(text.replace(bytes(prefix), runs_from.encode()))
            script.chmod(0o755)
