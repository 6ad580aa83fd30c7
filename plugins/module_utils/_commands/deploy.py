"""The `featurestore` module: plan, run the stages that were asked for, and make the result."""

from __future__ import annotations

from collections.abc import Callable, Collection

from .._cluster.client import Client
from .._data import Object, filled
from .._errors import InputError
from .._fleet import result
from .._fleet.run import FleetOptions, Run
from .._kinds import STAGES, idle_result
from .._reconcile.plan import Settings, described
from .._reconcile.progress import Pass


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
        whole, warnings = (Run.resume(client, settings, packed), []) if packed else Run.plan(client, settings, fleet)
        current, state = whole.current, whole.state
        _refuse_skipping(stages, [it for it in whole.pending_stages() if it != "waves" or not state.started])
        # Each call reports the failures that it has met, and the last one reports them all.
        is_last = "status" in stages
        reported = {store.id for store, progress in current.stores if progress.error and packed and not is_last}
        count = _count_changes(current)
        done = [step for name in STAGES[1:] if name in stages for step in whole.stage(name, fleet.probe)]
    errors = [
        described(store.id, store.origin, progress.error.message)
        for store, progress in current.stores
        if progress.error and store.id not in reported
    ]
    if is_last:
        outcome, later = result.final(whole, has_waves=bool(fleet.waves or state.waves))
        errors += state.errors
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


def _count_changes(current: Pass) -> int:
    return len(current.progress.changes) + sum(len(progress.changes) for progress in current.progress.stores)


def _refuse_skipping(stages: Collection[str], pending: list[str]) -> None:
    """Fail if a stage would write what depends on an earlier one that is left out. Nothing depends on discovery."""
    for position, stage in enumerate(pending):
        skipped = [earlier for earlier in pending[:position] if earlier not in (*stages, "discovery")]
        if stage in stages and stage != "fleet" and skipped:
            raise InputError(
                f"stages: {stage} cannot run while {' and '.join(skipped)} still has changes to make; run that first"
            )
