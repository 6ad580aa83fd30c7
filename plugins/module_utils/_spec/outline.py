"""The shape of the models, for what walks a spec without being one of them: rules, hints, the reference."""

from __future__ import annotations

import functools
import typing
from collections.abc import Iterator
from typing import Any

from .._data import Object
from .._errors import Path
from .embedded import likely_key, unknown_field
from .models.base import Model
from .models.spec import Spec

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


@functools.cache
def blocks_of(model: type[Model]) -> dict[str, type[Model] | None]:
    """A model's keys as they are written, each with the model of its value if that is a block."""
    return {field.alias or name: _model_in(field.annotation) for name, field in model.model_fields.items()}


def walk(model: type[Model], data: Any, path: Path) -> Iterator[tuple[type[Model], Object, Path]]:
    """Yield each block that is written as a mapping, with its model."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from walk(model, item, (*path, index))
    elif isinstance(data, dict):
        yield model, data, path
        for key, inner in _inner_blocks(model):
            if key in data:
                yield from walk(inner, data[key], (*path, key))


@functools.cache
def _inner_blocks(model: type[Model]) -> list[tuple[str, type[Model]]]:
    return [(key, inner) for key, inner in blocks_of(model).items() if inner]


def advice(key: str, known: list[str], place: Path) -> str:
    """What to do about an unknown key in the block at `place`: its likely spelling, or where it belongs."""
    if _SYNONYMS.get(key) in known:
        return f"unknown field; did you mean {_SYNONYMS[key]}?"
    homes = _homes().get(key, [])
    likely = likely_key(key, known)
    if not homes or (likely and likely.lower() == key.lower()):
        return unknown_field(key, known)

    def distance(home: tuple[str, ...]) -> tuple[int, int]:
        shared = next((index for index, (a, b) in enumerate(zip(home, place, strict=False)) if a != b), None)
        return -(min(len(home), len(place)) if shared is None else shared), len(home)

    nearest = min(map(distance, homes))
    best = [".".join(home) for home in homes if distance(home) == nearest]
    return f"unknown field here; move it under {' or '.join(best)}" + (f", or did you mean {likely}?" if likely else "")


@functools.cache
def _homes() -> dict[str, list[tuple[str, ...]]]:
    homes: dict[str, list[tuple[str, ...]]] = {}

    def visit(model: type[Model], path: tuple[str, ...]) -> None:
        for key, inner in blocks_of(model).items():
            homes.setdefault(key, []).append(path)
            if inner:
                visit(inner, (*path, key))

    visit(Spec, ("spec",))
    return homes


def _model_in(annotation: Any) -> type[Model] | None:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)
