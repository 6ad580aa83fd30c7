"""Why pods are not running: what will not heal by itself, and what may yet."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from .._data import Object, dig
from .._labels import NAME, REVISION
from .metadata import annotation, owned_by

PATIENCE = 30
"""Seconds that a doubtful cause may last: a Secret can be a moment late, and a quota freed by an old pod."""

LONG_PATIENCE = 300
"""The same where others are at work on it: an image's registry may recover, and a cluster may add a node."""

KILLED = 137
"""The exit code after SIGKILL. containerd does not always add OOMKilled when that was the reason."""

UNEXPLAINED_KILL = "killed, most likely because it ran out of memory; raise resources.limits.memory"

# A database that is still starting can fail a container once or twice.
_RESTARTS_OF_A_CRASH = 2
_SIGNALLED = (KILLED, 143)
_NO_SUCH_IMAGE = re.compile("not ?found|manifest unknown|unauthorized|denied|no such host", re.IGNORECASE)
# By the reason for which a container waits: what is wrong, and the remedy.
_STUCK = {
    "ImagePullBackOff": ("cannot pull its image", "check the image's name, and the credentials for its registry"),
    "ErrImageNeverPull": ("has no image on its node", "load it there, or change imagePullPolicy"),
    "InvalidImageName": ("has an invalid image name", "correct it"),
    "CreateContainerConfigError": (
        "cannot be set up",
        "create what it lacks, or correct env, envFrom or securityContext",
    ),
    "CreateContainerError": ("cannot be created", "check its image and its mounts"),
}


@dataclass(frozen=True)
class Cause:
    """Why a wait should end early. It is believed once causes of its kind have lasted for `patience` seconds."""

    kind: str
    text: str
    patience: float = 0
    pod: Object | None = None
    container: str = ""
    """The container whose log tells more."""


@dataclass(frozen=True, slots=True)
class Stall:
    """Why a rollout will not finish by itself."""

    reason: str
    message: str


@dataclass(frozen=True, order=True, slots=True)
class PodState:
    """What status says of a pod. It leaves out all that changes by itself, such as counts and back-off times."""

    created: str
    name: str
    workload: str
    template: str
    trouble: str
    """Its first container that is stuck or has failed, in the Go operator's words."""
    stall: Stall | None

    @classmethod
    def of(cls, pod: Object) -> PodState:
        metadata, labels = pod["metadata"], pod["metadata"].get("labels", {})
        troubles = filter(None, (_trouble(label.capitalize(), container) for label, container in _containers(pod)))
        trouble, stall = next(troubles, ("", None))
        workload, template = labels.get(NAME, ""), labels.get("pod-template-hash", "")
        return cls(metadata.get("creationTimestamp", ""), metadata["name"], workload, template, trouble, stall)


def lasting(
    found: Iterable[Cause], seen: Mapping[str, float], now: float, *, overdue: bool = False
) -> tuple[dict[str, float], Cause | None]:
    """Return since when each kind of cause has lasted, and the cause to give up on, if there is one.

    `seen` is what the look before returned. A wait that is `overdue` has no patience left.
    """
    ranked = sorted(found, key=lambda cause: cause.patience)
    since = {cause.kind: min(seen.get(cause.kind, now), now) for cause in ranked}
    return since, next((it for it in ranked if overdue or now - since[it.kind] >= it.patience), None)


def current_replica_set(deployment: Object, replica_sets: list[Object]) -> Object | None:
    """Return the ReplicaSet of the current generation. Earlier ones may be failing for reasons that were mended."""
    if dig(deployment, "status", "observedGeneration") != deployment["metadata"]["generation"]:
        return None
    revision = annotation(deployment, REVISION)
    return next((item for item in owned_by(deployment, replica_sets) if annotation(item, REVISION) == revision), None)


def refusal(workload: Object) -> Cause | None:
    """Say why the API server refuses the pods of a ReplicaSet or a Deployment, if it does."""
    for condition in dig(workload, "status", "conditions") or ():
        if condition["type"] == "ReplicaFailure" and condition["status"] == "True":
            text = f"its pods are refused: {condition.get('message')}; change the spec to suit, or the limit"
            return Cause("Refused", text, 2 * PATIENCE)  # An old pod holds its quota until it has drained.
    return None


