"""Looks after a store's data on disk. It gets a claim by default, and no rollout discards it.

Claims are created once, never updated, and deleted only on request.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._cluster.errors import ApiError
from ..._data import Object, dig
from ..._errors import Problem, SpecError, StoreError
from ..._kinds import CLAIM, Ref
from ..._labels import SERVICE_TYPE
from ..._live import claims, takeover, templates
from ..._live.metadata import annotation, is_being_deleted
from ..._live.owners import being_deleted
from ..._live.pods import waiting_for
from ..._observe import workloads
from ..._observe.snapshot import Snapshot
from ..._render.objects import labels_and_annotations
from ..._render.volumes import default_claim
from ..._spec.sharing import in_empty_dir
from ..._spec.store import EPHEMERAL, FILES, STORE_PATHS, Identity, Store
from ..steps import DisownClaim, Step
from . import moves, switches
from .context import Context, Draft


def referenced(store: Store) -> dict[str, Ref]:
    """Return the existing claims that a spec names, by the role that mounts each."""
    return {role: Ref(CLAIM, store.id.namespace, claim.ref.name) for role, claim in store.claims.items() if claim.ref}


def for_backups(store: Store) -> list[Ref]:
    """Return the claim that the store keeps its backups on, if it has one."""
    backup = store.extensions.backup
    return [Ref(CLAIM, store.id.namespace, backup.claim)] if backup and backup.claim else []


def check_existing(desired: Object, live: Object) -> str | None:
    """Return a warning if a claim differs from the spec. It is used as it is, whoever made it."""
    if is_being_deleted(live):
        raise being_deleted(live)
    is_default = desired["metadata"]["labels"].get(SERVICE_TYPE) == FILES  # No spec says what that should be.
    if is_default or not (differing := claims.differences(desired, live)):
        return None
    return (
        f"{Ref.of(live)} exists with {' and '.join(differing)}; claims are never changed, "
        "so edit it with kubectl, or make pvc.create agree with it"
    )


def check_referenced(store: Store, context: Context) -> Iterator[str]:
    """Yield a warning for each claim that the spec names and that no new pod could mount."""
    for role, ref in referenced(store).items():
        live = context.companions.as_it_will_be(ref) or context.snapshot.get(ref)
        if not live or is_being_deleted(live):
            state = "is being deleted, and goes when its last pod stops" if live else "does not exist"
            yield (
                f"{STORE_PATHS[role]}.persistence.file.pvc.ref: {ref} {state}, so no new pod can start; "
                f"{'copy its data to another claim now' if live else 'create it'}, or name another"
            )
    for ref in for_backups(store):
        if not (context.companions.as_it_will_be(ref) or context.snapshot.get(ref)):
            yield f"spec.extensions.backup.claim: {ref} does not exist, so no backup can be saved; create it"


def disownings(identity: Identity, found: Collection[Object]) -> list[Step]:
    """Plan to take the custom resource off the claims that the Go operator gave it."""
    return [
        DisownClaim(
            ref=Ref.of(claim),
            action="configured",
            stage="claims",
            order=0,
            uid=claim["metadata"]["uid"],
            store=identity,
        )
        for claim in found
        if len(takeover.other_owners(claim, identity)) < len(claim["metadata"].get("ownerReferences", ()))
    ]


def unused(identity: Identity, made: list[Object], mounted: Collection[str], context: Context) -> tuple[str, ...]:
    """Return the store's claims that nothing will mount after this run. `mounted` are those that it still does."""
    names = [
        name
        for name in (claim["metadata"]["name"] for claim in made)
        if name not in mounted and (identity.namespace, name) not in context.claims_wanted
    ]
    return tuple(context.mounts.unused(identity, names))


def plan_for_removal(draft: Draft, live: dict[Ref, Object], context: Context) -> tuple[list[Step], tuple[str, ...]]:
    """Return the steps for the claims of a store that is removed, and those that it leaves unused."""
    identity, made = draft.id, claims.made_by(draft.id, live)
    if context.settings.keep_data:
        return disownings(identity, made), unused(identity, made, (), context)
    delete, objection = switches.deletes_data(draft.manifest, draft.live_owner, option=context.settings.delete_data)
    if made and objection:
        draft.warnings.append(f"its claims were kept, as {objection}")
    if not delete:
        return disownings(identity, made), unused(identity, made, (), context)
    for claim in claims.in_doubt(identity, live):
        draft.warnings.append(
            f"{Ref.of(claim)} was kept, as its labels and its history do not both show that this store created it; "
            "if it should go, delete it with kubectl"
        )
    steps: list[Step] = []
    for claim in made:
        ref = Ref.of(claim)
        wanted_by = context.claims_wanted.get((ref.namespace, ref.name))
        if user := context.mounts.other_user(identity, ref.name) or (wanted_by and f"FeatureStore {wanted_by}"):
            draft.warnings.append(
                f"{ref} was kept, as {user} mounts it; once nothing does, delete it with kubectl or delete_data"
            )
            steps += disownings(identity, [claim])
        else:
            steps.append(context.comparer.deletion(claim))
    return steps, ()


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
