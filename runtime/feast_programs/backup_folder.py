"""A backup, the JSON file that holds it, and the folder of a store's backups, on a claim or in S3.

Users keep these files, so every format must open in later versions. A file in the folder is whole or absent.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
import time
from dataclasses import dataclass, field
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from feast_stores import ProgramError, project_copy
from feast_stores.project_copy import Extras, ProjectCopy

from . import failing_as
from .registry_file import read_settings

KIND, FORMAT = "FeastRegistryBackup", 1
LARGEST = 256 << 20
"""Bytes."""

BACKUP, LATEST = "backup", "latest"

MOMENT = "%Y-%m-%dT%H:%M:%SZ"
_TIME, _ENDING = "%Y%m%dT%H%M%S.%f", ".json"
_FILE = re.compile(r"((\d{8}T\d{6}\.\d{3})Z(?:-(before-release|before-restore))?)\.json")

_ABANDONED = 24 * 3600
"""Seconds after which no Job can still be writing a partial file."""


@dataclass(frozen=True)
class Backup:
    project: str
    registry: ProjectCopy
    extras: Extras
    feast_version: str = field(default_factory=lambda: version("feast"))
    created: datetime = field(default_factory=lambda: datetime.now(timezone.utc))

    @classmethod
    def parse(cls, content: bytes, title: str) -> Backup:
        """Read a backup's file, and fail unless it is whole. `title` names it in messages."""
        try:
            fields = json.loads(content)
            if fields["kind"] == KIND and fields["format"] > FORMAT:
                raise ProgramError(f"{title} was written by a newer version of the collection; upgrade this one")
            is_whole = fields["kind"] == KIND and fields.pop("sha256") == _checksum(fields)
        except (ValueError, LookupError, TypeError):
            is_whole = False
        if not is_whole:
            raise ProgramError(f"{title} is damaged, as it does not match its checksum; restore another backup")
        registry = project_copy.new().FromString(base64.b64decode(fields["registry"]))
        extras, created = Extras(fields["metadata"], fields["userMetadata"]), datetime.fromisoformat(fields["created"])
        return cls(fields["project"], registry, extras, fields["feastVersion"], created)

    def name(self, kind: str) -> str:
        """Return a name that sorts by time. `kind` is `backup`, `before-release` or `before-restore`."""
        return f"{self.created.strftime(_TIME)[:-3]}Z" + ("" if kind == BACKUP else f"-{kind}")

    def text(self) -> str:
        fields = {
            "kind": KIND,
            "format": FORMAT,
            "project": self.project,
            "feastVersion": self.feast_version,
            "created": self.created.isoformat(timespec="milliseconds"),
            "metadata": self.extras.metadata,
            "userMetadata": self.extras.user_metadata,
            "registry": base64.b64encode(self.registry.SerializeToString(deterministic=True)).decode(),
        }
        text = json.dumps(fields | {"sha256": _checksum(fields)}, indent=1) + "\n"
        _check_size(len(text), "the backup")
        return text

    def check_fits(self, project: str, title: str) -> None:
        """Fail unless this Feast can restore it as that project."""
        if self.project != project:
            raise ProgramError(
                f'{title} is of the project "{self.project}", and this store has "{project}"; restore one of its own'
            )
        if _numbers(self.feast_version) > _numbers(ours := version("feast")):
            raise ProgramError(
                f"{title} is from Feast {self.feast_version}, and this store's image has {ours}, which would drop "
                "what it does not know; deploy the store with the newer image first"
            )


def _check_size(size: int, title: str) -> None:
    if size > LARGEST:
        raise ProgramError(f"{title} is over {LARGEST >> 20} MiB, which is the limit; use the database's own tools")


def _checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _numbers(text: str) -> list[int]:
    return [int(part) for part in re.findall("[0-9]+", text)[:3]]


