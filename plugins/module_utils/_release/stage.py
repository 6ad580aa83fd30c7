"""The stage `release`, in which each pin is written by an ordinary pass over the store, and its check mode."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

from .._cluster.client import Client, concurrently
from .._cluster.connection import POOL_SIZE
from .._data import Object
from .._errors import FeastOpsError, contained
from .._kinds import WRITING_STAGES, Ref
from .._observe.snapshot import Snapshot
from .._reconcile.applying.stages import run_stage
from .._reconcile.applying.writer import Contents
from .._reconcile.plan import Deploy, Recipe, Refuse, Settings
from .._reconcile.planning.planner import plan_again
from .._reconcile.progress import Pass
from .._reconcile.reporting.finish import report
from .._reconcile.steps import Change, Step
from .._spec.store import Identity, Store
from .._work import lock
from .decision import Observed, Report, program_due
from .driver import Driver, Turns
from .ledger import Ledger, Pin, Revision, job_ref, status_for
from .pinning import Due, Pinner


def run_releases(whole: Pass, due: dict[Identity, Due], client: Client, settings: Settings) -> list[Step]:
    """Carry out those releases side by side, and return the steps that changed something."""
    driver = Preview if settings.check_mode else Release
    releases: dict[Identity, Release] = {}
    turns = Turns(settings.max_releases, (identity for identity in due if due[identity].is_under_way))

    def carry_out(identity: Identity) -> None:
        progress = whole.progress_of[identity]
        with progress.failing_alone():
            releases[identity] = driver(whole, identity, due[identity], client, settings)
            releases[identity].run(turns)
        progress.changes[:] = dict.fromkeys(progress.changes)

    # Those that have a turn go first, or the others could take every thread and wait for them for ever.
    in_order = sorted(due, key=lambda identity: not due[identity].is_under_way)
    concurrently(carry_out, in_order, settings.max_releases if settings.check_mode else POOL_SIZE)
    whole.replace_stores(release.store for release in releases.values())
    return [step for identity in due if identity in releases for step in releases[identity].steps]


def look_ahead(whole: Pass, identity: Identity, due: Due, client: Client, settings: Settings) -> Due:
    """Look up the commit of a store's branch before its turn. If that is the one that serves, it still `only_looks`."""
    preview = Preview(whole, identity, due, client, replace(settings, wait=True))
    try:
        with contained():
            is_new = bool(preview.find_revision()) or preview.due.wanted.commit is None
            preview.trials.clear()
    except FeastOpsError:  # Its turn meets that again, and reports it.
        return due.but(only_looks=False)
    return preview.due.but(only_looks=not is_new)


