"""The requests that a backup's Job answers. Each is a method, and its arguments and its answer are plain data."""

from __future__ import annotations

import base64
from typing import Any

from . import restoring, snapshot
from .backup_file import Backup
from .live_registry import LiveRegistry
from .registry_file import read_settings
from .report import StepError, failing_as
from .shelf import BACKUP, Shelf, name_for

Answer = dict[str, Any]

_BEFORE = "before-restore"
_SHELF = "spec.extensions.backup"
_MOST_NAMED = 10


class Backups:
    def __init__(self, shelf: dict[str, Any] | None) -> None:
        """`shelf` says where the store keeps its backups, if it does."""
        self._shelf = Shelf(project=read_settings()["project"], **shelf) if shelf else None

    def wait(self) -> Answer:
        """Do nothing. This keeps the Job from ending while the run is waiting for something else."""
        return {}

    def listing(self) -> Answer:
        with failing_as(f"{_SHELF} cannot be read"):
            return {"backups": self._shelf.entries() if self._shelf else []}

    def take(self, to_shelf: bool, fetched: str | None = None) -> Answer:
        """Back the registry up: to the store's shelf, or else into the answer."""
        with failing_as("the registry cannot be read"):
            registry = _open(fetched)
            backup = Backup.of(registry.project, *registry.read())
        if registry.kept_as:
            raise StepError("the registry's file is damaged, so there is nothing to back up; restore a backup")
        if snapshot.is_empty(backup.registry):
            raise StepError(
                f'the registry holds nothing of the project "{registry.project}", so there is nothing to back up; '
                "check its path, and that the definitions have been applied"
            )
        others = registry.other_projects()[:_MOST_NAMED]
        return self._keep(backup, BACKUP, to_shelf=to_shelf) | {"others": others}

    def compare(self, name: str | None, content: str | None, fetched: str | None = None) -> Answer:
        """Check a backup, and say what restoring it would change. The next two requests go on from here."""
        self._name, title = "", "src"
        if name and self._shelf:
            with failing_as(f"{_SHELF} cannot be read"):
                self._name, backup = self._shelf.find(name)
            title = f"the backup {self._name}"
        else:
            backup = Backup.parse((content or "").encode(), title)
        backup.check_fits(read_settings()["project"], title)
        with failing_as("the registry cannot be read"):
            self._registry = registry = _open(fetched)
            registry.check_writable()
            self._live = live, extras = registry.read()
        wanted, notes = snapshot.at_rest(backup.registry), []
        snapshot.keep_protection(wanted, live)
        if backup.extras.user_metadata and not registry.is_sql:
            notes.append("the views' user_metadata is not restored, as a file registry has no place for it")
            backup.extras.user_metadata = {}
        if registry.kept_as:
            notes.append(
                f"the registry's file is damaged; a restore keeps it beside the new one, as *.{registry.kept_as}"
            )
        backup.extras.metadata = backup.extras.metadata or extras.metadata
        self._wanted = wanted, backup.extras
        changes = list(restoring.differences(self._live, self._wanted))
        self._is_repeat = restoring.differ_in_marks_alone(live, wanted)
        return {"name": self._name, "created": _time(backup), "changes": changes, "notes": notes}

    def save(self) -> Answer:
        """Keep what the restore is about to replace, if there is anything."""
        if snapshot.is_empty(self._live[0]):
            return {}
        copy = Backup.of(self._registry.project, *self._live)
        # A refill moves the marks. Were the restore repeated, its copies would push out the one that undoes it.
        return self._keep(copy, _BEFORE, to_shelf=True, spare=self._name, prunes=not self._is_repeat)

    def write(self) -> Answer:
        with failing_as("the registry cannot be written"):
            if any(restoring.differences(self._live, self._registry.read())):
                raise StepError("something else has just written to the registry; run again when it has ended")
            file = self._registry.write(*self._wanted)
        return {"put": file[0], "content": base64.b64encode(file[1]).decode()} if file else {}

    def refill(self, start: str) -> Answer:
        return {"views": restoring.refill(start)}

    def _keep(self, backup: Backup, kind: str, *, to_shelf: bool, spare: str = "", prunes: bool = True) -> Answer:
        answer = {"name": name_for(backup, kind), "created": _time(backup)}
        if not (to_shelf and self._shelf):
            return answer | {"content": backup.text()}
        with failing_as(f"{_SHELF} cannot be written"):
            self._shelf.add(backup, kind, spare=spare, prunes=prunes)
        return answer


def _open(fetched: str | None) -> LiveRegistry:
    return LiveRegistry(None if fetched is None else base64.b64decode(fetched))


def _time(backup: Backup) -> str:
    return backup.created.strftime("%Y-%m-%dT%H:%M:%SZ")
