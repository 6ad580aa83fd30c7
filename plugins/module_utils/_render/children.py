"""All of a store's objects. Rendering is pure: the same arguments give the same bytes."""

from __future__ import annotations

from .._data import Object
from .._errors import SpecError
from .._labels import PROBE
from .._spec.checks import missing_apis
from .._spec.defaults import Facts
from .._spec.references import Referenced
from .._spec.sharing import located
from .._spec.store import Store
from .checks import check_exec_limit
from .cron_jobs import cron_jobs, needs_exec
from .deployment import deployment, lineage_objects, scaling_objects
from .monitoring import monitoring_objects
from .objects import labels_and_annotations, unshared
from .rbac import access_objects, accounts_and_rights
from .releases import with_revision
from .runtime import PROGRAMS, SERVERS, runtime_config_map
from .server_config import config_secret, lineage_config, servers_config, settings_digest
from .services import client_config_maps, network_objects
from .volumes import claims, repository_config_maps


def render(store: Store, facts: Facts, referenced: Referenced) -> list[Object]:
    """Return the objects of a store that has its defaults. They have no owner yet, and share no part."""
    config = servers_config(store, facts, referenced)
    store, secret = located(store, config), config_secret(store, config, referenced)
    if problems := list(missing_apis(store, facts)):
        raise SpecError(problems)
    repository, servers = repository_config_maps(store, facts), deployment(store, facts, referenced, secret)
    if store.release:
        servers = with_revision(servers, store, settings_digest(store, config, referenced))
    runs_programs = store.release or (store.extensions.backup and store.extensions.backup.schedule)
    objects = [
        *accounts_and_rights(store, referenced, config, with_exec=needs_exec(store)),
        *access_objects(store),
        *claims(store),
        secret,
        *repository,
        *client_config_maps(store, facts),
        *network_objects(store, facts),
        servers,
        *lineage_objects(store, facts, referenced),
        *scaling_objects(store),
        *cron_jobs(store, facts, servers),
    ]
    parts = {SERVERS: True, PROGRAMS: runs_programs, PROBE: store.extensions.probe}
    objects = [
        *unshared([*objects, *monitoring_objects(store, facts, objects)]),
        # These are large, and need no copy.
        *(runtime_config_map(store, part) for part, is_used in parts.items() if is_used),
    ]
    labels_and_annotations(objects, store)
    check_exec_limit(objects)
    return objects


def config_secrets(store: Store, facts: Facts, referenced: Referenced) -> list[Object]:
    """Return the store's Secrets alone, with the names and data that `render` gives them."""
    makers = (servers_config, lineage_config) if store.lineage_server else (servers_config,)
    return [config_secret(store, make(store, facts, referenced), referenced) for make in makers]


def cron_jobs_of(servers: Object, store: Store, facts: Facts) -> list[Object]:
    """Return the store's CronJobs, for a Deployment that was not just rendered."""
    objects = unshared(list(cron_jobs(store, facts, servers)))
    labels_and_annotations(objects, store)
    return objects
