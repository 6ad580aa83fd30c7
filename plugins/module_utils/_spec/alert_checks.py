"""What is wrong with `spec.extensions.alerts`, or has no effect, given the rest of the spec."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._errors import Problem, dotted
from .store import Store

_ROOT = dotted("spec.extensions.alerts")
_LABEL_NAME = re.compile(r"(?!__)[A-Za-z_][A-Za-z0-9_]*")
_OWN_LABELS = ("alertname", "namespace", "featurestore")


def alert_problems(store: Store) -> Iterator[Problem]:
    if not (alerts := store.extensions.alerts):
        return
    for name in alerts.alert_labels:
        if name in _OWN_LABELS:
            yield Problem((*_ROOT, "alertLabels", name), "is a label that each alert has already; remove it")
        elif not _LABEL_NAME.fullmatch(name):
            yield Problem((*_ROOT, "alertLabels", name), "is no name of a Prometheus label; use letters, digits and _")
    if alerts.runbook_url and not re.fullmatch(r"https?://[^\s#]+", alerts.runbook_url):
        yield Problem((*_ROOT, "runbookUrl"), "is no page's address; write one such as https://wiki.example.com/feast")
    workers = store.online and store.online.server and store.online.server.worker_configs
    if alerts.max_view_age_seconds and not (store.has_metrics and workers and workers.max_requests == 0):
        yield Problem(
            (*_ROOT, "maxViewAgeSeconds"),
            "needs Feast's gauge of freshness, which never comes down once a worker has been replaced; "
            "set metrics: true and workerConfigs.maxRequests: 0 in services.onlineStore.server, or remove this",
        )


def alert_cautions(store: Store) -> Iterator[Problem]:
    if store.extensions.alerts and store.online and not store.has_metrics:
        yield Problem(_ROOT, "cannot see failing or slow requests, as metrics are off; set onlineStore.server.metrics")
