"""`spec.extensions` and the launcher, as small steps on what the builders of the Go operator's spec have made."""

from __future__ import annotations

import json

from ..._data import Object
from ..._errors import SpecError
from ..._spec.defaults import Facts
from ..._spec.extension_checks import missing_apis
from ..._spec.references import Referenced
from ..._spec.store import Store
from ..launcher import launch_servers
from . import account, alerts, backup, jobs, metadata, network, pods, release


def cron_jobs_of(deployment: Object, store: Store, facts: Facts) -> list[Object]:
    """Return the CronJobs whose pods are made from the servers', for a Deployment that was not just rendered."""
    objects = [json.loads(json.dumps(deployment))]
    jobs.scheduled_jobs(objects, store)
    backup.scheduled_backups(objects, store, facts)
    metadata.labels_and_annotations(objects, store)
    return [item for item in objects if item["kind"] == "CronJob"]


def extended(given: list[Object], store: Store, facts: Facts, referenced: Referenced) -> list[Object]:
    """The order matters: Jobs are made from the finished pod, and labels go on all that there is by then."""
    if not store.spec.extensions:
        launch_servers(given, store)
        return given
    if problems := list(missing_apis(store, facts)):
        raise SpecError(problems)
    objects: list[Object] = json.loads(json.dumps(given))
    network.exposure(objects, store)
    network.network_policy(objects, store)
    metadata.service_monitor(objects, store)
    pods.extra_arguments(objects, store)
    account.service_account(objects, store)
    pods.pull_secrets_and_priority(objects, store)
    pods.pod_patch(objects, store, facts)
    launch_servers(objects, store)
    pods.restart_on_change(objects, store, referenced)
    release.pin_servers(objects, store)
    jobs.scheduled_jobs(objects, store)
    backup.scheduled_backups(objects, store, facts)
    alerts.prometheus_rule(objects, store, facts)
    metadata.labels_and_annotations(objects, store)
    return objects
