"""The rows of an online store: what they consist of, how each type of store keeps them, and the version of their keys.

Feast looks a row up by one `entity_key_serialization_version` only, and gives null for a row that it does not find.
"""

from __future__ import annotations

import base64
import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

from feast.infra.key_encoding_utils import serialize_entity_key, serialize_entity_key_prefix
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import Value, ValueType

_SETTING = "spec.extensions.featureStoreYaml.entity_key_serialization_version"
KEY_PART = struct.Struct("<II")
"""The type and the length that come before each name and value of a key."""


@dataclass(frozen=True)
class Traits:
    """How a type of online store behaves. The defaults assume the worst."""

    keeps_newer: bool = False
    """Whether the store itself refuses a row that is older than the stored one, unless `skip_dedup` is set."""
    writes_columns: bool = False
    """Whether one column of a row can be written, and the row's time be read."""
    has_tables: bool = True
    """Whether a view's rows are found by `<project>_<view>`, which another project's view could spell too."""
    longest_name: int | None = None
    """The bytes at which it cuts that name."""
    is_reachable: bool = False
    """Whether `online_stores.py` can look for a view's rows and delete them. Otherwise only Feast can drop a table."""
    takes_many_writers: bool = False
    """Whether it is a server, to which forked processes can each open a connection."""
    rounding: timedelta = timedelta(milliseconds=1)
    """How far above a row's time the stored one may be. Times that differ by no more count as the same."""
    reads_by_key: bool = True
    """Whether a read gives an answer for each key, in their order. Otherwise rows are written unseen."""
    key_version: int | None = None
    """The version of the keys that it reads, if it ignores `entity_key_serialization_version`."""


_TRAITS = {
    "redis": Traits(
        keeps_newer=True, writes_columns=True, has_tables=False, is_reachable=True, takes_many_writers=True
    ),
    "postgres": Traits(writes_columns=True, longest_name=63, is_reachable=True, takes_many_writers=True),
    "sqlite": Traits(writes_columns=True, is_reachable=True),
    "mysql": Traits(writes_columns=True, takes_many_writers=True, rounding=timedelta(seconds=0.5), key_version=3),
    **dict.fromkeys(("hazelcast", "singlestore"), Traits(key_version=3)),
    **dict.fromkeys(("elasticsearch", "hbase", "qdrant"), Traits(reads_by_key=False)),
    "dynamodb": Traits(takes_many_writers=True),
    "cassandra": Traits(writes_columns=True),
}


def type_of(store: Any) -> str:
    """Return the type in the settings of an online or offline store. One of the repository's own may have none."""
    return str(getattr(store, "type", ""))


def traits_of(config: Any) -> Traits:
    return _TRAITS.get(type_of(config.online_store), Traits())


def life_of(config: Any, view: Any) -> int | None:
    """Return the seconds that a view's row lasts after it is written: 0 if for ever, and None if they are not known."""
    kind = type_of(settings := config.online_store).lower()
    if "scylladb" in kind:  # This type and `hybrid` may be named by their classes.
        return int(view.ttl.total_seconds()) if getattr(view, "ttl", None) else 0
    if "hybrid" in kind or kind == "remote":
        return None
    if kind == "aerospike":  # With none, its namespace's setting counts.
        return getattr(settings, "ttl_seconds", None)
    return getattr(settings, "key_ttl_seconds", None) or 0


class Row(NamedTuple):
    """One entity's values, as Feast's `online_write_batch` takes them."""

    key: Any
    values: dict[str, Any]
    time: datetime
    created: datetime | None = None

    @property
    def id(self) -> bytes:
        return id_of(self.key)

    @property
    def witness(self) -> list[str]:
        """Its key and its time as text, by which a later run can tell whether the store still has it."""
        return [base64.b64encode(self.key.SerializeToString()).decode(), in_utc(self.time).isoformat()]

    @classmethod
    def of_witness(cls, witness: Sequence[str]) -> Row:
        return cls(EntityKey.FromString(base64.b64decode(witness[0])), {}, datetime.fromisoformat(witness[1]))

    def __reduce__(self) -> tuple[Any, ...]:
        """Let a worker return it. Feast's messages cannot be pickled."""
        return _unpickled, (self.witness, {name: it.SerializeToString() for name, it in self.values.items()})


def _unpickled(witness: list[str], values: dict[str, bytes]) -> Row:
    return Row.of_witness(witness)._replace(values={name: Value.FromString(it) for name, it in values.items()})


@dataclass(frozen=True)
class Table:
    """Where the rows of one version of a view are."""

    name: str
    join_keys: tuple[str, ...]
    columns: tuple[str, ...]


def is_versioned(config: Any) -> bool:
    return bool(getattr(config.registry, "enable_online_feature_view_versioning", False))


def in_utc(time: datetime) -> datetime:
    return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)


def quoted(name: str, mark: str = '"') -> str:
    """Return a name as SQL takes it."""
    return mark + name.replace(mark, 2 * mark) + mark


def id_of(key: Any) -> bytes:
    return bytes(serialize_entity_key(key, 3))


def plain_value(value: Any) -> Any:
    """Return what a stored value stands for. Null has several spellings, and NaN is one of them."""
    kind = value and value.WhichOneof("val")
    found = getattr(value, kind) if kind not in (None, "null_val") else None
    return None if isinstance(found, float) and math.isnan(found) else found


def key_version_read(config: Any) -> int:
    """Return the version by which Feast looks rows up."""
    return traits_of(config).key_version or int(config.entity_key_serialization_version)


def key_versions(keys: Iterable[tuple[Table, bytes]], config: Any) -> Iterator[tuple[str, int]]:
    """Yield the table's name and the version for each stored key. One that is of other join keys is left out."""
    read = key_version_read(config)
    for table, key in keys:
        if versions := _versions(key, list(table.join_keys)):
            yield table.name, read if read in versions else max(versions)


def _versions(key: bytes, join_keys: list[str]) -> set[int]:
    """Return the versions that give that key. The first two differ only in the length of a 64-bit number."""
    if key.startswith(serialize_entity_key_prefix(join_keys, 3)):
        return {3}
    if not key.startswith(start := serialize_entity_key_prefix(join_keys, 2)):
        return set()
    position = len(start)
    for _name in join_keys:
        kind, length = KEY_PART.unpack_from(key, position) if position + KEY_PART.size <= len(key) else (0, len(key))
        if (position := position + KEY_PART.size + length) > len(key):
            return set()
        if kind == ValueType.INT64:
            return {1 if length == struct.calcsize("<l") else 2}
    return {1, 2}


def key_mismatch(stored: int, config: Any) -> str:
    """Say what is wrong with rows of that version, and how to go on reading them if that can be done."""
    problem = f"have keys of version {stored}, and read as null by version {key_version_read(config)}"
    if not traits_of(config).key_version:
        return f"{problem}. To go on reading them, set {_SETTING}: {stored}"
    batched = ", though it writes version 2 with batch_write" * bool(getattr(config.online_store, "batch_write", False))
    return f"{problem}. Feast reads {config.online_store.type} by no other, whatever its settings say{batched}"
