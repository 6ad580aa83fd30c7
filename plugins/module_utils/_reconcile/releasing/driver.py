"""Takes one store's release from step to step.

    look up the commit -> disarm -> apply -> roll -> delete
                                      \\-------\\--> undo

A pass goes as far as it can without waiting. All that the next pass needs is in the ledger, so that can be another
run's: the operator makes one pass in each run, and a playbook makes passes until the release has ended.
"""

from __future__ import annotations

import secrets
from dataclasses import dataclass, field

from ..._data import Object, digest
from ..._kinds import Ref
from ..._labels import RELEASE
from ..._live.ledger import Attempt, Resolved, Revision, Setback, Step
from ..._live.metadata import with_metadata
from ..._render.release_jobs import resolve_job, step_job
from ..._render.revision import given_commit, pinned, revision_in
from ..._spec.names import MAX_LABEL
from ..._spec.store import Store
from ..plan import Release
from ..steps import Change
from .bookkeeper import Bookkeeper
from .jobs import RESOLVE, Jobs
from .other_jobs import OtherJobs
from .reports import Report
from .workloads import Workloads

_MOST_STARTS = 5


@dataclass
class Driver:
    store: Store
    release: Release
    books: Bookkeeper
    jobs: Jobs
    workloads: Workloads
    other_jobs: OtherJobs
    waits: bool
    is_playbook: bool
    """Whether a person or a pipeline has started this run. Unlike the operator, they try a failed revision again."""
    report: Report = field(default_factory=Report)
    """That of the plan or the apply, if this run has seen one."""
    started: list[Change] = field(default_factory=list)
    _tried: set[str] = field(default_factory=set)
    """The revisions whose attempts have ended in this run."""
    _has_begun: bool = False
    _looks: set[Ref] = field(default_factory=set)

    def advance(self) -> None:
        """Return once there is nothing more to do in this run, or raise `NotYetError`."""
        self.books.take_turn()
        goes_on = True
        while goes_on:
            attempt = self.books.ledger.attempt
            goes_on = self._take_step(attempt) if attempt else self._begin()

    def preview(self) -> Revision | None:
        """Plan the revision that `advance` would release, and return it. This is for check mode."""
        ledger, revision = self.books.ledger, self._wanted()
        if not revision or (self._is_released(revision) and not ledger.attempt):
            return None
        job = with_metadata(self._job(revision, "plan"), name=self._own_name("plan"))
        self.report = self.jobs.run(job, "plan")
        return revision

    def settle_workloads(self) -> None:
        """Give the servers and the CronJobs all of the spec that needs no release, and repair their drift."""
        ledger, release = self.books.ledger, self.release
        step, released = ledger.attempt and ledger.attempt.step, ledger.released
        is_current = ledger.is_current(release.base, release.source, release.inputs)
        can_render = released is not None and released.base == release.base
        if (
            released
            and step != "roll"
            and ((is_current and step in (None, "delete")) or (can_render and not self.workloads.live()))
        ):
            self.workloads.pin_servers(released)
        elif step != "roll":
            self.workloads.keep_servers(released.id if released else None)
        if not step:  # Until then they are suspended.
            self.workloads.pin_cron_jobs(released if is_current else None)

    def give_up_rollout(self, cause: str) -> bool:
        """End a rollout that the run will wait for no longer, and say whether there was one."""
        attempt = self.books.ledger.attempt
        if not attempt or attempt.step != "roll" or self.books.is_locked_out:
            return False
        self._go_to("undo", cause=f"The release of {attempt.revision} has failed: {cause}")
        return True

    def clear_looks(self) -> None:
        """Delete the Jobs that looked up a commit and that no later run needs. The operator's time its next look."""
        while self._looks:
            self.jobs.clear(self._looks.pop())

    def _begin(self) -> bool:
        if self._has_begun or not (revision := self._wanted()):
            return False
        ledger, failed = self.books.ledger, self.books.ledger.failed
        if self._is_released(revision):
            self.books.note(released=revision, failed=None)
            return False
        has_failed = (
            failed and failed.revision and (failed.revision.id, failed.inputs) == (revision.id, self.release.inputs)
        )
        if revision.id in self._tried or (has_failed and not self.is_playbook):
            return False
        attempt = Attempt(id=secrets.token_hex(6), revision=revision, inputs=self.release.inputs, step="disarm")
        self.books.note(attempt=attempt, attempts=ledger.attempts + 1, failed=None, retries=self.release.retries)
        self._has_begun = True
        self.clear_looks()
        return True

    def _is_released(self, revision: Revision) -> bool:
        """Say whether it serves, with nothing left to delete, and nobody has asked for it to be released again."""
        ledger, failed = self.books.ledger, self.books.ledger.failed
        is_unfinished = failed and failed.revision and failed.revision.id == revision.id
        is_due = is_unfinished or ledger.is_asked_again(self.release.retries)
        return bool(ledger.released and ledger.released.id == revision.id and not is_due)

    def _wanted(self) -> Revision | None:
        """Return the revision that the spec asks for now, or None if its commit cannot be looked up."""
        ledger, release, commit = self.books.ledger, self.release, given_commit(self.store)
        if commit is None and ledger.resolved and ledger.resolved.source == release.source:
            commit = ledger.resolved.commit
        if commit is None:
            report = self._look()
            if not report.commit:
                cause = f"The commit of spec.feastProjectDir.git.ref is not known: {report.error}"
                self.books.note(unresolved=Setback(revision=None, inputs=release.inputs, cause=cause))
                return None
            commit, git = report.commit, self.store.source.git
            is_fixed = not report.moves and git and "$" not in git.ref
            self.books.note(resolved=Resolved(source=release.source, commit=commit) if is_fixed else None)
        self.books.note(unresolved=None)
        return Revision(base=release.base, commit=commit, source=release.source)

    def _look(self) -> Report:
        name = self._own_name("resolve")
        job = resolve_job(self.store, self.release.deployment, name, polls=not self.is_playbook, is_awaited=self.waits)
        if self.waits:
            self._looks.add(Ref.of(job))
        report = self.jobs.run(job, RESOLVE)
        if self.is_playbook:
            self._looks.add(Ref.of(job))
        return report

    def _take_step(self, attempt: Attempt) -> bool:
        """Take the attempt's next step, and say whether this run should go on."""
        revision = attempt.revision
        is_outdated = (revision.base, revision.source) != (self.release.base, self.release.source)
        if attempt.step == "undo":
            return self._undo(attempt)
        if is_outdated and attempt.step in ("apply", "roll"):
            self._go_to("undo")
        elif is_outdated:  # Nothing has changed yet, or only the deletions are left, which the next release plans anew.
            self.jobs.clear(self._job_ref)
            self._close()
        else:
            {"disarm": self._disarm, "apply": self._apply, "roll": self._roll, "delete": self._delete}[attempt.step](
                attempt
            )
        return True

    def _disarm(self, attempt: Attempt) -> None:
        released = self.books.ledger.released
        if trouble := self.workloads.disarm(released.id if released else None):
            self._end(attempt, f"The pods that apply as they start cannot be replaced: {trouble}")
        else:
            self._go_to("apply")

    def _apply(self, attempt: Attempt) -> None:
        self.report = report = self._run_job(attempt)
        cause = f"The release of {attempt.revision} has failed: {report.error}"
        if not report.error:
            live = self.workloads.live()
            replaced = live and revision_in(live["spec"]["template"])
            self._go_to("roll", obsolete=report.obsolete, replaced=replaced, online_store=report.online_store)
        elif report.wrote or attempt.starts > 1:
            self._go_to("undo", cause=cause)
        else:
            self._end(attempt, cause)
        self.jobs.clear(self._job_ref)

    def _roll(self, attempt: Attempt) -> None:
        self.workloads.pin_servers(attempt.revision)
        if trouble := self.workloads.wait_for_rollout():
            self.give_up_rollout(trouble)
            return
        self.workloads.drop_applying_history()
        deleting = attempt.model_copy(update={"step": "delete", "starts": 0})
        self.books.note(released=attempt.revision, online_store=attempt.online_store, attempt=deleting)

    def _delete(self, attempt: Attempt) -> None:
        error = self._run_job(attempt, obsolete=attempt.obsolete).error if attempt.obsolete else ""
        self._end(attempt, error and f"What {attempt.revision} no longer has could not be deleted: {error}")
        self.jobs.clear(self._job_ref)

    def _undo(self, attempt: Attempt) -> bool:
        released = self.books.ledger.released
        self.workloads.keep_servers(released.id if released else attempt.replaced)
        if error := self._run_job(attempt).error:
            self.books.note_attempt(obstacle=error, starts=0)
        elif attempt.cause:
            self._end(attempt, attempt.cause)
        else:
            self._close()
        self.jobs.clear(self._job_ref)
        return not error

    def _go_to(self, step: Step, **entries: object) -> None:
        self.books.note_attempt(step=step, starts=0, **entries)

    def _end(self, attempt: Attempt, cause: str) -> None:
        # A run that finishes another's attempt may have other inputs, and then still makes an attempt of its own.
        if attempt.inputs == self.release.inputs:
            self._tried.add(attempt.revision.id)
        in_rollout = attempt.step == "undo" and attempt.replaced is not None
        failed = Setback(revision=attempt.revision, inputs=attempt.inputs, cause=cause, in_rollout=in_rollout)
        self._close(failed=failed if cause else None)

    def _close(self, **entries: object) -> None:
        self.other_jobs.resume()
        self.books.note(attempt=None, **entries)

    def _run_job(self, attempt: Attempt, **request: object) -> Report:
        def before_start() -> None:
            self.other_jobs.hold()
            self.books.note_attempt(starts=attempt.starts + 1)
            self.started.append(self.job_change)

        if attempt.starts > _MOST_STARTS:
            return Report(
                error=f"its Job lost its pod {_MOST_STARTS} times; see the events of the namespace", wrote=True
            )
        job = self._job(attempt.revision, attempt.step, attempt=attempt.id, **request)
        return self.jobs.run(job, f"{attempt.id}/{attempt.step}", before_start)

    def _job(self, revision: Revision, step: str, **request: object) -> Object:
        deployment = pinned(self.release.deployment, revision.base, revision.commit)
        request["online_store"] = self.books.ledger.online_store
        return step_job(self.store, deployment, step, openshift=self.release.openshift, **request)

    @property
    def job_change(self) -> Change:
        return Change(**self._job_ref._asdict(), action="created")

    @property
    def _job_ref(self) -> Ref:
        return Ref("Job", self.store.id.namespace, self.store.id.child(RELEASE))

    def _own_name(self, purpose: str) -> str:
        """Name a Job that changes nothing. A run that waits has its own, and those that do not find each other's."""
        occasion = [self.store.id.name, self.release.inputs, self.books.ledger.attempts]
        suffix = f"-{purpose}-{digest([*occasion, self.waits and self.books.holder])[:8]}"
        return self.store.id.child()[: MAX_LABEL - len(suffix)] + suffix
