"""A store's status, as the Go operator writes it. The same state gives the same status, and so no write."""

from __future__ import annotations

import datetime

from ..._data import Object, dig, filled, without
from ..._labels import SERVICE_TYPE, query, selector
from ..._live.readiness import container_trouble, unfinished
from ..._render.addresses import external_addresses
from ..._render.endpoints import service_hostnames
from ..._spec.defaults import FEAST_VERSION, Facts
from ..._spec.store import Store
from ..plan import Step, StorePlan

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
_PHASES = {"True": "Ready", "Unknown": "Pending", "False": "Failed"}
_MAX_MESSAGE = 8000


def from_spec(store: Store, facts: Facts, objects: list[Object]) -> Object:
    """`externalAddresses` goes with the extensions, as the Go operator's CRD knows neither."""
    addresses = external_addresses(store.id, objects) if store.extensions.exposures else None
    return {
        "applied": store.spec.dump(),
        "clientConfigMap": store.id.child("client"),
        **filled(cronJob=None if store.extensions.jobs else store.id.child(), externalAddresses=addresses),
        "feastVersion": FEAST_VERSION,
        "selector": query(selector(store.id.name)),
        "serviceHostnames": service_hostnames(store, facts),
    }


def components(store: Store) -> list[str]:
    services = store.spec.services
    has = {
        "authorization": store.auth_type != "no_auth",
        "offline": services.offline_store,
        "online": store.online,
        "registry": services.registry and services.registry.local,
        "ui": services.ui,
        "lineage": store.lineage_server,
    }
    return [component for component in _COMPONENTS if has.get(component, True)]


def compute(store: StorePlan, deployments: dict[str, Object], pods: list[Object]) -> Object:
    """`deployments` are the store's live ones, by name. A store that failed in the plan keeps what it last had."""
    previous = store.owner.status
    status = (
        {**store.status, **_replicas(store, deployments.get(store.id.child()))} if store.components else dict(previous)
    )
    generation = store.owner.generation or (
        previous.get("observedGeneration", 0) + (status.get("applied") != previous.get("applied")) or 1
    )
    before = {condition["type"]: condition for condition in previous.get("conditions", ())}
    overall = _overall(store, deployments, pods)
    if store.components:
        parts = [_component(store, component, before, generation) for component in store.components]
    else:
        parts = [condition for name, condition in before.items() if name in dict(_COMPONENTS.values())]
    conditions = [*filter(None, parts), _condition("FeatureStore", *overall, before, generation)]
    return {**status, "conditions": conditions, "observedGeneration": generation, "phase": _PHASES[overall[0]]}


def refreshed(store: StorePlan, deployments: dict[str, Object], pods: list[Object]) -> Object:
    """The stored status with its readiness as of now. In direct mode nothing updates it between runs."""
    stored = store.owner.status
    if stored.get("phase") not in ("Ready", "Pending") or "applied" not in stored:
        return stored
    lineage = dig(stored, "applied", "openlineage", "consumer", "lineageServer") is not None
    store.status, store.deployments = stored, [store.id.child(), *([store.id.child("lineage")] if lineage else [])]
    # A custom resource may have been edited since; then this is still the status of the earlier generation.
    store.owner.generation = max(it.get("observedGeneration", 0) for it in stored.get("conditions") or [{}])
    live = _replicas(store, deployments.get(store.id.child()))
    return without(compute(store, deployments, pods), "replicas", "scalingStatus") | live


def _overall(store: StorePlan, deployments: dict[str, Object], pods: list[Object]) -> tuple[str, str, str]:
    if store.error:
        return "False", "FeatureStoreFailed", f"Error: {store.error}"
    if not any(unfinished(deployments.get(name)) for name in store.deployments):
        return "True", "Ready", "FeatureStore installation complete"
    trouble = container_trouble(pods)
    return "Unknown", "DeploymentNotAvailable", "Deployment is not available" + (f": {trouble}" if trouble else "")


def _component(store: StorePlan, component: str, before: dict[str, Object], generation: int) -> Object | None:
    """True means that its objects are written. One that the run did not get to stays as it was."""
    type_, title = _COMPONENTS[component]
    prefix = type_
    if component == "authorization":
        oidc = dig(store.status, "applied", "authz", "oidc") is not None
        prefix, title = (
            ("OidcAuthorization", "OIDC authorization")
            if oidc
            else ("KubernetesAuthorization", "Kubernetes authorization")
        )
    if store.error and store.failed_step and _component_of(store.failed_step) == component:
        return _condition(type_, "False", f"{prefix}DeploymentFailed", f"Error: {store.error}", before, generation)
    if any(_component_of(step) == component for step in store.steps):
        return before.get(type_)
    return _condition(type_, "True", "Ready", f"{title} installation complete", before, generation)


def _component_of(step: Step) -> str | None:
    component: str | None = dig(step.manifest, "metadata", "labels", SERVICE_TYPE)
    return None if step.ref.kind == "ServiceMonitor" else "cronjob" if step.ref.kind == "CronJob" else component


def _condition(
    type_: str, status: str, reason: str, message: str, before: dict[str, Object], generation: int
) -> Object:
    unchanged = dig(before, type_, "status") == status
    now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {
        "type": type_,
        "status": status,
        "reason": reason,
        "message": message[:_MAX_MESSAGE],
        "lastTransitionTime": (unchanged and before[type_].get("lastTransitionTime")) or now,
        "observedGeneration": generation,
    }


def _replicas(store: StorePlan, deployment: Object | None) -> Object:
    applied, ready = store.status["applied"], dig(deployment, "status", "readyReplicas") or None
    autoscaling = dig(applied, "services", "scaling", "autoscaling")
    desired = applied.get("replicas", 1)
    if autoscaling:
        # The autoscaler is about to raise a new Deployment to its floor; saying so now saves a write.
        desired = max(dig(deployment, "spec", "replicas") or 1, autoscaling.get("minReplicas", 1))
    scaling = filled(currentReplicas=ready, desiredReplicas=desired) if autoscaling or desired > 1 else None
    return filled(replicas=ready, scalingStatus=scaling)
