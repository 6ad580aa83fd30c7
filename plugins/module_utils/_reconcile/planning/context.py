"""What the planning of one store has to go on, and what it gathers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..._data import Object
from ..._errors import FeastOpsError, contained
from ..._kinds import Ref
from ..._live.owners import Owner
from ..._live.status import ReleaseStatus
from ..._observe.snapshot import Snapshot
from ..._observe.workloads import Mounts
from ..._spec.manifest import Manifest
from ..._spec.store import Identity, Store
from ..plan import Deploy, Failure, Intent, Leave, Refuse, Remove, Settings
from ..resolve import Rendered
from ..steps import Step
from .compare import Comparer


@dataclass(frozen=True, repr=False)
class Context:
    """What all the stores of a run share."""

    settings: Settings
    snapshot: Snapshot
    comparer: Comparer
    mounts: Mounts
    pin: Pinning
    companions: dict[Ref, Object] = field(default_factory=dict)
    """The input's other documents, as they will be once they are applied."""
    claims_wanted: dict[Ref, Identity] = field(default_factory=dict)
    """The claims that this run's specs refer to, each with a store that does."""
    peers: dict[Identity, Store | None] = field(default_factory=dict)
    """The stores of this run that a `feastRef` names, with None for one that has failed."""

    def get(self, ref: Ref) -> Object | None:
        """Return an object as it will be once the input's other documents are applied."""
        return self.companions.get(ref) or self.snapshot.get(ref)

    def will_have_namespace(self, name: str) -> bool:
        return self.snapshot.has_namespace(name) or Ref("Namespace", "", name) in self.companions


@dataclass(repr=False)
class Draft:
    """One store while it is being planned. Warnings and notes gather here, so that they outlast a failure."""

    manifest: Manifest
    owner: Owner
    live_owner: Object | None
    removing: bool
    intent: Intent | None = None
    """None until something has been decided."""
    roles: dict[Ref, Object] = field(default_factory=dict)
    """The ClusterRoles that it needs, and shares with other stores."""
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)

    @property
    def id(self) -> Identity:
        return self.manifest.id

    @property
    def goes_ahead(self) -> bool:
        return not isinstance(self.intent, Leave | Refuse)

    @property
    def deploy(self) -> Deploy | None:
        return self.intent if isinstance(self.intent, Deploy) else None

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.intent.steps if isinstance(self.intent, Deploy | Remove) else ()

    def amend(self, **changes: object) -> None:
        """Change those fields of the intent, unless the store has been left or refused."""
        if isinstance(self.intent, Deploy | Remove):
            self.intent = self.intent.but(**changes)

    def refuse(self, failure: Failure) -> None:
        """Fail the store. The first failure is the cause, and stays."""
        if self.goes_ahead:
            self.intent = Refuse(failure=failure)

    @contextmanager
    def failing_alone(self) -> Iterator[None]:
        """Let any exception fail this store, and no other."""
        try:
            with contained():
                yield
        except FeastOpsError as error:
            self.refuse(Failure.of(error, deploying=not self.removing))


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
