"""What our programs know of Feast's registries and online stores, beyond Feast's own classes."""

from __future__ import annotations

import hashlib
from pathlib import Path


class ProgramError(Exception):
    """A reason to stop, in words for the user."""


def module_digests() -> dict[str, str]:
    """Return a digest of each Python file of the repository, which is the working directory."""
    files = (it for it in Path().rglob("*.py") if it.is_file() and not any(part[0] == "." for part in it.parts))
    return {str(it): hashlib.sha256(it.read_bytes()).hexdigest()[:12] for it in files}
