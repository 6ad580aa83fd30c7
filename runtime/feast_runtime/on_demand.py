"""Give an on-demand view's function the values of its own sources, and the caller all that it returns.

The faults:
- In Feast 0.58 to 0.69, unless full names are asked for, sources' features of one name are taken for each other. The
  function then gets another view's values, or none, and the answer has two columns of that name.
- In the same versions, with full names, an answer lacks a feature that has the name of one that it is made from.
- In 0.58 to 0.66, with full names, it lacks all features of the mode `python`, and the others' types are guessed from
  their first value. With any names, a singleton gives only the first row.
"""

from __future__ import annotations

from typing import Any

import pyarrow
from feast import FeatureStore, OnDemandFeatureView, utils

from . import Function, feast_version
from .corrections import around

Columns = dict[str, Any]


class _SharedNameError(Exception):
    """A request must be read with full names. The argument has the short name for each of those."""


def keep_apart(_store: Any) -> None:
    """Read with full names where short ones would be mixed up, and shorten them in the answer."""

    @around(utils, "_prepare_entities_to_read_from_online_store")
    def prepare(original: Function, *arguments: Any, **keywords: Any) -> Any:
        _keys, stored, _entities, on_demand, asked, *_rest = prepared = original(*arguments, **keywords)
        if on_demand and not keywords.get("full_feature_names", True):
            read = (f"{view.projection.name_to_use()}:{name}" for view, names in stored for name in names)
            short = {it.replace(":", "__"): it.rpartition(":")[2] for it in (*read, *asked)}
            if len(set(short.values())) < len(short):
                raise _SharedNameError(short)
        return prepared

    @around(FeatureStore, "get_online_features")
    def get(original: Function, *arguments: Any, **keywords: Any) -> Any:
        try:
            return original(*arguments, **keywords)
        except _SharedNameError as shared:
            return _renamed(original(*arguments[:3], **keywords | {"full_feature_names": True}), *shared.args)

    @around(FeatureStore, "get_online_features_async")
    async def get_async(original: Function, *arguments: Any, **keywords: Any) -> Any:
        try:
            return await original(*arguments, **keywords)
        except _SharedNameError as shared:
            return _renamed(await original(*arguments[:3], **keywords | {"full_feature_names": True}), *shared.args)


def _renamed(response: Any, short: dict[str, str]) -> Any:
    names = response.proto.metadata.feature_names.val
    names[:] = [short.get(it, it) for it in names]
    return response


def return_all(_store: Any) -> None:
    """Call the functions that run at a read. Feast then picks the columns that were asked for."""
    if feast_version() < (0, 69):
        around(utils, "_augment_response_with_on_demand_transforms")(_with_declared_types)

    @around(OnDemandFeatureView, "transform_dict")
    def with_lists(original: Function, view: Any, columns: Columns, *arguments: Any, **keywords: Any) -> Any:
        if view.write_to_online_store:
            return original(view, columns, *arguments, **keywords)
        given, transformation = _inputs(view, columns), view.feature_transformation
        if not view.singleton:
            return _outputs(view, transformation.transform(given))
        rows = [dict(zip(given, it, strict=True)) for it in zip(*given.values(), strict=True)]
        rows = [it | transformation.udf(it) for it in rows]
        return _outputs(view, {name: [it.get(name) for it in rows] for name in {key: 0 for it in rows for key in it}})

    @around(OnDemandFeatureView, "transform_arrow")
    def with_table(original: Function, view: Any, table: Any, *arguments: Any, **keywords: Any) -> Any:
        if view.write_to_online_store or view.mode != "pandas":
            return original(view, table, *arguments, **keywords)
        given = pyarrow.table(_inputs(view, _columns_of(table)))
        made = view.feature_transformation.transform_arrow(given, view.features)
        return pyarrow.table(_outputs(view, _columns_of(made)))


def _with_declared_types(
    original: Function, response: Any, asked: list[str], views: list[Any], has_full_names: bool, **keywords: Any
) -> Any:
    """Feast finds a feature's type only by its short name, so each view's names are made full afterwards."""
    if not has_full_names:
        return original(response, asked, views, has_full_names, **keywords)
    names, added = response.metadata.feature_names.val, set()
    for title, view in {it.projection.name_to_use(): it for it in views}.items():
        start = len(names)
        original(response, [it for it in asked if it.startswith(f"{title}:")], [view], False, **keywords)
        names[start:] = [f"{title}__{it}" for it in names[start:]]
        added.update(names[start:])
    return added


def _columns_of(table: Any) -> Columns:
    return dict(zip(table.column_names, table.columns, strict=True))


def _inputs(view: Any, columns: Columns) -> Columns:
    """Add what a function may expect: each source's feature under both its short and its full name."""
    both = dict(columns)
    for source in view.source_feature_view_projections.values():
        for feature in source.features:
            full = f"{source.name}__{feature.name}"
            if (column := columns.get(full, columns.get(feature.name))) is not None:
                both[feature.name] = both[full] = column
    return both


def _outputs(view: Any, columns: Columns) -> Columns:
    """Return the view's own features, in the function's order, under both their names."""
    names = [(it.name, view._get_projected_feature_name(it.name)) for it in view.features]
    both = {name: pair for pair in names for name in pair}
    return {name: column for made, column in columns.items() for name in both.get(made, ())}
