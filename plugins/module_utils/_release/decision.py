"""What a release does next, as a pure function of its ledger, the wanted spec and what was observed.

    look up the commit -> disarm -> apply -> roll -> delete
                                      \\-------\\--> undo

Each call of `next_step` makes one move. All that the next call needs is in the ledger, so that can be another run's.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import Field

from .._data import digest
from .._live.pods import MOST_STARTS, Cause, Lost, NotStarted, Running, lasting
from .._reconcile.progress import Effects
from .._work.rollouts import Unfinished
from .ledger import Attempt, Ended, Ledger, Phase, Pin, Resolved, Revision, Setback, Wanted, pin_for

_HISTORY = 10

Program = Literal["resolve", "plan", "apply", "delete", "undo"]
"""What a release's Job can run."""


class Report(Effects):
    """The line that a Job prints as it ends."""

    commit: str = Field("", pattern="^([0-9a-f]{40}|[0-9a-f]{64}|)$")
    moves: bool = False
    """Whether the ref is a branch, whose commit has to be looked up again."""
    feast_version: str = Field("", max_length=100)
    packages: str = Field("", pattern="^[A-Za-z0-9+/=]*$", max_length=120_000)
    """The lock of the packages that it has run with."""
    changes: list[str] = Field(default_factory=list)
    obsolete: list[tuple[str, str]] = Field(default_factory=list)
    wrote: bool = False
    """Whether the registry may have changed."""
    error: str = ""


@dataclass(frozen=True)
class NoJob:
    obstacle: str = ""
    """What must end before the Job may start."""
    causes: tuple[Cause, ...] = ()
    """Why the API server would refuse it."""
    is_behind_command: bool = False
    """Whether the obstacle is a Job that no schedule has started, such as a backfill."""


JobState = NoJob | NotStarted | Running | Lost | Report


@dataclass(frozen=True)
class Observed:
    now: float
    job: JobState = NoJob()
    """How the Job of `program_due` is doing."""
    is_job_outdated: bool = False
    """Whether the spec would give that Job another manifest by now."""
    rollout: Unfinished | None = None
    """In `disarm` and `roll`, the rollout that the phase is waiting for."""
    draining: str | None = None
    """In `disarm`, the hash of the new pods, if they can take over from old ones that do not drain."""
    keeps_old_pods: bool = False
    """In `disarm`, whether those old ones are waiting for that."""
    servers: str | None = None
    """The revision in the servers' Deployment, if there is one."""
    overdue: str = ""
    """Set once the run will wait no longer, such as "after 600 s"."""


@dataclass(frozen=True)
class Move:
    """What to do, in this order: withdraw the Job, store the ledger, write the pin, and start a Job."""

    ledger: Ledger
    pin: Pin = Pin()  # noqa: RUF009 - It is frozen.
    withdraws: bool = False
    starts: Program | None = None
    waiting: str = ""
    """What the next move is waiting for. If that is nothing and the ledger stays as it is, the release is at rest."""
    is_last: bool = False
    """Whether something has failed that this run is not to try again."""


def program_due(ledger: Ledger, wanted: Wanted) -> Program | None:
    """Return the program whose Job the next move depends on."""
    if not (attempt := ledger.attempt):
        return "resolve" if wanted.known_commit(ledger) is None else None
    if attempt.step == "delete":
        return "delete" if attempt.obsolete else None
    return None if attempt.step in ("disarm", "roll") else attempt.step


def next_step(ledger: Ledger, wanted: Wanted, observed: Observed) -> Move:
    causes = observed.rollout.causes if observed.rollout else getattr(observed.job, "causes", ())
    troubles, cause = lasting(causes, ledger.troubles, observed.now, overdue=bool(observed.overdue))
    turn = _Turn(ledger.but(troubles=troubles), wanted, observed, cause)
    move = turn.go_on(ledger.attempt) if ledger.attempt else turn.begin()
    return replace(move, pin=pin_for(move.ledger, wanted))


