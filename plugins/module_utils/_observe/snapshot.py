"""What the cluster holds, read once for all the stores of a run: a list for each kind and namespace, and by name.

A run holds only so much of one namespace at once, so that no tenant can use up the memory that others need.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, TypeVar

from .._cluster.client import Client, Count, concurrently
from .._cluster.errors import ApiError, ClusterError, if_allowed
from .._data import Object, digest, without
from .._errors import FeastOpsError
from .._kinds import CHILD_KINDS, CHILDREN, KINDS, Ref
from .._labels import MANAGED, NAME, NAMESPACE, query, store_named_by
from .._live.metadata import with_metadata
from .._live.owners import Owner
from .._spec.checks import name_problems
from .._spec.store import Identity

_MEBIBYTES, _MEBIBYTES_A_STORE = 32, 1
"""A store's objects take about a tenth of a mebibyte."""


class Allowance:
    """Counts what has been read in a namespace that has so many stores in the run."""

    def __init__(self, namespace: str, stores: int) -> None:
        self._namespace, self._mebibytes = namespace, _MEBIBYTES + stores * _MEBIBYTES_A_STORE
        self._used, self._lock = 0, threading.Lock()

    def count(self, size: int) -> None:
        with self._lock:
            self._used += size
        self.check()

    def check(self) -> None:
        if self._used > self._mebibytes * 2**20:
            raise ClusterError(
                f"the objects in namespace {self._namespace} that its stores name, or that carry their labels, "
                f"are larger than the limit of {self._mebibytes} MiB; name fewer, or delete those that are not needed"
            )


STAND_IN_NAMESPACE = "default"
"""Where a dry run goes while its own namespace is yet to be created."""

COMMON_KINDS = tuple(kind for kind in CHILD_KINDS if not CHILDREN[kind].rare)
_MOST_SELECTOR_CHARACTERS = 5000
"""Enough for the names in any of the operator's runs."""

Value = TypeVar("Value")
Read = Callable[[], object]


def read_ahead(reads: Iterable[Read]) -> None:
    """Make a snapshot's reads side by side. A failure is raised later, for whoever needs that answer."""

    def attempt(read: Read) -> None:
        with contextlib.suppress(Exception):
            read()

    concurrently(attempt, reads)


