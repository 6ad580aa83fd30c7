"""The result that the last stage returns: an entry for each store, the waves, the pruning, and a summary for people."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from .._data import Object
from .._kinds import Ref
from .._live.status import STALLED, Status
from .._reconcile.plan import Deploy, Leave, Remove, StorePlan, described
from .._reconcile.progress import Effects, Pass, StoreProgress
from .._reconcile.steps import Change
from .._spec.store import Identity
from .pruning import Pruning
from .run import Run
from .waves import listed

_MOST_SUMMARISED, _MOST_NAMED = 50, 5
_ACTIONS = ("created", "configured", "deleted")
_SAID = {"moved": "moved", "failed": "failed", "not_started": "not started"}


def final(run: Run, *, has_waves: bool) -> tuple[Object, list[str]]:
    """Return the result, and the warnings that the plan did not know of."""
    current, state = run.current, run.state
    outcomes = [_Outcome(store, progress) for store, progress in current.stores]
    summary = _summary(current, outcomes)
    warnings = [described(it.id, it.origin, text) for it, progress in current.stores for text in progress.warnings]
    result: Object = {
        "stores": [outcome.entry() for outcome in outcomes],
        "changes": [change.model_dump() for change in current.progress.changes],
        "review": {
            "check_mode": current.plan.check_mode,
            "errors": state.errors,
            "warnings": list(current.plan.warnings),
            "limits": list(_limits(current.plan.stores)),
        },
    }
    if has_waves:
        result["rollout"], lines = _of_waves(run)
        summary += lines
    if state.fleet and (pruning := state.pruning):
        name, verb = state.fleet.name, "would be pruned" if current.plan.check_mode else "pruned"
        kept = [{"store": str(store), "reason": reason} for store, reason in pruning.kept]
        result["fleet"] = {"name": name, "pruned": list(map(str, pruning.pruned)), "kept": kept}
        warnings += (of_fleet := _kept(name, pruning))
        summary += [*([f'Fleet "{name}", {verb}: {listed(pruning.pruned)}'] if pruning.pruned else []), *of_fleet]
    return result | {"summary": summary}, warnings


def _limits(stores: Collection[StorePlan]) -> Iterator[str]:
    """Yield what the account's rights have kept a preview of those stores from checking."""
    if unseen := sorted({kind for store in stores for kind in store.unseen}):
        yield f"this account may not read these kinds, so the preview leaves them out: {', '.join(unseen)}"
    if untried := sorted({kind for store in stores for kind in store.untried}):
        yield (
            "this account may not make the changes to these kinds, so the API server has not tried them, and a real "
            f"run needs more rights: {', '.join(untried)}"
        )


def _of_waves(run: Run) -> tuple[Object, list[str]]:
    """Return the result's `rollout`, and a line of the summary for each wave."""
    order, waves, progress_of = run.state.order, run.state.waves, run.current.progress_of
    outcomes = {
        store: "failed" if progress_of[store].has_failed else "not_started" if progress_of[store].queued else "moved"
        for wave in order
        for store in wave
    }
    said = dict(_SAID)
    if run.current.plan.check_mode and waves:
        outcomes |= {store: "awaited" for store in waves.awaited if outcomes[store] == "moved"}
        said |= {"moved": "would go", "awaited": "must first become Ready"}
    lines = []
    for number, wave in enumerate(order, 1):
        parts = ((words, [store for store in wave if outcomes[store] == key]) for key, words in said.items())
        told = "; ".join(f"{words}: {listed(stores)}" for words, stores in parts if stores)
        lines.append(f"Wave {number} of {len(order)}, {told}")
    by_outcome = {key: [str(store) for store, outcome in outcomes.items() if outcome == key] for key in _SAID}
    return {"waves": [list(map(str, wave)) for wave in order], **by_outcome}, lines


def _kept(fleet: str, pruning: Pruning) -> list[str]:
    stores: dict[str, list[Identity]] = defaultdict(list)
    for store, reason in pruning.kept:
        stores[reason].append(store)
    return [f'Fleet "{fleet}", not in the input and kept: {listed(them)}, as {why}' for why, them in stores.items()]


