"""The requests that the Job of a backup or a restore answers. Each is a method, which takes and returns plain data.

In the online store, a restore keeps the promises of a release, and shares its notes.
"""

from __future__ import annotations

import base64
import hashlib
import io
import tempfile
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from feast import FeatureStore
from feast.repo_config import load_repo_config
from google.protobuf.message import DecodeError

from feast_materialize.books import Books
from feast_stores import ProgramError, project_copy, views
from feast_stores.project_copy import ProjectCopy
from feast_stores.registries import open_registry, registry_alone

from . import NOT_READ, NOT_WRITTEN, changes, failing_as
from .backup_folder import BACKUP, MOMENT, Backup, BackupFolder
from .filling import Fill, Filler, precomputed
from .records import Notes
from .registry_file import RegistryFile, read_settings

Answer = dict[str, Any]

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
        with failing_as(NOT_READ):
            place = _Place(fetched)
            backup = Backup(place.config.project, *place.registry.read_all())
        if place.kept_as:
            raise ProgramError("the registry's file is damaged, so there is nothing to back up; restore a backup")
        if project_copy.is_empty(backup.registry):
            raise ProgramError(
                f'the registry holds nothing of the project "{backup.project}", so there is nothing to back up; '
                "check its path, and that the definitions have been applied"
            )
        others = place.registry.other_projects()[:_MOST_NAMED]
        return self._keep(backup, BACKUP, self._folder if to_folder else None) | {"others": others}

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
        with failing_as(NOT_READ):
            self._place = place = _Place(fetched)
            if not place.is_sql:
                place.registry.read()  # This fails if a write would touch another project.
            self._live = live, extras = place.registry.read_all(damaged)
        wanted, notes = project_copy.at_rest(backup.registry), []
        project_copy.keep_protection(wanted, live)
        if backup.extras.user_metadata and not place.is_sql:
            notes.append("the views' user_metadata is not restored, as a file registry has no place for it")
            backup.extras.user_metadata = {}
        if place.kept_as:
            notes.append(f"the registry's file is damaged; a restore keeps it beside the new one, as *.{place.kept_as}")
        backup.extras.metadata = backup.extras.metadata or extras.metadata
        self._wanted = wanted, backup.extras
        found = [*(f"discard the damaged {it}" for it in damaged), *changes.to_restore(self._live, self._wanted)]
        created, stale = backup.created.strftime(MOMENT), place.stale_views(live, wanted)
        return {"name": self._name, "created": created, "changes": found, "notes": notes, "stale": stale}

    def save(self) -> Answer:
        """Keep what the restore is about to replace, if there is anything."""
        if project_copy.is_empty(self._live[0]):
            return {}
        # A refill moves the marks. Were the restore repeated, its copies would push out the one that undoes it.
        is_repeat = changes.differ_in_marks_alone(self._live[0], self._wanted[0])
        copy = Backup(self._place.config.project, *self._live)
        return self._keep(copy, "before-restore", self._folder, spare=self._name, prunes=not is_repeat)

    def write(self) -> Answer:
        with failing_as(NOT_WRITTEN):
            if any(changes.to_restore(self._live, self._place.registry.read_all([]))):
                raise ProgramError("something else has just written to the registry; run again when it has ended")
            self._place.note_shapes(self._live[0], self._wanted[0])
            self._place.registry.write(*self._wanted)
            return self._place.put_back()

    def refill(self, start: str, stale: Collection[str] = ()) -> Answer:
        """Create the online tables, and materialize every view from `start` on.

        The rows of the `stale` views are replaced. A view that fails does not stop the others.
        """
        with failing_as("the online tables cannot be created"):
            config = load_repo_config(Path.cwd(), Path("feature_store.yaml"))
            registry, store = open_registry(config), FeatureStore(config=config)
            restored, filler, notes = registry.read(), Filler(store, Books(registry, "restore")), Notes(registry)
            filler.loader.books.reserve(())
            stored = list(map(filler.view, views.stored_in(restored)))
            # `feast apply` would not do: with SQLite it goes by the registry's own list of tables.
            store._get_provider().update_infra(store.project, [], stored, [], store.list_entities(), partial=True)
        entries, has_notes, errors = views.views_in(restored), bool(notes), []
        due = {name: it for name, it in entries.items() if views.is_materialized(it) or name in stale}
        for name, entry in due.items():
            note = notes[views.table_of(entry, config).name]
            fill = Fill.of(entry, start, [note.shape] if note.shape else (), whole=name in stale)
            try:
                with failing_as(f"view {name} could not be filled"):
                    if name in stale or filler.keeps_pushed or not filler.holds(fill, note):
                        filler.fill(fill, note, replaces=name in stale)
                note.shape, note.is_unreleased = views.shape_of(entry), False
            except ProgramError as error:
                errors.append(str(error).partition("\n")[0])
        if has_notes:
            notes.save()
        filler.loader.finish()
        filler.precompute(precomputed(restored, entries))
        if errors:
            summary = f"{len(due) - len(errors)} of {len(due)} views were filled"
            raise ProgramError("; ".join([summary, *errors[:_MOST_NAMED]]))
        return {"views": len(due)}

    def _keep(self, backup: Backup, kind: str, folder: BackupFolder | None, **pruning: Any) -> Answer:
        answer = {"name": backup.name(kind), "created": backup.created.strftime(MOMENT)}
        if not folder:
            return answer | {"content": backup.text()}
        with failing_as(f"{_SETTING} cannot be written"):
            folder.add(backup, kind, **pruning)
        return answer


