"""A FeatureStore manifest checked as the CRD checks it, with no CRD, and with every fault reported at once."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from .._data import Object, dig, merge_patch
from .._errors import MAX_PROBLEMS, Path, Problem, SpecError, capped, dotted
from .embedded import Schema
from .models.extensions import VERBATIM
from .models.spec import Spec
from .outline import advice, blocks_of, walk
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
        known = blocks_of(model)
        yield from (
            Problem((*path, key), advice(key, block[key], list(known), path)) for key in block if key not in known
        )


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
    for key in manifest:
        if key not in _TOP_LEVEL:
            yield Problem((key,), advice(key, manifest[key], _TOP_LEVEL, ()))
    yield from metadata_problems(manifest.get("metadata", {}))


def metadata_problems(metadata: Any) -> Iterator[Problem]:
    try:
        Schema("ObjectMeta")(metadata)
    except SpecError as error:
        yield from (problem.under("metadata") for problem in error.problems)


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
