"""The data that a plan leaves out, made again from its sources: that of Secrets, and the runtime's bulky code."""

from __future__ import annotations

from functools import cached_property

from ..._cluster.client import Client
from ..._data import Object
from ..._errors import StoreError
from ..._kinds import Ref
from ..._live.ownership import is_named_for_content
from ..._observe.snapshot import Snapshot
from ..._render.children import config_secrets
from ..._render.runtime.delivery import runtime_data
from ..._spec.defaults import with_defaults
from ..._spec.manifest import read_input
from ..._spec.models.spec import Spec
from ..._spec.store import Identity, Store
from .. import fingerprint
from ..plan import Recipe
from ..resolve import referenced_by
from ..settings import Settings
from ..steps import ApplyDocument, ApplyStep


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

    def of_store(self, step: ApplyStep, identity: Identity, recipe: Recipe | None) -> Object:
        """Complete a child's manifest. A configuration is named for its content, so its name shows any change."""
        if not recipe or not is_named_for_content(step.ref, identity):
            return step.manifest
        if step.ref.kind != "Secret":
            return {**step.manifest, "data": runtime_data(recipe.facts.edition)}
        store = with_defaults(Store.of(identity, Spec.model_validate(recipe.spec), recipe.annotations), recipe.facts)
        secrets = config_secrets(store, recipe.facts, referenced_by(store, recipe.facts, self._snapshot.get))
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
