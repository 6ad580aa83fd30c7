"""A store's status. The CRD's schema for it is generated from these models, so their descriptions are public.

It tells three specs apart: the one that is `wanted`, the one that is `deployed`, and the one that was `lastReady`.
"""

from __future__ import annotations

from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from .._data import Object, compact_json, dig, leaves
from .._input import limits
from .._kinds import Ref
from .._labels import BACKUP, PROBE
from .._spec.models.spec import Spec
from .._spec.scalars import fits_in_url
from .._spec.store import Identity, Store

Truth = Literal["True", "False", "Unknown"]

OVERALL, STALLED = "FeatureStore", "Stalled"
"""The types of the conditions for the whole store. The others are each for one component."""

NEWER_KEYS = ("wanted", "deployed", "lastReady", "pendingUpgrade", "release")
"""The keys that neither the Go operator's CRD nor that of version 1.0.0 keeps. Nothing may depend on them."""

OTHER_RELEASES = "the releases of other stores"
QUEUED = f"Waiting for {OTHER_RELEASES} to end"
"""The message of a release that waits for its turn."""

_LONGEST_CAUSE = 3000


class Reason(StrEnum):
    """Why the condition for the whole store is as it is."""

    READY = "Ready"
    ROLLING_OUT = "DeploymentNotAvailable"
    STAGES_REMAIN = "StagesRemain"
    RELEASING = "Releasing"
    FAILED = "FeatureStoreFailed"


def _field(description: str, default: Any = None, format_: str = "") -> Any:
    return Field(default, description=description, json_schema_extra={"format": format_} if format_ else None)


class Part(BaseModel):
    """A block of the status. It is checked strictly, as anyone in a record's namespace may edit that."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True, strict=True)

    def dump(self) -> Object:
        return self.model_dump(by_alias=True, exclude_none=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Condition(Part):
    type: str = Field(description="A component, `FeatureStore` for the whole, or `Stalled`.")
    status: Truth = Field(description="Whether it holds.")
    reason: str | None = _field("The cause, in one word.")
    message: str | None = _field("The cause, and what to do about it.")
    last_transition_time: str | None = _field("When `status` last changed.", format_="date-time")
    observed_generation: int | None = _field("The generation that it describes.", format_="int64")


class Scaling(Part):
    current_replicas: int | None = _field("Pods that are ready.", format_="int32")
    desired_replicas: int | None = _field("Pods that should run.", format_="int32")


class SpecVersion(Part):
    generation: int | None = _field("Its number, which grows with each edit of the spec.", format_="int64")
    spec_digest: str | None = _field("A digest of the spec as it was written, if that is valid.")


class Deployed(SpecVersion):
    deployment_digest: str | None = _field("A digest of the servers' Deployment, which that object carries too.")


class LastReady(SpecVersion):
    spec: Object | None = _field("That spec with its defaults. It is left out while `applied` is the same.")


class PastRelease(Part):
    revision: str | None = _field("Its revision.")
    commit: str | None = _field("Its commit, if the repository is in git.")
    image: str | None = _field("The image of the online server, or else of the first server.")
    feast_version: str | None = _field("The version of Feast in that image, if a Job got as far as telling it.")
    time: str | None = _field("When it ended.", format_="date-time")
    outcome: str | None = _field("`Released`, `Failed`, or `Abandoned` if the spec had moved on.")


class ReleaseStatus(Part):
    revision: str | None = _field("The revision that was last tried: a digest of repository, image and configuration.")
    commit: str | None = _field("Its commit, if the repository is in git.")
    phase: str | None = _field("`Releasing`, `Released` or `Failed`.")
    step: str | None = _field("While it lasts: `disarm`, `apply`, `roll`, `delete` or `undo`.")
    message: str | None = _field("What it is doing, or why it has failed and what serves instead.")
    history: list[PastRelease] | None = _field("The last ten releases that have ended, with the newest first.")


class BackupStatus(Part):
    last: str | None = _field("The name of the last good backup.")
    last_time: str | None = _field("When that was taken.", format_="date-time")
    failure: str | None = _field("Why the last backup that failed did so. It stays after a good one.")
    failure_time: str | None = _field("When that was.", format_="date-time")

    def succeeded(self, name: str | None, time: str) -> BackupStatus:
        return self.but(last=name, last_time=time)

    def failed(self, cause: str, time: str) -> BackupStatus:
        return self.but(failure=cause[:_LONGEST_CAUSE], failure_time=time)

    def with_later(self, other: BackupStatus) -> BackupStatus:
        """Return this with the other's good backup and its failure, each if it is the later one."""
        result = self
        if other.last_time and other.last_time > (self.last_time or ""):
            result = result.succeeded(other.last, other.last_time)
        if other.failure_time and other.failure_time > (self.failure_time or ""):
            result = result.failed(other.failure or "", other.failure_time)
        return result


