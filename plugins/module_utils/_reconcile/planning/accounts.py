"""The accounts that a store's pods could act as."""

from __future__ import annotations

from ..._data import dig
from ..._errors import Problem, SpecError, dotted
from ..._kinds import Ref
from ..._labels import MANAGER, OPERATOR_HOME
from ..._observe.snapshot import Snapshot
from ..._spec.store import Store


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
