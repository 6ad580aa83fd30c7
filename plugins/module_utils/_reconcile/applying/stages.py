"""Carries out one stage's steps for all stores, in their order. A store that fails leaves the others alone.

The discovery entries of a whole run take one write to each shared ConfigMap.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import assert_never

from pydantic import ValidationError

from ..._cluster.client import WRITES_AT_ONCE, Client, concurrently
from ..._cluster.errors import if_allowed
from ..._data import Object, dig, merge_patch, present
from ..._errors import FeastOpsError, contained
from ..._kinds import Ref
from ..._labels import INPUT_MANAGER, SERVICE_TYPE
from ..._live.discovery import DIRECTORIES, Announcement, Directory, Entries, skipped, store_of_client
from ..._live.metadata import annotation, with_owner
from ..._live.owners import is_ours, reference
from ..._render.services import DISCOVERY
from ..._spec.checks import name_problems
from ..._spec.store import Identity
from ..plan import Deploy, Failure, Settings, StorePlan
from ..progress import Pass, StoreProgress
from ..resolve import hub_has_failed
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
from . import writer
from .writer import Contents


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
            if isinstance(task.step, UpdateDeployment) and task.step.restarts:
                progress.restarted.add(task.step.ref.name)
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
                write_entries(client, step.ref, entries)
            case _:
                assert_never(step)
        return True

    def _apply_child(self, step: ApplyStep, store: StorePlan, progress: StoreProgress) -> bool:
        recipe = store.intent.recipe if isinstance(store.intent, Deploy) else None
        manifest = with_owner(self._contents.of_store(step, store.id, recipe), self._owner(step, store, progress))
        uid = writer.apply(self._client, step, manifest, lambda live: is_ours(live, store.owner, wanted=True))
        if uid and step.ref == store.owner.ref:
            progress.owner_uid = uid
        return uid is not None

    def _owner(self, step: ApplyStep, store: StorePlan, progress: StoreProgress) -> Object | None:
        if step.owner == "store":
            return reference(store.owner.ref, progress.owner_uid)
        uid = self._run.progress.namespace_uids.get(store.id.namespace)
        return reference(Ref("Namespace", "", store.id.namespace), uid) if step.owner == "namespace" and uid else None


_ATTEMPTS, _LONGEST_ANNOTATION = 30, 1000
_MOST_RESTORED = 100
"""No entry is restored to a namespace that has this many, or a tenant's ConfigMaps could fill the shared one."""


def write_entries(client: Client, ref: Ref, changes: Mapping[Identity, str | None]) -> None:
    """Set or remove the stores' entries. The write is bound to the version read, and repeated if a run came between."""
    directory = next(it for it in DIRECTORIES if it.name == ref.name)

    def write(live: Object | None) -> None:
        # These are read after the entries: one that was read without its store would be dropped as stale.
        clients = if_allowed(
            lambda: client.list("ConfigMap", labels=f"{SERVICE_TYPE}=client", metadata_only=True, keep=_in_brief), None
        )
        entries = directory.read(live) or {}
        if clients is not None:
            entries = _of_live_stores(directory, ref.namespace, entries, clients)
        merged = {identity: entry for identity, entry in {**entries, **changes}.items() if entry is not None}
        data = directory.write(merged, dig(live, "data") or {})
        if live is None:
            client.create(directory.config_map(ref.namespace, present(**data)))
        elif merge_patch(live.get("data"), data) != live.get("data"):
            client.patch(ref, {"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}, "data": data})

    client.edit(ref, write, _ATTEMPTS)


def _in_brief(item: Object) -> Object:
    """Keep a ConfigMap's name and our annotation. These come from every namespace, and may be of any size."""
    ref, announced = Ref.of(item), (annotation(item, DISCOVERY) or "")[:_LONGEST_ANNOTATION]
    metadata = {"name": ref.name, "namespace": ref.namespace, "annotations": {DISCOVERY: announced}}
    return {"kind": ref.kind, "metadata": metadata}


def _of_live_stores(directory: Directory, namespace: str, entries: Entries, clients: list[Object]) -> Entries:
    """Drop the entries of stores that have gone, and restore those that were lost. The client ConfigMaps tell."""
    live: dict[Identity, str | None] = {}
    counts = Counter(identity.namespace for identity in entries)
    for item in clients:
        ref = Ref.of(item)
        if ref.name != (identity := store_of_client(ref.name, ref.namespace)).child("client"):
            continue
        if identity in entries or counts[ref.namespace] < _MOST_RESTORED:
            announced = _announced(item, identity)
            if announced is None:  # The Go operator's keeps its own entry.
                live[identity] = entries.get(identity)
            elif announced.namespace == namespace:
                live[identity] = directory.entry(announced)
            counts[ref.namespace] += identity not in entries and live.get(identity) is not None
    return {identity: entry for identity in (*entries, *live) if (entry := live.get(identity)) is not None}


def _announced(client_config_map: Object, identity: Identity) -> Announcement | None:
    """Return the annotation, if we could have written it. A tenant can edit it, so it must name its own Services."""
    try:
        announced = Announcement.model_validate_json(annotation(client_config_map, DISCOVERY) or "")
    except ValidationError:
        return None
    is_own = announced.lineage is None or _is_own_address(announced.lineage, identity)
    return announced if is_own and not any(name_problems(identity)) else None


def _is_own_address(url: str, identity: Identity) -> bool:
    hosts = map(identity.host, ("lineage", "registry-rest", "ui"))
    return any(url in (f"http://{host}:80", f"https://{host}:443") for host in hosts)
