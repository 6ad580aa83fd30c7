"""The plan: what is still to do, and what has been done. It holds no secret value, as it passes from task to task."""

from __future__ import annotations

import base64
import binascii
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import BaseModel, ValidationError

from .._cluster.errors import ApiError
from .._data import Object
from .._errors import FeastOpsError, InputError, SpecError
from .._kinds import Ref
from .._spec.defaults import Facts
from .._spec.store import Identity
from .._stages import STAGES

Action = Literal["created", "configured", "deleted"]

STAGE_OF_KIND = {
    "ClusterRole": "access",
    "ClusterRoleBinding": "access",
    "ServiceAccount": "access",
    "Role": "access",
    "RoleBinding": "access",
    "PersistentVolumeClaim": "claims",
    "Secret": "configuration",
    "ConfigMap": "configuration",
    "NetworkPolicy": "configuration",
    "Service": "configuration",
    "Route": "configuration",
    "Ingress": "configuration",
    "HTTPRoute": "configuration",
    "Deployment": "deployments",
    "HorizontalPodAutoscaler": "scaling",
    "PodDisruptionBudget": "scaling",
    "CronJob": "cronjob",
    "ServiceMonitor": "monitoring",
}
"""The kinds that a store can have, in the order that they are written."""

_NO_CLUSTER_RIGHTS = ", or set spec.authz.noAuth: true, which needs no cluster-wide right"


class Step(BaseModel):
    """One pending change to one object."""

    stage: str
    action: Action
    ref: Ref
    method: Literal["apply", "create", "replace", "delete", "release", "announce"] = "apply"
    manifest: Object = {}
    """For a Secret, without its data. That is made again when it is written, and must then match `digest`."""
    digest: str = ""
    uid: str = ""
    """Of the object that the plan saw."""
    owner: Literal["", "store", "namespace"] = ""
    borrowable: bool = False
    hand_over_replicas: bool = False
    scale_first: bool = False
    """Whether it changes both a Deployment's replicas and its strategy to Recreate."""
    reclaim: bool = False
    restarts: bool = False
    """Whether it changes a Deployment's pod template."""
    diff: Object = {}

    def change(self) -> Object:
        return {"kind": self.ref.kind, "name": self.ref.name, "namespace": self.ref.namespace, "action": self.action}


class SharedStep(Step):
    """A change to what no one store owns: another document of the input, or a role that stores share."""

    needed_by: list[Identity] = []
    from_input: bool = False


class Owner(BaseModel):
    """What owns a store's children and holds its status: its record, or its custom resource."""

    kind: Literal["ConfigMap", "FeatureStore"] = "ConfigMap"
    uid: str = ""
    """Empty while there is none yet."""
    generation: int = 0
    status: Object = {}


class StorePlan(BaseModel):
    id: Identity
    origin: str = ""
    owner: Owner = Owner()
    removing: bool = False
    paused: bool = False
    taking_over: bool = False
    protected: bool = False
    facts: Facts = Facts()
    status: Object = {}
    """The part of the status that follows from the spec."""
    components: list[str] = []
    """The types of its conditions. Empty if the plan failed."""
    announcement: Object = {}
    deployments: list[str] = []
    exposing: list[Ref] = []
    """The objects to read its external addresses from, if the cluster assigns any of them."""
    steps: list[Step] = []
    changes: list[Object] = []
    error: str = ""
    retry: bool = True
    """Whether the error may pass without a change to the spec, or to an object that it names."""
    failed_step: Step | None = None
    warnings: list[str] = []
    notes: list[str] = []
    unused_claims: list[str] = []

    @property
    def active(self) -> bool:
        return not self.error and not self.paused

    def describe(self, text: str) -> str:
        """Each line with the store's name; a line that starts with a space continues the one before."""
        prefix = f"FeatureStore {self.id} ({self.origin})" if self.origin else f"FeatureStore {self.id}"
        return "\n".join(line if line.startswith(" ") else f"{prefix}: {line}" for line in text.splitlines())

    def fail(self, error: FeastOpsError) -> None:
        """The first error is the cause; later ones only follow from it."""
        if self.error:
            return
        self.error = str(error)
        self.retry = not isinstance(error, SpecError) and not (isinstance(error, ApiError) and error.invalid)
        if isinstance(error, ApiError) and error.lacks_right and "clusterrole" in error.detail and not self.removing:
            self.error += _NO_CLUSTER_RIGHTS

    @contextmanager
    def failing_alone(self) -> Iterator[None]:
        """An expected error ends this store's run, and no other's."""
        try:
            yield
        except FeastOpsError as error:
            self.fail(error)


class Plan(BaseModel):
    server: str
    check_mode: bool
    stores: list[StorePlan] = []
    shared: list[SharedStep] = []
    changes: list[Object] = []
    """To what no one store owns."""
    namespace_uids: dict[str, str] = {}
    discovery_namespace: str = ""

    def pending_stages(self) -> list[str]:
        steps = (*self.shared, *(step for store in self.stores if store.active for step in store.steps))
        return sorted({step.stage for step in steps}, key=STAGES.index)

    def pack(self) -> str:
        """One short string, which Ansible neither templates nor copies piece by piece.

        The stages with work come first and in clear, so that any other can return without opening the rest.
        """
        body = base64.b64encode(zlib.compress(self.model_dump_json(exclude_defaults=True).encode(), 1)).decode()
        return f"{','.join(self.pending_stages())};{body}"

    @classmethod
    def unpack(cls, packed: str) -> Plan:
        try:
            return cls.model_validate_json(zlib.decompress(base64.b64decode(packed.partition(";")[2])))
        except (binascii.Error, zlib.error, ValidationError):
            raise InputError("plan: is not what an earlier stage returned; pass its result's plan unchanged") from None
