"""Builds the project's Dockerfile where no registry is in reach: `python -m lab.operator_image ARCHIVE`.

The base is a stand-in for the SDK's image. It has the same runtime, Python, Ansible, Kubernetes client, user and
entry point, and no pip; but they come from conda-forge, PyPI and the Go module, and not from UBI.
"""

from __future__ import annotations

import os
import shutil
import ssl
import sys
import tempfile
from pathlib import Path

from lab import cache, operator_sdk, programs
from lab.errors import LabError
from lab.node import host, layers
from lab.processes import call

IMAGE = "localhost/feast-ansible-operator:test"

_PREFIX = "/opt/base"
_PROGRAMS = ("python 3.12.*", "pip", "bash 5.*", "coreutils 9.*", "tini 0.19.*")
_CONTAINERFILE = f"""
FROM scratch
COPY root /
ENV HOME=/opt/ansible PATH={_PREFIX}/bin:/usr/bin:/bin
RUN python3 -m pip install --no-cache-dir ansible-core==2.18.18 ansible-runner==2.4.3 kubernetes==33.1.0 \\
 && python3 -m pip uninstall --yes pip && python3 -m compileall -q -x /test/ {_PREFIX}/lib/python3.12 \\
 && chmod -R a+rX {_PREFIX} && chmod 1777 /tmp
WORKDIR /opt/ansible
USER 1001
ENTRYPOINT ["/tini", "--", "ansible-operator", "run", "--watches-file=./watches.yaml"]
"""


def build(archive: Path) -> None:
    """Write IMAGE to `archive`, as `docker save` would. It needs root."""
    host.install_packages({"buildah": "buildah"})
    base = cache.folder("operator-base", [Path(__file__).read_text(), operator_sdk.VERSION], _build_base)
    archive.unlink(missing_ok=True)
    _buildah(cache.CHECKOUT, f"docker-archive:{archive}:{IMAGE}", f"--build-arg=BASE_IMAGE=dir:{base / 'image'}")


def _build_base(folder: Path) -> None:
    context = folder / "context"
    root = context / "root"
    # The node's base layer gives glibc, the user, and links to the shell under the same prefix.
    shutil.copytree(layers.base(), root, symlinks=True, ignore=shutil.ignore_patterns("opt"))
    # Ansible refuses to run without a UTF-8 locale, which the SDK's image has.
    for locale in Path("/usr/lib/locale").glob("C.*"):
        shutil.copytree(locale, root / locale.relative_to("/"))
    prefix = root / _PREFIX.lstrip("/")
    programs.install(_PROGRAMS, prefix, runs_from=_PREFIX)
    for unused in ("include", "share", "lib/terminfo"):
        shutil.rmtree(prefix / unused, ignore_errors=True)
    shutil.copy(operator_sdk.runtime(), prefix / "bin")
    (root / "tini").symlink_to(f"{_PREFIX}/bin/tini")
    (context / "Containerfile").write_text(_CONTAINERFILE)
    _buildah(context, f"dir:{folder / 'image'}")
    shutil.rmtree(context)


def _buildah(context: Path, target: str, *arguments: str) -> None:
    """Build an image with buildah, in storage of its own. That needs no container engine, and no overlay mounts."""
    with tempfile.TemporaryDirectory(dir=cache.ROOT) as storage:
        buildah = ["buildah", f"--root={storage}/root", f"--runroot={storage}/run", "--storage-driver=vfs"]
        settings = ["--isolation=chroot", "--disable-compression", *_package_access(Path(storage))]
        call(*buildah, "build", *settings, *arguments, f"--tag={target}", context)


def _package_access(folder: Path) -> list[str]:
    """Return the arguments that lend the build this machine's index and trusted certificates.

    They are mounts, which leave no trace in the image.
    """
    settings = {"index-url": os.environ.get("PIP_INDEX_URL")}
    mounts = []
    if bundle := os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile:
        settings["cert"] = "/etc/pip-ca.crt"
        mounts.append(f"--volume={bundle}:/etc/pip-ca.crt:ro")
    lines = (f"{key} = {value}\n" for key, value in settings.items() if value)
    (folder / "pip.conf").write_text("".join(["[global]\n", *lines]))
    return [*mounts, f"--volume={folder / 'pip.conf'}:/etc/pip.conf:ro"]


if __name__ == "__main__":
    try:
        build(Path(sys.argv[1]).absolute())
    except LabError as error:
        sys.exit(f"lab: {error}")
