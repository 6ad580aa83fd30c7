"""Service accounts with their rights, and the Roles that say who may call a store's servers.

The servers ask the API server about those Roles, so a change to `extensions.access` restarts no pod.
`runtime/feast_runtime/review.py` has their names too.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._data import Object, dig, filled
from .._labels import MANAGED, NAMESPACE, SERVICE_TYPE, child_labels
from .._spec.models.extensions import Access, ServiceAccount, Subject
from .._spec.references import Referenced
from .._spec.store import Identity, Store
from .objects import account_name, add_metadata, child, manifest

RBAC = "rbac.authorization.k8s.io"


def rule(group: str, resources: str, verbs: str, *names: str) -> Object:
    return filled(apiGroups=[group], resources=resources.split(), verbs=verbs.split(), resourceNames=list(names))


def features_rule(verbs: str, *stores: str) -> Object:
    """Return the right to call the servers of those stores. No API has this resource, so it allows nothing else."""
    return rule("feast.dev", "featurestores/features", verbs, *stores)


_TOKEN_REVIEW = rule("authentication.k8s.io", "tokenreviews", "create")
# What Feast reads to learn a caller's roles.
_ROLE_LOOKUP = (
    _TOKEN_REVIEW,
    rule("", "namespaces", "get list watch"),
    rule(RBAC, "clusterroles", "get list"),
    rule(RBAC, "clusterrolebindings", "get list"),
)
_OWN_ROLE_LOOKUP = (rule(RBAC, "roles rolebindings", "get list watch"), *_ROLE_LOOKUP)
CLUSTER_ROLES = {
    "kubernetes": ("feast-token-review-cluster-role", [rule(RBAC, "rolebindings", "list"), *_ROLE_LOOKUP]),
    "oidc": ("feast-oidc-token-review", [_TOKEN_REVIEW]),
}
_SPARK_ENGINE = (
    rule("", "configmaps", "create delete"),
    rule("sparkoperator.k8s.io", "sparkapplications", "create get delete"),
    rule("", "pods", "list"),
    rule("", "pods/log", "get"),
)
_SPARK_DRIVER = tuple(
    rule("", resources, "create get list watch delete deletecollection")
    for resources in ("pods", "services configmaps persistentvolumeclaims")
)


def _kuberay(name: str = "") -> list[Object]:
    """Return what the CodeFlare SDK reads: the Ray cluster, and the Secret of its CA, which it finds by a label."""
    return [rule("ray.io", "rayclusters", "get", *filter(None, [name])), rule("", "secrets", "get list")]


GRANTED_IN_NAMESPACE = (
    *_OWN_ROLE_LOOKUP,
    *_SPARK_ENGINE,
    *_SPARK_DRIVER,
    *_kuberay(),
    rule("", "pods/exec", "create"),
    features_rule("read write"),
)
"""What a store's Roles may hold, beyond rights on its own objects. The operator must hold it to grant it."""


class RayCluster(NamedTuple):
    namespace: str
    name: str
    """Empty if only the pod's environment tells."""


def ray_cluster(config: Object) -> RayCluster | None:
    """Return the cluster that Feast looks up through KubeRay's API, if it does."""
    engine = config.get("batch_engine")
    name, namespace = (str(dig(engine, "kuberay_conf", key) or "") for key in ("cluster_name", "namespace"))
    if dig(engine, "type") != "ray.engine" or not (name or dig(engine, "use_kuberay")):
        return None
    return RayCluster(namespace or "default", "" if "$" in name else name)


def accounts_and_rights(store: Store, referenced: Referenced, config: Object, *, with_exec: bool) -> Iterator[Object]:
    """Yield the store's service accounts, roles and bindings. `with_exec` adds those of a CronJob that needs that.

    Each Role comes before its binding: who may not escalate can bind only a Role that exists.
    """
    account, cron_account = store.id.child(), store.id.child("cronjob")
    yield from _cluster_rights(store)
    settings = store.extensions.service_account or ServiceAccount.of()
    if not settings.name:
        yield add_metadata(child(store, "ServiceAccount", account), annotations=settings.annotations)
    if store.auth_type == "kubernetes":
        yield from _grant(store, account, "authorization", _OWN_ROLE_LOOKUP, account)
        yield from (child(store, "Role", name, "authorization") for name in _listed_roles(store))
    driver, ray = spark_driver(store, referenced), ray_cluster(config)
    of_ray = _kuberay(ray.name) if ray and ray.namespace == store.id.namespace else []
    if rules := [*(_SPARK_ENGINE if driver else ()), *of_ray]:
        yield from _grant(store, store.id.child("batch-engine"), "batch-engine", rules, account)
    if driver:
        if driver != account and not (with_exec and driver == cron_account):
            yield child(store, "ServiceAccount", driver, "batch-driver")
        yield from _grant(store, store.id.child("batch-driver"), "batch-driver", _SPARK_DRIVER, driver)
    if with_exec:
        rules = [rule("apps", "deployments", "get", account), rule("", "pods", "list"), rule("", "pods/exec", "create")]
        yield child(store, "ServiceAccount", cron_account, "cronjob")
        yield from _grant(store, cron_account, "cronjob", rules, cron_account)


