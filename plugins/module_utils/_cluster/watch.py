"""A list, and then the stream of its changes. The server does the filtering."""

from __future__ import annotations

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from urllib.parse import urlencode

import urllib3

from .._data import Object, filled
from .._input.limits import read_folded
from .._kinds import KINDS, by_name
from .connection import Connection
from .errors import ApiError, ClusterError
from .transport import Transport

_PAGE_SIZE, _PAGE_SIZE_OF_STORES = 100, 20
"""A store can be very large."""
_TIMEOUT = 30
# The server ends each watch after about this long. One that outlasts it is on a connection that has silently died.
_WATCH_SECONDS = (240, 300)


@dataclass(frozen=True)
class Selection:
    kind: str
    namespace: str = ""
    labels: str = ""
    name: str = ""
    metadata_only: bool = False

    def __str__(self) -> str:
        return " ".join(filter(None, (KINDS[self.kind].plural, self.name, self.namespace and f"in {self.namespace}")))

    def pages(self, connection: Connection) -> Iterator[tuple[list[Object], str]]:
        """List the objects, and yield each page's items with the version to watch from."""
        transport, path, token = Transport(connection, _TIMEOUT), KINDS[self.kind].path(self.namespace), ""
        limit = _PAGE_SIZE_OF_STORES if self.kind == "FeatureStore" else _PAGE_SIZE
        while True:
            query = self._query(limit=str(limit), **{"continue": token})
            page = read_folded(transport.send("GET", path, f"list {self}", query, headers=self._accept("List")))
            yield [{**item, "kind": self.kind} for item in page.get("items") or ()], page["metadata"]["resourceVersion"]
            if not (token := page["metadata"].get("continue", "")):
                return

    def changes(self, connection: Connection, version: str) -> Iterator[tuple[str, Object]]:
        """Yield each event's type and object, bookmarks too, until the server ends the watch.

        After a refusal, list again: that also renews an expired token.
        """
        seconds, doing = random.randint(*_WATCH_SECONDS), f"watch {self}"
        query = self._query(
            watch="true", allowWatchBookmarks="true", resourceVersion=version, timeoutSeconds=str(seconds)
        )
        url = f"{connection.server}{KINDS[self.kind].path(self.namespace)}?{urlencode(query)}"
        headers = connection.headers(connection.credentials)
        headers.update(self._accept(""))
        timeout = urllib3.Timeout(connect=_TIMEOUT, read=seconds + _TIMEOUT)
        try:
            with connection.pool.urlopen(
                "GET", url, headers=headers, timeout=timeout, redirect=False, preload_content=False
            ) as response:
                if response.status != HTTPStatus.OK:
                    raise ApiError(response.status, response.read().decode(errors="replace"), doing, connection.server)
                for line in response:
                    event = read_folded(line.decode(errors="replace"))
                    item = event["object"]
                    if event["type"] == "ERROR":
                        raise ApiError(item.get("code", 500), json.dumps(item), doing, connection.server)
                    yield event["type"], {**item, "kind": self.kind}
        except (urllib3.exceptions.HTTPError, HTTPException, OSError, json.JSONDecodeError) as error:
            raise ClusterError(f"cannot {doing}: the connection to {connection.server} failed") from error

    def _query(self, **more: str) -> Object:
        return filled(labelSelector=self.labels, fieldSelector=self.name and by_name(self.name), **more)

    def _accept(self, suffix: str) -> dict[str, str]:
        partial = f";as=PartialObjectMetadata{suffix};g=meta.k8s.io;v=v1" if self.metadata_only else ""
        return {"Accept": f"application/json{partial}"}
