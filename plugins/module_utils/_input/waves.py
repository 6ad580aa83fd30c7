"""Reads the option `waves`, which arrives as data, or as text from `-e` or a survey."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from .._errors import InputError

_SIZE = re.compile(r"""\s*(["']?)([0-9]{1,9}) ?(%?)\1\s*""")
_EXAMPLE = 'write a list such as [1, "25%"], or text such as 1,25%'


@dataclass(frozen=True)
class WaveSize:
    """How many stores a wave takes: a number, or a percentage of those that change."""

    amount: int
    is_percentage: bool = False

    def among(self, changed: int) -> int:
        """Return the number of stores. A percentage is rounded down but never to none, as Ansible's `serial` is."""
        return max(changed * self.amount // 100, 1) if self.is_percentage else self.amount


def read_waves(value: Any) -> tuple[WaveSize, ...]:
    """Return the size of each wave but the last. No value, or an empty list, asks for no waves."""
    if value is None:
        return ()
    entries = _split(value) if isinstance(value, str) else value if isinstance(value, list) else [value]
    return tuple(_size(entry, f"waves[{position}]") for position, entry in enumerate(entries))


def _split(text: str) -> list[str]:
    text = text.strip()
    if text.endswith(",") or text.startswith("[") != text.endswith("]"):
        raise InputError(
            "waves: ends midway, as when -e key=value has cut it at a space; "
            "write it with no space, as in -e featurestore_waves=1,25%"
        )
    listed = text.removeprefix("[").removesuffix("]").strip()
    return listed.split(",") if listed else []


def _size(entry: Any, place: str) -> WaveSize:
    if not (found := _SIZE.fullmatch(str(entry))):
        raise InputError(f"{place}: is neither a whole number of stores nor a percentage; {_EXAMPLE}")
    size = WaveSize(int(found[2]), bool(found[3]))
    if size.amount == 0:
        raise InputError(f"{place}: would be a wave with no store; give 1 or more, or 1% or more")
    if size.is_percentage and size.amount > 100:
        raise InputError(f"{place}: is more than all of the stores; give 100% or less")
    return size
