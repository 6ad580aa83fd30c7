"""What the caller asks of a run, and the plan that follows. A plan never changes, and holds no secret value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from pydantic import Field

from .._cluster.client import Client
from .._cluster.errors import ApiError
from .._data import Object, dig
from .._errors import FeastOpsError, SpecError, StoreError, UnexpectedError
from .._input.documents import Document
from .._input.repository import Needs, Repository
from .._kinds import Ref
from .._live.conditions import Rollout
from .._live.discovery import Announcement
from .._live.owners import Owner, manifest_of, resource_ref
from .._live.status import Published, ReleaseStatus
from .._spec.defaults import Facts
from .._spec.manifest import Input, read_input
from .._spec.models.spec import Spec
from .._spec.release import MAX_RELEASES
from .._spec.store import Identity, Store
from .steps import Frozen, Step


@dataclass(frozen=True)
class Settings:
    documents: Callable[[], list[Document]]
    """Reads the input. Only the plan and a stage that writes the input's Secrets call it."""
    facts: Facts = field(default_factory=Facts)
    """The facts that come from options. The plan adds the cluster's."""
    folders: dict[str, Repository] = field(default_factory=dict)
    """The folder of the option `repository`, by the key of the `Needs` that it was packed for."""
    names: tuple[Identity, ...] = ()
    """The custom resources that are asked for by name. An empty namespace stands for the run's."""
    namespace: str | None = None
    from_cluster: bool = False
    labels: str = ""
    """The selector that custom resources must match."""
    absent: bool = False
    delete_data: bool = False
    keep_data: bool = False
    """Whether a removal keeps the claims even if the store's annotation asks to delete them."""
    fleet: str = ""
    upgrade: bool = False
    wait: bool = False
    drives: bool = False
    """Whether the run takes each release to its end, as it does unless it was told not to wait."""
    max_releases: int = MAX_RELEASES
    wait_timeout: int = 600
    check_mode: bool = False
    diff: bool = False
    progress: Callable[[str], None] = lambda _line: None

    def facts_for(self, store: Store) -> Facts:
        """Return the facts that come from options, with the folder that was packed for that store."""
        found = self.folders and self.folders.get(Needs.of({"extensions": {"python": store.python.dump()}}).key)
        return replace(self.facts, repository=found) if found else self.facts

    def read_input(self, client: Client, *, specs: bool) -> Input:
        return read_input(self.documents(), self.namespace, client.connection.namespace, specs=specs)


_NO_CLUSTER_RIGHTS = ", or set spec.authz.noAuth: true, which needs no cluster-wide right"


class Failure(Frozen):
    message: str
    retry: bool
    """Whether it may pass without a change to the spec, or to an object that the spec names."""

    @classmethod
    def of(cls, error: FeastOpsError, *, deploying: bool = True, advice: str = "") -> Failure:
        refusal = error if isinstance(error, ApiError) else None
        if deploying and refusal and refusal.lacks_right and refusal.kind in ("ClusterRole", "ClusterRoleBinding"):
            advice = _NO_CLUSTER_RIGHTS
        is_lasting = isinstance(error, SpecError) or bool(refusal and refusal.invalid)
        retry = error.may_pass if isinstance(error, UnexpectedError) else not is_lasting
        # A message may quote input, and half of a surrogate pair could be neither packed nor sent.
        return cls(message=f"{error}{advice}".encode(errors="replace").decode(), retry=retry)


class Recipe(Frozen):
    """What a store was rendered from, other than its Secrets, so that it can be rendered again."""

    spec: Object
    labels: dict[str, str]
    annotations: dict[str, str]
    facts: Facts
    has_credentials: bool = False
    """Whether its author has written any into the spec. They are read from the input again."""

    def store(self, identity: Identity, client: Client, settings: Settings) -> Store:
        store = Store.of(identity, Spec.model_validate(self.spec), self.annotations)
        if not self.has_credentials:
            return store
        if settings.from_cluster:
            manifests = [manifest_of(it) for it in [client.get(resource_ref(identity))] if it]
        else:
            named = [it for it in settings.documents() if dig(it.body, "metadata", "name") == identity.name]
            manifests = read_input(named, settings.namespace, client.connection.namespace).manifests if named else []
        again = next((it.store for it in manifests if it.id == identity), None)
        if not again or again.spec != store.spec:
            raise StoreError("its spec has changed since the plan; run again")
        return replace(store, credentials=again.credentials)


