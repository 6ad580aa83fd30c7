"""A store as it is deployed, which is what a command or a backup works on. Its wanted spec may be another."""

from __future__ import annotations

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass

from .._clock import Clock
from .._cluster.client import Client
from .._cluster.errors import ApiError
from .._data import Object, dig, filled
from .._errors import FeastOpsError, StoreError
from .._kinds import Ref
from .._labels import DIGEST
from .._live import takeover
from .._live.metadata import annotation, with_owner
from .._live.owners import Owner, owner_of, servers_ref
from .._live.pods import statuses, waiting_for
from .._live.status import Status
from .._live.templates import as_deployed
from .._observe import stores, workloads
from .._observe.snapshot import Snapshot
from .._reconcile.planning.switches import is_owner_paused
from .._render.objects import child, labels_and_annotations, pod_of
from .._render.server_config import config_in, config_secret_name
from .._spec.sharing import located
from .._spec.store import PAUSED, Identity, Store
from .._work import jobs

MARGIN = 60
"""How much later than a command's deadline its Job's own comes. That deletes the logs, and is for a run that died."""

NOT_DEPLOYED = "it has not been deployed to the end; see its status, and deploy it again"
_NO_STORE = "there is no such store; check name and namespace, or deploy it first"


def titled(work: Callable[..., Object]) -> Callable[..., Object]:
    """Make a command name its store in its message, its warnings and its errors, and its server in its result."""

    def run(client: Client, identity: Identity, *options: object) -> Object:
        title = f"FeatureStore {identity}"
        try:
            result = work(client, identity, *options)
        except FeastOpsError as error:
            raise StoreError(f"{title}: {error}") from error
        warnings = filled(warnings=[f"{title}: {warning}" for warning in result.pop("warnings", ())])
        return result | warnings | {"server": client.connection.server, "msg": f"{title}: {result['msg']}"}

    return run


@dataclass(frozen=True)
class Target:
    client: Client
    live: Object
    """The store's record or custom resource."""
    store: Store
    deployment: Object
    clock: Clock
    """Keeps the command's deadline."""

    @classmethod
    def find(
        cls, client: Client, identity: Identity, deadline: int, show: Callable[[str], None], *, releasing: bool = False
    ) -> Target:
        """Read the store, and fail unless its deployed spec and the servers' Deployment agree.

        The spec decides where a command runs, and the Deployment what it runs with. If they were of different specs, a
        Job could work on a file of its own and report success. Any spec that is `releasing` has stores that Jobs reach.
        """
        live = _find_owner(client, identity)
        status, deployment = Status.of(live), client.get(servers_ref(identity))
        if not deployment or not status.applied:
            raise StoreError(NOT_DEPLOYED)
        if takeover.literal_configs(deployment):
            raise StoreError("its Deployment is still the Go operator's; take the store over with from_cluster first")
        if not (store := status.store(identity)):
            raise StoreError("status.applied is not a spec that this version knows; deploy the store again")
        if not (releasing or _is_made_from(deployment, status, live)):
            raise StoreError(
                f"Deployment {identity.child()} may not be made from the spec in status.applied, as after a deploy "
                "that has failed or has not finished; see its status, and deploy it again"
            )
        if not set(store.servers) <= {it["name"] for it in pod_of(deployment)["containers"]}:
            raise StoreError(f"Deployment {identity.child()} does not have the servers of its spec; deploy it again")
        store = as_deployed(Store.of(identity, store.spec, live["metadata"].get("annotations", {})), deployment)
        clock = Clock(deadline, lambda line: show(f"{line} (FeatureStore {identity})"))
        return cls(client, live, _with_local_files(client, store, deployment), deployment, clock)

    @property
    def owner(self) -> Owner:
        return owner_of(self.live)

    def refuse_if_paused(self, verb: str) -> None:
        if is_owner_paused(self.store.id, self.live):
            raise StoreError(f'it is paused by the annotation {PAUSED}: "true"; take that off to {verb} it')

    def refuse_if_replaced(self) -> None:
        """Fail if the servers have other pods by now. Work made from the old ones could go to the old stores."""
        if dig(self.client.get(Ref.of(self.deployment)), "spec", "template", "spec") != pod_of(self.deployment):
            raise StoreError("it has been deployed anew while this run was waiting for its turn; run again")

    def serving_pod(self) -> Object:
        """Return the newest pod that is ready. Under a rollout that is stuck, that is an old one."""
        pods = workloads.all_pods(Snapshot(self.client, [self.store.id]), self.store.id, self.deployment)
        # A server that is too busy for its probe still has its files.
        started = [pod for pod in pods if dig(statuses(pod), self.store.main_server, "started")]
        if usable := [pod for pod in pods if not waiting_for(pod)] or started:
            return usable[0]
        raise StoreError(
            f"the command must run in the serving pod, and {waiting_for(pods[0]) if pods else 'there is none'}; "
            "deploy the store with wait: true first"
        )

    def until_deadline(self, grace: int) -> list[str]:
        """Return the words that end a command in a pod at the deadline, as closing the connection does not."""
        return ["timeout", f"--kill-after={grace}", str(max(1, math.ceil(self.clock.left)))]

    def job(self, spec: Object, purpose: str) -> Object:
        """Return a Job of that spec. It goes with the store, whose labels keep its configuration from being pruned."""
        name = jobs.name_for(self.store.id, purpose, secrets.token_hex(3))
        job = child(self.store, "Job", name, "job", spec=spec)
        labels_and_annotations([job], self.store)
        kind = {key: self.live[key] for key in ("apiVersion", "kind")}
        return with_owner(job, kind | {key: self.live["metadata"][key] for key in ("name", "uid")})


def _find_owner(client: Client, identity: Identity) -> Object:
    try:
        if live := stores.find_store(Snapshot(client), identity):
            return live
    except ApiError as error:
        if not stores.hides_resources(error):
            raise
        raise StoreError(f"{_NO_STORE}. If an operator runs it, ask for the right to get FeatureStores") from None
    raise StoreError(_NO_STORE)


def _is_made_from(deployment: Object, status: Status, owner: Object) -> bool:
    if status.deployed:
        return annotation(deployment, DIGEST) == status.deployed.deployment_digest
    # Release 1.0.0 wrote this status, or its CRD drops that field. Then only a run that finished is proof.
    return status.is_settled and owner["metadata"].get("generation", status.generation) == status.generation


def _with_local_files(client: Client, store: Store, deployment: Object) -> Store:
    """Return the store with what only its configuration tells: which of its databases are files in the pod."""
    if not (name := config_secret_name(deployment)):
        return store
    if not (config := config_in(client.get(Ref("Secret", store.id.namespace, name)))):
        raise StoreError(f"Secret {name}, which holds its configuration, is gone; deploy the store again")
    return located(store, config)
