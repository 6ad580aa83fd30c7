"""Carries out one stage's steps for all stores, in their order. A store that fails leaves the others alone."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import assert_never

from ..._cluster.client import WRITES_AT_ONCE, Client, concurrently
from ..._data import Object
from ..._errors import FeastOpsError, contained
from ..._kinds import Ref
from ..._labels import INPUT_MANAGER
from ..._live.discovery import skipped
from ..._live.metadata import with_owner
from ..._live.owners import reference
from ..._live.ownership import is_ours
from ..plan import Deploy, Failure, StorePlan
from ..progress import Pass, StoreProgress
from ..resolve import hub_has_failed
from ..settings import Settings
from ..steps import (
    Announce,
    Apply,
    ApplyDocument,
    ApplyStep,
    CreateClaim,
    Delete,
    DisownClaim,
    Replace,
    Step,
    UpdateDeployment,
)
from . import discovery, writer
from .contents import Contents


def run_stage(name: str, run: Pass, client: Client, settings: Settings) -> list[Step]:
    """Return the steps that changed something. In check mode nothing is sent, as the plan has tried them already."""
    return _Stage(name, run, client, settings).carry_out()


@dataclass(frozen=True)
class _Task:
    """A step with its position in the plan. A shared step has no store."""

    position: int
    step: Step
    store: StorePlan | None = None


class _Stage:
    def __init__(self, name: str, run: Pass, client: Client, settings: Settings) -> None:
        self._name, self._run, self._client = name, run, client
        self._contents = Contents(client, settings)
        self._changed: list[Step] = []

    def carry_out(self) -> list[Step]:
        by_order: dict[int, list[_Task]] = defaultdict(list)
        for position, step, _users in self._run.shared_steps():
            if step.stage == self._name:
                by_order[step.order].append(_Task(position, step))
        for store, progress in self._run.stores:
            for position, step in enumerate(store.steps):
                if step.stage == self._name and position not in progress.done and not progress.queued:
                    by_order[step.order].append(_Task(position, step, store))
        for order in sorted(by_order):
            self._carry_out([task for task in by_order[order] if self._is_still_wanted(task)])
        return self._changed

    def _is_still_wanted(self, task: _Task) -> bool:
        run = self._run
        if not task.store:
            return any(map(run.is_due, run.plan.shared[task.position].needed_by))
        hub = task.store.intent.follows if isinstance(task.store.intent, Deploy) else None
        if hub and task.step.follows_hub and not run.is_active(hub):
            run.progress_of[task.store.id].fail(Failure.of(hub_has_failed(hub)))
        return run.is_active(task.store.id)

    def _carry_out(self, tasks: list[_Task]) -> None:
        """Send the writes of one order side by side, and then note their outcomes in the plan's order."""
        batches: dict[object, list[_Task]] = defaultdict(list)
        for number, task in enumerate(tasks):
            batches[task.step.ref if isinstance(task.step, Announce) else number].append(task)
        outcomes = concurrently(self._attempt, batches.values(), WRITES_AT_ONCE)
        for batch, outcome in zip(batches.values(), outcomes, strict=True):
            for task in batch:
                if task.store:
                    self._note(task, task.store, outcome)
                else:
                    self._note_shared(task, outcome)

    def _attempt(self, batch: list[_Task]) -> bool | FeastOpsError:
        """Say whether the write changed something, or else what went wrong."""
        try:
            return self._run.plan.check_mode or self._write(batch)
        except FeastOpsError as error:
            return error

    def _note(self, task: _Task, store: StorePlan, outcome: bool | FeastOpsError) -> None:
        progress = self._run.progress_of[store.id]
        if isinstance(outcome, FeastOpsError):
            if not isinstance(task.step, Announce):
                progress.fail(Failure.of(outcome, deploying=not store.removing), task.position)
                return
            progress.notes.append(skipped(outcome))
        elif outcome:
            progress.changes.append(task.step.change())
            self._changed.append(task.step)
        progress.done.add(task.position)

    def _note_shared(self, task: _Task, outcome: bool | FeastOpsError) -> None:
        run = self._run
        run.progress.shared_done.add(task.position)
        if not isinstance(outcome, FeastOpsError):
            run.progress.changes.append(task.step.change())
            self._changed.append(task.step)
            return
        for identity in filter(run.is_active, run.plan.shared[task.position].needed_by):
            if task.step.stage == "discovery":
                run.progress_of[identity].notes.append(
                    f"others may not be able to read its discovery entries: {outcome}"
                )
            else:
                run.progress_of[identity].fail(Failure.of(outcome))

    @contained()
    def _write(self, batch: list[_Task]) -> bool:
        """Carry out one step, or all the steps that set entries in one discovery ConfigMap."""
        client, store = self._client, batch[0].store
        match step := batch[0].step:
            case ApplyDocument():
                written = client.apply(self._contents.of_input(step), INPUT_MANAGER)
                if step.ref.kind == "Namespace":
                    self._run.progress.namespace_uids[step.ref.name] = written["metadata"]["uid"]
            case Apply() | UpdateDeployment() | Replace():
                if store:
                    return self._apply_child(step, store, self._run.progress_of[store.id])
                writer.apply(client, step, step.manifest, lambda _live: True)
            case CreateClaim():
                return writer.create_claim(client, step.manifest)
            case DisownClaim():
                writer.disown_claim(client, step)
            case Delete():
                return client.delete(step.ref, step.uid)
            case Announce():
                entries = {it.step.store: it.step.entry for it in batch if isinstance(it.step, Announce)}
                discovery.write_entries(client, step.ref, entries)
            case _:
                assert_never(step)
        return True

    def _apply_child(self, step: ApplyStep, store: StorePlan, progress: StoreProgress) -> bool:
        recipe = store.intent.recipe if isinstance(store.intent, Deploy) else None
        manifest = with_owner(self._contents.of_store(step, store.id, recipe), self._owner(step, store, progress))
        written = writer.apply(self._client, step, manifest, lambda live: is_ours(live, store.owner, wanted=True))
        if written and step.ref == store.owner.ref:
            progress.owner_uid = written["metadata"]["uid"]
        return written is not None

    def _owner(self, step: ApplyStep, store: StorePlan, progress: StoreProgress) -> Object | None:
        if step.owner == "store":
            return reference(store.owner.ref, progress.owner_uid)
        uid = self._run.progress.namespace_uids.get(store.id.namespace)
        return reference(Ref("Namespace", "", store.id.namespace), uid) if step.owner == "namespace" and uid else None
