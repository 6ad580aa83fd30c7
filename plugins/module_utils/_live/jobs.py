"""What has become of a Job of ours, going by its pod. Only a scheduled one can get a second pod."""

from __future__ import annotations

from dataclasses import dataclass

from .._data import Object, dig
from .metadata import is_being_deleted, seconds
from .pods import UNEXPLAINED_KILL, Cause, causes, refused, unschedulable, waiting_for

MOST_STARTS = 5
"""How often work is started whose pods are lost."""

_DEAD_NODE_SECONDS = 60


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


def outcome(job: Object, pod: Object | None, refusal: str | None = None) -> Outcome:
    """Judge a Job by its pod. `refusal` is what admission says against a pod that does not exist."""
    worker, end = job["spec"]["template"]["spec"]["containers"][0]["name"], ending(job)
    if end == "DeadlineExceeded":
        return Lost(is_overrun=True, pod=pod)
    if not pod:
        if end:
            return Lost()
        return NotStarted("it has no pod yet", (refused(refusal),) if refusal else ())
    last = _last_container(pod, worker)
    if last and not (last.ended["exitCode"] and _was_taken_away(pod)):
        return last
    if _was_taken_away(pod) or pod["status"].get("phase") == "Failed":
        return Lost(detail=pod["status"].get("message", ""), pod=pod)
    doing = waiting_for(pod) or f"pod {pod['metadata']['name']} is running"
    if any(it["name"] == worker and "running" in it["state"] for it in pod["status"].get("containerStatuses", ())):
        return Running(doing, pod)
    found = list(causes(pod))
    if any(it.get("reason") == "Unschedulable" for it in pod["status"].get("conditions", ())):
        found.append(unschedulable(doing))
    return NotStarted(doing, tuple(found), pod)


def ending(job: Object) -> str | None:
    """Return the reason for which a Job has ended, or None if it has not."""
    conditions = (it for it in dig(job, "status", "conditions") or () if it["status"] == "True")
    ends = (it for it in conditions if it["type"] in ("Complete", "Failed", "FailureTarget"))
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
    for status in (*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())):
        ended = dig(status, "state", "terminated")
        if ended and (status["name"] == worker or (ended["exitCode"] and status["name"] in steps_of(pod))):
            return Done(pod, status["name"], ended)
    return None


def _was_taken_away(pod: Object) -> bool:
    conditions = pod["status"].get("conditions", ())
    is_disrupted = any((it["type"], it["status"]) == ("DisruptionTarget", "True") for it in conditions)
    return is_being_deleted(pod) or is_disrupted
