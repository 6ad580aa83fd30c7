"""The shape of the models, for what walks a spec without being one of them: rules, hints, the reference."""

from __future__ import annotations

import functools
import typing
from collections.abc import Iterator
from typing import Any

from .._data import Object
from .._errors import Path, spell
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
        for key, inner in _inner_blocks(model):
            if key in data:
                yield from walk(inner, data[key], (*path, key))


@functools.cache
def _inner_blocks(model: type[Model]) -> list[tuple[str, type[Model]]]:
    return [(key, inner) for key, inner in blocks_of(model).items() if inner]


def advice(key: str, value: Any, known: list[str], place: Path) -> str:
    """Say what to do about an unknown key in the block at `place`: its likely spelling, or where it belongs.

    A place is named only if the key would mean there what it was meant to mean here.
    """
    if _SYNONYMS.get(key) in known:
        return f"unknown field; did you mean {_SYNONYMS[key]}?"
    likely, here = likely_key(key, known), tuple(step for step in place if isinstance(step, str))
    if likely and likely.lower() == key.lower():
        return unknown_field(key, known)
    spelling = f", or did you mean {likely}?" if likely else ""
    homes = _homes().get(key, [])
    if near := _nearest([home for home in homes if _is_same_part(key, home, here)], here):
        if len(near) == 1 or here not in _WHOLE_STORE:
            return f"unknown field here; move it under {' or '.join(near)}{spelling}"
        return f"unknown field here; each part has its own, so put it in the one that you mean: {', '.join(near)}"
    if isinstance(value, dict) and value and not likely and value.keys() <= {*known}:
        return f"unknown field; put its keys directly under {spell(place) or 'the top level'}"
    if wide := [home for home in homes if home in _WHOLE_STORE]:
        return (
            f"unknown field here; remove it, as there is only {'.'.join(wide[0])}.{key}, for the whole store{spelling}"
        )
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