class Published(Part):
    """What follows from a spec once all of its objects are in place. A run that stops short leaves it as it was."""

    applied: Object | None = _field("The spec with its defaults, as it was last deployed in full.")
    client_config_map: str | None = _field("The ConfigMap with the `feature_store.yaml` for clients.")
    cron_job: str | None = _field("The store's CronJob.")
    feast_version: str | None = _field(
        "The version of Feast in the servers' image; the default's until its tag or a pod tells."
    )
    selector: str | None = _field("The label selector of the servers' pods.")
    service_hostnames: dict[str, str] | None = _field("Each server's `host:port` inside the cluster.")
    external_addresses: dict[str, str] | None = _field("Each exposed server's address outside the cluster.")
    pending_upgrade: list[str] | None = _field("The fields of the held pods that an upgrade would change.")

    def store(self, identity: Identity) -> Store | None:
        """Return the store that `applied` describes, or None if that is no spec that this version knows."""
        try:
            return Store(identity, Spec.model_validate(self.applied))
        except ValidationError:
            return None

    # These read `applied` leniently, as another version or the Go operator may have written it.

    @property
    def registry_hostname(self) -> str | None:
        return (self.service_hostnames or {}).get("registry")

    @property
    def local_registry(self) -> Object | None:
        found = dig(self.applied, "services", "registry", "local")
        return found if isinstance(found, dict) else None

    @property
    def registry_owner(self) -> Identity | None:
        """The store that `feastRef` names."""
        target = dig(self.applied, "services", "registry", "remote", "feastRef")
        return Identity(str(dig(target, "name")), str(dig(target, "namespace"))) if target else None

    @property
    def optional_kinds(self) -> set[str]:
        """The kinds that a namespace admin may be unable to list, and that the spec is known to need."""
        applied = self.applied or {}
        exposed = {path[1] for path, _value in leaves(dig(applied, "extensions", "servers")) if len(path) > 1}
        has = {
            "ClusterRoleBinding": "authz" in applied and not dig(applied, "authz", "noAuth"),
            "NetworkPolicy": dig(applied, "extensions", "networkPolicy") is not None,
            "Ingress": "ingress" in exposed,
            "HTTPRoute": "httpRoute" in exposed,
            "PrometheusRule": dig(applied, "extensions", "alerts") is not None,
        }
        return {kind for kind, needed in has.items() if needed}

    def deployments(self, identity: Identity) -> list[str]:
        has_lineage = dig(self.applied, "openlineage", "consumer", "lineageServer") is not None
        return [identity.child(), *([identity.child("lineage")] if has_lineage else [])]

    def chosen_names(self, identity: Identity) -> set[Ref]:
        """Return the store's objects whose names the spec chose: its listed Roles and its scheduled jobs."""
        roles = (name for _path, name in leaves(dig(self.applied, "authz", "kubernetes", "roles")))
        jobs = (name for path, name in leaves(dig(self.applied, "extensions", "jobs")) if path[1:] == ("name",))
        others = [it for it in (BACKUP, PROBE) if dig(self.applied, "extensions", it, "schedule")]
        named = [*(("Role", name) for name in roles), *(("CronJob", identity.child(it)) for it in (*jobs, *others))]
        return {Ref(kind, identity.namespace, it) for kind, it in named if isinstance(it, str) and fits_in_url(it)}


class Status(Published):
    phase: str | None = _field("`Ready`, `Pending` or `Failed`.")
    observed_generation: int | None = _field("The generation that this status describes.", format_="int64")
    conditions: list[Condition] | None = _field(
        "One for each component, `FeatureStore` for the whole, and `Stalled` while a rollout cannot finish by itself."
    )
    replicas: int | None = _field("Pods that are ready.", format_="int32")
    scaling_status: Scaling | None = _field("Set if the store is scaled.")
    wanted: SpecVersion | None = _field("The spec that the last run was given.")
    deployed: Deployed | None = _field("The spec whose objects were last all written. `applied` shows it.")
    last_ready: LastReady | None = _field("The last spec that a run saw rolled out and ready.")
    release: ReleaseStatus | None = _field("Set if the store has releases.")
    backup: BackupStatus | None = _field("Set once a backup has been taken, or has failed.")

    @classmethod
    def of(cls, owner: Object) -> Status:
        """Read the status of a record or a custom resource. One that is out of shape counts as none."""
        if is_too_deep(owner):
            return cls()
        try:
            if text := dig(owner, "data", "status"):
                return cls.model_validate_json(text)
            return cls.model_validate(owner.get("status") or {})
        except ValidationError:
            return cls()

    def condition(self, type_: str = OVERALL) -> Condition | None:
        return next((it for it in self.conditions or () if it.type == type_), None)

    def holds(self, type_: str) -> bool:
        condition = self.condition(type_)
        return condition is not None and condition.status == "True"

    @property
    def generation(self) -> int | None:
        """The generation that the last run was given. The Go operator's CRD keeps it in the conditions alone."""
        overall = self.condition()
        return overall.observed_generation if overall else None

    @property
    def is_settled(self) -> bool:
        """Whether the last run to report wrote every object, so that what it wanted is what is deployed."""
        overall = self.condition()
        return bool(self.applied and overall and overall.reason in (Reason.READY, Reason.ROLLING_OUT))


def is_too_deep(owner: Object) -> bool:
    """Say whether the status of a record or a custom resource is nested deeper than any valid spec could make it."""
    text = dig(owner, "data", "status") or compact_json(owner.get("status"))
    try:
        # The limit does not count the manifest itself, and `lastReady.spec` lies a level below a manifest's `spec`.
        return limits.is_deeper(text, limits.MAX_DEPTH + 2) and bool(limits.read_folded(text))
    except ValueError:  # Text that is no JSON is merely out of shape.
        return False
