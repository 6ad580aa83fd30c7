"""The `featurestore_info` module: stores of both modes, as they are now."""

from __future__ import annotations

import jmespath
from jmespath.exceptions import JMESPathError

from .._cluster.client import Client, concurrently
from .._cluster.errors import ApiError
from .._data import Object, dig
from .._errors import InputError
from .._input.settings_text import read_settings, write_settings
from .._kinds import Ref
from .._live import claims
from .._live.ownership import is_ours, owner_ref
from .._live.readiness import unfinished
from .._observe import stores as owners
from .._observe.snapshot import EXTENSION_KINDS, Survey
from .._observe.workloads import Workloads
from .._reconcile.plan import StorePlan
from .._reconcile.reporting import status
from .._render.addresses import external_addresses, for_outside
from .._render.client_config import CLIENT_KEY
from .._spec.store import PAUSED, Identity


def describe_stores(
    client: Client, name: str | None, namespace: str | None, labels: str, ca_path: str | None
) -> tuple[list[Object], list[str]]:
    """The stores, and warnings."""
    try:
        found = _find(client, name, namespace, labels)
    except ApiError as error:
        if not error.forbidden or "featurestores" not in error.detail:
            raise
        return [], [f'no playbook runs a store "{name}", and you may not read FeatureStores to see if an operator does']
    identities = [owners.identity_of(owner) for owner in found]
    survey, workloads = Survey(client, identities), Workloads(client, identities)
    survey.read_ahead()
    stores = concurrently(lambda owner: _describe(owner, survey, workloads, ca_path), found)
    return sorted(stores, key=lambda store: (store["namespace"], store["name"])), []


def search(query: str, stores: list[Object]) -> object:
    try:
        return jmespath.search(query, stores)
    except JMESPathError as error:
        reason = " ".join(str(error).splitlines()[:1]).rstrip(":")
        raise InputError(f"query: {reason}; write JMESPath on the list of stores, such as [].status.phase") from error


def _find(client: Client, name: str | None, namespace: str | None, labels: str) -> list[Object]:
    """A name is looked for in the context's namespace; with neither, every namespace is searched."""
    if not name:
        return owners.list_stores(client, namespace or "", labels)
    identity = Identity(name, namespace or client.connection.namespace)
    if labels:
        return [
            it for it in owners.list_stores(client, identity.namespace, labels) if owners.identity_of(it) == identity
        ]
    owner = owners.find_store(Survey(client, ()), identity)
    return [owner] if owner else []


def _describe(live_owner: Object, survey: Survey, workloads: Workloads, ca_path: str | None) -> Object:
    identity, owner = owners.identity_of(live_owner), owners.owner_of(live_owner)
    live = survey.children(identity, must_see=owners.kinds_ever_had(live_owner) & set(EXTENSION_KINDS))
    made = claims.made_by(identity, live)
    children = {
        ref: item
        for ref, item in live.items()
        if item in made or (ref.kind != claims.CLAIM and is_ours(item, identity, owner))
    }
    children.pop(owner_ref(identity, "ConfigMap"), None)
    deployments = {ref.name: item for ref, item in children.items() if ref.kind == "Deployment"}
    pods = workloads.pods_if_allowed(identity) if any(map(unfinished, deployments.values())) else []
    current = status.refreshed(StorePlan(id=identity, owner=owner), deployments, pods)
    client_config = dig(live.get(Ref("ConfigMap", identity.namespace, identity.child("client"))), "data", CLIENT_KEY)
    addresses = external_addresses(identity, children.values())
    outside = client_config and addresses and for_outside(read_settings(client_config, ""), addresses, ca_path)
    return {
        "name": identity.name,
        "namespace": identity.namespace,
        "mode": "direct" if owner.kind == "ConfigMap" else "operator",
        "paused": dig(live_owner, "metadata", "annotations", PAUSED) == "true",
        "status": current,
        "endpoints": current.get("serviceHostnames", {}),
        "external_addresses": addresses,
        "external_client_config": write_settings(outside) if outside else None,
        "jobs": [_schedule(identity, item) for ref, item in sorted(children.items()) if ref.kind == "CronJob"],
        "children": [ref._asdict() for ref in sorted(children)],
        "unused_claims": claims.unused(made, list(deployments.values())),
        "client_config": _with_ca(client_config, ca_path) if client_config and ca_path else client_config,
    }


def _schedule(identity: Identity, cron_job: Object) -> Object:
    name = cron_job["metadata"]["name"]
    return {
        "name": name.removeprefix(f"{identity.child()}-"),
        "schedule": cron_job["spec"]["schedule"],
        "suspended": cron_job["spec"].get("suspend", False),
        "last_start": dig(cron_job, "status", "lastScheduleTime"),
        "last_success": dig(cron_job, "status", "lastSuccessfulTime"),
    }


def _with_ca(config: str, path: str) -> str:
    """The certificate paths in a client's configuration are those of a pod."""
    blocks = read_settings(config, "the client ConfigMap")
    return write_settings(
        {key: {**block, "cert": path} if dig(block, "cert") else block for key, block in blocks.items()}
    )
