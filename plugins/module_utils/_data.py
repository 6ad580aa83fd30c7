"""Small tools for JSON-shaped data."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterator
from typing import Any

from ._errors import Path

Object = dict[str, Any]


def dig(node: Any, *keys: str) -> Any:
    """Return the value at a path of keys, or None where the path ends early."""
    for key in keys:
        if not isinstance(node, dict):
            return None
        node = node.get(key)
    return node


def present(**fields: Any) -> Object:
    """Return the fields that are not None."""
    return {key: value for key, value in fields.items() if value is not None}


def filled(**fields: Any) -> Object:
    """Return the fields that are neither None nor empty. Zero and False are values, and stay."""
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}


def without(mapping: Object, *keys: str) -> Object:
    return {key: value for key, value in mapping.items() if key not in keys}


def merge_patch(target: Any, patch: Any) -> Any:
    """Return the target with a JSON merge patch (RFC 7386) applied.

    Mappings merge, null deletes, and anything else replaces. Neither argument is changed.
    """
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def leaves(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yield every scalar in the data, with its path."""
    if isinstance(node, dict):
        for key, value in node.items():
            yield from leaves(value, (*path, key))
    elif isinstance(node, list):
        for index, value in enumerate(node):
            yield from leaves(value, (*path, index))
    else:
        yield path, node


def compact_json(node: Any) -> str:
    """Return JSON with sorted keys and no spaces, so that the same data gives the same text."""
    return json.dumps(node, sort_keys=True, separators=(",", ":"))


def digest(node: Any) -> str:
    return hashlib.sha256(compact_json(node).encode()).hexdigest()[:12]


def to_base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
