"""Which namespaces could hold an operator. Any tenant can copy an operator's names and labels, but not its rights."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

from .._data import Object

Lister = Callable[..., list[Object]]
"""The client's `list`."""

_EVERY_ACCOUNT = ("system:serviceaccounts", "system:authenticated")
_ACCOUNTS_OF = re.compile("system:serviceaccounts?:([^:]+)")


def able_to_operate(namespaces: Collection[str], list_objects: Lister) -> set[str]:
    """Return those of the namespaces that have an account which may change FeatureStores in the whole cluster."""
    if not namespaces:
        return set()
    roles = {it["metadata"]["name"] for it in list_objects("ClusterRole") if _may_change_stores(it)}
    bindings = (it for it in list_objects("ClusterRoleBinding") if it["roleRef"]["name"] in roles)
    subjects = [subject for binding in bindings for subject in binding.get("subjects") or ()]
    if any(subject["kind"] == "Group" and subject["name"] in _EVERY_ACCOUNT for subject in subjects):
        return set(namespaces)
    return set(namespaces).intersection(map(_namespace_of, subjects))


def allows(role: Object, verb: str, group: str, resource: str) -> bool:
    """Say whether a Role or a ClusterRole has a rule for that."""
    wanted = {"verbs": verb, "apiGroups": group, "resources": resource}
    return any(all({it, "*"} & {*rule.get(key, ())} for key, it in wanted.items()) for rule in role.get("rules") or ())


def _may_change_stores(role: Object) -> bool:
    return any(allows(role, verb, "feast.dev", "featurestores") for verb in ("update", "patch"))


def _namespace_of(subject: Object) -> str | None:
    if subject["kind"] == "ServiceAccount":
        return subject.get("namespace")
    match = _ACCOUNTS_OF.match(subject["name"])
    return match[1] if match else None
