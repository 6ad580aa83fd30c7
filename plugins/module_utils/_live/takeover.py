"""Two operators would undo each other's writes without end, so we do not reconcile beside the Go operator."""

from __future__ import annotations

import datetime

from .._cluster.client import Client
from .._data import Object, dig
from .._errors import InputError
from .._kinds import Ref, by_name
from .._labels import NAME

_DEPLOYMENT, _LEASE = "feast-operator-controller-manager", "66483dbd.feast.dev"


def refuse_if_running(client: Client) -> None:
    """Its Deployment shows it before it has started, and its Lease shows it under any other name."""
    # A store can be named so that its own Deployment is called the same.
    for item in client.list("Deployment", labels=f"!{NAME}", fields=by_name(_DEPLOYMENT)):
        if item["spec"].get("replicas") or dig(item, "status", "replicas"):
            ref = Ref.of(item)
            raise _refusal(str(ref), f"kubectl --namespace {ref.namespace} scale deployment {ref.name} --replicas=0")
    for item in client.list("Lease", fields=by_name(_LEASE)):
        if _is_held(item.get("spec", {})):
            raise _refusal(f"it holds {Ref.of(item)}", "scale its Deployment to 0, and let that Lease run out")


def _is_held(lease: Object) -> bool:
    if not lease.get("holderIdentity") or not lease.get("renewTime"):
        return False
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(lease["renewTime"])
    return bool(age.total_seconds() < lease.get("leaseDurationSeconds", 15))


def _refusal(evidence: str, remedy: str) -> InputError:
    return InputError(
        f"Feast's Go operator is running ({evidence}). To migrate, stop it first: {remedy}. "
        "Do not delete its install manifest: that deletes the CRD, every store and every claim. See docs/migrating.md"
    )
