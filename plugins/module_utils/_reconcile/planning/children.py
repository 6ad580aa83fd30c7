"""The steps that bring one store's objects in line with what was rendered."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

from ..._cluster.client import concurrently
from ..._data import Object, dig, leaves
from ..._errors import StoreError
from ..._kinds import CHILDREN, CLAIM, Ref
from ..._labels import DIGEST, MANAGER, RENDERED, REVISION, SUSPENDED, is_reserved, store_named_by
from ..._live import reclaim, takeover
from ..._live.managed_fields import applied_by
from ..._live.metadata import annotation, controller, is_being_deleted
from ..._live.owners import Owner, Record, is_adoptable, is_named_for_content, is_ours, not_ours, reference, servers_ref
from ..._live.status import Status
from ..._live.takeover import allows
from ..._live.templates import unsafe_replica_sets
from ..._observe import workloads
from ..._observe.snapshot import Snapshot
from ..._render.endpoints import EXPOSING_KINDS
from ..._render.monitoring import before_release
from ..._spec.references import named_in
from ..._spec.store import UPGRADE, Identity
from ..resolve import Rendered
from ..steps import ApplyStep, Delete, Step, UpdateDeployment, sealed
from . import claims
from .compare import as_packed, stamped
from .context import Context, Draft, Pinned
from .holding import applied
from .remove import deletions, unlabelled

_RECORD_ORDER = 0


class Children(NamedTuple):
    steps: list[Step]
    live: dict[Ref, Object]
    """The store's candidates as they are now."""
    taking_over: bool
    restarts: bool
    """Whether the servers are to get new pods, in this pass or at the end of a release."""
    deferred: frozenset[str | None] | None
    """Under a partial pin, the components whose steps were left out."""


class _Outcome(NamedTuple):
    step: Step | None = None
    warning: str | None = None
    note: str | None = None


def plan_children(draft: Draft, pinned: Pinned, context: Context) -> Children:
    owner, rendered, snapshot, comparer = draft.owner, pinned.rendered, context.snapshot, context.comparer
    wanted = {ref: item for ref, item in rendered.by_ref.items() if not CHILDREN[ref.kind].shared}
    needed = {ref.kind for ref in wanted if CHILDREN[ref.kind].optional}
    live = snapshot.children(owner, needed)
    wanted = {ref: item for ref, item in wanted.items() if ref.kind not in snapshot.unseen[draft.id]}
    # No list shows someone else's object of our name, and that must be found before anything is written.
    unlisted = concurrently(snapshot.get, [ref for ref in wanted if ref not in live])
    live |= {Ref.of(item): item for item in unlisted if item}
    ours = [item for ref, item in live.items() if ref.namespace and is_ours(item, owner, wanted=ref in wanted)]
    taking_over = any(takeover.wrote(item) for item in ours if item["kind"] != CLAIM)

    record = _record(owner, draft, needed, context) if isinstance(owner, Record) else None
    compare = partial(_child, owner, rendered, live, context)
    outcomes = concurrently(lambda ref: compare(stamped(as_packed(wanted[ref], live.get(ref)))), wanted)
    draft.warnings += (it.warning for it in outcomes if it.warning)
    draft.notes += (it.note for it in outcomes if it.note)

    if ours and _may_have_left_something(owner.status, rendered):
        live |= unlabelled(owner, snapshot, {*live, *wanted}, taking_over=taking_over)
    past = _history(draft.id, snapshot, live, wanted)
    kept = {*wanted, *rendered.kept, *_still_in_use(draft.id, past)}
    if account := rendered.store.extensions.service_account:
        kept.add(Ref("ServiceAccount", draft.id.namespace, account.name))
    steps = [
        *filter(None, [record, *(it.step for it in outcomes)]),
        *claims.disownings(draft.id, [item for ref, item in live.items() if ref.kind == CLAIM]),
        *deletions(owner, live, kept, comparer, removing=False),
        *map(comparer.deletion, [] if rendered.held else unsafe_replica_sets(draft.id, past)),
    ]
    new_rules = (ref for ref in wanted if pinned.is_partial and ref.kind == "PrometheusRule" and ref not in live)
    for_now = pinned.interim | {ref: stamped(before_release(wanted[ref])) for ref in new_rules}
    # A workload that waits has been compared all the same, so the server has refused by now what it never takes.
    planned = [step for step in steps if step.ref not in for_now]
    due = [step for step in planned if not pinned.is_partial or _suits_old_pods(step, draft.id)]
    deferred = frozenset(step.component for step in planned if step not in due) if pinned.is_partial else None
    interim = (compare(item).step for item in for_now.values() if item)
    due += [*filter(None, interim), *map(comparer.deletion, pinned.obsolete)]
    restarts = any(isinstance(it, UpdateDeployment) and it.restarts and it.ref == servers_ref(draft.id) for it in steps)
    distinct = list({(step.ref, type(step)): step for step in due}.values())
    return Children(distinct, live, taking_over, restarts, deferred)


