"""The addresses of an MLflow, as its custom resource gives them and as a store last knew them."""

from __future__ import annotations

from pydantic import TypeAdapter, ValidationError

from .._data import Object, dig
from .._render.services import MLFLOW
from .metadata import annotation

_NOTED = TypeAdapter(tuple[str, str])


def addresses(instance: Object) -> tuple[str, str] | None:
    """Return the tracking URI and the UI's URL, if the instance is ready."""
    conditions = dig(instance, "status", "conditions") or ()
    ready = any(it.get("type") in ("Available", "Ready") and it.get("status") == "True" for it in conditions)
    url = dig(instance, "status", "url") or ""
    tracking = dig(instance, "status", "address", "url") or url
    return (tracking, url) if ready and tracking else None


def last_found(client_config_map: Object | None) -> tuple[str, str] | None:
    try:
        return _NOTED.validate_json(annotation(client_config_map, MLFLOW) or "")
    except ValidationError:
        return None
