"""Claims hold the users' data. They are created once, never updated, and deleted only on request."""

from __future__ import annotations

from .._data import Object, dig
from .._kinds import Ref
from .._reconcile.plan import Step, StorePlan
from .._reconcile.planning.compare import being_deleted
from .._spec.store import Identity
from .ownership import has_labels_of

CLAIM = "PersistentVolumeClaim"


def check_existing(store: StorePlan, desired: Object, live: Object) -> None:
    """A claim that exists is used as it is, whoever made it."""
    if live["metadata"].get("deletionTimestamp"):
        raise being_deleted(live)
    asked, found = desired["spec"], live["spec"]
    differing = [
        f"{name} {dig(found, *path)}, not {dig(asked, *path)}"
        for name, path in (
            ("size", ("resources", "requests", "storage")),
            ("class", ("storageClassName",)),
            ("access modes", ("accessModes",)),
        )
        if dig(asked, *path) not in (None, dig(found, *path))
    ]
    if differing:
        store.warnings.append(
            f"{Ref.of(live)} exists with {' and '.join(differing)}; claims are never changed, "
            "so edit it with kubectl, or make pvc.create agree with it"
        )


def releases(identity: Identity, claims: list[Object]) -> list[Step]:
    """The Go operator made the custom resource the owner, so that deleting it would take the data along."""
    return [
        Step(stage="claims", action="configured", ref=Ref.of(claim), method="release", uid=claim["metadata"]["uid"])
        for claim in claims
        if len(other_owners(claim, identity)) < len(claim["metadata"].get("ownerReferences", ()))
    ]


def other_owners(claim: Object, identity: Identity) -> list[Object]:
    owners = claim["metadata"].get("ownerReferences", ())
    return [owner for owner in owners if (owner["kind"], owner["name"]) != ("FeatureStore", identity.name)]


def made_by(identity: Identity, live: dict[Ref, Object]) -> list[Object]:
    """The claims that the store created. Their labels show it, also after the store has gone."""
    return [
        claim
        for ref, claim in sorted(live.items())
        if ref.kind == CLAIM
        and ref.name in map(identity.child, ("online", "offline", "registry"))
        and has_labels_of(claim, identity)
        and not claim["metadata"].get("deletionTimestamp")
    ]


def unused(claims: list[Object], deployments: list[Object]) -> list[str]:
    volumes = (volume for item in deployments for volume in dig(item, "spec", "template", "spec", "volumes") or ())
    mounted = {dig(volume, "persistentVolumeClaim", "claimName") for volume in volumes}
    return [claim["metadata"]["name"] for claim in claims if claim["metadata"]["name"] not in mounted]