class Release(Driver):
    """One store's release in one run. `store` is its newest plan, and `steps` are those that its passes have taken."""

    def __init__(self, whole: Pass, identity: Identity, due: Due, client: Client, settings: Settings) -> None:
        self.store = self._first = whole.plan_of[identity]
        self.steps: list[Step] = []
        deploy, progress = cast(Deploy, self.store.intent), whole.progress_of[identity]  # No other has a release due.
        self._whole, self._recipe, self._contents = whole, cast(Recipe, deploy.recipe), Contents(client, settings)
        spec = Store.of(identity, deploy.store(identity).spec, self._recipe.annotations)
        spec = replace(spec, is_released_by_default=not spec.extensions.release)
        owner = self.store.owner.model_copy(update={"uid": progress.owner_uid})
        super().__init__(client, settings, owner, spec, due, progress)

    def _lacking(self, ref: Ref) -> Object | None:
        steps = [*self.store.steps, *(it.step for it in self._whole.plan.shared)]
        return self._contents.as_planned(ref, steps, self.store.id, self._recipe)

    def _show_phase(self) -> None:
        report(self._client, [(self.store, self.progress)])

    def _is_pass_due(self, pin: Pin) -> bool:
        """Say whether the pin has changed, or the plan has steps that the stages after this one will not take."""
        stages = self.progress.remaining_stages(self.store)
        return pin != self.due.pin or (not pin.is_whole and stages not in ([], ["discovery"]))

    def _write_pin(self, pin: Pin) -> bool:
        """Run a pass if one is due, and say whether the store may go on."""
        if self._is_pass_due(pin) and self._plan(self._ledger):
            changed = {step.ref.kind for step in self._write() if step.action == "configured"}
            if pin.suspends and not pin.shares and "CronJob" in changed:
                lock.let_last_job_start()
        return self.store.goes_ahead and not self.progress.failure

    def _plan(self, ledger: Ledger) -> bool:
        """Plan the store again with the pin of that ledger, and say whether it has a plan to write."""
        pinner = Pinner(ledger)
        self.store = plan_again(self._client, self._settings, self._first, self._recipe, pinner)
        self.progress.done = set()
        if isinstance(self.store.intent, Refuse):
            self.progress.fail(self.store.intent.failure)
        elif self.store.goes_ahead:
            self.due = pinner.due[self.store.id].at(self.due.wanted.commit)
        return self.store.goes_ahead

    def _write(self) -> list[Step]:
        """Write the store's plan. Discovery entries are left to their stage, which serves all stores at once."""
        alone = self._whole.alone(self.store)
        stages = (stage for stage in WRITING_STAGES if stage != "discovery")
        written = [step for stage in stages for step in run_stage(stage, alone, self._client, self._settings)]
        self.steps += written
        return written


class Preview(Release):
    """A release in check mode. It runs Jobs to look up the commit and to plan, and writes nothing else."""

    def run(self, turns: Turns) -> None:
        notes, wanted = self.progress.notes, self.due.wanted
        if not Snapshot(self._client).has_namespace(self.store.id.namespace):
            notes.append("its definitions were not planned, as that takes a Job, and its namespace does not exist yet")
            self._note_status()
            if self._plan(Ledger(released=wanted.revision(Ledger(), wanted.commit or ""))):
                self._write()
            return
        try:
            revision = self.find_revision()
            self._note_status()
            if revision:
                self._preview(revision)
        finally:
            if self.trials.clear():
                notes.append("to plan its release, check mode has created and removed a Job and its inputs")

    def find_revision(self) -> Revision | None:
        """Return the revision that a run would release, if any."""
        stored, wanted = self._books.read(), self.due.wanted
        self._ledger = stored.but(attempt=None)
        found = self._try(self._resolve_job()) if program_due(self._ledger, wanted) else Report()
        move = self._decide(Observed(self._client.now(), found), wanted)
        self._ledger, self.due = move.ledger.but(attempt=None), self.due.at(found.commit)
        if move.ledger.attempt:
            return move.ledger.attempt.revision
        return move.ledger.released if stored.attempt and not move.is_last else None

    def _preview(self, revision: Revision) -> None:
        """Plan the store as if that revision served, and have a Job tell what it would change in the registry."""
        self._settings = replace(self._settings, upgrade=self._settings.upgrade or revision != self._ledger.released)
        if not self._plan(self._ledger.but(released=revision)):
            return
        found = self._try(self._plan_job(revision))
        progress, failure = self.progress, f"The release of {revision} would fail: {found.error}"
        progress.definitions, progress.effects, progress.halted = found.changes, found, bool(found.error)
        if found.error:
            progress.release = status_for(revision, "Failed", failure)
            return
        progress.release = status_for(revision, "Releasing", f"A run would release {revision}")
        progress.notes += found.notes
        progress.changes.append(Change(**job_ref(self.store.id)._asdict(), action="created"))
        self._write()

    def _write(self) -> list[Step]:
        # Nothing was written, so the new plan repeats the steps of the stages before this one.
        shown = set(self.progress.changes)
        self.progress.done = {position for position, step in enumerate(self.store.steps) if step.change() in shown}
        return super()._write()
