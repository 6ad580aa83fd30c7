"""The steps that bring one store's objects in line with what was rendered, and the accounts that its pods may use."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property

from ..._cluster.client import concurrently
from ..._data import Object, dig, leaves
from ..._errors import Problem, SpecError, StoreError, dotted
from ..._kinds import CHILDREN, CLAIM, Ref
from ..._labels import DIGEST, MANAGER, OPERATOR_HOME, RENDERED, SUSPENDED, is_reserved, store_named_by
from ..._live import reclaim, takeover
from ..._live.managed_fields import applied_by
from ..._live.metadata import controller, is_being_deleted
from ..._live.owners import Record, is_adoptable, is_ours, not_ours, reference
from ..._live.takeover import allows
from ..._live.templates import unsafe_replica_sets
from ..._observe.snapshot import Snapshot
from ..._render.alerts import before_release
from ..._render.endpoints import EXPOSING_KINDS
from ..._spec.store import UPGRADE, Identity, Store
from ..resolve import Rendered
from ..sealing import sealed
from ..steps import ApplyStep, Delete, Step, UpdateDeployment
from . import claims
from .compare import stamped
from .context import Context, Draft, Pinned
from .holding import applied
from .remove import deletions, history, still_in_use, unlabelled

_RECORD_ORDER = 0


@dataclass(frozen=True, repr=False)
class Children:
    steps: list[Step]
    live: dict[Ref, Object]
    """The store's candidates as they are now."""
    taking_over: bool
    restarts: bool
    """Whether the servers are to get new pods, in this pass or at the end of a release."""
    deferred: frozenset[str | None] | None
    """Under a partial pin, the components whose steps were left out."""


def plan_children(draft: Draft, pinned: Pinned, context: Context) -> Children:
    return _Comparison(draft, pinned.rendered, context).plan(pinned)


def _suits_old_pods(step: Step, identity: Identity) -> bool:
    """Say whether a step may be taken while the servers still run another spec."""
    if isinstance(step, Delete):  # An autoscaler must be gone before the number of replicas is set.
        return step.ref.kind == "HorizontalPodAutoscaler"
    if step.ref.kind in ("Service", *EXPOSING_KINDS) or step.component == "client":
        return step.action == "created"  # What leads clients to the old pods stays as it is.
    is_servers = step.ref == Ref("Deployment", identity.namespace, identity.child())
    return is_servers or step.stage in ("access", "claims", "configuration")


@dataclass(frozen=True)
class _Outcome:
    step: Step | None = None
    warning: str | None = None
    note: str | None = None