def _listed_roles(store: Store) -> list[str]:
    """Return the Roles that the spec asks for, but for those of `access_objects`, which permissions may name too."""
    return [it for it in store.listed_roles if it not in _access_roles(store)]


def spark_driver(store: Store, referenced: Referenced) -> str | None:
    """Return the account of Spark's driver pods, if Spark is the engine."""
    engine = referenced.batch_engine or {}
    if engine.get("type") != "spark_application":
        return None
    account = engine.get("service_account")
    return account if isinstance(account, str) and account else store.id.child("batch-driver")


def borrowable(store: Store, referenced: Referenced) -> set[tuple[str, str]]:
    """Return the kinds and names that the user chose, and that may well be someone else's already."""
    names = {("Role", name) for name in _listed_roles(store)}
    driver = spark_driver(store, referenced)
    return names | {("ServiceAccount", driver)} if driver and driver != store.id.child() else names


def cluster_binding_name(identity: Identity, mode: str) -> str:
    return f"feast:{identity.namespace}:{identity.name}:{mode}"


def binding(role_kind: str, role: str, *subjects: Object) -> Object:
    return filled(roleRef={"apiGroup": RBAC, "kind": role_kind, "name": role}, subjects=list(subjects))


def as_subject(name: str, namespace: str) -> Object:
    return {"kind": "ServiceAccount", "name": name, "namespace": namespace}


def _binding(store: Store, role_kind: str, role: str, *subjects: Object) -> Object:
    """Bind a role. An existing account that the spec names takes the place of the store's own."""
    ours, in_use = (as_subject(name, store.id.namespace) for name in (store.id.child(), account_name(store)))
    return binding(role_kind, role, *(in_use if it == ours else it for it in subjects))


def _grant(store: Store, name: str, service_type: str, rules: Iterable[Object], account: str) -> Iterator[Object]:
    subject = as_subject(account, store.id.namespace)
    yield child(store, "Role", name, service_type, rules=list(rules))
    yield child(store, "RoleBinding", name, service_type, **_binding(store, "Role", name, subject))


def _cluster_rights(store: Store) -> Iterator[Object]:
    if store.auth_type not in CLUSTER_ROLES:
        return
    role, rules = CLUSTER_ROLES[store.auth_type]
    yield manifest("ClusterRole", {"name": role, "labels": {**MANAGED, SERVICE_TYPE: "authorization"}}, rules=rules)
    labels = {**child_labels(store.id.name, "authorization"), NAMESPACE: store.id.namespace}
    metadata = {"name": cluster_binding_name(store.id, store.auth_type), "labels": labels}
    subject = as_subject(account_name(store), store.id.namespace)
    yield manifest("ClusterRoleBinding", metadata, **binding("ClusterRole", role, subject))


def access_objects(store: Store) -> Iterator[Object]:
    """Yield the Roles, which a binding written by hand can name too, and then the bindings."""
    if store.auth_type != "kubernetes":
        return
    roles = read, _write = _access_roles(store)
    for role, verbs in zip(roles, ("read", "read write"), strict=True):
        yield child(store, "Role", role, "authorization", rules=[features_rule(verbs, store.id.name)])
    if not (access := store.extensions.access):
        return
    for name, role, entries in zip(binding_names(store.id), roles, (access.readers, access.writers), strict=True):
        # The readers' binding is there even if it is empty, as it tells the servers that the store has `access`.
        if entries or role == read:
            callers = (_caller(it, store.id) for it in entries)
            yield child(store, "RoleBinding", name, "authorization", **_binding(store, "Role", role, *callers))


def _access_roles(store: Store) -> tuple[str, str]:
    return store.id.child("access-read"), store.id.child("access-write")


def binding_names(identity: Identity) -> tuple[str, str]:
    """Return names that differ from the Roles', which people choose for bindings of their own."""
    return identity.child("access-readers"), identity.child("access-writers")


def has_access(access: Access | None, owner: Identity, account: Identity, *, writes: bool) -> bool:
    """Say whether the spec of the store `owner` is sure to let that service account in."""
    groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{account.namespace}")
    itself = as_subject(account.name, account.namespace)
    entries = [*access.writers, *(() if writes else access.readers)] if access else []
    subjects = (_caller(it, owner) for it in entries)
    is_listed = any(it == itself or (it["kind"] == "Group" and it["name"] in groups) for it in subjects)
    return is_listed or account.namespace == owner.namespace


def _caller(entry: Subject, owner: Identity) -> Object:
    if entry.kind == "ServiceAccount":
        return as_subject(entry.name, entry.namespace or owner.namespace)
    name = entry.name if entry.kind else f"system:serviceaccounts:{entry.namespace}"
    return {"apiGroup": RBAC, "kind": entry.kind or "Group", "name": name}
