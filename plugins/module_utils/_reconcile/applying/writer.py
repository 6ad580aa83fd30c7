"""The requests that carry out one step, and the data that its plan left out: Secrets and the runtime's code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from ..._clock import Clock, Waiting, wait
from ..._cluster.client import Client
from ..._cluster.errors import ApiError
from ..._data import Object, dig, filled, merge_patch
from ..._errors import StoreError
from ..._kinds import Ref
from ..._labels import MANAGER, SERVICE_TYPE
from ..._live import managed_fields, reclaim, takeover
from ..._live.conditions import is_observed
from ..._live.metadata import with_metadata
from ..._live.owners import is_named_for_content, not_ours
from ..._observe.snapshot import Snapshot
from ..._render.children import config_secrets
from ..._render.runtime import RUNTIME, content_named
from ..._spec.defaults import with_defaults
from ..._spec.store import Identity
from ..plan import Recipe, Settings
from ..resolve import referenced_by
from ..steps import (
    Apply,
    ApplyDocument,
    ApplyStep,
    DisownClaim,
    Replace,
    Step,
    UpdateDeployment,
    has_fingerprint,
    unsealed,
)

_HANDOVER_MANAGER = f"{MANAGER}-handover"
_ATTEMPTS = 5
_CONTROLLER_SECONDS = 30
# No object has this version, so an apply with it creates an absent object and conflicts with an existing one.
ABSENT = "1"


def apply(client: Client, step: ApplyStep, manifest: Object, is_ours: Callable[[Object], bool]) -> str | None:
    """Apply the manifest, and return the object's UID; or None if someone else's has appeared, and will do.

    Each write is bound to the object that the plan saw. If there is another by now, ownership is decided anew.
    """
    uid = step.uid
    if isinstance(step, Replace):
        client.delete(step.ref, uid)
        uid = ""
    if isinstance(step, UpdateDeployment) and step.hand_over_replicas:
        # A field that its only manager drops goes back to its default, and the default is one replica.
        _edit(client, step, lambda live: _hand_over(client, live, replicas=live["spec"]["replicas"]))
    if isinstance(step, UpdateDeployment) and step.scale_first:
        _edit(client, step, lambda live: _scale_first(client, live, manifest["spec"]["replicas"]))
    if (keys := step.reclaim) is not None:
        _edit(client, step, lambda live: _reclaim(client, live, keys))
    try:
        return _apply_to(client, manifest, uid)
    except ApiError as error:
        if not error.conflict:
            raise
    live = client.get(step.ref)
    if live and not is_ours(live):
        if step.borrowable:
            return None
        raise not_ours(live)
    return _apply_to(client, manifest, live["metadata"]["uid"] if live else "")


def create_claim(client: Client, manifest: Object) -> bool:
    """Create a claim, and say whether we did. That there is one already is success, whatever it looks like."""
    try:
        client.create(manifest)
    except ApiError as error:
        if error.reason == "AlreadyExists":
            return error.repeated
        raise
    return True


def disown_claim(client: Client, step: DisownClaim) -> None:
    def release(live: Object) -> None:
        client.patch(step.ref, _metadata_patch(live, ownerReferences=takeover.other_owners(live, step.store) or None))

    _edit(client, step, release)


def _apply_to(client: Client, manifest: Object, uid: str) -> str:
    """Apply the manifest to the object with that UID, or with none to an absent one. Return the UID that it has."""
    guarded = with_metadata(manifest, uid=uid) if uid else with_metadata(manifest, resourceVersion=ABSENT)
    return str(client.apply(guarded, metadata_only=True)["metadata"]["uid"])


def _edit(client: Client, step: ApplyStep | DisownClaim, write: Callable[[Object], object]) -> None:
    """Make a write that depends on the object's present version, which its controller may change at any moment."""
    client.edit(step.ref, lambda live: write(live) if live and live["metadata"]["uid"] == step.uid else None, _ATTEMPTS)


def _metadata_patch(live: Object, **metadata: object) -> Object:
    return {"metadata": {"resourceVersion": live["metadata"]["resourceVersion"], **metadata}}


def _scale_first(client: Client, live: Object, replicas: int) -> None:
    """In the middle of a rolling update, let the controller see the new number of replicas under the old strategy.

    Under Recreate it cannot rescale two ReplicaSets that both have pods, and then never rolls out.
    """
    status = live.get("status", {})
    if not status or (is_observed(live) and status.get("replicas") == status.get("updatedReplicas")):
        return
    _hand_over(client, live, replicas=replicas)

    def look() -> Waiting | None:
        scaled = client.get(Ref.of(live))
        return Waiting("its controller") if scaled and not is_observed(scaled) else None

    wait(look, Clock(_CONTROLLER_SECONDS))


def _hand_over(client: Client, live: Object, **spec: int) -> Object:
    """Apply those fields of the spec under a manager that never drops them."""
    metadata = {
        key: live["metadata"][key] for key in ("name", "namespace", "resourceVersion") if key in live["metadata"]
    }
    manifest = filled(apiVersion=live["apiVersion"], kind=live["kind"], metadata=metadata, spec=spec)
    return client.apply(manifest, _HANDOVER_MANAGER)


def _reclaim(client: Client, live: Object, keys: tuple[str, ...]) -> None:
    if not managed_fields.entries(live):
        # The first apply to such an object makes the server list all of its fields, under a manager of their own.
        live = _hand_over(client, live)
    client.patch(Ref.of(live), _metadata_patch(live, managedFields=reclaim.reclaimed(live, keys)))


class Contents:
    """Completes the manifests of steps, and fails if a source no longer gives what it gave the plan."""

    def __init__(self, client: Client, settings: Settings) -> None:
        self._snapshot, self._settings = Snapshot(client), settings

    def of_input(self, step: ApplyDocument) -> Object:
        if step.manifest:
            return step.manifest
        if not (secret := self._documents.get(step.ref)) or not has_fingerprint(secret, step.fingerprint):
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
            return unsealed(step.manifest, self._snapshot.client, identity)
        if dig(step.manifest, "metadata", "labels", SERVICE_TYPE) == RUNTIME:
            if not (content := content_named(step.ref.name)):
                raise _has_changed(step.ref)
            return step.manifest | content
        if step.ref.kind != "Secret":
            return step.manifest
        store = with_defaults(recipe.store(identity, self._snapshot.client, self._settings), recipe.facts)
        secrets = config_secrets(store, recipe.facts, referenced_by(store, recipe.facts, get or self._snapshot.get))
        if not (secret := next((item for item in secrets if Ref.of(item) == step.ref), None)):
            raise _has_changed(step.ref)
        return {**step.manifest, "data": secret["data"]}

    @cached_property
    def _documents(self) -> dict[Ref, Object]:
        given = self._settings.read_input(self._snapshot.client, specs=False)
        return {Ref.of(item): item for item in given.companions}


def _has_changed(ref: Ref) -> StoreError:
    return StoreError(f"what {ref} is made from has changed since the plan; run again")
