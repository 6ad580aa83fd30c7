"""The data that a plan leaves out, made again from its sources: that of Secrets, and the runtime's bulky code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from ..._cluster.client import Client
from ..._data import Object, dig, merge_patch
from ..._errors import StoreError
from ..._kinds import Ref
from ..._labels import SERVICE_TYPE
from ..._live.ownership import is_named_for_content
from ..._observe.snapshot import Snapshot
from ..._render.children import config_secrets
from ..._render.runtime.delivery import RUNTIME, runtime_data
from ..._spec.defaults import with_defaults
from ..._spec.manifest import read_input
from ..._spec.store import Identity
from .. import fingerprint
from ..plan import Recipe
from ..resolve import referenced_by
from ..settings import Settings
from ..steps import Apply, ApplyDocument, ApplyStep, Replace, Step


class Contents:
    """Completes the manifests of steps, and fails if a source no longer gives what it gave the plan."""

    def __init__(self, client: Client, settings: Settings) -> None:
        self._snapshot, self._settings = Snapshot(client), settings

    def of_input(self, step: ApplyDocument) -> Object:
        if step.manifest:
            return step.manifest
        if not (secret := self._documents.get(step.ref)) or not fingerprint.matches(secret, step.fingerprint):
            raise _has_changed(step.ref)
        return secret

    def as_planned(self, ref: Ref, steps: Sequence[Step], identity: Identity, recipe: Recipe | None) -> Object | None:
        """Return an object as the steps would leave it, or None if they do not write it. This is for check mode."""

        def get(source: Ref) -> Object | None:
            return self.as_planned(source, steps, identity, recipe) or self._snapshot.get(source)

        step = next((it for it in steps if it.ref == ref), None)
        if isinstance(step, ApplyDocument):
            merged: Object = merge_patch(self._snapshot.get(ref), self.of_input(step))
            return merged
        return self.of_store(step, identity, recipe, get) if isinstance(step, Apply | Replace) else None

    def of_store(
        self,
        step: ApplyStep,
        identity: Identity,
        recipe: Recipe | None,
        get: Callable[[Ref], Object | None] | None = None,
    ) -> Object:
        """Complete a child's manifest. A configuration is named for its content, so its name shows any change."""
        if not recipe or not is_named_for_content(step.ref, identity):
            return step.manifest
        if dig(step.manifest, "metadata", "labels", SERVICE_TYPE) == RUNTIME:
            if not (data := runtime_data(step.ref.name)):
                raise _has_changed(step.ref)
            return {**step.manifest, "data": data}
        if step.ref.kind != "Secret":
            return step.manifest
        store = with_defaults(recipe.store(identity), recipe.facts)
        secrets = config_secrets(store, recipe.facts, referenced_by(store, recipe.facts, get or self._snapshot.get))
        if not (secret := next((item for item in secrets if Ref.of(item) == step.ref), None)):
            raise _has_changed(step.ref)
        return {**step.manifest, "data": secret["data"]}

    @cached_property
    def _documents(self) -> dict[Ref, Object]:
        settings, fallback = self._settings, self._snapshot.client.connection.namespace
        given = read_input(settings.documents(), settings.namespace, fallback, specs=False)
        return {Ref.of(item): item for item in given.companions}


def _has_changed(ref: Ref) -> StoreError:
    return StoreError(f"what {ref} is made from has changed since the plan; run again")
