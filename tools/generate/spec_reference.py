"""The page of the manual that lists every field of a spec, from the models."""

from __future__ import annotations

import typing
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BeforeValidator
from pydantic.fields import FieldInfo

from ansible_collections.feastops.k8s.plugins.module_utils._spec.embedded import Schema
from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.base import Model, Reference
from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.spec import Spec
from ansible_collections.feastops.k8s.plugins.module_utils._spec.validation import ONLY_IN_V1, blocks_of

TARGET = "docs/spec.md"

_INTRODUCTION = """# The spec

<!-- Written from the models by `make generate`; do not edit. -->

Every field of a `FeatureStore` in `feast.dev/v1`. A type in italics is Kubernetes' own, and is checked against its
schema. A *reference* is `{name: ...}`, naming an object in the store's namespace.
"""
_WORDS = {
    "string": "text",
    "boolean": "boolean",
    "int32": "integer",
    "int64": "integer",
    "IntOrString": "integer or percentage",
    "TextOrTexts": "text, or list of text",
    "any": "anything",
}


def render() -> str:
    places: dict[type[Model], list[str]] = {}
    for model, path in _blocks(Spec, "spec"):
        places.setdefault(model, []).append(path)
    sections = [_section(model, places) for model in places]
    older = (
        "## `feast.dev/v1alpha1`\n\nThe older version is the same, except that `authz.oidc` needs `secretRef`, the "
        "offline store cannot be `oracle`, and these\nfields do not exist:\n\n"
    )
    return "\n".join([_INTRODUCTION, *sections, older + "".join(f"- `{path}`\n" for path in sorted(ONLY_IN_V1))])


def _blocks(model: type[Model], path: str) -> Iterator[tuple[type[Model], str]]:
    yield model, path
    for key, inner in blocks_of(model).items():
        if inner and inner is not Reference:
            yield from _blocks(inner, f"{path}.{key}".removeprefix("spec."))


def _section(model: type[Model], places: dict[type[Model], list[str]]) -> str:
    first, *others = places[model]
    lines = [f"## `{first}`", ""]
    if others:
        lines += [f"Also at {', '.join(f'`{path}`' for path in others)}.", ""]
    lines += (f"It {rule.summary}.\n" for rule in model.rules if rule.summary and not rule.field)
    lines += ["| Field | Type | Meaning |", "|---|---|---|"]
    for (key, inner), field in zip(blocks_of(model).items(), model.model_fields.values(), strict=True):
        lines.append(f"| `{key}` | {_type(field, inner, places)} | {_meaning(field)} |")
    return "\n".join([*lines, ""])


def _type(field: FieldInfo, inner: type[Model] | None, places: dict[type[Model], list[str]]) -> str:
    if inner is Reference:
        return "reference"
    if inner:
        anchor = places[inner][0].replace(".", "").lower()
        return f"list of [blocks](#{anchor})" if typing.get_origin(field.annotation) is list else f"[block](#{anchor})"
    for part in (*field.metadata, *_parts(field.annotation)):
        if isinstance(part, BeforeValidator) and isinstance(part.func, Schema):
            return _in_words(part.func.type)
        if typing.get_origin(part) is Literal:
            return ", ".join(f"`{value}`" for value in typing.get_args(part))
    raise TypeError(f"{field.alias} has a type that the reference cannot name")


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in typing.get_args(annotation):
        yield from _parts(argument)


def _in_words(notation: str) -> str:
    if notation.startswith(("[]", "{}")):
        return f"{'list of' if notation[0] == '[' else 'mapping to'} {_in_words(notation[2:])}"
    return _WORDS.get(notation, f"*{notation}*")


def _meaning(field: FieldInfo) -> str:
    notes = [f"At least {bound.ge}." for bound in field.metadata if hasattr(bound, "ge")]
    if field.is_required():
        notes.append("**Required.**")
    elif field.default and not isinstance(field.default, Model):
        notes.append(f"The default is `{str(field.default).lower()}`.")
    return " ".join([field.description or "", *notes])
