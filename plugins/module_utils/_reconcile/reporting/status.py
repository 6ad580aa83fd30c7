"""A store's status, as a pure function of its plan, its progress and what was seen.

The same state gives the same status, and so no write.
"""

from __future__ import annotations

from ..._data import dig
from ..._live import conditions
from ..._live.conditions import Seen, condition
from ..._live.readiness import Readiness
from ..._live.status import OVERALL, Condition, Deployed, LastReady, Reason, SpecVersion, Status
from ..plan import Deploy, StorePlan
from ..progress import StoreProgress

# By the service-type label of the component's objects: its condition, and its name in that condition's message.
_COMPONENTS = {
    "authorization": ("Authorization", ""),
    "offline": ("OfflineStore", "Offline Store"),
    "online": ("OnlineStore", "Online Store"),
    "registry": ("Registry", "Registry"),
    "ui": ("UI", "UI"),
    "lineage": ("Lineage", "Lineage server"),
    "client": ("Client", "Client"),
    "cronjob": ("CronJob", "CronJob"),
}


def compute(store: StorePlan, progress: StoreProgress, seen: Seen, written: Status | None = None) -> Status:
    """Return the status of a store that was to be deployed. `written` is one that this run has already stored."""
    before, deploy = store.owner.status, store.intent if isinstance(store.intent, Deploy) else None
    generation = store.owner.generation_for(edited=_is_edited(store, deploy))
    wanted = SpecVersion(generation=generation, spec_digest=store.spec_digest)
    status = (written or before).model_copy(update={"wanted": wanted, "backup": seen.backup or before.backup})
    parts = conditions.of_components(before)
    if deploy:
        if progress.is_complete(store):
            status = _advanced(status, deploy, wanted, seen)
        if progress.release:
            status = status.model_copy(update={"release": progress.release})
        if status.applied:
            status = status.model_copy(update=conditions.replica_counts(store.id, status, seen.rollouts))
        parts = [part for name in deploy.components if (part := _component(name, store, deploy, progress))]
    status = conditions.with_conditions(
        status, [*parts, *_overall(store, progress, status, seen)], generation, seen.time
    )
    return status.model_copy(update={"last_ready": _last_ready(before, status, deploy)})


def of_failure(store: StorePlan, progress: StoreProgress, seen: Seen) -> Status:
    """Return the stored status with only the failure added, for a store whose status could not be computed."""
    before, generation = store.owner.status, store.owner.generation_for(edited=False)
    overall = _overall(store, progress, before, seen)
    return conditions.with_conditions(before, [*conditions.of_components(before), *overall], generation, seen.time)


def _is_edited(store: StorePlan, deploy: Deploy | None) -> bool:
    """Say whether the spec has changed since the last run, as written or through the defaults that it gets."""
    before = store.owner.status
    is_rewritten = before.wanted is not None and before.wanted.spec_digest != store.spec_digest
    return is_rewritten or bool(deploy and before.is_settled and deploy.published.applied != before.applied)


def _advanced(status: Status, deploy: Deploy, wanted: SpecVersion, seen: Seen) -> Status:
    """Return the status with the wanted spec as the deployed one."""
    addresses = (seen.addresses or {}) | (deploy.published.external_addresses or {})
    deployed = Deployed(**dict(wanted), deployment_digest=deploy.deployment_digest)
    update = {
        **dict(deploy.published),
        "external_addresses": addresses or None,
        "deployed": deployed,
        "release": deploy.release,
    }
    return status.model_copy(update=update)


def _overall(store: StorePlan, progress: StoreProgress, status: Status, seen: Seen) -> list[Condition]:
    if progress.cause:
        return [condition(OVERALL, "False", Reason.FAILED, f"Error: {progress.cause.message}")]
    if progress.release and progress.release.phase == "Releasing":
        return [condition(OVERALL, "Unknown", Reason.RELEASING, progress.release.message or "")]
    if not progress.is_complete(store):
        stages = ", ".join(progress.remaining_stages(store)) or "release"
        return [condition(OVERALL, "Unknown", Reason.STAGES_REMAIN, f"These stages have yet to run: {stages}")]
    return conditions.of_readiness(Readiness.of(status.deployments(store.id), seen.rollouts, seen.pods))


def _component(name: str, store: StorePlan, deploy: Deploy, progress: StoreProgress) -> Condition | None:
    """Return a component's condition, which is True once its objects are written. Until then it stays as it was."""
    type_, title = _COMPONENTS[name]
    prefix = type_
    if name == "authorization":
        kind = "OIDC" if dig(deploy.published.applied, "authz", "oidc") is not None else "Kubernetes"
        prefix, title = f"{kind.capitalize()}Authorization", f"{kind} authorization"
    if progress.failure and progress.failed_step is not None and store.steps[progress.failed_step].component == name:
        return condition(type_, "False", f"{prefix}DeploymentFailed", f"Error: {progress.failure.message}")
    if name == "registry" and _is_between_addresses(store, deploy, progress):
        return condition(type_, "Unknown", "PartlyDeployed", "The registry's new address is not yet deployed in full")
    if name in (deploy.deferred or ()) or any(step.component == name for step in progress.remaining(store)):
        return store.owner.status.condition(type_)
    return condition(type_, "True", "Ready", f"{title} installation complete")


def _is_between_addresses(store: StorePlan, deploy: Deploy, progress: StoreProgress) -> bool:
    """Say whether the registry may no longer answer at its published address. No `feastRef` may then move to that."""
    before = store.owner.status
    if progress.is_complete(store) or before.registry_hostname in (None, deploy.published.registry_hostname):
        return False
    done = (store.steps[position] for position in progress.done)
    return not before.holds("Registry") or any(it.component == "registry" or it.ref.kind == "Deployment" for it in done)


def _last_ready(before: Status, status: Status, deploy: Deploy | None) -> LastReady | None:
    if status.phase == "Ready":
        return conditions.as_last_ready(status)
    was_ready = before.phase == "Ready" or bool(deploy and deploy.was_ready)
    if not (last := conditions.as_last_ready(before) if was_ready else before.last_ready):
        return None
    spec = last.spec or before.applied
    return last.model_copy(update={"spec": None if spec == status.applied else spec})
