"""Runs one stage's steps for all stores. Stores go side by side, and one that fails leaves the others alone."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from ..._cluster.client import Client, concurrently
from ..._data import Object, digest
from ..._errors import FeastOpsError, StoreError
from ..._kinds import Ref
from ..._live.ownership import is_ours, owner_ref, reference, with_owner
from ..._observe.snapshot import Survey
from ..._spec.manifest import read_input
from ..._spec.models.spec import Spec
from ..._spec.store import Store
from ..plan import Plan, SharedStep, Step, StorePlan
from ..planning import discovery
from ..planning.companions import INPUT_MANAGER
from ..resolve import render_with
from ..settings import Settings
from . import writer


class Stage:
    """In check mode, steps are counted as done and nothing is sent: the plan has tried them already."""

    def __init__(self, name: str, plan: Plan, client: Client, settings: Settings) -> None:
        self._name, self._plan, self._client, self._settings = name, plan, client, settings
        self._stores = {store.id: store for store in plan.stores}
        self._sources = Survey(client, ())
        self._done: list[Step] = []

    def run(self) -> list[Step]:
        """The steps that changed something."""
        plan = self._plan
        shared = [step for step in plan.shared if step.stage == self._name]
        plan.shared = [step for step in plan.shared if step.stage != self._name]
        # Namespaces before what is in them, and Roles before their bindings.
        for wave in (
            ("Namespace", "Role"),
            ("Secret", "ConfigMap", "PersistentVolumeClaim", "ClusterRole", "RoleBinding"),
        ):
            steps = [step for step in shared if step.ref.kind in wave]
            done = [step for step, changed in zip(steps, concurrently(self._shared, steps), strict=True) if changed]
            plan.changes += (step.change() for step in done)
            self._done += done
        if self._name == "discovery":
            for store, step in discovery.write_entries(None if plan.check_mode else self._client, plan):
                store.changes.append(step.change())
                self._done.append(step)
        for steps_done in concurrently(self._store, [store for store in plan.stores if store.active]):
            self._done += steps_done
        return self._done

    def _shared(self, step: SharedStep) -> bool:
        stores = [store for identity in step.needed_by if (store := self._stores[identity]).active]
        if not stores or self._plan.check_mode:
            return bool(stores)
        try:
            if not step.from_input:
                writer.apply(self._client, step, step.manifest, lambda _live: True)
                return True
            written = self._client.apply(_completed(step, lambda: self._input), INPUT_MANAGER)
        except FeastOpsError as error:
            for store in stores:
                if step.stage == "discovery":
                    store.notes.append(f"others may not be able to read its discovery entries: {error}")
                else:
                    store.fail(error)
            return False
        if step.ref.kind == "Namespace":
            self._plan.namespace_uids[step.ref.name] = written["metadata"]["uid"]
        return True

    def _store(self, store: StorePlan) -> list[Step]:
        done = []
        with store.failing_alone():
            for step in [step for step in store.steps if step.stage == self._name]:
                store.failed_step = step
                if self._plan.check_mode or self._write(store, step):
                    store.changes.append(step.change())
                    done.append(step)
                store.steps.remove(step)
            store.failed_step = None
        return done

    def _write(self, store: StorePlan, step: Step) -> bool:
        if step.method == "delete":
            return self._client.delete(step.ref, step.uid)
        if step.method == "create":
            return writer.create_claim(self._client, step.manifest)
        if step.method == "release":
            writer.release_claim(self._client, step, store.id)
            return True
        manifest = with_owner(_completed(step, lambda: self._rendered_again(store)), self._owner(store, step))
        written = writer.apply(self._client, step, manifest, lambda live: is_ours(live, store.id, store.owner))
        if written and step.ref == owner_ref(store.id, store.owner.kind):
            store.owner.uid = written["metadata"]["uid"]
        return written is not None

    def _owner(self, store: StorePlan, step: Step) -> Object | None:
        if step.owner == "store":
            if not store.owner.uid:
                raise StoreError(f"{step.ref} cannot be written before the store's record; run the stage access first")
            return reference(owner_ref(store.id, store.owner.kind), store.owner.uid)
        uid = self._plan.namespace_uids.get(store.id.namespace)
        return reference(Ref("Namespace", "", store.id.namespace), uid) if step.owner and uid else None

    @cached_property
    def _input(self) -> list[Object]:
        settings = self._settings
        return read_input(
            settings.documents(), settings.namespace, self._client.connection.namespace, specs=False
        ).companions

    def _rendered_again(self, store: StorePlan) -> list[Object]:
        applied = Store(store.id, Spec.model_validate(store.status["applied"]), store.protected)
        sources = self._sources
        return render_with(applied, store.facts, lambda ref: sources.once(ref, lambda: self._client.get(ref))).objects


def _completed(step: Step, sources: Callable[[], list[Object]]) -> Object:
    """The step's manifest. A Secret gets its data from `sources`, which must give what they gave the plan."""
    if step.ref.kind != "Secret":
        return step.manifest
    secret = next((item for item in sources() if Ref.of(item) == step.ref), None)
    if secret is None or digest(secret.get("data")) != step.digest:
        raise StoreError(f"what {step.ref} is made from has changed since the plan; run again")
    return {**step.manifest, "data": secret.get("data", {})}