class _Place:
    """Where a store's registry lives, for a backup that reads it and a restore that writes it.

    A database or a bucket is reached directly. Of a local file there is a copy to work on, which then takes its place.
    """

    def __init__(self, fetched: str | None) -> None:
        """`fetched` is what `registry_file.py fetch` has printed, in base64, if only the serving pod has the file."""
        registry = (settings := read_settings())["registry"]
        self.is_sql = registry.get("registry_type") == "sql"
        self.kept_as = ""
        """If the file is damaged, the ending under which it is kept when it is replaced."""
        self._file, self._is_remote = RegistryFile.of(registry), fetched is not None
        if self._file:
            self._scratch = tempfile.TemporaryDirectory()  # It goes with this object, as a serving pod lives on.
            self._copy = RegistryFile(Path(self._scratch.name, "registry"), is_sqlite=self.is_sql)
            self._take_copy(self._file, fetched)
            registry["path"] = f"sqlite:///{self._copy.path}" if self.is_sql else str(self._copy.path)
        self.config = registry_alone(settings)
        self.registry = open_registry(self.config)

    def stale_views(self, live: ProjectCopy, wanted: ProjectCopy) -> list[str]:
        """Name the wanted views whose stored rows follow a definition that gives other values."""
        known, notes, stale = self._shapes(live), Notes(self.registry), []
        for name, entry in views.stored_in(wanted).items():
            table, shape = views.table_of(entry, self.config).name, views.shape_of(entry)
            if any(it and views.stale_fields(it, shape) for it in (known.get(table), notes[table].shape)):
                stale.append(name)
        return stale

    def note_shapes(self, live: ProjectCopy, wanted: ProjectCopy) -> None:
        """Note what the stored rows follow, where the restored registry will no longer tell."""
        staying = self._shapes(wanted)
        going = {table: it for table, it in self._shapes(live).items() if it != staying.get(table)}
        if going:
            notes = Notes(self.registry)
            for table, shape in going.items():
                notes[table].leave(shape)
            notes.save()

    def put_back(self) -> Answer:
        """Have a copy replace its file. If that is in the serving pod, return what `registry_file.py put` needs."""
        if not self._file:
            return {}
        content = self._copy.path.read_bytes()
        arguments: Answer = {"size": len(content), "digest": hashlib.sha256(content).hexdigest()}
        arguments |= {"replaces": self._replaces, "keep_as": self.kept_as, "notes": self._copy.notes()}
        if self._is_remote:
            return {"put": arguments, "content": base64.b64encode(content).decode()}
        self._file.put(io.BytesIO(content), **arguments)
        return {}

    def _shapes(self, project: ProjectCopy) -> dict[str, views.Shape]:
        return {views.table_of(it, self.config).name: views.shape_of(it) for it in views.stored_in(project).values()}

    def _take_copy(self, file: RegistryFile, fetched: str | None) -> None:
        printed = io.BytesIO(base64.b64decode(fetched or ""))
        if fetched is None:
            file.send(printed)
            printed.seek(0)
        notes, content = printed.readline().decode(errors="replace"), printed.read()
        content, digest = content[:-_DIGEST_BYTES], content[-_DIGEST_BYTES:]
        if hashlib.sha256(content).digest() != digest:
            raise ProgramError("the registry's file did not arrive whole from the serving pod; run again")
        self._replaces = digest.hex()
        if content and not (file.is_sqlite or _is_registry(content)):
            self.kept_as = time.strftime("damaged-%Y%m%dT%H%M%SZ", time.gmtime())
        elif content:
            self._copy.path.write_bytes(content)
        if _is_registry(base64.b64decode(notes)):
            self._copy.put_notes(notes)


def _is_registry(content: bytes) -> bool:
    try:
        return bool(project_copy.new().FromString(content).version_id)
    except DecodeError:
        return False
