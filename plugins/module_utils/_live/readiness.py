"""Whether a Deployment has finished rolling out. This is a function of the object; waiting is another matter."""

from __future__ import annotations

from .._data import Object, dig


def unfinished(deployment: Object | None) -> str | None:
    """What is still to happen to the current generation, or None when old pods are gone and new ones serve."""
    if deployment is None:
        return "it does not exist"
    status, wanted = deployment.get("status", {}), deployment["spec"].get("replicas", 1)
    updated, available = status.get("updatedReplicas", 0), status.get("availableReplicas", 0)
    if deployment["metadata"].get("deletionTimestamp"):
        return "it is being deleted"
    if status.get("observedGeneration", 0) < deployment["metadata"]["generation"]:
        return "its controller has not yet seen the change"
    if wanted == 0:
        return "it is scaled to zero"
    if updated < wanted:
        return f"{updated} of {wanted} new pods exist"
    if (old := status.get("replicas", 0) - updated) > 0:
        return f"{old} old {'pod is' if old == 1 else 'pods are'} still running"
    if available < updated:
        return f"{available} of {updated} new pods are ready"
    return None


def container_trouble(pods: list[Object]) -> str | None:
    """The first container that is stuck or has failed, in the Go operator's words.

    It goes into status, so it leaves out all that changes by itself, such as counts and back-off times.
    """
    for pod in sorted(pods, key=lambda pod: pod["metadata"].get("creationTimestamp", ""), reverse=True):
        for label, key in (("Init container", "initContainerStatuses"), ("Container", "containerStatuses")):
            for container in dig(pod, "status", key) or ():
                reason = dig(container, "state", "waiting", "reason")
                ended = last_failure(container)
                if ended:
                    return f"{label} '{container['name']}' failed with exit code {ended['exitCode']}"
                if reason not in (None, "PodInitializing", "ContainerCreating"):
                    return (
                        f"{label} '{container['name']}' waiting: {reason.replace('ErrImagePull', 'ImagePullBackOff')}"
                    )
    return None


def last_failure(container: Object) -> Object | None:
    """How a container that is not working last ended, if it ended badly."""
    ended: Object | None = dig(container, "state", "terminated") or dig(container, "lastState", "terminated")
    return ended if ended and ended["exitCode"] != 0 and not container.get("ready") else None
