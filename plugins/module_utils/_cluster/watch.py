"""A list, and then the stream of its changes. The server does the filtering."""

from __future__ import annotations

import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from typing import cast
from urllib.parse import urlencode

import urllib3

from .._data import Object, filled
from .._input.limits import read_folded
from .._kinds import KINDS, by_name
from .client import Client, Item
from .connection import Connection
from .errors import ApiError, ClusterError

_PAGE_SIZE = 100
"""Fewer than a run asks for, as a process that lasts seldom gives memory back."""
_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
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

    def read(self, connection: Connection, keep: Callable[[Object], Item]) -> tuple[list[Item], str]:
        """Return what `keep` makes of each object, and the version to watch from."""
        # A client that has found the server dead gives up for good, so each list has a new one.
        client, which = Client({"request_timeout": _TIMEOUT}, connection), (self.namespace, self.labels, self._fields)
        found = client.list(self.kind, *which, metadata_only=self.metadata_only, keep=keep, page_size=_PAGE_SIZE)
        return cast(list[Item], found), found.version

    def changes(self, connection: Connection, version: str) -> Iterator[tuple[str, Object]]:
        """Yield each event's type and object, bookmarks too, until the server ends the watch.

        After a refusal, list again: that also renews an expired token.
        """
        seconds, doing = random.randint(*_WATCH_SECONDS), f"watch {self}"
        query = filled(labelSelector=self.labels, fieldSelector=self._fields, resourceVersion=version)
        query |= {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(seconds)}
        url = f"{connection.server}{KINDS[self.kind].path(self.namespace)}?{urlencode(query)}"
        headers = connection.headers(connection.credentials)
        headers.update({"Accept": _METADATA_ONLY if self.metadata_only else "application/json"})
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

    @property
    def _fields(self) -> str:
        return self.name and by_name(self.name)
