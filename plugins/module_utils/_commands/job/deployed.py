"""What a store has deployed, which is what a command runs against. Its wanted spec may be another."""

from __future__ import annotations

from ..._cluster.client import Client
from ..._cluster.errors import ApiError
from ..._data import Object
from ..._errors import StoreError
from ..._kinds import Ref
from ..._labels import DIGEST
from ..._live import takeover
from ..._live.metadata import annotation
from ..._live.status import Status
from ..._observe import stores
from ..._observe.snapshot import Snapshot
from ..._render.server_config import config_in, config_secret_name
from ..._spec.sharing import located
from ..._spec.store import Identity, Store

_NO_STORE = "there is no such store; check name and namespace, or deploy it first"


def deployed(client: Client, identity: Identity) -> tuple[Object, Store, Object]:
    """Return the store's owner, its deployed spec and the servers' Deployment, and fail unless the two agree.

    The spec decides where a command runs, and the Deployment what it runs with. If they were of different specs, a
    Job could work on a file of its own and report success.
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
        raise StoreError("status.applied is not a spec that this release knows; deploy the store again")
    if not _is_made_from(deployment, status, owner):
        raise StoreError(
            f"Deployment {identity.child()} may not be made from the spec in status.applied, as after a deploy "
            "that has failed or has not finished; see its status, and deploy it again"
        )
    if not set(store.servers) <= {it["name"] for it in deployment["spec"]["template"]["spec"]["containers"]}:
        raise StoreError(f"Deployment {identity.child()} does not have the servers of its spec; deploy it again")
    return owner, store, deployment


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
