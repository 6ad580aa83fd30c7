"""Kubernetes' own types inside a spec, such as tolerations: checked against its schema, and kept as plain data."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .._data import Object
from .._errors import MAX_PROBLEMS, Path, Problem, SpecError
from . import scalars
from .kubernetes_schema import LIST_KEYS, TYPES
from .scalars import canonical_quantity

_SCALARS: dict[str, Callable[[Any], Any]] = {
    "string": scalars.to_text,
    "boolean": scalars.to_bool,
    "int32": lambda value: scalars.to_int(value, scalars.INT32),
    "int64": scalars.to_int,
    "IntOrString": scalars.to_int_or_text,
    "Quantity": canonical_quantity,
    "any": lambda value: value,
}
# Kubernetes drops empty values but for pointer fields, which its schema does not mark. These are the exceptions.
_KEPT_EMPTY = {"PersistentVolumeClaimSpec.storageClassName"}
_KEPT_FALSE = {"CSIVolumeSource.readOnly", "AzureDiskVolumeSource.readOnly"}


@dataclass(frozen=True)
class Schema:
    """A type in the notation of `kubernetes_schema`. Calling it checks a value and returns its stored form."""

    type: str
    keys: tuple[str, ...] = ()
    """For a list, the fields that no two items may share."""
    partial: bool = False
    """For a patch, in which no field is required."""

    def __call__(self, value: Any) -> Any:
        converter = _Converter(self.partial)
        result = converter.convert(value, self.type, ())
        converter.check_repeats(result, self.keys, ())
        if converter.problems:
            raise SpecError(converter.problems)
        return result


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

    def convert(self, value: Any, type_: str, path: Path) -> Any:
        if type_ == "TextOrTexts":
            type_ = "[]string" if isinstance(value, list) else "string"
        if type_ in _SCALARS:
            try:
                return _SCALARS[type_](value)
            except ValueError as error:
                self._report(path, str(error))
                return None
        if type_.startswith("[]"):
            if isinstance(value, list):
                return [self.convert(item, type_[2:], (*path, index)) for index, item in enumerate(value)]
            self._report(path, f"is {scalars.kind_of(value)}; write a list, with a dash before each item")
            return None
        if not isinstance(value, dict):
            self._report(path, f"is {scalars.kind_of(value)}; write a mapping, as key: value")
            return None
        if type_.startswith("{}"):
            return {key: self.convert(item, type_[2:], (*path, key)) for key, item in sorted(value.items())}
        return self._struct(value, type_, path)

    def check_repeats(self, items: Any, keys: tuple[str, ...], path: Path) -> None:
        """Report each item of a converted list that has the same `keys` as an earlier one."""
        if not keys or not isinstance(items, list):
            return
        first_index: dict[tuple[Any, ...], int] = {}
        for index, item in enumerate(items):
            if item and first_index.setdefault(tuple(map(item.get, keys)), index) != index:
                self._report((*path, index), f"repeats the {' and '.join(keys)} of an earlier item; keep one")

    def _struct(self, value: Object, name: str, path: Path) -> Object:
        fields = TYPES[name]
        for key in value:
            if key not in fields:
                self._report((*path, key), unknown_field(key, fields))
        result: Object = {"divisor": "0"} if name == "ResourceFieldSelector" else {}
        for key, notation in fields.items():
            type_, required = notation.rstrip("!="), notation.endswith("!")
            if key in value:
                item = self.convert(value[key], type_, (*path, key))
                self.check_repeats(item, LIST_KEYS.get(f"{name}.{key}", ()), (*path, key))
                if required or not _is_dropped(name, key, type_, item):
                    result[key] = item
            elif required and not self._partial:
                self._report((*path, key), "is required; add it")
            elif notation.endswith("="):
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
