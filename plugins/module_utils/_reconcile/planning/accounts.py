"""The accounts that a store's pods could act as, and the rights that someone made for them in advance."""

from __future__ import annotations

import itertools

from ..._data import Object, dig
from ..._errors import Problem, SpecError, dotted
from ..._kinds import Ref
from ..._labels import MANAGER, OPERATOR_HOME, is_reserved, store_named_by
from ..._live.access import allows
from ..._live.managed_fields import applied_by
from ..._live.metadata import controller, is_being_deleted
from ..._observe.snapshot import Snapshot
from ..._spec.store import Identity, Store


def refuse_beside_operator(store: Store, snapshot: Snapshot) -> None:
    """Fail a store in the operator's namespace, where its CronJob could exec into the operator's pod."""
    if snapshot.list("ServiceAccount", store.id.namespace, OPERATOR_HOME):
        text = "is the operator's own, where a store could borrow its rights; move the store, or the operator"
        raise SpecError([Problem(dotted("metadata.namespace"), text)])


def check_account(store: Store, snapshot: Snapshot) -> None:
    """Fail unless the account that `extensions.serviceAccount.name` asks for exists, and may be used."""
    settings, path = store.extensions.service_account, dotted("spec.extensions.serviceAccount.name")
    if not settings or not settings.name:
        return
    ref = Ref("ServiceAccount", store.id.namespace, settings.name)
    account = snapshot.get(ref)
    if account is None and ref.name != "default":  # Kubernetes is about to create that one.
        raise SpecError([Problem(path, f"there is no {ref}; create it, or remove this to get one of the store's own")])
    if dig(account, "metadata", "labels", "app.kubernetes.io/name") == MANAGER:
        raise SpecError([Problem(path, f"{ref} is the operator's own; name another")])


def is_made_in_advance(live: Object, identity: Identity) -> bool:
    """Say whether someone else's object of a child's name may be used as it is.

    Another store's may not, as it goes with that store, and neither may the operator's, whose rights are far wider.
    """
    labels = live["metadata"].get("labels", {})
    is_a_stores = applied_by(live) or (controller(live) or {}).get("kind") == "FeatureStore"
    is_taken = is_a_stores or store_named_by(labels) not in (None, identity.name)
    is_operators = labels.get("app.kubernetes.io/name") == MANAGER
    is_usable = live["kind"] in ("ServiceAccount", "Role", "RoleBinding") and not is_being_deleted(live)
    return is_usable and not is_taken and not is_operators


def shortfall(desired: Object, live: Object) -> str | None:
    """Return a warning if such an object lacks something that the store's own would have."""
    theirs = live["metadata"].get("annotations", {})
    annotations = desired["metadata"].get("annotations", {}).items()
    lacks = [f"the annotation {key}" for key, value in annotations if not is_reserved(key) and theirs.get(key) != value]
    bound = {(it["kind"], it["name"]) for it in live.get("subjects") or ()}
    lacks += [
        f"the subject {it['name']}" for it in desired.get("subjects", ()) if (it["kind"], it["name"]) not in bound
    ]
    if desired.get("roleRef") != live.get("roleRef"):
        lacks.append(f"the Role {desired['roleRef']['name']}")
    rights = (
        (verb, rule["apiGroups"][0], resource)
        for rule in desired.get("rules", ())
        for resource, verb in itertools.product(rule["resources"], rule["verbs"])
    )
    missing = {resource for verb, group, resource in rights if not allows(live, verb, group, resource)}
    lacks += [f"rights on {', '.join(sorted(missing))}"] if missing else []
    if not lacks:
        return None
    return (
        f"{Ref.of(live)} is not this store's, and is used as it is, but lacks {' and '.join(lacks)}; "
        "add what the store needs, or delete it to get one of the store's own"
    )
