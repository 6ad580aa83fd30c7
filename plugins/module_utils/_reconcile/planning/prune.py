"""What a store has and no longer wants."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection

from ..._cluster.client import concurrently
from ..._data import Object, dig
from ..._kinds import CHILDREN, CLAIM, Ref
from ..._labels import REVISION
from ..._live import takeover
from ..._live.metadata import annotation, controller, is_being_deleted
from ..._live.owners import Owner, record_ref
from ..._live.ownership import fixed_names, is_named_for_content, is_ours
from ..._observe import workloads
from ..._observe.snapshot import Snapshot
from ..._spec.references import named_in
from ..._spec.store import Identity
from ..steps import Delete
from .compare import Comparer


def unlabelled(owner: Owner, snapshot: Snapshot, known: Collection[Ref], *, taking_over: bool) -> dict[Ref, Object]:
    """Find the children that no list shows: their labels were stripped, or an early Go operator made them."""

    def read(ref: Ref) -> Object | None:
        return snapshot.get_if_allowed(ref) if CHILDREN[ref.kind].optional else snapshot.get(ref)

    had = owner.kinds_had
    names = [*fixed_names(owner.id), *sorted(owner.status.chosen_names(owner.id))]
    refs = [ref for ref in names if ref not in known and (ref.kind in had or not CHILDREN[ref.kind].rare)]
    roles = snapshot.list("Role", owner.id.namespace, takeover.roles_selector(owner.id)) if taking_over else []
    return {Ref.of(item): item for item in (*concurrently(read, refs), *roles) if item}


def deletions(
    owner: Owner, live: dict[Ref, Object], kept: Collection[Ref], comparer: Comparer, *, removing: bool
) -> list[Delete]:
    """Plan to delete each of the store's objects that is not to be kept. Claims and the record are not among them."""
    stale = [
        item
        for ref, item in sorted(live.items())
        if ref not in kept
        and ref.kind != CLAIM
        and ref != record_ref(owner.id)
        and is_ours(item, owner)
        and not is_being_deleted(item)
    ]
    return concurrently(lambda item: comparer.deletion(item, _stage(owner.id, Ref.of(item), removing)), stale)


def history(identity: Identity, snapshot: Snapshot, live: dict[Ref, Object], wanted: Collection[Ref]) -> list[Object]:
    """Return the store's ReplicaSets and Jobs. They are read only if it has had an earlier revision."""
    has_old_content = any(ref not in wanted and is_named_for_content(ref, identity) for ref in live)
    if not has_old_content and {annotation(item, REVISION) for item in live.values()} <= {None, "1"}:
        return []
    reads: list[Callable[[], list[Object]]] = [
        functools.partial(workloads.replica_sets, snapshot, identity),
        functools.partial(workloads.early_replica_sets, snapshot, identity),
        lambda: list(snapshot.labelled(identity, "Job").values()) if has_old_content else [],
    ]
    # The revisions of a Deployment that is pruned go with it, and so keep nothing alive.
    pruned = {item["metadata"]["uid"] for ref, item in live.items() if ref.kind == "Deployment" and ref not in wanted}
    found = (item for items in concurrently(lambda read: read(), reads) for item in items)
    return [item for item in found if dig(controller(item), "uid") not in pruned]


def still_in_use(identity: Identity, past: list[Object]) -> set[Ref]:
    """Return the configurations that old pods restart with, and that `kubectl rollout undo` goes back to."""
    named = {source for item in past for source in named_in(dig(item, "spec", "template", "spec") or {})}
    refs = (Ref(kind, identity.namespace, name) for kind, name in named)
    return {ref for ref in refs if is_named_for_content(ref, identity)}


def _stage(identity: Identity, ref: Ref, removing: bool) -> str:
    if ref.kind == "HorizontalPodAutoscaler" and not removing:
        return "deployments"  # Or it would rescale the Deployment after we have set its replicas.
    if removing and ref == Ref("ConfigMap", identity.namespace, identity.child("client")):
        return "configuration"  # Or another run could announce the store again, after our discovery stage.
    return "prune"
