"""The collection's own files: the code of `runtime/`, and a digest that tells one version from another.

A module that is sent to another host takes only the Python that it imports. So the action plugin reads the files on
the controller, and the module receives them with its options.
"""

from __future__ import annotations

import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ._data import digest
from ._errors import InputError


@dataclass(frozen=True, repr=False, eq=False)
class Shipped:
    digest: str
    """Of all the code that a rendering can depend on. It is the same however the collection was installed."""
    runtime: dict[str, str]
    """The text of each file of `runtime/`, by its path in that folder."""


_received: list[Shipped] = []
_reading = threading.Lock()
"""A fleet's threads all ask at once, and would each read the files."""


def shipped() -> Shipped:
    """Return the files of the collection that is running."""
    with _reading:
        return _received[-1] if _received else _installed()


def receive(files: Shipped) -> None:
    """Use the files that the controller has sent, as this host has none."""
    _received.append(files)


def read_collection(root: Path) -> Shipped:
    """Read the files of the collection in that folder."""
    if not (runtime := _python_files(root / "runtime")):
        raise InputError(f"the collection in {root} lacks its folder runtime; install it again, with that folder")
    return Shipped(digest([_python_files(root / "plugins" / "module_utils"), runtime]), runtime)


@cache
def _installed() -> Shipped:
    return read_collection(Path(__file__).resolve().parents[2])


def _python_files(folder: Path) -> dict[str, str]:
    paths = sorted(folder.rglob("[!.]*.py"))
    return {path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8") for path in paths}