class BackupFolder:
    """Each store has a folder of its own, and no file in it is touched unless it has the name of a backup."""

    def __init__(self, root: str, store: str, project: str, keep: int, upload: dict[str, str] | None = None) -> None:
        """`upload` are further arguments for S3, such as a KMS key."""
        self._place = _Bucket(root, upload, store, project) if "://" in root else _Disk(root, store, project)
        self._keep = keep

    def entries(self) -> list[dict[str, Any]]:
        """Describe each backup, the newest first."""
        found = []
        for name, size in sorted(self._place.sizes().items(), reverse=True):
            if file := _FILE.fullmatch(name):
                created = datetime.strptime(file[2], _TIME).strftime(MOMENT)
                found.append({"name": file[1], "kind": file[3] or BACKUP, "created": created, "size": size})
        return found

    def find(self, wanted: str) -> tuple[str, Backup]:
        """Return the backup of that name, or for `latest` the newest that is no copy from before a change."""
        for entry in self.entries():
            if (name := entry["name"]) == wanted.removesuffix(_ENDING) or (wanted, entry["kind"]) == (LATEST, BACKUP):
                _check_size(entry["size"], f"the backup {name}")
                return name, Backup.parse(self._place.read(name + _ENDING), f"the backup {name}")
        which = "no backup yet" if wanted == LATEST else f'no backup "{wanted}"'
        raise ProgramError(f"backup: the store has {which}; list its backups, or give a file as src")

    def add(self, backup: Backup, kind: str, *, spare: str = "", prunes: bool = True) -> str:
        """Store a backup, and return its name. Older ones of its kind go only once it has been read back."""
        name, content = backup.name(kind), backup.text().encode()
        self._place.write(name + _ENDING, content)
        if self._place.read(name + _ENDING) != content:
            self._place.remove(name + _ENDING)
            raise ProgramError("the backup did not read back as it was written; check the storage")
        others = [it["name"] for it in self.entries() if it["kind"] == kind and it["name"] != name]
        with failing_as(f"the backup {name} is saved, but an old one cannot be removed; allow that, or raise keep"):
            for old in set(others[self._keep - 1 :]) - {spare} if prunes else ():
                self._place.remove(old + _ENDING)
        return name


class _Disk:
    def __init__(self, root: str, *parts: str) -> None:
        self._path = Path(root, *parts)

    def sizes(self) -> dict[str, int]:
        found = self._path.iterdir() if self._path.exists() else ()
        return {it.name: it.stat().st_size for it in found if not it.name.startswith(".") and it.is_file()}

    def read(self, name: str) -> bytes:
        return (self._path / name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        self._path.mkdir(parents=True, exist_ok=True)
        for left in self._path.glob(".*.partial"):
            if time.time() - left.stat().st_mtime > _ABANDONED:
                left.unlink(missing_ok=True)
        partial = self._path / f".{name}.partial"
        try:
            with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640), "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._path / name)
        finally:
            partial.unlink(missing_ok=True)
        # The new name must be on the disk before an older backup is removed.
        folder = os.open(self._path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def remove(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)


class _Bucket:
    """It finds its credentials and its endpoint as Feast does, and in the registry's bucket uploads as Feast does."""

    def __init__(self, url: str, upload: dict[str, str] | None, *parts: str) -> None:
        try:
            import boto3
        except ImportError:
            raise ProgramError("spec.extensions.backup.url needs boto3; use an image that has feast[aws]") from None
        address = urlsplit(url)
        self._bucket = boto3.resource("s3", endpoint_url=os.getenv("FEAST_S3_ENDPOINT_URL")).Bucket(address.netloc)
        registry = read_settings()["registry"]
        is_registrys = str(registry.get("path")).startswith(f"s3://{address.netloc}/")
        self._upload = (registry.get("s3_additional_kwargs") if upload is None and is_registrys else upload) or {}
        self._prefix = "".join(f"{part}/" for part in (address.path.strip("/"), *parts) if part)

    def sizes(self) -> dict[str, int]:
        found = self._bucket.objects.filter(Prefix=self._prefix, Delimiter="/")
        return {it.key.removeprefix(self._prefix): it.size for it in found}

    def read(self, name: str) -> bytes:
        return bytes(self._bucket.Object(self._prefix + name).get()["Body"].read())

    def write(self, name: str, content: bytes) -> None:
        self._bucket.put_object(Key=self._prefix + name, Body=content, **self._upload)

    def remove(self, name: str) -> None:
        self._bucket.Object(self._prefix + name).delete()
