"""The editions of our rendering, which let a running store keep its pods when the collection is upgraded.

A change to the builders that alters a pod template for the same spec needs a new edition. Add it here, and make the
change depend on `facts.edition`, so that every earlier edition still renders what it always did. A change to the files
in `runtime/` is such a change: it needs a new pack in `_render/runtime/`, which `make generate` then fills.
"""

from __future__ import annotations

FIRST = 1
"""What release 1.0.0 renders."""

LAUNCHER = 2
"""Servers start through the launcher, and a git fetch that hangs is given up. Each pod with claims has an `fsGroup`,
and no server has a seccomp profile on OpenShift. Scheduled jobs have a deadline, and keep near their claims."""

NEWS: dict[int, str] = {LAUNCHER: "the launcher, with which servers refuse made-up tokens and drain before they stop"}
"""What each later edition brings, as a phrase for the result of a store that has yet to get it."""


def newest() -> int:
    return max(NEWS, default=FIRST)


def news_since(edition: int) -> list[str]:
    """Return what a store at that edition is missing, oldest first."""
    return [news for later, news in sorted(NEWS.items()) if later > edition]
