"""Applies `extensions.serviceAccount` to a store's objects."""

from __future__ import annotations

from ..._data import Object
from ..._spec.store import Store
from .common import add_metadata, named, pod_templates


def service_account(objects: list[Object], store: Store) -> None:
    """Annotate the store's service account, or use the existing one that the spec names.

    An existing account takes the place of ours in pods and in bindings, and is itself not written.
    """
    settings, ours = store.extensions.service_account, store.id.child()
    if not settings:
        return
    if account := named(objects, "ServiceAccount", ours):
        add_metadata(account, "annotations", settings.annotations)
    if not settings.name:
        return
    objects[:] = [item for item in objects if item is not account]
    for template in pod_templates(objects):
        if template["spec"].get("serviceAccountName") == ours:
            template["spec"]["serviceAccountName"] = settings.name
    for subject in (subject for item in objects for subject in item.get("subjects", ())):
        if subject["name"] == ours:
            subject["name"] = settings.name
