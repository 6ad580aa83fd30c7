"""The result that the last stage returns: an entry for each store, and a summary for people."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..._data import Object
from ..._live.status import STALLED, Status
from ..._spec.store import Identity
from ..plan import Deploy, Leave, Remove, StorePlan
from ..progress import Run, StoreProgress
from ..steps import Change

_MOST_SUMMARISED, _MOST_NAMED = 50, 5
_ACTIONS = ("created", "configured", "deleted")


def count_changes(run: Run) -> int:
    return len(run.progress.changes) + sum(len(progress.changes) for progress in run.progress.stores)


def final(run: Run, statuses: Mapping[Identity, Status]) -> Object:
    outcomes = [_Outcome(store, progress, statuses.get(store.id)) for store, progress in run.stores]
    return {
        "stores": [outcome.entry() for outcome in outcomes],
        "changes": [change.model_dump() for change in run.progress.changes],
        "summary": _summary(run, outcomes),
    }


@dataclass(frozen=True)
class _Outcome:
    store: StorePlan
    progress: StoreProgress
    new_status: Status | None

    @property
    def phase(self) -> str:
        store, progress = self.store, self.progress
        if progress.error:
            return "Failed"
        if progress.held:
            return "Not started"
        if isinstance(store.intent, Leave):
            return store.intent.because
        if store.removing:
            return "Pending" if store.goes_ahead and not progress.is_complete(store) else "Absent"
        return str(self.new_status and self.new_status.phase)

    @property
    def notes(self) -> list[str]:
        if self.progress.held:  # The plan's notes tell of changes that were not made.
            return ["it was left as it is, as its turn did not come"]
        return [*self.store.notes, *self.progress.notes]

    @property
    def definitions(self) -> list[str]:
        return self.progress.release.definitions if self.progress.release else []

    @property
    def unused_claims(self) -> list[str]:
        """The claims that nothing mounts any more. After a run that stopped short, the old pods still may."""
        intent, is_complete = self.store.intent, self.progress.is_complete(self.store)
        return list(intent.unused_claims) if is_complete and isinstance(intent, Deploy | Remove) else []

    def entry(self) -> Object:
        store, error = self.store, self.progress.error
        return {
            "name": store.id.name,
            "namespace": store.id.namespace,
            "status": {} if self.phase == "Absent" else (self.new_status or store.owner.status).dump(),
            "changes": [change.model_dump() for change in self.progress.changes],
            **({"definitions": self.definitions} if self.progress.release else {}),
            "warnings": list(store.warnings),
            "notes": self.notes,
            "unused_claims": self.unused_claims,
            **({"error": error.message, "retry": error.retry} if error else {}),
        }

    def lines(self) -> list[str]:
        status = self.new_status if self.new_status and not self.progress.error else Status()
        stalled, unused = status.condition(STALLED), self.unused_claims
        return [
            f"{self.store.id}: {self.phase}, {_counted(self.progress.changes)}",
            *_named(self.progress.changes),
            *(f"  {key}: {host}" for key, host in sorted((status.service_hostnames or {}).items())),
            *([f"  Release: {status.release.message}"] if status.release else []),
            *(["  The release had planned to:"] if self.definitions and self.progress.error else []),
            *(f"    {line}" for line in self.definitions),
            *([f"  Stalled: {stalled.message}"] if stalled else []),
            *(f"  Note: {note}" for note in self.notes),
            *([f"  Claims that are kept, and no longer used: {', '.join(unused)}"] if unused else []),
        ]


def _summary(run: Run, outcomes: list[_Outcome]) -> list[str]:
    """Return lines to show. Of a fleet, the stores that need attention come first, and quiet ones may be left out."""
    lines = [f"Server {run.plan.server}" + (" (check mode: nothing was written)" if run.plan.check_mode else "")]
    shown = outcomes
    if len(outcomes) > _MOST_SUMMARISED:
        shown = sorted(outcomes, key=lambda it: (not it.progress.error, not it.progress.changes))[:_MOST_SUMMARISED]
    lines += (line for outcome in shown for line in outcome.lines())
    if len(outcomes) > len(shown):
        lines.append(f"And {len(outcomes) - len(shown)} more stores; the result lists them all")
    if run.progress.changes:
        lines += [f"Other objects: {_counted(run.progress.changes)}", *_named(run.progress.changes)]
    return lines


def _counted(changes: list[Change]) -> str:
    counts = Counter[str](change.action for change in changes)
    listed = (f"{counts[action]} {action}" for action in _ACTIONS if action in counts)
    return ", ".join(listed) or "no changes"


def _named(changes: list[Change]) -> Iterator[str]:
    """Yield a line for each action, with its objects. Where they are many, it gives their kinds."""
    for action in _ACTIONS:
        done = [change for change in changes if change.action == action]
        names = [f"{change.kind} {change.name}" for change in done]
        if len(done) > _MOST_NAMED:
            kinds = Counter(change.kind for change in done)
            names = [f"{kind} ({count})" if count > 1 else kind for kind, count in kinds.items()]
        if names:
            yield f"  {action.capitalize()}: {', '.join(names)}"
