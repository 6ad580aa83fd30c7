"""The programs that the Jobs of releases and backups run, with the Feast of the store's own image.

This file has how they fail, and what a release's Job is asked and reports. It imports no Feast, which may be at fault.
"""

from __future__ import annotations

import json
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from feast_stores import ProgramError

MARK = "feast-release: "
"""Starts the one line of the log that the run reads."""

NOT_READ, NOT_WRITTEN = "the registry cannot be read", "the registry cannot be written"


@dataclass(frozen=True)
class Request:
    step: str
    """The method of `Release` to call."""
    attempt: str = ""
    """Tells this attempt's saved copy from an earlier one's."""
    outgoing: str = ""
    """The revision whose pods are to keep the definitions that this phase replaces."""
    materialize_from: str | None = None
    checks: list[dict[str, Any]] = field(default_factory=list)
    allow_deletion: list[str] = field(default_factory=list)
    allow_rebuild: list[str] = field(default_factory=list)
    obsolete: list[list[str]] = field(default_factory=list)
    backups: dict[str, Any] | None = None
    """Where the store keeps its backups, if it does."""


@dataclass
class Report:
    feast_version: str = ""
    packages: str = ""
    """The lock of the packages that were added to the image's."""
    changes: list[str] = field(default_factory=list)
    """A line for each definition that is created, updated or deleted."""
    notes: list[str] = field(default_factory=list)
    fills: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    """A line for each thing that goes, and that holds data or that clients ask for."""
    consents: list[str] = field(default_factory=list)
    """The lines that `extensions.release` lacks."""
    obsolete: list[tuple[str, str]] = field(default_factory=list)
    """The kind and name of each thing that the last phase deletes."""
    wrote: bool = False
    """Whether the registry may have changed."""
    error: str = ""

    def send(self) -> None:
        print(f"\n{MARK}{json.dumps(asdict(self))}", flush=True)


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Turn any error into one that says what could not be done, and where in the repository it arose."""
    try:
        yield
    except ProgramError:
        raise
    except (Exception, SystemExit) as error:
        frames = reversed(traceback.extract_tb(error.__traceback__))
        own = next((frame for frame in frames if Path(frame.filename).is_relative_to(Path.cwd())), None)
        place = f" ({Path(own.filename).relative_to(Path.cwd())}, line {own.lineno})" if own else ""
        raise ProgramError(f"{what}{place}: {type(error).__name__}: {error}") from error
