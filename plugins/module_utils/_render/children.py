"""All of a store's objects. Rendering is pure: the same arguments give the same bytes."""

from __future__ import annotations

import json

from .._data import Object
from .._errors import SpecError
from .._spec.defaults import Facts
from .._spec.extension_checks import missing_apis
from .._spec.references import Referenced
from .._spec.sharing import located
from .._spec.store import Store
from .alerts import prometheus_rule
from .backups import scheduled_backups
from .checks import check_exec_limit
from .client_config import client_config_maps
from .cron_job import cron_jobs, scheduled_jobs
from .deployment import autoscalers, deployment, disruption_budgets, lineage_objects
from .objects import adjust_service_monitor, labels_and_annotations
from .pods import extra_arguments, pod_patch, pull_secrets_and_priority, restart_on_change
from .rbac import access, service_account
from .releases import pin_servers
from .runtime import launch_servers
from .server_config import config_secret, extended_config, server_config, settings_digest
from .services import exposure, network_policy, routes, service_monitors, services
from .volumes import claims, repository_config_maps


def render(store: Store, facts: Facts, referenced: Referenced) -> list[Object]:
    """`store` has its defaults. The objects have no owner yet, and share no part with each other."""
    config = servers_config(store, facts, referenced)
    secret = config_secret(store, config, referenced)
    objects = [
        *access(store, referenced),
        *claims(store),
        secret,
        *repository_config_maps(store, facts),
        *client_config_maps(store, facts),
        *services(store),
        *routes(store, facts),
        deployment(store, facts, secret),
        *lineage_objects(store, facts, referenced),
        *autoscalers(store),
        *disruption_budgets(store),
        *cron_jobs(store, facts),
        *service_monitors(store, facts),
    ]
    unshared: list[Object] = json.loads(json.dumps(extended(objects, located(store, config), facts, referenced)))
    check_exec_limit(unshared)
    return unshared


def config_secrets(store: Store, facts: Facts, referenced: Referenced) -> list[Object]:
    """Return the store's Secrets alone, with the names and data that `render` gives them."""
    lineage = lineage_objects(store, facts, referenced)
    servers = config_secret(store, servers_config(store, facts, referenced), referenced)
    return [servers, *(item for item in lineage if item["kind"] == "Secret")]


def servers_config(store: Store, facts: Facts, referenced: Referenced) -> Object:
    """Return the servers' finished `feature_store.yaml`."""
    return extended_config(server_config(store, facts, referenced), store)


def cron_jobs_of(deployment: Object, store: Store, facts: Facts) -> list[Object]:
    """Return the CronJobs whose pods are made from the servers', for a Deployment that was not just rendered."""
    objects = [json.loads(json.dumps(deployment))]
    scheduled_jobs(objects, store)
    scheduled_backups(objects, store, facts)
    labels_and_annotations(objects, store)
    return [item for item in objects if item["kind"] == "CronJob"]


def extended(given: list[Object], store: Store, facts: Facts, referenced: Referenced) -> list[Object]:
    """Apply `spec.extensions` and the launcher.

    The order matters: Jobs are made from the finished pod, and labels go on all that there is by then.
    """
    if not store.spec.extensions:
        launch_servers(given, store)
        return given
    if problems := list(missing_apis(store, facts)):
        raise SpecError(problems)
    objects: list[Object] = json.loads(json.dumps(given))
    exposure(objects, store)
    network_policy(objects, store)
    adjust_service_monitor(objects, store)
    extra_arguments(objects, store)
    service_account(objects, store)
    pull_secrets_and_priority(objects, store)
    pod_patch(objects, store, facts)
    launch_servers(objects, store)
    restart_on_change(objects, store, referenced)
    pin_servers(objects, store, settings_digest(servers_config(store, facts, referenced), referenced))
    scheduled_jobs(objects, store)
    scheduled_backups(objects, store, facts)
    prometheus_rule(objects, store, facts)
    labels_and_annotations(objects, store)
    return objects
