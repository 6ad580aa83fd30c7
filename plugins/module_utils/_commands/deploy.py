"""The `featurestore` module: plan, run the stages that were asked for, and make the result."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass

from .._cluster.client import Client
from .._data import Object, filled
from .._errors import InputError
from .._fleet import result
from .._fleet.pruning import Probe, plan_fleet, prune, store_marks
from .._fleet.run import Run
from .._fleet.waves import WaveSize, plan_waves
from .._reconcile.plan import Settings, described
from .._reconcile.planning.planner import make_plan, read_stores
from .._reconcile.progress import Pass
from .._reconcile.steps import Step
from .._release.pinning import Pinner
from .._stages import STAGES, WRITING_STAGES, idle_result


@dataclass(frozen=True)
class FleetOptions:
    waves: tuple[WaveSize, ...] = ()
    prune: bool = False
    probe: Probe | None = None
    """If set, it is asked before the fleet is pruned."""


def run(
    connect: Callable[[], Client], settings: Settings, fleet: FleetOptions, stages: Collection[str], packed: str | None
) -> Object:
    """Run the named stages, and return the module's result. A stage with nothing to do does not even connect.

    `packed` is the plan that an earlier call returned.
    """
    if ("plan" in stages) == bool(packed):
        raise InputError("plan: give either the stage plan, or the option plan from an earlier stage's result")
    if idle := idle_result(stages, packed):
        return idle
    with connect() as client:
        whole, warnings = (_resumed(packed, client, settings), []) if packed else _planned(client, settings, fleet)
        current, state = whole.current, whole.state
        _refuse_skipping(stages, [it for it in whole.pending_stages() if it != "waves" or not state.started])
        # Each call reports the failures that it has met, and the last one reports them all.
        is_last = "status" in stages
        reported = {store.id for store, progress in current.stores if progress.error and packed and not is_last}
        count = _count_changes(current)
        done = [step for name in STAGES[1:] if name in stages for step in _stage(name, whole, client, settings, fleet)]
    errors = [
        described(store.id, store.origin, progress.error.message)
        for store, progress in current.stores
        if progress.error and store.id not in reported
    ]
    if is_last:
        outcome, later = result.final(whole, has_waves=bool(fleet.waves or state.waves))
        errors += filter(None, [state.halt, state.pruning.error if state.pruning else ""])
        warnings += later
    else:
        outcome = {"plan": whole.pack(), "pending": whole.pending_stages()}
        outcome |= {} if packed else {"wave_count": len(state.order)}
    return {
        "changed": _count_changes(current) > count,
        "server": current.plan.server,
        **filled(warnings=[*warnings, *client.transport.warnings], diff=[step.diff for step in done if step.diff]),
        **outcome,
        **({"failed": True, "msg": "\n".join(errors)} if errors else {}),
    }


def _stage(name: str, whole: Run, client: Client, settings: Settings, options: FleetOptions) -> list[Step]:
    """Run one stage. `fleet` and `status` end the run, so each first does whatever is left before it."""
    if whole.state.fleet and not settings.check_mode:
        whole.state.fleet = store_marks(whole.state.fleet, client)
    if name in WRITING_STAGES:
        return whole.write(name, client, settings)
    if name == "waves":
        return whole.start_wave(client, settings)
    steps, state = whole.finish(client, settings), whole.state
    if state.fleet and not state.pruning:
        state.pruning, removing = prune(state.fleet, whole.current, client, settings, options.probe)
        steps += removing
    return steps


def _planned(client: Client, settings: Settings, options: FleetOptions) -> tuple[Run, list[str]]:
    (given, resources), pinner = read_stores(client, settings), Pinner()
    plan = make_plan(client, settings, given, resources, pinner)
    fleet, missing = plan_fleet(client, settings, given, prune=options.prune)
    waves = plan_waves(client, options.waves, plan.stores, pinner.due, missing)
    of_stores = (described(store.id, store.origin, warning) for store in plan.stores for warning in store.warnings)
    return Run.begin(plan, pinner.due, waves, fleet), [*given.warnings, *of_stores]


def _count_changes(current: Pass) -> int:
    return len(current.progress.changes) + sum(len(progress.changes) for progress in current.progress.stores)


def _resumed(packed: str, client: Client, settings: Settings) -> Run:
    resumed = Run.unpack(packed)
    if (server := resumed.current.plan.server) != client.connection.server:
        raise InputError(f"plan: was made for {server}, not {client.connection.server}; use the same connection")
    if resumed.current.plan.check_mode != settings.check_mode:
        raise InputError("plan: check mode must be the same for every stage of a run; make the plan again")
    return resumed


def _refuse_skipping(stages: Collection[str], pending: list[str]) -> None:
    """Fail if a stage would write what depends on an earlier one that is left out. Nothing depends on discovery."""
    for position, stage in enumerate(pending):
        skipped = [earlier for earlier in pending[:position] if earlier not in (*stages, "discovery")]
        if stage in stages and stage != "fleet" and skipped:
            raise InputError(
                f"stages: {stage} cannot run while {' and '.join(skipped)} still has changes to make; run that first"
            )
