"""A store's registry as a backup reads it and a restore writes it, wherever it lives.

A database or a bucket is reached directly. Of a local file there is a copy to work on, which then takes its place.
"""

from __future__ import annotations

import hashlib
import io
import tempfile
import time
from pathlib import Path
from typing import Any

from feast import RepoConfig
from google.protobuf.message import DecodeError

from . import snapshot
from .registries import open_registry
from .registry_file import RegistryFile, read_settings
from .report import StepError
from .snapshot import Extras, Snapshot

_DIGEST_BYTES = 32


class LiveRegistry:
    def __init__(self, fetched: bytes | None) -> None:
        """`fetched` is what `registry_file.py fetch` has printed in the serving pod, if only that has the file."""
        settings = read_settings()
        self.project: str = settings["project"]
        registry = settings["registry"]
        self.is_sql = registry.get("registry_type") == "sql"
        self.kept_as = ""
        """If the file is damaged, the ending under which it is kept when it is replaced."""
        self._file, self._is_remote = RegistryFile.of(registry), fetched is not None
        if self._file:
            self._copy = Path(tempfile.mkdtemp(), "registry")
            self._take_copy(self._file, fetched)
            registry = {**registry, "path": f"sqlite:///{self._copy}" if self.is_sql else str(self._copy)}
        # The other stores are left out, as their classes may be the repository's own.
        config = RepoConfig(
            project=self.project, provider="local", registry=registry, entity_key_serialization_version=3
        )
        self._registry = open_registry(config)

    def read(self) -> tuple[Snapshot, Extras]:
        return self._registry.read_all()

    def other_projects(self) -> list[str]:
        return self._registry.other_projects()

    def check_writable(self) -> None:
        """Fail if a write would touch another project."""
        if not self.is_sql:
            self._registry.read()

    def write(self, wanted: Snapshot, extras: Extras) -> tuple[dict[str, Any], bytes] | None:
        """Replace the project. If the file is in the serving pod, return what `registry_file.py put` needs there."""
        self._registry.write(wanted, extras)
        if not self._file:
            return None
        content = self._copy.read_bytes()
        digest = hashlib.sha256(content).hexdigest()
        arguments: dict[str, Any] = {
            "size": len(content),
            "digest": digest,
            "replaces": self._replaces,
            "keep_as": self.kept_as,
        }
        if self._is_remote:
            return arguments, content
        self._file.put(io.BytesIO(content), **arguments)
        return None

    def _take_copy(self, file: RegistryFile, fetched: bytes | None) -> None:
        if fetched is None:
            digest = file.fetch(buffer := io.BytesIO())
            content = buffer.getvalue()
        else:
            content, digest = fetched[:-_DIGEST_BYTES], fetched[-_DIGEST_BYTES:]
        if hashlib.sha256(content).digest() != digest:
            raise StepError("the registry's file did not arrive whole from the serving pod; run again")
        self._replaces = digest.hex()
        if content and not (file.is_sqlite or _is_registry(content)):
            self.kept_as = time.strftime("damaged-%Y%m%dT%H%M%SZ", time.gmtime())
        elif content:
            self._copy.write_bytes(content)


def _is_registry(content: bytes) -> bool:
    try:
        return bool(snapshot.new().FromString(content).version_id)
    except DecodeError:
        return False
