"""Looks after the data that a store keeps in its pod: it gets a claim by default, and no rollout discards it."""

from __future__ import annotations

from collections.abc import Iterator

from ..._cluster.errors import ApiError
from ..._data import Object, dig
from ..._errors import Problem, SpecError, StoreError
from ..._kinds import CLAIM, Ref
from ..._live import takeover, templates
from ..._live.metadata import annotation
from ..._live.pods import waiting_for
from ..._observe import workloads
from ..._observe.snapshot import Snapshot
from ..._render.objects import labels_and_annotations
from ..._render.volumes import default_claim
from ..._spec.sharing import in_empty_dir
from ..._spec.store import EPHEMERAL, FILES, Identity, Store
from . import moves


def has_default_claim(identity: Identity, servers: Object | None, snapshot: Snapshot) -> bool:
    """Say whether a store has been given a claim. It keeps that, whatever becomes of the cluster's classes."""
    is_listed = Ref(CLAIM, identity.namespace, identity.child(FILES)) in snapshot.labelled(identity, CLAIM)
    return is_listed or bool(servers and templates.has_default_claim(servers))


def has_default_class(store: Store, snapshot: Snapshot) -> bool:
    """Say whether a claim with no class would get one. A namespace admin may not list classes, so this is a dry run."""
    labels_and_annotations([claim := default_claim(store)], store)
    try:
        return bool(dig(snapshot.try_claim(claim), "spec", "storageClassName"))
    except ApiError as error:
        if snapshot.passes_over(error, store.id, "StorageClass"):
            return False
        if not error.forbidden:
            raise
        # Another namespace stands in for one that is yet to be created.
        remedy = "Allow that" if snapshot.has_namespace(store.id.namespace) else "Create its namespace first"
        raise StoreError(
            f"{in_empty_dir(store)} would get a claim, which is refused: {error}. {remedy}, give the store a "
            f'database or a claim that exists, or set the annotation {EPHEMERAL}: "true" if its data may go'
        ) from error


def notes(store: Store) -> Iterator[str]:
    """Yield a note if data that was not declared ephemeral goes with the pod."""
    if (lost := in_empty_dir(store)) and not store.ephemeral:
        yield (
            f"the data of {lost} lasts only as long as the pod. To keep it, use a database or a claim; on a cluster "
            "with a default storage class, the next rollout gives one to the files in /feast-data"
        )


def refuse_loss(wanted: Store, deployed: Store, servers: Object, snapshot: Snapshot) -> None:
    """Fail a store whose pods are to be replaced, if a ready one has data that nobody has said may go."""
    if wanted.ephemeral or (deployed.has_demo and not deployed.registry_server) or not (lost := in_empty_dir(deployed)):
        return
    ready = [pod for pod in workloads.all_pods(snapshot, deployed.id, servers) if not waiting_for(pod)]
    # Pods of an early Go operator lack the label by which we find them.
    made_from = ready or [templates.of(servers)] * (dig(servers, "status", "readyReplicas") or 0)
    if any(annotation(it, EPHEMERAL) != "true" for it in made_from):
        text = (
            f"this rollout would discard {lost}, which the running pod keeps in an emptyDir. If that data may go, set "
            f'the annotation {EPHEMERAL}: "true". {_how_to_keep(wanted, servers)}'
        )
        raise SpecError([Problem((), text)])


def _how_to_keep(store: Store, servers: Object) -> str:
    deploying = "with that annotation, and with a database or persistence.file.pvc"
    if store.has_default_claim and not in_empty_dir(store):
        deploying += "; or else once with it and once without, for a claim of the default class"
    if takeover.literal_configs(servers):  # Backups need a Deployment of ours.
        return (
            f"To keep it, copy its files out of the pod with kubectl cp, deploy {deploying}, and copy them into the "
            "new pod, or materialize again"
        )
    return f"To keep the definitions, and load the values again, run:\n{moves.commands(store, deploying)}"
