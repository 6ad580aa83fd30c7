"""Whether Deployments have rolled out, are on their way or are stuck, and the conditions that follow from that."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from .._data import Object, dig
from .._labels import NAME
from .._spec.feast_versions import server_image
from .._spec.store import Identity
from .metadata import is_being_deleted
from .pods import PodState, Stall, refusal
from .status import OVERALL, STALLED, BackupStatus, Condition, LastReady, Reason, Scaling, Status, Truth

_PHASES = {"True": "Ready", "Unknown": "Pending", "False": "Failed"}
_MAX_MESSAGE = 8000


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
    image: str = ""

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
            image=server_image(deployment),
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


@dataclass(frozen=True)
class Seen:
    """What was seen of a store in the cluster, and when."""

    time: str
    rollouts: Collection[Rollout] = ()
    pods: Collection[PodState] = ()
    addresses: dict[str, str] | None = None
    """The external addresses that the cluster has assigned."""
    backup: BackupStatus | None = None
    """The stored one, with the outcomes of scheduled backups since."""
    feast_version: str | None = None
    """What a pod has found in the servers' image, if the tag does not tell."""


def condition(type_: str, status: Truth, reason: str, message: str) -> Condition:
    return Condition(type=type_, status=status, reason=str(reason), message=message[:_MAX_MESSAGE])


def of_readiness(readiness: Readiness) -> list[Condition]:
    """Return the conditions for a whole store whose objects are all written."""
    if readiness.ready:
        return [condition(OVERALL, "True", Reason.READY, "FeatureStore installation complete")]
    message = "Deployment is not available" + (f": {readiness.trouble}" if readiness.trouble else "")
    stalled = [condition(STALLED, "True", readiness.stall.reason, readiness.stall.message)] if readiness.stall else []
    return [*stalled, condition(OVERALL, "Unknown", Reason.ROLLING_OUT, message)]


def for_whole_store(status: Status) -> list[Condition]:
    """Return a status's conditions for the whole store without their times, as `of_readiness` gives them."""
    found = (it for it in status.conditions or () if it.type in (STALLED, OVERALL))
    return [condition(it.type, it.status, it.reason or "", it.message or "") for it in found]


def of_components(status: Status) -> list[Condition]:
    return [it for it in status.conditions or () if it.type not in (STALLED, OVERALL)]


def with_conditions(status: Status, conditions: Iterable[Condition], generation: int, now: str) -> Status:
    """Return the status with these conditions, of which the last is the overall one, and the phase that follows.

    A new condition gets its generation and time here. One that was kept from an earlier run has them already.
    """

    def stamped(new: Condition) -> Condition:
        if new.last_transition_time:
            return new
        old = status.condition(new.type)
        since = old.last_transition_time if old and old.status == new.status else None
        return new.but(last_transition_time=since or now, observed_generation=generation)

    listed = list(map(stamped, conditions))
    return status.but(conditions=listed, phase=_PHASES[listed[-1].status], observed_generation=generation)


def with_replicas(identity: Identity, status: Status, rollouts: Iterable[Rollout]) -> Status:
    servers = next((it for it in rollouts if it.name == identity.child()), None)
    ready = (servers and servers.ready) or None
    desired = dig(status.applied, "replicas")
    if autoscaling := dig(status.applied, "services", "scaling", "autoscaling"):
        # The autoscaler is about to raise a new Deployment to its floor; saying so now saves a write.
        floor = dig(autoscaling, "minReplicas")
        desired = max(servers.desired if servers else 1, floor if isinstance(floor, int) else 1)
    is_scaled = isinstance(desired, int) and (autoscaling or desired > 1)
    scaling = Scaling(current_replicas=ready, desired_replicas=desired) if is_scaled else None
    return status.but(replicas=ready, scaling_status=scaling)


def as_last_ready(status: Status) -> LastReady:
    """Return the deployed spec's version, for a status that has been seen ready."""
    deployed = status.deployed or LastReady(generation=status.generation)
    return LastReady(generation=deployed.generation, spec_digest=deployed.spec_digest)


def refreshed(identity: Identity, stored: Status, seen: Seen) -> Status:
    """Return a stored status with its readiness as of now. In direct mode nothing updates it between runs."""
    if not stored.is_settled:
        return stored
    readiness = Readiness.of(stored.deployments(identity), seen.rollouts, seen.pods)
    # A custom resource may have been edited since; then this is still the status of the earlier generation.
    generation = stored.generation or stored.observed_generation or 1
    status = with_conditions(stored, [*of_components(stored), *of_readiness(readiness)], generation, seen.time)
    last_ready = as_last_ready(stored) if readiness.ready else stored.last_ready
    return with_replicas(identity, status, seen.rollouts).but(last_ready=last_ready)
