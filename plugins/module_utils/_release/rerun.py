"""A release for `featurestore_job`, which has no manifest. It goes by what is deployed, and changes only the commit."""

from __future__ import annotations

import secrets
from contextlib import ExitStack

from .._cluster.client import Client
from .._data import Object
from .._errors import StoreError
from .._kinds import Ref
from .._live.managed_fields import last_applied
from .._live.metadata import with_owner
from .._live.owners import Owner, reference
from .._observe.snapshot import Snapshot
from .._reconcile.plan import Settings
from .._reconcile.progress import StoreProgress
from .._reconcile.reporting.status import store_status_part
from .._render.releases import given_commit, pinned, revision_in
from .._render.runtime import PROGRAMS, runtime_config_map
from .._spec.store import Store
from .._work import lock
from .decision import Report
from .driver import Driver, Turns
from .ledger import LedgerClient, Pin, Wanted, pin_for
from .pinning import Due, images_and_setup, may_share, runs_beside

_ASKED = "job-"


class Rerun(Driver):
    """Releases the newest commit of the deployed spec, or the serving one again."""

    def __init__(self, client: Client, owner: Owner, store: Store, deployment: Object, settings: Settings) -> None:
        ledger, request = LedgerClient(client, owner).read(), _ASKED + secrets.token_hex(6)
        if not (released := ledger.released) or released.id != revision_in(deployment["spec"]["template"]):
            raise StoreError("its pods are not those of its last release; deploy the store, which releases it")
        image, setup = images_and_setup(store, deployment)
        wanted = Wanted(
            base=released.base,
            source=released.source,
            settings=released.settings,
            inputs=request,
            retries=(*(it for it in ledger.retries if not it.startswith(_ASKED)), request),
            image=image,
            setup=setup,
            commit=given_commit(store),
            held=True,
            tries_again=True,
            may_share=may_share(store, deployment, deployment),
        )
        due = Due(wanted=wanted, pin=pin_for(ledger, wanted), deployment=deployment)
        super().__init__(client, settings, owner, store, due, StoreProgress())
        self._ledger, self._suspension = ledger, ExitStack()
        self._pause = self._suspension.enter_context(ExitStack())
        """The suspension of those CronJobs that go on while the release's Job runs."""
        programs = runtime_config_map(store, PROGRAMS)
        self._programs = {Ref.of(programs): with_owner(programs, reference(owner.ref, owner.uid))}

    def plan(self, git_ref: str | None) -> Report:
        """Say what the release would change, and write nothing."""
        revision = self.due.wanted.revision(self._ledger, self._commit(git_ref))
        return self._try_once(self._plan_job(revision))

    def release(self, git_ref: str | None) -> Report:
        """Take the release to its end. Return what it has changed, or else why it has failed."""
        self.due = self.due.at(self._commit(git_ref))
        with self._suspension:
            self.run(Turns(1))
        store_status_part(self._client, self._owner.ref, "release", lambda _status: self.progress.release)
        failure = self.progress.error
        return self._report.model_copy(update={"error": failure.message if failure else ""})

    def _commit(self, git_ref: str | None) -> str:
        if not git_ref and (known := self.due.wanted.known_commit(self._ledger)) is not None:
            return known
        found = self._try_once(self._resolve_job(git_ref))
        if not found.commit:
            raise StoreError(f"the commit to release is not known: {found.error}")
        return found.commit

    def _try_once(self, job: Object) -> Report:
        """Run a Job that changes nothing, and remove it and its inputs afterwards."""
        try:
            return self._try(job)
        finally:
            self.trials.clear()

    def _lacking(self, ref: Ref) -> Object | None:
        return self._programs.get(ref)

    def _write_pin(self, pin: Pin) -> bool:
        # A deploy by another version of the collection prunes these whenever no Job has them.
        for ref, config_map in self._programs.items():
            if self._ledger.attempt and not self._client.get(ref):
                self._client.apply(config_map)
        if self._is_pass_due(pin) and (revision := pin.revision or self._ledger.released):
            self._suspend(self.due.pin, pin)
            snapshot = Snapshot(self._client, [self._owner.id])
            servers = snapshot.get(Ref.of(self.due.deployment))
            cron_jobs = lock.writing_cron_jobs(snapshot, self._owner) if pin.is_whole else []
            values = (revision.base, revision.commit, revision.packages)
            for live in filter(None, [servers, *cron_jobs]):
                if pinned(live, *values) != live:
                    self._client.apply(pinned(last_applied(live), *values))
            self.due = self.due.but(pin=pin)
        return True

    def _how_to_go_on(self) -> str:
        return "deploy the store to finish that, and raise deadline next time"

    def _suspend(self, before: Pin, pin: Pin) -> None:
        def may_go_on(cron_job: Object) -> bool:
            return runs_beside(cron_job, self.due.deployment, self._owner.id)

        if pin.suspends and not before.suspends:
            self._suspension.enter_context(lock.suspended(self._client, self._owner, lambda it: not may_go_on(it)))
        if pin.shares:
            self._pause.close()
        elif pin.suspends and (before.shares or not before.suspends):
            self._pause.enter_context(lock.suspended(self._client, self._owner, may_go_on))
