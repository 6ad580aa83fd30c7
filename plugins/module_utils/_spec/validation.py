"""A FeatureStore manifest checked as the CRD checks it, with no CRD, and with every fault reported at once.

The outline of the models is here too, for what walks a spec without being one of them: rules, hints and the reference.
"""

from __future__ import annotations

import functools
import itertools
import typing
from collections.abc import Collection, Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from .._data import Object, dig, merge_patch
from .._errors import MAX_PROBLEMS, Path, Problem, SpecError, capped, dotted, spell
from .embedded import Schema, likely_key, unknown_field
from .models.base import Model
from .models.extensions import VERBATIM
from .models.spec import Spec
from .scalars import kind_of

V1, V1ALPHA1 = "feast.dev/v1", "feast.dev/v1alpha1"
_TOP_LEVEL = ["apiVersion", "kind", "metadata", "spec", "status"]
ONLY_IN_V1 = (
    "replicas", "batchEngine", "dataQualityMonitoring", "materialization", "mlflow", "openlineage", "extensions",
    "services.affinity", "services.initImage", "services.podAnnotations", "services.podDisruptionBudgets",
    "services.resourceClaims", "services.scaling", "services.topologySpreadConstraints",
    "services.onlineStore.disabled", "services.onlineStore.serving", "services.registry.local.server.mcp",
    "authz.oidc.caCertConfigMap", "authz.oidc.issuerUrl", "authz.oidc.jwksCacheLifespanSeconds",
    "authz.oidc.jwksRequestTimeoutSeconds", "authz.oidc.secretKeyName", "authz.oidc.tokenEnvVar",
    "authz.oidc.verifySSL",
)  # fmt: skip

# Names from other tools, for fields that are spelt too differently to be guessed.
_SYNONYMS = {
    "subPath": "featureRepoPath",
    "path": "featureRepoPath",
    "branch": "ref",
    "tag": "ref",
    "revision": "ref",
    "commit": "ref",
    "repo": "url",
    "repository": "url",
    "project": "feastProject",
    "auth": "authz",
    "replicaCount": "replicas",
    "rest": "restAPI",
    "secretName": "secretRef",
    "claimName": "ref",
    "online": "onlineStore",
    "offline": "offlineStore",
}
_WHOLE_STORE = ((), ("spec",), ("spec", "services"), ("spec", "extensions"))
"""The blocks whose own keys are not about one part of the store."""

_GENERIC = ("name", "namespace", "path", "secretRef", "configMapRef", "type", "enabled")
"""Keys that mean something else in each block."""

_SERVERS = ("spec", "extensions", "servers")
# Blocks that stand side by side, and of which a key in one says nothing about another.
_CHOICES = (
    {"file", "store"},
    {"local", "remote"},
    {"git", "init", "packaged"},
    {"kubernetes", "oidc"},
    {"service", "ingress", "route", "httpRoute"},
)


def drop_empty_keys(node: Any, dropped: list[Path], path: Path = ()) -> Any:
    """Return a copy without the keys that have no value, as the API server prunes them. Their paths go to `dropped`."""
    if isinstance(node, list):
        return [drop_empty_keys(item, dropped, (*path, index)) for index, item in enumerate(node)]
    if not isinstance(node, dict) or path in VERBATIM:
        return node
    dropped += [(*path, key) for key, value in node.items() if value is None]
    return {key: drop_empty_keys(value, dropped, (*path, key)) for key, value in node.items() if value is not None}


def validate(manifest: Object) -> tuple[Spec | None, list[Problem], list[Path]]:
    """Return the spec as far as it can be understood, its problems, and the keys that were left empty."""
    empty: list[Path] = []
    written, manifest = manifest, drop_empty_keys(manifest, empty)
    raw = manifest.get("spec", {})
    spec: Spec | None
    try:
        spec, faults = Spec.model_validate(raw), []
    except ValidationError as error:
        faults = error.errors(include_url=False)
        spec = _sound_part(raw, faults)
    problems = itertools.chain(
        _envelope(manifest),
        (problem.under("spec", *fault["loc"]) for fault in faults for problem in _explained(fault)),
        _unknown_keys(written.get("spec")),
        _broken_rules(raw),
        _newer_fields(raw) if manifest.get("apiVersion") == V1ALPHA1 else (),
    )
    return spec, capped(problems), [path for path in empty if path[0] == "spec"]


def _unknown_keys(spec: Any) -> Iterator[Problem]:
    for model, block, path in walk(Spec, spec, ("spec",)):
        yield from _strangers(block, blocks_of(model), path)


def _strangers(block: Object, known: Collection[str], path: Path) -> Iterator[Problem]:
    return (Problem((*path, key), _advice(key, block[key], known, path)) for key in block if key not in known)


def _broken_rules(spec: Any) -> Iterator[Problem]:
    for model, block, path in walk(Spec, spec, ("spec",)):
        for rule in model.rules:
            if not rule.holds(block):
                text = rule.message if isinstance(rule.message, str) else rule.message(block)
                yield Problem((*path, *dotted(rule.field)) if rule.field else path, text)


def _sound_part(raw: Any, faults: list[ErrorDetails]) -> Spec | None:
    """Return the spec without its faulty values, so that later checks have their say in the same run.

    Return None if a known block is at fault, as what follows from its absence would only mislead, or if there is no
    room to report more.
    """
    if len(faults) > MAX_PROBLEMS:
        return None
    for fault in faults:
        is_block = isinstance(fault["input"], dict) or fault["type"] == "model_type"
        if (is_block and fault["type"] != "extra_forbidden") or not all(isinstance(step, str) for step in fault["loc"]):
            return None
        removal: Any = None
        for step in reversed(fault["loc"]):
            removal = {step: removal}
        raw = merge_patch(raw, removal)
    try:
        return Spec.model_validate(raw)
    except ValidationError:
        return None


