"""Works out a store's status, and stores it in its record or its custom resource if it has changed.

The status is a pure function of the plan, the progress and what was seen. So the same state costs no write.
"""

from __future__ import annotations

from collections.abc import Callable

from ..._cluster.client import Client
from ..._cluster.errors import ApiError
from ..._data import Object, compact_json, dig, filled, merge_patch, without
from ..._kinds import Ref
from ..._labels import DIGEST, MANAGER
from ..._live import conditions
from ..._live.conditions import Readiness, Seen, condition
from ..._live.managed_fields import last_applied
from ..._live.owners import FINISHED, SPARED_KEY, UNFINISHED, WAVE_KEY, Owner, Resource
from ..._live.status import NEWER_KEYS, OVERALL, Condition, Deployed, LastReady, Part, Reason, SpecVersion, Status
from ..._spec.store import PAUSED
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
_TRIES = 3


def compute(store: StorePlan, progress: StoreProgress, seen: Seen, written: Status | None = None) -> Status:
    """Return the status of a store that was to be deployed. `written` is one that this run has already stored."""
    before, deploy = store.owner.status, store.deploy
    generation = store.owner.generation_for(edited=_is_edited(store))
    wanted = SpecVersion(generation=generation, spec_digest=store.spec_digest)
    status = (written or before).but(wanted=wanted, backup=seen.backup or before.backup)
    parts = conditions.of_components(before)
    if deploy:
        if progress.is_complete(store):
            status = _advanced(status, deploy, wanted, seen)
        if progress.release:
            status = status.but(release=progress.release)
        if status.applied:
            status = conditions.with_replicas(store.id, status, seen.rollouts)
        parts = [part for name in deploy.components if (part := _component(name, store, deploy, progress))]
    parts += _overall(store, progress, status, seen)
    status = conditions.with_conditions(status, parts, generation, seen.time)
    return status.but(last_ready=_last_ready(before, status, deploy))


def of_failure(store: StorePlan, progress: StoreProgress, seen: Seen) -> Status:
    """Return the stored status with only the failure added, for a store whose status could not be computed."""
    before, generation = store.owner.status, store.owner.generation_for(edited=False)
    overall = _overall(store, progress, before, seen)
    return conditions.with_conditions(before, [*conditions.of_components(before), *overall], generation, seen.time)


def _is_edited(store: StorePlan) -> bool:
    """Say whether the spec has changed since the last run, as written or through the defaults that it gets."""
    before, deploy = store.owner.status, store.deploy
    is_rewritten = before.wanted is not None and before.wanted.spec_digest != store.spec_digest
    return is_rewritten or bool(deploy and before.is_settled and deploy.published.applied != before.applied)


def _advanced(status: Status, deploy: Deploy, wanted: SpecVersion, seen: Seen) -> Status:
    """Return the status with the wanted spec as the deployed one."""
    addresses = (seen.addresses or {}) | (deploy.published.external_addresses or {})
    deployed = Deployed(**dict(wanted), deployment_digest=deploy.deployment_digest)
    status = status.but(**dict(deploy.published), deployed=deployed, release=deploy.release)
    return status.but(external_addresses=addresses or None, feast_version=seen.feast_version or status.feast_version)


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
    return last.but(spec=None if spec == status.applied else spec)


def store_status(client: Client, owner: Owner, uid: str, stored: Status, status: Status) -> bool:
    """Write the status to the very owner that it was worked out for, and say whether that was needed."""
    is_same = status == stored or (isinstance(owner, Resource) and _differs_only_in_dropped_keys(stored, status))
    if is_same and not owner.has_credentials:
        return False
    for tries_left in reversed(range(_TRIES)):
        # A backup may have ended since the run first read the owner, unless the store was never deployed.
        live = (client.get(owner.ref) or {}) if stored.applied or owner.status.applied else {}
        if noted := Status.of(live).backup:
            status = status.but(backup=noted.with_later(status.backup or noted))
        # The last try takes any version, so that an owner that is edited without pause still gets its status.
        version = dig(live, "metadata", "resourceVersion") if tries_left else None
        try:
            _write(client, owner.ref, uid, status, version)
            break
        except ApiError as error:
            if not (error.conflict and version):
                raise
    return True


def _write(client: Client, ref: Ref, uid: str, status: Status, version: str | None) -> None:
    """Replace an owner's whole status. With `version`, the server refuses if the owner has changed since."""
    if ref.kind == "FeatureStore":
        guards = [{"op": "test", "path": "/metadata/uid", "value": uid}]
        guards += [{"op": "replace", "path": "/metadata/resourceVersion", "value": version}] if version else []
        client.patch(ref, [*guards, {"op": "add", "path": "/status", "value": status.dump()}], "status")
    else:
        _set_keys(client, ref, "status", {"status": compact_json(status.dump())}, uid=uid, resourceVersion=version)


def store_status_part(client: Client, ref: Ref, key: str, change: Callable[[Status], Part | None]) -> None:
    """Change one block of the status alone, in a record or a custom resource that a run may be writing to as well."""

    def write(live: Object | None) -> None:
        if not live or not (part := change(status := Status.of(live))):
            return
        if ref.kind == "FeatureStore":
            client.patch(ref, [{"op": "add", "path": f"/status/{key}", "value": part.dump()}], "status")
        else:
            _write(client, ref, "", status.but(**{key: part}), live["metadata"]["resourceVersion"])

    client.edit(ref, write, _TRIES)


def store_wave_mark(client: Client, record: Ref, uid: str, *, in_wave: bool) -> None:
    """Note in a record that a wave is moving the store, or that the store has been Ready since."""
    _set_keys(client, record, "wave", {WAVE_KEY: UNFINISHED if in_wave else FINISHED}, uid=uid)


def store_spared_mark(client: Client, record: Ref, uid: str, *, is_spared: bool) -> None:
    """Note in a record that a refusal to prune has spared the store, or that an input has had it since."""
    _set_keys(client, record, "pruning", {SPARED_KEY: "true"} if is_spared else {}, uid=uid)


def store_pause(client: Client, record: Ref, uid: str) -> None:
    """Add a manifest's pause to the rest that manifests have given the record. The next deploy then takes it off."""
    marks = {PAUSED: "true", DIGEST: "paused"}  # With the digest it had, the record would count as unchanged.
    if live := client.get(record):
        client.apply(merge_patch(last_applied(live), {"metadata": {"uid": uid, "annotations": marks}}))


def _set_keys(client: Client, record: Ref, topic: str, data: dict[str, str], **guards: str | None) -> None:
    """Apply some keys of a record. Each topic has a manager of its own, so that it leaves the other keys alone."""
    metadata = filled(name=record.name, namespace=record.namespace, **guards)
    client.apply({"apiVersion": "v1", "kind": record.kind, "metadata": metadata, "data": data}, f"{MANAGER}-{topic}")


def _differs_only_in_dropped_keys(stored: Status, status: Status) -> bool:
    """Say whether a write would change nothing, as the installed CRD is the Go operator's.

    Every CRD of ours keeps `observedGeneration`, so a stored status without it shows that CRD.
    """
    doubtful = (*NEWER_KEYS, "observedGeneration")
    is_same = without(stored.dump(), *doubtful) == without(status.dump(), *doubtful)
    return is_same and stored.observed_generation is None and not stored.wanted
