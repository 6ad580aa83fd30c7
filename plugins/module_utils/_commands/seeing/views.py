"""A store's feature views, and how old their data is, as the registry has it."""

from __future__ import annotations

import datetime
from dataclasses import dataclass

from ..._cluster.client import Client
from ..._data import Object
from . import in_pod

UNREADABLE = "the registry cannot be read"


@dataclass(frozen=True)
class View:
    name: str
    online: bool
    ttl: int
    """In seconds. Zero sets no limit."""
    end: int | None
    """Up to when it has been materialized, in seconds since 1970."""
    feature: str | None
    """The first of its features."""
    keys: dict[str, str]
    """Feast's type of each join key."""

    def entry(self, now: datetime.datetime) -> Object:
        """Return the view as the module's result has it."""
        end = None if self.end is None else datetime.datetime.fromtimestamp(self.end, datetime.UTC)
        age = int((now - end).total_seconds()) if end else None
        return {
            "name": self.name,
            "online": self.online,
            "ttl": self.ttl or None,
            "materialized_to": end and end.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "age": age,
            "stale": bool(self.online and self.ttl and age and age > self.ttl),
        }


@dataclass(frozen=True)
class Reading:
    """The views, or why they are not known."""

    views: list[View] | None = None
    trouble: str = ""
    failed: bool = False
    """Whether the registry was tried and could not be read."""


def read_views(client: Client, pod: Object) -> Reading:
    answer = in_pod.run(client, pod, "views", requests=2)
    if "views" in answer:
        return Reading([View(**view) for view in answer["views"]])
    if "skipped" in answer:
        return Reading(trouble=answer["skipped"])
    return Reading(trouble=f"{UNREADABLE}: {in_pod.shown(client, pod, answer['error'])}", failed=True)
