"""The API's verbs on plain manifests."""

from __future__ import annotations

import functools
import math
import random
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, Self, TypeVar

from .._data import Object, compact_json, filled
from .._input.limits import read_folded
from .._kinds import KINDS, Ref
from .._labels import MANAGER
from .connection import POOL_SIZE, Connection
from .errors import ApiError, ClusterError
from .transport import LongAnswerError, Transport

PAGE_SIZE = 500
WRITES_AT_ONCE = 8
"""Fewer than reads, as each write costs the server and its admission webhooks far more."""

_FLEET = 2 * POOL_SIZE
_LIST_RESTARTS = 3
_MOST_PAGE_BYTES = 8 * 2**20
_JSON = {"Content-Type": "application/json"}
_METADATA = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}
_METADATA_LIST = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}

Item = TypeVar("Item")
Result = TypeVar("Result")

Count = Callable[[int], None]
"""Is told the size of each thing that a read is about to return, and may end the read by raising an error."""

_share = threading.local()


def concurrently(work: Callable[[Item], Result], items: Iterable[Item], most: int = POOL_SIZE) -> list[Result]:
    """Do the work for the items side by side, and return the results in the items' order.

    Calls may be nested. The connections are then divided: one store has them all, and each store of a fleet has one.
    """
    items, connections = list(items), getattr(_share, "connections", POOL_SIZE)
    if len(items) > _FLEET:  # With so much to do, more threads would only compete for the processor.
        connections = min(connections, WRITES_AT_ONCE)
    workers = min(len(items), connections, most)
    if workers < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(
        workers, initializer=setattr, initargs=(_share, "connections", connections // workers)
    ) as pool:
        return list(pool.map(work, items))


class Listing(list[Object]):
    version = ""
    """From which a watch can go on."""


class Client:
    def __init__(self, options: Mapping[str, Any], connection: Connection | None = None) -> None:
        """Connect as the options say, or use a connection that is open already."""
        self.connection = connection or Connection(options)
        self.transport = Transport(self.connection, options.get("request_timeout") or self.connection.timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.connection.close()

    @functools.cached_property
    def groups(self) -> frozenset[str]:
        """Return the API groups that the server has. As a run's first request, this also proves the connection."""
        found = self._json("GET", "", "/apis", "list the API groups")
        return frozenset({"", *(group["name"] for group in found.get("groups", ()))})

    def now(self) -> float:
        """Return the time of the server's last answer by its own clock, on which all who share an object can agree."""
        return parsedate_to_datetime(self.transport.date).timestamp()

    def serves(self, kind: str) -> bool:
        return KINDS[kind].group in self.groups

    def get(self, ref: Ref, *, count: Count | None = None) -> Object | None:
        """Read one object. The answer is None only if the server says that there is none."""
        try:
            return self._json("GET", ref.kind, ref.path, f"read {ref}", count=count)
        except ApiError as error:
            if error.absent:
                return None
            raise

    def list(
        self,
        kind: str,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        *,
        metadata_only: bool = False,
        keep: Callable[[Object], Any] | None = None,
        count: Count | None = None,
        page_size: int | None = None,
    ) -> Listing:
        """List what matches the selectors. With no namespace, the whole cluster is searched.

        The pages get shorter where objects are large. `keep` cuts each object down as its page arrives.
        """
        table = KINDS[kind]
        doing = f"list {table.plural}" + (f" in namespace {namespace}" if namespace else "")
        headers = _METADATA_LIST if metadata_only else None
        items, token, restarts, size = Listing(), "", 0, page_size or PAGE_SIZE
        while True:
            query = filled(labelSelector=labels, fieldSelector=fields, limit=str(size), **{"continue": token})
            path, most = table.path(namespace), _MOST_PAGE_BYTES if size > 1 else math.inf
            try:
                page = self._json("GET", kind, path, doing, query, None, headers, most, None if keep else count)
            except LongAnswerError:
                size = max(size // 5, 1)
                continue
            except ApiError as error:
                if error.code != HTTPStatus.GONE or restarts == _LIST_RESTARTS:
                    raise
                items, token, restarts = Listing(), "", restarts + 1
                continue
            found = [{**item, "apiVersion": table.api_version, "kind": kind} for item in page.get("items") or ()]
            if keep:
                found = list(map(keep, found))
                if count:
                    count(len(compact_json(found)))
            items += found
            if not (token := page["metadata"].get("continue", "")):
                items.version = page["metadata"].get("resourceVersion", "")
                return items

    def apply(
        self, manifest: Object, manager: str = MANAGER, *, dry_run: bool = False, metadata_only: bool = False
    ) -> Object:
        """Write the object by a forced server-side apply, and return it as the server has it."""
        ref, query = Ref.of(manifest), _write_query(manager, dry_run) | {"force": "true"}
        headers = {"Content-Type": "application/apply-patch+yaml", **(_METADATA if metadata_only else {})}
        return self._json("PATCH", ref.kind, ref.path, f"apply {ref}", query, manifest, headers)

    def create(self, manifest: Object, *, dry_run: bool = False, namespace: str = "") -> Object:
        """Create the object. With `namespace`, it goes there in place of its own, which errors still name."""
        ref, query = Ref.of(manifest), _write_query(MANAGER, dry_run)
        sent = {**manifest, "metadata": {**manifest["metadata"], **filled(namespace=namespace)}}
        path = KINDS[ref.kind].path(namespace or ref.namespace)
        return self._json("POST", ref.kind, path, f"create {ref}", query, sent, _JSON)

    def create_once(self, manifest: Object, same: Iterable[str] = ()) -> Object:
        """Create an object whose name we have chosen, so that a request which is sent again makes no second one.

        One that has that name already is returned in its place, unless they differ in a field of `same`.
        """
        try:
            return self.create(manifest)
        except ApiError as error:
            earlier = self.get(Ref.of(manifest)) if error.conflict else None
            if not earlier or any(earlier.get(key) != manifest.get(key) for key in same):
                raise
            return earlier

    def update(self, manifest: Object, *, dry_run: bool = False) -> Object:
        ref = Ref.of(manifest)
        return self._json("PUT", ref.kind, ref.path, f"update {ref}", _write_query(MANAGER, dry_run), manifest, _JSON)

    def patch(self, ref: Ref, patch: Any, subresource: str = "") -> Object:
        """Send a JSON patch if given a list, and a merge patch if given a mapping."""
        style = "json" if isinstance(patch, list) else "merge"
        path, headers = f"{ref.path}/{subresource}".rstrip("/"), {"Content-Type": f"application/{style}-patch+json"}
        # A CRD that is not of this version drops some fields of our status, and need not warn of each.
        query = {"fieldManager": MANAGER, "fieldValidation": "Ignore"}
        return self._json("PATCH", ref.kind, path, f"update {ref}", query, patch, headers)

    def edit(self, ref: Ref, write: Callable[[Object | None], object], attempts: int) -> None:
        """Read an object for a write that is bound to its version. Do both again if another write came between."""
        for attempt in range(1, attempts + 1):
            try:
                write(self.get(ref))
                return
            except ApiError as error:
                if not error.conflict or attempt == attempts:
                    raise
            time.sleep(random.uniform(0, 0.02 * attempt))

    def delete(self, ref: Ref, uid: str, *, dry_run: bool = False) -> bool:
        """Delete the object with that UID, and say whether it was still there. One that has replaced it survives."""
        options = {"preconditions": {"uid": uid}, "propagationPolicy": "Background"}
        query = {"dryRun": "All"} if dry_run else None
        body = {**options, "dryRun": ["All"]} if dry_run else options
        try:
            self._json("DELETE", ref.kind, ref.path, f"delete {ref}", query, body, _JSON)
        except ApiError as error:
            if error.absent or error.conflict:
                return error.absent and error.repeated
            raise
        return True

    def log(self, pod: Ref, container: str, lines: int) -> str:
        query = {"container": container, "tailLines": str(lines)}
        return self.transport.send("GET", f"{pod.path}/log", f"read the log of {pod}", query, headers={"Accept": "*/*"})

    def _json(
        self,
        method: str,
        kind: str,
        path: str,
        doing: str,
        query: Object | None = None,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        most_bytes: float = math.inf,
        count: Count | None = None,
    ) -> Object:
        try:
            text = self.transport.send(method, path, doing, query, body, headers, most_bytes)
            if count:
                count(len(text))
            answer = read_folded(text)
        except ApiError as error:
            error.kind = kind
            raise
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or "kind" not in answer or not answer.keys() & {"metadata", "groups"}:
            raise ClusterError(
                f"cannot {doing}: {self.connection.server} is no Kubernetes API server; check the address"
            )
        return answer


def _write_query(manager: str, dry_run: bool) -> Object:
    return filled(fieldManager=manager, fieldValidation="Strict", dryRun="All" if dry_run else None)
