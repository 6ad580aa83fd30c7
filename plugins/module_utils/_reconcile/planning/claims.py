"""Looks after a store's claims, which are created once, never updated, and deleted only on request."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._cluster.errors import ApiError
from ..._data import Object, dig
from ..._errors import StoreError
from ..._kinds import CLAIM, Ref
from ..._labels import SERVICE_TYPE
from ..._live import claims, takeover, templates
from ..._live.metadata import is_being_deleted
from ..._live.owners import being_deleted, child_ref
from ..._observe.snapshot import Snapshot
from ..._render.objects import labels_and_annotations
from ..._render.volumes import default_claim
from ..._spec.sharing import in_empty_dir
from ..._spec.store import EPHEMERAL, FILES, STORE_PATHS, Identity, Store
from ..steps import DisownClaim, Step
from . import switches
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
        live = context.get(ref)
        if not live or is_being_deleted(live):
            state = "is being deleted, and goes when its last pod stops" if live else "does not exist"
            yield (
                f"{STORE_PATHS[role]}.persistence.file.pvc.ref: {ref} {state}, so no new pod can start; "
                f"{'copy its data to another claim now' if live else 'create it'}, or name another"
            )
    for ref in for_backups(store):
        if not context.get(ref):
            yield f"spec.extensions.backup.claim: {ref} does not exist, so no backup can be saved; create it"


def disownings(identity: Identity, found: Collection[Object]) -> list[Step]:
    """Plan to take the custom resource off the claims that the Go operator gave it."""
    owned = (it for it in found if takeover.other_owners(it, identity) != it["metadata"].get("ownerReferences", []))
    common = {"action": "configured", "stage": "claims", "order": 0, "store": identity}
    return [DisownClaim(ref=Ref.of(claim), uid=claim["metadata"]["uid"], **common) for claim in owned]


def unused(identity: Identity, made: list[Object], mounted: Collection[str], context: Context) -> tuple[str, ...]:
    """Return the store's claims that nothing will mount after this run. `mounted` are those that it still does."""
    names = [ref.name for ref in map(Ref.of, made) if ref.name not in mounted and ref not in context.claims_wanted]
    return tuple(context.mounts.unused(identity, names))


def plan_for_removal(draft: Draft, live: dict[Ref, Object], context: Context) -> tuple[list[Step], tuple[str, ...]]:
    """Return the steps for the claims of a store that is removed, and those that it leaves unused."""
    identity, made = draft.id, claims.made_by(draft.id, live)
    delete, objection = switches.deletes_data(draft.manifest, draft.live_owner, option=context.settings.delete_data)
    if made and objection and not context.settings.keep_data:
        draft.warnings.append(f"its claims were kept, as {objection}")
    if context.settings.keep_data or not delete:
        return disownings(identity, made), unused(identity, made, (), context)
    for claim in claims.in_doubt(identity, live):
        draft.warnings.append(
            f"{Ref.of(claim)} was kept, as its labels and its history do not both show that this store created it; "
            "if it should go, delete it with kubectl"
        )
    steps: list[Step] = []
    for claim in made:
        ref = Ref.of(claim)
        wanted_by = context.claims_wanted.get(ref)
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
    is_listed = child_ref(identity, CLAIM, FILES) in snapshot.labelled(identity, CLAIM)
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