@dataclass(frozen=True)
class _Outcome:
    store: StorePlan
    progress: StoreProgress

    @property
    def phase(self) -> str:
        store, progress = self.store, self.progress
        if progress.has_failed:
            return "Failed"
        if progress.queued:
            return "Not started"
        if isinstance(store.intent, Leave):
            return store.intent.because
        if store.removing:
            return "Pending" if store.goes_ahead and not progress.is_complete(store) else "Absent"
        return str(self.progress.status and self.progress.status.phase)

    @property
    def notes(self) -> list[str]:
        if self.progress.queued:  # The plan's notes tell of changes that were not made.
            return ["it was left as it is, as its turn did not come"]
        return [*self.store.notes, *self.progress.notes, *_limits([self.store])]

    @property
    def unused_claims(self) -> list[str]:
        """The claims that nothing mounts any more. After a run that stopped short, the old pods still may."""
        intent, is_complete = self.store.intent, self.progress.is_complete(self.store)
        return list(intent.unused_claims) if is_complete and isinstance(intent, Deploy | Remove) else []

    def entry(self) -> Object:
        store, error, deployed = self.store, self.progress.error, self.store.owner.status.deployed
        return {
            "name": store.id.name,
            "namespace": store.id.namespace,
            "status": {} if self.phase == "Absent" else (self.progress.status or store.owner.status).dump(),
            "changes": [change.model_dump() for change in self.progress.changes],
            **({"definitions": self.progress.definitions} if self.progress.release else {}),
            "warnings": [*store.warnings, *self.progress.warnings],
            "notes": self.notes,
            "unused_claims": self.unused_claims,
            "review": {
                "outcome": self.phase,
                "settings": [] if self.progress.queued else list(store.settings),
                "limits": list(_limits([store])),
                "may_hide_edit": bool(store.unseen and deployed and deployed.spec_digest != store.spec_digest),
                "restarts": sorted(self.progress.restarted),
                **self.progress.effects.model_dump(include=set(Effects.model_fields)),
            },
            **({"error": error.message, "retry": error.retry} if error else {}),
            **({"in_progress": True} if self.progress.is_still_releasing else {}),
        }

    def lines(self) -> list[str]:
        status = self.progress.status if self.progress.status and not self.progress.has_failed else Status()
        stalled, unused = status.condition(STALLED), self.unused_claims
        return [
            f"{self.store.id}: {self.phase}, {_counted(self.progress.changes)}",
            *_named(self.progress.changes),
            *(f"  {key}: {host}" for key, host in sorted((status.service_hostnames or {}).items())),
            *([f"  Release: {status.release.message}"] if status.release else []),
            *(["  The release had planned to:"] if self.progress.definitions and self.progress.has_failed else []),
            *(f"    {line}" for line in self.progress.definitions),
            *([f"  Stalled: {stalled.message}"] if stalled else []),
            *(f"  Note: {note}" for note in self.notes),
            *([f"  Claims that are kept, and no longer used: {', '.join(unused)}"] if unused else []),
        ]


def _summary(current: Pass, outcomes: list[_Outcome]) -> list[str]:
    """Return lines to show. Of a fleet, the stores that need attention come first, and quiet ones may be left out."""
    mode = " (check mode: nothing was written)" if current.plan.check_mode else ""
    lines, shown = [f"Server {current.plan.server}{mode}"], outcomes
    if len(outcomes) > _MOST_SUMMARISED:
        shown = sorted(outcomes, key=lambda it: (not it.progress.error, not it.progress.changes))[:_MOST_SUMMARISED]
    lines += (line for outcome in shown for line in outcome.lines())
    if len(outcomes) > len(shown):
        lines.append(f"And {len(outcomes) - len(shown)} more stores; the result lists them all")
    if current.progress.changes:
        others = current.progress.changes
        lines += [f"Other objects: {_counted(others)}", *_named(others, in_full=True)]
    return lines


def _counted(changes: list[Change]) -> str:
    counts = Counter[str](change.action for change in changes)
    listed = (f"{counts[action]} {action}" for action in _ACTIONS if action in counts)
    return ", ".join(listed) or "no changes"


def _named(changes: list[Change], *, in_full: bool = False) -> Iterator[str]:
    """Yield a line for each action, with its objects. Where they are many, it gives their kinds."""
    for action in _ACTIONS:
        done = [change for change in changes if change.action == action]
        names = [str(Ref(it.kind, it.namespace if in_full else "", it.name)) for it in done]
        if len(done) > _MOST_NAMED:
            kinds = Counter(change.kind for change in done)
            names = [f"{kind} ({count})" if count > 1 else kind for kind, count in kinds.items()]
        if names:
            yield f"  {action.capitalize()}: {', '.join(names)}"
