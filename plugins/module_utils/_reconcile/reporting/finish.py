"""The last stage: write each store's status, wait if asked to, and write it again."""

from __future__ import annotations

from ..._cluster.client import Client, concurrently
from ..._data import Object, dig
from ..._kinds import Ref
from ..._live.readiness import unfinished
from ..._live.status import write_status
from ..._observe.snapshot import Survey
from ..._observe.workloads import Workloads
from ..._render.addresses import external_addresses
from ..plan import Plan, StorePlan
from ..planning import prune
from ..planning.compare import Comparer
from ..settings import Settings
from . import events, status
from .waiting import Waiting


def finish(plan: Plan, client: Client, settings: Settings) -> None:
    stores = [store for store in plan.stores if not store.paused and not store.removing]
    before = {store.id: store.owner.status for store in stores}
    _write_statuses(plan, client, stores)
    if plan.check_mode:
        return
    for store in plan.stores:
        if store.removing and store.error and store.owner.kind == "FeatureStore":
            _settle_failed_removal(client, store)
    if settings.wait:
        waited_for = [store for store in stores if store.active and store.owner.status["phase"] != "Ready"]
        Waiting(client, settings.wait_timeout, settings.progress).until_ready(waited_for)
        # A rollout that does not finish is Pending, with its cause: the next run, waiting or not, finds the same.
        errors = {store.id: store.error for store in waited_for}
        for store in waited_for:
            store.error = ""
        _write_statuses(plan, client, waited_for)
        for store in waited_for:
            store.error = errors[store.id] or store.error
    _remove_leaks(client, [store for store in stores if store.taking_over and store.active])
    resources = [store for store in stores if store.owner.kind == "FeatureStore"]
    concurrently(lambda store: events.report(client, store, before[store.id]), resources)


def _settle_failed_removal(client: Client, store: StorePlan) -> None:
    """A failure keeps the finalizer, which must not hold up a namespace. That owns the cluster bindings anyway."""
    with store.failing_alone():
        if dig(client.get(Ref("Namespace", "", store.id.namespace)), "metadata", "deletionTimestamp"):
            store.notes.append(f"its clean-up was given up, as its namespace is being deleted: {store.error}")
            store.error = ""
        else:
            events.report_failed_removal(client, store)


def _write_statuses(plan: Plan, client: Client, stores: list[StorePlan]) -> None:
    workloads = Workloads(client, (store.id for store in stores if store.components))

    def write(store: StorePlan) -> None:
        deployments: dict[str, Object] = {}
        pods: list[Object] = []
        if store.components:
            with store.failing_alone():
                deployments = _deployments(plan, store, workloads)
                if assigned := external_addresses(store.id, filter(None, map(client.get, store.exposing))):
                    store.status["externalAddresses"] = assigned | store.status.get("externalAddresses", {})
                if any(map(unfinished, deployments.values())):
                    pods = workloads.pods_if_allowed(store.id)
        new = status.compute(store, deployments, pods)
        if store.owner.uid and not plan.check_mode:
            with store.failing_alone():
                write_status(client, store.id, store.owner, new)
            new = status.compute(store, deployments, pods) if store.error and new["phase"] != "Failed" else new
        store.owner.status = new

    concurrently(write, stores)


def _deployments(plan: Plan, store: StorePlan, workloads: Workloads) -> dict[str, Object]:
    """In check mode, one that would change has not rolled out."""
    changed = {change["name"] for change in store.changes if change["kind"] == "Deployment"} if plan.check_mode else ()
    return {name: item for name, item in workloads.deployments(store.id).items() if name not in changed}


def _remove_leaks(client: Client, stores: list[StorePlan]) -> None:
    """A takeover empties the Go operator's last ReplicaSet. One that still has pods is left for the next run."""
    survey, comparer = Survey(client, (store.id for store in stores)), Comparer(client, False, False)
    for store in stores:
        with store.failing_alone():
            found = [*survey.labelled(store.id, "ReplicaSet").values(), *prune.early_replica_sets(store.id, survey)]
            for step in map(comparer.deletion, prune.leaking_replica_sets(store.id, found)):
                if client.delete(step.ref, step.uid):
                    store.changes.append(step.change())
