"""The steps of a plan. Each is one change to one object, and its class says how that change is made.

A plan shows in Ansible's output at -v, so a step holds a fingerprint in place of a secret. That has a salt of its own,
and is slow to test a guess against. A later stage reads the secret again, and tells by it that it is the same.
"""

from __future__ import annotations

import hashlib
import json
import re
import secrets
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from .._cluster.client import Client
from .._data import Object, compact_json
from .._errors import StoreError
from .._kinds import Ref
from .._labels import NAME, query
from .._live.takeover import literal_configs
from .._live.templates import WORKLOADS, exposed_texts
from .._spec.store import Identity

Action = Literal["created", "configured", "deleted"]

_ROUNDS = 20_000
_SEAL = "feast.dev/sealed="
_SEALED = re.compile(rf'"{_SEAL}(\w+:\w+)"')


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)

    def but(self, **changes: Any) -> Self:
        """Return a copy with those fields changed."""
        return self.model_copy(update=changes)


class Change(Frozen):
    """A step that has been carried out, as the result lists it."""

    kind: str
    name: str
    namespace: str
    action: Action


class _Step(Frozen):
    ref: Ref
    action: Action
    stage: str
    order: int
    """Within a stage, a lower order goes first. Steps of the same order are carried out side by side."""
    component: str | None = None
    """The service-type label of the object that is written, which tells whose condition it bears on."""
    follows_hub: bool = False
    """Whether it may be carried out only if the store that `feastRef` names has got its new address."""
    diff: Object = {}

    def change(self) -> Change:
        return Change(kind=self.ref.kind, name=self.ref.name, namespace=self.ref.namespace, action=self.action)


class _Applying(_Step):
    manifest: Object
    """For a Secret or the runtime, this lacks the data, which is made again when it is written."""
    uid: str = ""
    """Of the object that the plan saw, or empty if there was none."""
    owner: Literal["none", "store", "namespace"] = "none"
    borrowable: bool = False
    """Whether someone else's object of this name will do as well."""
    reclaim: tuple[str, ...] | None = None
    """Set if other managers' fields must first be made ours. It then names the labels and annotations that are."""


class Apply(_Applying):
    """Create or update an object by server-side apply."""

    method: Literal["apply"] = "apply"


class UpdateDeployment(_Applying):
    """Apply a Deployment that exists, which can take a write or two of preparation."""

    method: Literal["update-deployment"] = "update-deployment"
    restarts: bool
    """Whether the pod template changes."""
    hand_over_replicas: bool
    """Whether an autoscaler takes over the number of replicas."""
    scale_first: bool
    """Whether the number of replicas changes together with a move to the Recreate strategy."""


class Replace(_Applying):
    """Delete an object that cannot be changed, and apply it anew."""

    method: Literal["replace"] = "replace"


class ApplyDocument(_Step):
    """Apply one of the input's other documents, under a field manager of their own."""

    method: Literal["apply-document"] = "apply-document"
    manifest: Object | None
    """None for a Secret, which is read again when it is written. Even its annotations may hold its values."""
    fingerprint: str = ""
    """Tells whether the input still gives the Secret that the plan saw."""


class CreateClaim(_Step):
    method: Literal["create-claim"] = "create-claim"
    manifest: Object


class DisownClaim(_Step):
    """Take the custom resource off a claim's owners, so that the claim outlives it."""

    method: Literal["disown-claim"] = "disown-claim"
    uid: str
    store: Identity


class Delete(_Step):
    method: Literal["delete"] = "delete"
    uid: str


class Announce(_Step):
    """Set or remove the store's entry in a discovery ConfigMap. One write serves all the stores of a run."""

    method: Literal["announce"] = "announce"
    store: Identity
    entry: str | None


ApplyStep = Apply | UpdateDeployment | Replace
Step = Annotated[
    ApplyStep | ApplyDocument | CreateClaim | DisownClaim | Delete | Announce, Field(discriminator="method")
]


def fingerprint(secret: Object, salt: str = "") -> str:
    salt = salt or secrets.token_hex(16)
    key = hashlib.pbkdf2_hmac("sha256", compact_json(secret).encode(), salt.encode(), _ROUNDS)
    return f"{salt}:{key[:4].hex()}"


def has_fingerprint(secret: Object, expected: str) -> bool:
    return fingerprint(secret, expected.partition(":")[0]) == expected


def sealed(manifest: Object, *live: Object | None) -> Object:
    """Return a manifest without the credentials that it has from those workloads, or from the Go operator.

    A plan that keeps the pods of the Go operator or of an earlier version has their template, credentials and all.
    """
    if manifest["kind"] not in WORKLOADS:
        return manifest
    found = {it["value"] for it in literal_configs(manifest)}.union(*map(exposed_texts, filter(None, live)))
    if not found:
        return manifest
    text = json.dumps(manifest)
    for value in found:
        text = text.replace(json.dumps(value), json.dumps(_SEAL + fingerprint({"": value})))
    return dict(json.loads(text))


def unsealed(manifest: Object, client: Client, identity: Identity) -> Object:
    """Return the manifest as it was before `sealed`. The live workloads give each credential back."""
    if manifest["kind"] not in WORKLOADS or not _SEALED.search(text := json.dumps(manifest)):
        return manifest
    labels, kinds = query({NAME: identity.name}), ("Deployment", "ReplicaSet", "CronJob")
    live = (item for kind in kinds for item in client.list(kind, identity.namespace, labels=labels))
    known = set[str]().union(*map(exposed_texts, live))

    def opened(seal: re.Match[str]) -> str:
        if (value := next((it for it in known if has_fingerprint({"": it}, seal[1])), None)) is None:
            raise StoreError(f"the pods that {Ref.of(manifest)} is made from have changed since the plan; run again")
        return json.dumps(value)

    return dict(json.loads(_SEALED.sub(opened, text)))
