"""What our programs know of Feast's registries and online stores, beyond Feast's own classes."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from feast_runtime import PATHS


class ProgramError(Exception):
    """A reason to stop, in words for the user."""


def module_digests() -> dict[str, str]:
    """Return a digest of each Python file of the repository, which is the working directory, and of its `paths`."""
    files: set[Path] = set()
    for top in filter(None, [".", *os.getenv(PATHS, "").split(os.pathsep)]):
        for folder, inner, names in os.walk(Path(top).resolve()):
            # A folder of an image may have Python's own packages below it.
            inner[:] = [it for it in inner if it[0] != "." and it != "site-packages"]
            files.update(Path(folder, it) for it in names if it.endswith(".py") and it[0] != ".")
    return {os.path.relpath(it): hashlib.sha256(it.read_bytes()).hexdigest()[:12] for it in files if it.is_file()}
