"""Rules across the fields of a block, each in Python for a run and in CEL for the CRD."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..._data import Object, dig
from ..scalars import to_bool


@dataclass(frozen=True)
class Rule:
    """A condition on a block as it was written, so that it is reported together with faults in the block's fields.

    `holds` must bear values of any type. `field` is the key to blame, if there is one.
    `cel` is the same condition for the CRD; without it, only a run finds the fault. The CRD's message is fixed, so
    `summary` stands in for one that is made from the block.
    """

    holds: Callable[[Object], bool]
    message: str | Callable[[Object], str]
    field: str = ""
    cel: str = ""
    summary: str = ""


@dataclass(frozen=True)
class Condition:
    """A test of a block in both forms, to be joined with `&` and `|`, or negated with `~`.

    The result of `|` has no brackets in CEL, so `|` must come last.
    """

    holds: Callable[[Object], bool]
    cel: str

    def __invert__(self) -> Condition:
        return Condition(lambda block: not self.holds(block), f"!{self.cel}")

    def __and__(self, other: Condition) -> Condition:
        return Condition(lambda block: self.holds(block) and other.holds(block), f"({self.cel} && {other.cel})")

    def __or__(self, other: Condition) -> Condition:
        return Condition(lambda block: self.holds(block) or other.holds(block), f"{self.cel} || {other.cel}")


def require(condition: Condition, field: str, message: str) -> Rule:
    return Rule(condition.holds, message, field, condition.cel)


def has(path: str) -> Condition:
    return Condition(lambda block: _at(block, path) is not None, _cel_has(path) if "." in path else f"has(self.{path})")


def starts(path: str, *prefixes: str) -> Condition:
    tests = " || ".join(f"self.{path}.startsWith('{prefix}')" for prefix in prefixes)
    return Condition(
        lambda block: isinstance(text := _at(block, path), str) and text.startswith(prefixes),
        f"({_cel_has(path)} && ({tests}))",
    )


def is_true(path: str) -> Condition:
    """A value that is no boolean has its own error, and counts as false."""

    def holds(block: Object) -> bool:
        try:
            return to_bool(_at(block, path))
        except ValueError:
            return False

    return Condition(holds, f"({_cel_has(path)} && self.{path})")


def one_of(*keys: str) -> Rule:
    choices = f"{', '.join(keys[:-1])} or {keys[-1]}"

    def message(block: Object) -> str:
        if found := [key for key in keys if key in block]:
            return f"has {' and '.join(found)}; keep exactly one of {choices}"
        return f"needs exactly one of {choices}; add one (an empty block is written as {{}})"

    return Rule(
        lambda block: sum(key in block for key in keys) == 1,
        message,
        cel=f"[{', '.join(f'has(self.{key})' for key in keys)}].exists_one(it, it)",
        summary=f"needs exactly one of {choices}",
    )


def _at(block: Object, path: str) -> Any:
    return dig(block, *path.split("."))


def _cel_has(path: str) -> str:
    """CEL's `has` fails on a missing parent, so each step of the path is tested."""
    steps = path.split(".")
    tests = (f"has(self.{'.'.join(steps[: index + 1])})" for index in range(len(steps)))
    return f"({' && '.join(tests)})"
