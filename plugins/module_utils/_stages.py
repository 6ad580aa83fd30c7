"""The stages of a run, in order."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

STAGES = (
    "plan",
    "waves",
    "access",
    "claims",
    "configuration",
    "release",
    "deployments",
    "scaling",
    "cronjob",
    "monitoring",
    "discovery",
    "prune",
    "fleet",
    "status",
)

WRITING_STAGES = STAGES[STAGES.index("access") : STAGES.index("fleet")]
"""The stages that write a store's objects. Each wave goes through them."""


def idle_result(stages: Collection[str] | None, packed: str | None) -> dict[str, Any] | None:
    """The result of stages that have nothing to do, which a packed plan tells without being opened."""
    if not stages or not packed or ";" not in packed:
        return None
    pending = [stage for stage in packed[: packed.index(";")].split(",") if stage]
    if {"plan", "status", *pending} & set(stages):
        return None
    return {"changed": False, "plan": packed, "pending": pending}
