"""One installation of the operator: which stores it looks after, its objects and its rights.

The playbook applies the objects, and deploy/ holds them as files. The rights follow from what the engine writes.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from .._data import Object, filled, merge_patch
from .._errors import InputError
from .._kinds import CHILD_KINDS, KINDS
from .._labels import MANAGER, OPERATOR_HOME
from .._live.claims import MOUNTING_KINDS
from .._render.objects import CONTAINER_RESTRICTIONS, POD_RESTRICTIONS, manifest, unshared
from .._render.rbac import CLUSTER_ROLES, GRANTED_IN_NAMESPACE, RBAC, as_subject, binding, rule
from .._spec.defaults import CRON_JOB_IMAGE, FEATURE_SERVER_IMAGE
from .._spec.scalars import DNS_LABEL
from .crd import PART_OF

NAMESPACES_VARIABLE, SELECTOR_VARIABLE = "WATCH_NAMESPACE", "WATCH_LABEL_SELECTOR"

_KEY, _VALUE = r"(?P<key>[A-Za-z0-9][-\w./]*)", r"[-\w.]*"
_TERMS = (
    (rf"{_KEY}", "Exists"),
    (rf"!\s*{_KEY}", "DoesNotExist"),
    (rf"{_KEY}\s*==?\s*(?P<values>{_VALUE})", "In"),
    (rf"{_KEY}\s*!=\s*(?P<values>{_VALUE})", "NotIn"),
    (rf"{_KEY}\s+in\s*\((?P<values>[-\w., ]+)\)", "In"),
    (rf"{_KEY}\s+notin\s*\((?P<values>[-\w., ]+)\)", "NotIn"),
)
_COMMA_BETWEEN_TERMS = re.compile(r",(?![^(]*\))")

OPERATOR = {"app.kubernetes.io/name": MANAGER, **PART_OF}
"""The Go operator has the name too, but not the other label."""

INSTANCE = "app.kubernetes.io/instance"
HEALTH_PORT, METRICS_PORT, SDK_METRICS_PORT = 6789, 8383, 8384

_METRICS_PORTS = {"metrics": METRICS_PORT, "runtime-metrics": SDK_METRICS_PORT}
_REQUESTS = {"cpu": "100m", "memory": "256Mi"}
_IDLE_MIB, _WORKER_MIB = 256, 192


@dataclass(frozen=True)
class Shard:
    namespaces: tuple[str, ...] = ()
    """Empty for all."""
    selector: str = ""

    def __post_init__(self) -> None:
        for name in self.namespaces:
            if not DNS_LABEL.fullmatch(name):
                raise InputError(f'{NAMESPACES_VARIABLE}: "{name}" is not a namespace\'s name; correct it')
        self.expressions()

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> Shard:
        names = {name.strip() for name in environment.get(NAMESPACES_VARIABLE, "").split(",")}
        return cls(tuple(sorted(names - {""})), environment.get(SELECTOR_VARIABLE, "").strip())

    @property
    def environment(self) -> dict[str, str]:
        return {NAMESPACES_VARIABLE: ",".join(self.namespaces), SELECTOR_VARIABLE: self.selector}

    @property
    def scopes(self) -> tuple[str, ...]:
        """What to list in. The empty name stands for the whole cluster."""
        return self.namespaces or ("",)

    def expressions(self) -> list[Object]:
        """The selector as `matchExpressions`, which is the form that the SDK takes."""
        return [_expression(term.strip()) for term in _COMMA_BETWEEN_TERMS.split(self.selector) if self.selector]


def _expression(term: str) -> Object:
    for pattern, operator in _TERMS:
        if match := re.fullmatch(pattern, term, re.ASCII):
            values = match.groupdict().get("values")
            listed = None if values is None else [value.strip() for value in values.split(",")]
            return filled(key=match["key"], operator=operator, values=listed)
    raise InputError(
        f'{SELECTOR_VARIABLE}: "{term}" is no label selector; write one such as shard=a, !shard or shard in (a,b)'
    )


@dataclass(frozen=True)
class Installation:
    name: str = "feast-ansible-operator"
    namespace: str = "feast-operator-system"
    image: str = "feast-ansible-operator:2.0.0"
    workers: int = 2
    shard: Shard = field(default_factory=Shard)
    env: Mapping[str, str] = field(default_factory=dict)
    pod: Object = field(default_factory=dict)
    """A merge patch on the pod's spec."""
    resources: Object = field(default_factory=dict)

    @property
    def labels(self) -> dict[str, str]:
        return {**OPERATOR, INSTANCE: self.name, OPERATOR_HOME: self.namespace}

    def manifest(self, kind: str, name: str, namespace: str = "", **body: object) -> Object:
        """Return one of its objects."""
        return unshared(manifest(kind, {"name": name, "namespace": namespace, "labels": self.labels}, **body))


