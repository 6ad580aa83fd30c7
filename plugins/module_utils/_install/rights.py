"""What the operator's account may do. It follows from the kinds that the engine writes, and what it grants."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from .._data import Object
from .._kinds import CHILD_KINDS, CRD_NAME, KINDS
from .._live.claims import MOUNTING_KINDS
from .._render.rbac import CLUSTER_ROLES, GRANTED_IN_NAMESPACE, RBAC, rule

_READ = "get list watch"
# Only an update can preview a change of field managers, as a takeover needs.
_WRITE = f"{_READ} create patch update delete"


def in_store_namespaces() -> list[Object]:
    """Return the rules that the operator needs wherever it runs stores.

    Kubernetes lets an account grant only what it holds. Holding these spares it `bind` and `escalate`.
    """
    return _merged(
        [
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
            *({key: it[key] for key in ("apiGroups", "resources", "verbs")} for it in GRANTED_IN_NAMESPACE),
        ]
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
    crd = KINDS["CustomResourceDefinition"]
    return [
        *_merged(rules),
        rule(RBAC, "clusterroles", "patch update", *shared_roles),
        # To see which fields of status it keeps.
        rule(crd.group, crd.plural, "get", CRD_NAME),
    ]


def in_own_namespace() -> list[Object]:
    """Return the rules that the operator needs in its own namespace.

    They serve the leader election and, by default, the discovery entries.
    """
    return _merged(
        [
            _on("Lease", "get create update"),
            _on("Event", "create patch"),
            *(_on(kind, "get list create patch") for kind in ("ConfigMap", "Role", "RoleBinding")),
        ]
    )


def _on(kind: str, verbs: str) -> Object:
    return rule(KINDS[kind].group, KINDS[kind].plural, verbs)


def _merged(rules: Iterable[Object]) -> list[Object]:
    """Merge the rules into one for each group and set of verbs, so that a reviewer can read them."""
    verbs: dict[tuple[str, str], set[str]] = defaultdict(set)
    for item in rules:
        for resource in item["resources"]:
            verbs[item["apiGroups"][0], resource].update(item["verbs"])
    resources: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (group, resource), allowed in sorted(verbs.items()):
        resources[group, " ".join(sorted(allowed))].append(resource)
    return [rule(group, " ".join(names), allowed) for (group, allowed), names in resources.items()]
