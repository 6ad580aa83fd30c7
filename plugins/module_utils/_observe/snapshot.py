"""What the cluster holds, read once for all the stores of a run: a list for each kind and namespace, and by name."""

from __future__ import annotations

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, TypeVar

from .._cluster.client import Client, concurrently
from .._cluster.errors import ApiError, ClusterError
from .._data import Object
from .._kinds import KINDS, Ref
from .._labels import MANAGED, NAME, NAMESPACE, query, store_named_by
from .._reconcile.plan import STAGE_OF_KIND
from .._spec.store import Identity

EXTENSION_KINDS = ("HTTPRoute", "Ingress", "NetworkPolicy")
"""Few stores have these, so they are listed only for one that needs the kind, or has ever had it."""

OPTIONAL_KINDS = ("ClusterRoleBinding", "Route", "ServiceMonitor", *EXTENSION_KINDS)
"""A namespace admin may not list these. That means "none" unless the store needs the kind, or has ever had it."""

CHILD_KINDS = tuple(kind for kind in STAGE_OF_KIND if kind != "ClusterRole")
_MOST_VALUES = 40

Value = TypeVar("Value")


def among(label: str, values: Collection[str]) -> str:
    """A selector for the values. A long list would overflow the URL, so then any value matches."""
    return f"{label} in ({','.join(sorted(values))})" if len(values) <= _MOST_VALUES else label


def children_selector(names: Iterable[str]) -> str:
    values = {value for name in names for value in (name, f"{name}-lineage")}
    return f"{query(MANAGED)},{among(NAME, values)}"


class Survey:
    """Each read happens once, whichever thread asks first. A failed one fails again for everyone who needs it."""

    def __init__(self, client: Client, identities: Iterable[Identity]) -> None:
        self.client = client
        self._names: dict[str, set[str]] = defaultdict(set)
        for identity in identities:
            self._names[identity.namespace].add(identity.name)
        self._answers: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def read_ahead(self) -> None:
        """Makes the lists side by side, where stores would otherwise queue up behind the same one."""

        def read(task: tuple[str, str]) -> None:
            with contextlib.suppress(ClusterError):  # It is kept, and raised for the stores that depend on it.
                if self.has_namespace(task[1]):
                    self._listed(*task)

        kinds = [kind for kind in CHILD_KINDS if kind not in EXTENSION_KINDS]
        concurrently(read, [(kind, namespace) for kind in kinds for namespace in self._names])

    def once(self, key: Hashable, read: Callable[[], Value]) -> Value:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._answers:
                try:
                    self._answers[key] = read()
                except ClusterError as error:
                    self._answers[key] = error
        if isinstance(answer := self._answers[key], ClusterError):
            raise answer
        value: Value = answer
        return value

    def get(self, ref: Ref) -> Object | None:
        if ref.namespace and not self.has_namespace(ref.namespace):
            return None
        return self.once(ref, lambda: self.client.get(ref))

    def get_if_allowed(self, ref: Ref) -> Object | None:
        try:
            return self.get(ref) if self.client.serves(ref.kind) else None
        except ApiError as error:
            if error.forbidden:
                return None
            raise

    def namespace(self, name: str) -> Object | None:
        """Empty if we may not read it: then it is taken to exist."""
        try:
            return self.get(Ref("Namespace", "", name))
        except ApiError as error:
            if error.forbidden:
                return {}
            raise

    def has_namespace(self, name: str) -> bool:
        return self.namespace(name) is not None

    def serves(self, kind: str, namespace: str) -> bool:
        """A group can be there without the kind that we want of it."""
        try:
            return self.client.serves(kind) and (
                not self.has_namespace(namespace) or self._listed(kind, namespace) is not None
            )
        except ApiError as error:
            if error.forbidden:
                return True
            raise

    def labelled(self, identity: Identity, kind: str) -> dict[Ref, Object]:
        """The objects of a kind that carry the store's labels. These are candidates: ownership decides."""
        # A list in a missing namespace is empty anyway, so that is not worth a request of its own.
        if KINDS[kind].namespaced and self._answers.get(Ref("Namespace", "", identity.namespace), {}) is None:
            return {}
        return (self._listed(kind, identity.namespace) or {}).get(identity, {})

    def children(self, identity: Identity, must_see: Collection[str]) -> dict[Ref, Object]:
        found: dict[Ref, Object] = {}
        for kind in CHILD_KINDS:
            if kind in EXTENSION_KINDS and kind not in must_see:
                continue
            try:
                found |= self.labelled(identity, kind)
            except ApiError as error:
                if not (error.forbidden and kind in OPTIONAL_KINDS and kind not in must_see):
                    raise
        return found

    def _listed(self, kind: str, namespace: str) -> dict[Identity, dict[Ref, Object]] | None:
        """None where the server lacks the kind."""
        if KINDS[kind].namespaced:
            return self.once((kind, namespace), lambda: self._list(kind, namespace, self._names[namespace]))
        return self.once(kind, lambda: self._list(kind, "", set().union(*self._names.values())))

    def _list(self, kind: str, namespace: str, names: set[str]) -> dict[Identity, dict[Ref, Object]] | None:
        if not KINDS[kind].built_in and not self.client.serves(kind):
            return None
        selector = children_selector(names) + ("" if namespace else f",{among(NAMESPACE, self._names)}")
        try:
            items = self.client.list(kind, namespace, selector)
        except ApiError as error:
            if error.absent and not KINDS[kind].built_in:
                return None
            raise
        by_store: dict[Identity, dict[Ref, Object]] = defaultdict(dict)
        for item in items:
            labels = item["metadata"]["labels"]
            by_store[Identity(store_named_by(labels) or "", namespace or labels[NAMESPACE])][Ref.of(item)] = item
        return dict(by_store)
