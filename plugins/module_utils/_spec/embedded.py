"""Kubernetes' own types inside a spec, such as tolerations: checked against its schema, and kept as plain data."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .._data import Object
from .._errors import MAX_PROBLEMS, Path, Problem, SpecError
from . import scalars
from .kubernetes_schema import FIELDS

_SCALARS: dict[str, Callable[[Any], Any]] = {
    "string": scalars.to_text,
    "boolean": scalars.to_bool,
    "int32": lambda value: scalars.to_int(value, scalars.INT32),
    "int64": scalars.to_int,
    "IntOrString": scalars.to_int_or_text,
    "Quantity": scalars.canonical_quantity,
    "any": lambda value: value,
}
# Kubernetes drops empty values but for pointer fields, which its schema does not mark. These are the exceptions.
_KEPT_EMPTY = {"PersistentVolumeClaimSpec.storageClassName"}
_KEPT_FALSE = {"CSIVolumeSource.readOnly", "AzureDiskVolumeSource.readOnly"}
_FIELD = re.compile(r"(?P<name>\w+):?(?P<type>(\[(?P<keys>[\w,]*)\])?[\w{}]*)(?P<marks>[!=~]*)")


@dataclass(frozen=True)
class Schema:
    """A type, such as `[]Toleration`. Calling it checks a value and returns its stored form."""

    type: str
    keys: tuple[str, ...] = ()
    """For a list, the fields that no two items may share."""
    merge_key: str = ""
    """For a list that a patch merges into, the field by which it matches the items."""
    required: bool = False
    stored_empty: bool = False
    """Whether a field that is left out is stored as `{}`."""

    def __call__(self, value: Any, *, partial: bool = False) -> Any:
        """Raise SpecError if the value has problems. A patch is `partial`: none of its fields is required."""
        converter = _Converter(partial)
        result = converter.field(value, self, ())
        if converter.problems:
            raise SpecError(converter.problems)
        return result

    def problems(self, value: Any, *path: str | int, partial: bool = False) -> list[Problem]:
        """Return the problems of the value at that path."""
        try:
            self(value, partial=partial)
        except SpecError as error:
            return [problem.under(*path) for problem in error.problems]
        return []


def _parsed(field: re.Match[str]) -> Schema:
    keys, marks = tuple(field["keys"].split(",")) if field["keys"] else (), field["marks"]
    type_ = field["type"].replace(f"[{field['keys']}]", "[]") or "string"
    merge_key = keys[0] if keys and "~" not in marks else ""
    return Schema(type_, keys, merge_key, required="!" in marks, stored_empty="=" in marks)


TYPES = {name: {it["name"]: _parsed(it) for it in _FIELD.finditer(fields)} for name, fields in FIELDS.items()}


def unknown_field(key: str, known: Iterable[str]) -> str:
    """Return the remedy for a key that is not among the known ones."""
    known = list(known)
    if likely := likely_key(key, known):
        return f"unknown field; did you mean {likely}?"
    return f"unknown field; remove it, or use one of {', '.join(known)}"


def likely_key(key: str, known: Iterable[str]) -> str | None:
    """Return the known key that this one is probably a misspelling of."""

    def folded(name: str) -> str:
        return name.lower().replace("_", "").replace("-", "")

    by_folded = {folded(name): name for name in known}
    close = difflib.get_close_matches(folded(key)[:100], by_folded, n=1, cutoff=0.75)
    return by_folded[close[0]] if close else None


class _Converter:
    """Brings a value into its stored form and collects its problems. It stops when there are too many to report."""

    def __init__(self, partial: bool) -> None:
        self._partial = partial
        self.problems: list[Problem] = []

    def field(self, value: Any, schema: Schema, path: Path) -> Any:
        result = self._convert(value, schema.type, path)
        first_index: dict[tuple[Any, ...], int] = {}
        for index, item in enumerate(result) if schema.keys and result else ():
            if item and first_index.setdefault(tuple(map(item.get, schema.keys)), index) != index:
                self._report((*path, index), f"repeats the {' and '.join(schema.keys)} of an earlier item; keep one")
        return result

    def _convert(self, value: Any, type_: str, path: Path) -> Any:
        if type_ == "TextOrTexts":
            type_ = "[]string" if isinstance(value, list) else "string"
        if type_ in _SCALARS:
            try:
                return _SCALARS[type_](value)
            except ValueError as error:
                self._report(path, str(error))
        elif type_.startswith("[]"):
            if isinstance(value, list):
                return [self._convert(item, type_[2:], (*path, index)) for index, item in enumerate(value)]
            self._report(path, f"is {scalars.kind_of(value)}; write a list, with a dash before each item")
        elif not isinstance(value, dict):
            self._report(path, f"is {scalars.kind_of(value)}; write a mapping, as key: value")
        elif type_.startswith("{}"):
            return {key: self._convert(item, type_[2:], (*path, key)) for key, item in sorted(value.items())}
        else:
            return self._struct(value, type_, path)
        return None

    def _struct(self, value: Object, name: str, path: Path) -> Object:
        fields = TYPES[name]
        for key in value:
            if key not in fields:
                self._report((*path, key), unknown_field(key, fields))
        result: Object = {"divisor": "0"} if name == "ResourceFieldSelector" else {}
        for key, schema in fields.items():
            if key in value:
                item = self.field(value[key], schema, (*path, key))
                if schema.required or not _is_dropped(name, key, schema.type, item):
                    result[key] = item
            elif schema.required and not self._partial:
                self._report((*path, key), "is required; add it")
            elif schema.stored_empty:
                result[key] = {}
        return result

    def _report(self, path: Path, text: str) -> None:
        self.problems.append(Problem(path, text))
        if len(self.problems) > MAX_PROBLEMS:
            raise SpecError(self.problems)


def _is_dropped(name: str, key: str, type_: str, value: Any) -> bool:
    if key == "readOnly":
        return value is False and f"{name}.{key}" not in _KEPT_FALSE
    omits_empty = type_ == "string" or type_.startswith(("[]", "{}"))
    return omits_empty and not value and f"{name}.{key}" not in _KEPT_EMPTY
