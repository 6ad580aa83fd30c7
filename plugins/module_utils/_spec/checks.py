"""Faults that the CRD lets through, and that would otherwise show only after some objects were written."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from pathlib import PurePosixPath

from .._data import leaves
from .._errors import Problem, dotted
from .backup import backup_problems
from .extension_checks import extension_problems
from .names import DNS_LABEL, MAX_CRON_JOB_NAME, MAX_LABEL, NOT_A_NAME, fits_in_url
from .references import read_for_config
from .release import release_problems
from .store import SERVER_PATHS, STORE_PATHS, Identity, Store

_OWN_ROLES = ("", "cronjob", "batch-engine", "batch-driver")
_CLAIM_NAME = ("persistentVolumeClaim", "claimName")


def name_problems(identity: Identity) -> Iterator[Problem]:
    remedy = "use lower-case letters, digits and -, with a letter or digit at each end"
    if not identity.name:
        yield Problem(dotted("metadata.name"), "is required; add it")
    elif not DNS_LABEL.fullmatch(identity.name):
        yield Problem(dotted("metadata.name"), f"cannot be part of a Service's name; {remedy}")
    elif (excess := len(identity.child()) - MAX_CRON_JOB_NAME) > 0:
        yield _too_long(identity, excess, "CronJob")
    if not DNS_LABEL.fullmatch(identity.namespace) or len(identity.namespace) > MAX_LABEL:
        yield Problem(dotted("metadata.namespace"), f"is not a namespace's name; {remedy}")


def store_problems(store: Store) -> Iterator[Problem]:
    registry = store.registry_server
    if registry and registry.rest_api and (excess := len(store.id.child("registry-rest")) - MAX_LABEL) > 0:
        yield _too_long(store.id, excess, "REST registry's Service")
    if not store.data_servers:
        yield Problem(
            dotted("spec.services.onlineStore.disabled"),
            "leaves no server to run; remove it, or add registry.local.server or offlineStore.server",
        )
    yield from _roles(store)
    yield from _lineage(store)
    yield from _packaged(store)
    yield from _remote(store)
    yield from _unnamed(store)
    yield from _impossible_names(store)
    yield from extension_problems(store)
    yield from backup_problems(store)
    yield from release_problems(store)
    serving = store.spec.services.online_store.serving if store.spec.services.online_store else None
    if serving and serving.metrics and "enabled" in serving.metrics.categories:
        yield Problem(
            dotted("spec.services.onlineStore.serving.metrics.categories.enabled"),
            "is no category; remove it, and set metrics.enabled",
        )


def _too_long(identity: Identity, excess: int, what: str) -> Problem:
    limit = len(identity.name) - excess
    return Problem(dotted("metadata.name"), f"is too long for the name of the {what}; use at most {limit} characters")


def _roles(store: Store) -> Iterator[Problem]:
    authz = store.spec.authz
    for index, role in enumerate(authz.kubernetes.roles if authz and authz.kubernetes else []):
        path = (*dotted("spec.authz.kubernetes.roles"), index)
        if role in map(store.id.child, _OWN_ROLES):
            yield Problem(path, f'"{role}" is the name of one of the store\'s own Roles; choose another')
        elif not role or not fits_in_url(role):
            yield Problem(path, "is not a Role's name; write one with no / or %")


def _lineage(store: Store) -> Iterator[Problem]:
    if not store.consumer or not store.lineage_server:
        return
    path = dotted("spec.openlineage.consumer.lineageServer")
    registry = store.persistence.get("registry")
    if not store.consumer.connection_string_secret_ref and not (registry and registry.store):
        yield Problem(
            path,
            "needs a SQL database; set consumer.connectionStringSecretRef, or give the store a SQL registry",
        )
    if not store.spec.services.registry:
        yield Problem(path, "needs a registry to read; set services.registry.local.server, or services.registry.remote")


def _packaged(store: Store) -> Iterator[Problem]:
    if not store.source.packaged or store.spec.services.disable_init_containers:
        return
    source = PurePosixPath(store.source.packaged.feature_repo_path)
    staged = PurePosixPath(posixpath.normpath(store.repo_dir))
    if source.is_relative_to(staged) or staged.is_relative_to(source):
        yield Problem(
            dotted("spec.feastProjectDir.packaged.featureRepoPath"),
            f"overlaps {staged}, which is emptied and refilled as each pod starts; put it elsewhere in the image",
        )


def _remote(store: Store) -> Iterator[Problem]:
    remote, path = store.remote_registry, dotted("spec.services.registry.remote")
    if remote and remote.hostname == "":
        yield Problem((*path, "hostname"), "is empty; write the registry's host:port")
    if store.registry_owner == store.id:
        yield Problem((*path, "feastRef"), "names this store itself; name another, or use registry.local")
    elif store.registry_owner and not store.registry_owner.name:
        yield Problem((*path, "feastRef", "name"), "is empty; name the store whose registry to use")


def _impossible_names(store: Store) -> Iterator[Problem]:
    """Report the names that we would ask the API server for, and that would change the path of the request."""
    names = {dotted(f"{path}.name"): name for path, (_kind, name) in read_for_config(store).items()}
    if target := store.remote_registry and store.remote_registry.feast_ref:
        path = dotted("spec.services.registry.remote.feastRef")
        names |= {(*path, "name"): target.name, (*path, "namespace"): target.namespace}
    if account := store.extensions.service_account:
        names[dotted("spec.extensions.serviceAccount.name")] = account.name
    for role, claim in store.claims.items():
        if claim.ref:
            names[dotted(f"{STORE_PATHS[role]}.persistence.file.pvc.ref.name")] = claim.ref.name
    volumes = {
        "spec.services.volumes": store.spec.services.volumes,
        "spec.extensions.podPatch": store.extensions.pod_patch,
    }
    for root, node in volumes.items():
        names |= {path: str(name) for path, name in leaves(node, dotted(root)) if path[-2:] == _CLAIM_NAME}
    yield from (Problem(path, NOT_A_NAME) for path, name in names.items() if not fits_in_url(name))


def _unnamed(store: Store) -> Iterator[Problem]:
    """The CRD takes a reference with no name, but no pod can mount it."""
    references = {f"{STORE_PATHS[role]}.persistence.file.pvc.ref": claim.ref for role, claim in store.claims.items()}
    for role, server in store.all_servers.items():
        references[f"{SERVER_PATHS[role]}.tls.secretRef"] = server.active_tls.secret_ref if server.active_tls else None
    if store.remote_registry and store.remote_registry.tls:
        references["spec.services.registry.remote.tls.configMapRef"] = store.remote_registry.tls.config_map_ref
    unnamed = [path for path, reference in references.items() if reference and not reference.name]
    if store.oidc and store.oidc.ca_cert_config_map and not store.oidc.ca_cert_config_map.name:
        unnamed.append("spec.authz.oidc.caCertConfigMap")
    yield from (Problem(dotted(f"{path}.name"), "is required; add it") for path in unnamed)
