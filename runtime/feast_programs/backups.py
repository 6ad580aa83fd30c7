"""The requests that the Job of a backup or a restore answers. Each is a method, which takes and returns plain data."""

from __future__ import annotations

import base64
import hashlib
import io
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from feast import RepoConfig
from google.protobuf.message import DecodeError

from feast_stores import ProgramError, project_copy
from feast_stores.project_copy import Extras, ProjectCopy
from feast_stores.registries import open_registry

from . import changes, failing_as, refilling
from .backup_folder import BACKUP, Backup, BackupFolder, name_for
from .fill_notes import read_notes
from .registry_file import RegistryFile, read_settings

Answer = dict[str, Any]

_BEFORE = "before-restore"
_SETTING = "spec.extensions.backup"
_MOST_NAMED = 10
_DIGEST_BYTES = 32


class Backups:
    def __init__(self, folder: dict[str, Any] | None) -> None:
        """`folder` says where the store keeps its backups, if it does."""
        self._folder = BackupFolder(project=read_settings()["project"], **folder) if folder else None

    def wait(self) -> Answer:
        """Do nothing. This keeps the Job from ending while the run is waiting for something else."""
        return {}

    def listing(self) -> Answer:
        with failing_as(f"{_SETTING} cannot be read"):
            return {"backups": self._folder.entries() if self._folder else []}

    def take(self, to_folder: bool, fetched: str | None = None) -> Answer:
        """Back the registry up: to the store's folder, or else into the answer."""
        with failing_as("the registry cannot be read"):
            registry = LiveRegistry(fetched)
            backup = Backup.of(registry.project, *registry.read())
        if registry.kept_as:
            raise ProgramError("the registry's file is damaged, so there is nothing to back up; restore a backup")
        if project_copy.is_empty(backup.registry):
            raise ProgramError(
                f'the registry holds nothing of the project "{registry.project}", so there is nothing to back up; '
                "check its path, and that the definitions have been applied"
            )
        others = registry.other_projects()[:_MOST_NAMED]
        return self._keep(backup, BACKUP, to_folder=to_folder) | {"others": others}

    def compare(self, name: str | None, content: str | None, fetched: str | None = None) -> Answer:
        """Check a backup, and say what restoring it would change. The next two requests go on from here."""
        self._name, title = "", "src"
        if name and self._folder:
            with failing_as(f"{_SETTING} cannot be read"):
                self._name, backup = self._folder.find(name)
            title = f"the backup {self._name}"
        else:
            backup = Backup.parse((content or "").encode(), title)
        backup.check_fits(read_settings()["project"], title)
        damaged: list[str] = []
        with failing_as("the registry cannot be read"):
            self._registry = registry = LiveRegistry(fetched)
            registry.check_writable()
            self._live = live, extras = registry.read(damaged)
        wanted, notes = project_copy.at_rest(backup.registry), []
        project_copy.keep_protection(wanted, live)
        if backup.extras.user_metadata and not registry.is_sql:
            notes.append("the views' user_metadata is not restored, as a file registry has no place for it")
            backup.extras.user_metadata = {}
        if registry.kept_as:
            notes.append(
                f"the registry's file is damaged; a restore keeps it beside the new one, as *.{registry.kept_as}"
            )
        backup.extras.metadata = backup.extras.metadata or extras.metadata
        self._wanted = wanted, backup.extras
        found = [*(f"discard the damaged {it}" for it in damaged), *changes.to_restore(self._live, self._wanted)]
        with failing_as("the registry cannot be read"):
            stale = registry.stale_views(live, wanted)
        self._is_repeat = changes.differ_in_marks_alone(live, wanted)
        return {"name": self._name, "created": _time(backup), "changes": found, "notes": notes, "stale": stale}

    def save(self) -> Answer:
        """Keep what the restore is about to replace, if there is anything."""
        if project_copy.is_empty(self._live[0]):
            return {}
        copy = Backup.of(self._registry.project, *self._live)
        # A refill moves the marks. Were the restore repeated, its copies would push out the one that undoes it.
        return self._keep(copy, _BEFORE, to_folder=True, spare=self._name, prunes=not self._is_repeat)

    def write(self) -> Answer:
        with failing_as("the registry cannot be written"):
            if any(changes.to_restore(self._live, self._registry.read([]))):
                raise ProgramError("something else has just written to the registry; run again when it has ended")
            self._registry.note_shapes(self._live[0], self._wanted[0])
            file = self._registry.write(*self._wanted)
        return {"put": file[0], "content": base64.b64encode(file[1]).decode()} if file else {}

    def refill(self, start: str, stale: Sequence[str] = ()) -> Answer:
        return {"views": refilling.refill(start, stale)}

    def _keep(self, backup: Backup, kind: str, *, to_folder: bool, spare: str = "", prunes: bool = True) -> Answer:
        answer = {"name": name_for(backup, kind), "created": _time(backup)}
        if not (to_folder and self._folder):
            return answer | {"content": backup.text()}
        with failing_as(f"{_SETTING} cannot be written"):
            self._folder.add(backup, kind, spare=spare, prunes=prunes)
        return answer


def _time(backup: Backup) -> str:
    return backup.created.strftime("%Y-%m-%dT%H:%M:%SZ")


class LiveRegistry:
    """A store's registry as a backup reads it and a restore writes it, wherever it lives.

    A database or a bucket is reached directly. Of a local file there is a copy to work on, which then takes its place.
    """

    def __init__(self, fetched: str | None) -> None:
        """`fetched` is what `registry_file.py fetch` has printed, in base64, if only the serving pod has the file."""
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
        self._config = RepoConfig(
            project=self.project, provider="local", registry=registry, entity_key_serialization_version=3
        )
        self._registry = open_registry(self._config)

    def read(self, damaged: list[str] | None = None) -> tuple[ProjectCopy, Extras]:
        return self._registry.read_all(damaged)

    def other_projects(self) -> list[str]:
        return self._registry.other_projects()

    def stale_views(self, live: ProjectCopy, wanted: ProjectCopy) -> list[str]:
        return refilling.stale_views(self._config, read_notes(self._registry), live, wanted)

    def note_shapes(self, live: ProjectCopy, wanted: ProjectCopy) -> None:
        """Leave notes for a later refill. Beside a file on a disk they would be lost, as only it is put back."""
        if self.is_sql or not self._file:
            refilling.note_shapes(self._config, self._registry, live, wanted)

    def check_writable(self) -> None:
        """Fail if a write would touch another project."""
        if not self.is_sql:
            self._registry.read()

    def write(self, wanted: ProjectCopy, extras: Extras) -> tuple[dict[str, Any], bytes] | None:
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

    def _take_copy(self, file: RegistryFile, fetched: str | None) -> None:
        if fetched is None:
            digest = file.fetch(buffer := io.BytesIO())
            content = buffer.getvalue()
        else:
            printed = base64.b64decode(fetched)
            content, digest = printed[:-_DIGEST_BYTES], printed[-_DIGEST_BYTES:]
        if hashlib.sha256(content).digest() != digest:
            raise ProgramError("the registry's file did not arrive whole from the serving pod; run again")
        self._replaces = digest.hex()
        if content and not (file.is_sqlite or _is_registry(content)):
            self.kept_as = time.strftime("damaged-%Y%m%dT%H%M%SZ", time.gmtime())
        elif content:
            self._copy.write_bytes(content)


def _is_registry(content: bytes) -> bool:
    try:
        return bool(project_copy.new().FromString(content).version_id)
    except DecodeError:
        return False
