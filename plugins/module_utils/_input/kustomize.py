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
# Its errors quote literals, patches and whole files. So only these parts of one are shown.
_SAFE_CAUSE = re.compile(
    r"lstat \S+: no such file or directory|open \S+: (no such file or directory|permission denied)|cycle detected"
    r"|security; file '\S+' is not in or below '\S+'|no matches for Id \S+|already registered id: \S+"
    r"|must specify --enable-helm|kustomization.yaml is empty"
)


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
        if cause := _SAFE_CAUSE.search(done.stderr.decode(errors="replace")):
            raise InputError(f"src: {shown} failed ({cause[0]}); correct that, or run it yourself to see more")
        raise InputError(f"src: {shown} failed; run it yourself to see why, as its message may hold a secret")
    return done.stdout
