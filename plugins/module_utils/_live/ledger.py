"""The ledger: a ConfigMap that says which revision serves, and how far a release has come.

A run notes each step there before it takes it. So any later run can go on from where another was stopped.
"""

from __future__ import annotations

import time
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from .._data import Object, dig
from .._errors import StoreError
from .._kinds import Ref
from .._labels import RELEASE, child_labels
from .._render.revision import revision_id
from .._spec.store import Identity
from .status import ReleaseStatus

FORMAT = "1"

LOCK_SECONDS = 30
"""How long the lock outlasts a run that has died."""

Step = Literal["disarm", "apply", "roll", "delete", "undo"]

DOING: dict[Step, str] = {
    "disarm": "replacing the pods that apply as they start",
    "apply": "planning, filling, checking and applying the definitions",
    "roll": "rolling the pods",
    "delete": "deleting what the repository no longer has",
    "undo": "putting the last good definitions back",
}


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True)


class Revision(_Entry):
    base: str
    """A digest of the image, the configuration, and all of the repository but its commit."""
    commit: str
    source: str
    """A digest of the URL and the ref that led to the commit."""

    @property
    def id(self) -> str:
        return revision_id(self.base, self.commit)

    def status(
        self, phase: Literal["Releasing", "Released", "Failed"], message: str, step: Step | None = None
    ) -> ReleaseStatus:
        return ReleaseStatus(revision=self.id, commit=self.commit or None, phase=phase, step=step, message=message)

    def __str__(self) -> str:
        return f"revision {self.id}" + (f" (commit {self.commit[:12]})" if self.commit else "")


class Attempt(_Entry):
    """One try at releasing a revision."""

    id: str
    revision: Revision
    inputs: str
    """A digest of all that the user can change to have a failed revision tried again."""
    step: Step
    starts: int = 0
    """How many Jobs this step has started."""
    obsolete: list[tuple[str, str]] = []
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


class Lock(_Entry):
    holder: str
    until: float
    """In seconds since 1970."""

    @property
    def holds(self) -> bool:
        # A time far ahead is from a wrong clock or an edit, and would never expire.
        return 0 < self.until - time.time() < 10 * LOCK_SECONDS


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
    lock: Lock | None = None

    @classmethod
    def of(cls, live: Object | None) -> Ledger:
        if not live:
            return cls()
        if dig(live, "data", "format") not in (FORMAT, None):
            raise StoreError(f"{Ref.of(live)} was written by a newer release of the collection; upgrade this one")
        try:
            return cls.model_validate_json(dig(live, "data", "ledger") or "")
        except ValidationError:
            raise StoreError(f"{Ref.of(live)} is damaged; delete it, and the next run releases anew") from None

    def manifest(self, identity: Identity) -> Object:
        ref = ledger_ref(identity)
        metadata = {"name": ref.name, "namespace": ref.namespace, "labels": child_labels(identity.name, RELEASE)}
        data = {"format": FORMAT, "ledger": self.model_dump_json(exclude_defaults=True)}
        return {"apiVersion": "v1", "kind": ref.kind, "metadata": metadata, "data": data}

    @property
    def is_restoring(self) -> bool:
        """Whether a restore holds the lock. A release holds it only during an attempt."""
        return bool(self.lock and self.lock.holds and not self.attempt)

    @property
    def is_blank(self) -> bool:
        """Whether it knows of no release, as when a restore has made it for its lock alone."""
        return self.model_copy(update={"lock": None}) == Ledger()

    def serves(self, base: str, source: str) -> bool:
        """Say whether the last good release is of this spec, if perhaps of an earlier commit of its branch."""
        return self.released is not None and (self.released.base, self.released.source) == (base, source)

    def is_asked_again(self, retries: tuple[str, ...]) -> bool:
        return not set(retries) <= set(self.retries)

    def is_current(self, base: str, source: str, inputs: str) -> bool:
        """Say whether the last good release may get all the rest of this spec."""
        failed = self.failed
        return self.serves(base, source) and not (failed and failed.in_rollout and failed.inputs == inputs)

    def status(self, base: str, source: str, inputs: str) -> ReleaseStatus:
        """Return what the store's status says, for a spec with those digests."""
        serving = f"The pods serve {self.released}" if self.released else "No revision has been released"
        if attempt := self.attempt:
            if not attempt.obstacle:
                return attempt.revision.status(
                    "Releasing", f"{DOING[attempt.step].capitalize()}. {attempt.cause}".strip(), attempt.step
                )
            owed = f"A rollback is owed, which the next run tries again: {attempt.obstacle}"
            return attempt.revision.status("Failed", "\n".join(filter(None, [attempt.cause, owed])), attempt.step)
        for setback in (self.unresolved, self.failed):
            if setback and setback.inputs == inputs:
                message = f"{setback.cause}\n{serving}"
                revision = setback.revision
                return (
                    revision.status("Failed", message) if revision else ReleaseStatus(phase="Failed", message=message)
                )
        if self.released and self.serves(base, source):
            return self.released.status("Released", serving)
        return ReleaseStatus(phase="Releasing", message="Looking up the commit")


def ledger_ref(identity: Identity) -> Ref:
    return Ref("ConfigMap", identity.namespace, identity.child(RELEASE))
