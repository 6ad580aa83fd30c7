"""`extensions.dashboard`: a ConfigMap that Grafana's sidecar finds by its label."""

from __future__ import annotations

from string import Template

from .._data import Object, digest
from .._labels import FAILED_RELEASE
from .._spec.store import Store
from .dashboard_model import MODEL
from .objects import add_metadata, child

_LONGEST_UID = 40


def dashboard(objects: list[Object], store: Store) -> None:
    """Add the dashboard. It must come after every step that adds a CronJob."""
    if not (settings := store.extensions.dashboard):
        return
    identity = store.id
    # The sidecar writes the files of all namespaces into one folder.
    unique = f"feast_{identity.namespace}_{identity.name}"
    # Grafana's own variables have other names, and stay.
    model = Template(MODEL).safe_substitute(
        namespace=identity.namespace,
        store=identity.name,
        servers=identity.child(),
        failed_release=identity.child(FAILED_RELEASE),
        cronjobs="|".join(sorted(it["metadata"]["name"] for it in objects if it["kind"] == "CronJob")),
        uid=unique if len(unique) <= _LONGEST_UID else f"feast_{digest(unique)}",
    )
    data = {f"{unique}.json": model}
    objects.append(item := child(store, "v1", "ConfigMap", identity.child("dashboard"), "dashboard", data=data))
    add_metadata(item, "labels", {"grafana_dashboard": "1"} | settings.labels)
    add_metadata(item, "annotations", settings.annotations)