def namespace_of(installation: Installation) -> Object:
    return manifest("Namespace", {"name": installation.namespace})


def access(installation: Installation) -> list[Object]:
    """Return the operator's service account, roles and bindings.

    With a list of namespaces, the rights on Secrets and workloads hold in those alone.
    """
    name, home, make = installation.name, installation.namespace, installation.manifest
    cluster, stores = f"{name}:{home}", f"{name}:{home}:stores"

    def bind(role_kind: str, role: str, scope: str = "") -> Object:
        kind = "RoleBinding" if scope else "ClusterRoleBinding"
        return make(kind, role, scope, **binding(role_kind, role, as_subject(name, home)))

    return [
        make("ServiceAccount", name, home),
        make("Role", name, home, rules=_in_own_namespace()),
        bind("Role", name, home),
        make("ClusterRole", cluster, rules=in_cluster()),
        bind("ClusterRole", cluster),
        make("ClusterRole", stores, rules=in_store_namespaces()),
        *(bind("ClusterRole", stores, scope) for scope in installation.shard.scopes),
    ]


def workload(installation: Installation) -> list[Object]:
    name, home = installation.name, installation.namespace
    selector = {**OPERATOR, INSTANCE: name}
    pod = {
        "serviceAccountName": name,
        "securityContext": POD_RESTRICTIONS,
        # Runs get 25 s to finish.
        "terminationGracePeriodSeconds": 40,
        "containers": [_container(installation)],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
    }
    template = {"metadata": {"labels": installation.labels}, "spec": merge_patch(pod, installation.pod)}
    ports = [{"name": port, "port": number, "targetPort": port} for port, number in _METRICS_PORTS.items()]
    specs = {
        "Service": {"selector": selector, "ports": ports},
        "Deployment": {"replicas": 1, "selector": {"matchLabels": selector}, "template": template},
    }
    return [installation.manifest(kind, name, home, spec=spec) for kind, spec in specs.items()]


def _container(installation: Installation) -> Object:
    env = {
        **installation.shard.environment,
        "RELATED_IMAGE_FEATURE_SERVER": FEATURE_SERVER_IMAGE,
        "RELATED_IMAGE_CRON_JOB": CRON_JOB_IMAGE,
        "FEAST_DISCOVERY_NAMESPACE": installation.namespace,
        "METRICS_ADDRESS": f":{METRICS_PORT}",
        # For the SDK alone. Most of the container's memory goes to the Ansible processes.
        "GOMEMLIMIT": "128MiB",
        **installation.env,
    }
    limits = {"memory": f"{_IDLE_MIB + _WORKER_MIB * installation.workers}Mi"}
    ports = {"health": HEALTH_PORT, **_METRICS_PORTS}
    return {
        "name": "operator",
        "image": installation.image,
        "args": [
            "--leader-elect",
            f"--leader-election-id={installation.name}",
            f"--max-concurrent-reconciles={installation.workers}",
            f"--health-probe-bind-address=:{HEALTH_PORT}",
            f"--metrics-bind-address=:{SDK_METRICS_PORT}",
        ],
        "env": [filled(name=name, value=value) for name, value in env.items()],
        "ports": [{"name": name, "containerPort": number} for name, number in ports.items()],
        # The SDK starts only once the watcher has listed everything, which takes a while in a large fleet.
        "startupProbe": _probe("/healthz", "health", periodSeconds=2, failureThreshold=150),
        "livenessProbe": _probe("/healthz", "metrics", periodSeconds=20),
        "readinessProbe": _probe("/readyz", "health", periodSeconds=10),
        "resources": merge_patch({"requests": _REQUESTS, "limits": limits}, installation.resources),
        "securityContext": {**CONTAINER_RESTRICTIONS, "readOnlyRootFilesystem": True},
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
    }


def _probe(path: str, port: str, **settings: int) -> Object:
    return {"httpGet": {"path": path, "port": port}, "timeoutSeconds": 10, **settings}


POLICY_KINDS = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")

_SDK = "ansible.sdk.operatorframework.io/"
_SAFE_VALUES = {
    # The SDK builds an option with that many letters, and dies if it cannot.
    f"{_SDK}verbosity": "[0-9]{1,2}",
    # If it cannot read this, it skips the store, and overwrites its conditions. It cannot read more than 292 years.
    f"{_SDK}reconcile-period": "0|([0-9]{1,9}(ns|us|µs|ms|s)|([0-9]{1,5}|[0-9]{0,5}[.][0-9]{1,9})(ms|s|m|h)){1,4}",
}


