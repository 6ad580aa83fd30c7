"""What is wrong with the settings of alerts, the dashboard and the standing probe, or leaves them blind."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._errors import Problem, dotted
from .._labels import PROBE
from .models.extensions import Check
from .release import check_problems
from .scalars import MAX_CRON_JOB_NAME
from .sharing import has_shared_registry
from .store import Store

_ALERTS, _PROBE = dotted("spec.extensions.alerts"), dotted("spec.extensions.probe")
_LABEL_NAME = re.compile(r"(?!__)[A-Za-z_][A-Za-z0-9_]*")
_OWN_LABELS = ("alertname", "namespace", "featurestore")
_LEAST_AGE = 60


def probe_checks(store: Store) -> list[Check]:
    """Return the requests with which a probe asks for features: its own, or else those of releases."""
    probe, release = store.extensions.probe, store.extensions.release
    return (probe.checks if probe else []) or (release.checks if release else [])


def alert_problems(store: Store) -> Iterator[Problem]:
    if not (alerts := store.extensions.alerts):
        return
    for name in alerts.alert_labels:
        if name in _OWN_LABELS:
            yield Problem((*_ALERTS, "alertLabels", name), "is a label that each alert has already; remove it")
        elif not _LABEL_NAME.fullmatch(name):
            yield Problem(
                (*_ALERTS, "alertLabels", name), "is no name of a Prometheus label; use letters, digits and _"
            )
    if alerts.runbook_url and not re.fullmatch(r"https?://[^\s#]+", alerts.runbook_url):
        yield Problem(
            (*_ALERTS, "runbookUrl"), "is no page's address; write one such as https://wiki.example.com/feast"
        )
    if alerts.age_setting and not store.has_metrics:
        text = "needs Feast's gauge of freshness; set metrics: true in services.onlineStore.server, or remove this"
        yield Problem((*_ALERTS, alerts.age_setting), text)
    for view, age in alerts.max_age_seconds_by_view.items():
        if age < _LEAST_AGE:
            yield Problem((*_ALERTS, "maxAgeSecondsByView", view), f"is in seconds; write {_LEAST_AGE} or more")


def probe_problems(store: Store) -> Iterator[Problem]:
    if not (probe := store.extensions.probe):
        return
    if not probe.schedule.strip():
        yield Problem((*_PROBE, "schedule"), 'is empty; write a cron expression such as "*/5 * * * *"')
    if (excess := len(store.id.child(PROBE)) - MAX_CRON_JOB_NAME) > 0:
        yield Problem(_PROBE, f"needs a store whose name has at most {len(store.id.name) - excess} characters")
    for index, job in enumerate(store.extensions.jobs):
        if job.name == PROBE:
            yield Problem((*dotted("spec.extensions.jobs"), index, "name"), "is that of the probe; choose another")
    if probe.checks and not store.online:
        yield Problem((*_PROBE, "checks"), "need an online store, and it is disabled; remove them")
    for index, check in enumerate(probe.checks):
        yield from (problem.under(*_PROBE, "checks", index) for problem in check_problems(check))


def watching_cautions(store: Store) -> Iterator[Problem]:
    extensions = store.extensions
    for key, settings in (("alerts", extensions.alerts), ("dashboard", extensions.dashboard)):
        if settings and store.online and not store.has_metrics:
            text = "cannot see failing or slow requests, as metrics are off; set onlineStore.server.metrics"
            yield Problem(dotted(f"spec.extensions.{key}"), text)
    if extensions.probe and store.online and not probe_checks(store) and not has_shared_registry(store):
        yield Problem(_PROBE, "asks for no feature, as only the servers' pod can read the registry; give it checks")
