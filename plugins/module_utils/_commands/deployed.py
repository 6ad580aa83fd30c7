"""What a store has deployed, which is what a command or a backup works on. Its wanted spec may be another."""

from __future__ import annotations

import secrets

from .._cluster.client import Client
from .._cluster.errors import ApiError
from .._data import Object, dig
from .._errors import StoreError
from .._kinds import Ref
from .._labels import DIGEST
from .._live import takeover
from .._live.metadata import annotation
from .._live.pods import waiting_for
from .._live.status import Status
from .._live.templates import as_deployed
from .._observe import stores, workloads
from .._observe.snapshot import Snapshot
from .._render.job import main_server
from .._render.objects import child, labels_and_annotations
from .._render.server_config import config_in, config_secret_name
from .._spec.scalars import MAX_LABEL
from .._spec.sharing import located
from .._spec.store import Identity, Store

_NO_STORE = "there is no such store; check name and namespace, or deploy it first"


def deployed(client: Client, identity: Identity, *, is_releasing: bool = False) -> tuple[Object, Store, Object]:
    """Return the store's owner, its deployed spec and the servers' Deployment, and fail unless the two agree.

    The spec decides where a command runs, and the Deployment what it runs with. If they were of different specs, a
    Job could work on a file of its own and report success. Any spec that `is_releasing` has stores that a Job reaches.
    """
    try:
        owner = stores.find_store(Snapshot(client), identity)
    except ApiError as error:
        if not stores.hides_resources(error):
            raise
        raise StoreError(f"{_NO_STORE}. If an operator runs it, ask for the right to get FeatureStores") from None
    if not owner:
        raise StoreError(_NO_STORE)
    status, deployment = Status.of(owner), client.get(Ref("Deployment", identity.namespace, identity.child()))
    if not deployment or not status.applied:
        raise StoreError("it has not been deployed to the end; see its status, and deploy it again")
    if takeover.literal_configs(deployment):
        raise StoreError("its Deployment is still the Go operator's; take the store over with from_cluster first")
    if not (store := status.store(identity)):
        raise StoreError("status.applied is not a spec that this version knows; deploy the store again")
    if not (is_releasing or _is_made_from(deployment, status, owner)):
        raise StoreError(
            f"Deployment {identity.child()} may not be made from the spec in status.applied, as after a deploy "
            "that has failed or has not finished; see its status, and deploy it again"
        )
    if not set(store.servers) <= {it["name"] for it in deployment["spec"]["template"]["spec"]["containers"]}:
        raise StoreError(f"Deployment {identity.child()} does not have the servers of its spec; deploy it again")
    store = Store.of(identity, store.spec, owner["metadata"].get("annotations", {}))
    return owner, as_deployed(store, deployment), deployment


def with_local_files(client: Client, store: Store, deployment: Object) -> Store:
    """Return the store with what only its configuration tells: which of its databases are files in the pod."""
    if not (name := config_secret_name(deployment)):
        return store
    if not (config := config_in(client.get(Ref("Secret", store.id.namespace, name)))):
        raise StoreError(f"Secret {name}, which holds its configuration, is gone; deploy the store again")
    return located(store, config)


def _is_made_from(deployment: Object, status: Status, owner: Object) -> bool:
    if status.deployed:
        return annotation(deployment, DIGEST) == status.deployed.deployment_digest
    # Release 1.0.0 wrote this status, or its CRD drops that field. Then only a run that finished is proof.
    return status.is_settled and owner["metadata"].get("generation", status.generation) == status.generation


def serving_pod(client: Client, store: Store, deployment: Object) -> Object:
    """Return the newest pod that is ready. Under a rollout that is stuck, that is an old one."""
    pods = workloads.all_pods(Snapshot(client, [store.id]), store.id, deployment)
    # A server that is too busy for its probe still has its files.
    usable = [pod for pod in pods if not waiting_for(pod)] or [pod for pod in pods if _has_started(store, pod)]
    if usable:
        return usable[0]
    raise StoreError(
        f"the command must run in the serving pod, and {waiting_for(pods[0]) if pods else 'there is none'}; "
        "deploy the store with wait: true first"
    )


def _has_started(store: Store, pod: Object) -> bool:
    containers = dig(pod, "status", "containerStatuses") or ()
    return any(it["name"] == main_server(store) and it.get("started") for it in containers)


def job_around(store: Store, owner: Object, spec: Object, purpose: str) -> Object:
    """Return a Job of that spec. It goes with the store, whose labels keep its configuration from being pruned."""
    # With a name of our own choosing, a request that is sent again cannot start a second Job.
    suffix = f"-{purpose}-{secrets.token_hex(3)}"
    name = store.id.child()[: MAX_LABEL - len(suffix)] + suffix
    job = child(store, "batch/v1", "Job", name, "job", spec=spec)
    labels_and_annotations([job], store)
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    job["metadata"]["ownerReferences"] = [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
    return job
