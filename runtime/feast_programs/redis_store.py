"""Two corrections to Feast's Redis online store, for the length of a Job's program.

The faults, in Feast 0.58 to 0.68:
- A row is not written unless it is newer than the stored one. So materializing again fills no added column.
- Deleting a view picks keys by the end of the project's name. So `prod` also erases the view in `preprod`.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import islice
from typing import Any
from unittest import mock

from feast.infra.online_stores.helpers import _mmh3, _redis_key, _redis_key_prefix
from feast.utils import make_tzaware
from google.protobuf.timestamp_pb2 import Timestamp

_BATCH = 1000
_WORD = 4


def install() -> None:
    if not find_spec("redis"):
        return
    from feast.infra.online_stores.redis import RedisOnlineStore

    write, delete = RedisOnlineStore.online_write_batch, RedisOnlineStore.delete_table

    def online_write_batch(self: Any, config: Any, table: Any, data: list[Any], progress: Any) -> None:
        _rewrite_rows(self._get_client(config.online_store), config, table, data)
        write(self, config, table, data, progress)

    def delete_table(self: Any, config: Any, table: Any) -> None:
        client = self._get_client(config.online_store)
        with mock.patch.object(client, "scan_iter", partial(_own_keys, client.scan_iter, config.project)):
            delete(self, config, table)

    RedisOnlineStore.online_write_batch, RedisOnlineStore.delete_table = online_write_batch, delete_table


def count_rows(store: Any, view: Any, column: str) -> tuple[int, int]:
    """Return how many rows a view has in Redis, and how many of them lack the column."""
    config, name = store.config, _stored_name(view, store.config)
    client = store._get_provider().online_store._get_client(config.online_store)
    pattern = _redis_key_prefix(view.join_keys) + b"*" + config.project.encode()
    keys, rows, lacking = _own_keys(client.scan_iter, config.project, pattern), 0, 0
    while batch := list(islice(keys, _BATCH)):
        with client.pipeline(transaction=False) as pipeline:
            for key in batch:
                pipeline.hmget(key, [f"_ts:{name}", _mmh3(f"{name}:{column}")])
            values = [value for time, value in pipeline.execute() if time is not None]
        rows, lacking = rows + len(values), lacking + values.count(None)
    return rows, lacking


def _rewrite_rows(client: Any, config: Any, view: Any, data: list[Any]) -> None:
    """Write the rows whose time is that of the stored row. A newer stored row, such as a pushed one, stays."""
    name, version = _stored_name(view, config), config.entity_key_serialization_version
    keys = [_redis_key(config.project, row[0], entity_key_serialization_version=version) for row in data]
    with client.pipeline(transaction=False) as pipeline:
        for key in keys:
            pipeline.hget(key, f"_ts:{name}")
        for key, stored, (_entity, values, time, _created) in zip(keys, pipeline.execute(), data, strict=True):
            if stored is not None and _is_same_time(Timestamp.FromString(stored), time):
                fields = {_mmh3(f"{name}:{column}"): value.SerializeToString() for column, value in values.items()}
                pipeline.hset(key, mapping=fields)
        pipeline.execute()


def _is_same_time(stored: Any, time: Any) -> bool:
    given = Timestamp()
    given.FromDatetime(make_tzaware(time))
    return stored.seconds == given.seconds and stored.nanos in (given.nanos, 0)  # Older versions store whole seconds.


def _stored_name(view: Any, config: Any) -> str:
    from feast.infra.online_stores import redis

    return str(redis._versioned_fv_name(view, config) if hasattr(redis, "_versioned_fv_name") else view.name)


def _own_keys(scan: Any, project: str, pattern: bytes) -> Iterator[bytes]:
    return (key for key in scan(pattern, count=_BATCH) if _project_of(key) == project.encode())


def _project_of(key: bytes) -> bytes | None:
    """Return what follows the entity in a key: a count, then that many names and values, each with type and length."""
    try:
        (count,), end = struct.unpack_from("<I", key), _WORD
        for _part in range(2 * count):
            end += 2 * _WORD + struct.unpack_from("<I", key, end + _WORD)[0]
    except struct.error:
        return None
    return key[end:]
