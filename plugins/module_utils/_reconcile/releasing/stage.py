"""The stage `release`, for all stores side by side: drive each release, and note how far it has come."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ..._clock import Clock
from ..._cluster.client import Client, concurrently
from ..._errors import StoreError
from ..._labels import DIGEST
from ..._live.ledger import DOING
from ..._live.metadata import annotation
from ..._live.owners import Record, reference
from ..._live.status import ReleaseStatus, Status
from ..._observe.snapshot import Snapshot
from ..applying.contents import Contents
from ..plan import Deploy, Failure, Release, StorePlan
from ..planning.compare import Comparer
from ..progress import ReleaseProgress, Run, StoreProgress
from ..reporting.storing import store_status
from ..settings import Settings
from ..steps import Step
from .bookkeeper import Bookkeeper
from .driver import Driver
from .jobs import Jobs
from .other_jobs import OtherJobs
from .trial_jobs import TrialJobs
from .waits import NotYetError
from .workloads import Workloads

Result = TypeVar("Result")


def run_stage(run: Run, client: Client, settings: Settings) -> list[Step]:
    """Return the steps that changed a Deployment or a CronJob."""

    def release(tracked: tuple[StorePlan, StoreProgress]) -> list[Step]:
        store, progress = tracked
        if not (isinstance(store.intent, Deploy) and store.release and progress.awaits_release(store)):
            return []
        stage = None
        with progress.failing_alone():
            stage = _StoreStage(client, settings, run, store, store.intent, store.release)
            stage.preview() if settings.check_mode else stage.carry_out()
        if not stage:
            return []
        driver = stage.driver
        progress.changes += dict.fromkeys([*driver.started, *(step.change() for step in driver.workloads.steps)])
        return driver.workloads.steps

    return [step for steps in concurrently(release, [it for it in run.stores if it[0].release]) for step in steps]


class _StoreStage:
    def __init__(
        self, client: Client, settings: Settings, run: Run, store: StorePlan, deploy: Deploy, release: Release
    ) -> None:
        self._client, self._settings, self._store, self._release = client, settings, store, release
        self._progress = progress = run.progress_of[store.id]
        self._announced: ReleaseStatus | None = None
        owner, check_mode = store.owner, settings.check_mode
        self._waits = settings.wait or check_mode
        owned = reference(owner.ref, progress.owner_uid) if progress.owner_uid else None
        steps = [*store.steps, *(shared.step for shared in run.plan.shared)]
        contents = Contents(client, settings)
        self._trials = TrialJobs(client, owner, lambda ref: contents.as_planned(ref, steps, store.id, deploy.recipe))
        self._books = Bookkeeper(client, owner, owned, locks=self._waits, check_mode=check_mode)
        self.driver = Driver(
            deploy.store(store.id),
            release,
            self._books,
            self._trials if check_mode else Jobs(client, owner, owned),
            Workloads(Comparer(client, check_mode, settings.diff), owner, owned, release),
            OtherJobs(client, owner),
            waits=self._waits,
            is_playbook=self._waits or isinstance(owner, Record),
        )

    def carry_out(self) -> None:
        try:
            self._drive()
            if not self._books.is_locked_out:
                self.driver.settle_workloads()
        finally:
            self._books.unlock()
            self._note(self._status(), goes_on=self._is_current)
            self.driver.clear_looks()
        if self._progress.release and self._is_current:
            self._progress.release.deployment_digest = annotation(self.driver.workloads.live(), DIGEST)

    def preview(self) -> None:
        driver, notes = self.driver, self._progress.notes
        if not Snapshot(self._client).has_namespace(self._store.id.namespace):
            notes.append("its definitions were not planned, as that takes a Job, and its namespace does not exist yet")
            revision = None
        else:
            self._books.read()
            try:
                revision = self._until_done(driver.preview)
            finally:
                if self._trials.clear_all():
                    notes.append("to plan its release, check mode has created and removed a Job and its inputs")
        if not revision:
            driver.settle_workloads()
            self._note(self._status(), goes_on=self._is_current or not self._books.ledger.unresolved)
        elif error := driver.report.error:
            self._note(revision.status("Failed", f"The release of {revision} would fail: {error}"), goes_on=False)
        else:
            driver.workloads.pin_servers(revision)
            driver.workloads.pin_cron_jobs(revision)
            self._progress.changes.append(driver.job_change)
            self._note(revision.status("Releasing", f"A run would release {revision}"), goes_on=True)

    @property
    def _is_current(self) -> bool:
        """Whether the spec's own revision serves, so that the later stages may write the rest of that spec."""
        release, books = self._release, self._books
        return books.ledger.is_current(release.base, release.source, release.inputs) and not books.is_locked_out

    def _drive(self) -> None:
        if self._waits:
            self._until_done(self.driver.advance)
            return
        try:
            self.driver.advance()
        except NotYetError as waiting:
            if self.driver.is_playbook:
                self._progress.notes.append(f"its release is waiting for {waiting}; run again, or with wait, to go on")

    def _until_done(self, work: Callable[[], Result]) -> Result:
        """Make passes until the work is done. Each step of a release has `wait_timeout` to itself."""
        clock, step = None, None
        while True:
            try:
                return work()
            except NotYetError as waiting:
                attempt = self._books.ledger.attempt
                if not clock or step != (attempt and (attempt.id, attempt.step)):
                    clock = Clock(self._settings.wait_timeout, self._settings.progress)
                    step = attempt and (attempt.id, attempt.step)
                    self._announce()
                doing = DOING[attempt.step] if attempt else "preparing its release"
                overdue = f"after {clock.limit} s it was still waiting for {waiting}"
                if clock.expired and not self.driver.give_up_rollout(
                    f"{overdue}; mend the cause, or raise wait_timeout"
                ):
                    raise StoreError(
                        f"it is {doing}, and {overdue}; run again to go on, or raise wait_timeout"
                    ) from None
                clock.report(f"FeatureStore {self._store.id} is {doing}, and waiting for {waiting}")
                clock.pause()

    def _announce(self) -> None:
        """Show in status that a release is under way, as the stage that writes status is still far off."""
        books, owner = self._books, self._store.owner
        if books.ledger.attempt and not books.is_locked_out and not self._settings.check_mode:
            self._announced = self._status()
            status = owner.status.model_copy(update={"release": self._announced})
            store_status(Snapshot(self._client), owner, self._progress.owner_uid, Status(), status)

    def _status(self) -> ReleaseStatus:
        if self._books.ledger.is_restoring and self._books.is_locked_out:
            return ReleaseStatus(phase="Releasing", message="Waiting for a restore to end")
        return self._books.ledger.status(self._release.base, self._release.source, self._release.inputs)

    def _note(self, status: ReleaseStatus, *, goes_on: bool) -> None:
        attempt, report = self._books.ledger.attempt, self.driver.report
        failure = Failure(message=status.message or "", retry=attempt is not None)
        self._progress.notes += report.notes if status.phase != "Failed" else ()
        self._progress.release = ReleaseProgress(
            status=status,
            goes_on=goes_on,
            failure=failure if status.phase == "Failed" else None,
            definitions=report.changes,
            announced=self._announced,
        )
