"""What the result says of a fleet as a whole: how far its waves came, and what became of its missing stores."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..._data import Object
from ..._spec.store import Identity
from ..progress import Pruning, Run, StoreProgress, WavesProgress

_MOST_NAMED = 10
_SAID = {"moved": "moved", "failed": "failed", "not_started": "not started"}


def listed(stores: Iterable[Identity]) -> str:
    """Name the stores for a message. Of many, it names the first few."""
    names = list(map(str, stores))
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def of_waves(run: Run) -> tuple[Object, list[str]]:
    """Return the result's `rollout`, and a line of the summary for each wave."""
    progress = run.progress.waves or WavesProgress(waves=run.plan.waves.cut() if run.plan.waves else [])
    outcomes = {store: _outcome(run.progress_of[store]) for wave in progress.waves for store in wave}
    said = _SAID | ({"moved": "would go"} if run.plan.check_mode else {})
    if run.plan.check_mode and run.plan.waves:
        outcomes |= {store: "awaited" for store in run.plan.waves.awaited if outcomes[store] == "moved"}
        said |= {"awaited": "must first become Ready"}
    lines = []
    for number, wave in enumerate(progress.waves, 1):
        parts = ((words, [store for store in wave if outcomes[store] == key]) for key, words in said.items())
        told = "; ".join(f"{words}: {listed(stores)}" for words, stores in parts if stores)
        lines.append(f"Wave {number} of {len(progress.waves)}, {told}")
    by_outcome = {key: [str(store) for store, outcome in outcomes.items() if outcome == key] for key in _SAID}
    return {"waves": [list(map(str, wave)) for wave in progress.waves], **by_outcome}, lines


def of_pruning(run: Run, pruning: Pruning) -> tuple[Object, list[str], list[str]]:
    """Return the result's `fleet`, its lines of the summary, and its warnings."""
    entry = {
        "name": pruning.fleet,
        "pruned": list(map(str, pruning.pruned)),
        "kept": [{"store": str(store), "reason": reason} for store, reason in pruning.kept.items()],
    }
    verb = "would be pruned" if run.plan.check_mode else "pruned"
    pruned = [f'Fleet "{pruning.fleet}", {verb}: {listed(pruning.pruned)}'] if pruning.pruned else []
    warnings = list(_kept(pruning))
    return entry, [*pruned, *warnings], warnings


def _kept(pruning: Pruning) -> Iterator[str]:
    for reason in dict.fromkeys(pruning.kept.values()):
        stores = listed(store for store, its in pruning.kept.items() if its == reason)
        yield f'Fleet "{pruning.fleet}", not in the input and kept: {stores}, as {reason}'


def _outcome(progress: StoreProgress) -> str:
    return "failed" if progress.error else "not_started" if progress.held else "moved"