class Snapshot:
    """Reads the cluster's objects for one run, and remembers them.

    Each read happens once, whichever thread asks first. A failed one fails again for everyone who needs it.
    """

    def __init__(self, client: Client, identities: Iterable[Identity] = (), *, previews: bool = False) -> None:
        self.client, self._previews = client, previews
        self.unseen: dict[Identity, set[str]] = defaultdict(set)
        """The kinds that bear on each store, and that a preview may not read."""
        self._names: dict[str, set[str]] = defaultdict(set)
        # A name that is no label's value would make the server refuse the lists that serve the other stores too.
        for identity in (it for it in identities if not any(name_problems(it))):
            self._names[identity.namespace].add(identity.name)
        self._answers: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}
        self._allowances: dict[str, Allowance] = {}
        self._texts: dict[str, str] = {}

    def read_ahead(self, kinds: Collection[str], refs: Iterable[Ref] = (), more: Iterable[Read] = ()) -> None:
        """List those kinds and read those objects in two rounds: first the namespaces, and then what is in them."""
        refs = dict.fromkeys(refs)
        namespaces = dict.fromkeys([*self._names, *(ref.namespace for ref in refs if ref.namespace)])
        read_ahead(
            [
                *(functools.partial(self.namespace, name) for name in namespaces),
                *(functools.partial(self._listed, kind, "") for kind in kinds if self._names and not _is_local(kind)),
                *(functools.partial(self.get, ref) for ref in refs if not ref.namespace),
                *more,
            ]
        )
        read_ahead(
            [
                *(functools.partial(self._listed, kind, it) for kind in filter(_is_local, kinds) for it in self._names),
                *(functools.partial(self.get, ref) for ref in refs if ref.namespace),
            ]
        )

    def get(self, ref: Ref) -> Object | None:
        if self._is_missing(ref.namespace):
            return None
        return self._once(ref, lambda: self.client.get(ref, count=self._counter(ref.namespace)))

    def get_if_allowed(self, ref: Ref) -> Object | None:
        """Read an object of a kind that the cluster may lack, or that we may not read. Either means "none"."""
        return if_allowed(lambda: self.get(ref), None) if self.client.serves(ref.kind) else None

    def list(
        self, kind: str, namespace: str = "", labels: str = "", keep: Callable[[Object], Object] | None = None
    ) -> builtins.list[Object]:
        if self._is_missing(namespace):
            return []
        return self._once(
            (kind, namespace, labels, keep),
            lambda: self.client.list(kind, namespace, labels, keep=keep, count=self._counter(namespace)),
        )

    def namespace(self, name: str) -> Object | None:
        """Read a namespace. One that we may not read is taken to exist, and comes back empty."""
        return if_allowed(lambda: self.get(Ref("Namespace", "", name)), dict[str, Any]())

    def passes_over(self, error: FeastOpsError, identity: Identity, kind: str) -> bool:
        """Say whether a store can be planned in spite of the error, as only a preview lacks a right. Note that."""
        if passes := self._previews and isinstance(error, ApiError) and error.lacks_right:
            self.unseen[identity].add(kind)
        return passes

    def has_namespace(self, name: str) -> bool:
        return self.namespace(name) is not None

    def serves(self, kind: str, namespace: str) -> bool:
        """Say whether the cluster has a kind. Its group can be there without it, which only a list shows."""
        return self.client.serves(kind) and if_allowed(lambda: self._listed(kind, namespace) is not None, True)

    def try_claim(self, claim: Object) -> Object:
        """Return a claim as admission would make it, in a dry run that serves all like stores of its namespace."""
        namespace = claim["metadata"]["namespace"]
        trial = with_metadata(claim, name=f"feast-trial-{secrets.token_hex(4)}")
        # A policy may look at the user's labels and annotations.
        marks = without(claim["metadata"]["labels"], NAME), claim["metadata"].get("annotations")
        place = "" if self.has_namespace(namespace) else STAND_IN_NAMESPACE
        return self._once(
            ("claim", place or namespace, digest(marks)),
            lambda: self.client.create(trial, dry_run=True, namespace=place),
        )

    def labelled(self, identity: Identity, kind: str) -> dict[Ref, Object]:
        """Return the objects of a kind that carry the store's labels. These are candidates: ownership decides."""
        return (self._listed(kind, identity.namespace) or {}).get(identity, {})

    def children(self, owner: Owner, needed: Collection[str] = (), *, lenient: bool = False) -> dict[Ref, Object]:
        """Return the candidates of every kind. `needed` are the optional kinds that the spec now asks for.

        A reader that changes nothing may be `lenient`: a common kind that it may not list then never fails it.
        """
        had = {kind for kind in owner.kinds_had if not lenient or kind not in COMMON_KINDS}
        must_see, may_have = {*had, *needed}, owner.kinds_to_list
        found: dict[Ref, Object] = {}
        for kind in CHILD_KINDS:
            read = functools.partial(self.labelled, owner.id, kind)
            if kind in must_see or not CHILDREN[kind].optional:
                try:
                    found |= read()
                except ApiError as error:
                    if not (CHILDREN[kind].optional and self.passes_over(error, owner.id, kind)):
                        raise
            elif kind in may_have or not CHILDREN[kind].rare:
                found |= if_allowed(read, dict[Ref, Object]())
        return found

    def _once(self, key: Hashable, read: Callable[[], Value]) -> Value:
        if key not in self._answers:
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

    def _counter(self, namespace: str) -> Count | None:
        """Return what counts a read in the namespace. Fail at once if too much has been read there already."""
        if not namespace:
            return None
        allowance = self._allowances.setdefault(namespace, Allowance(namespace, len(self._names.get(namespace, ()))))
        allowance.check()
        return allowance.count

    def _is_missing(self, namespace: str) -> bool:
        """Say whether a namespace has been found missing. Finding out is not worth a request of its own."""
        return self._answers.get(Ref("Namespace", "", namespace), {}) is None

    def _listed(self, kind: str, namespace: str) -> dict[Identity, dict[Ref, Object]] | None:
        """Return the labelled objects by store, or None where the server lacks the kind."""
        if not _is_local(kind):
            return self._once(kind, lambda: self._list(kind, "", set().union(*self._names.values())))
        if self._is_missing(namespace):
            return {}
        return self._once((kind, namespace), lambda: self._list(kind, namespace, self._names.get(namespace, set())))

    def _list(self, kind: str, namespace: str, names: set[str]) -> dict[Identity, dict[Ref, Object]] | None:
        if not KINDS[kind].built_in and not self.client.serves(kind):
            return None
        values = {value for name in names for value in (name, f"{name}-lineage")}
        wanted = {NAME: values} if namespace else {NAME: values, NAMESPACE: set(self._names)}
        selector = [query(MANAGED), *(_among(*it, _MOST_SELECTOR_CHARACTERS // len(wanted)) for it in wanted.items())]
        try:
            items = self.client.list(kind, namespace, ",".join(selector), count=self._counter(namespace))
        except ApiError as error:
            if error.absent and not KINDS[kind].built_in:
                return None
            raise
        by_store: dict[Identity, dict[Ref, Object]] = defaultdict(dict)
        for item in items:
            self._share_texts(item)
            labels = item["metadata"]["labels"]
            by_store[Identity(store_named_by(labels) or "", namespace or labels[NAMESPACE])][Ref.of(item)] = item
        return dict(by_store)

    def _share_texts(self, item: Object) -> None:
        """Keep one copy of each file, as every store of a fleet has a ConfigMap with the same code."""
        for files in (item.get("data", {}), item.get("binaryData", {})) if item["kind"] == "ConfigMap" else ():
            files |= {name: self._texts.setdefault(text, text) for name, text in files.items()}


def _is_local(kind: str) -> bool:
    return KINDS[kind].namespaced


def _among(label: str, values: Collection[str], most_characters: int) -> str:
    """Return a selector for the values. A long list would overflow the URL, so then any value matches."""
    listed = ",".join(sorted(values))
    return f"{label} in ({listed})" if len(listed) <= most_characters else label
