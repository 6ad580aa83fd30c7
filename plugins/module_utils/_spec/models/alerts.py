"""`spec.extensions.alerts`."""

from __future__ import annotations

from typing import Literal

from .base import Int32, Model, Text, TextMap, optional

AlertName = Literal[
    "FeastStoreDown",
    "FeastMetricsMissing",
    "FeastRequestsFailing",
    "FeastRequestsSlow",
    "FeastOnlineStoreSlow",
    "FeastViewStale",
    "FeastJobFailed",
    "FeastBackupFailed",
    "FeastJobOverdue",
    "FeastRolloutStuck",
    "FeastPodRestarting",
    "FeastOutOfMemory",
    "FeastAutoscalerAtMaximum",
    "FeastClaimNearlyFull",
]


class Alerts(Model):
    labels: TextMap = optional("Labels by which Prometheus selects the PrometheusRule.", {})
    alert_labels: TextMap = optional("Labels on every alert, by which Alertmanager routes it.", {})
    disabled: list[AlertName] = optional("A list of the alerts to leave out.", [])
    error_percent: Int32 | None = optional("The share of requests that may fail, below 100; 5 by default.", ge=0, le=99)
    latency_milliseconds: Int32 | None = optional(
        "The time within which 99% of reads should be answered, below 10000; 500 by default.", ge=5, le=9999
    )
    max_view_age_seconds: Int32 | None = optional(
        "Alert on a view that was last materialized longer ago. It needs `workerConfigs.maxRequests: 0`.", ge=60
    )
    runbook_url: Text = optional("The page with the runbooks, if you keep your own. Each alert adds its anchor.", "")
