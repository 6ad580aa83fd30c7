"""The cluster's MLflow, which stores log to unless they opt out."""

from __future__ import annotations

import json
from dataclasses import replace

from .._cluster.errors import ApiError
from .._data import Object, dig
from .._render.client_config import MLFLOW
from .._spec.defaults import Facts
from .._spec.store import Store
from .snapshot import Survey


def with_mlflow(store: Store, facts: Facts, survey: Survey, client_config_map: Object | None) -> Facts:
    """An MLflow that is merely not ready keeps its last addresses; dropping them would restart every store twice."""
    asked = store.spec.mlflow
    complete = asked and asked.tracking_uri is not None and asked.ui_url is not None
    if (asked and not asked.enabled) or complete or not survey.client.serves("MLflow"):
        return facts
    last = _last_found(client_config_map)
    try:
        instances = survey.once("MLflow", lambda: survey.client.list("MLflow"))
    except ApiError as error:
        needed = last or (asked and asked.tracking_uri is None)
        if error.absent or (error.forbidden and not needed):
            return facts
        raise
    found = next(filter(None, map(addresses, instances)), last if instances else None)
    return replace(facts, mlflow_tracking_uri=found[0], mlflow_ui_url=found[1]) if found else facts


def addresses(instance: Object) -> tuple[str, str] | None:
    conditions = dig(instance, "status", "conditions") or ()
    ready = any(it.get("type") in ("Available", "Ready") and it.get("status") == "True" for it in conditions)
    url = dig(instance, "status", "url") or ""
    tracking = dig(instance, "status", "address", "url") or url
    return (tracking, url) if ready and tracking else None


def _last_found(client_config_map: Object | None) -> tuple[str, str] | None:
    try:
        tracking, url = json.loads(dig(client_config_map, "metadata", "annotations", MLFLOW))
    except (TypeError, ValueError):
        return None
    return str(tracking), str(url)
