"""A backup, and the JSON file that holds it. Users keep these files, so every format must open in later releases."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from dataclasses import dataclass
from datetime import datetime, timezone
from importlib.metadata import version
from typing import Any

from . import snapshot
from .report import StepError
from .snapshot import Extras, Snapshot

KIND, FORMAT = "FeastRegistryBackup", 1
LARGEST = 256 << 20
"""Bytes."""


@dataclass(frozen=True)
class Backup:
    project: str
    feast_version: str
    created: datetime
    registry: Snapshot
    extras: Extras

    @classmethod
    def of(cls, project: str, registry: Snapshot, extras: Extras) -> Backup:
        """Make a backup of what was read just now."""
        return cls(project, version("feast"), datetime.now(timezone.utc), registry, extras)

    @classmethod
    def parse(cls, content: bytes, title: str) -> Backup:
        """Read a backup's file, and fail unless it is whole. `title` names it in messages."""
        try:
            fields = json.loads(content)
            if fields["kind"] == KIND and fields["format"] > FORMAT:
                raise StepError(f"{title} was written by a newer release of the collection; upgrade this one")
            is_whole = fields["kind"] == KIND and fields.pop("sha256") == _checksum(fields)
        except (ValueError, LookupError, TypeError):
            is_whole = False
        if not is_whole:
            raise StepError(f"{title} is damaged, as it does not match its checksum; restore another backup")
        return cls(
            fields["project"],
            fields["feastVersion"],
            datetime.fromisoformat(fields["created"]),
            snapshot.new().FromString(base64.b64decode(fields["registry"])),
            Extras(fields["metadata"], fields["userMetadata"]),
        )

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
        check_size(len(text), "the backup")
        return text

    def check_fits(self, project: str, title: str) -> None:
        """Fail unless this Feast can restore it as that project."""
        if self.project != project:
            raise StepError(
                f'{title} is of the project "{self.project}", and this store has "{project}"; restore one of its own'
            )
        if _numbers(self.feast_version) > _numbers(ours := version("feast")):
            raise StepError(
                f"{title} is from Feast {self.feast_version}, and this store's image has {ours}, which would drop "
                "what it does not know; deploy the store with the newer image first"
            )


def check_size(size: int, title: str) -> None:
    if size > LARGEST:
        raise StepError(f"{title} is over {LARGEST >> 20} MiB, which is the limit; use the database's own tools")


def _checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _numbers(release: str) -> list[int]:
    return [int(part) for part in re.findall("[0-9]+", release)[:3]]
