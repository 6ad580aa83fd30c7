"""Why pods are not running: what will not heal by itself, and what may yet."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from .._cluster.client import Client
from .._cluster.errors import ClusterError
from .._data import Object, dig
from .._kinds import Ref
from .._labels import REVISION
from .._live.ownership import controller
from .._live.readiness import last_failure
from .masking import mask, readable, secret_values

GRACE = 10
"""Seconds that a doubtful cause may last: a Secret can be a moment late, and a quota freed by an old pod."""

KILLED = 137
"""The exit code after SIGKILL. containerd does not always add OOMKilled when that was the reason."""

UNEXPLAINED_KILL = "killed, most likely because it ran out of memory; raise resources.limits.memory"
LOG_LINES = 15
# A secret of several lines must be seen whole to be masked.
_LINES_READ = 200
# A database that is still starting can fail a container once or twice.
_RESTARTS_OF_A_CRASH = 2
_SIGNALLED = (KILLED, 143)
_IMAGE_REMEDY = "check the image's name, and the credentials for its registry"
_STUCK = {
    "ErrImagePull": f"cannot pull its image; {_IMAGE_REMEDY}",
    "ImagePullBackOff": f"cannot pull its image; {_IMAGE_REMEDY}",
    "ErrImageNeverPull": "has no image on its node; load it there, or change imagePullPolicy",
    "InvalidImageName": "has an invalid image name; correct it",
    "CreateContainerConfigError": "cannot be set up; create what it lacks, or correct env, envFrom or securityContext",
    "CreateContainerError": "cannot be created; check its image and its mounts",
}


@dataclass(frozen=True)
class Cause:
    """What will not heal. One that is not `certain` is believed only after it has lasted a while."""

    text: str
    certain: bool = False
    pod: Object | None = None
    container: str = ""
    """The one whose log tells more."""


def current_replica_set(deployment: Object, replica_sets: list[Object]) -> Object | None:
    """That of the current generation. Pods of earlier ones may be failing for reasons that have been mended."""
    if dig(deployment, "status", "observedGeneration") != deployment["metadata"]["generation"]:
        return None
    revision = dig(deployment, "metadata", "annotations", REVISION)
    owned = owned_by(deployment, replica_sets)
    return next((item for item in owned if dig(item, "metadata", "annotations", REVISION) == revision), None)


def owned_by(owner: Object, items: list[Object]) -> list[Object]:
    uid = owner["metadata"]["uid"]
    return [it for it in items if dig(controller(it), "uid") == uid and not it["metadata"].get("deletionTimestamp")]


def refusal(replica_set: Object) -> Cause | None:
    for condition in dig(replica_set, "status", "conditions") or ():
        if condition["type"] == "ReplicaFailure" and condition["status"] == "True":
            return Cause(f"its pods are refused: {condition.get('message')}; change the spec to suit, or the limit")
    return None


def causes(pod: Object) -> Iterator[Cause]:
    for label, key in (("init container", "initContainerStatuses"), ("container", "containerStatuses")):
        for container in dig(pod, "status", key) or ():
            name, waiting = container["name"], dig(container, "state", "waiting") or {}
            who, ended = f'pod {pod["metadata"]["name"]}, {label} "{name}"', last_failure(container)
            if waiting.get("reason") in _STUCK:
                what, remedy = _STUCK[waiting["reason"]].split("; ")
                yield Cause(f"{who}, {what} ({waiting.get('message') or waiting['reason']}); {remedy}")
            elif ended and ended.get("reason") == "OOMKilled":
                yield Cause(f"{who}, ran out of memory (OOMKilled); raise resources.limits.memory", True, pod, name)
            elif ended and container["restartCount"] >= _RESTARTS_OF_A_CRASH and "running" not in container["state"]:
                detail = f" ({ended['message']})" if ended.get("message") else ""
                if ended["exitCode"] in _SIGNALLED and key == "containerStatuses":
                    detail += " (killed, as happens when its probe fails; check that it has enough CPU and memory)"
                elif ended["exitCode"] == KILLED:
                    detail += f" ({UNEXPLAINED_KILL})"
                yield Cause(f"{who}, keeps failing with exit code {ended['exitCode']}{detail}", True, pod, name)


def waiting_for(pod: Object) -> str | None:
    """What a pod that is not ready is doing."""
    name, conditions = pod["metadata"]["name"], {it["type"]: it for it in dig(pod, "status", "conditions") or ()}
    if dig(conditions, "Ready", "status") == "True":
        return None
    if not pod["spec"].get("nodeName"):
        reason = dig(conditions, "PodScheduled", "message") or "no scheduler has placed it"
        return f"pod {name} has no node: {reason.partition(' preemption:')[0].rstrip('.')}"
    for label, key in (("init container", "initContainerStatuses"), ("container", "containerStatuses")):
        for container in dig(pod, "status", key) or ():
            if not container.get("ready"):
                doing = "is running" if "running" in container["state"] else "is starting"
                if ended := last_failure(container):
                    doing = f"has failed with exit code {ended['exitCode']}, and is tried again"
                return f'pod {name}, {label} "{container["name"]}", {doing}'
    return f"pod {name} is starting"


def explained(client: Client, cause: Cause) -> str:
    """The cause, with the last lines of its container's log."""
    if not cause.pod:
        return cause.text
    try:
        values = secret_values(client, cause.pod["metadata"]["namespace"], cause.pod["spec"])
        log = client.log(Ref.of(cause.pod), cause.container, _LINES_READ)
    except ClusterError as error:
        return f"{cause.text}; its log is not shown ({error})"
    return mask(cause.text, values) + log_end(mask(readable(log), values))


def log_end(masked: str) -> str:
    """The close of a message."""
    lines = "\n".join(masked.rstrip().splitlines()[-LOG_LINES:])
    return f"; its log ends:\n{textwrap.indent(lines, '    ', lambda _line: True)}" if lines else ""


def obstacles(client: Client, pod: Object) -> list[str]:
    """What takes further reads to learn, and so is left until time has run out: claims, mounts and probes."""
    ref, found = Ref.of(pod), []
    try:
        for volume in pod["spec"].get("volumes", ()):
            if name := dig(volume, "persistentVolumeClaim", "claimName"):
                claim = client.get(Ref("PersistentVolumeClaim", ref.namespace, name))
                if dig(claim, "status", "phase") != "Bound":
                    state = "is not bound; check its storage class" if claim else "does not exist; create it"
                    found.append(f"claim {name} {state}")
        events = client.list("Event", ref.namespace, fields=f"involvedObject.uid={pod['metadata']['uid']},type=Warning")
    except ClusterError:
        return found
    latest = {event.get("reason"): event.get("message", "") for event in events}
    return [
        *found,
        *(latest[reason] for reason in ("FailedMount", "FailedAttachVolume", "Unhealthy") if reason in latest),
    ]
