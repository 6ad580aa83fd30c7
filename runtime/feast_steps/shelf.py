"""One store's backups: their names, and how many of them are kept."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from .backup_file import Backup, check_size
from .places import Bucket, Folder
from .report import StepError, failing_as

BACKUP, LATEST = "backup", "latest"

_TIME, _ENDING = "%Y%m%dT%H%M%S.%f", ".json"
_FILE = re.compile(r"((\d{8}T\d{6}\.\d{3})Z(?:-(before-release|before-restore))?)\.json")


def name_for(backup: Backup, kind: str) -> str:
    """Return a name that sorts by time. `kind` is `backup`, `before-release` or `before-restore`."""
    return f"{backup.created.strftime(_TIME)[:-3]}Z" + ("" if kind == BACKUP else f"-{kind}")


class Shelf:
    """Each store has a folder of its own, and no file in it is touched unless it has the name of a backup."""

    def __init__(self, root: str, store: str, project: str, keep: int) -> None:
        self._place = (Bucket if "://" in root else Folder)(root, store, project)
        self._keep = keep

    def entries(self) -> list[dict[str, Any]]:
        """Describe each backup, the newest first."""
        files = ((_FILE.fullmatch(name), size) for name, size in sorted(self._place.sizes().items(), reverse=True))
        return [
            {
                "name": file[1],
                "kind": file[3] or BACKUP,
                "created": datetime.strptime(file[2], _TIME).strftime("%Y-%m-%dT%H:%M:%SZ"),
                "size": size,
            }
            for file, size in files
            if file
        ]

    def find(self, wanted: str) -> tuple[str, Backup]:
        """Return the backup of that name, or for `latest` the newest that is no copy from before a change."""
        for entry in self.entries():
            if entry["name"] == wanted.removesuffix(_ENDING) or (wanted, entry["kind"]) == (LATEST, BACKUP):
                name = entry["name"]
                check_size(entry["size"], f"the backup {name}")
                return name, Backup.parse(self._place.read(name + _ENDING), f"the backup {name}")
        which = "no backup yet" if wanted == LATEST else f'no backup "{wanted}"'
        raise StepError(f"backup: the store has {which}; list its backups, or give a file as src")

    def add(self, backup: Backup, kind: str, *, spare: str = "", prunes: bool = True) -> str:
        """Store a backup, and return its name. Older ones of its kind go only once it has been read back."""
        name, content = name_for(backup, kind), backup.text().encode()
        self._place.write(name + _ENDING, content)
        if self._place.read(name + _ENDING) != content:
            self._place.remove(name + _ENDING)
            raise StepError("the backup did not read back as it was written; check the storage")
        others = [it["name"] for it in self.entries() if it["kind"] == kind and it["name"] != name]
        with failing_as(f"the backup {name} is saved, but an old one cannot be removed; allow that, or raise keep"):
            for old in set(others[self._keep - 1 :]) - {spare} if prunes else ():
                self._place.remove(old + _ENDING)
        return name
