"""The images that every node starts with.

Packing and unpacking their gigabyte would take longer than all the rest of a start. So the archive that containerd
imports has only a marker file in each layer, and the cached folder is then mounted over the unpacked marker.
"""

from __future__ import annotations

import hashlib
import io
import json
import platform
import tarfile
from collections.abc import Mapping
from pathlib import Path

from lab import cache
from lab.node import layers, type_checks
from lab.processes import call

PAUSE = "docker.io/lab/pause:1"
FEAST = "quay.io/feastdev/feature-server:0.69.0"
PREVIOUS_FEAST = "quay.io/feastdev/feature-server:0.66.0"
KUBECTL = "quay.io/openshift/origin-cli:4.17"
SERVICES = "docker.io/lab/services:1"

_QUICK = {"type-checks": type_checks.layer} if type_checks.is_wanted() else {}
_LAYERS = {
    "base": layers.base,
    "feast": layers.feast,
    "previous": layers.previous_feast,
    "services": layers.services,
    **_QUICK,
}
_IMAGES = {
    (FEAST, KUBECTL, PAUSE): ("base", "feast", *_QUICK),
    (PREVIOUS_FEAST,): ("base", "feast", "previous"),
    (SERVICES,): ("base", "services"),
}
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_CONFIG = {
    "User": str(layers.USER),
    # Wheels expect the system to have libstdc++.
    "Env": [f"PATH={layers.PATH}", "HOME=/tmp", "LD_LIBRARY_PATH=/opt/feast/lib"],
    "WorkingDir": "/tmp",
    "Cmd": ["sleep", "infinity"],
}


def write_archive(path: Path) -> None:
    """Write the images in the format of `docker save`, with markers for layers."""
    files = {f"{layer}.tar": _tar({_marker(layer): b""}) for layer in _LAYERS}
    manifest = []
    for names, stack in _IMAGES.items():
        parts = [f"{layer}.tar" for layer in stack]
        digests = [f"sha256:{hashlib.sha256(files[part]).hexdigest()}" for part in parts]
        files[f"{stack[-1]}.json"] = _config(digests)
        manifest.append({"Config": f"{stack[-1]}.json", "Layers": parts, "RepoTags": names})
    path.write_bytes(_tar({**files, "manifest.json": json.dumps(manifest).encode()}))


def services_archive() -> Path:
    """Return an archive of the SERVICES image with its real contents, for a cluster that is not ours to mount in."""
    roots = (layers.base(), layers.services())

    def build(folder: Path) -> None:
        layer = folder / "layer.tar"
        with tarfile.open(layer, "w") as contents:
            for root in roots:
                contents.add(root, ".")
        with layer.open("rb") as file:
            (folder / "config.json").write_bytes(_config([f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"]))
        manifest = [{"Config": "config.json", "Layers": [layer.name], "RepoTags": [SERVICES]}]
        (folder / "manifest.json").write_text(json.dumps(manifest))
        with tarfile.open(folder / "image.tar", "w") as archive:
            for name in ("manifest.json", "config.json", layer.name):
                archive.add(folder / name, name)
        layer.unlink()

    return cache.folder("services-image", map(str, roots), build) / "image.tar"


def mount_layers(snapshots: Path) -> None:
    """Put each layer's contents in place of its marker, in the folder where containerd has unpacked the archive."""
    for layer, contents in _LAYERS.items():
        (marker,) = snapshots.glob(f"*/fs/{_marker(layer)}")
        call("mount", "--bind", "--read-only", contents(), marker.parent)


def _config(digests: list[str]) -> bytes:
    rootfs = {"type": "layers", "diff_ids": digests}
    config = {"architecture": _ARCHITECTURES[platform.machine()], "os": "linux", "config": _CONFIG, "rootfs": rootfs}
    return json.dumps(config).encode()


def _marker(layer: str) -> str:
    return f"lab-layer-{layer}"


def _tar(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
