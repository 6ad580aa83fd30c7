"""Carries out a release: observe, make the next move, and write the pin whenever that has changed.

The operator goes as far as it can without waiting. A playbook repeats that until the release has ended.
"""

from __future__ import annotations

import secrets
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace

from .._clock import Clock, Waiting, wait
from .._cluster.client import Client
from .._data import Object, digest, merge_patch
from .._errors import StoreError
from .._kinds import Ref
from .._live.metadata import with_metadata, with_owner
from .._live.owners import Owner, is_named_for_content, reference
from .._live.pods import Done, Running
from .._live.status import OTHER_RELEASES
from .._observe.logs import progress_of
from .._reconcile.plan import Failure, Settings
from .._reconcile.planning.holding import TO_UPGRADE
from .._reconcile.progress import StoreProgress
from .._reconcile.steps import Change, unsealed
from .._render.releases import pinned, program_job, resolve_job, with_setup
from .._spec.release import poll_seconds
from .._spec.store import Identity, Store
from .._work import jobs, lock
from .decision import Move, Observed, Program, Report, next_step, program_due
from .handover import let_old_pods_end, narrow
from .ledger import DOING, Attempt, Ledger, LedgerClient, Pin, Revision, Wanted, job_ref, pin_for, set_flag, status_of
from .observing import Observer, marked
from .pinning import Due

_BY_DEFAULT = (
    "it has releases by default; to have its pods apply as they start instead, set services.runFeastApplyOnInit: true"
)


class Turns:
    """Limits how many releases are under way at once, as each needs room for a Job and for one more pod."""

    def __init__(self, most: int, under_way: Iterable[Identity] = ()) -> None:
        """Releases that earlier runs have begun go on, however many they are."""
        self._most, self._holders, self._lock = most, set(under_way), threading.Lock()

    def take(self, store: Identity) -> bool:
        """Say whether the store may begin a release, and count it if so."""
        with self._lock:
            if len(self._holders) < self._most:
                self._holders.add(store)
            return store in self._holders

    def give_back(self, store: Identity) -> None:
        with self._lock:
            self._holders.discard(store)


