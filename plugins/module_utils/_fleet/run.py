"""A run of the module `featurestore`: one pass over the input's stores, cut into waves, with their releases.

Ansible's tasks share no memory, so a run passes between them as one string, which holds no secret value.
"""

from __future__ import annotations

import base64
import gzip
import io
import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace

from pydantic import BaseModel

from .._clock import Clock
from .._cluster.client import WRITES_AT_ONCE, Client, concurrently
from .._errors import InputError
from .._kinds import STAGES, WRITING_STAGES
from .._reconcile.applying.stages import run_stage
from .._reconcile.plan import Failure, Plan, Settings, StorePlan, described
from .._reconcile.planning.planner import make_plan, read_stores
from .._reconcile.progress import Pass, Progress
from .._reconcile.reporting.finish import conclude, record_pauses, report, warn_of_applies
from .._reconcile.reporting.status import store_wave_mark
from .._reconcile.steps import Step
from .._release.pinning import Due, Pinner
from .._release.stage import look_ahead, run_releases
from .._spec.store import Identity
from .._work.rollouts import until_ready
from .pruning import Fleet, Probe, Pruning, plan_fleet, prune, store_marks
from .waves import Waves, WaveSize, is_in_wave, listed, overtaken, plan_waves


@dataclass(frozen=True)
class FleetOptions:
    waves: tuple[WaveSize, ...] = ()
    prune: bool = False
    probe: Probe | None = None
    """If set, it is asked before the fleet is pruned."""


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

    @property
    def errors(self) -> list[str]:
        """The failures that are no one store's."""
        return list(filter(None, [self.halt, self.pruning.error if self.pruning else ""]))