class Deploy(Frozen):
    """The store's objects are to be brought in line with its spec."""

    intent: Literal["deploy"] = "deploy"
    steps: tuple[Step, ...]
    published: Published
    """What status will say once every step is done."""
    deployment_digest: str
    components: tuple[str, ...]
    """The parts of the store that have a condition each."""
    was_ready: bool
    """Whether the spec that was deployed before this run had rolled out."""
    announcement: Announcement | None
    exposing: tuple[Ref, ...] = ()
    """The objects to read external addresses from, if the cluster assigns any of them."""
    recipe: Recipe | None = None
    """Set if a step writes an object whose data the plan leaves out, or if the store may be planned again."""
    follows: Identity | None = None
    """The store that `feastRef` names, if this run moves its registry. If that fails, this store stays as it is."""
    taking_over: bool = False
    leaves_unsafe: bool = False
    """Whether the pods that it replaces are of a revision that must not stay in the history."""
    applies: bool = False
    """Whether its pods or its schedules may apply to a registry that outlasts them."""
    installs: bool = False
    """Whether its pods may choose the versions of packages as they start."""
    unused_claims: tuple[str, ...] = ()
    release: ReleaseStatus | None = None
    deferred: frozenset[str | None] | None = None
    """Set if the store is pinned to pods of another spec. It then has the components whose steps must wait."""
    rollouts: tuple[Rollout, ...] | None = None
    """In a fleet, how the plan found the store's Deployments."""

    def store(self, identity: Identity) -> Store:
        """Return the wanted store, with its defaults."""
        return Store(identity, Spec.model_validate(self.published.applied))


class Remove(Frozen):
    """The store is to be removed."""

    intent: Literal["remove"] = "remove"
    steps: tuple[Step, ...]
    unused_claims: tuple[str, ...] = ()


class Leave(Frozen):
    """None of the store's objects is to be written, and neither is its status."""

    intent: Literal["leave"] = "leave"
    because: Literal["Paused", "Orphaned"]
    records_pause: bool = False
    """Whether the record lacks the manifest's pause. Pruning, a restore and a removal by name see no manifest."""


class Refuse(Frozen):
    """The store has failed in the plan, so none of its objects is written."""

    intent: Literal["refuse"] = "refuse"
    failure: Failure


Intent = Annotated[Deploy | Remove | Leave | Refuse, Field(discriminator="intent")]


class StorePlan(Frozen):
    owner: Owner
    intent: Intent
    removing: bool
    """Whether a removal was asked for, whatever has come of that."""
    origin: str = ""
    spec_digest: str | None = None
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    """A line for each of Feast's settings that changes."""
    unseen: tuple[str, ...] = ()
    untried: tuple[str, ...] = ()
    """The kinds that a preview was not allowed to read, and those of which it was not allowed a dry run."""

    @property
    def id(self) -> Identity:
        return self.owner.id

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.intent.steps if isinstance(self.intent, Deploy | Remove) else ()

    @property
    def goes_ahead(self) -> bool:
        return isinstance(self.intent, Deploy | Remove)

    @property
    def deploy(self) -> Deploy | None:
        return self.intent if isinstance(self.intent, Deploy) else None


class SharedStep(Frozen):
    """A change to what no one store owns: another document of the input, or a role that stores share."""

    step: Step
    needed_by: tuple[Identity, ...]


class Plan(Frozen):
    server: str
    check_mode: bool
    stores: tuple[StorePlan, ...]
    shared: tuple[SharedStep, ...] = ()
    namespace_uids: dict[str, str]
    warnings: tuple[str, ...] = ()
    """Those about the input as a whole."""


def described(identity: Identity, origin: str, text: str) -> str:
    """Put the store's name before each line of a message. A line that starts with a space continues the one before."""
    prefix = f"FeatureStore {identity} ({origin})" if origin else f"FeatureStore {identity}"
    return "\n".join(line if line.startswith(" ") else f"{prefix}: {line}" for line in text.splitlines())
