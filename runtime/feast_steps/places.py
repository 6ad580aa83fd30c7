"""The two places for a store's backups: a folder on a claim, and a prefix in S3. A file there is whole or absent."""

from __future__ import annotations

import os
import time
from pathlib import Path
from urllib.parse import urlsplit

from .report import StepError

_ABANDONED = 24 * 3600
"""Seconds after which no Job can still be writing a partial file."""


class Folder:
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


class Bucket:
    """It finds its credentials and its endpoint as Feast does for a registry in S3."""

    def __init__(self, url: str, *parts: str) -> None:
        try:
            import boto3
        except ImportError:
            raise StepError("spec.extensions.backup.url needs boto3; use an image that has feast[aws]") from None
        address = urlsplit(url)
        self._bucket = boto3.resource("s3", endpoint_url=os.getenv("FEAST_S3_ENDPOINT_URL")).Bucket(address.netloc)
        self._prefix = "".join(f"{part}/" for part in (address.path.strip("/"), *parts) if part)

    def sizes(self) -> dict[str, int]:
        found = self._bucket.objects.filter(Prefix=self._prefix, Delimiter="/")
        return {it.key.removeprefix(self._prefix): it.size for it in found}

    def read(self, name: str) -> bytes:
        return bytes(self._bucket.Object(self._prefix + name).get()["Body"].read())

    def write(self, name: str, content: bytes) -> None:
        self._bucket.put_object(Key=self._prefix + name, Body=content)

    def remove(self, name: str) -> None:
        self._bucket.Object(self._prefix + name).delete()
