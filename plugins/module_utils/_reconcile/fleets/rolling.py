"""The stage `waves`: take each wave through the stages that write, and wait for it before the next starts."""

from __future__ import annotations

from dataclasses import replace

from ..._cluster.client import WRITES_AT_ONCE, Client, concurrently
from ..._spec.store import Identity
from ..._stages import WRITING_STAGES
from ..plan import Failure
from ..progress import Run, WavesProgress
from ..reporting.finish import finish
from ..reporting.fleet import listed
from ..reporting.storing import store_wave_mark
from ..settings import Settings
from ..steps import Step
from ..waves import Waves
from ..writing import write_stage


def run_waves(run: Run, client: Client, settings: Settings) -> list[Step]:
    """Return the steps that changed something. The stores of waves that do not start stay held."""
    if not run.plan.waves or run.progress.waves:
        return []
    roller = _Roller(run, run.plan.waves, client, settings)
    run.progress.waves = roller.roll()
    return roller.steps


class _Roller:
    def __init__(self, run: Run, waves: Waves, client: Client, settings: Settings) -> None:
        self._run, self._waves, self._client, self._settings = run, waves, client, settings
        self._plans = {store.id: store for store in run.plan.stores}
        self._unchanged: set[Identity] = set()
        """The stores whose branch has turned out to have no new commit. Each leaves its place to the next in line."""
        self.steps: list[Step] = []

    def roll(self) -> WavesProgress:
        progress_of, done = self._run.progress_of, 0
        while done < len(waves := self._waves.cut(self._unchanged)):
            wave, title = waves[done], f"Wave {done + 1} of {len(waves)}"
            if self._waves.obstacles and not self._waves.is_for_stuck(wave):
                return self._halted(waves, *self._waves.obstacles)
            # Whatever `wait` says, no wave starts before the one ahead of it is Ready.
            settings = replace(self._settings, wait=self._settings.wait or done + 1 < len(waves))
            starting = [store for store in wave if progress_of[store].held]
            if starting and not any(progress_of[store].error for store in wave if store not in starting):
                if not settings.check_mode:
                    settings.progress(f"{title}: {listed(starting)}")
                self._move(starting, settings)
                continue
            if failed := self._settle([store for store in wave if store not in starting], settings):
                return self._halted(waves, f"{title} has failed at {listed(failed)}; mend that, and run again to go on")
            done += 1
        return WavesProgress(waves=waves)

    def _move(self, stores: list[Identity], settings: Settings) -> None:
        """Write the stores' objects. Each is marked as early as can be, so that a run that is killed is not lost."""
        for store in stores:
            progress = self._run.progress_of[store]
            progress.held = False
            if self._waves.is_for_stuck([store]):
                progress.notes.append("an earlier run has left it not Ready, so the other stores wait for it")
        for stage in WRITING_STAGES:
            self._mark(stores)
            self.steps += write_stage(stage, self._run, self._client, settings)
        self._mark(stores)
        self._unchanged.update(store for store in stores if not self._has_moved(store))

    def _has_moved(self, store: Identity) -> bool:
        progress = self._run.progress_of[store]
        is_doubtful = self._plans[store].only_looks and not self._waves.is_for_stuck([store])
        return not is_doubtful or bool(progress.changes or progress.error)

    def _mark(self, stores: list[Identity]) -> None:
        """Note in each store's record, once it has one, that a wave is moving it."""

        def mark(store: Identity) -> None:
            progress = self._run.progress_of[store]
            with progress.failing_alone():
                store_wave_mark(self._client, self._plans[store].owner.ref, progress.owner_uid, in_wave=True)
                progress.in_wave = True

        if not self._settings.check_mode:
            unmarked = (it for it in stores if (its := self._run.progress_of[it]).owner_uid and not its.in_wave)
            concurrently(mark, filter(self._has_moved, unmarked), WRITES_AT_ONCE)

    def _settle(self, wave: list[Identity], settings: Settings) -> list[Identity]:
        """Write the wave's statuses, wait for it if that is due, and return its stores that have failed."""
        for store, status in finish(self._run, self._client, settings, set(wave)).items():
            progress = self._run.progress_of[store]
            progress.status = status
            if settings.wait and not settings.check_mode and status.phase != "Ready" and not progress.error:
                cause = (overall := status.condition()) and overall.message
                progress.unready = Failure(message=f"is not Ready at the end of its wave: {cause}", retry=True)
        return [store for store in wave if self._run.progress_of[store].error]

    def _halted(self, waves: list[list[Identity]], *causes: str) -> WavesProgress:
        held = [store for wave in waves for store in wave if self._run.progress_of[store].held]
        return WavesProgress(waves=waves, halt="\n".join([*causes, f"Not started: {listed(held)}"]) if held else "")
