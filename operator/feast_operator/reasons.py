"""Why a store needs a run, and how soon."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import ClassVar

from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref


class Urgency(IntEnum):
    CHANGE = 0
    """Someone has changed a running store, or something of it."""
    PROGRESS = 1
    """The store is new, or on its way to Ready."""
    ROUTINE = 2
    """Nothing is known to be wrong, or the cause is the same for the whole fleet."""


@dataclass(frozen=True)
class Changed:
    """This object of the store has changed."""

    ref: Ref
    urgency: ClassVar[Urgency] = Urgency.CHANGE

    def __str__(self) -> str:
        return f"{self.ref} changed"


@dataclass(frozen=True)
class Shared:
    """Something that all stores share has changed."""

    what: str
    urgency: ClassVar[Urgency] = Urgency.ROUTINE

    def __str__(self) -> str:
        return self.what


class Occasion(Enum):
    """The reasons that are about the store itself."""

    EDITED = "it was edited or deleted", Urgency.CHANGE
    MANY_CHANGES = "many of its objects changed", Urgency.CHANGE
    NEW = "it is new, or changed while no operator ran", Urgency.PROGRESS
    ROLLOUT = "its rollout has moved on", Urgency.PROGRESS
    RELEASE_JOB = "a Job of its release has ended", Urgency.PROGRESS
    RELEASE_PODS = "the pods of its release have rolled out, or cannot", Urgency.PROGRESS
    RELEASE_LASTS = "its release is still under way", Urgency.PROGRESS
    POLL = "it is time to look at its branch", Urgency.PROGRESS
    RETRY = "its last run failed", Urgency.PROGRESS
    BACKUP_JOB = "a scheduled backup has ended", Urgency.ROUTINE
    READY_PODS = "its ready pods changed", Urgency.ROUTINE
    SOURCE_FOLLOWED = "an object that it is made from may have changed before it was followed", Urgency.ROUTINE
    RESYNC = "it is time to check it", Urgency.ROUTINE

    def __init__(self, text: str, urgency: Urgency) -> None:
        self.text, self.urgency = text, urgency

    def __str__(self) -> str:
        return self.text


Reason = Changed | Shared | Occasion
