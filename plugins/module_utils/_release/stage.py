"""The stage `release`, in which each pin is written by an ordinary pass over the store."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

from .._cluster.client import Client, concurrently
from .._cluster.connection import POOL_SIZE
from .._reconcile.applying.stages import run_stage
from .._reconcile.plan import Deploy, Recipe, Refuse, Settings
from .._reconcile.planning.planner import plan_again
from .._reconcile.progress import Pass
from .._reconcile.reporting.finish import report
from .._reconcile.steps import Step
from .._spec.store import Identity, Store
from .._stages import WRITING_STAGES
from .._work import lock
from .driver import Driver
from .ledger import Ledger, Pin, pin_for
from .pinning import Due, Pinner
from .turns import Turns


def run_releases(
    driver: type[Release], whole: Pass, due: dict[Identity, Due], client: Client, settings: Settings
) -> list[Step]:
    """Carry out those releases side by side, and return the steps that changed something."""
    releases: dict[Identity, Release] = {}
    turns = Turns(settings.max_releases, (identity for identity in due if due[identity].is_under_way))

    def carry_out(identity: Identity) -> None:
        progress = whole.progress_of[identity]
        with progress.failing_alone():
            releases[identity] = driver(whole, identity, due[identity], client, settings, turns)
            releases[identity].run()
        progress.changes[:] = dict.fromkeys(progress.changes)

    # Those that have a turn go first, or the others could take every thread and wait for them for ever.
    in_order = sorted(due, key=lambda identity: not due[identity].is_under_way)
    concurrently(carry_out, in_order, settings.max_releases if settings.check_mode else POOL_SIZE)
    whole.replace_stores(release.store for release in releases.values())
    return [step for identity in due if identity in releases for step in releases[identity].steps]


class Release(Driver):
    """One store's release in one run. `store` is its newest plan, and `steps` are those that its passes have taken."""

    def __init__(
        self, whole: Pass, identity: Identity, due: Due, client: Client, settings: Settings, turns: Turns
    ) -> None:
        self.store = self._first = whole.plan_of[identity]
        self.steps: list[Step] = []
        deploy, progress = cast(Deploy, self.store.intent), whole.progress_of[identity]  # No other has a release due.
        self._whole, self._recipe = whole, cast(Recipe, deploy.recipe)
        spec = Store.of(identity, deploy.store(identity).spec, self._recipe.annotations)
        spec = replace(spec, is_released_by_default=not spec.extensions.release)
        owner = self.store.owner.model_copy(update={"uid": progress.owner_uid})
        super().__init__(client, settings, owner, spec, due, progress, turns)

    def _show_phase(self) -> None:
        report(self._client, [(self.store, self.progress)])

    def _is_pass_due(self, pin: Pin | None = None) -> bool:
        """Say whether the pin has changed, or the plan has steps that the stages after this one will not take."""
        pin, stages = pin or pin_for(self._ledger, self.due.wanted), self.progress.remaining_stages(self.store)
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
