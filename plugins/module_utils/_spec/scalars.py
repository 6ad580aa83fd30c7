"""Scalars of a spec. Numbers and booleans may arrive as text, from `-e key=value`, a survey or a template."""

from __future__ import annotations

import re
from typing import Any

INT32 = range(-(2**31), 2**31)
INT64 = range(-(2**63), 2**63)

_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def to_bool(value: Any) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.strip().lower() in _WORDS:
        return _WORDS[value.strip().lower()]
    raise ValueError(f"is {kind_of(value)}; write true or false")


def to_int(value: Any, bounds: range = INT64) -> int:
    if isinstance(value, str) and re.fullmatch("0o?[0-7]{1,22}", value.strip()):
        value = int(value.strip(), 8)  # A file mode, read as it would be without its quotes.
    elif (isinstance(value, str) and re.fullmatch("[-+]?(0|[1-9][0-9]{0,30})", value.strip())) or (
        isinstance(value, float) and value.is_integer()
    ):
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int):
        raise ValueError(f"is {kind_of(value)}; write a whole number")
    if value not in bounds:
        raise ValueError(f"is out of range; write a number from {bounds.start} to {bounds.stop - 1}")
    return value


def to_text(value: Any) -> str:
    """Return a value that must be text, or raise `ValueError`.

    Numbers are refused, not converted: by now `0123` and `1.10` have lost their spelling.
    """
    if isinstance(value, str):
        return value
    remedy = "put it in quotes" if isinstance(value, bool | int | float) else "write it as text"
    raise ValueError(f"is {kind_of(value)}, and must be text; {remedy}")


def to_int_or_text(value: Any) -> int | str:
    if isinstance(value, str) and not value.strip().isdecimal():
        return value
    try:
        return to_int(value, INT32)
    except ValueError:
        raise ValueError(f"is {kind_of(value)}; write a whole number, or a percentage such as 25%") from None


def kind_of(value: Any) -> str:
    """Return the value's type in words. Messages never show the value itself: it may be a misplaced password."""
    names = {
        bool: "a boolean",
        int: "a number",
        float: "a decimal number",
        str: "text",
        list: "a list",
        dict: "a mapping",
    }
    return next((name for type_, name in names.items() if isinstance(value, type_)), "empty")
