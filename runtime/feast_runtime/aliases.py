"""Serve a view that a feature service has under another name, with the values of its own key.

The faults, in Feast 0.58 to 0.69:
- If a request has both a join key and its alias, the aliased view is read by whichever comes last in the JSON. If the
  request lacks the alias, the view is read by the key. Either way one entity gets another's values.
- A service that has a view both under its name and under an alias cannot be compared, and so is never served, and
  cannot be applied a second time.
"""

from __future__ import annotations

from typing import Any

from . import Function
from .corrections import correction


@correction("feast.utils", "_get_table_entity_values")
def read_by_alias(original: Function, view: Any, join_keys: Any, columns: dict[str, Any]) -> Any:
    """Hide from a view the keys that it has aliases for. Two keys may be each other's alias."""
    aliases = view.projection.join_key_map
    hidden = set(aliases) - set(aliases.values())
    return original(view, join_keys, {key: it for key, it in columns.items() if key not in hidden})


@correction("feast.feature_view_projection:FeatureViewProjection", "__lt__")
def sort_by_name(original: Function, one: Any, other: Any) -> Any:
    """Feast sorts a service's views by all their fields, and so compares an alias with None."""
    names = one.name_to_use(), other.name_to_use()
    return original(one, other) if names[0] == names[1] else names[0] < names[1]
