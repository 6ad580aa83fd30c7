"""A run of the `featurestore` module: plan, apply stage by stage, and report."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from .._cluster.client import Client
from .._data import Object, filled
from .._errors import InputError
from .._stages import STAGES, idle_result
from .fleets.pruning import prune
from .fleets.rolling import run_waves
from .plan import described
from .planning.planner import make_plan
from .progress import Run
from .reporting import fleet, result
from .reporting.finish import finish
from .settings import Settings
from .steps import Step
from .writing import write_stage


def run(connect: Callable[[], Client], settings: Settings, stages: Collection[str], packed: str | None) -> Object:
    """Run the named stages, and return the module's result. A stage with nothing to do does not even connect.

    `packed` is the plan that an earlier call returned.
    """
    if ("plan" in stages) == bool(packed):
        raise InputError("plan: give either the stage plan, or the option plan from an earlier stage's result")
    if idle := idle_result(stages, packed):
        return idle
    with connect() as client:
        current, warnings = (_resumed(packed, client, settings), []) if packed else _planned(client, settings)
        _refuse_skipping(stages, current.pending_stages())
        # Each call reports the failures that it has met, and the last one reports them all.
        reported = {store.id for store, progress in current.stores if progress.error and packed}
        count = result.count_changes(current)
        done = [step for name in STAGES[1:-1] if name in stages for step in _stage(name, current, client, settings)]
        if "status" in stages:
            end, reported = _ended(current, client, settings), set()
        else:
            end = _End(current, {"plan": current.pack(), "pending": current.pending_stages()})
        warnings += [*end.warnings, *client.transport.warnings]
    errors = [
        described(store.id, store.origin, progress.error.message)
        for store, progress in end.run.stores
        if progress.error and store.id not in reported
    ] + end.errors
    return {
        "changed": result.count_changes(end.run) > count,
        "server": current.plan.server,
        **filled(warnings=warnings, diff=[step.diff for step in (*done, *end.steps) if step.diff]),
        **end.outcome,
        **({"failed": True, "msg": "\n".join(errors)} if errors else {}),
    }


def _stage(name: str, current: Run, client: Client, settings: Settings) -> list[Step]:
    if name == "waves":
        return run_waves(current, client, settings)
    return write_stage(name, current, client, settings)


@dataclass
class _End:
    """What a call has to say once its stages have run. After pruning, `run` holds the removed stores too."""

    run: Run
    outcome: Object
    steps: list[Step] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def _ended(current: Run, client: Client, settings: Settings) -> _End:
    """Write status and wait. Only then is it known that no store has failed, so a fleet is pruned here too."""
    statuses, end, waves = finish(current, client, settings), _End(current, {}), current.progress.waves
    lines: list[str] = []
    if settings.waves or waves:
        end.outcome["rollout"], lines = fleet.of_waves(current)
        end.errors += [waves.halt] if waves and waves.halt else []
    if current.plan.fleet:
        pruned = prune(current.plan.fleet, current, statuses, client, settings)
        end.outcome["fleet"], of_pruning, end.warnings = fleet.of_pruning(current, pruned.pruning)
        end.run, end.steps = current.joined(pruned.removal) if pruned.removal else current, pruned.steps
        end.errors += [pruned.error] if pruned.error else []
        lines += of_pruning
    end.outcome |= result.final(end.run, statuses)
    end.outcome["summary"] += lines
    return end


def _planned(client: Client, settings: Settings) -> tuple[Run, list[str]]:
    plan, warnings = make_plan(client, settings)
    of_stores = (described(store.id, store.origin, warning) for store in plan.stores for warning in store.warnings)
    return Run(plan), [*warnings, *of_stores]


def _resumed(packed: str, client: Client, settings: Settings) -> Run:
    resumed = Run.unpack(packed)
    if (server := resumed.plan.server) != client.connection.server:
        raise InputError(f"plan: was made for {server}, not {client.connection.server}; use the same connection")
    if resumed.plan.check_mode != settings.check_mode:
        raise InputError("plan: check mode must be the same for every stage of a run; make the plan again")
    return resumed


def _refuse_skipping(stages: Collection[str], pending: list[str]) -> None:
    """Fail if a stage would write what depends on an earlier one that is left out. Nothing depends on discovery."""
    for position, stage in enumerate(pending):
        skipped = [earlier for earlier in pending[:position] if earlier not in (*stages, "discovery")]
        if stage in stages and skipped:
            raise InputError(
                f"stages: {stage} cannot run while {' and '.join(skipped)} still has changes to make; run that first"
            )
