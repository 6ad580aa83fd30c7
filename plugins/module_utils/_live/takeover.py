"""All that we know of Feast's Go operator: how to tell its objects, what it leaves behind, and whether it runs.

Any tenant can copy an operator's names and labels, but not its rights. So rights tell which namespaces could hold one.

Taking stores over from it needs this file, and the places that import it, and nothing else.
"""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from .._data import Object, compact_json, dig
from .._errors import InputError
from .._kinds import Ref, by_name
from .._labels import MANAGED_BY, MANAGER, NAME, SERVICE_TYPE, query
from .._render.containers import CONFIG_VARIABLE
from .._spec.store import Identity
from .managed_fields import entries, owns_label
from .metadata import controller

EARLY_SELECTOR = f"{NAME},!{MANAGED_BY}"
"""Finds the objects of its early versions, which set no managed-by label."""

Lister = Callable[..., list[Object]]
"""The client's `list`."""

_FIELD_MANAGER = "manager"
_HOME, _DEPLOYMENT, _LEASE = "feast-operator-system", "feast-operator-controller-manager", "66483dbd.feast.dev"
_EVERY_ACCOUNT = ("system:serviceaccounts", "system:authenticated")
_ACCOUNTS_OF = re.compile("system:serviceaccounts?:([^:]+)")


def is_its_entry(entry: Object, live: Object) -> bool:
    """Say whether an entry of `managedFields` is the Go operator's.

    It writes through Update, under the name of its binary. Many controllers have that name, as it is kubebuilder's
    default, so the entry must also own one of Feast's labels, or the reference to the custom resource.
    """
    if (entry.get("manager"), entry["operation"]) != (_FIELD_MANAGER, "Update"):
        return False
    fields, owner = entry.get("fieldsV1", {}), controller(live) or {}
    reference = dig(fields, "f:metadata", "f:ownerReferences", f"k:{compact_json({'uid': owner.get('uid')})}")
    return (
        any(owns_label(fields, key) for key in (NAME, SERVICE_TYPE))
        or (owns_label(fields, MANAGED_BY) and dig(live, "metadata", "labels", MANAGED_BY) == MANAGER)
        or (reference is not None and owner["kind"] == "FeatureStore")
    )


def wrote(live: Object) -> bool:
    """Say whether the Go operator wrote the object, and still holds its fields."""
    return any(is_its_entry(entry, live) for entry in entries(live))


def cluster_bindings(identity: Identity) -> list[Ref]:
    """Return the names that it gives a store's cluster bindings. Stores of one name in two namespaces share them."""
    return [Ref("ClusterRoleBinding", "", identity.child(it)) for it in ("cluster-binding", "oidc-token-review")]


def is_binding_of(live: Object, identity: Identity) -> bool:
    """Say whether a cluster binding is the one that it made for this store, and not for a namesake."""
    subjects = [(it.get("kind"), it.get("namespace"), it.get("name")) for it in live.get("subjects") or ()]
    is_for_store = subjects == [("ServiceAccount", identity.namespace, identity.child())]
    return is_for_store and Ref.of(live) in cluster_bindings(identity) and wrote(live)


def roles_selector(identity: Identity) -> str:
    """Return the selector of the Roles that it made for `authz.kubernetes.roles`, whose names the user chose."""
    return query({NAME: identity.name, SERVICE_TYPE: "authorization"})


def is_listed_role(live: Object) -> bool:
    return (live["kind"], dig(live, "metadata", "labels", SERVICE_TYPE)) == ("Role", "authorization")


def other_owners(claim: Object, identity: Identity) -> list[Object]:
    """Return a claim's owners but for the custom resource, whose deletion would take the data along."""
    owners = claim["metadata"].get("ownerReferences", ())
    return [owner for owner in owners if (owner["kind"], owner["name"]) != ("FeatureStore", identity.name)]


def literal_configs(workload: Object) -> list[Object]:
    """Return the variables in which it put the configuration, passwords and all."""
    pod = dig(workload, "spec", "template", "spec") or {}
    return [
        variable
        for container in (*pod.get("initContainers", ()), *pod.get("containers", ()))
        for variable in container.get("env", ())
        if variable["name"] in (CONFIG_VARIABLE, CONFIG_VARIABLE.removeprefix("TMP_")) and "value" in variable
    ]


@dataclass(frozen=True)
class Sign:
    """An object which suggests that the Go operator is running. The two of us would undo each other's writes."""

    namespace: str
    evidence: str
    remedy: str

    def refusal(self) -> InputError:
        return InputError(
            f"Feast's Go operator is running ({self.evidence}). To migrate, stop it first: {self.remedy}. "
            "Do not delete its install manifest: that deletes the CRD, every store and every claim. "
            "See docs/migrating.md"
        )


def find_signs(list_objects: Lister) -> list[Sign]:
    """Return the signs in every namespace. Its Deployment shows it before it starts, and its Lease under any name."""
    signs = []
    # A store can be named so that its own Deployment is called the same.
    for item in list_objects("Deployment", labels=f"!{NAME}", fields=by_name(_DEPLOYMENT)):
        if item["spec"].get("replicas") or dig(item, "status", "replicas"):
            ref = Ref.of(item)
            remedy = f"kubectl --namespace {ref.namespace} scale deployment {ref.name} --replicas=0"
            signs.append(Sign(ref.namespace, str(ref), remedy))
    for item in list_objects("Lease", fields=by_name(_LEASE)):
        if _is_held(item.get("spec", {})):
            remedy = "scale its Deployment to 0, and let that Lease run out"
            signs.append(Sign(item["metadata"]["namespace"], f"it holds {Ref.of(item)}", remedy))
    return signs


def trusted(signs: list[Sign], list_objects: Lister, homes: Collection[str]) -> list[Sign]:
    """Return signs that no mere tenant can have made. `homes` are namespaces of ours, which only admins write in."""
    if at_home := [sign for sign in signs if sign.namespace in (_HOME, *homes)]:
        return at_home
    able = able_to_operate({sign.namespace for sign in signs}, list_objects)
    return [sign for sign in signs if sign.namespace in able]


def refuse_to_start(list_objects: Lister, watched: Collection[str], homes: Collection[str] = ()) -> None:
    """Fail if our operator must not run. `watched` are its namespaces, or empty for all.

    A sign that a tenant could have made counts only if the operator serves no other tenant.
    """
    signs = find_signs(list_objects)
    if found := [sign for sign in signs if set(watched) == {sign.namespace}] or trusted(signs, list_objects, homes):
        raise found[0].refusal()


def _is_held(lease: Object) -> bool:
    if not lease.get("holderIdentity") or not lease.get("renewTime"):
        return False
    try:
        age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(lease["renewTime"])
    except ValueError:  # The server takes the year 0, which no clock gives.
        return False
    return bool(age.total_seconds() < lease.get("leaseDurationSeconds", 15))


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
