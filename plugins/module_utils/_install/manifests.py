"""The objects of one installation of the operator. The playbook applies them, and deploy/ holds the same as files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._data import Object, filled, merge_patch
from .._kinds import KINDS
from .._labels import MANAGER, OPERATOR_HOME
from .._render.rbac import binding
from .._spec.defaults import Facts
from . import rights
from .crd import PART_OF
from .shard import Shard

OPERATOR = {"app.kubernetes.io/name": MANAGER, **PART_OF}
"""The Go operator has the name too, but not the other label."""

INSTANCE = "app.kubernetes.io/instance"
HEALTH_PORT, METRICS_PORT, RUNTIME_METRICS_PORT = 6789, 8383, 8384

_RESOURCES = {"requests": {"cpu": "100m", "memory": "256Mi"}}
_IDLE_MIB, _WORKER_MIB = 256, 192


@dataclass(frozen=True)
class Installation:
    name: str = "feast-ansible-operator"
    namespace: str = "feast-operator-system"
    image: str = "feast-ansible-operator:1.1.0"
    workers: int = 2
    shard: Shard = field(default_factory=Shard)
    env: Mapping[str, str] = field(default_factory=dict)
    pod: Object = field(default_factory=dict)
    """A merge patch on the pod's spec."""
    resources: Object = field(default_factory=dict)

    @property
    def labels(self) -> dict[str, str]:
        return {**OPERATOR, INSTANCE: self.name, OPERATOR_HOME: self.namespace}


def namespace_of(installation: Installation) -> Object:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": installation.namespace}}


def access(installation: Installation) -> list[Object]:
    """Return the operator's service account, roles and bindings.

    With a list of namespaces, the rights on Secrets and workloads hold in those alone.
    """
    name, home = installation.name, installation.namespace
    account = {"kind": "ServiceAccount", "name": name, "namespace": home}
    cluster, stores = f"{name}:{home}", f"{name}:{home}:stores"
    return [
        _object(installation, "ServiceAccount", home, name),
        _object(installation, "Role", home, name, rules=rights.in_own_namespace()),
        _object(installation, "RoleBinding", home, name, **binding("Role", name, account)),
        _object(installation, "ClusterRole", "", cluster, rules=rights.in_cluster()),
        _object(installation, "ClusterRoleBinding", "", cluster, **binding("ClusterRole", cluster, account)),
        _object(installation, "ClusterRole", "", stores, rules=rights.in_store_namespaces()),
        *(
            _object(
                installation,
                "RoleBinding" if scope else "ClusterRoleBinding",
                scope,
                stores,
                **binding("ClusterRole", stores, account),
            )
            for scope in installation.shard.scopes
        ),
    ]


def workload(installation: Installation) -> list[Object]:
    name, home = installation.name, installation.namespace
    selector = {**OPERATOR, INSTANCE: name}
    pod = {
        "serviceAccountName": name,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        # Runs get 25 s to finish.
        "terminationGracePeriodSeconds": 40,
        "containers": [_container(installation)],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
    }
    deployment = {
        "replicas": 1,
        "selector": {"matchLabels": selector},
        "template": {"metadata": {"labels": installation.labels}, "spec": merge_patch(pod, installation.pod)},
    }
    ports = [
        {"name": port, "port": number, "targetPort": port}
        for port, number in (("metrics", METRICS_PORT), ("runtime-metrics", RUNTIME_METRICS_PORT))
    ]
    return [
        _object(installation, "Service", home, name, spec={"selector": selector, "ports": ports}),
        _object(installation, "Deployment", home, name, spec=deployment),
    ]


def _container(installation: Installation) -> Object:
    facts = Facts()
    env = {
        **installation.shard.environment,
        "RELATED_IMAGE_FEATURE_SERVER": facts.feature_server_image,
        "RELATED_IMAGE_CRON_JOB": facts.cron_job_image,
        "FEAST_DISCOVERY_NAMESPACE": installation.namespace,
        "METRICS_ADDRESS": f":{METRICS_PORT}",
        # For the runtime alone. Most of the container's memory goes to the Ansible processes.
        "GOMEMLIMIT": "128MiB",
        **installation.env,
    }
    limits = {"limits": {"memory": f"{_IDLE_MIB + _WORKER_MIB * installation.workers}Mi"}}
    ports = {"health": HEALTH_PORT, "metrics": METRICS_PORT, "runtime-metrics": RUNTIME_METRICS_PORT}
    return {
        "name": "operator",
        "image": installation.image,
        "args": [
            "--leader-elect",
            f"--leader-election-id={installation.name}",
            f"--max-concurrent-reconciles={installation.workers}",
            f"--health-probe-bind-address=:{HEALTH_PORT}",
            f"--metrics-bind-address=:{RUNTIME_METRICS_PORT}",
        ],
        "env": [filled(name=name, value=value) for name, value in env.items()],
        "ports": [{"name": name, "containerPort": number} for name, number in ports.items()],
        # The runtime starts only once the watcher has listed everything, which takes a while in a large fleet.
        "startupProbe": _probe("/healthz", "health", periodSeconds=2, failureThreshold=150),
        "livenessProbe": _probe("/healthz", "metrics", periodSeconds=20),
        "readinessProbe": _probe("/readyz", "health", periodSeconds=10),
        "resources": merge_patch(_RESOURCES | limits, installation.resources),
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
    }


def _probe(path: str, port: str, **settings: int) -> Object:
    return {"httpGet": {"path": path, "port": port}, "timeoutSeconds": 10, **settings}


def _object(installation: Installation, kind: str, namespace: str, name: str, **body: object) -> Object:
    metadata = filled(name=name, namespace=namespace, labels=installation.labels)
    return {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": metadata, **body}