def _record(record: Record, draft: Draft, needed: set[str], context: Context) -> Step | None:
    desired = stamped(record.manifest(draft.manifest, record.kinds_had | needed, context.settings.fleet))
    if draft.live_owner:
        step = context.comparer.update(desired, draft.live_owner, None)
    else:
        in_namespace = context.snapshot.has_namespace(draft.id.namespace)
        step = context.comparer.creation(desired, in_namespace=in_namespace, thorough=bool(draft.manifest.labels))
    return step and step.but(stage="access", order=_RECORD_ORDER)


def _child(owner: Owner, rendered: Rendered, found: dict[Ref, Object], context: Context, desired: Object) -> _Outcome:
    ref, comparer, namespace = Ref.of(desired), context.comparer, context.snapshot.namespace(owner.id.namespace)
    live, servers, given = found.get(ref), found.get(servers_ref(owner.id)), context.companions.get(ref)
    if ref.kind == CLAIM:
        if existing := given or live:
            return _Outcome(warning=claims.check_existing(desired, existing))
        return _Outcome(comparer.new_claim(desired, in_namespace=namespace is not None))
    if given:
        raise StoreError(f"{ref} is in the input, but is one of the store's own objects; rename or remove it")
    borrowable = (ref.kind, ref.name) in rendered.borrowable
    step: ApplyStep | None
    if live is None:
        step = comparer.creation(desired, in_namespace=namespace is not None or not ref.namespace)
    elif is_ours(live, owner, wanted=True) or (not borrowable and is_adoptable(live, owner, servers)):
        parent, uid, adopting = owner.ref, owner.uid, not owner.uid
        if not ref.namespace:  # A cluster-wide object belongs to the store's namespace.
            parent, uid = Ref("Namespace", "", owner.id.namespace), dig(namespace, "metadata", "uid")
            adopting = namespace is None
        keys = _earlier_keys(owner.status) if reclaim.has_other_writer(live) else ()
        step = comparer.update(desired, live, reference(parent, uid) if uid else None, adopting=adopting, keys=keys)
    elif borrowable or _is_made_in_advance(live, owner.id):
        lack = None if borrowable else _shortfall(desired, live)
        return _Outcome(warning=lack, note=None if lack else f"{ref} is not this store's, and is used as it is")
    else:
        raise not_ours(live, owner.id)
    update = {"owner": "store" if ref.namespace else "namespace", "borrowable": borrowable}
    return _Outcome(step and step.but(**update, manifest=sealed(step.manifest, live, servers)))


def _earlier_keys(status: Status) -> set[str]:
    """Return every key of the deployed spec. The labels and annotations that it gave the objects are among them."""
    return {DIGEST, RENDERED, SUSPENDED, UPGRADE, *(str(path[-1]) for path, _value in leaves(status.applied) if path)}


def _may_have_left_something(status: Status, rendered: Rendered) -> bool:
    """Say whether an earlier spec may have left an object that no label shows. Looking costs many reads."""
    is_same = status.applied == applied(rendered, status.applied)
    return not (status.is_settled and status.generation is not None and is_same)


