"""Lays text out for Ansible's default callback, which prints a list as one JSON string to a line."""

from __future__ import annotations

import datetime
import textwrap
from collections.abc import Sequence

NONE = "-"

_WIDTH = 108
_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def plain(text: object) -> str:
    """Return the text on one line, without what JSON would escape or a terminal would obey."""
    printable = "".join(it if it.isprintable() else " " for it in str(text))
    return " ".join(printable.replace('"', "'").split())


def table(*rows: Sequence[object], indent: str = "") -> list[str]:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]


def wrapped(text: str, indent: str = "  ") -> list[str]:
    """Return the text as lines that fit a screen. Names are never broken, so that they can be copied."""
    return textwrap.wrap(
        plain(text),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent}    ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def duration(seconds: int) -> str:
    """Return a length of time in its two largest units, such as `2d 3h`."""
    parts: list[str] = []
    rest = max(seconds, 0)
    for unit, size in _UNITS:
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0s"


def moment(time: object) -> datetime.datetime | None:
    """Read an RFC 3339 time. Anyone in a store's namespace may have written it, so anything else counts as none."""
    try:
        return datetime.datetime.fromisoformat(str(time)).astimezone(datetime.UTC)
    except (ValueError, OverflowError):
        return None


def ago(time: object, now: datetime.datetime) -> str:
    then = moment(time)
    return f"{duration(int((now - then).total_seconds()))} ago" if then else NONE
