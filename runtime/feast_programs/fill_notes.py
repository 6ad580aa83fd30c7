"""What releases have noted of each table's rows. The notes are kept with the registry, and so outlast the cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from feast_stores.online_stores import Row
from feast_stores.registries import read_json, write_json
from feast_stores.views import Shape

_ASIDE = "fills"


@dataclass
class Note:
    shape: Shape = field(default_factory=dict)
    """That of the definition which the rows follow."""
    witnesses: list[list[str]] = field(default_factory=list)
    """The keys and times of a few rows that the table has had. While the online store has those, it has the fill."""
    empty_until: str = ""
    """With no witness, the view's last mark when its source was found to have no row."""
    settings: str = ""
    """A digest of the stores' settings at that time. With others, the witnesses may be those of an old copy."""
    key_version: int = 0
    """That by which the released pods read the rows, or 0 if it is not known."""
    is_lacking: bool = False
    """Whether a fill or a deletion has begun, and may not have ended."""
    made_by: str = ""
    """The attempt that has created the view, and found no rows of it."""
    is_unreleased: bool = False
    """Whether the rows are those of an attempt that has not succeeded, so that they may go."""

    @property
    def rows(self) -> list[Row]:
        return list(map(Row.of_witness, self.witnesses))

    def witness(self, rows: Iterable[Row]) -> None:
        self.witnesses = [it.witness for it in rows]


def read_notes(registry: Any) -> defaultdict[str, Note]:
    """Return the notes by the name of the table."""
    found, known = read_json(registry, _ASIDE), {it.name for it in fields(Note)}
    return defaultdict(Note, {name: Note(**{key: it[key] for key in it.keys() & known}) for name, it in found.items()})


def write_notes(registry: Any, notes: dict[str, Note]) -> None:
    said = {name: {key: value for key, value in asdict(note).items() if value} for name, note in notes.items()}
    write_json(registry, _ASIDE, {name: it for name, it in said.items() if it})
