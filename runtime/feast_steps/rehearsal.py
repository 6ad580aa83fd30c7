"""Apply a repository to a copy of the registry, which no server reads.

The copy is a file in the Job. With the real online store behind it, new definitions can be filled and checked while
the servers still know only the old ones.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

from feast import FeatureStore, Project, RepoConfig
from feast.repo_operations import parse_repo

from . import snapshot
from .registries import FileRegistry
from .registry_file import read_settings
from .report import StepError
from .snapshot import DEFINITIONS, Snapshot

# These would tell other systems of definitions that may never be released.
_ANNOUNCERS = ("openlineage", "mlflow")


def read_repository(config: Any) -> list[Any]:
    """Import the repository, and return its objects."""
    sys.dont_write_bytecode = True
    contents = parse_repo(Path.cwd())
    if others := [project.name for project in contents.projects if project.name != config.project]:
        raise StepError(f"the repository defines the project {others[0]}; make it agree with spec.feastProject")
    default = [] if contents.projects else [Project(name=config.project, description=config.project_description or "")]
    return [*default, *(item for items in contents for item in items)]


class Rehearsal:
    def __init__(self, start: Snapshot) -> None:
        settings = read_settings()
        real = settings["registry"]
        # A view's version can be part of the name of its online table.
        registry = {key: value for key, value in real.items() if key == "enable_online_feature_view_versioning"}
        settings["registry"] = {**registry, "path": f"{tempfile.mkdtemp()}/registry.db"}
        self._config = RepoConfig(**{key: value for key, value in settings.items() if key not in _ANNOUNCERS})
        self._config.repo_path = Path.cwd()
        self.registry = FileRegistry(self._config)
        # Feast before 0.62 deletes a view and not its history, which would clash with that of a new one of its name.
        self.registry.write(snapshot.at_rest(snapshot.without(start, ())))

    def store(self) -> Any:
        """Open the copy anew, as a server that starts would."""
        return FeatureStore(config=self._config)

    def apply(self, objects: list[Any], defined: Snapshot) -> None:
        """Apply the objects over what is there, and create their online tables. Nothing is deleted."""
        self.store().apply(objects)
        # Of an object that a file registry knows already, Feast updates only some of the fields.
        applied, wanted = self.registry.read(), snapshot.entries(defined)
        for key, entry in snapshot.entries(applied).items():
            spec = snapshot.spec_of(entry)
            if key in wanted and getattr(spec, "version", "") in ("", "latest"):
                spec.CopyFrom(snapshot.spec_of(wanted[key]))
        self.registry.write(applied)


def defined_by(objects: list[Any], live: Snapshot) -> Snapshot:
    """Return the definitions that the objects give, with all that Feast infers. This writes to no store."""
    rehearsal = Rehearsal(snapshot.new())
    store = rehearsal.store()
    provider = store._get_provider()
    for source in filter(None, (getattr(item, "batch_source", None) for item in objects if hasattr(item, "online"))):
        provider.validate_data_source(store.config, source)
    with mock.patch.object(provider, "update_infra"):
        store.apply(objects)
    defined = snapshot.assemble(snapshot.entries(rehearsal.registry.read(), DEFINITIONS), ())
    snapshot.keep_protection(defined, live)
    return defined
