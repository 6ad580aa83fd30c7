"""The API's verbs on plain manifests."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any, Self, TypeVar

from .._data import Object, filled
from .._kinds import KINDS, Ref
from .._labels import MANAGER
from .connection import POOL_SIZE, Connection
from .errors import ApiError, ClusterError
from .transport import Transport

PAGE_SIZE = 500
_LIST_RESTARTS = 3
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

Item = TypeVar("Item")
Result = TypeVar("Result")


def concurrently(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """As many at once as there are kept connections. The results are in the items' order."""
    items = list(items)
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(POOL_SIZE) as pool:
        return list(pool.map(work, items))


class Client:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self.connection = Connection(options)
        self.transport = Transport(self.connection, options.get("request_timeout") or 30)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.connection.close()

    @functools.cached_property
    def groups(self) -> frozenset[str]:
        """The API groups that the server has. As a run's first request, this also proves the connection."""
        found = self._json("GET", "/apis", "list the API groups")
        return frozenset({"", *(group["name"] for group in found.get("groups", ()))})

    def serves(self, kind: str) -> bool:
        return KINDS[kind].group in self.groups

    def get(self, ref: Ref) -> Object | None:
        """None only if the server says that there is none; any other failure is raised."""
        try:
            return self._json("GET", ref.path, f"read {ref}")
        except ApiError as error:
            if error.absent:
                return None
            raise

    def list(
        self, kind: str, namespace: str = "", labels: str = "", fields: str = "", *, metadata_only: bool = False
    ) -> list[Object]:
        """Filtered by the server, and read in pages. With no namespace, from the whole cluster."""
        table = KINDS[kind]
        doing = f"list {table.plural}" + (f" in namespace {namespace}" if namespace else "")
        headers = {"Accept": _METADATA_ONLY} if metadata_only else None
        items: list[Object] = []
        token, restarts = "", 0
        while True:
            query = filled(labelSelector=labels, fieldSelector=fields, limit=str(PAGE_SIZE), **{"continue": token})
            try:
                page = self._json("GET", table.path(namespace), doing, query, headers=headers)
            except ApiError as error:
                if error.code != HTTPStatus.GONE or restarts == _LIST_RESTARTS:
                    raise
                items, token, restarts = [], "", restarts + 1
                continue
            items += ({**item, "apiVersion": table.api_version, "kind": kind} for item in page.get("items") or ())
            if not (token := page["metadata"].get("continue", "")):
                return items

    def apply(self, manifest: Object, manager: str = MANAGER, *, dry_run: bool = False) -> Object:
        """A forced server-side apply."""
        query = {**_write_query(manager, dry_run), "force": "true"}
        return self._write("PATCH", Ref.of(manifest).path, "apply", manifest, query, "application/apply-patch+yaml")

    def create(self, manifest: Object, *, dry_run: bool = False) -> Object:
        path = KINDS[manifest["kind"]].path(manifest["metadata"].get("namespace", ""))
        return self._write("POST", path, "create", manifest, _write_query(MANAGER, dry_run), "application/json")

    def update(self, manifest: Object, *, dry_run: bool = False) -> Object:
        query = _write_query(MANAGER, dry_run)
        return self._write("PUT", Ref.of(manifest).path, "update", manifest, query, "application/json")

    def patch(self, ref: Ref, patch: Any, subresource: str = "") -> Object:
        """A list is a JSON patch, and a mapping a merge patch."""
        style = "json" if isinstance(patch, list) else "merge"
        path, headers = f"{ref.path}/{subresource}".rstrip("/"), {"Content-Type": f"application/{style}-patch+json"}
        return self._json("PATCH", path, f"update {ref}", {"fieldManager": MANAGER}, patch, headers)

    def delete(self, ref: Ref, uid: str, *, dry_run: bool = False) -> bool:
        """False if that very object was gone already; one that has replaced it survives."""
        options = {"preconditions": {"uid": uid}, "propagationPolicy": "Background"}
        query = {"dryRun": "All"} if dry_run else None
        body = {**options, "dryRun": ["All"]} if dry_run else options
        try:
            self._json("DELETE", ref.path, f"delete {ref}", query, body, {"Content-Type": "application/json"})
        except ApiError as error:
            if error.absent or error.conflict:
                return error.absent and error.repeated
            raise
        return True

    def log(self, pod: Ref, container: str, lines: int, *, previous: bool = False) -> str:
        query = {"container": container, "tailLines": str(lines), "previous": str(previous).lower()}
        return self.transport.send("GET", f"{pod.path}/log", f"read the log of {pod}", query, headers={"Accept": "*/*"})

    def _write(self, method: str, path: str, verb: str, manifest: Object, query: Object, content_type: str) -> Object:
        return self._json(method, path, f"{verb} {Ref.of(manifest)}", query, manifest, {"Content-Type": content_type})

    def _json(
        self,
        method: str,
        path: str,
        doing: str,
        query: Object | None = None,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
    ) -> Object:
        try:
            answer = json.loads(self.transport.send(method, path, doing, query, body, headers))
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or "kind" not in answer or not answer.keys() & {"metadata", "groups"}:
            raise ClusterError(
                f"cannot {doing}: {self.connection.server} is no Kubernetes API server; check the address"
            )
        return answer


def _write_query(manager: str, dry_run: bool) -> Object:
    return filled(fieldManager=manager, fieldValidation="Strict", dryRun="All" if dry_run else None)
