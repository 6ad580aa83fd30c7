"""Removes the stores that a fleet has and its input lacks, once the input's own stores have been waited for."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from ..._cluster.client import Client
from ..._cluster.errors import if_allowed
from ..._errors import FeastOpsError, contained
from ..._input.documents import STORE_API_VERSION, STORE_KIND, Document
from ..._live.owners import identity_of
from ..._live.status import Status
from ..._observe.fleets import find_members
from ..._observe.stores import list_stores
from ..._spec.store import Identity
from ..._stages import WRITING_STAGES
from ..plan import Deploy, Fleet, Remove
from ..planning.planner import make_plan
from ..progress import Pruning, Run
from ..settings import Settings
from ..steps import Step
from ..writing import write_stage
from . import sparing
from .sparing import User

ORIGIN = "no longer in the input"


@dataclass(frozen=True)
class Pruned:
    """The outcome of pruning, with the run that removed the stores if there was one."""

    pruning: Pruning
    removal: Run | None = None
    steps: list[Step] = field(default_factory=list)
    error: str = ""
    """Why it could not be told which stores may go."""


def prune(fleet: Fleet, run: Run, statuses: Mapping[Identity, Status], client: Client, settings: Settings) -> Pruned:
    """Remove those of the fleet's missing stores that may go. `statuses` are the new ones of the input's stores."""
    if not fleet.missing:
        return Pruned(Pruning(fleet.name, [], {}))
    if reason := sparing.reason_to_keep_all(fleet, run, statuses.values()):
        return Pruned(Pruning(fleet.name, [], dict.fromkeys(fleet.missing, reason)))
    try:
        with contained():
            return _prune(fleet, run, statuses, client, settings)
    except FeastOpsError as error:
        kept = dict.fromkeys(fleet.missing, "the cluster could not be read; run again")
        return Pruned(Pruning(fleet.name, [], kept), error=f'fleet "{fleet.name}": nothing was pruned: {error}')


def _prune(fleet: Fleet, run: Run, statuses: Mapping[Identity, Status], client: Client, settings: Settings) -> Pruned:
    if settings.probe and not settings.check_mode and (failure := settings.probe(client, list(statuses))):
        reason = f"nothing is pruned while a store does not serve: {failure}"
        return Pruned(Pruning(fleet.name, [], dict.fromkeys(fleet.missing, reason)))
    # The waves may have taken long. A store can have been paused or handed over since the plan.
    members = find_members(client, fleet.name, fleet.namespace, {it.namespace for it in fleet.missing}).records
    records = {store: members[store] for store in fleet.missing if store in members}
    hubs = {store for store, record in records.items() if sparing.serves_registry(record)}
    kept = sparing.spared(records, _users(run, statuses, client) if hubs else [], fleet.staying)
    if not (going := [store for store in records if store not in kept]):
        return Pruned(Pruning(fleet.name, [], kept))
    removal, steps = _remove(going, hubs, fleet, client, settings)
    pruned = [store.id for store, progress in removal.stores if progress.is_complete(store) and not progress.error]
    kept |= {store: sparing.HAS_FAILED for store in going if store not in pruned}
    return Pruned(Pruning(fleet.name, pruned, kept), removal, steps)


def _users(run: Run, statuses: Mapping[Identity, Status], client: Client) -> list[User] | None:
    """Return every store in the cluster, or None if we may not see them all."""
    if (owners := if_allowed(lambda: list_stores(client), None)) is None:
        return None
    deployed = {store.id: (store, store.intent) for store in run.plan.stores if isinstance(store.intent, Deploy)}
    users = [User(identity_of(it), Status.of(it)) for it in owners if identity_of(it) not in deployed]
    for identity, (store, deploy) in deployed.items():
        users.append(User(identity, deploy.published))
        # Until its rollout has ended, its old pods use what they used. Check mode takes it that it does end.
        if (status := statuses[identity]).phase != "Ready" and not run.plan.check_mode:
            last_ready = Status(applied=status.last_ready.spec if status.last_ready else None)
            users += [User(identity, store.owner.status), User(identity, last_ready)]
    return users


def _remove(
    stores: list[Identity], hubs: Collection[Identity], fleet: Fleet, client: Client, settings: Settings
) -> tuple[Run, list[Step]]:
    """Remove the stores as `state: absent` does, but never their claims. Hubs go last, and only if all else went."""
    head = {"apiVersion": STORE_API_VERSION, "kind": STORE_KIND}
    documents = [Document(ORIGIN, {**head, "metadata": {"name": it.name, "namespace": it.namespace}}) for it in stores]
    settings = replace(settings, documents=lambda: documents, absent=True, keep_data=True, fleet=fleet.name, waves=())
    removal, steps = Run(make_plan(client, settings)[0]), []
    for store, progress in removal.stores:
        progress.held = isinstance(store.intent, Remove)
    for are_hubs in (False, True):
        if any(progress.error for progress in removal.progress.stores):
            break
        for store, progress in removal.stores:
            progress.held &= (store.id in hubs) != are_hubs
        steps += [step for stage in WRITING_STAGES for step in write_stage(stage, removal, client, settings)]
    return removal, steps
