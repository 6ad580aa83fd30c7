"""How a release says that it cannot go on yet."""

from __future__ import annotations

import datetime

STUCK_AFTER = 30
"""Seconds after which a doubtful cause is believed: a Secret can be a moment late, and a quota freed by an old pod."""


class NotYetError(Exception):
    """Ends one pass of a release. Its text says what the next pass hopes to find done."""


def age(timestamp: str) -> float:
    """Return the seconds since a time that Kubernetes has noted."""
    return (datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(timestamp)).total_seconds()
