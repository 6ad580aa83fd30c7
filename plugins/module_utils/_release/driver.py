"""Carries out a release: observe, make the next move, and write the pin whenever that has changed.

The operator goes as far as it can without waiting. A playbook repeats that until the release has ended.
"""

from __future__ import annotations

import secrets
from abc import ABC, abstractmethod
from dataclasses import replace

from .._clock import Clock, Waiting, wait
from .._cluster.client import Client
from .._data import Object, digest
from .._errors import StoreError
from .._kinds import Ref
from .._labels import RELEASE
from .._live.jobs import Done, Running
from .._live.metadata import with_metadata, with_owner
from .._live.owners import Owner, is_named_for_content, reference
from .._live.status import OTHER_RELEASES
from .._observe.logs import progress_of
from .._reconcile.plan import Failure, Settings
from .._reconcile.planning.holding import TO_UPGRADE
from .._reconcile.progress import StoreProgress
from .._reconcile.sealing import unsealed
from .._reconcile.steps import Change
from .._render.releases import pinned, program_job, resolve_job, with_setup
from .._spec.release import poll_seconds
from .._spec.scalars import MAX_LABEL
from .._spec.store import Store
from .._work import jobs, lock
from .decision import Move, Program, Report, next_step, program_due
from .flag import set_flag
from .handover import narrow
from .ledger import DOING, Attempt, Ledger, LedgerClient, Pin, Revision, pin_for, status_for, status_of, with_history
from .observing import Observer, marked
from .pinning import Due
from .turns import Turns

_BY_DEFAULT = (
    "it has releases by default; to have its pods apply as they start instead, set services.runFeastApplyOnInit: true"
)


