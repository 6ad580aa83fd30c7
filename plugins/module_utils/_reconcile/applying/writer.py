"""Carries out one step."""

from __future__ import annotations

import time
from collections.abc import Callable

from ..._cluster.client import Client
from ..._cluster.errors import ApiError
from ..._data import Object, dig
from ..._kinds import Ref
from ..._labels import MANAGER
from ..._live import managed_fields as fields
from ..._live.claims import other_owners
from ..._live.ownership import not_ours, with_metadata
from ..._spec.store import Identity
from ..plan import Step

_HANDOVER_MANAGER = f"{MANAGER}-handover"
_ATTEMPTS = 5
_CONTROLLER_SECONDS = 30
# No object has this version, so an apply with it creates an absent object and conflicts with an existing one.
_ABSENT = "1"


def apply(client: Client, step: Step, manifest: Object, is_ours: Callable[[Object], bool]) -> Object | None:
    """The object as written; None if someone else's has appeared, and will do.

    Each write is bound to the object that the plan saw. If there is another by now, ownership is decided anew.
    """
    uid = step.uid
    if step.method == "replace":
        client.delete(step.ref, uid)
        uid = ""
    if step.hand_over_replicas:
        _edit(client, step, _hand_over_replicas)
    if step.scale_first:
        _edit(client, step, lambda client, live: _scale_first(client, live, manifest["spec"]["replicas"]))
    if step.reclaim:
        _edit(client, step, _reclaim)
    try:
        return client.apply(_guarded(manifest, uid))
    except ApiError as error:
        if not error.conflict:
            raise
    live = client.get(step.ref)
    if live and not is_ours(live):
        if step.borrowable:
            return None
        raise not_ours(live)
    return client.apply(_guarded(manifest, live["metadata"]["uid"] if live else ""))


def create_claim(client: Client, manifest: Object) -> bool:
    """False if there is one already, which is success whatever it looks like."""
    try:
        client.create(manifest)
    except ApiError as error:
        if error.reason == "AlreadyExists":
            return error.repeated
        raise
    return True


def release_claim(client: Client, step: Step, identity: Identity) -> None:
    def release(client: Client, live: Object) -> None:
        client.patch(step.ref, _metadata_patch(live, ownerReferences=other_owners(live, identity) or None))

    _edit(client, step, release)


def _guarded(manifest: Object, uid: str) -> Object:
    return with_metadata(manifest, uid=uid) if uid else with_metadata(manifest, resourceVersion=_ABSENT)


def _edit(client: Client, step: Step, write: Callable[[Client, Object], None]) -> None:
    """A write that depends on the object's present version, which its controller may change at any moment."""
    for attempt in range(1, _ATTEMPTS + 1):
        live = client.get(step.ref)
        if live is None or live["metadata"]["uid"] != step.uid:
            return
        try:
            write(client, live)
        except ApiError as error:
            if not error.conflict or attempt == _ATTEMPTS:
                raise
        else:
            return


def _metadata_patch(live: Object, **metadata: object) -> Object:
    return {"metadata": {"resourceVersion": live["metadata"]["resourceVersion"], **metadata}}


def _hand_over_replicas(client: Client, live: Object) -> None:
    """A field that its only manager drops goes back to its default, and the default is one replica."""
    _set_replicas(client, live, live["spec"]["replicas"])


def _scale_first(client: Client, live: Object, replicas: int) -> None:
    """Under Recreate, the controller cannot rescale two ReplicaSets that both have pods, and then never rolls out.

    So in the middle of a rolling update, it gets to see the new number under the old strategy.
    """
    status = live.get("status", {})
    if not status or (_is_observed(live) and status.get("replicas") == status.get("updatedReplicas")):
        return
    scaled: Object | None = _set_replicas(client, live, replicas)
    deadline = time.monotonic() + _CONTROLLER_SECONDS
    while scaled and not _is_observed(scaled) and time.monotonic() < deadline:
        time.sleep(0.1)
        scaled = client.get(Ref.of(live))


def _is_observed(live: Object) -> bool:
    return bool(dig(live, "status", "observedGeneration") == live["metadata"]["generation"])


def _set_replicas(client: Client, live: Object, replicas: int) -> Object:
    metadata = {key: live["metadata"][key] for key in ("name", "namespace", "resourceVersion")}
    manifest = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"replicas": replicas}}
    return client.apply(manifest, _HANDOVER_MANAGER)


def _reclaim(client: Client, live: Object) -> None:
    client.patch(Ref.of(live), _metadata_patch(live, managedFields=fields.reclaimed(live)))
