"""The ledger: a ConfigMap that says which revision serves, and how far a release has come.

Which pods the store gets, and what its status says, follow from the ledger and the wanted spec alone.

A run notes each step there before it takes it. So any later run can go on from where another was stopped.
"""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Literal

from pydantic import ConfigDict, Field, ValidationError

from .._cluster.client import Client
from .._data import Object, dig, without
from .._errors import StoreError
from .._kinds import Ref
from .._labels import FAILED_RELEASE, RELEASE, STEP
from .._live.metadata import with_owner
from .._live.owners import Owner, child_ref, is_ours, reference
from .._live.status import PastRelease, ReleaseStatus
from .._reconcile.steps import Frozen
from .._render.objects import child
from .._render.releases import revision_id
from .._spec.store import Identity, Store
from .._work.lock import Contended

FORMAT = "2"

Phase = Literal["disarm", "apply", "roll", "delete", "undo"]
Verdict = Literal["Releasing", "Released", "Failed"]


class _Entry(Frozen):
    """A part of the ledger. It keeps the keys that it does not know, so a later version can add some to this format."""

    model_config = ConfigDict(extra="allow")


class Revision(_Entry):
    base: str
    """A digest of the image, the configuration, and all of the repository but its commit."""
    commit: str
    source: str
    """A digest of the URL and the ref that led to the commit."""
    settings: str = ""
    """As `base`, without the credentials. Format 1 has none."""
    packages: str = ""
    """The lock of the packages that it adds. Until its Job has made one, it is the last revision's, to start from."""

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
    image: str = ""
    feast_version: str = ""
    starts: int = 0
    """How many Jobs of this phase may have done some of its work."""
    shares: bool = False
    """Whether others may materialize now. While the phase's Job runs, it keeps them off the views that it writes."""
    obsolete: list[tuple[str, str]] = Field(default_factory=list)
    """The kind and name of each thing to delete after the rollout: a definition, a column, or a view's stale rows."""
    replaced: str | None = None
    """The revision of the pods that the rollout replaces, once it has begun."""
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


