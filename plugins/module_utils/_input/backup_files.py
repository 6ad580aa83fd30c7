"""Backups as files on this host. `runtime/feast_programs/backup_folder.py` makes them, and checks them in full."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._errors import InputError
from .files import expanded

LARGEST = 256 << 20
"""Bytes."""

_KIND = "FeastRegistryBackup"
_MANIFEST = re.compile(r"""\bkind["']?\s*:\s*["']?FeatureStore\b""")


def read_backup(path: Path) -> str:
    """Return a backup's text, and fail if the file is something else. No message quotes it."""
    with _failing_as(f"src: {path} cannot be read"):
        if not path.is_file() and path.exists():
            raise InputError(
                f"src: {path} is no file, and so not a backup; if it has manifests, set backup or another src"
            )
        if path.stat().st_size > LARGEST:
            raise InputError(f"src: {path} is over {LARGEST >> 20} MiB, which is the limit; give a backup's file")
        content = path.read_bytes()
    try:
        if (fields := json.loads(content))["kind"] == _KIND:
            return json.dumps(fields)
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    text, remedy = content.decode(errors="replace"), "give a file that feastops.k8s.backup has written, or set backup"
    if _KIND in text or not text.strip():
        raise InputError(f"src: {path} is damaged, as it is empty or not whole; restore another backup")
    if text.startswith("$ANSIBLE_VAULT"):
        raise InputError(f"src: {path} is encrypted; decrypt a copy of it with ansible-vault, and give that")
    what = "a FeatureStore manifest, and not a backup" if _MANIFEST.search(text) else "not a backup"
    raise InputError(f"src: {path} is {what}; {remedy}")


def absolute(path: str) -> Path:
    return Path(expanded(path)).absolute()


def destination(dest: str, name: str) -> Path:
    """Return the file for a backup: `dest`, or one of that name if `dest` is a folder. Only a backup is overwritten."""
    path = absolute(dest)
    with _failing_as(f"dest: {path} cannot be written"):
        if dest.endswith("/") or path.is_dir():
            return path / name
        if path.exists() and not (path.is_file() and (not path.stat().st_size or _starts_as_backup(path))):
            raise InputError(f"dest: {path} exists, and is no backup; choose another name, or remove it")
    return path


def write_backup(path: Path, text: str, option: str) -> None:
    """Write the file whole or not at all, with mode 600. `option` is the one that has led to its path."""
    with _failing_as(f"{option}: {path} cannot be written"):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, partial = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
        try:
            with os.fdopen(handle, "w") as file:
                file.write(text)
                file.flush()
                os.fsync(handle)
            Path(partial).replace(path)
        finally:
            Path(partial).unlink(missing_ok=True)


def _starts_as_backup(path: Path) -> bool:
    with path.open("rb") as file:
        return f'"{_KIND}"'.encode() in file.read(100)


@contextmanager
def _failing_as(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{what} ({error.strerror}); check the path, its permissions and the disk") from None