class Run:
    def __init__(self, client: Client, settings: Settings, current: Pass, state: State, packed_plan: str = "") -> None:
        self.current, self.state = current, state
        self._client, self._settings, self._packed = client, settings, (current.plan, packed_plan)

    @classmethod
    def plan(cls, client: Client, settings: Settings, options: FleetOptions) -> tuple[Run, list[str]]:
        """Begin a run, and return it with the warnings about its input."""
        (given, resources), pinner = read_stores(client, settings), Pinner()
        current = Pass(plan := make_plan(client, settings, given, resources, pinner))
        fleet, missing = plan_fleet(client, settings, given, prune=options.prune)
        waves = plan_waves(client, options.waves, plan.stores, pinner.due, missing)
        for store in waves.stores if waves else ():
            current.progress_of[store].queued = True
        state = State(
            due=[it for it in pinner.due.items() if current.is_active(it[0])],
            waves=waves,
            order=waves.cut() if waves else [],
            marked=[store.id for store in plan.stores if is_in_wave(store.owner)],
            fleet=fleet,
        )
        of_stores = (described(store.id, store.origin, warning) for store in plan.stores for warning in store.warnings)
        return cls(client, settings, current, state), [*given.warnings, *of_stores]

    @classmethod
    def resume(cls, client: Client, settings: Settings, packed: str) -> Run:
        current, state = unpack(packed)
        if (server := current.plan.server) != client.connection.server:
            raise InputError(f"plan: was made for {server}, not {client.connection.server}; use the same connection")
        if current.plan.check_mode != settings.check_mode:
            raise InputError("plan: check mode must be the same for every stage of a run; make the plan again")
        return cls(client, settings, current, state, packed.split(";")[1])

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

    def stage(self, name: str, probe: Probe | None) -> list[Step]:
        """Run a stage, and return the steps that changed something.

        `fleet` and `status` end the run, so each first does whatever is left before it.
        """
        state, steps = self.state, list[Step]()
        if state.fleet and not self._settings.check_mode:
            state.fleet = store_marks(state.fleet, self._client)
        if name in WRITING_STAGES:
            return self._write(name)
        if name == "waves":
            return self._start_wave()
        if state.started:
            while state.has_wave_to_start:
                steps += self._start_wave()
            steps += self._write_all()
        self._settle(self.current.plan_of, waits=self._settings.wait)
        if state.fleet and not state.pruning:
            state.pruning, removing = prune(state.fleet, self.current, self._client, self._settings, probe)
            steps += removing
        return steps

    def _write_all(self) -> list[Step]:
        return [step for stage in WRITING_STAGES for step in self._write(stage)]

    def _write(self, stage: str) -> list[Step]:
        """Run a stage for every store whose turn has come."""
        state, settings = self.state, self._settings
        if stage == "release":
            due = {store: it for store, it in state.due if self.current.is_due(store)}
            state.due = [it for it in state.due if it[0] not in due]
            waits = settings.drives or settings.check_mode or state.has_wave_to_start
            return run_releases(self.current, due, self._client, replace(settings, wait=waits)) if due else []
        steps = run_stage(stage, self.current, self._client, settings)
        self._mark_wave()
        return steps

    def _start_wave(self) -> list[Step]:
        """See the wave before to its end, and let the next one's stores go. Those of later waves stay queued."""
        state, progress_of, steps = self.state, self.current.progress_of, []
        if not (waves := state.waves) or not state.has_wave_to_start:
            return []
        if state.started:
            steps = self._write_all()
            self._end_wave()
        else:
            state.order = waves.cut(self._find_unchanged(waves))
        if state.has_wave_to_start and waves.obstacles and not waves.is_for_stuck(state.order[state.started]):
            self._halt(*waves.obstacles)
        if not state.has_wave_to_start:
            return steps
        wave = state.order[state.started]
        if causes := overtaken(self._client, [self.current.plan_of[store] for store in wave]):
            self._halt(*causes)
            return steps
        state.started += 1
        if not self._settings.check_mode:
            self._settings.progress(f"Wave {state.started} of {len(state.order)}: {listed(wave)}")
        for store in wave:
            progress_of[store].queued = False
            if waves.is_for_stuck([store]):
                progress_of[store].notes.append("an earlier run has left it not Ready, so the other stores wait for it")
        self._mark_wave()
        return steps

    def _end_wave(self) -> None:
        """Wait for the wave that has started, whatever `wait` says, and halt the others unless it is Ready."""
        state = self.state
        wave = {store: self.current.progress_of[store] for store in state.order[state.started - 1]}
        self._settle(wave, waits=True)
        for progress in wave.values():
            status = progress.status
            if status and status.phase != "Ready" and not (progress.error or self._settings.check_mode):
                cause = (overall := status.condition()) and overall.message
                progress.unready = Failure(message=f"is not Ready at the end of its wave: {cause}", retry=True)
        title = f"Wave {state.started} of {len(state.order)}"
        if failed := [store for store, progress in wave.items() if progress.has_failed]:
            self._halt(f"{title} has failed at {listed(failed)}; mend that, and run again to go on")
        elif unready := [store for store, progress in wave.items() if progress.error]:
            self._halt(f"{title} is still releasing {listed(unready)}; run again to go on")

    def _settle(self, chosen: Collection[Identity], *, waits: bool) -> None:
        """Write those stores' statuses, wait for them if that is asked for, and write them again."""
        current, client, settings = self.current, self._client, self._settings
        stores = [(it, its) for it, its in current.stores if it.id in chosen and not (its.queued or its.concluded)]
        # If nothing has happened since the plan, what that saw still holds. This pays for a fleet's search.
        is_quiet = not (self.state.waves or current.plan.shared or any(it.steps or its.release for it, its in stores))
        report(client, stores, check_mode=settings.check_mode, as_planned=is_quiet)
        if waits and not settings.check_mode:
            deployed = ((it, its) for it, its in stores if its.is_complete(it) and not its.cause)
            pending = {it.id: status for it, its in deployed if (status := its.status) and status.phase != "Ready"}
            names = {store: status.deployments(store) for store, status in pending.items()}
            for store, error in until_ready(client, Clock(settings.wait_timeout, settings.progress), names).items():
                current.progress_of[store].unready = Failure.of(error)
            report(client, [it for it in stores if it[0].id in pending])
        warn_of_applies(client, stores)
        record_pauses(client, stores, check_mode=settings.check_mode)
        if not settings.check_mode:
            ready = {it.id for it, its in stores if its.status and its.status.phase == "Ready" and not its.error}
            self._store_marks([store for store in self.state.marked if store in ready], in_wave=False)
            conclude(client, stores)
        for _store, progress in stores:
            progress.concluded = True

    def _find_unchanged(self, waves: Waves) -> set[Identity]:
        """Look at the branches of stores that have no other change. One with no new commit needs no place in a wave."""
        current, due = self.current, dict(self.state.due)
        doubtful = [it for it in waves.queued if it in due and due[it].only_looks and not current.plan_of[it].steps]
        looked = concurrently(lambda it: look_ahead(current, it, due[it], self._client, self._settings), doubtful)
        due |= dict(zip(doubtful, looked, strict=True))
        self.state.due, unchanged = list(due.items()), {store for store in doubtful if due[store].only_looks}
        for store in unchanged:
            current.progress_of[store].queued = False
        return unchanged

    def _mark_wave(self) -> None:
        """Note in the record of each store of this wave, as soon as it has one, that a wave is moving it."""
        if self.state.started and not self._settings.check_mode:
            marked, wave = set(self.state.marked), self.state.order[self.state.started - 1]
            has_record = (it for it in wave if (its := self.current.progress_of[it]).owner_uid and not its.concluded)
            self._store_marks(unmarked := [store for store in has_record if store not in marked], in_wave=True)
            self.state.marked += unmarked

    def _store_marks(self, stores: list[Identity], *, in_wave: bool) -> None:
        def mark(store: Identity) -> None:
            progress, record = self.current.progress_of[store], self.current.plan_of[store].owner.ref
            with progress.failing_alone():
                store_wave_mark(self._client, record, progress.owner_uid, in_wave=in_wave)

        concurrently(mark, stores, WRITES_AT_ONCE)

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


def unpack(packed: str) -> tuple[Pass, State]:
    try:
        _pending, plan, rest = packed.split(";")
        lines, (progress, state) = _unpack(plan), _unpack(rest)
        head = Plan.model_validate_json(lines.readline())
        whole = head.model_copy(update={"stores": tuple(map(StorePlan.model_validate_json, lines))})
        return Pass(whole, Progress.model_validate_json(progress)), State.model_validate_json(state)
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
