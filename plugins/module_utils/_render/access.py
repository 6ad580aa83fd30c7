"""Who may call a store's servers: two Roles, and their bindings from `extensions.access`.

The servers ask the API server about these, so a change restarts no pod. `runtime/feast_runtime/review.py` has the
names too.
"""

from __future__ import annotations

from .._data import Object, filled
from .._spec.models.extensions import Access, Subject
from .._spec.store import Identity, Store
from .objects import child
from .rbac import RBAC, RBAC_V1, features_rule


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
            body = filled(roleRef=role_ref, subjects=[_subject(it, store.id) for it in entries])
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
    subjects = (_subject(it, owner) for it in entries)
    is_listed = any(it == itself or (it["kind"] == "Group" and it["name"] in groups) for it in subjects)
    return is_listed or account.namespace == owner.namespace


def _role(identity: Identity, verb: str) -> str:
    return identity.child(f"access-{verb}")


def _subject(entry: Subject, owner: Identity) -> Object:
    if entry.kind == "ServiceAccount":
        return {"kind": entry.kind, "name": entry.name, "namespace": entry.namespace or owner.namespace}
    name = entry.name if entry.kind else f"system:serviceaccounts:{entry.namespace}"
    return {"apiGroup": RBAC, "kind": entry.kind or "Group", "name": name}
