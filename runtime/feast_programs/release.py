"""What each phase of a release does in the registry and the online store. Each can be run again after it was killed."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from feast import FeatureStore
from feast.repo_config import load_repo_config

from . import ProgramError, Report, changes, failing_as, filling, project_copy
from .backup_folder import Backup, BackupFolder
from .changes import Change
from .project_copy import DEFINITIONS, Key, ProjectCopy
from .registries import open_registry
from .rehearsal import Rehearsal, call_functions, defined_by, read_repository, run_checks

# Their workers look a view up in the real registry, so it must be there before it can be filled.
_REMOTE_ENGINES = ("k8s", "spark_application")
_GETTERS = {
    "feature_views": "get_feature_view",
    "stream_feature_views": "get_stream_feature_view",
    "label_views": "get_label_view",
}


@dataclass(frozen=True)
class Request:
    step: str
    """The method of `Release` to call."""
    attempt: str = ""
    """Tells this attempt's saved copy from an earlier one's."""
    online_store: str = ""
    """The digest that the last good release has reported."""
    materialize_from: str | None = None
    checks: list[dict[str, Any]] = field(default_factory=list)
    allow_deletion: list[str] = field(default_factory=list)
    obsolete: list[list[str]] = field(default_factory=list)
    backups: dict[str, Any] | None = None
    """Where the store keeps its backups, if it does."""


class Release:
    def __init__(self, request: Request, report: Report) -> None:
        self._request, self._report = request, report
        with failing_as("Feast refuses its configuration"):
            self._config = load_repo_config(Path.cwd(), Path("feature_store.yaml"))
            self._registry = open_registry(self._config)

    def plan(self) -> None:
        """Say what `apply` would do, and write nothing."""
        self._compare(self._read())

    def apply(self) -> None:
        """Fill and check the repository's definitions, and only then put them in the registry. It deletes nothing."""
        before = self._set_aside_earlier()
        self._report.wrote = before is not None
        before = before or self._read()
        objects, defined, fills = self._compare(before)
        with failing_as("the definitions cannot be applied"):
            rehearsal = Rehearsal(before)
            rehearsal.apply(objects, defined)
        is_remote = getattr(self._config.batch_engine, "type", "") in _REMOTE_ENGINES
        if not is_remote:
            self._report.notes += filling.fill(rehearsal.store(), fills)
        after = rehearsal.registry.read()
        # The checks must still pass once the obsolete objects have gone.
        rehearsal.registry.write(project_copy.without(after, self._report.obsolete))
        call_functions(rehearsal.store())
        run_checks(rehearsal.store(), [] if is_remote else self._request.checks)
        if (
            self._request.backups
            and self._report.changes
            and not self._report.wrote
            and not project_copy.is_empty(before)
        ):
            self._save_copy(self._request.backups)

        with failing_as("the registry cannot be written"):
            store = FeatureStore(config=self._config)
            store.refresh_registry()  # This creates the tables of a new registry.
            if not self._report.wrote:
                self._registry.set_aside(_marked(before, self._request.attempt, defined))
            self._report.wrote = True
            self._put(after)
            store.refresh_registry()
        if is_remote:
            self._report.notes += filling.fill(store, fills)
            run_checks(store, self._request.checks)
        for announce in ("_emit_openlineage_apply", "_mlflow_log_apply"):
            if hasattr(store, announce):
                getattr(store, announce)(objects)

    def delete(self) -> None:
        """Delete the obsolete objects. Their online data goes first, as only their definitions tell where it is."""
        live, listed = self._read(), set(map(tuple, self._request.obsolete))
        going = [Change(key, entry, None) for key, entry in project_copy.entries(live).items() if key in listed]
        self._refuse_unless_allowed(going)
        with failing_as("the online data of the deleted views cannot be removed"):
            store = FeatureStore(config=self._config)
            keys = [change.key for change in going]
            views = [
                getattr(store.registry, _GETTERS[kind])(name, store.project) for kind, name in keys if kind in _GETTERS
            ]
            store._get_provider().update_infra(store.project, views, [], [], [], partial=True)
        with failing_as("the registry cannot be written"):
            self._registry.write(project_copy.without(self._registry.read(), keys))

    def undo(self) -> None:
        """Put back the definitions from before this attempt, if it got as far as changing them."""
        if (before := self._set_aside_earlier()) is not None:
            with failing_as("the registry cannot be written"):
                self._put(before, dropping={(mark.project, mark.project_uuid) for mark in before.project_metadata})

    def _save_copy(self, backups: dict[str, Any]) -> None:
        with failing_as("the registry cannot be saved to spec.extensions.backup first"):
            copy = Backup.of(self._config.project, *self._registry.read_all())
            name = BackupFolder(project=self._config.project, **backups).add(copy, "before-release")
        self._report.notes.append(f"the registry as it was before this release is the backup {name}")

    def _read(self) -> ProjectCopy:
        with failing_as("the registry cannot be read"):
            return self._registry.read()

    def _set_aside_earlier(self) -> ProjectCopy | None:
        with failing_as("the registry cannot be read"):
            kept = self._registry.read_aside()
        is_ours = kept and any(mark.project_uuid == self._request.attempt for mark in kept.project_metadata)
        return kept if is_ours else None

    def _compare(self, before: ProjectCopy) -> tuple[list[Any], ProjectCopy, list[filling.Fill]]:
        """Report what the repository changes. Return its objects, their definitions, and the views to fill."""
        with failing_as("the repository does not import"):
            objects = read_repository(self._config)
        with failing_as("Feast refuses the definitions"):
            defined = defined_by(objects, before)
        found = changes.between(before, defined)
        self._report.online_store = filling.address_of(self._config.online_store)
        has_moved = self._request.online_store not in ("", self._report.online_store)
        fills = filling.needed(before, defined, self._request.materialize_from, has_moved=has_moved)
        self._report.notes += ["the online store has a new address, so every view is filled anew"] * has_moved
        self._report.changes = list(map(str, found))
        self._report.notes += filter(None, (fill.note for fill in fills))
        self._report.obsolete = [change.key for change in found if change.after is None]
        _refuse_change_of_kind(found)
        self._refuse_unless_allowed(found)
        return objects, defined, fills

    def _refuse_unless_allowed(self, found: list[Change]) -> None:
        if refused := [it for it in found if it.needs_consent and it.key[1] not in self._request.allow_deletion]:
            raise ProgramError(
                f"it would delete {', '.join(change.title for change in refused)}, which the repository no longer "
                "has; put that back, or add to spec.extensions.release.allowDeletion: "
                f"[{', '.join(change.key[1] for change in refused)}]"
            )

    def _put(self, wanted: ProjectCopy, dropping: Collection[Key] = ()) -> None:
        """Write the definitions. What others have added meanwhile stays, and so do their materialization marks."""
        now = self._registry.read()
        live, found = project_copy.entries(now), project_copy.entries(wanted, DEFINITIONS)
        for key, entry in found.items():
            if key in live and hasattr(entry, "meta") and changes.plain(entry) == changes.plain(live[key]):
                entry.meta.CopyFrom(live[key].meta)
        others = {key: entry for key, entry in live.items() if key not in found and key not in dropping}
        records = [
            *project_copy.history(wanted),
            *project_copy.history(project_copy.assemble(others, project_copy.history(now))),
        ]
        distinct = {(record.feature_view_name, record.version_number): record for record in records}
        self._registry.write(project_copy.at_rest(project_copy.assemble(others | found, distinct.values())))


def _refuse_change_of_kind(found: list[Change]) -> None:
    """Views of all kinds share their names, and the old one is deleted only after the new one has been applied."""
    views = [change for change in found if change.key[0].endswith("views")]
    going = {change.key[1]: change for change in views if change.after is None}
    for change in views:
        if change.before is None and (old := going.get(change.key[1])):
            raise ProgramError(
                f"{old.title} would become {change.title}; give the new one another name, or delete the old one "
                "in a release of its own"
            )


def _marked(before: ProjectCopy, attempt: str, defined: ProjectCopy) -> ProjectCopy:
    """Return the copy to set aside. A list that it has no use for names the attempt, and all that this creates."""
    marked = project_copy.clone(before)
    marked.project_metadata.add(project_uuid=attempt)
    for kind, name in project_copy.entries(defined).keys() - project_copy.entries(before).keys():
        if kind != "projects":
            marked.project_metadata.add(project=kind, project_uuid=name)
    return marked
