"""The labels by which a store's objects are found. Selectors cannot be changed in place, so these are frozen."""

from __future__ import annotations

NAME = "feast.dev/name"
NAMESPACE = "feast.dev/namespace"
SERVICE_TYPE = "feast.dev/service-type"
MANAGED_BY = "app.kubernetes.io/managed-by"
MANAGER = "feast-operator"
"""The value of the managed-by label, and the field manager of every child."""

FLEET = "feast.dev/fleet"
"""On a record, the name of the fleet that holds the store."""

RELEASE = "release"
"""The service type of a release's ledger, its Jobs and their pods."""

BACKUP = "backup"
"""The service type of the CronJob that takes backups and of its Jobs, and the name of their container."""

PROBE = "probe"
"""The same for the standing probe. It also names the probe's part of `runtime/`."""

FAILED_RELEASE = "release-failed"
"""What follows `feast-<name>` in the name of the ConfigMap that exists while a store's release has failed."""

INPUT_MANAGER = f"{MANAGER}-input"
"""The field manager of the input's other documents."""

FINALIZER = "feast.dev/cleanup"
"""The operator's, as watches.yaml names it."""

OPERATOR_HOME = "feast.dev/operator-namespace"
"""On each object of an installation of the operator."""

REVISION = "deployment.kubernetes.io/revision"
"""The annotation by which Kubernetes ties a Deployment to its ReplicaSets."""

DIGEST = "feast.dev/applied-digest"
"""The annotation with the digest of the manifest that we last applied.

It shows what `managedFields` cannot: that something was dropped from inside a list that is owned whole.
"""

SUSPENDED = "feast.dev/suspended-for-release"
"""The annotation on a CronJob that was suspended outside a plan, as a restore does. A plan takes that back."""

STEP = "feast.dev/release-step"
"""The annotation on a ledger with the phase that its attempt is in, and on a release's Job with its purpose."""

RENDERED = "feast.dev/rendered"
"""The annotation that tells which collection last rendered a workload's template, and whether that is held."""

MANAGED = {MANAGED_BY: MANAGER}


def selector(name: str) -> dict[str, str]:
    return {NAME: name}


def child_labels(name: str, service_type: str = "") -> dict[str, str]:
    """The lineage server goes by another name, so that the main Services do not pick its pods."""
    if not service_type:
        return {NAME: name, **MANAGED}
    return {NAME: f"{name}-lineage" if service_type == "lineage" else name, **MANAGED, SERVICE_TYPE: service_type}


def store_named_by(labels: dict[str, str]) -> str | None:
    """The reverse of `child_labels`."""
    name = labels.get(NAME)
    return name.removesuffix("-lineage") if name and labels.get(SERVICE_TYPE) == "lineage" else name


def is_reserved(key: str) -> bool:
    """Whether a label or annotation is ours to set."""
    return key == MANAGED_BY or key.startswith("feast.dev/")


def query(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())
