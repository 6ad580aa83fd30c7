"""Apply a repository to a copy of the registry, which no server reads, and ask that copy what a client would.

The copy is a file in the Job. With the real online store behind it, new definitions can be filled and checked while
the servers still know only the old ones.
"""

from __future__ import annotations

import copy
import os
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import yaml
from feast import FeatureStore, Project, RepoConfig
from feast.infra.offline_stores.offline_utils import get_offline_store_from_config
from feast.repo_config import load_repo_config
from feast.repo_operations import parse_repo

from feast_runtime.definitions import TITLES, spec_of
from feast_stores import ProgramError, project_copy
from feast_stores.project_copy import ProjectCopy
from feast_stores.registries import FileRegistry
from feast_stores.views import views_in

from . import failing_as
from .registry_file import read_settings

# These would tell other systems of definitions that may never be released.
_ANNOUNCERS = ("openlineage", "mlflow")


def read_repository(config: Any, live: ProjectCopy) -> list[Any]:
    """Import the repository, and return its objects. Code that opens the store as it is imported gets a copy."""
    sys.dont_write_bytecode = True
    folder = Path(tempfile.mkdtemp())
    stand_in = Rehearsal(live, online_store={"type": "sqlite", "path": str(folder / "online.db")})
    # Feast expands variables as it loads the file. These settings are expanded already, so a `$` is part of a value.
    text = yaml.safe_dump(stand_in.settings, default_style='"').replace("$", r"\x24")
    (file := folder / "feature_store.yaml").write_text(text)
    offline_store = type(get_offline_store_from_config(config.offline_store))
    refusal = PermissionError("a release imports the repository, which must not write to the offline store meanwhile")
    with (
        mock.patch.dict(os.environ, FEAST_FS_YAML_FILE_PATH=str(file)),
        mock.patch("feast.feature_store.load_repo_config", lambda path, _file: load_repo_config(path, file)),
        mock.patch.object(offline_store, "offline_write_batch", side_effect=refusal),
    ):
        contents = parse_repo(Path.cwd())
    if others := [project.name for project in contents.projects if project.name != config.project]:
        raise ProgramError(f"the repository defines the project {others[0]}; make it agree with spec.feastProject")
    default = [] if contents.projects else [Project(name=config.project, description=config.project_description or "")]
    return [*default, *(item for items in contents for item in items)]


class Rehearsal:
    def __init__(self, start: ProjectCopy, **changed: Any) -> None:
        settings = read_settings() | changed
        real = settings["registry"]
        # A view's version can be part of the name of its online table.
        registry = {key: value for key, value in real.items() if key == "enable_online_feature_view_versioning"}
        settings["registry"] = {**registry, "path": f"{tempfile.mkdtemp()}/registry.db"}
        self.settings = {key: value for key, value in settings.items() if key not in _ANNOUNCERS}
        self._config = RepoConfig(**copy.deepcopy(self.settings))
        self._config.repo_path = Path.cwd()
        self.registry = FileRegistry(self._config)
        # Feast before 0.62 deletes a view and not its history, which would clash with that of a new one of its name.
        self.registry.write(project_copy.at_rest(project_copy.without(start, ())))

    def store(self) -> Any:
        """Open the copy anew, as a server that starts would."""
        return FeatureStore(config=self._config)

    def apply(self, objects: list[Any], defined: ProjectCopy) -> None:
        """Apply the objects over what is there. Nothing is deleted, and no online table is created yet."""
        store, start = self.store(), self.registry.read()
        with mock.patch.object(store._get_provider(), "update_infra") as self._held_back:
            store.apply(objects)
        # Of an object that a file registry knows already, Feast updates only some of the fields.
        applied, wanted = self.registry.read(), project_copy.entries(defined)
        known = project_copy.entries(start)
        for key, entry in project_copy.entries(applied).items():
            spec = spec_of(entry)
            if key in wanted and getattr(spec, "version", "") in ("", "latest"):
                spec.CopyFrom(spec_of(wanted[key]))
                # It also sets a view whose version stays back to the first one, and so to an old table.
                if key in known and getattr(getattr(entry, "meta", None), "current_version_number", None) == 0:
                    entry.meta.current_version_number = known[key].meta.current_version_number
        self.registry.write(applied)
        entries = views_in(applied)
        for view in (it for it in objects if hasattr(it, "current_version_number")):  # This names its table.
            view.current_version_number = entries[view.name].meta.current_version_number

    def create_tables(self) -> None:
        """Create the online tables of what was applied, on a connection of its own."""
        for call in self._held_back.call_args_list:
            self.store()._get_provider().update_infra(*call.args, **call.kwargs)


def defined_by(objects: list[Any], live: ProjectCopy) -> ProjectCopy:
    """Return the definitions that the objects give, with all that Feast infers. This writes to no store."""
    rehearsal = Rehearsal(project_copy.new())
    store = rehearsal.store()
    provider = store._get_provider()
    for source in filter(None, (getattr(item, "batch_source", None) for item in objects if hasattr(item, "online"))):
        provider.validate_data_source(store.config, source)
    with mock.patch.object(provider, "update_infra"):
        store.apply(objects)
    defined = project_copy.assemble(project_copy.entries(rehearsal.registry.read(), TITLES), ())
    project_copy.keep_protection(defined, live)
    return defined


def call_functions(store: Any) -> None:
    """Call each on-demand function as a server would load it, on sample input.

    Feast 0.66 rebuilds a function from its text alone. One that uses an import or a constant of its module passes
    `feast apply`, and fails on each request.
    """
    with failing_as("the on-demand feature views cannot be loaded from the registry"):
        views = store.list_on_demand_feature_views()
    for view in views:
        with failing_as(f"the function of on-demand feature view {view.name} fails as a server would load it"):
            view.infer_features()


def run_checks(store: Any, checks: list[dict[str, Any]]) -> None:
    for index, check in enumerate(checks):
        name, entities = f"release.checks[{index}]", check["entities"]
        with failing_as(f"{name} got no answer"):
            features = check.get("features") or store.get_feature_service(check["featureService"])
            answer = store.get_online_features(features, dict(entities), full_feature_names=True).to_dict()
        nulls = []
        for column, values in answer.items():
            if column not in entities and None in values:
                row = ", ".join(f"{key}={it[values.index(None)]}" for key, it in entities.items())
                nulls.append(f"{column.replace('__', ':', 1)} is null for {row}")
        if nulls and not check.get("allowNull"):
            remedy = "Check the view's source and release.materializeFrom, or set allowNull"
            raise ProgramError(f"{name} failed: {'; '.join(nulls)}. {remedy}")
