"""Our own files, for a process elsewhere that lacks them."""

from __future__ import annotations

from importlib.resources import files


def of(*packages: str) -> dict[str, str]:
    """Return the text of each file of those packages, by its path."""
    found = ((name, it) for name in packages for it in files(name).iterdir() if it.name.endswith(".py"))
    return {f"{name}/{it.name}": it.read_text(encoding="utf-8") for name, it in found}
