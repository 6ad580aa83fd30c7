"""Find online rows that Feast cannot read, as their keys are of another `entity_key_serialization_version`.

Feast looks a row up by one version only, and gives null for a row that it does not find.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from typing import Any

from feast.infra.key_encoding_utils import serialize_entity_key_prefix
from feast.protos.feast.types.Value_pb2 import ValueType

from .online_stores import Table, traits_of

_SETTING = "spec.extensions.featureStoreYaml.entity_key_serialization_version"
_HEAD = struct.Struct("<II")
"""The type and the length that come before each value of a key."""


def version_read(config: Any) -> int:
    """Return the version by which Feast looks rows up."""
    return traits_of(config).key_version or int(config.entity_key_serialization_version)


def judged(keys: Iterable[tuple[Table, bytes]], config: Any) -> Iterator[tuple[str, int]]:
    """Yield the table's name and the version for each stored key. One that is of other join keys is left out."""
    for table, key in keys:
        if versions := _versions(key, list(table.join_keys)):
            yield table.name, version_read(config) if version_read(config) in versions else max(versions)


def _versions(key: bytes, join_keys: list[str]) -> set[int]:
    """Return the versions that give that key. The first two differ only in the length of a 64-bit number."""
    if key.startswith(serialize_entity_key_prefix(join_keys, 3)):
        return {3}
    if not key.startswith(start := serialize_entity_key_prefix(join_keys, 2)):
        return set()
    position = len(start)
    for _name in join_keys:
        kind, length = _HEAD.unpack_from(key, position) if position + _HEAD.size <= len(key) else (0, len(key))
        if (position := position + _HEAD.size + length) > len(key):
            return set()
        if kind == ValueType.INT64:
            return {1 if length == struct.calcsize("<l") else 2}
    return {1, 2}


def mismatch(stored: int, config: Any) -> str:
    """Say what is wrong with rows of that version, and how to go on reading them if that can be done."""
    problem = f"have keys of version {stored}, and read as null by version {version_read(config)}"
    if not traits_of(config).key_version:
        return f"{problem}. To go on reading them, set {_SETTING}: {stored}"
    batched = ", though it writes version 2 with batch_write" * bool(getattr(config.online_store, "batch_write", False))
    return f"{problem}. Feast reads {config.online_store.type} by no other, whatever its settings say{batched}"
