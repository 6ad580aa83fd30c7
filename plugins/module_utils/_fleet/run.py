"""A run of the module `featurestore`: one pass over the input's stores, cut into waves, with their releases.

Ansible's tasks share no memory, so a run passes between them as one string, which holds no secret value.
"""

from __future__ import annotations

import base64
import gzip
import io
import zlib
from collections.abc import Collection
from dataclasses import replace

from pydantic import BaseModel

from .._clock import Clock
from .._cluster.client import WRITES_AT_ONCE, Client, concurrently
from .._errors import InputError
from .._reconcile.applying.stages import run_stage
from .._reconcile.plan import Failure, Plan, Settings, StorePlan
from .._reconcile.progress import Pass, Progress
from .._reconcile.reporting.finish import conclude, report, warn_of_applies
from .._reconcile.reporting.status import store_wave_mark
from .._reconcile.steps import Step
from .._release.pinning import Due
from .._release.preview import Preview, look_ahead
from .._release.stage import Release, run_releases
from .._spec.store import Identity
from .._stages import STAGES, WRITING_STAGES
from .._work.rollouts import until_ready
from .pruning import Fleet, Pruning
from .waves import Waves, is_in_wave, listed


class State(BaseModel):
    """What a run knows beyond its pass."""

    due: list[tuple[Identity, Due]] = []
    """The releases that have yet to be carried out."""
    waves: Waves | None = None
    order: list[list[Identity]] = []
    """Every wave, also those that never start."""
    started: int = 0
    """How many of them have."""
    halt: str = ""
    """Why the others will not."""
    marked: list[Identity] = []
    """The stores whose record says that a wave has moved them, and that they have yet to be seen Ready."""
    fleet: Fleet | None = None
    pruning: Pruning | None = None

    @property
    def has_wave_to_start(self) -> bool:
        return self.started < len(self.order) and not self.halt


