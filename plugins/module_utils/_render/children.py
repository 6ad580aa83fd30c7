"""All of a store's objects. Rendering is pure: the same arguments give the same bytes."""

from __future__ import annotations

import json

from .._data import Object
from .._spec.defaults import Facts
from .._spec.references import Referenced
from .._spec.sharing import located
from .._spec.store import Store
from .client_config import client_config_maps
from .cron_job import cron_jobs
from .deployment import autoscalers, deployment, disruption_budgets
from .exec_limit import check_exec_limit
from .extensions.config import extended_config
from .extensions.steps import extended
from .lineage import lineage_objects
from .rbac import access
from .repository import repository_config_maps
from .server_config import config_secret, server_config
from .services import routes, service_monitors, services
from .volumes import claims


def render(store: Store, facts: Facts, referenced: Referenced) -> list[Object]:
    """`store` has its defaults. The objects have no owner yet, and share no part with each other."""
    config = servers_config(store, facts, referenced)
    secret = config_secret(store, config)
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
    servers = config_secret(store, servers_config(store, facts, referenced))
    return [servers, *(item for item in lineage if item["kind"] == "Secret")]


def servers_config(store: Store, facts: Facts, referenced: Referenced) -> Object:
    """Return the servers' finished `feature_store.yaml`."""
    return extended_config(server_config(store, facts, referenced), store)
