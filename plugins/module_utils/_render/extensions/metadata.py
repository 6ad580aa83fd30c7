"""The extensions that label and annotate."""

from __future__ import annotations

from ..._data import Object, filled
from ..._spec.store import Store
from .common import add_metadata, pod_templates


def labels_and_annotations(objects: list[Object], store: Store) -> None:
    """Put the spec's labels and annotations on the store's objects and pods.

    Cluster-wide objects get none, as a label there can aggregate a role into everyone's.
    """
    children = [item for item in objects if "namespace" in item["metadata"]]
    jobs = [item["spec"]["jobTemplate"] for item in children if item["kind"] == "CronJob"]
    for item in (*children, *jobs, *pod_templates(children)):
        add_metadata(item, "labels", store.extensions.labels)
        add_metadata(item, "annotations", store.extensions.annotations)


def service_monitor(objects: list[Object], store: Store) -> None:
    if settings := store.extensions.service_monitor:
        for monitor in (item for item in objects if item["kind"] == "ServiceMonitor"):
            add_metadata(monitor, "labels", settings.labels)
            monitor["spec"]["endpoints"][0] |= filled(interval=settings.interval)