class Driver(ABC):
    """Makes the moves of one store's release in one run. A subclass says how a pin is written."""

    def __init__(
        self,
        client: Client,
        settings: Settings,
        owner: Owner,
        spec: Store,
        due: Due,
        progress: StoreProgress,
        turns: Turns,
    ) -> None:
        self.due, self.progress = due, progress
        self._client, self._settings, self._owner, self._spec, self._turns = client, settings, owner, spec, turns
        self._books, self._observer = LedgerClient(client, owner), Observer(client, owner)
        self._lock = lock.Lock(client, owner, "release")
        self._ledger, self._report = Ledger(), Report()
        self._clock = Clock(settings.wait_timeout, settings.progress)
        self._own = secrets.token_hex(6) if settings.wait else ""
        """A run that waits has Jobs of its own to look and to plan. Those that do not find each other's."""
        self._looks: set[Ref] = set()
        self._locked_out = ""
        self._draining: str | None = None
        self._running: Running | None = None

    @abstractmethod
    def _is_pass_due(self, pin: Pin | None = None) -> bool:
        """Say whether there is anything to write for that pin, or else for the ledger's."""

    @abstractmethod
    def _write_pin(self, pin: Pin) -> bool:
        """Write what is due, and say whether the store may go on."""

    def _show_phase(self) -> None:  # noqa: B027 - Not every run stores a status meanwhile.
        """Tell others of the phase that the release has entered."""

    def run(self) -> None:
        try:
            if self._settings.wait:
                self._until_done()
            elif (waiting := self._advance()) and self.due.wanted.tries_again:
                note = f"its release is waiting for {waiting.text}; run again, or with wait, to go on"
                self.progress.notes.append(note + self._job_progress())
            set_flag(self._client, self._owner, self._spec, self._ledger)
        finally:
            self._lock.give_back()
            if self._settings.wait or not self._ledger.attempt:
                self._turns.give_back(self._owner.id)
            self._note_status()
            self.progress.definitions, self.progress.effects = self._report.changes, self._report
            self.progress.notes += () if self.progress.cause else self._report.notes
            if self.progress.cause and self._spec.is_released_by_default:
                self.progress.notes.append(_BY_DEFAULT)
            self.progress.halted = bool(self._locked_out or self.progress.unready) or not self.due.pin.is_whole
            for ref in self._looks:
                self._clear(ref)

    def _until_done(self) -> None:
        """Advance until the release is at rest. Each phase has `wait_timeout` to itself."""
        shown = None

        def look() -> Waiting | None:
            nonlocal shown
            was_overdue = self._clock.expired  # Only then has the move below known that the time is up.
            if not (waiting := self._advance()):
                return None
            attempt = self._ledger.attempt
            if attempt and not self._locked_out and shown != (shown := (attempt.id, attempt.step)):
                self._note_status()
                self._show_phase()
            if self._locked_out == OTHER_RELEASES:  # Those have time limits of their own.
                self._clock.extend()
            doing = f"is {DOING[attempt.step] if attempt else 'preparing its release'}, and"
            if was_overdue and self._clock.expired:
                late = f"after {self._clock.limit} s it was still waiting for {waiting.text}"
                message = f"it {doing} {late}; {self._how_to_go_on()}{self._job_progress()}"
                self.progress.unready = Failure(message=message, retry=True)
                return None
            progress = self._job_progress() if self._clock.is_report_due else ""
            return Waiting(f"FeatureStore {self._owner.id} {doing} waiting for {waiting.text}{progress}")

        wait(look, self._clock)

    def _how_to_go_on(self) -> str:
        going = "its Job goes on, and the next run picks it up" if self._running else "run again to go on"
        return f"{going}; to wait longer, raise wait_timeout"

    def _job_progress(self) -> str:
        return progress_of(self._client, self._running.pod) if self._running else ""

    def _advance(self) -> Waiting | None:
        """Make moves until one has to wait, or none is left."""
        self._locked_out, self._running = "", None
        while True:
            ledger = self._ledger = self._books.read()
            # A run that does not wait takes the lock only to write, or each of the operator's looks would write it.
            if ledger.attempt and (waiting := self._take_turn(to_write=self._settings.wait or self._is_pass_due())):
                return waiting
            if ledger.attempt and not self._write_pin(pin_for(ledger, self.due.wanted)):
                return None
            manifest = self._job_due()
            move = self._decide(manifest)
            if move.ledger.attempt and not ledger.attempt and not self._turns.take(self._owner.id):
                self._locked_out = OTHER_RELEASES
                return Waiting(OTHER_RELEASES)
            is_moving = move.withdraws or move.starts or move.ledger != ledger
            if is_moving and (ledger.attempt or move.ledger.attempt) and not self._lock.is_taken:
                if waiting := self._take_turn(to_write=True):
                    return waiting
                continue  # What was seen before the lock may be out of date.
            if not self._make(move, manifest):
                return Waiting("another run's release")
            if not self._write_pin(move.pin) or move.is_last or not (is_moving or move.waiting):
                return None
            if move.waiting:
                return Waiting(move.waiting)

    def _take_turn(self, *, to_write: bool) -> Waiting | None:
        waiting = self._lock.take() if to_write else self._lock.other_holder()
        self._locked_out = waiting.text if waiting else ""
        return waiting

    def _decide(self, manifest: Object | None) -> Move:
        ledger, wanted = self._ledger, self.due.wanted
        seen = self._observer.observe(ledger.attempt, manifest)
        self._draining, self._running = seen.draining, seen.job if isinstance(seen.job, Running) else None
        if manifest and isinstance(seen.job, Report) and not ledger.attempt:
            seen = replace(seen, job=self._read_look(seen.job, Ref.of(manifest)))
        elif isinstance(seen.job, Report) and program_due(ledger, wanted) == "apply":
            self._report = seen.job
        overdue = f"after {self._clock.limit} s" if self._settings.wait and self._clock.expired else ""
        move = next_step(ledger, wanted, replace(seen, overdue=overdue))
        if move.ledger.attempt and not ledger.attempt:
            self._refuse_silent_upgrade(move.ledger.attempt)
        return move

    def _read_look(self, found: Report, ref: Ref) -> Report:
        """Remember a branch's commit for this run, and see to the Job that has looked it up."""
        poll = {"ttlSecondsAfterFinished": poll_seconds(self._spec.release)}
        if self.due.wanted.tries_again:
            self._looks.add(ref)
        # The operator looks again when Kubernetes deletes this Job, which must not happen before it has been read.
        elif (job := self._observer.find(ref)) and not poll.items() <= job["spec"].items():
            self._client.patch(ref, {"spec": poll})
        git = self._spec.source.git
        moves = found.moves or bool(git and "$" in git.ref)
        self.due = self.due.at(found.commit if moves else None)
        return found.model_copy(update={"moves": moves})

    def _refuse_silent_upgrade(self, attempt: Attempt) -> None:
        if self.due.is_newly_held and attempt.revision != self._ledger.released:
            raise StoreError(
                "spec.feastProjectDir: has a new commit, and this version of the collection would change the pods "
                f"too; to release it with both, {TO_UPGRADE}"
            )

    def _make(self, move: Move, manifest: Object | None) -> bool:
        """Carry out a move, but for its pin. Say whether no other run has moved first."""
        before, after = self._ledger.attempt, move.ledger.attempt
        # Before the ledger moves on, so that a run which is killed here leaves the next one to widen them.
        if before and before.step == "disarm":
            narrow(self._client, self._owner, self._draining if after and after.step == "disarm" else None)
        if move.withdraws:
            self._clear(Ref.of(manifest) if manifest else self._job_ref)
        if move.ledger != self._ledger and not self._books.write(move.ledger):
            return False
        self._ledger = move.ledger
        if (before and (before.id, before.step)) != (after and (after.id, after.step)):
            self._clock.restart()
            for ref in {*self._looks, *([Ref.of(manifest)] if manifest else ())}:
                self._clear(ref)
            self._looks.clear()
        if move.starts and manifest:
            jobs.ensure(self._client, manifest)
            if after:
                self.progress.changes.append(Change(**self._job_ref._asdict(), action="created"))
            elif self._settings.wait:
                self._looks.add(Ref.of(manifest))
        return True

    def _note_status(self) -> None:
        status = status_of(self._ledger, self.due.wanted)
        if (self._locked_out or self.progress.unready) and not self._ledger.attempt:
            doing = f"Waiting for {self._locked_out} to end" if self._locked_out else "Looking up the commit"
            status = with_history(status_for(None, "Releasing", doing), self._ledger)
        self.progress.release = status

    def _job_due(self) -> Object | None:
        attempt, program = self._ledger.attempt, program_due(self._ledger, self.due.wanted)
        if not program:
            return None
        job = self._program_job(program, attempt.revision, attempt) if attempt else self._resolve_job()
        purpose = f"{attempt.id}/{program}" if attempt else program
        return with_owner(marked(job, purpose), reference(self._owner.ref, self._owner.uid))

    def _resolve_job(self) -> Object:
        return resolve_job(self._spec, self._deployment, self._own_name("resolve"), is_awaited=self._settings.wait)

    def _program_job(self, program: Program, revision: Revision, attempt: Attempt | None = None) -> Object:
        deployment = pinned(self._deployment, revision.base, revision.commit, revision.packages)
        request: Object = {"attempt": attempt.id} if attempt else {}
        if attempt and program == "delete":
            request["obsolete"] = attempt.obsolete
        if attempt and (released := self._ledger.released) and released.id != revision.id:
            request["outgoing"] = revision.id if program == "undo" else released.id
        # The spec's own configuration has the newest credentials, and will do unless it has moved on.
        setup = attempt.setup if attempt and program == "undo" and revision.base != self.due.wanted.base else None
        if setup and is_named_for_content(Ref("Secret", self._owner.id.namespace, setup.config), self._owner.id):
            deployment = with_setup(deployment, setup.images, setup.config)
        return program_job(self._spec, deployment, program, openshift=self._client.serves("Route"), **request)

    def _plan_job(self, revision: Revision) -> Object:
        return with_metadata(self._program_job("plan", revision), name=self._own_name("plan"))

    def _try(self, job: Object) -> Report:
        """Wait for a Job that changes nothing, and return its report."""
        self._clock.restart()
        found, trouble = jobs.follow(self._client, job, self._clock, setting="wait_timeout")
        if isinstance(found, Done) and isinstance(report := self._observer.report(found), Report):
            return report
        return Report(error=f"its Job {trouble or 'has lost its log; run again'}")

    def _own_name(self, purpose: str) -> str:
        occasion = [self._owner.id.name, self.due.wanted.inputs, self._ledger.attempts, self._own]
        suffix = f"-{purpose}-{digest(occasion)[:8]}"
        return self._owner.id.child()[: MAX_LABEL - len(suffix)] + suffix

    @property
    def _deployment(self) -> Object:
        return unsealed(self.due.deployment, self._client, self._owner.id)

    @property
    def _job_ref(self) -> Ref:
        return Ref("Job", self._owner.id.namespace, self._owner.id.child(RELEASE))

    def _clear(self, ref: Ref) -> None:
        """Delete a Job. Its log goes with it, which is as well: unlike its report, that is not masked."""
        if job := self._observer.find(ref):
            self._client.delete(ref, job["metadata"]["uid"])
