"""What follows from a ledger and the wanted spec alone: which pods the store gets, and what its status says."""

from __future__ import annotations

from typing import Literal

from .._live.status import ReleaseStatus
from .._reconcile.steps import Frozen
from .ledger import Ledger, Phase, Revision, Setup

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
    inputs: str
    retries: tuple[str, ...] = ()
    setup: Setup = Setup()
    commit: str | None = None
    """None if it has to be looked up."""
    held: bool = False
    """Whether the servers are held. Their revision then counts as this spec's, though its base may be another."""
    tries_again: bool = False
    """Whether a revision that has failed is tried again, as a playbook does and the operator does not."""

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
        return Revision(base=self.base, commit=commit, source=self.source)

    def is_asked_again(self, ledger: Ledger) -> bool:
        return not set(self.retries) <= set(ledger.retries)

    def is_served(self, ledger: Ledger) -> bool:
        """Say whether nothing is due, unless the spec's branch has a new commit."""
        is_quiet = not (ledger.attempt or ledger.failed or ledger.unresolved or self.is_asked_again(ledger))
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
    is_whole: bool = False
    """Whether the store gets all the rest of its spec too, and not only what suits older pods."""
    disarms: bool = False
    """Whether pods that apply as they start may still be serving."""


def pin_for(ledger: Ledger, wanted: Wanted) -> Pin:
    attempt, released, failed = ledger.attempt, ledger.released, ledger.failed
    kept = released.id if released else None
    if attempt and attempt.step in ("roll", "delete") and wanted.covers(attempt.revision):
        return Pin(revision=attempt.revision, suspends=True)
    if attempt:
        return Pin(kept=kept or attempt.replaced, suspends=True, disarms=attempt.step == "disarm")
    if wanted.covers(released) and not (failed and failed.in_rollout and failed.inputs == wanted.inputs):
        return Pin(revision=released, is_whole=True)
    return Pin(kept=kept)


def status_of(ledger: Ledger, wanted: Wanted) -> ReleaseStatus:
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


def status_for(
    revision: Revision | None,
    phase: Literal["Releasing", "Released", "Failed"],
    message: str,
    step: Phase | None = None,
) -> ReleaseStatus:
    named = {"revision": revision.id, "commit": revision.commit or None} if revision else {}
    return ReleaseStatus(**named, phase=phase, step=step, message=message)
