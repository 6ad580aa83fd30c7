"""Put the online store's rows into an answer as the bytes that they are.

The fault, in Feast 0.66 to 0.69: it makes a message of each value and of each time, and copies those one by one. From
Redis it also reads each view of each entity with a command of its own, which is packed in Python.

This takes the place of two of Feast's functions, and so is only for the versions that a test has compared it with.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from datetime import datetime, timezone
from functools import partial
from typing import Any

from feast import metrics, utils
from feast.protos.feast.serving.ServingService_pb2 import FieldStatus
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.timestamp_pb2 import Timestamp

from . import Function, feast_version
from .corrections import around

_NEWEST = (0, 69)
_PRESENT, _NOT_FOUND, _TOO_OLD = FieldStatus.PRESENT, FieldStatus.NOT_FOUND, FieldStatus.OUTSIDE_MAX_AGE


def _messages_of_bytes() -> tuple[Any, Any]:
    """Return twins of Feast's answer and of its columns, in which values and times stay serialized."""
    field = descriptor_pb2.FieldDescriptorProto
    repeated = partial(field, label=field.LABEL_REPEATED)
    file = descriptor_pb2.FileDescriptorProto(name="answer.proto", syntax="proto3")
    kinds = {"values": field.TYPE_BYTES, "statuses": field.TYPE_INT32, "event_timestamps": field.TYPE_BYTES}
    fields = [repeated(name=name, number=number, type=kinds[name]) for number, name in enumerate(kinds, 1)]
    results = repeated(name="results", number=2, type=field.TYPE_MESSAGE, type_name="Column")
    file.message_type.add(name="Column", field=fields)
    file.message_type.add(name="Answer", field=[results])
    messages = message_factory.GetMessages([file])
    return messages["Answer"], messages["Column"]


Answer, Column = _messages_of_bytes()


def install(store: Any) -> None:
    if feast_version() > _NEWEST:
        raise NotImplementedError("its answers have not been compared with this version's")
    utils._populate_response_from_feature_data = _add_rows
    if getattr(store.config.online_store, "type", None) == "redis":
        _read_redis_by_columns()


def _add_rows(
    requested_features: list[str],
    read_rows: Sequence[tuple[datetime | None, dict[str, Any] | None]],
    indexes: Sequence[Sequence[int]],
    online_features_response: Any,
    full_feature_names: bool,
    table: Any,
    output_len: int,
    include_feature_view_version_metadata: bool = False,
) -> None:
    """Add the rows that any store has read. It has Feast's parameters."""
    rows = [row or {} for _time, row in read_rows]
    columns = {
        name: [it[name].SerializeToString() if name in it else None for it in rows] for name in requested_features
    }
    times = [it and _timestamp(it) for it, _row in read_rows]
    _add_names(online_features_response, table, columns, full_feature_names, include_feature_view_version_metadata)
    _add_columns(online_features_response, table, columns.values(), times, indexes, output_len)


def _timestamp(moment: datetime) -> Any:
    message = Timestamp()
    message.FromDatetime(moment)
    return message


def _add_names(response: Any, view: Any, names: Iterable[str], has_full_names: bool, has_versions: bool) -> None:
    metadata, projection = response.metadata, view.projection
    prefix = f"{projection.name_to_use()}__" if has_full_names else ""
    metadata.feature_names.val.extend([prefix + name for name in names])
    title = projection.name_alias or projection.name
    if has_versions and all(it.name != title for it in metadata.feature_view_metadata):
        metadata.feature_view_metadata.add(name=title, version=getattr(view, "current_version_number", 0) or 0)


