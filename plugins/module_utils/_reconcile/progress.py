"""Progress: what has become of a plan so far. This is the only thing that the stages change."""

from __future__ import annotations

import base64
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from pydantic import BaseModel

from .._errors import FeastOpsError, InputError, contained
from .._live.status import ReleaseStatus, Status
from .._spec.store import Identity
from .._stages import STAGES
from .plan import Failure, Plan, Refuse, StorePlan
from .steps import Change, Step


class ReleaseProgress(BaseModel):
    status: ReleaseStatus
    goes_on: bool
    """Whether the later stages may run. They wait until a revision of the wanted spec serves."""
    failure: Failure | None = None
    definitions: list[str] = []
    """A line for each definition that it creates, updates or deletes."""
    deployment_digest: str | None = None
    announced: ReleaseStatus | None = None
    """What the stage has put in the stored status while it waited."""


class StoreProgress(BaseModel):
    done: set[int] = set()
    """The positions of the steps that have been carried out."""
    changes: list[Change] = []
    failure: Failure | None = None
    failed_step: int | None = None
    unready: Failure | None = None
    """Why the wait for its rollout was given up. That fails the task, while the store's phase stays Pending."""
    notes: list[str] = []
    owner_uid: str = ""
    """Empty until the store has a record."""
    release: ReleaseProgress | None = None
    held: bool = False
    """Whether the store waits for its turn. Until then nothing of it is written, not even its status."""
    in_wave: bool = False
    """Whether its record says that a wave has moved it, and that it has yet to be seen Ready."""
    status: Status | None = None
    """Its new status, if its wave has already reported it."""

    @classmethod
    def before(cls, store: StorePlan, *, held: bool = False) -> StoreProgress:
        failure = store.intent.failure if isinstance(store.intent, Refuse) else None
        return cls(failure=failure, owner_uid=store.owner.uid, held=held, in_wave=store.in_wave)

    @property
    def error(self) -> Failure | None:
        return self.cause or self.unready

    @property
    def cause(self) -> Failure | None:
        """Why the store's phase is Failed."""
        return self.failure or (self.release.failure if self.release else None)

    @property
    def has_stopped(self) -> bool:
        return bool(self.failure or (self.release and not self.release.goes_on))

    def awaits_release(self, store: StorePlan) -> bool:
        return bool(store.release and not self.release and not self.failure and not self.held)

    def remaining_stages(self, store: StorePlan) -> list[str]:
        stages = {step.stage for step in self.remaining(store)}
        is_releasing = store.release and not (self.release and self.release.goes_on)
        return sorted(stages | {"release"} if is_releasing else stages, key=STAGES.index)

    def remaining(self, store: StorePlan) -> list[Step]:
        return [step for position, step in enumerate(store.steps) if position not in self.done]

    def is_complete(self, store: StorePlan) -> bool:
        """Say whether all of the store's own objects are as planned. Discovery entries are a courtesy."""
        return store.goes_ahead and self.remaining_stages(store) in ([], ["discovery"])

    def fail(self, failure: Failure, step: int | None = None) -> None:
        """Note a failure. The first one is the cause, and later ones only follow from it."""
        if not self.failure:
            self.failure, self.failed_step = failure, step

    @contextmanager
    def failing_alone(self) -> Iterator[None]:
        """Let any exception end this store's run, and no other's."""
        try:
            with contained():
                yield
        except FeastOpsError as error:
            self.fail(Failure.of(error))


class WavesProgress(BaseModel):
    waves: list[list[Identity]]
    """Every wave, also those that were never started."""
    halt: str = ""
    """Why some were not started."""


@dataclass(frozen=True)
class Pruning:
    """What has become of the stores that a fleet has and its input lacks."""

    fleet: str
    pruned: list[Identity]
    kept: dict[Identity, str]
    """With the reason for each."""


class Progress(BaseModel):
    stores: list[StoreProgress]
    """In the order of the plan's stores."""
    shared_done: set[int] = set()
    changes: list[Change] = []
    """Changes made to shared objects, such as the input's Secrets."""
    namespace_uids: dict[str, str] = {}
    waves: WavesProgress | None = None
    """Set once the stage `waves` has run."""


class Run:
    """A plan with its progress. Ansible's tasks share no memory, so it passes between them as one string."""

    def __init__(self, plan: Plan, progress: Progress | None = None, packed_plan: str = "") -> None:
        self.plan, self._packed_plan = plan, packed_plan
        held = plan.waves.stores if plan.waves else set()
        self.progress = progress or Progress(
            stores=[StoreProgress.before(store, held=store.id in held) for store in plan.stores],
            namespace_uids=dict(plan.namespace_uids),
        )

    @cached_property
    def stores(self) -> list[tuple[StorePlan, StoreProgress]]:
        return list(zip(self.plan.stores, self.progress.stores, strict=True))

    @cached_property
    def progress_of(self) -> dict[Identity, StoreProgress]:
        return {store.id: progress for store, progress in self.stores}

    @cached_property
    def _going_ahead(self) -> set[Identity]:
        return {store.id for store in self.plan.stores if store.goes_ahead}

    def is_active(self, identity: Identity) -> bool:
        """Say whether a store's steps are still to be carried out."""
        return identity in self._going_ahead and not self.progress_of[identity].has_stopped

    def is_due(self, identity: Identity) -> bool:
        """Say whether a store's steps are to be carried out now, and do not wait for a later turn."""
        return self.is_active(identity) and not self.progress_of[identity].held

    def shared_steps(self) -> Iterator[tuple[int, Step, list[Identity]]]:
        """Yield each shared step that remains, with its position and the stores that still need it."""
        for position, shared in enumerate(self.plan.shared):
            if position not in self.progress.shared_done and (users := list(filter(self.is_due, shared.needed_by))):
                yield position, shared.step, users

    def pending_stages(self) -> list[str]:
        to_come = {"waves"} if self.plan.waves and not self.progress.waves else set()
        going = [(store, it) for store, it in self.stores if not it.has_stopped and (to_come or not it.held)]
        own = (progress.remaining_stages(store) for store, progress in going)
        stages = {step.stage for _position, step, _users in self.shared_steps()}.union(to_come, *own)
        return sorted(stages, key=STAGES.index)

    def joined(self, other: Run) -> Run:
        """Return one run with the stores of both, to report them together."""
        plan = self.plan.model_copy(update={"stores": (*self.plan.stores, *other.plan.stores)})
        return Run(plan, self.progress.model_copy(update={"stores": [*self.progress.stores, *other.progress.stores]}))

    def pack(self) -> str:
        """Return one short string, which Ansible neither templates nor copies piece by piece.

        The stages with work come first and in clear, so that any other can return without opening the rest.
        """
        plan = self._packed_plan or _pack([self.plan.model_copy(update={"stores": ()}), *self.plan.stores])
        return ";".join((",".join(self.pending_stages()), plan, _pack([self.progress])))

    @classmethod
    def unpack(cls, packed: str) -> Run:
        try:
            _pending, plan, progress = packed.split(";")
            lines = _unpack(plan)
            head = Plan.model_validate_json(lines.readline())
            whole = head.model_copy(update={"stores": tuple(map(StorePlan.model_validate_json, lines))})
            return cls(whole, Progress.model_validate_json(_unpack(progress).read()), plan)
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
