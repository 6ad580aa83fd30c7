"""What the planning of one store has to go on."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._data import Object
from ..._live.owners import Owner
from ..._observe.mounts import Mounts
from ..._observe.snapshot import Snapshot
from ..._spec.manifest import Manifest
from ..._spec.store import Identity
from ..settings import Settings
from .companions import Companions
from .compare import Comparer


@dataclass(frozen=True, repr=False)
class Context:
    """What all the stores of a run share."""

    settings: Settings
    snapshot: Snapshot
    comparer: Comparer
    companions: Companions
    mounts: Mounts
    claims_wanted: dict[tuple[str, str], Identity]
    """By namespace and name, the claims that this run's specs refer to, with a store that does."""


@dataclass(frozen=True, repr=False)
class Draft:
    """One store while it is being planned. Warnings and notes gather here, so that they outlast a failure."""

    manifest: Manifest
    owner: Owner
    live_owner: Object | None
    removing: bool
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def id(self) -> Identity:
        return self.manifest.id
