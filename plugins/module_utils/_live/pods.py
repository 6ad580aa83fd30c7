"""What pods tell: why they are not running and whether that may heal, and what has become of a Job of ours."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from .._data import Object, dig
from .._labels import NAME, REVISION
from .metadata import annotation, is_being_deleted, owned_by, seconds, true_conditions

PATIENCE = 30
"""Seconds that a doubtful cause may last: a Secret can be a moment late, and a quota freed by an old pod."""

LONG_PATIENCE = 300
"""The same where others are at work on it: an image's registry may recover, and a cluster may add a node."""

KILLED = 137
"""The exit code after SIGKILL. containerd does not always add OOMKilled when that was the reason."""

UNEXPLAINED_KILL = "killed, most likely because it ran out of memory; raise resources.limits.memory"

MOST_STARTS = 5
"""How often work is started whose pods are lost."""

_DEAD_NODE_SECONDS = 60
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
    if condition := true_conditions(workload).get("ReplicaFailure"):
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


def statuses(pod: Object) -> dict[str, Object]:
    """Return the status of each container by its name, with the init containers first."""
    return {status["name"]: status for _label, status in _containers(pod)}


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


@dataclass(frozen=True)
class NotStarted:
    """The container that does the work has yet to start."""

    doing: str
    causes: tuple[Cause, ...] = ()
    pod: Object | None = None


@dataclass(frozen=True)
class Running:
    doing: str
    pod: Object


@dataclass(frozen=True)
class Lost:
    """Something took the pod away, so nobody knows how far the work came."""

    is_overrun: bool = False
    """Whether that was the Job's own deadline."""
    detail: str = ""
    pod: Object | None = None


@dataclass(frozen=True)
class Done:
    """The work has ended, with its last container or with an earlier one that failed."""

    pod: Object
    container: str
    ended: Object
    """That container's state, with its `exitCode`."""

    @property
    def how(self) -> str:
        detail = f" ({self.ended['message']})" if self.ended.get("message") else ""
        return f"ended with exit code {self.ended['exitCode']}{detail}"

    def killed(self, resources: str) -> str:
        """Say why the container got SIGKILL. `resources` is the setting that gives it its memory."""
        if self.ended.get("reason") == "OOMKilled":
            return f"ran out of memory (OOMKilled); raise {resources}.limits.memory"
        return f"was {UNEXPLAINED_KILL.replace('resources', resources)}"

    @property
    def cause(self) -> Cause:
        """Why it has failed, for when the work itself does not tell."""
        text = f'pod {self.pod["metadata"]["name"]}, container "{self.container}", {self.how}'
        return next(causes(self.pod), None) or Cause("Crash", text, 0, self.pod, self.container)


Outcome = NotStarted | Running | Lost | Done


def outcome(job: Object, pod: Object | None, objection: str | None = None) -> Outcome:
    """Judge a Job by its newest pod. Only a scheduled one can get a second.

    `objection` is what admission says against a pod that does not exist.
    """
    worker, end = job["spec"]["template"]["spec"]["containers"][0]["name"], ending(job)
    if end == "DeadlineExceeded":
        return Lost(is_overrun=True, pod=pod)
    if not pod:
        return Lost() if end else NotStarted("it has no pod yet", (refused(objection),) if objection else ())
    last = _last_container(pod, worker)
    if last and not (last.ended["exitCode"] and _was_taken_away(pod)):
        return last
    if _was_taken_away(pod) or pod["status"].get("phase") == "Failed":
        return Lost(detail=pod["status"].get("message", ""), pod=pod)
    doing = waiting_for(pod) or f"pod {pod['metadata']['name']} is running"
    if dig(statuses(pod), worker, "state", "running") is not None:
        return Running(doing, pod)
    found = list(causes(pod))
    if any(it.get("reason") == "Unschedulable" for it in pod["status"].get("conditions", ())):
        found.append(unschedulable(doing))
    return NotStarted(doing, tuple(found), pod)


def ending(job: Object) -> str | None:
    """Return the reason for which a Job has ended, or None if it has not."""
    ends = (it for it in true_conditions(job).values() if it["type"] in ("Complete", "Failed", "FailureTarget"))
    return next((it.get("reason") or it["type"] for it in ends), None)


def has_stopped(pod: Object, worker: str, now: float) -> bool:
    """Say whether a pod can do nothing more. One on a node that has died is given up after a minute."""
    deleted = dig(pod, "metadata", "deletionTimestamp")
    is_over = pod["status"].get("phase") in ("Succeeded", "Failed") or _last_container(pod, worker)
    return bool(is_over or (deleted and now - seconds(deleted) > _DEAD_NODE_SECONDS))


def steps_of(pod: Object) -> list[str]:
    """Return the init containers that run in turn, which leaves out sidecars."""
    return [it["name"] for it in pod["spec"].get("initContainers", ()) if it.get("restartPolicy") != "Always"]


def _last_container(pod: Object, worker: str) -> Done | None:
    """Return the container with which the work has ended. An injected sidecar may well run on."""
    for _label, status in _containers(pod):
        ended = dig(status, "state", "terminated")
        if ended and (status["name"] == worker or (ended["exitCode"] and status["name"] in steps_of(pod))):
            return Done(pod, status["name"], ended)
    return None


def _was_taken_away(pod: Object) -> bool:
    return is_being_deleted(pod) or "DisruptionTarget" in true_conditions(pod)