def refused(text: str) -> Cause:
    """Return the cause for a Job, or its pod, that admission refuses."""
    return Cause("Refused", text, PATIENCE)


def unschedulable(text: str) -> Cause:
    return Cause("Unschedulable", f"{text}; ask for less in resources, or add a node", LONG_PATIENCE)


def causes(pod: Object) -> Iterator[Cause]:
    """Yield what is wrong with each container that will not heal by itself."""
    for label, container in _containers(pod):
        name, ended = container["name"], _last_failure(container)
        who = f'pod {pod["metadata"]["name"]}, {label} "{name}"'
        if stuck := _STUCK.get(reason := _waiting_reason(container)):
            detail = container["state"]["waiting"].get("message") or reason
            may_pass = reason == "ImagePullBackOff" and not _NO_SUCH_IMAGE.search(detail)
            yield Cause(reason, f"{who}, {stuck[0]} ({detail}); {stuck[1]}", LONG_PATIENCE if may_pass else PATIENCE)
        elif ended and ended.get("reason") == "OOMKilled":
            yield Cause("Crash", f"{who}, ran out of memory (OOMKilled); raise resources.limits.memory", 0, pod, name)
        elif ended and container["restartCount"] >= _RESTARTS_OF_A_CRASH and "running" not in container["state"]:
            detail = f" ({ended['message']})" if ended.get("message") else ""
            if ended["exitCode"] in _SIGNALLED and label == "container":
                detail += " (killed, as happens when its probe fails; check that it has enough CPU and memory)"
            elif ended["exitCode"] == KILLED:
                detail += f" ({UNEXPLAINED_KILL})"
            yield Cause("Crash", f"{who}, keeps failing with exit code {ended['exitCode']}{detail}", 0, pod, name)


def waiting_for(pod: Object) -> str | None:
    """Say what a pod is doing, or return None if it is ready."""
    name, conditions = pod["metadata"]["name"], {it["type"]: it for it in dig(pod, "status", "conditions") or ()}
    if dig(conditions, "Ready", "status") == "True":
        return None
    if not pod["spec"].get("nodeName"):
        reason = dig(conditions, "PodScheduled", "message") or "no scheduler has placed it"
        return f"pod {name} has no node: {reason.partition(' preemption:')[0].rstrip('.')}"
    for label, container in _containers(pod):
        if not container.get("ready"):
            doing = "is running" if "running" in container["state"] else "is starting"
            if ended := _last_failure(container):
                doing = f"has failed with exit code {ended['exitCode']}, and is tried again"
            return f'pod {name}, {label} "{container["name"]}", {doing}'
    return f"pod {name} is starting"


def _trouble(label: str, container: Object) -> tuple[str, Stall | None] | None:
    who, reason = f"{label} '{container['name']}'", _waiting_reason(container)
    if ended := _last_failure(container):
        text = f"{who} failed with exit code {ended['exitCode']}"
        if ended.get("reason") == "OOMKilled":
            return text, Stall("OOMKilled", f"{who} ran out of memory; raise resources.limits.memory")
        is_crash = container.get("restartCount", 0) >= _RESTARTS_OF_A_CRASH
        return text, Stall("CrashLoopBackOff", f"{text}, again and again; see its log") if is_crash else None
    if reason in ("", "PodInitializing", "ContainerCreating"):
        return None
    stuck = _STUCK.get(reason)
    return f"{who} waiting: {reason}", stuck and Stall(reason, f"{who} {stuck[0]}; {stuck[1]}")


def _containers(pod: Object) -> Iterator[tuple[str, Object]]:
    for label, key in (("init container", "initContainerStatuses"), ("container", "containerStatuses")):
        yield from ((label, container) for container in dig(pod, "status", key) or ())


def _waiting_reason(container: Object) -> str:
    """Return why a container waits. A failing pull swings between two reasons, which count as one."""
    reason: str = dig(container, "state", "waiting", "reason") or ""
    return "ImagePullBackOff" if reason == "ErrImagePull" else reason


def _last_failure(container: Object) -> Object | None:
    """Return how a container that is not working last ended, if it ended badly."""
    ended: Object | None = dig(container, "state", "terminated") or dig(container, "lastState", "terminated")
    return ended if ended and ended["exitCode"] != 0 and not container.get("ready") else None