class _Comparison:
    def __init__(self, draft: Draft, rendered: Rendered, context: Context) -> None:
        self._draft, self._rendered, self._context, self._owner = draft, rendered, context, draft.owner
        self._snapshot, self._comparer = context.snapshot, context.comparer
        self._in_namespace = context.snapshot.has_namespace(draft.id.namespace)
        self._wanted = {Ref.of(item): item for item in rendered.objects if not CHILDREN[item["kind"]].shared}

    def plan(self, pinned: Pinned) -> Children:
        draft, owner, wanted = self._draft, self._owner, self._wanted
        needed = {ref.kind for ref in wanted if CHILDREN[ref.kind].optional}
        live = self._snapshot.children(owner, needed)
        wanted = {ref: item for ref, item in wanted.items() if ref.kind not in self._snapshot.unseen[draft.id]}
        # No list shows someone else's object of our name, and that must be found before anything is written.
        unlisted = concurrently(self._snapshot.get, [ref for ref in wanted if ref not in live])
        live |= {Ref.of(item): item for item in unlisted if item}
        ours = [item for ref, item in live.items() if ref.namespace and is_ours(item, owner, wanted=ref in wanted)]
        taking_over = any(takeover.wrote(item) for item in ours if item["kind"] != CLAIM)

        record = self._record(owner, needed) if isinstance(owner, Record) else None
        deployment = live.get(servers := Ref("Deployment", draft.id.namespace, draft.id.child()))
        outcomes = concurrently(lambda ref: self._child(stamped(wanted[ref]), live.get(ref), deployment), wanted)
        draft.warnings.extend(it.warning for it in outcomes if it.warning)
        draft.notes.extend(it.note for it in outcomes if it.note)

        if ours and self._may_have_left_something():
            live |= unlabelled(owner, self._snapshot, {*live, *wanted}, taking_over=taking_over)
        past = history(draft.id, self._snapshot, live, wanted)
        kept = {*wanted, *self._rendered.kept, *still_in_use(draft.id, past)}
        if account := self._rendered.store.extensions.service_account:
            kept.add(Ref("ServiceAccount", draft.id.namespace, account.name))
        steps = [
            record,
            *(it.step for it in outcomes),
            *claims.disownings(draft.id, [item for ref, item in live.items() if ref.kind == CLAIM]),
            *deletions(owner, live, kept, self._comparer, removing=False),
            *map(self._comparer.deletion, [] if self._rendered.held else unsafe_replica_sets(draft.id, past)),
        ]
        new_rules = (ref for ref in wanted if pinned.is_partial and ref.kind == "PrometheusRule" and ref not in live)
        for_now = pinned.interim | {ref: stamped(before_release(wanted[ref])) for ref in new_rules}
        # A workload that waits has been compared all the same, so the server has refused by now what it never takes.
        planned = [step for step in steps if step and step.ref not in for_now]
        due = [step for step in planned if not pinned.is_partial or _suits_old_pods(step, draft.id)]
        deferred = frozenset(step.component for step in planned if step not in due) if pinned.is_partial else None
        interim = (self._child(item, live.get(ref), deployment).step for ref, item in for_now.items() if item)
        due += [*filter(None, interim), *map(self._comparer.deletion, pinned.obsolete)]
        restarts = any(isinstance(it, UpdateDeployment) and it.restarts and it.ref == servers for it in steps)
        distinct = list({(step.ref, type(step)): step for step in due}.values())
        return Children(distinct, live, taking_over, restarts, deferred)

    def _may_have_left_something(self) -> bool:
        """Say whether an earlier spec may have left an object that no label shows. Looking costs many reads."""
        status = self._owner.status
        is_same = status.applied == applied(self._rendered, status.applied)
        return not (status.is_settled and status.generation is not None and is_same)

    def _record(self, record: Record, needed: set[str]) -> Step | None:
        manifest, live = self._draft.manifest, self._draft.live_owner
        desired = stamped(record.manifest(manifest, record.kinds_had | needed, self._context.settings.fleet))
        if live:
            step = self._comparer.update(desired, live, None)
        else:
            step = self._comparer.creation(desired, in_namespace=self._in_namespace, thorough=bool(manifest.labels))
        return step and step.model_copy(update={"stage": "access", "order": _RECORD_ORDER})

    def _child(self, desired: Object, live: Object | None, deployment: Object | None) -> _Outcome:
        ref = Ref.of(desired)
        given = self._context.companions.as_it_will_be(ref)
        if ref.kind == CLAIM:
            if existing := given or live:
                return _Outcome(warning=claims.check_existing(desired, existing))
            return _Outcome(self._comparer.new_claim(desired, in_namespace=self._in_namespace))
        if given:
            raise StoreError(f"{ref} is in the input, but is one of the store's own objects; rename or remove it")
        borrowable = (ref.kind, ref.name) in self._rendered.borrowable
        step: ApplyStep | None
        if live is None:
            step = self._comparer.creation(desired, in_namespace=self._in_namespace or not ref.namespace)
        elif is_ours(live, self._owner, wanted=True) or (
            not borrowable and is_adoptable(live, self._owner, deployment)
        ):
            owner, adopting = self._owner_for(ref)
            keys = self._earlier_keys if reclaim.has_other_writer(live) else ()
            step = self._comparer.update(desired, live, owner, adopting=adopting, keys=keys)
        elif borrowable:
            return _Outcome(note=f"{ref} is not this store's, and is used as it is")
        elif is_made_in_advance(live, self._draft.id):
            lack = shortfall(desired, live)
            return _Outcome(warning=lack, note=None if lack else f"{ref} is not this store's, and is used as it is")
        else:
            raise not_ours(live, self._draft.id)
        update = {"owner": "store" if ref.namespace else "namespace", "borrowable": borrowable}
        return _Outcome(step and step.but(**update, manifest=sealed(step.manifest, live, deployment)))

    @cached_property
    def _earlier_keys(self) -> set[str]:
        """Every key of the deployed spec. The labels and annotations that it gave the objects are among them."""
        return {
            DIGEST,
            RENDERED,
            SUSPENDED,
            UPGRADE,
            *(str(path[-1]) for path, _value in leaves(self._owner.status.applied) if path),
        }

    def _owner_for(self, ref: Ref) -> tuple[Object | None, bool]:
        """Return the reference that the object should have, and whether that owner is yet to be created."""
        if ref.namespace:
            return (reference(self._owner.ref, self._owner.uid), False) if self._owner.uid else (None, True)
        namespace = self._snapshot.namespace(self._draft.id.namespace)
        uid = dig(namespace, "metadata", "uid")
        return reference(Ref("Namespace", "", self._draft.id.namespace), uid) if uid else None, namespace is None


