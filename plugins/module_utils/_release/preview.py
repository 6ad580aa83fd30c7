"""A release in check mode. It runs Jobs to look up the commit and to plan, and writes nothing else."""

from __future__ import annotations

from dataclasses import replace

from .._cluster.client import Client
from .._errors import FeastOpsError, contained
from .._observe.snapshot import Snapshot
from .._reconcile.applying.writer import Contents
from .._reconcile.plan import Settings
from .._reconcile.progress import Pass
from .._reconcile.steps import Change, Step
from .._spec.store import Identity
from .._work import jobs
from .decision import Observed, Report, next_step, program_due
from .ledger import Ledger, Revision, status_for
from .pinning import Due
from .stage import Release
from .turns import Turns


def look_ahead(whole: Pass, identity: Identity, due: Due, client: Client, settings: Settings) -> Due:
    """Look up the commit of a store's branch before its turn. If that is the one that serves, it still `only_looks`."""
    preview = Preview(whole, identity, due, client, settings, Turns(0))
    try:
        with contained():
            is_new = bool(preview.find_revision()) or preview.due.wanted.commit is None
            preview.trials.clear()
    except FeastOpsError:  # Its turn meets that again, and reports it.
        return due.but(only_looks=False)
    return preview.due.but(only_looks=not is_new)


class Preview(Release):
    def __init__(
        self, whole: Pass, identity: Identity, due: Due, client: Client, settings: Settings, turns: Turns
    ) -> None:
        super().__init__(whole, identity, due, client, replace(settings, wait=True), turns)
        contents, shared = Contents(client, settings), [it.step for it in whole.plan.shared]
        self.trials = jobs.Trials(
            client, lambda ref: contents.as_planned(ref, [*self.store.steps, *shared], identity, self._recipe)
        )

    def run(self) -> None:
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
        found = self._try(self.trials.start(self._resolve_job())) if program_due(self._ledger, wanted) else Report()
        move = next_step(self._ledger, wanted, Observed(self._client.now(), found))
        self._ledger, self.due = move.ledger.but(attempt=None), self.due.at(found.commit)
        if move.ledger.attempt:
            self._refuse_silent_upgrade(move.ledger.attempt)
            return move.ledger.attempt.revision
        return move.ledger.released if stored.attempt and not move.is_last else None

    def _preview(self, revision: Revision) -> None:
        """Plan the store as if that revision served, and have a Job tell what it would change in the registry."""
        self._settings = replace(self._settings, upgrade=self._settings.upgrade or revision != self._ledger.released)
        if not self._plan(self._ledger.but(released=revision)):
            return
        found = self._try(self.trials.start(self._plan_job(revision)))
        progress, failure = self.progress, f"The release of {revision} would fail: {found.error}"
        progress.definitions, progress.effects, progress.halted = found.changes, found, bool(found.error)
        if found.error:
            progress.release = status_for(revision, "Failed", failure)
            return
        progress.release = status_for(revision, "Releasing", f"A run would release {revision}")
        progress.notes += found.notes
        progress.changes.append(Change(**self._job_ref._asdict(), action="created"))
        self._write()

    def _write(self) -> list[Step]:
        # Nothing was written, so the new plan repeats the steps of the stages before this one.
        shown = set(self.progress.changes)
        self.progress.done = {position for position, step in enumerate(self.store.steps) if step.change() in shown}
        return super()._write()