class Run:
    def __init__(self, current: Pass, state: State, packed_plan: str = "") -> None:
        self.current, self.state = current, state
        self._packed = current.plan, packed_plan

    @classmethod
    def begin(cls, plan: Plan, due: dict[Identity, Due], waves: Waves | None, fleet: Fleet | None) -> Run:
        current = Pass(plan)
        for store in waves.stores if waves else ():
            current.progress_of[store].queued = True
        state = State(
            due=[it for it in due.items() if current.is_active(it[0])],
            waves=waves,
            order=waves.cut() if waves else [],
            marked=[store.id for store in plan.stores if is_in_wave(store.owner)],
            fleet=fleet,
        )
        return cls(current, state)

    def pending_stages(self) -> list[str]:
        current, state = self.current, self.state
        is_all_to_come = state.has_wave_to_start and not state.started
        going = {it.id: it for it, its in current.stores if not its.has_stopped and (is_all_to_come or not its.queued)}
        stages = {step.stage for _position, step, _users in current.shared_steps()}
        stages.update(*(current.progress_of[it].remaining_stages(store) for it, store in going.items()))
        has_work = {
            "waves": state.has_wave_to_start,
            "release": any(store in going for store, _due in state.due),
            "fleet": state.fleet and state.fleet.missing and not state.pruning,
        }
        return [stage for stage in STAGES if stage in stages or has_work.get(stage)]

    def write(self, stage: str, client: Client, settings: Settings) -> list[Step]:
        """Run a stage for every store whose turn has come, and return the steps that changed something."""
        if stage == "release":
            due = {store: it for store, it in self.state.due if self.current.is_due(store)}
            self.state.due = [it for it in self.state.due if it[0] not in due]
            waits = settings.drives or self.state.has_wave_to_start
            driver = Preview if settings.check_mode else Release
            return run_releases(driver, self.current, due, client, replace(settings, wait=waits)) if due else []
        steps = run_stage(stage, self.current, client, settings)
        self._mark(client, settings)
        return steps

    def start_wave(self, client: Client, settings: Settings) -> list[Step]:
        """See the wave before to its end, and let the next one's stores go. Those of later waves stay queued."""
        state, progress_of, steps = self.state, self.current.progress_of, []
        if not (waves := state.waves) or not state.has_wave_to_start:
            return []
        if not state.started:
            state.order = waves.cut(self._find_unchanged(waves, client, settings))
        else:
            steps = self._write_all(client, settings)
            unready = self._settle_wave(state.order[state.started - 1], client, settings)
            title = f"Wave {state.started} of {len(state.order)}"
            if failed := [store for store in unready if progress_of[store].has_failed]:
                self._halt(f"{title} has failed at {listed(failed)}; mend that, and run again to go on")
            elif unready:
                self._halt(f"{title} is still releasing {listed(unready)}; run again to go on")
        if state.has_wave_to_start and waves.obstacles and not waves.is_for_stuck(state.order[state.started]):
            self._halt(*waves.obstacles)
        if not state.has_wave_to_start:
            return steps
        wave, state.started = state.order[state.started], state.started + 1
        if not settings.check_mode:
            settings.progress(f"Wave {state.started} of {len(state.order)}: {listed(wave)}")
        for store in wave:
            progress_of[store].queued = False
            if waves.is_for_stuck([store]):
                progress_of[store].notes.append("an earlier run has left it not Ready, so the other stores wait for it")
        self._mark(client, settings)
        return steps

    def finish(self, client: Client, settings: Settings) -> list[Step]:
        """Take any waves that are left through the stages, and give every store that has had its turn its status."""
        steps: list[Step] = []
        if self.state.started:
            while self.state.has_wave_to_start:
                steps += self.start_wave(client, settings)
            steps += self._write_all(client, settings)
        self._settle(self.current.plan_of, client, settings)
        return steps

    def _write_all(self, client: Client, settings: Settings) -> list[Step]:
        return [step for stage in WRITING_STAGES for step in self.write(stage, client, settings)]

    def _settle(self, chosen: Collection[Identity], client: Client, settings: Settings) -> None:
        """Write those stores' statuses, wait for them if that is asked for, and write them again."""
        current, check_mode = self.current, settings.check_mode
        stores = [(it, its) for it, its in current.stores if it.id in chosen and not (its.queued or its.concluded)]
        # If nothing has happened since the plan, what that saw still holds. This pays for a fleet's search.
        is_quiet = not (self.state.waves or current.plan.shared or any(it.steps or its.release for it, its in stores))
        report(client, stores, check_mode=check_mode, as_planned=is_quiet)
        if settings.wait and not check_mode:
            deployed = ((it, its) for it, its in stores if its.is_complete(it) and not its.cause)
            pending = {it.id: status for it, its in deployed if (status := its.status) and status.phase != "Ready"}
            names = {store: status.deployments(store) for store, status in pending.items()}
            for store, error in until_ready(client, Clock(settings.wait_timeout, settings.progress), names).items():
                current.progress_of[store].unready = Failure.of(error)
            report(client, [it for it in stores if it[0].id in pending])
        warn_of_applies(client, stores)
        if not check_mode:
            ready = {it.id for it, its in stores if its.status and its.status.phase == "Ready" and not its.error}
            self._store_marks([store for store in self.state.marked if store in ready], client, in_wave=False)
            conclude(client, stores)
        for _store, progress in stores:
            progress.concluded = True

    def _settle_wave(self, wave: list[Identity], client: Client, settings: Settings) -> list[Identity]:
        """Wait for a wave, whatever `wait` says, and return its stores that are not Ready."""
        self._settle(set(wave), client, replace(settings, wait=True))
        for progress in map(self.current.progress_of.__getitem__, wave):
            if (status := progress.status) and status.phase != "Ready" and not (progress.error or settings.check_mode):
                cause = (overall := status.condition()) and overall.message
                progress.unready = Failure(message=f"is not Ready at the end of its wave: {cause}", retry=True)
        return [store for store in wave if self.current.progress_of[store].error]

    def _find_unchanged(self, waves: Waves, client: Client, settings: Settings) -> set[Identity]:
        """Look at the branches of stores that have no other change. One with no new commit needs no place in a wave."""
        current, due = self.current, dict(self.state.due)
        doubtful = [it for it in waves.queued if it in due and due[it].only_looks and not current.plan_of[it].steps]
        looked = concurrently(lambda it: look_ahead(current, it, due[it], client, settings), doubtful)
        due |= dict(zip(doubtful, looked, strict=True))
        self.state.due, unchanged = list(due.items()), {store for store in doubtful if due[store].only_looks}
        for store in unchanged:
            current.progress_of[store].queued = False
        return unchanged

    def _mark(self, client: Client, settings: Settings) -> None:
        """Note in the record of each store of this wave, as soon as it has one, that a wave is moving it."""
        if self.state.started and not settings.check_mode:
            marked, wave = set(self.state.marked), self.state.order[self.state.started - 1]
            has_record = (it for it in wave if (its := self.current.progress_of[it]).owner_uid and not its.concluded)
            self._store_marks([store for store in has_record if store not in marked], client, in_wave=True)

    def _store_marks(self, stores: list[Identity], client: Client, *, in_wave: bool) -> None:
        def mark(store: Identity) -> None:
            progress = self.current.progress_of[store]
            with progress.failing_alone():
                store_wave_mark(client, self.current.plan_of[store].owner.ref, progress.owner_uid, in_wave=in_wave)

        concurrently(mark, stores, WRITES_AT_ONCE)
        self.state.marked += stores if in_wave else ()

    def _halt(self, *causes: str) -> None:
        waiting = (store for wave in self.state.order[self.state.started :] for store in wave)
        self.state.halt = "\n".join([*causes, f"Not started: {listed(waiting)}"])

    def pack(self) -> str:
        """Return one short string, which Ansible neither templates nor copies piece by piece.

        The stages with work come first and in clear, so that any other can return without opening the rest.
        """
        plan, packed = self._packed
        if not packed or plan is not self.current.plan:
            plan = self.current.plan
            packed = _pack([plan.model_copy(update={"stores": ()}), *plan.stores])
        return ";".join((",".join(self.pending_stages()), packed, _pack([self.current.progress, self.state])))

    @classmethod
    def unpack(cls, packed: str) -> Run:
        try:
            _pending, plan, rest = packed.split(";")
            lines, (progress, state) = _unpack(plan), _unpack(rest)
            head = Plan.model_validate_json(lines.readline())
            whole = head.model_copy(update={"stores": tuple(map(StorePlan.model_validate_json, lines))})
            return cls(Pass(whole, Progress.model_validate_json(progress)), State.model_validate_json(state), plan)
        except (ValueError, EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError("plan: is not what an earlier stage returned; pass its result's plan unchanged") from None


def _pack(models: list[BaseModel]) -> str:
    """Compress a line of JSON for each model. As one document, a fleet's plan takes far more memory to read."""
    buffer = io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=1, mtime=0) as file:
        for model in models:
            file.write(f"{model.model_dump_json()}\n".encode())
    return base64.b64encode(buffer.getvalue()).decode()


def _unpack(text: str) -> gzip.GzipFile:
    return gzip.GzipFile(fileobj=io.BytesIO(base64.b64decode(text)))