def refuse_beside_operator(store: Store, snapshot: Snapshot) -> None:
    """Fail a store in the operator's namespace, where its CronJob could exec into the operator's pod."""
    if snapshot.list("ServiceAccount", store.id.namespace, OPERATOR_HOME):
        text = "is the operator's own, where a store could borrow its rights; move the store, or the operator"
        raise SpecError([Problem(dotted("metadata.namespace"), text)])


def check_account(store: Store, snapshot: Snapshot) -> None:
    """Fail unless the account that `extensions.serviceAccount.name` asks for exists, and may be used."""
    settings, path = store.extensions.service_account, dotted("spec.extensions.serviceAccount.name")
    if not settings or not settings.name:
        return
    ref = Ref("ServiceAccount", store.id.namespace, settings.name)
    account = snapshot.get(ref)
    if account is None and ref.name != "default":  # Kubernetes is about to create that one.
        raise SpecError([Problem(path, f"there is no {ref}; create it, or remove this to get one of the store's own")])
    if dig(account, "metadata", "labels", "app.kubernetes.io/name") == MANAGER:
        raise SpecError([Problem(path, f"{ref} is the operator's own; name another")])


def is_made_in_advance(live: Object, identity: Identity) -> bool:
    """Say whether someone else's object of a child's name may be used as it is.

    Another store's may not, as it goes with that store, and neither may the operator's, whose rights are far wider.
    """
    labels = live["metadata"].get("labels", {})
    is_a_stores = applied_by(live) or (controller(live) or {}).get("kind") == "FeatureStore"
    is_taken = is_a_stores or store_named_by(labels) not in (None, identity.name)
    is_operators = labels.get("app.kubernetes.io/name") == MANAGER
    is_usable = live["kind"] in ("ServiceAccount", "Role", "RoleBinding") and not is_being_deleted(live)
    return is_usable and not is_taken and not is_operators


def shortfall(desired: Object, live: Object) -> str | None:
    """Return a warning if such an object lacks something that the store's own would have."""
    theirs = live["metadata"].get("annotations", {})
    annotations = desired["metadata"].get("annotations", {}).items()
    lacks = [f"the annotation {key}" for key, value in annotations if not is_reserved(key) and theirs.get(key) != value]
    bound = {(it["kind"], it["name"]) for it in live.get("subjects") or ()}
    lacks += [
        f"the subject {it['name']}" for it in desired.get("subjects", ()) if (it["kind"], it["name"]) not in bound
    ]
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
