"""Say what the installer of `extensions.python` has done, or has not been asked to do."""

from __future__ import annotations

import json
import os
from pathlib import Path

from . import PACKAGES


def installed() -> tuple[str, list[str]]:
    """Return the lock that this pod has installed, and a note if that differs from the one that it was given."""
    if not (folder := os.getenv(PACKAGES)):
        return "", unused_requirements()
    found = json.loads(Path(folder, "lock.json").read_text())
    return found["lock"], [f"these packages change: {', '.join(found['changes'])}"] * bool(found["changes"])


def unused_requirements() -> list[str]:
    """Return a note if the git checkout has a `requirements.txt` beside the features or above them, which is unused."""
    here = Path.cwd()
    folders = [here, *here.parents]
    top = next((index for index, it in enumerate(folders) if (it / ".git").is_dir()), -1)
    files = [it / "requirements.txt" for it in folders[: top + 1] if (it / "requirements.txt").is_file()]
    if os.getenv(PACKAGES) or not files:
        return []
    path = os.path.relpath(files[0])
    return [f"the repository's {path} is not used; to install it, set spec.extensions.python.requirements: {path}"]