@dataclass(frozen=True)
class _Turn:
    ledger: Ledger
    wanted: Wanted
    seen: Observed
    cause: Cause | None
    """What has kept the pods of the Job or the rollout from starting, for longer than may pass."""

    def begin(self) -> Move:
        ledger, wanted = self.ledger, self.wanted
        if (commit := wanted.known_commit(ledger)) is None:
            if isinstance(report := self._run("resolve"), Move):
                return report
            if not (commit := report.commit):
                cause = f"The commit of spec.feastProjectDir.git.ref is not known: {report.error}"
                setback = Setback(revision=None, inputs=wanted.inputs, cause=cause)
                return Move(ledger.but(unresolved=setback), is_last=True)
            ledger = ledger.but(resolved=None if report.moves else Resolved(source=wanted.source, commit=commit))
        ledger, revision, failed = ledger.but(unresolved=None), wanted.revision(ledger, commit), ledger.failed
        has_failed = failed is not None and failed.revision is not None and failed.revision.id == revision.id
        is_released = ledger.released is not None and ledger.released.id == revision.id
        if is_released and not has_failed and not wanted.is_due_again(ledger):
            return Move(ledger.but(released=revision, failed=None))
        if failed and has_failed and failed.inputs == wanted.inputs and not wanted.tries_again:
            return Move(ledger)
        attempt = Attempt(
            id=digest([revision.id, ledger.attempts, self.seen.now]),
            revision=revision,
            inputs=wanted.inputs,
            step="disarm",
            setup=wanted.setup,
            image=wanted.image,
        )
        ledger = ledger.but(is_unfinished=ledger.is_unfinished or is_released, retries=wanted.retries)
        return Move(ledger.but(attempt=attempt, attempts=ledger.attempts + 1, failed=None))

    def go_on(self, attempt: Attempt) -> Move:
        if attempt.step == "undo":
            return self._undo(attempt)
        if not self.wanted.covers(attempt.revision):
            return self._abandon(attempt)
        phases = {"disarm": self._disarm, "apply": self._apply, "roll": self._roll, "delete": self._delete}
        return phases[attempt.step](attempt.but(setup=attempt.setup or self.wanted.setup))

    def _abandon(self, attempt: Attempt) -> Move:
        """End an attempt that the spec has moved on from. Any deletions that are left, the next release plans anew."""
        may_have_written = attempt.starts > (1 if isinstance(self.seen.job, NotStarted) else 0)
        if attempt.step == "roll" or (attempt.step == "apply" and may_have_written):
            return self._enter("undo", attempt)
        return replace(self._end(attempt), withdraws=True)

    def _disarm(self, attempt: Attempt) -> Move:
        if self.cause:
            return self._end(attempt, f"The pods that apply as they start cannot be replaced: {self.cause.text}")
        return self._stay(attempt, self.seen.rollout.doing) if self.seen.rollout else self._enter("apply", attempt)

    def _apply(self, attempt: Attempt) -> Move:
        if isinstance(report := self._run("apply", attempt), Move):
            return report
        attempt = attempt.but(feast_version=report.feast_version)
        if not report.error:
            locked = attempt.but(revision=attempt.revision.but(packages=report.packages))
            return self._enter("roll", locked.but(obsolete=report.obsolete, replaced=self.seen.servers))
        cause = _failure_of(attempt.revision, report.error)
        earlier_starts = attempt.starts - (0 if isinstance(self.seen.job, NoJob) else 1)
        if report.wrote or earlier_starts > 0:
            return self._enter("undo", attempt.but(cause=cause))
        return replace(self._end(attempt, cause), withdraws=True)

    def _roll(self, attempt: Attempt) -> Move:
        rollout, overdue = self.seen.rollout, self.seen.overdue
        if not rollout:
            return self._enter("delete", attempt, released=attempt.revision, is_unfinished=True)
        if not (self.cause or overdue):
            return self._stay(attempt, rollout.doing)
        late = f"{overdue} it was still waiting for {rollout.doing}; mend the cause, or raise wait_timeout"
        cause = _failure_of(attempt.revision, self.cause.text if self.cause else late)
        return self._enter("undo", attempt.but(cause=cause))

    def _delete(self, attempt: Attempt) -> Move:
        if isinstance(report := self._run("delete", attempt) if attempt.obsolete else Report(), Move):
            return report
        if not report.error:
            return Move(self._end(attempt).ledger.but(is_unfinished=False))
        cause = f"What {attempt.revision} no longer has could not be deleted: {report.error}"
        return replace(self._end(attempt, cause), withdraws=True)

    def _undo(self, attempt: Attempt) -> Move:
        if isinstance(report := self._run("undo", attempt), Move):
            return report
        if not report.error:
            return self._end(attempt, attempt.cause)
        owed = attempt.but(obstacle=report.error, starts=0)
        return Move(self.ledger.but(attempt=owed, troubles={}), withdraws=True, is_last=True)

    def _run(self, program: Program, attempt: Attempt | None = None) -> Report | Move:
        """Return the report of the program's Job, or else the move that brings that nearer."""
        job = self.seen.job
        # The Job starts only once no other is running. So the schedules rest just before, or they could keep it out.
        is_busy = isinstance(job, Running) or (isinstance(job, NoJob) and job.is_behind_command)
        shares = is_busy and program in ("apply", "delete") and self.wanted.may_share

        def counted(starts: int) -> Ledger:
            changed = attempt and attempt.but(starts=max(attempt.starts + starts, 0), shares=shares)
            return self.ledger.but(attempt=changed)

        if isinstance(job, Report):
            return job
        if isinstance(job, Lost):
            return Move(counted(0), withdraws=True)
        if attempt and attempt.shares and not shares:
            return Move(counted(0))
        if isinstance(job, NotStarted) and self.seen.is_job_outdated:
            return Move(counted(-1).but(troubles={}), withdraws=True)
        if self.cause:
            return Report(error=f"its Job cannot start: {self.cause.text}")
        if not isinstance(job, NoJob):
            return Move(counted(0), waiting=job.doing)
        if attempt and attempt.starts >= MOST_STARTS:
            error = f"its Job lost its pod {MOST_STARTS} times; see the events of the namespace"
            return Report(error=error, wrote=True)
        if job.obstacle or job.causes:
            return Move(counted(0), waiting=job.obstacle or f"its Job to be admitted: {job.causes[0].text}")
        return Move(counted(1), starts=program, waiting="its Job")

    def _stay(self, attempt: Attempt, waiting: str) -> Move:
        return Move(self.ledger.but(attempt=attempt), waiting=waiting)

    def _enter(self, phase: Phase, attempt: Attempt, **entries: Any) -> Move:
        return Move(self.ledger.but(attempt=attempt.but(step=phase, starts=0, shares=False), troubles={}, **entries))

    def _end(self, attempt: Attempt, cause: str = "") -> Move:
        in_rollout = attempt.step == "undo" and attempt.replaced is not None
        revision = attempt.revision.but(packages="")  # It is long, and the history has no use for it.
        failed = Setback(revision=revision, inputs=attempt.inputs, cause=cause, in_rollout=in_rollout)
        # A run that finishes another's attempt may have other inputs, and then still makes an attempt of its own.
        is_last = bool(cause) and attempt.inputs == self.wanted.inputs
        ended = Ended(
            revision=revision,
            image=attempt.image,
            feast_version=attempt.feast_version,
            time=self.seen.now,
            outcome="Failed" if cause else "Released" if attempt.step == "delete" else "Abandoned",
        )
        ledger = self.ledger.but(history=[ended, *self.ledger.history][:_HISTORY], troubles={})
        return Move(ledger.but(attempt=None, failed=failed if cause else None), is_last=is_last)


def _failure_of(revision: Revision, cause: str) -> str:
    return f"The release of {revision} has failed: {cause}"
