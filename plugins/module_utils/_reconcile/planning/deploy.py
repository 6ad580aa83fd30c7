"""The steps that bring one store's objects in line with what was rendered."""

from __future__ import annotations

from ..._data import Object, dig
from ..._errors import StoreError
from ..._kinds import Ref
from ..._labels import MANAGED_BY, MANAGER
from ..._live import claims
from ..._live import managed_fields as fields
from ..._live.ownership import is_ours, not_ours, owner_ref, reference
from ..._observe import stores as owners
from ..._observe.snapshot import OPTIONAL_KINDS, Survey
from ..._spec.manifest import Manifest
from ..plan import SharedStep, Step, StorePlan
from ..resolve import Rendered
from . import prune
from .compare import Comparer, stamped


class Deploying:
    """Works out `store.steps`. Nothing is stored on the server: its writes are dry runs."""

    def __init__(self, store: StorePlan, survey: Survey, comparer: Comparer, companions: dict[Ref, Object]) -> None:
        self._store, self._survey, self._comparer, self._companions = store, survey, comparer, companions
        self._in_namespace = survey.has_namespace(store.id.namespace)
        self.shared: list[SharedStep] = []

    def plan(self, manifest: Manifest, rendered: Rendered, live_owner: Object | None) -> None:
        store = self._store
        kinds = owners.kinds_ever_had(live_owner) | {item["kind"] for item in rendered.objects} & set(OPTIONAL_KINDS)
        live = self._survey.children(store.id, must_see=kinds)
        wanted = {Ref.of(item): item for item in rendered.objects}
        for ref in wanted.keys() - live.keys():
            if found := self._survey.get(ref):
                live[ref] = found
        ours = [item for ref, item in live.items() if ref.namespace and is_ours(item, store.id, store.owner)]
        store.taking_over = any(map(fields.left_by_go_operator, (it for it in ours if it["kind"] != claims.CLAIM)))

        steps = [self._record(manifest, kinds, live_owner)] if store.owner.kind == "ConfigMap" else []
        steps += (self._child(item, live.get(ref), rendered) for ref, item in wanted.items())
        if ours and self._spec_has_changed():
            live |= prune.strays(store, self._survey, live.keys() | wanted.keys())
        workloads = prune.history(store.id, self._survey, live, wanted)
        deletions = prune.plan_deletions(store, live, wanted.keys() | prune.configs_in_use(workloads), self._comparer)
        deletions += map(self._comparer.deletion, prune.leaking_replica_sets(store.id, workloads))
        releases = claims.releases(store.id, [item for ref, item in live.items() if ref.kind == claims.CLAIM])
        store.steps = [*releases, *deletions, *filter(None, steps)]

        deployments = [item for ref, item in wanted.items() if ref.kind == "Deployment"]
        store.deployments = [item["metadata"]["name"] for item in deployments]
        store.unused_claims = claims.unused(claims.made_by(store.id, live), deployments)
        self._note_restarts(live)

    def _spec_has_changed(self) -> bool:
        """Since the last run that finished. Only then can something be left that no label shows."""
        previous = self._store.owner.status
        by_us = any("observedGeneration" in condition for condition in previous.get("conditions", ()))
        return (
            not by_us or previous.get("phase") == "Failed" or previous.get("applied") != self._store.status["applied"]
        )

    def _record(self, manifest: Manifest, kinds: set[str], live: Object | None) -> Step | None:
        desired = stamped(owners.record(manifest, kinds))
        if live:
            step = self._comparer.update(desired, live, None)
        else:
            step = self._comparer.creation(desired, in_namespace=self._in_namespace, thorough=bool(manifest.labels))
        if step:
            step.stage = "access"
        return step

    def _child(self, desired: Object, live: Object | None, rendered: Rendered) -> Step | None:
        store, ref = self._store, Ref.of(desired)
        if ref.kind == claims.CLAIM:
            return self._claim(desired, self._companions.get(ref) or live)
        if ref in self._companions:
            raise StoreError(f"{ref} is in the input, but is one of the store's own objects; rename or remove it")
        if ref.kind == "ClusterRole":
            self._cluster_role(desired, live)
            return None
        borrowable = (ref.kind, ref.name) in rendered.borrowable
        step: Step | None
        if live is None:
            step = self._comparer.creation(stamped(desired), in_namespace=self._in_namespace or not ref.namespace)
        elif is_ours(live, store.id, store.owner):
            owner, adopting = self._owner_for(ref)
            step = self._comparer.update(stamped(desired), live, owner, adopting=adopting)
        elif borrowable:
            store.notes.append(f"{ref} is not this store's, and is used as it is")
            return None
        else:
            raise not_ours(live)
        if step:
            step.owner, step.borrowable = "store" if ref.namespace else "namespace", borrowable
        return step

    def _owner_for(self, ref: Ref) -> tuple[Object | None, bool]:
        """The reference that the object should have, and whether that owner is yet to be created."""
        store = self._store
        if ref.namespace:
            owner, uid = owner_ref(store.id, store.owner.kind), store.owner.uid
            return (reference(owner, uid), False) if uid else (None, True)
        namespace = self._survey.namespace(store.id.namespace)
        uid = dig(namespace, "metadata", "uid")
        return reference(Ref("Namespace", "", store.id.namespace), uid) if uid else None, namespace is None

    def _claim(self, desired: Object, live: Object | None) -> Step | None:
        if live is None:
            return self._comparer.creation(desired, in_namespace=self._in_namespace)
        claims.check_existing(self._store, desired, live)
        return None

    def _cluster_role(self, desired: Object, live: Object | None) -> None:
        """Its rules alone count: the Go operator may still be writing it, for stores that have not moved."""
        if live and live.get("rules") == desired["rules"]:
            return
        if live and dig(live, "metadata", "labels", MANAGED_BY) != MANAGER and not fields.left_by_go_operator(live):
            raise not_ours(live)

        def compare() -> Step | None:
            return (
                self._comparer.update(desired, live, None)
                if live
                else self._comparer.creation(desired, in_namespace=True)
            )

        if step := self._survey.once(("step", Ref.of(desired)), compare):
            self.shared.append(SharedStep(**dict(step), needed_by=[self._store.id]))

    def _note_restarts(self, live: dict[Ref, Object]) -> None:
        for step in self._store.steps:
            if step.restarts:
                volumes = dig(live[step.ref], "spec", "template", "spec", "volumes") or ()
                lost = _kept_in_pod(self._store.owner.status.get("applied") or self._store.status["applied"])
                scratch = lost and any("emptyDir" in volume for volume in volumes)
                loss = f", and lose what they keep in an emptyDir: {' and '.join(lost)}" if scratch else ""
                self._store.notes.append(f"the pods of {step.ref} restart{loss}")


def _kept_in_pod(applied: Object) -> list[str]:
    """The stores whose files are on no claim and in no bucket."""
    services = applied.get("services", {})
    registry = dig(services, "registry", "local", "persistence", "file") if "registry" in services else {}
    files = {
        "the registry": registry,
        "the online store": dig(services, "onlineStore", "persistence", "file"),
        "the offline store": dig(services, "offlineStore", "persistence", "file"),
    }
    return [
        name
        for name, file in files.items()
        if file is not None and "pvc" not in file and "://" not in file.get("path", "")
    ]
