"""Service accounts with their rights, and the Roles that say who may call a store's servers.

The servers ask the API server about those Roles, so a change to `extensions.access` restarts no pod.
`runtime/feast_runtime/review.py` has their names too.
"""

from __future__ import annotations

from .._data import Object, filled
from .._labels import MANAGED, NAMESPACE, SERVICE_TYPE, child_labels
from .._spec.models.extensions import Access, Subject
from .._spec.references import Referenced
from .._spec.store import Identity, Store
from .engines import RayCluster
from .objects import add_metadata, child, named, pod_templates

RBAC = "rbac.authorization.k8s.io"
RBAC_V1 = f"{RBAC}/v1"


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
    rule(RBAC, "roles rolebindings", "get list watch"),
    *_ROLE_LOOKUP,
    *_SPARK_ENGINE,
    *_SPARK_DRIVER,
    *_kuberay(),
    rule("", "pods/exec", "create"),
    features_rule("read write"),
)
"""What a store's Roles may hold, beyond rights on its own objects. The operator must hold it to grant it."""


def accounts_and_rights(store: Store, referenced: Referenced, config: Object, *, with_exec: bool) -> list[Object]:
    """Return the store's service accounts, roles and bindings. `with_exec` adds those of a CronJob that needs that.

    Each Role comes before its binding: who may not escalate can bind only a Role that exists.
    """
    account, cron_account = store.id.child(), store.id.child("cronjob")
    objects = [child(store, "v1", "ServiceAccount", account)]
    if store.auth_type == "kubernetes":
        rules = [rule(RBAC, "roles rolebindings", "get list watch"), *_ROLE_LOOKUP]
        objects += _grant(store, account, "authorization", rules, account)
        objects += (child(store, RBAC_V1, "Role", name, "authorization") for name in _listed_roles(store))
    driver, ray = spark_driver(store, referenced), RayCluster.of(config)
    of_ray = _kuberay(ray.name) if ray and ray.namespace == store.id.namespace else []
    if rules := [*(_SPARK_ENGINE if driver else ()), *of_ray]:
        objects += _grant(store, store.id.child("batch-engine"), "batch-engine", rules, account)
    if driver:
        if driver != account and not (with_exec and driver == cron_account):
            objects.append(child(store, "v1", "ServiceAccount", driver, "batch-driver"))
        objects += _grant(store, store.id.child("batch-driver"), "batch-driver", list(_SPARK_DRIVER), driver)
    if with_exec:
        rules = [rule("apps", "deployments", "get", account), rule("", "pods", "list"), rule("", "pods/exec", "create")]
        objects.append(child(store, "v1", "ServiceAccount", cron_account, "cronjob"))
        objects += _grant(store, cron_account, "cronjob", rules, cron_account)
    return [*_cluster_rights(store), *objects]


def _listed_roles(store: Store) -> list[str]:
    """Return the Roles that the spec asks for, but for those of `access.py`, which permissions may name too."""
    return [it for it in store.listed_roles if it not in map(store.id.child, ("access-read", "access-write"))]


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


def binding(role_kind: str, role: str, subject: Object) -> Object:
    return {"roleRef": {"apiGroup": RBAC, "kind": role_kind, "name": role}, "subjects": [subject]}


def _grant(store: Store, name: str, service_type: str, rules: list[Object], account: str) -> list[Object]:
    return [
        child(store, RBAC_V1, "Role", name, service_type, rules=rules),
        child(store, RBAC_V1, "RoleBinding", name, service_type, **binding("Role", name, _subject(store, account))),
    ]


def _cluster_rights(store: Store) -> list[Object]:
    if store.auth_type not in CLUSTER_ROLES:
        return []
    role, rules = CLUSTER_ROLES[store.auth_type]
    labels = {**child_labels(store.id.name, "authorization"), NAMESPACE: store.id.namespace}
    return [
        {
            "apiVersion": RBAC_V1,
            "kind": "ClusterRole",
            "metadata": {"name": role, "labels": {**MANAGED, SERVICE_TYPE: "authorization"}},
            "rules": rules,
        },
        {
            "apiVersion": RBAC_V1,
            "kind": "ClusterRoleBinding",
            "metadata": {"name": cluster_binding_name(store.id, store.auth_type), "labels": labels},
            **binding("ClusterRole", role, _subject(store, store.id.child())),
        },
    ]


def _subject(store: Store, account: str) -> Object:
    return {"kind": "ServiceAccount", "name": account, "namespace": store.id.namespace}


def service_account(objects: list[Object], store: Store) -> None:
    """Annotate the store's service account, or use the existing one that the spec names.

    An existing account takes the place of ours in pods and in bindings, and is itself not written.
    """
    settings, ours = store.extensions.service_account, store.id.child()
    if not settings:
        return
    if account := named(objects, "ServiceAccount", ours):
        add_metadata(account, "annotations", settings.annotations)
    if not settings.name:
        return
    objects[:] = [item for item in objects if item is not account]
    for template in pod_templates(objects):
        if template["spec"].get("serviceAccountName") == ours:
            template["spec"]["serviceAccountName"] = settings.name
    for subject in (subject for item in objects for subject in item.get("subjects", ())):
        if subject == _subject(store, ours):
            subject["name"] = settings.name


def access_objects(store: Store) -> list[Object]:
    """Return the Roles, which a binding written by hand can name too, and then the bindings."""
    if store.auth_type != "kubernetes":
        return []
    roles = {"read": "read", "write": "read write"}
    objects = [
        child(store, RBAC_V1, "Role", _role(store.id, it), "authorization", rules=[features_rule(verbs, store.id.name)])
        for it, verbs in roles.items()
    ]
    if not (access := store.extensions.access):
        return objects
    # The readers' binding is there even if it is empty, as it tells the servers that the store has `access`.
    for name, role, entries in zip(binding_names(store.id), roles, (access.readers, access.writers), strict=True):
        if entries or role == "read":
            role_ref = {"apiGroup": RBAC, "kind": "Role", "name": _role(store.id, role)}
            body = filled(roleRef=role_ref, subjects=[_caller(it, store.id) for it in entries])
            objects.append(child(store, RBAC_V1, "RoleBinding", name, "authorization", **body))
    return objects


def binding_names(identity: Identity) -> tuple[str, str]:
    """Return names that differ from the Roles', which people choose for bindings of their own."""
    return identity.child("access-readers"), identity.child("access-writers")


def has_access(access: Access | None, owner: Identity, account: Identity, *, writes: bool) -> bool:
    """Say whether the spec of the store `owner` is sure to let that service account in."""
    groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{account.namespace}")
    itself = {"kind": "ServiceAccount", "name": account.name, "namespace": account.namespace}
    entries = [*access.writers, *(() if writes else access.readers)] if access else []
    subjects = (_caller(it, owner) for it in entries)
    is_listed = any(it == itself or (it["kind"] == "Group" and it["name"] in groups) for it in subjects)
    return is_listed or account.namespace == owner.namespace


def _role(identity: Identity, verb: str) -> str:
    return identity.child(f"access-{verb}")


def _caller(entry: Subject, owner: Identity) -> Object:
    if entry.kind == "ServiceAccount":
        return {"kind": entry.kind, "name": entry.name, "namespace": entry.namespace or owner.namespace}
    name = entry.name if entry.kind else f"system:serviceaccounts:{entry.namespace}"
    return {"apiGroup": RBAC, "kind": entry.kind or "Group", "name": name}
