"""Whether Deployments have rolled out, are on their way, or are stuck. Waiting for them is another matter."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from .._data import Object, dig
from .._labels import NAME
from .metadata import is_being_deleted
from .pods import PodState, Stall, refusal


def unfinished(deployment: Object | None) -> str | None:
    """Say what is still to happen to the current generation, or return None when only new pods serve."""
    if deployment is None:
        return "it does not exist"
    status, wanted = deployment.get("status", {}), deployment["spec"].get("replicas", 1)
    updated, available = status.get("updatedReplicas", 0), status.get("availableReplicas", 0)
    if is_being_deleted(deployment):
        return "it is being deleted"
    if not is_observed(deployment):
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


def is_observed(deployment: Object) -> bool:
    """Say whether the Deployment's controller has seen its current generation."""
    return bool((dig(deployment, "status", "observedGeneration") or 0) >= deployment["metadata"]["generation"])


@dataclass(frozen=True, slots=True)
class Rollout:
    """What status says of a Deployment."""

    name: str
    workload: str
    """The name label of its pods."""
    finished: bool
    desired: int
    ready: int
    has_new_pods: bool
    stall: Stall | None

    @classmethod
    def of(cls, deployment: Object) -> Rollout:
        status, observed = deployment.get("status", {}), is_observed(deployment)
        return cls(
            name=deployment["metadata"]["name"],
            workload=dig(deployment, "spec", "selector", "matchLabels", NAME) or "",
            finished=not unfinished(deployment),
            desired=deployment["spec"].get("replicas", 1),
            ready=status.get("readyReplicas", 0),
            has_new_pods=observed and bool(status.get("updatedReplicas")),
            stall=_stall(deployment) if observed else None,
        )


@dataclass(frozen=True, slots=True)
class Readiness:
    """How a store's Deployments are doing, taken together."""

    ready: bool
    trouble: str = ""
    stall: Stall | None = None

    @classmethod
    def of(cls, names: Iterable[str], rollouts: Iterable[Rollout], pods: Collection[PodState]) -> Readiness:
        """Judge the Deployments of those names. One that is not among `rollouts` has yet to come."""
        found = {rollout.name: rollout for rollout in rollouts}
        waiting = [name for name in names if name not in found or not found[name].finished]
        if not waiting:
            return cls(ready=True)
        newest_first = sorted(pods, key=lambda pod: (pod.created, pod.name), reverse=True)
        stalls = (_explained(found[name], newest_first) for name in waiting if name in found)
        trouble = next((pod.trouble for pod in newest_first if pod.trouble), "")
        return cls(ready=False, trouble=trouble, stall=next(filter(None, stalls), None))


def _stall(deployment: Object) -> Stall | None:
    conditions = {it["type"]: it for it in dig(deployment, "status", "conditions") or ()}
    if refused := refusal(deployment):
        return Stall("ReplicaFailure", refused.text)
    if deployment["spec"].get("paused"):
        return Stall("DeploymentPaused", "its rollout is paused; go on with kubectl rollout resume")
    if dig(conditions, "Progressing", "reason") == "ProgressDeadlineExceeded":
        return Stall("ProgressDeadlineExceeded", "it made no progress within its deadline; see the events of its pods")
    return None


def _explained(rollout: Rollout, newest_first: list[PodState]) -> Stall | None:
    """Return a Deployment's stall, from its newest pods if they tell. Older ones may fail for reasons now mended."""
    pods = [pod for pod in newest_first if pod.workload == rollout.workload and rollout.has_new_pods]
    stall = next((pod.stall for pod in pods if pod.stall and pod.template == pods[0].template), rollout.stall)
    return stall and Stall(stall.reason, f"Deployment {rollout.name}: {stall.message}")
