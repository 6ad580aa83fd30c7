"""The kinds that we read and write. A static table costs no requests, and no broken API group can upset it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from ._data import Object


@dataclass(frozen=True)
class Kind:
    api_version: str
    plural: str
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


_RBAC = "rbac.authorization.k8s.io/v1"
KINDS = {
    "ClusterRole": Kind(_RBAC, "clusterroles", namespaced=False),
    "ClusterRoleBinding": Kind(_RBAC, "clusterrolebindings", namespaced=False),
    "ConfigMap": Kind("v1", "configmaps"),
    "CronJob": Kind("batch/v1", "cronjobs"),
    "CustomResourceDefinition": Kind("apiextensions.k8s.io/v1", "customresourcedefinitions", namespaced=False),
    "Deployment": Kind("apps/v1", "deployments"),
    "Event": Kind("v1", "events"),
    "FeatureStore": Kind("feast.dev/v1", "featurestores"),
    "HorizontalPodAutoscaler": Kind("autoscaling/v2", "horizontalpodautoscalers"),
    "HTTPRoute": Kind("gateway.networking.k8s.io/v1", "httproutes"),
    "Ingress": Kind("networking.k8s.io/v1", "ingresses"),
    "Job": Kind("batch/v1", "jobs"),
    "Lease": Kind("coordination.k8s.io/v1", "leases"),
    "MLflow": Kind("mlflow.opendatahub.io/v1", "mlflows"),
    "Namespace": Kind("v1", "namespaces", namespaced=False),
    "NetworkPolicy": Kind("networking.k8s.io/v1", "networkpolicies"),
    "PersistentVolumeClaim": Kind("v1", "persistentvolumeclaims"),
    "Pod": Kind("v1", "pods"),
    "PodDisruptionBudget": Kind("policy/v1", "poddisruptionbudgets"),
    "ReplicaSet": Kind("apps/v1", "replicasets"),
    "Role": Kind(_RBAC, "roles"),
    "RoleBinding": Kind(_RBAC, "rolebindings"),
    "Route": Kind("route.openshift.io/v1", "routes"),
    "Secret": Kind("v1", "secrets"),
    "Service": Kind("v1", "services"),
    "ServiceAccount": Kind("v1", "serviceaccounts"),
    "ServiceMonitor": Kind("monitoring.coreos.com/v1", "servicemonitors"),
}


def by_name(name: str) -> str:
    """A field selector. The name may come from a spec, and hold anything."""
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