def harmful_annotations(annotations: Mapping[str, str]) -> tuple[str, ...]:
    """Return the keys of the annotations that break the SDK. It obeys them on any store, before we are asked."""
    return tuple(
        key for key, safe in _SAFE_VALUES.items() if key in annotations and not re.fullmatch(safe, annotations[key])
    )


def admission_policy(installation: Installation) -> list[Object]:
    """Return an admission policy that refuses to set them, and its binding. Kubernetes has these since 1.30."""
    name, stores = f"{installation.name}.{installation.namespace}", KINDS["FeatureStore"]
    writes = {"apiVersions": ["*"], "operations": ["CREATE", "UPDATE"]}
    matched = {"resourceRules": [{"apiGroups": [stores.group], **writes, "resources": [stores.plural]}]}
    specs = (
        {"matchConstraints": matched, "validations": list(map(_validation, _SAFE_VALUES))},
        {"policyName": name, "validationActions": ["Deny"]},
    )
    return [installation.manifest(kind, name, spec=spec) for kind, spec in zip(POLICY_KINDS, specs, strict=True)]


def _validation(key: str) -> Object:
    """Allow a safe value, and any that is there already, so that such a store can still be edited and deleted."""
    new, old = (f"{it}.metadata.?annotations[?{json.dumps(key)}].orValue('0')" for it in ("object", "oldObject"))
    return {
        "expression": f"{new}.matches('^({_SAFE_VALUES[key]})$') || (oldObject != null && {new} == {old})",
        "message": f"metadata.annotations[{key}]: this value would break the operator; remove the annotation",
    }


_READ = "get list watch"
# Only an update can preview a change of field managers, as a takeover needs.
_WRITE = f"{_READ} create patch update delete"


def in_store_namespaces() -> list[Object]:
    """Return the rules that the operator needs wherever it runs stores.

    Kubernetes lets an account grant only what it holds. Holding these spares it `bind` and `escalate`.
    """
    return _merged(
        *(_on(kind, _WRITE) for kind in CHILD_KINDS if KINDS[kind].namespaced),
        # OpenShift asks for these when a Route's host is set, and when it is changed.
        rule(KINDS["Route"].group, "routes/custom-host", "create update"),
        _on("FeatureStore", "patch"),
        rule("feast.dev", "featurestores/status", "patch update"),
        rule("feast.dev", "featurestores/finalizers", "update"),
        _on("ReplicaSet", "list delete"),
        # To see what mounts a claim, before it is deleted or called unused.
        *(_on(kind, "list") for kind in MOUNTING_KINDS),
        _on("Pod", "list watch"),
        # For releases. Only its events tell why a Job gets no pod.
        _on("Job", f"{_READ} create patch delete"),
        _on("Lease", "get create patch delete"),
        rule("", "pods/log", "get"),
        _on("Event", "create list"),
        *GRANTED_IN_NAMESPACE,
    )


def in_cluster() -> list[Object]:
    shared_roles = [name for name, _rules in CLUSTER_ROLES.values()]
    rules = [
        # A `feastRef` may name a store in any namespace.
        _on("FeatureStore", _READ),
        # To take the finalizer off in a namespace that is being deleted, and has lost its RoleBindings.
        _on("FeatureStore", "update"),
        _on("Namespace", "get"),
        _on("MLflow", "list watch"),
        _on("ClusterRoleBinding", _WRITE),
        _on("ClusterRole", f"{_READ} create"),
        # To find a running Go operator.
        _on("Deployment", "list"),
        _on("Lease", "list"),
        *(granted for _name, its_rules in CLUSTER_ROLES.values() for granted in its_rules),
    ]
    return [*_merged(*rules), rule(RBAC, "clusterroles", "patch update", *shared_roles)]


def _in_own_namespace() -> list[Object]:
    """Return the rules for the leader election and, by default, the discovery entries."""
    discovery = (_on(kind, "get list create patch") for kind in ("ConfigMap", "Role", "RoleBinding"))
    return _merged(_on("Lease", "get create update"), _on("Event", "create patch"), *discovery)


def _on(kind: str, verbs: str) -> Object:
    return rule(KINDS[kind].group, KINDS[kind].plural, verbs)


def _merged(*rules: Object) -> list[Object]:
    """Merge the rules into one for each group and set of verbs, so that a reviewer can read them."""
    verbs: dict[tuple[str, str], set[str]] = defaultdict(set)
    for item in rules:
        for resource in item["resources"]:
            verbs[item["apiGroups"][0], resource].update(item["verbs"])
    resources: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (group, resource), allowed in sorted(verbs.items()):
        resources[group, " ".join(sorted(allowed))].append(resource)
    return [rule(group, " ".join(names), allowed) for (group, allowed), names in resources.items()]
