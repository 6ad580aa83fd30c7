"""How a folder from the controller reaches a pod: as a zip file in a ConfigMap that is named for its content."""

from __future__ import annotations

from .._data import Object
from .._errors import Problem, SpecError, dotted
from .._spec.defaults import Facts
from .._spec.store import FOLDER_DIR, Store
from .objects import child

REPOSITORY = "repository"
"""The service-type label of the ConfigMap."""

VOLUME, ARCHIVE = "feast-repository", "repository.zip"


def repository_config_maps(store: Store, facts: Facts) -> list[Object]:
    if not store.has_folder:
        return []
    if not facts.repository:
        text = f"is {FOLDER_DIR}, which stands for a folder on the controller; give it as repository, in direct mode"
        raise SpecError([Problem(dotted("spec.feastProjectDir.packaged.featureRepoPath"), text)])
    if store.spec.services.disable_init_containers:
        text = "leaves nothing to unpack the option repository; remove one of the two"
        raise SpecError([Problem(dotted("spec.services.disableInitContainers"), text)])
    data = {ARCHIVE: facts.repository.archive}
    return [child(store, "v1", "ConfigMap", config_map_name(store, facts), REPOSITORY, immutable=True, binaryData=data)]


def config_map_name(store: Store, facts: Facts) -> str:
    return store.id.child(f"{REPOSITORY}-{facts.repository and facts.repository.digest}")
