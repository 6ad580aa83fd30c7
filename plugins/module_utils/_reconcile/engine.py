"""A run of the `featurestore` module: all stages, or those named, and the result that they give."""

from __future__ import annotations

from collections.abc import Callable, Collection

from .._cluster.client import Client
from .._data import Object, filled
from .._errors import InputError
from .._stages import STAGES, idle_result
from .applying.stages import Stage
from .plan import Plan, Step, StorePlan
from .planning.planner import make_plan
from .reporting.finish import finish
from .settings import Settings

_MOST_SUMMARISED = 50


def run(connect: Callable[[], Client], settings: Settings, stages: Collection[str], packed: str | None) -> Object:
    """`packed` is the plan that an earlier call returned. A stage with nothing to do does not even connect."""
    if ("plan" in stages) == bool(packed):
        raise InputError("plan: give either the stage plan, or the option plan from an earlier stage's result")
    if idle := idle_result(stages, packed):
        return idle
    with connect() as client:
        plan, warnings = (_resumed(packed, client, settings), []) if packed else make_plan(client, settings)
        if not packed:
            warnings += (store.describe(warning) for store in plan.stores for warning in store.warnings)
        failed_before = {store.id for store in plan.stores if store.error and packed}
        done = [step for name in STAGES[1:-1] if name in stages for step in Stage(name, plan, client, settings).run()]
        counted = sum(len(store.changes) for store in plan.stores)
        if "status" in stages:
            finish(plan, client, settings)
            failed_before = set()
        warnings += client.transport.warnings
    changed = bool(done) or sum(len(store.changes) for store in plan.stores) > counted
    errors = [store.describe(store.error) for store in plan.stores if store.error and store.id not in failed_before]
    result = {"changed": changed, "server": plan.server, **filled(warnings=warnings, diff=_diffs(done))}
    if "status" in stages:
        result |= {
            "stores": [_entry(store) for store in plan.stores],
            "changes": plan.changes,
            "summary": _summary(plan),
        }
    else:
        result |= {"plan": plan.pack(), "pending": plan.pending_stages()}
    return result | {"failed": True, "msg": "\n".join(errors)} if errors else result


def _resumed(packed: str, client: Client, settings: Settings) -> Plan:
    plan = Plan.unpack(packed)
    if plan.server != client.connection.server:
        raise InputError(f"plan: was made for {plan.server}, not {client.connection.server}; use the same connection")
    if plan.check_mode != settings.check_mode:
        raise InputError("plan: check mode must be the same for every stage of a run; make the plan again")
    return plan


def _diffs(steps: list[Step]) -> list[Object]:
    return [step.diff for step in steps if step.diff]


def _entry(store: StorePlan) -> Object:
    entry = {
        "name": store.id.name,
        "namespace": store.id.namespace,
        "status": {} if store.removing and store.active else store.owner.status,
        "changes": store.changes,
        "warnings": store.warnings,
        "notes": store.notes,
        "unused_claims": store.unused_claims,
    }
    return entry | {"error": store.error, "retry": store.retry} if store.error else entry


def _summary(plan: Plan) -> list[str]:
    """For a fleet, the stores that need attention come first, and the quiet ones may be left out."""
    lines = [f"Server {plan.server}" + (" (check mode: nothing was written)" if plan.check_mode else "")]
    stores = plan.stores
    if len(stores) > _MOST_SUMMARISED:
        stores = sorted(stores, key=lambda store: (not store.error, not store.changes))[:_MOST_SUMMARISED]
    for store in stores:
        phase = "Failed" if store.error else "Paused" if store.paused else "Absent" if store.removing else None
        lines.append(f"{store.id}: {phase or store.owner.status['phase']}, {_counted(store.changes)}")
        if not phase:
            lines += (f"  {key}: {host}" for key, host in sorted(store.owner.status["serviceHostnames"].items()))
        lines += (f"  Note: {note}" for note in store.notes)
        if store.unused_claims:
            lines.append(f"  Claims that are kept, and no longer used: {', '.join(store.unused_claims)}")
    if len(plan.stores) > len(stores):
        lines.append(f"And {len(plan.stores) - len(stores)} more stores; the result lists them all")
    if plan.changes:
        lines.append(f"Other objects: {_counted(plan.changes)}")
    return lines


def _counted(changes: list[Object]) -> str:
    actions = [change["action"] for change in changes]
    counts = [
        f"{actions.count(action)} {action}" for action in ("created", "configured", "deleted") if action in actions
    ]
    return ", ".join(counts) or "no changes"
