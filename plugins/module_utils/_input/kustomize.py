"""Builds a kustomize folder, with the program that its author would use."""

from __future__ import annotations

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from .._errors import InputError

FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
NAME_THE_FOLDER = "it is kustomize's file; name its folder as src to have that built"

_SECONDS = 300
_SHOWN = 1000
# Its errors quote a `secretGenerator`'s literals, and whole objects.
_MAY_QUOTE_SECRET = re.compile("secret|literal|stringData|env file", re.IGNORECASE)


def is_kustomized(folder: Path) -> bool:
    return any((folder / name).is_file() for name in FILE_NAMES)


def build(folder: Path, name: str) -> bytes:
    """Return the manifests that the folder gives. `name` is the folder as the user wrote it."""
    if not (
        command := next((it for it in (["kustomize", "build"], ["kubectl", "kustomize"]) if shutil.which(it[0])), None)
    ):
        raise InputError(
            f"src: {name} is a kustomize folder, and the controller's PATH has neither kustomize nor kubectl to build "
            "it; install one (https://kubernetes.io/docs/tasks/tools/), or build it elsewhere and give that file"
        )
    shown = f"`{shlex.join([*command, name])}`"
    try:
        done = subprocess.run(
            [*command, folder.absolute()], stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"src: {shown} did not end in {_SECONDS} s; check the remote bases that it fetches") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        cause = " ".join(line for line in lines if not line.startswith("# Warning"))
        if _MAY_QUOTE_SECRET.search(cause) or re.search("://[^/@ ]+@", cause):
            raise InputError(f"src: {shown} failed; run it yourself to see why, as its message may hold a secret")
        raise InputError(f"src: {shown} failed; correct what it reports: {cause[:_SHOWN]}")
    return done.stdout
