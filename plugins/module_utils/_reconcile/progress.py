"""Progress: what has become of a plan so far. This is the only thing that the stages change."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from .._errors import FeastOpsError, contained
from .._kinds import STAGES
from .._live.status import ReleaseStatus, Status
from .._spec.store import Identity
from .plan import Deploy, Failure, Plan, Refuse, StorePlan
from .steps import Change, Step


class Effects(BaseModel):
    """What a release's Job tells a reviewer, beside the definitions that change. Each entry is a line."""

    fills: list[str] = []
    losses: list[str] = []
    """What goes, and holds data or is asked for by clients."""
    consents: list[str] = []
    """The YAML that `extensions.release` needs before the release can go ahead."""
    notes: list[str] = []


class StoreProgress(BaseModel):
    done: set[int] = set()
    """The positions of the steps that have been carried out."""
    changes: list[Change] = []
    failure: Failure | None = None
    failed_step: int | None = None
    unready: Failure | None = None
    """Why the wait for its rollout or its release was given up. That fails the task, while the store is Pending."""
    warnings: list[str] = []
    """Those that the plan did not know of."""
    notes: list[str] = []
    owner_uid: str = ""
    """Empty until the store has a record."""
    release: ReleaseStatus | None = None
    """Set once a release has been carried out as far as it can be, or previewed."""
    definitions: list[str] = []
    """A line for each definition that this release creates, updates or deletes."""
    effects: Effects = Effects()
    restarted: set[str] = set()
    """The Deployments that have got new pods."""
    halted: bool = False
    """Whether its remaining steps are left to a later run, as its release has not ended well."""
    queued: bool = False
    """Whether the store waits for its turn. Until then nothing of it is written, not even its status."""
    status: Status | None = None
    """Its status as last worked out."""
    written: Status | None = None
    """The status that this run has last stored."""
    concluded: bool = False
    """Whether its status is final for this run."""

    @classmethod
    def before(cls, store: StorePlan) -> StoreProgress:
        failure = store.intent.failure if isinstance(store.intent, Refuse) else None
        return cls(failure=failure, owner_uid=store.owner.uid)

    @property
    def error(self) -> Failure | None:
        return self.cause or self.unready

    @property
    def cause(self) -> Failure | None:
        """Why the store's phase is Failed. Of a release that has failed, only a rollback is tried again."""
        if self.failure or not self.release or self.release.phase != "Failed":
            return self.failure
        return Failure(message=self.release.message or "", retry=self.release.step is not None)

    @property
    def is_still_releasing(self) -> bool:
        """Whether its only error is that the run's wait has ended before its release."""
        release = self.release
        return bool(
            self.unready and not self.cause and release and release.phase == "Releasing" and release.step != "undo"
        )

    @property
    def has_failed(self) -> bool:
        return bool(self.error) and not self.is_still_releasing

    @property
    def has_stopped(self) -> bool:
        return bool(self.failure or self.halted)

    def remaining_stages(self, store: StorePlan) -> list[str]:
        return sorted({step.stage for step in self.remaining(store)}, key=STAGES.index)

    def remaining(self, store: StorePlan) -> list[Step]:
        return [step for position, step in enumerate(store.steps) if position not in self.done]

    def is_complete(self, store: StorePlan) -> bool:
        """Say whether all of the store's own objects are as planned. Discovery entries are a courtesy."""
        is_pinned = self.halted or (isinstance(store.intent, Deploy) and store.intent.deferred is not None)
        return store.goes_ahead and not is_pinned and self.remaining_stages(store) in ([], ["discovery"])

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


class Progress(BaseModel):
    stores: list[StoreProgress]
    """In the order of the plan's stores."""
    shared_done: set[int] = set()
    changes: list[Change] = []
    """Changes made to shared objects, such as the input's Secrets."""
    namespace_uids: dict[str, str] = {}


class Pass:
    """A plan with its progress: one pass over some stores."""

    def __init__(self, plan: Plan, progress: Progress | None = None) -> None:
        self.progress = progress or Progress(
            stores=list(map(StoreProgress.before, plan.stores)), namespace_uids=dict(plan.namespace_uids)
        )
        self._take(plan)

    def _take(self, plan: Plan) -> None:
        self.plan, self.stores = plan, list(zip(plan.stores, self.progress.stores, strict=True))
        self.plan_of = {store.id: store for store in plan.stores}
        self.progress_of = {store.id: progress for store, progress in self.stores}

    def replace_stores(self, later: Iterable[StorePlan]) -> None:
        """Go on with later plans of some stores. Their progress must already be that of those plans."""
        stores = self.plan_of | {store.id: store for store in later}
        self._take(self.plan.model_copy(update={"stores": tuple(stores.values())}))

    def add(self, other: Pass) -> None:
        """Take in another pass's stores, to report them together."""
        self.progress.stores += other.progress.stores
        self.replace_stores(other.plan.stores)

    def alone(self, store: StorePlan) -> Pass:
        """Return a pass over one of the stores, with that plan. The two passes share its progress."""
        progress = Progress(stores=[self.progress_of[store.id]], namespace_uids=self.progress.namespace_uids)
        return Pass(self.plan.model_copy(update={"stores": (store,), "shared": ()}), progress)

    def is_active(self, identity: Identity) -> bool:
        """Say whether a store's steps are still to be carried out."""
        return self.plan_of[identity].goes_ahead and not self.progress_of[identity].has_stopped

    def is_due(self, identity: Identity) -> bool:
        """Say whether a store's steps are to be carried out now, and do not wait for a later turn."""
        return self.is_active(identity) and not self.progress_of[identity].queued

    def shared_steps(self) -> Iterator[tuple[int, Step, list[Identity]]]:
        """Yield each shared step that remains, with its position and the stores that still need it."""
        for position, shared in enumerate(self.plan.shared):
            if position not in self.progress.shared_done and (users := list(filter(self.is_due, shared.needed_by))):
                yield position, shared.step, users
