"""Finds what Feast would refuse in the finished `feature_store.yaml`, and what would keep a Job from its data."""

from __future__ import annotations

from collections.abc import Iterator

from ..._data import Object, dig
from ..._errors import Path, Problem, dotted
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
    """Yield the keys of `featureStoreYaml` that the Feast in the images is known to refuse, or to need."""
    if finished.runs_known_feast:
        yield from (it for it in _misfits(finished) if it.path[: len(_PATCH)] == _PATCH)


def settings_cautions(finished: Finished) -> Iterator[Problem]:
    """Yield what another Feast may take, or what the Go operator deploys too: a Secret with a wrong key."""
    yield from _misfits(finished)
    for key in finished.store.extensions.feature_store_yaml:
        if key not in TOP_LEVEL and key in finished.config:
            likely = likely_key(key, TOP_LEVEL)
            remedy = f"did you mean {likely}?" if likely else "remove it, unless your Feast knows it"
            yield Problem((*_PATCH, key), f"is no setting of Feast's, which ignores it; {remedy}")


def _registry(patch: object, registry: object) -> Iterator[Problem]:
    if not isinstance(patch, dict) or not isinstance(registry, dict):
        return
    type_, path = str(patch.get("registry_type") or "file"), str(registry.get("path"))
    if type_ in ("sql", "remote") and "path" not in patch and path.startswith(("/", "s3://", "gs://")):
        yield Problem(
            (*_PATCH, "registry", "path"), f"is required, as a {type_} registry cannot use the file's; add it"
        )
    elif type_ not in _REGISTRIES and not type_.endswith("Registry"):
        yield Problem((*_PATCH, "registry", "registry_type"), f"is unknown; write one of {', '.join(_REGISTRIES)}")


def _misfits(finished: Finished) -> Iterator[Problem]:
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
            # YAML may have cut a key that is like none of Feast's out of a password.
            which = f"the key {key}" if likely else "a key"
            yield Problem(source, f"has {which} that {type_} does not have, so Feast refuses to start; {remedy}")
    if missing := [key for key in keys.required if key not in settings]:
        yield Problem(typed_at, f"lacks {' and '.join(missing)}, so Feast refuses to start with {type_}; add that")