class Driver(ABC):
    """Makes the moves of one store's release in one run. A subclass says how a pin is written."""

    def __init__(
        self, client: Client, settings: Settings, owner: Owner, spec: Store, due: Due, progress: StoreProgress
    ) -> None:
        self.due, self.progress = due, progress
        self._client, self._settings, self._owner, self._spec = client, settings, owner, spec
        self._books, self._observer = LedgerClient(client, owner), Observer(client, owner)
        self._lock, self.trials = lock.Lock(client, owner, "release"), jobs.Temporary(client, self._lacking)
        self._ledger, self._report = Ledger(), Report()
        self._clock = Clock(settings.wait_timeout, settings.progress)
        self._own = secrets.token_hex(6) if settings.wait else ""
        """A run that waits has Jobs of its own to look and to plan. Those that do not find each other's."""
        self._looks: set[Ref] = set()
        self._locked_out = ""
        self._running: Running | None = None

    @abstractmethod
    def _write_pin(self, pin: Pin) -> bool:
        """Write what is due, and say whether the store may go on."""

    @abstractmethod
    def _lacking(self, ref: Ref) -> Object | None:
        """Return a Secret or a ConfigMap that a trial needs, if the store may not have it as it should be."""

    def _is_pass_due(self, pin: Pin) -> bool:
        """Say whether there is anything to write for that pin."""
        return pin != self.due.pin

    def _show_phase(self) -> None:  # noqa: B027 - Not every run stores a status meanwhile.
        """Tell others of the phase that the release has entered."""

    def run(self, turns: Turns) -> None:
        progress = self.progress
        try:
            if self._settings.wait:
                self._until_done(turns)
            elif (waiting := self._advance(turns)) and self.due.wanted.tries_again:
                note = f"its release is waiting for {waiting.text}; run again, or with wait, to go on"
                progress.notes.append(note + self._job_progress())
            set_flag(self._client, self._owner, self._spec, self._ledger)
        finally:
            self._lock.give_back()
            if self._settings.wait or not self._ledger.attempt:
                turns.give_back(self._owner.id)
            self._note_status()
            progress.definitions, progress.effects = self._report.changes, self._report
            if not progress.cause:
                progress.notes += self._report.notes
            elif self._spec.is_released_by_default:
                progress.notes.append(_BY_DEFAULT)
            progress.halted = bool(self._locked_out or progress.unready) or not self.due.pin.is_whole
            self._clear(self._looks)

    def _until_done(self, turns: Turns) -> None:
        """Advance until the release is at rest. Each phase has `wait_timeout` to itself."""
        shown = None

        def look() -> Waiting | None:
            nonlocal shown
            was_overdue = self._clock.expired  # Only then has the move below known that the time is up.
            if not (waiting := self._advance(turns)):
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

    def _advance(self, turns: Turns) -> Waiting | None:
        """Make moves until one has to wait, or none is left."""
        self._locked_out, self._running = "", None
        while True:
            ledger = self._ledger = self._books.read()
            pin = pin_for(ledger, self.due.wanted)
            # A run that does not wait takes the lock only to write, or each of the operator's looks would write it.
            if ledger.attempt and (waiting := self._take_lock(to_write=self._settings.wait or self._is_pass_due(pin))):
                return waiting
            if ledger.attempt and not self._write_pin(pin):
                return None
            # Observing a look-up notes its commit for later moves. This move goes by the report.
            manifest, wanted = self._job_due(), self.due.wanted
            seen = self._observe(manifest)
            move = self._decide(seen, wanted)
            if move.ledger.attempt and not ledger.attempt and not turns.take(self._owner.id):
                self._locked_out = OTHER_RELEASES
                return Waiting(OTHER_RELEASES)
            is_moving = move.withdraws or move.starts or move.ledger != ledger
            if is_moving and (ledger.attempt or move.ledger.attempt) and not self._lock.is_taken:
                if waiting := self._take_lock(to_write=True):
                    return waiting
                continue  # What was seen before the lock may be out of date.
            if not self._make(move, manifest, seen):
                return Waiting("another run's release")
            if not self._write_pin(move.pin) or move.is_last or not (is_moving or move.waiting):
                return None
            if move.waiting:
                return Waiting(move.waiting)

    def _take_lock(self, *, to_write: bool) -> Waiting | None:
        waiting = self._lock.take() if to_write else self._lock.other_holder()
        self._locked_out = waiting.text if waiting else ""
        return waiting

    def _observe(self, manifest: Object | None) -> Observed:
        attempt = self._ledger.attempt
        seen = self._observer.observe(attempt, manifest)
        self._running = seen.job if isinstance(seen.job, Running) else None
        if manifest and isinstance(seen.job, Report) and not attempt:
            seen = replace(seen, job=self._read_look(seen.job, Ref.of(manifest)))
        elif isinstance(seen.job, Report) and attempt and attempt.step == "apply":
            self._report = seen.job
        is_overdue = self._settings.wait and self._clock.expired
        return replace(seen, overdue=f"after {self._clock.limit} s") if is_overdue else seen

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

    def _decide(self, seen: Observed, wanted: Wanted) -> Move:
        """Return the next move. Fail if it begins an attempt that would upgrade a held store in silence."""
        move = next_step(ledger := self._ledger, wanted, seen)
        begun = None if ledger.attempt else move.ledger.attempt
        if begun and self.due.is_newly_held and begun.revision != ledger.released:
            raise StoreError(
                "spec.feastProjectDir: has a new commit, and this version of the collection would change the pods "
                f"too; to release it with both, {TO_UPGRADE}"
            )
        return move

    def _make(self, move: Move, manifest: Object | None, seen: Observed) -> bool:
        """Carry out a move, but for its pin. Say whether no other run has moved first."""
        before, after = self._ledger.attempt, move.ledger.attempt
        ref = Ref.of(manifest) if manifest else job_ref(self._owner.id)
        # Before the ledger moves on, so that a run which is killed here leaves the next one to widen them.
        if before and before.step == "disarm":
            self._hand_over(seen, goes_on=bool(after and after.step == "disarm"))
        if move.withdraws:
            self._clear({ref})
        if move.ledger != self._ledger and not self._books.write(move.ledger):
            return False
        self._ledger = move.ledger
        if (before and (before.id, before.step)) != (after and (after.id, after.step)):
            self._clock.restart()
            self._clear(self._looks | {ref} if manifest else self._looks)
            self._looks.clear()
        if move.starts and manifest:
            self._client.create_once(manifest)
            if after:
                self.progress.changes.append(Change(**ref._asdict(), action="created"))
            elif self._settings.wait:
                self._looks.add(ref)
        return True

    def _hand_over(self, seen: Observed, *, goes_on: bool) -> None:
        narrow(self._client, self._owner, pods := seen.draining if goes_on else None)
        if seen.keeps_old_pods:
            # A quota may have room for the other new pods only when an old one has ended.
            gives_up = not goes_on or bool(seen.rollout and seen.rollout.causes)
            let_old_pods_end(self._client, self._owner, is_narrowed=bool(pods), gives_up=gives_up)

    def _note_status(self) -> None:
        looking = "Looking up the commit" if self.progress.unready else ""
        before = f"Waiting for {self._locked_out} to end" if self._locked_out else looking
        self.progress.release = status_of(self._ledger, self.due.wanted, before)

    def _job_due(self) -> Object | None:
        attempt, program = self._ledger.attempt, program_due(self._ledger, self.due.wanted)
        if not program:
            return None
        job = self._program_job(program, attempt.revision, attempt) if attempt else self._resolve_job()
        purpose = f"{attempt.id}/{program}" if attempt else program
        return with_owner(marked(job, purpose), reference(self._owner.ref, self._owner.uid))

    def _resolve_job(self, ref: str | None = None) -> Object:
        name = self._own_name("resolve")
        return resolve_job(self._spec, self._deployment, name, is_awaited=self._settings.wait, ref=ref)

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
        """Run a Job that changes nothing, and return its report. `trials` has it until it is cleared."""
        account = Ref("ServiceAccount", self._owner.id.namespace, job["spec"]["template"]["spec"]["serviceAccountName"])
        if not self._client.get(account):
            job = merge_patch(job, {"spec": {"template": {"spec": {"serviceAccountName": None}}}})
        started = self.trials.start(job)
        self._clock.restart()
        found, trouble = jobs.follow(self._client, started, self._clock, setting="wait_timeout")
        if isinstance(found, Done) and isinstance(report := self._observer.report(found), Report):
            return report
        return Report(error=f"its Job {trouble or 'has lost its log; run again'}")

    def _own_name(self, purpose: str) -> str:
        occasion = [self._owner.id.name, self.due.wanted.inputs, self._ledger.attempts, self._own]
        return jobs.name_for(self._owner.id, purpose, digest(occasion)[:8])

    @property
    def _deployment(self) -> Object:
        return unsealed(self.due.deployment, self._client, self._owner.id)

    def _clear(self, refs: set[Ref]) -> None:
        """Delete those Jobs. A log goes with its Job, which is as well: unlike the report, it is not masked."""
        for job in filter(None, map(self._observer.find, refs)):
            jobs.delete(self._client, job)