def _history(identity: Identity, snapshot: Snapshot, live: dict[Ref, Object], wanted: Collection[Ref]) -> list[Object]:
    """Return the store's ReplicaSets and Jobs. They are read only if it has had an earlier revision."""
    has_old_content = any(ref not in wanted and is_named_for_content(ref, identity) for ref in live)
    if not has_old_content and {annotation(item, REVISION) for item in live.values()} <= {None, "1"}:
        return []
    reads = [workloads.replica_sets, workloads.early_replica_sets, *([workloads.jobs] if has_old_content else [])]
    found = (item for items in concurrently(lambda read: read(snapshot, identity), reads) for item in items)
    # The revisions of a Deployment that is pruned go with it, and so keep nothing alive.
    pruned = {item["metadata"]["uid"] for ref, item in live.items() if ref.kind == "Deployment" and ref not in wanted}
    return [item for item in found if dig(controller(item), "uid") not in pruned]


def _still_in_use(identity: Identity, past: list[Object]) -> Iterator[Ref]:
    """Yield the configurations that old pods restart with, and that `kubectl rollout undo` goes back to."""
    for item in past:
        for kind, name in named_in(dig(item, "spec", "template", "spec") or {}):
            if is_named_for_content(ref := Ref(kind, identity.namespace, name), identity):
                yield ref


def _suits_old_pods(step: Step, identity: Identity) -> bool:
    """Say whether a step may be taken while the servers still run another spec."""
    if isinstance(step, Delete):  # An autoscaler must be gone before the number of replicas is set.
        return step.ref.kind == "HorizontalPodAutoscaler"
    if step.ref.kind in ("Service", *EXPOSING_KINDS) or step.component == "client":
        return step.action == "created"  # What leads clients to the old pods stays as it is.
    return step.ref == servers_ref(identity) or step.stage in ("access", "claims", "configuration")


def _is_made_in_advance(live: Object, identity: Identity) -> bool:
    """Say whether someone else's object of a child's name may be used as it is.

    Another store's may not, as it goes with that store, and neither may the operator's, whose rights are far wider.
    """
    labels = live["metadata"].get("labels", {})
    is_a_stores = applied_by(live) or (controller(live) or {}).get("kind") == "FeatureStore"
    is_taken = is_a_stores or store_named_by(labels) not in (None, identity.name)
    is_operators = labels.get("app.kubernetes.io/name") == MANAGER
    is_usable = live["kind"] in ("ServiceAccount", "Role", "RoleBinding") and not is_being_deleted(live)
    return is_usable and not is_taken and not is_operators


def _shortfall(desired: Object, live: Object) -> str | None:
    """Return a warning if such an object lacks something that the store's own would have."""
    theirs = live["metadata"].get("annotations", {})
    annotations = desired["metadata"].get("annotations", {}).items()
    lacks = [f"the annotation {key}" for key, value in annotations if not is_reserved(key) and theirs.get(key) != value]
    bound = {(it["kind"], it["name"]) for it in live.get("subjects") or ()}
    subjects = desired.get("subjects", ())
    lacks += [f"the subject {it['name']}" for it in subjects if (it["kind"], it["name"]) not in bound]
    if desired.get("roleRef") != live.get("roleRef"):
        lacks.append(f"the Role {desired['roleRef']['name']}")
    rights = (
        (verb, rule["apiGroups"][0], resource)
        for rule in desired.get("rules", ())
        for resource, verb in itertools.product(rule["resources"], rule["verbs"])
    )
    missing = {resource for verb, group, resource in rights if not allows(live, verb, group, resource)}
    lacks += [f"rights on {', '.join(sorted(missing))}"] if missing else []
    if not lacks:
        return None
    return (
        f"{Ref.of(live)} is not this store's, and is used as it is, but lacks {' and '.join(lacks)}; "
        "add what the store needs, or delete it to get one of the store's own"
    )
