"""What the planning of one store has to go on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from ..._data import Object
from ..._kinds import Ref
from ..._live.owners import Owner
from ..._live.status import ReleaseStatus
from ..._observe.snapshot import Snapshot
from ..._observe.workloads import Mounts
from ..._spec.manifest import Manifest
from ..._spec.store import Identity
from ..plan import Settings
from ..resolve import Rendered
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
    pin: Pinning


@dataclass(frozen=True, repr=False)
class Draft:
    """One store while it is being planned. Warnings and notes gather here, so that they outlast a failure."""

    manifest: Manifest
    owner: Owner
    live_owner: Object | None
    removing: bool
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)

    @property
    def id(self) -> Identity:
        return self.manifest.id


@dataclass(frozen=True, repr=False)
class Pinned:
    """A store's objects with the pods that it is to have for now, which need not be those that were rendered."""

    rendered: Rendered
    interim: dict[Ref, Object | None] = field(default_factory=dict)
    """What to write in place of a wanted workload, with its digest. None leaves it as it is."""
    obsolete: list[Object] = field(default_factory=list)
    """Live objects to delete, besides those that are pruned."""
    is_partial: bool = False
    """Whether the pods are of another spec, so that only what they can live with is written."""
    is_repeated: bool = False
    """Whether the store may be planned again in this run."""
    release: ReleaseStatus | None = None


Pinning = Callable[[Draft, Rendered, Context], Pinned]
"""Decides a store's pods. Whoever asks for a plan gives this, so the plan needs to know nothing of releases."""