class Ended(_Entry):
    """An attempt that has ended."""

    revision: Revision
    image: str
    feast_version: str
    time: float
    outcome: str

    def status(self) -> PastRelease:
        return PastRelease(
            revision=self.revision.id,
            commit=self.revision.commit or None,
            image=self.image or None,
            feast_version=self.feast_version or None,
            time=datetime.fromtimestamp(self.time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            outcome=self.outcome,
        )


class Resolved(_Entry):
    """The commit of a tag, or of a short id. These are looked up once."""

    source: str
    commit: str


class Ledger(_Entry):
    released: Revision | None = None
    is_unfinished: bool = False
    """Whether that revision still needs an attempt to pass: its last step or a repair has not, or it was torn down."""
    retries: tuple[str, ...] = ()
    """Digests of the values that `feast.dev/retry` had when the last attempt began."""
    attempt: Attempt | None = None
    attempts: int = 0
    """How many have begun. A look at a branch counts only until this changes."""
    failed: Setback | None = None
    unresolved: Setback | None = None
    """Why the commit could not be looked up."""
    resolved: Resolved | None = None
    history: list[Ended] = Field(default_factory=list)
    """The newest is first."""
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

    @property
    def has_trouble(self) -> bool:
        attempt = self.attempt
        return bool(self.failed or self.unresolved or (attempt and (attempt.cause or attempt.obstacle)))

    def data(self) -> dict[str, str]:
        return {"format": FORMAT, "ledger": self.model_dump_json(exclude_defaults=True)}


def ledger_ref(identity: Identity) -> Ref:
    return child_ref(identity, "ConfigMap", RELEASE)


def job_ref(identity: Identity) -> Ref:
    """Return the one name that all the Jobs of a store's attempts have."""
    return child_ref(identity, "Job", RELEASE)


class LedgerClient:
    """Reads and writes one store's ledger."""

    def __init__(self, client: Client, owner: Owner) -> None:
        self._stored, self._owned = Contended(client, owner, "ConfigMap", RELEASE), reference(owner.ref, owner.uid)

    def read(self) -> Ledger:
        return Ledger.of(self._stored.read())

    def write(self, ledger: Ledger) -> bool:
        """Replace the version that was last read, and say whether that was still the newest."""
        # The operator's watcher sees only metadata.
        metadata = {"annotations": {STEP: ledger.attempt.step if ledger.attempt else ""}}
        return bool(self._stored.write({"metadata": metadata, "data": ledger.data()}, self._owned))


def set_flag(client: Client, owner: Owner, store: Store, ledger: Ledger) -> None:
    """Put up or take down the flag of a failed release: an empty ConfigMap that the alert and the dashboard look for.

    By default kube-state-metrics exports a ConfigMap's name and none of its content, and a release's Jobs do not last.
    """
    if not (ref := _flag_ref(store)):
        return
    if not (live := client.get(ref)) and ledger.has_trouble:
        client.apply(with_owner(child(store, ref.kind, ref.name, RELEASE), reference(owner.ref, owner.uid)))
    elif live and is_ours(live, owner) and not kept_flag(store, ledger):
        client.delete(ref, live["metadata"]["uid"])


def kept_flag(store: Store, ledger: Ledger) -> set[Ref]:
    """Return the flag if it is to stay: until an attempt has passed, or the spec is back at what serves."""
    return {ref} if (ref := _flag_ref(store)) and (ledger.has_trouble or ledger.attempt) else set()


def _flag_ref(store: Store) -> Ref | None:
    is_watched = store.extensions.alerts or store.extensions.dashboard
    return child_ref(store.id, "ConfigMap", FAILED_RELEASE) if is_watched else None


DOING: dict[Phase, str] = {
    "disarm": "replacing the pods that apply as they start",
    "apply": "planning, filling, checking and applying the definitions",
    "roll": "rolling the pods",
    "delete": "deleting what the repository no longer has",
    "undo": "putting the last good definitions back",
}


class Wanted(Frozen):
    """What the spec asks of a release. The ledger explains the digests."""

    base: str
    source: str
    settings: str = ""
    inputs: str
    retries: tuple[str, ...] = ()
    image: str = ""
    setup: Setup = Setup()
    commit: str | None = None
    """None if it has to be looked up."""
    held: bool = False
    """Whether the servers are held. Their revision then counts as this spec's, though its base may be another."""
    tries_again: bool = False
    """Whether a revision that has failed is tried again, as a playbook does and the operator does not."""
    may_share: bool = False
    """Whether the live pods could materialize beside a release's Job: they have the program, and the same stores."""

    def covers(self, revision: Revision | None) -> bool:
        """Say whether a revision is of this spec, if perhaps of an earlier commit of its branch."""
        return revision is not None and revision.source == self.source and (self.held or revision.base == self.base)

    def known_commit(self, ledger: Ledger) -> str | None:
        if self.commit is None and ledger.resolved and ledger.resolved.source == self.source:
            return ledger.resolved.commit
        return self.commit

    def revision(self, ledger: Ledger, commit: str) -> Revision:
        if ledger.released and self.covers(ledger.released) and ledger.released.commit == commit:
            return ledger.released
        packages = ledger.released.packages if ledger.released else ""
        return Revision(base=self.base, commit=commit, source=self.source, settings=self.settings, packages=packages)

    def is_due_again(self, ledger: Ledger) -> bool:
        """Say whether the revision that serves is to be released once more, if it is the wanted one."""
        return ledger.is_unfinished or not set(self.retries) <= set(ledger.retries)

    def is_served(self, ledger: Ledger) -> bool:
        """Say whether nothing is due, unless the spec's branch has a new commit."""
        is_quiet = not (ledger.attempt or ledger.failed or ledger.unresolved or self.is_due_again(ledger))
        commit = self.known_commit(ledger)
        released = ledger.released if is_quiet and self.covers(ledger.released) else None
        return released is not None and commit in (None, released.commit)


class Pin(Frozen):
    """Which pods a store gets for now. The ordinary plan writes that."""

    revision: Revision | None = None
    """The servers get the spec's pod template, at this revision's commit. With None they keep pods that they had."""
    kept: str | None = None
    """The revision of those pods. With None, any that serve will do."""
    suspends: bool = False
    """Whether the CronJobs are suspended."""
    shares: bool = False
    """Whether those that only materialize run all the same."""
    is_whole: bool = False
    """Whether the store gets all the rest of its spec too, and not only what suits older pods."""
    disarms: bool = False
    """Whether pods that apply as they start may still be serving."""


def pin_for(ledger: Ledger, wanted: Wanted) -> Pin:
    attempt, released, failed = ledger.attempt, ledger.released, ledger.failed
    kept = released.id if released else None
    shares = bool(attempt and attempt.shares and wanted.may_share)
    if attempt and attempt.step in ("roll", "delete") and wanted.covers(attempt.revision):
        return Pin(revision=attempt.revision, suspends=True, shares=shares)
    if attempt:
        return Pin(kept=kept or attempt.replaced, suspends=True, shares=shares, disarms=attempt.step == "disarm")
    if wanted.covers(released) and not (failed and failed.in_rollout and failed.inputs == wanted.inputs):
        return Pin(revision=released, is_whole=True)
    return Pin(kept=kept)


def status_of(ledger: Ledger, wanted: Wanted, before: str = "") -> ReleaseStatus:
    """Return `status.release`. `before` is what the run is still doing, if it could not begin an attempt yet."""
    status = status_for(None, "Releasing", before) if before and not ledger.attempt else _latest(ledger, wanted)
    return status.but(history=[it.status() for it in ledger.history] or None)


def _latest(ledger: Ledger, wanted: Wanted) -> ReleaseStatus:
    serving = f"The pods serve {ledger.released}" if ledger.released else "No revision has been released"
    if attempt := ledger.attempt:
        if not attempt.obstacle:
            doing = f"{DOING[attempt.step].capitalize()}. {attempt.cause}".strip()
            return status_for(attempt.revision, "Releasing", doing, attempt.step)
        owed = f"A rollback is owed, which the next run tries again: {attempt.obstacle}"
        return status_for(attempt.revision, "Failed", f"{attempt.cause}\n{owed}".lstrip(), attempt.step)
    for setback in (ledger.unresolved, ledger.failed):
        if setback and setback.inputs == wanted.inputs:
            return status_for(setback.revision, "Failed", f"{setback.cause}\n{serving}")
    if wanted.covers(ledger.released):
        return status_for(ledger.released, "Released", serving)
    return status_for(None, "Releasing", "Looking up the commit")


def status_for(revision: Revision | None, phase: Verdict, message: str, step: Phase | None = None) -> ReleaseStatus:
    id_, commit = (revision.id, revision.commit or None) if revision else (None, None)
    return ReleaseStatus(revision=id_, commit=commit, phase=phase, step=step, message=message)
