"""Have the online server give the same answers from every process, and spend less on them.

The faults:
- In Feast 0.58 to 0.69, a view's columns are ordered by a hash that differs from process to process.
- In 0.66 to 0.69, it builds a feature service anew for each request, hands each small step to another thread, and
  formats a row's time once for each of its features.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from feast import feature_server, utils

from . import Function
from .corrections import around, correction

_MOST_REMEMBERED = 256
_PLAIN = frozenset(("int32_val", "int64_val", "string_val", "bool_val"))


@correction("feast.utils", "_group_feature_refs")
def in_order(original: Function, features: list[str], *arguments: Any, **keywords: Any) -> Any:
    """Give each view's columns in the order asked. Those that only an on-demand view needs come last."""
    stored, on_demand = original(features, *arguments, **keywords)
    asked = [(view.partition("@")[0], name) for view, _colon, name in (it.rpartition(":") for it in features)]
    places = {key: place for place, key in enumerate(dict.fromkeys(asked))}
    for view, names in (*stored, *on_demand):
        title = view.projection.name_to_use().partition("@")[0]  # A version may follow.
        names[:] = [name for _place, name in sorted((places.get((title, it), len(places)), it) for it in names)]
    return stored, on_demand


def format_times_once(_store: Any) -> None:
    from feast.feature_server_utils import _timestamp_to_str
    from google.protobuf.timestamp_pb2 import Timestamp

    from .columns import Answer

    @around(feature_server, "convert_response_to_dict")
    def convert(original: Function, response: Any) -> Any:
        times = [tuple(it.event_timestamps) for it in Answer.FromString(response.SerializeToString()).results]
        for column in response.results:  # The server has no further use for the message.
            column.ClearField("event_timestamps")
        answer, distinct = original(response), set(times)
        texts = {it: _timestamp_to_str(Timestamp.FromString(it)) for it in set().union(*distinct)}
        columns = {column: [texts[it] for it in column] for column in distinct}
        for result, column in zip(answer["results"], times, strict=True):
            if column:
                result["event_timestamps"] = columns[column]
        return answer


def take_plain_values(_store: Any) -> None:
    """Take a plain value as it is. Feast first asks whether it is any of ten rare kinds."""
    from feast import feature_server_utils

    others = feature_server_utils._value_to_native

    def to_native(value: Any) -> Any:
        kind = value.WhichOneof("val")
        return getattr(value, kind) if kind in _PLAIN else others(value)

    feature_server_utils._value_to_native = to_native


def remember_look_ups(store: Any) -> None:
    """Keep what a request looks up in the registry's cache for as long as that lasts, and use no thread for it."""
    registry = store.registry
    if not hasattr(registry, "is_cache_valid"):  # A remote registry has no cache.
        return
    look_ups, remembered_for = (store.get_feature_service, utils._get_feature_views_to_use), None

    @lru_cache(_MOST_REMEMBERED)
    def remembered(function: Function, arguments: tuple[Any, ...], **keywords: Any) -> Any:
        return function(*(list(it) if isinstance(it, tuple) else it for it in arguments), **keywords)

    @around(feature_server, "run_in_threadpool")
    async def run(original: Function, function: Function, *arguments: Any, **keywords: Any) -> Any:
        nonlocal remembered_for
        if function is feature_server.convert_response_to_dict:
            return function(*arguments)
        if function not in look_ups or not keywords.get("allow_cache") or not registry.is_cache_valid():
            return await original(function, *arguments, **keywords)
        registry.list_entities(store.project, allow_cache=True)  # This makes Feast notice a file that has changed.
        if remembered_for is not (definitions := registry.cached_registry_proto):
            remembered.cache_clear()
            remembered_for = definitions
        key = tuple(tuple(it) if isinstance(it, list) else it for it in arguments)
        return remembered(function, key, **keywords)
