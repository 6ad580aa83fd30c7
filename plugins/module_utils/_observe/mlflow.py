"""The cluster's MLflow, which stores log to unless they opt out."""

from __future__ import annotations

from dataclasses import replace

from .._cluster.errors import ApiError
from .._kinds import Ref
from .._live.mlflow import addresses, last_found
from .._spec.defaults import Facts
from .._spec.store import Store
from .snapshot import Snapshot


def with_mlflow(store: Store, facts: Facts, snapshot: Snapshot) -> Facts:
    """Return the facts with the addresses of the cluster's MLflow.

    One that is merely not ready keeps its last addresses, as dropping them would restart every store twice.
    """
    asked = store.spec.mlflow
    complete = asked and asked.tracking_uri is not None and asked.ui_url is not None
    if (asked and not asked.enabled) or complete or not snapshot.client.serves("MLflow"):
        return facts
    client_ref = Ref("ConfigMap", store.id.namespace, store.id.child("client"))
    last = last_found(snapshot.labelled(store.id, "ConfigMap").get(client_ref))
    try:
        instances = snapshot.list("MLflow")
    except ApiError as error:
        needed = last or (asked and asked.tracking_uri is None)
        if error.absent or (error.forbidden and not needed):
            return facts
        if not snapshot.passes_over(error, store.id, "MLflow"):
            raise
        return replace(facts, mlflow_tracking_uri=last[0], mlflow_ui_url=last[1]) if last else facts
    found = next(filter(None, map(addresses, instances)), last if instances else None)
    return replace(facts, mlflow_tracking_uri=found[0], mlflow_ui_url=found[1]) if found else facts
