"""Copy a registry that is a local file, and put another in its place.

This also runs by itself inside a serving container. So it does not import Feast, and never holds the file in memory.

    fetch              prints a line with the notes beside the file, the file, and its SHA-256 digest as 32 bytes
    put                reads a line of JSON with the arguments of `put`, and then the file
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import IO, Any

import yaml

LARGEST = 192 << 20
"""Bytes. In base64 that is the size of the largest backup."""

NOTES = "fills"
"""The name under which the notes on the online store's rows are kept beside a registry."""

_CHUNK = 1 << 18
_READS, _PAUSE = 200, 0.02


class FileError(Exception):
    """A reason to stop, in words for the user."""


def read_settings() -> dict[str, Any]:
    """Return `feature_store.yaml`, with its registry as a mapping."""
    settings: dict[str, Any] = yaml.safe_load(os.path.expandvars(Path("feature_store.yaml").read_text()))
    registry = settings["registry"]
    return settings | {"registry": registry if isinstance(registry, dict) else {"path": registry}}


class RegistryFile:
    def __init__(self, path: Path, *, is_sqlite: bool) -> None:
        self.path, self.is_sqlite = path.resolve(), is_sqlite
        self._notes = Path(f"{path}.{NOTES}")

    @classmethod
    def of(cls, registry: dict[str, Any]) -> RegistryFile | None:
        """Return the file that those settings name, or None if the registry is somewhere else."""
        path, kind = str(registry.get("path", "")).strip(), registry.get("registry_type", "file")
        if kind == "sql" and path.startswith("sqlite"):
            return cls(Path(path.partition(":///")[2].partition("?")[0]), is_sqlite=True)
        return cls(Path(path), is_sqlite=False) if kind == "file" and "://" not in path else None

    def notes(self) -> str:
        """Return the file of the notes in base64, if there is one. SQLite has them within the registry."""
        return base64.b64encode(self._notes.read_bytes()).decode() if self._notes.exists() else ""

    def put_notes(self, notes: str) -> None:
        (partial := self._notes.with_name(f".{self._notes.name}.partial")).write_bytes(base64.b64decode(notes))
        partial.replace(self._notes)

    def send(self, target: IO[bytes]) -> None:
        """Write what the command `fetch` prints."""
        target.write(f"{self.notes()}\n".encode())
        target.write(self.fetch(target))

    def fetch(self, target: IO[bytes] | None) -> bytes:
        """Write a whole copy to `target`, and return its digest. A file that is not there gives an empty one."""
        with tempfile.NamedTemporaryFile() as copy:
            if self.path.exists():
                if self.path.stat().st_size > LARGEST:
                    raise FileError(f"the registry's file is over {LARGEST >> 20} MiB, which is the limit")
                if self.is_sqlite:
                    _copy_database(f"{self.path.as_uri()}?mode=ro", Path(copy.name))
                else:
                    self._copy_at_rest(copy)
            copy.seek(0)
            return _pour(copy, target)

    def put(self, source: IO[bytes], size: int, digest: str, replaces: str, keep_as: str, notes: str) -> None:
        """Replace the file in one step, unless it no longer has the digest `replaces`. `keep_as` keeps the old one."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_name(f".{self.path.name}.partial")
        try:
            with partial.open("wb") as file:
                if _pour(source, file, size).hex() != digest:
                    raise FileError("the new registry did not arrive whole; run again")
                file.flush()
                os.fsync(file.fileno())
            if self.fetch(None).hex() != replaces:
                raise FileError("something else has just written to the registry; run again when it has ended")
            if notes:
                self.put_notes(notes)
            if keep_as:
                shutil.copy(self.path, self.path.with_name(f"{self.path.name}.{keep_as}"))
            if self.is_sqlite:  # The servers' open connections would not notice another file.
                _copy_database(partial.as_uri(), self.path)
                return
            if self.path.exists():
                shutil.copymode(self.path, partial)
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)

    def _copy_at_rest(self, copy: IO[bytes]) -> None:
        """Feast empties the file before it writes it. So a copy counts only if the file is the same a moment later."""
        for _attempt in range(_READS):
            with self.path.open("rb") as file:
                copy.seek(0)
                digest = _pour(file, copy)
            if (size := copy.truncate()) and self._is_unchanged(digest):
                return
            time.sleep(_PAUSE)
        if size or self.path.stat().st_size:
            raise FileError("the registry's file is being rewritten without a pause; run again when that has ended")

    def _is_unchanged(self, digest: bytes) -> bool:
        time.sleep(_PAUSE)
        with self.path.open("rb") as file:
            return _pour(file, None) == digest


def _pour(source: IO[bytes], target: IO[bytes] | None, most: int = LARGEST) -> bytes:
    """Copy up to so many bytes, and return their digest."""
    digest = hashlib.sha256()
    while chunk := source.read(min(most, _CHUNK)):
        digest.update(chunk)
        if target:
            target.write(chunk)
        most -= len(chunk)
    return digest.digest()


def _copy_database(uri: str, target: Path) -> None:
    with closing(sqlite3.connect(uri, uri=True, timeout=30)) as old, closing(sqlite3.connect(target, 30)) as new:
        old.backup(new)


def main(command: str) -> None:
    if not (file := RegistryFile.of(read_settings()["registry"])):
        raise FileError("the pod's feature_store.yaml names no local file as its registry; wait for the rollout to end")
    if command == "fetch":
        file.send(sys.stdout.buffer)
    else:
        file.put(sys.stdin.buffer, **json.loads(sys.stdin.buffer.readline()))


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except (FileError, OSError, sqlite3.Error) as error:
        sys.exit(str(error))
