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
from .backups import fetches_registry, scheduled_backups
from .checks import check_exec_limit
from .client_config import client_config_maps
from .commands import guard_containers
from .cron_job import cron_jobs, works_in_server
from .dashboard import dashboard
from .deployment import autoscalers, deployment, disruption_budgets, lineage_objects
from .job import main_server
from .objects import adjust_service_monitor, labels_and_annotations, named
from .packages import add_packages
from .pods import extra_arguments, pod_patch, restart_on_change
from .probe import standing_probe
from .rbac import access_objects, accounts_and_rights, service_account
from .releases import pin_servers
from .runtime import launch_servers
from .server_config import config_secret, extended_config, server_config, settings_digest
from .services import exposure, network_policy, routes, service_monitors, services
from .volumes import claims, keep_data, repository_config_maps


def render(store: Store, facts: Facts, referenced: Referenced) -> list[Object]:
    """`store` has its defaults. The objects have no owner yet, and share no part with each other."""
    config = servers_config(store, facts, referenced)
    store, secret = located(store, config), config_secret(store, config, referenced)
    if problems := list(missing_apis(store, facts)):
        raise SpecError(problems)
    objects = _unshared(
        *accounts_and_rights(store, referenced, config, with_exec=works_in_server(store) or fetches_registry(store)),
        *access_objects(store),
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
        *service_monitors(store, facts),
    )
    _finish(objects, store, facts, referenced, config)
    check_exec_limit(objects)
    return _unshared(*objects)


def config_secrets(store: Store, facts: Facts, referenced: Referenced) -> list[Object]:
    """Return the store's Secrets alone, with the names and data that `render` gives them."""
    lineage = lineage_objects(store, facts, referenced)
    servers = config_secret(store, servers_config(store, facts, referenced), referenced)
    return [servers, *(item for item in lineage if item["kind"] == "Secret")]


def servers_config(store: Store, facts: Facts, referenced: Referenced) -> Object:
    """Return the servers' finished `feature_store.yaml`."""
    return extended_config(server_config(store, facts, referenced), store)


def cron_jobs_of(deployment: Object, store: Store, facts: Facts) -> list[Object]:
    """Return the store's CronJobs, for a Deployment that was not just rendered."""
    objects = _unshared(deployment)
    objects += cron_jobs(store, facts, objects[0])
    scheduled_backups(objects, store, facts)
    standing_probe(objects, store)
    labels_and_annotations(objects, store)
    return [item for item in objects if item["kind"] == "CronJob"]


def _finish(objects: list[Object], store: Store, facts: Facts, referenced: Referenced, config: Object) -> None:
    """Apply `spec.extensions`, the default claim and the launcher, in place, and add the CronJobs.

    The order matters: Jobs are made from the finished pod, and labels go on all that there is by then.
    """
    servers = named(objects, "Deployment", store.id.child()) or {}
    exposure(objects, store)
    network_policy(objects, store)
    adjust_service_monitor(objects, store)
    extra_arguments(objects, store)
    service_account(objects, store)
    pod_patch(objects, store, facts)
    keep_data(objects, store, facts)
    launch_servers(objects, store)
    guard_containers(servers["spec"]["template"]["spec"].get("initContainers", ()), store)
    add_packages(servers["spec"]["template"]["spec"], store, main_server(store))
    restart_on_change(objects, store, referenced)
    if store.release:
        pin_servers(objects, store, settings_digest(store, config, referenced))
    objects += cron_jobs(store, facts, servers)
    scheduled_backups(objects, store, facts)
    standing_probe(objects, store)
    prometheus_rule(objects, store, facts)
    dashboard(objects, store)
    labels_and_annotations(objects, store)


def _unshared(*objects: Object) -> list[Object]:
    copies: list[Object] = json.loads(json.dumps(objects))
    return copies
