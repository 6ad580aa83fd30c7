"""The ledger: a ConfigMap that says which revision serves, and how far a release has come.

A run notes each step there before it takes it. So any later run can go on from where another was stopped.
"""

from __future__ import annotations

from typing import Literal

from pydantic import ConfigDict, Field, ValidationError

from .._cluster.client import Client
from .._cluster.errors import ApiError
from .._data import Object, dig, without
from .._errors import StoreError
from .._kinds import Ref
from .._labels import RELEASE, child_labels
from .._live.metadata import with_owner
from .._live.owners import Owner, reference
from .._live.ownership import is_ours, not_ours
from .._reconcile.applying.writer import ABSENT
from .._reconcile.steps import Frozen
from .._render.revision import revision_id
from .._spec.store import Identity

FORMAT = "2"

Phase = Literal["disarm", "apply", "roll", "delete", "undo"]


class _Entry(Frozen):
    """A part of the ledger. It keeps the keys that it does not know, so a later version can add some to this format."""

    model_config = ConfigDict(extra="allow")


class Revision(_Entry):
    base: str
    """A digest of the image, the configuration, and all of the repository but its commit."""
    commit: str
    source: str
    """A digest of the URL and the ref that led to the commit."""

    @property
    def id(self) -> str:
        return revision_id(self.base, self.commit)

    def __str__(self) -> str:
        return f"revision {self.id}" + (f" (commit {self.commit[:12]})" if self.commit else "")


class Setup(_Entry):
    """What a revision's Jobs run with. A rollback needs the same, whatever the spec has become."""

    images: dict[str, str] = Field(default_factory=dict)
    """By the name of the container."""
    config: str = ""
    """The Secret with the configuration."""


class Attempt(_Entry):
    """One try at releasing a revision."""

    id: str
    revision: Revision
    inputs: str
    """A digest of all that the user can change to have a failed revision tried again."""
    step: Phase
    setup: Setup | None = None
    """Format 1 has none."""
    starts: int = 0
    """How many Jobs of this phase may have done some of its work."""
    obsolete: list[tuple[str, str]] = Field(default_factory=list)
    """The kind and name of each definition to delete after the rollout."""
    replaced: str | None = None
    """The revision of the pods that the rollout replaces, once it has begun."""
    online_store: str = ""
    cause: str = ""
    """Why it is undone. Empty if the spec has moved on."""
    obstacle: str = ""
    """Why the last try at undoing it failed."""


class Setback(_Entry):
    revision: Revision | None
    inputs: str
    cause: str
    in_rollout: bool = False
    """Whether its pods failed. The cause may then be a part of the spec that needs no release, such as a probe."""


class Resolved(_Entry):
    """The commit of a tag, or of a short id. These are looked up once."""

    source: str
    commit: str


class Ledger(_Entry):
    released: Revision | None = None
    online_store: str = ""
    """A digest of the address of that release's online store. One at another address has to be filled."""
    retries: tuple[str, ...] = ()
    """Digests of the values that `feast.dev/retry` had when the last attempt began."""
    attempt: Attempt | None = None
    attempts: int = 0
    """How many have begun. A look at a branch counts only until this changes."""
    failed: Setback | None = None
    unresolved: Setback | None = None
    """Why the commit could not be looked up."""
    resolved: Resolved | None = None
    troubles: dict[str, float] = Field(default_factory=dict)
    """Since when, by the API server's clock, each kind of cause has kept pods from starting."""

    @classmethod
    def of(cls, live: Object | None) -> Ledger:
        """Read a ledger of format 1 or 2. The first also held the lock, which is now a Lease."""
        if not live:
            return cls()
        newer = StoreError(f"{Ref.of(live)} was written by a newer version of the collection; upgrade this one")
        if dig(live, "data", "format") not in ("1", FORMAT, None):
            raise newer
        try:
            found = cls.model_validate_json(dig(live, "data", "ledger") or "")
        except ValidationError as error:
            if all(it["type"] == "literal_error" for it in error.errors()):
                raise newer from None
            raise StoreError(f"{Ref.of(live)} is damaged; delete it, and the next run releases anew") from None
        return cls.model_validate(without(dict(found), "lock"))

    def data(self) -> dict[str, str]:
        return {"format": FORMAT, "ledger": self.model_dump_json(exclude_defaults=True)}


def ledger_ref(identity: Identity) -> Ref:
    return Ref("ConfigMap", identity.namespace, identity.child(RELEASE))


class LedgerClient:
    """Reads and writes one store's ledger. Of two runs that read the same version, only one can write the next."""

    def __init__(self, client: Client, owner: Owner) -> None:
        self._client, self._owner, self._ref, self._version = client, owner, ledger_ref(owner.id), ABSENT

    def read(self) -> Ledger:
        live = self._client.get(self._ref)
        if live and not is_ours(live, self._owner, wanted=True):
            raise not_ours(live, self._owner.id)
        self._version = live["metadata"]["resourceVersion"] if live else ABSENT
        return Ledger.of(live)

    def write(self, ledger: Ledger) -> bool:
        """Replace the version that was last read, and say whether that was still the newest."""
        ref, labels = self._ref, child_labels(self._owner.id.name, RELEASE)
        metadata = {"name": ref.name, "namespace": ref.namespace, "labels": labels, "resourceVersion": self._version}
        manifest = {"apiVersion": "v1", "kind": ref.kind, "metadata": metadata, "data": ledger.data()}
        try:
            self._client.apply(with_owner(manifest, reference(self._owner.ref, self._owner.uid)))
        except ApiError as error:
            if not error.conflict:
                raise
            return False
        return True
