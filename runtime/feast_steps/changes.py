"""What differs between two snapshots' definitions, as a line for each object."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from . import snapshot
from .snapshot import DEFINITIONS, DUMMY, Key, Snapshot

# Times, and the pickle of a function whose text is beside it, differ from one apply to the next. Only some of
# Feast's ways to write a source note its class.
_UNSTABLE = ("meta", "project", "body", "data_source_class_type")
_COSMETIC = {"description", "tags", "owner", "org", "ttl"}
_LONGEST_VALUE, _MOST_FIELDS = 60, 8


@dataclass(frozen=True)
class Change:
    key: Key
    before: Any
    after: Any
    """The entries. One is None if the object is created or deleted."""

    @property
    def title(self) -> str:
        return f"{DEFINITIONS[self.key[0]]} {self.key[1]}"

    @property
    def fields(self) -> list[tuple[tuple[str, ...], str]]:
        """The path of each field that changes, and how it does."""
        return list(_differences(plain(self.before), plain(self.after))) if self.before and self.after else []

    @property
    def alters_values(self) -> bool:
        """Whether an object is new, or changes in more than its description."""
        return self.before is None or any(_COSMETIC.isdisjoint(_field_names(path)) for path, _how in self.fields)

    @property
    def needs_consent(self) -> bool:
        """Whether it deletes a view, anything else that holds data, or a permission."""
        kind, holds_data = self.key[0], getattr(snapshot.spec_of(self.before), "precompute_online", False)
        return self.after is None and (kind.endswith("views") or kind == "permissions" or holds_data)

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            return f"{'create' if self.before is None else 'delete'} {self.title}"
        fields = [f"{'.'.join(path)} {how}" for path, how in self.fields]
        more = [f"and {len(fields) - _MOST_FIELDS} more"] if len(fields) > _MOST_FIELDS else []
        return f"update {self.title}: {'; '.join([*fields[:_MOST_FIELDS], *more])}"


def between(before: Snapshot, after: Snapshot) -> list[Change]:
    old, new = (snapshot.entries(it, DEFINITIONS) for it in (before, after))
    keys = sorted({*old, *new} - {DUMMY}, key=lambda key: (list(DEFINITIONS).index(key[0]), key[1]))
    return [
        Change(key, old.get(key), new.get(key))
        for key in keys
        if key not in old or key not in new or plain(old[key]) != plain(new[key])
    ]


def plain(entry: Any) -> Any:
    """Return what an entry defines, as plain data that is the same for the same definition."""
    spec = snapshot.copy(snapshot.spec_of(entry))
    _clear_unstable(spec)
    return _by_name(MessageToDict(spec, preserving_proto_field_name=True))


def _clear_unstable(message: Any) -> None:
    for field, value in message.ListFields():
        if field.name in _UNSTABLE:
            message.ClearField(field.name)
        elif field.message_type:
            inner = [value] if isinstance(value, Message) else value.values() if hasattr(value, "values") else value
            for item in inner:
                if isinstance(item, Message):
                    _clear_unstable(item)


def _by_name(node: Any) -> Any:
    """Turn each list of named things into a mapping, so that a change is told by name and not by position."""
    if isinstance(node, dict):
        return {key: _by_name(value) for key, value in node.items()}
    if not isinstance(node, list):
        return node
    if not isinstance(node[0], dict):
        return sorted(node)
    names = [it.get("feature_view_name_alias") or it.get("feature_view_name") or it.get("name") for it in node]
    is_named = all(names) and len(set(names)) == len(names)
    return {name if is_named else str(index): _by_name(node[index]) for index, name in enumerate(names)}


def _differences(old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted({*old, *new}):
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif old != new:
        was, becomes = _shown(old), _shown(new)
        if old is None or new is None:
            yield path, "removed" if new is None else f"set to {becomes}" if becomes else "added"
        else:
            yield path, f"{was} -> {becomes}" if was and becomes else "changed"


def _shown(value: Any) -> str:
    """Return a short value as text. A long one is left out whole, as a part of a password could not be masked."""
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return "" if isinstance(value, dict) or len(text) > _LONGEST_VALUE or "\n" in text else text


def _field_names(path: tuple[str, ...]) -> list[str]:
    """Leave out the names of columns, as one may well be called `owner`."""
    holders = ("features", "entity_columns", "feature_columns", "field_mapping")
    return [step for before, step in zip(("", *path), path, strict=False) if before not in holders]
