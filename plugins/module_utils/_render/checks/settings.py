"""Finds what Feast would refuse in the finished `feature_store.yaml`, and what would keep a Job from its data."""

from __future__ import annotations

from collections.abc import Iterator

from ..._data import Object, dig
from ..._errors import Path, Problem, dotted
from ..._input.settings_text import is_credential
from ..._spec.embedded import likely_key
from ..._spec.feast_settings import KEYS, TOP_LEVEL, Keys, has_heading, heading_problem
from ..._spec.store import STORE_PATHS
from .finished import Finished

_PATCH = dotted("spec.extensions.featureStoreYaml")
_SOURCES = {
    "online_store": f"{STORE_PATHS['online']}.persistence.store.secretRef",
    "offline_store": f"{STORE_PATHS['offline']}.persistence.store.secretRef",
    "batch_engine": "spec.batchEngine.configMapRef",
}
_REGISTRIES = ("file", "sql", "snowflake.registry", "remote")


def settings_problems(finished: Finished) -> Iterator[Problem]:
    """Yield the faults of `featureStoreYaml` with which no pod can start."""
    patch = finished.store.extensions.feature_store_yaml
    for block in (*KEYS, "registry", "auth"):
        if isinstance(patch.get(block), dict) and patch[block].get(block) and has_heading(patch[block], block):
            yield Problem((*_PATCH, block), heading_problem(block))
    yield from _registry(patch.get("registry"), finished.config.get("registry"))


def sure_refusals(finished: Finished) -> Iterator[Problem]:
    """Yield what the Feast in the images is known to refuse: a name that SQLite cannot have, or a key of the patch."""
    if _uses_sqlite(finished) and not finished.store.spec.services.disable_init_containers:
        yield from _hyphen(finished)
    if finished.runs_known_feast:
        yield from (it for it in _misfits(finished) if it.path[: len(_PATCH)] == _PATCH)


def settings_cautions(finished: Finished) -> Iterator[Problem]:
    """Yield what another Feast may take, or what the Go operator deploys too: a Secret with a wrong key."""
    yield from _hyphen(finished)
    yield from _misfits(finished)
    for key in finished.store.extensions.feature_store_yaml:
        if key not in TOP_LEVEL and key in finished.config:
            likely = likely_key(key, TOP_LEVEL)
            remedy = f"did you mean {likely}?" if likely else "remove it, unless your Feast knows it"
            yield Problem((*_PATCH, key), f"is no setting of Feast's, which ignores it; {remedy}")


def _uses_sqlite(finished: Finished) -> bool:
    return dig(finished.config, "online_store", "type") in (None, "sqlite")


def _hyphen(finished: Finished) -> Iterator[Problem]:
    """Report a hyphen in the project's name.

    Feast means to refuse a hyphen with SQLite alone, but checks the name before it has read the store's type.
    """
    if "-" not in (project := str(finished.config.get("project"))):
        return
    is_patched = "project" in finished.store.extensions.feature_store_yaml
    fault = "Feast 0.58 to 0.68 refuses whatever the online store, so the containers may not start"
    if _uses_sqlite(finished):
        fault = "Feast refuses with SQLite, so no container can start"
    path = (*_PATCH, "project") if is_patched else dotted("spec.feastProject")
    yield Problem(path, f"has a hyphen, which {fault}; write {project.replace('-', '_')}")


def _registry(patch: object, registry: object) -> Iterator[Problem]:
    if not isinstance(patch, dict) or not isinstance(registry, dict):
        return
    type_, path = str(patch.get("registry_type") or "file"), str(registry.get("path"))
    if type_ in ("sql", "remote") and "path" not in patch and path.startswith(("/", "s3://", "gs://")):
        yield Problem(
            (*_PATCH, "registry", "path"), f"is required, as a {type_} registry cannot use the file's; add it"
        )


def _misfits(finished: Finished) -> Iterator[Problem]:
    type_ = str(dig(finished.config, "registry", "registry_type") or "file")
    if type_ not in _REGISTRIES and not type_.endswith("Registry"):
        text = f"is a type that Feast does not know; write one of {', '.join(_REGISTRIES)}"
        yield Problem((*_PATCH, "registry", "registry_type"), text)
    if type_ == "sql" and not dig(finished.config, "registry", "path"):
        text = "lacks path, so Feast refuses to start with sql; add a line such as `path: postgresql+psycopg://...`"
        yield Problem(dotted(f"{STORE_PATHS['registry']}.persistence.store.secretRef"), text)
    for block, source in _SOURCES.items():
        settings, patch = finished.config.get(block), dig(finished.store.extensions.feature_store_yaml, block)
        if isinstance(settings, dict):
            yield from _of_block(block, settings, patch if isinstance(patch, dict) else {}, dotted(source))


def _of_block(block: str, settings: Object, patch: Object, source: Path) -> Iterator[Problem]:
    type_ = settings.get("type")
    typed_at = (*_PATCH, block) if "type" in patch else source
    if not (keys := Keys.of(block, type_)):
        if type_ and not str(type_).endswith(("Store", "Engine")):
            yield Problem(typed_at, f"has a type that Feast does not know; write one of {', '.join(KEYS[block])}")
        return
    for key in (key for key in settings if not keys.takes(key)):
        likely = likely_key(key, keys.known)
        remedy = f"did you mean {likely}?" if likely else f"it takes {', '.join(keys.known) or 'none'}"
        if key in patch:
            yield Problem((*_PATCH, block, key), f"is no setting of {type_}, so Feast refuses to start; {remedy}")
        else:
            # YAML may have cut any other key out of a password.
            which = f"the key {key}" if likely and not is_credential(likely) else "a key"
            yield Problem(source, f"has {which} that {type_} does not have, so Feast refuses to start; {remedy}")
    if missing := [key for key in keys.required if key not in settings]:
        yield Problem(typed_at, f"lacks {' and '.join(missing)}, so Feast refuses to start with {type_}; add that")