def _envelope(manifest: Object) -> Iterator[Problem]:
    if manifest.get("apiVersion") not in (V1, V1ALPHA1):
        yield Problem(("apiVersion",), f"is missing or unknown; write {V1}")
    yield from _strangers(manifest, _TOP_LEVEL, ())
    yield from metadata_problems(manifest.get("metadata", {}))


def metadata_problems(metadata: Any) -> list[Problem]:
    return Schema("ObjectMeta").problems(metadata, "metadata")


def _explained(detail: ErrorDetails) -> list[Problem]:
    """Return pydantic's error in our words. Its own would name Python types and show the value."""
    context = detail.get("ctx", {})
    if isinstance(context.get("error"), SpecError):
        return list(context["error"].problems)
    texts = {
        "missing": "is required; add it",
        "model_type": f"is {kind_of(detail['input'])}; write a mapping ({{}} for an empty one)",
        "list_type": f"is {kind_of(detail['input'])}; write a list, with a dash before each item",
        "literal_error": f"is not one of the known values; write {context.get('expected')}",
        "greater_than_equal": f"is too small; write {context.get('ge')} or more",
        "less_than_equal": f"is too large; write {context.get('le')} or less",
    }
    return [] if detail["type"] == "extra_forbidden" else [Problem((), texts.get(detail["type"], detail["msg"]))]


def _newer_fields(spec: Any) -> Iterator[Problem]:
    remedy = f"in {V1ALPHA1}; change apiVersion to {V1}, which takes the rest as it is"
    for path in ONLY_IN_V1:
        if dig(spec, *path.split(".")) is not None:
            yield Problem(dotted(f"spec.{path}"), f"does not exist {remedy}")
    if dig(spec, "services", "offlineStore", "persistence", "store", "type") == "oracle":
        yield Problem(dotted("spec.services.offlineStore.persistence.store.type"), f"cannot be oracle {remedy}")
    if isinstance(oidc := dig(spec, "authz", "oidc"), dict) and "secretRef" not in oidc:
        yield Problem(dotted("spec.authz.oidc.secretRef"), f"is required {remedy}")


@functools.cache
def blocks_of(model: type[Model]) -> dict[str, type[Model] | None]:
    """Return a model's keys as they are written, each with the model of its value if that is a block."""
    return {field.alias or name: _model_in(field.annotation) for name, field in model.model_fields.items()}


def walk(model: type[Model], data: Any, path: Path) -> Iterator[tuple[type[Model], Object, Path]]:
    """Yield each block that is written as a mapping, with its model."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from walk(model, item, (*path, index))
    elif isinstance(data, dict):
        yield model, data, path
        for key, inner in blocks_of(model).items():
            if inner and key in data:
                yield from walk(inner, data[key], (*path, key))


def _advice(key: str, value: Any, known: Collection[str], place: Path) -> str:
    """Say what to do about an unknown key in the block at `place`: its likely spelling, or where it belongs.

    A place is named only if the key would mean there what it was meant to mean here.
    """
    if _SYNONYMS.get(key) in known:
        return f"unknown field; did you mean {_SYNONYMS[key]}?"
    likely, here = likely_key(key, known), tuple(step for step in place if isinstance(step, str))
    if likely and likely.lower() == key.lower():
        return unknown_field(key, known)
    spelling = f", or did you mean {likely}?" if likely else ""
    homes = list(_homes(key, Spec, ("spec",)))
    if near := _nearest([home for home in homes if _is_same_part(key, home, here)], here):
        if len(near) == 1 or here not in _WHOLE_STORE:
            return f"unknown field here; move it under {' or '.join(near)}{spelling}"
        return f"unknown field here; each part has its own, so put it in the one that you mean: {', '.join(near)}"
    if isinstance(value, dict) and value and not likely and value.keys() <= {*known}:
        return f"unknown field; put its keys directly under {spell(place) or 'the top level'}"
    if wide := [".".join((*home, key)) for home in homes if home in _WHOLE_STORE]:
        return f"unknown field here; remove it, as there is only {wide[0]}, for the whole store{spelling}"
    return unknown_field(key, known)


def _is_same_part(key: str, home: tuple[str, ...], here: tuple[str, ...]) -> bool:
    """Say whether a key that moves from here to there still configures the same server, store or feature."""
    if here in _WHOLE_STORE:
        return True
    size = next(len(it) + 1 for it in reversed((*_WHOLE_STORE, _SERVERS)) if here[: len(it)] == it and here != it)
    fork = next(({a, b} for a, b in zip(home, here, strict=False) if a != b), set())
    if key in _GENERIC and (fork or ("tls" in home) != ("tls" in here)):
        return False
    return home[:size] == here[:size] and not any(fork and fork <= choice for choice in _CHOICES)


def _nearest(homes: list[tuple[str, ...]], here: tuple[str, ...]) -> list[str]:
    """Return the homes nearest to this place. From a block of the whole store, no part is nearer than another."""
    if here in _WHOLE_STORE:
        homes = [home for home in homes if home in _WHOLE_STORE] or homes
        return [".".join(home) for home in homes]

    def distance(home: tuple[str, ...]) -> tuple[int, int]:
        return -max(size for size in range(len(here) + 1) if home[:size] == here[:size]), len(home)

    return [".".join(home) for home in homes if distance(home) == min(map(distance, homes))]


def _homes(key: str, model: type[Model], path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Yield the path of each block that takes this key."""
    for name, inner in blocks_of(model).items():
        if name == key:
            yield path
        if inner:
            yield from _homes(key, inner, (*path, name))


def _model_in(annotation: Any) -> type[Model] | None:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)