def _add_columns(
    response: Any,
    view: Any,
    columns: Iterable[Sequence[bytes | None]],
    times: list[Any],
    indexes: Sequence[Sequence[int]],
    length: int,
) -> None:
    """Add a view's values. Each column and `times` have an item for each entity, or None; `indexes` has its places."""
    entities = [-1] * length  # A place that no entity fills gets the None that is put last.
    for entity, places in enumerate(indexes):
        for place in places:
            entities[place] = entity
    times = [*times, None]
    ttl = int(view.ttl.total_seconds()) if feast_version() >= (0, 69) and getattr(view, "ttl", None) else 0
    oldest = int(time.time()) - ttl
    is_old = [ttl > 0 and it is not None and it.seconds < oldest for it in times]
    found = [_TOO_OLD if is_old[it] else _PRESENT for it in entities]
    serialized = [b"" if it is None else it.SerializeToString() for it in times]
    answer, every_status = Answer(), []
    whole = Column(statuses=found, event_timestamps=[serialized[it] for it in entities])
    for column in columns:
        values, statuses = list(map([*column, None].__getitem__, entities)), found
        (added := answer.results.add()).CopyFrom(whole)
        if None in values:
            statuses = [_NOT_FOUND if it is None else was for it, was in zip(values, found, strict=True)]
            values, added.statuses[:] = [it or b"" for it in values], statuses
        added.values.extend(values)
        every_status += statuses
    response.MergeFromString(answer.SerializeToString())
    counts = [every_status.count(it) for it in (_PRESENT, _NOT_FOUND, _TOO_OLD)]
    metrics.track_feature_statuses(view.name, *(counts if counts[-1] else counts[:-1]))  # Before 0.69 it takes two.


def _read_redis_by_columns() -> None:
    from feast.infra.online_stores.redis import RedisOnlineStore, _versioned_fv_name
    from redis.asyncio.connection import AbstractConnection
    from redis.utils import HIREDIS_AVAILABLE

    @around(RedisOnlineStore, "_read_features_per_fv_async")
    async def read(
        _own: Any, store: Any, config: Any, refs: Any, key_values: Any, join_keys: Any, response: Any, *flags: bool
    ) -> None:
        """Read all that is asked of an entity with one command."""
        fields: dict[bytes, list[Any]] = {}
        views, known = [], {}
        for view, names in refs:
            shape = (*view.entities, *view.projection.join_key_map.items())
            if shape not in known:
                rows, indexes, length = utils._get_unique_entities(view, key_values, join_keys)
                keys = store._generate_redis_keys_for_entities(config, utils._get_entity_key_protos(rows))
                known[shape] = keys, indexes, length
            # The last of these is the field with the view's time.
            _names, wanted = store._generate_hset_keys_for_features(view, [*names], _versioned_fv_name(view, config))
            parts = []
            for key in known[shape][0]:
                start = len(of_key := fields.setdefault(key, []))
                of_key += wanted
                parts.append((key, slice(start, len(of_key))))
            views.append((view, names, parts, *known[shape][1:]))
        client = await store._get_client_async(config.online_store)
        async with client.pipeline(transaction=False) as pipeline:
            for key, of_key in fields.items():
                pipeline.execute_command("HMGET", key, *of_key)
            replies = dict(zip(fields, await pipeline.execute(), strict=True))
        for view, names, parts, indexes, length in views:
            by_entity = [replies[key][part] for key, part in parts]
            *values, times = zip(*by_entity, strict=True) if by_entity else [()] * (len(names) + 1)
            # To Feast, a field that Redis lacks is there, and null.
            columns = {name: [it or b"" for it in column] for name, column in zip(names, values, strict=True)}
            _add_names(response, view, columns, *flags)
            _add_columns(response, view, columns.values(), list(map(_stored_time, times)), indexes, length)

    if HIREDIS_AVAILABLE:
        import hiredis

        @around(AbstractConnection, "pack_command")
        def pack(original: Function, connection: Any, *words: Any) -> Any:
            return [hiredis.pack_command(words)] if words[0] == "HMGET" else original(connection, *words)


def _stored_time(content: bytes | None) -> Any:
    """Feast takes a time through a float and a datetime. That changes none of whole microseconds, up to 2106."""
    stored = Timestamp.FromString(content or b"")
    if stored.nanos % 1000 == 0 and 0 <= stored.seconds < 2**32:
        return stored
    return _timestamp(datetime.fromtimestamp(stored.seconds + stored.nanos / 1e9, timezone.utc))
