"""Which commands materialize, and the meaning of the texts in `extensions.materialize`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .scalars import duration
from .sharing import subcommand
from .store import Store

MATERIALIZING = ("materialize", "materialize-incremental")

# One command of a shell, whose only substitution may be the time.
_IN_SHELL = re.compile(r"\s*feast materialize(-incremental)? (?:\$\(date [^;&|`()\n]*\)|[^;&|`()\n])*+\s*")


def materializes(arguments: Sequence[str]) -> bool:
    """Say whether Feast materializes when it is given those words."""
    return subcommand(arguments) in MATERIALIZING and "--help" not in arguments


def script_only_materializes(script: str) -> bool:
    return bool(_IN_SHELL.fullmatch(script))


def lookback(store: Store) -> int | None:
    """Return the seconds of `lookback`, or None if the program is to take its default."""
    return duration(store.extensions.materialize.lookback) if store.extensions.materialize else None
