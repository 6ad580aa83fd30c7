"""`apply` for a store that is released by default. It runs a release, and reports as the command would."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ..._cluster.client import Client
from ..._data import Object, filled
from ..._errors import StoreError
from ..._labels import RELEASE
from ..._live.owners import owner_of
from ..._reconcile.plan import Settings
from ..._reconcile.planning.switches import is_paused
from ..._release.ledger import LedgerClient, Setback
from ..._release.rerun import Rerun
from ..._spec.manifest import Manifest
from ..._spec.models.extensions import Release
from ..._spec.store import PAUSED, Store
from .request import Request


def release(
    client: Client,
    owner: Object,
    store: Store,
    deployment: Object,
    request: Request,
    check_mode: bool,
    progress: Callable[[str], None],
) -> Object:
    if not check_mode and is_paused(Manifest(store.id, ""), owner, removing=True):
        raise StoreError(f'it is paused by the annotation {PAUSED}: "true"; take that off to release it')
    asked = Release.of(allowDeletion=request.allow_deletion, deadline=request.deadline, resources=request.resources)
    extensions = store.extensions.model_copy(update={"release": asked})
    store = replace(store, spec=store.spec.model_copy(update={"extensions": extensions}))
    settings = Settings(documents=list, wait=True, wait_timeout=request.deadline, progress=progress)
    rerun = Rerun(client, owner_of(owner), store, deployment, settings)
    report = rerun.plan(request.git_ref) if check_mode else rerun.release(request.git_ref)

    result = {
        "ran_in": "job",
        "job": store.id.child(RELEASE),
        "rc": int(bool(report.error)),
        "output": "\n".join([*(report.changes or ["No changes to registry"]), *report.notes]),
        **filled(warnings=[f"FeatureStore {store.id}: {it}" for it in _warnings(request)]),
    }
    if report.error:
        return result | {"failed": True, "changed": False, "msg": report.error}
    done = "its release was planned" if check_mode else "`feast apply` ran as a release"
    return result | {"changed": bool(report.changes), "registry_differs": bool(report.changes), "msg": done}


def note_teardown(client: Client, owner: Object, store: Store, request: Request) -> None:
    """Have the next deploy release the serving revision again, if its definitions are about to be torn down."""
    if not (store.is_released_by_default and request.command == "teardown"):
        return
    books = LedgerClient(client, owner_of(owner))
    ledger = books.read()
    if not books.write(ledger.but(failed=Setback(revision=ledger.released, inputs="", cause="It was torn down"))):
        raise StoreError("a release has just begun; run this when it has ended")


def _warnings(request: Request) -> list[str]:
    found = {
        "arguments: a release takes none of Feast's options, so they have no effect": request.arguments != ["apply"],
        "git_ref: the next deploy releases spec.feastProjectDir.git.ref again; change that instead": request.git_ref,
    }
    return [text for text, holds in found.items() if holds]
