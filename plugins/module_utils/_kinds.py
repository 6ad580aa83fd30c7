"""The stages of a run, and all that we know of each kind. A static table costs no request, and cannot fail."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import quote

from ._data import Object

STAGES = (
    "plan",
    "waves",
    "access",
    "claims",
    "configuration",
    "release",
    "deployments",
    "scaling",
    "cronjob",
    "monitoring",
    "discovery",
    "prune",
    "fleet",
    "status",
)

WRITING_STAGES = STAGES[STAGES.index("access") : STAGES.index("fleet")]
"""The stages that write a store's objects. Each wave goes through them."""


@dataclass(frozen=True)
class Child:
    """How a kind is treated as one of a store's objects."""

    stage: str
    order: int = 1
    """Within a stage, a lower order is written first. Objects of the same order are written side by side."""
    suffixes: tuple[str, ...] = ()
    """The fixed names that it can have, as what follows `feast-<name>`. They find one that has lost its labels."""
    digest_suffixes: tuple[str, ...] = ()
    """With these it is named for its content, as `feast-<name>-<suffix>-<digest>`. Old pods keep such an object."""
    dry_run: bool = False
    """Whether it holds the user's own values, which only the server can judge. Its creation is then tried first."""
    optional: bool = False
    """Whether a namespace admin may be unable to list it. That means "none" unless the store needs or has had it."""
    rare: bool = False
    """Whether so few stores have it that it is listed only for those that may."""
    shared: bool = False
    """Whether one object serves all stores, so that none of them owns or prunes it."""


@dataclass(frozen=True)
class Kind:
    api_version: str
    plural: str
    child: Child | None = None
    namespaced: bool = True

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def built_in(self) -> bool:
        """Whether every cluster has it."""
        return "." not in self.group or self.group in ("rbac.authorization.k8s.io", "networking.k8s.io")

    def path(self, namespace: str = "") -> str:
        root = f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        return f"{root}{scope}/{self.plural}"


_RBAC, _NETWORKING = "rbac.authorization.k8s.io/v1", "networking.k8s.io/v1"
_ADMISSION = "admissionregistration.k8s.io/v1"
_SERVERS = ("online", "offline", "registry", "registry-rest", "ui", "lineage")
_ROLES = ("", "cronjob", "batch-engine", "batch-driver")
_EXPOSING = Child("configuration", suffixes=_SERVERS, dry_run=True, optional=True, rare=True)
_SCALING = Child("scaling", suffixes=("",), dry_run=True)

CLAIM = "PersistentVolumeClaim"

KINDS = {
    "ClusterRole": Kind(_RBAC, "clusterroles", Child("access", order=0, shared=True), namespaced=False),
    "ClusterRoleBinding": Kind(_RBAC, "clusterrolebindings", Child("access", optional=True), namespaced=False),
    "ServiceAccount": Kind("v1", "serviceaccounts", Child("access", suffixes=("", "cronjob", "batch-driver"))),
    "Role": Kind(_RBAC, "roles", Child("access", suffixes=_ROLES)),
    # Who may not escalate can bind only a Role that exists.
    "RoleBinding": Kind(_RBAC, "rolebindings", Child("access", order=2, suffixes=(*_ROLES, "mlflow-integration"))),
    CLAIM: Kind(
        "v1",
        "persistentvolumeclaims",
        Child("claims", suffixes=("online", "offline", "registry", "files"), dry_run=True),
    ),
    # It is in force before anything opens a server to the outside.
    "NetworkPolicy": Kind(_NETWORKING, "networkpolicies", replace(_EXPOSING, order=0, suffixes=("",))),
    "Secret": Kind("v1", "secrets", Child("configuration", digest_suffixes=("config",))),
    "ConfigMap": Kind(
        "v1",
        "configmaps",
        Child("configuration", suffixes=("client", "client-ca"), digest_suffixes=("runtime", "repository")),
    ),
    "Service": Kind("v1", "services", Child("configuration", suffixes=_SERVERS)),
    "Route": Kind("route.openshift.io/v1", "routes", replace(_EXPOSING, rare=False)),
    "Ingress": Kind(_NETWORKING, "ingresses", _EXPOSING),
    "HTTPRoute": Kind("gateway.networking.k8s.io/v1", "httproutes", _EXPOSING),
    "Deployment": Kind("apps/v1", "deployments", Child("deployments", suffixes=("", "lineage"), dry_run=True)),
    "HorizontalPodAutoscaler": Kind("autoscaling/v2", "horizontalpodautoscalers", _SCALING),
    "PodDisruptionBudget": Kind("policy/v1", "poddisruptionbudgets", _SCALING),
    "CronJob": Kind("batch/v1", "cronjobs", Child("cronjob", suffixes=("",), dry_run=True)),
    "ServiceMonitor": Kind(
        "monitoring.coreos.com/v1", "servicemonitors", Child("monitoring", suffixes=("online",), optional=True)
    ),
    "PrometheusRule": Kind(
        "monitoring.coreos.com/v1",
        "prometheusrules",
        Child("monitoring", suffixes=("",), dry_run=True, optional=True, rare=True),
    ),
    "CustomResourceDefinition": Kind("apiextensions.k8s.io/v1", "customresourcedefinitions", namespaced=False),
    "DaemonSet": Kind("apps/v1", "daemonsets"),
    "Event": Kind("v1", "events"),
    "FeatureStore": Kind("feast.dev/v1", "featurestores"),
    "Job": Kind("batch/v1", "jobs"),
    "Lease": Kind("coordination.k8s.io/v1", "leases"),
    "MLflow": Kind("mlflow.opendatahub.io/v1", "mlflows"),
    "Namespace": Kind("v1", "namespaces", namespaced=False),
    "Pod": Kind("v1", "pods"),
    "ReplicaSet": Kind("apps/v1", "replicasets"),
    "StatefulSet": Kind("apps/v1", "statefulsets"),
    "ValidatingAdmissionPolicy": Kind(_ADMISSION, "validatingadmissionpolicies", namespaced=False),
    "ValidatingAdmissionPolicyBinding": Kind(_ADMISSION, "validatingadmissionpolicybindings", namespaced=False),
}

CHILDREN = {name: kind.child for name, kind in KINDS.items() if kind.child}
"""The kinds that rendering can give, in the order that they are written."""

CHILD_KINDS = tuple(name for name, child in CHILDREN.items() if not child.shared)
"""The kinds that one store can own."""

CRD_NAME = "featurestores.feast.dev"


def by_name(name: str) -> str:
    """Return the field selector for one name, which may come from a spec and hold anything."""
    return "metadata.name=" + re.sub(r"([\\,=])", r"\\\1", name)


class Ref(NamedTuple):
    """Which object. The namespace is empty for a cluster-wide one."""

    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, item: Object) -> Ref:
        return cls(item["kind"], item["metadata"].get("namespace", ""), item["metadata"]["name"])

    @property
    def path(self) -> str:
        return f"{KINDS[self.kind].path(self.namespace)}/{quote(self.name, safe=':')}"

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def idle_result(stages: Collection[str] | None, packed: str | None) -> Object | None:
    """The result of stages that have nothing to do, which a packed plan tells without being opened."""
    if not stages or not packed or ";" not in packed:
        return None
    pending = [stage for stage in packed[: packed.index(";")].split(",") if stage]
    if {"plan", "status", *pending} & set(stages):
        return None
    return {"changed": False, "plan": packed, "pending": pending}
