"""Faults that the CRD lets through: they would show only once objects are written, or as pods that never start."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from pathlib import PurePosixPath

from .._data import leaves
from .._errors import Findings, Problem, about, dotted, spell
from .connections import connection_problems
from .extension_checks import backup_problems, extension_problems
from .python import path_problems
from .references import read_for_config
from .release import release_problems
from .scalars import DNS_LABEL, MAX_CRON_JOB_NAME, MAX_LABEL, NOT_A_NAME, fits_in_url, is_dns_label
from .store import SERVER_PATHS, STORE_PATHS, Identity, Store

_OWN_ROLES = ("", "cronjob", "batch-engine", "batch-driver")
_CLAIM_NAME = ("persistentVolumeClaim", "claimName")
_REMOTE = "spec.services.registry.remote"


@about("metadata")
def name_problems(identity: Identity) -> Findings:
    remedy = "use lower-case letters, digits and -, with a letter or digit at each end"
    if not identity.name:
        yield "name", "is required; add it"
    elif not DNS_LABEL.fullmatch(identity.name):
        yield "name", f"cannot be part of a Service's name; {remedy}"
    elif len(identity.name) > (limit := identity.longest_name("", MAX_CRON_JOB_NAME)):
        yield "name", f"is too long for the name of the CronJob; use at most {limit} characters"
    if not is_dns_label(identity.namespace):
        yield "namespace", f"is not a namespace's name; {remedy}"


def store_problems(store: Store) -> Iterator[Problem]:
    basic = (_rest_name, _servers, _roles, _lineage, _packaged, path_problems, _remote, _unnamed, _unfit_names)
    for check in (*basic, extension_problems, connection_problems, backup_problems, release_problems, _categories):
        yield from check(store)


@about("metadata")
def _rest_name(store: Store) -> Findings:
    limit = store.id.longest_name("registry-rest", MAX_LABEL)
    if store.registry_server and store.registry_server.rest_api and len(store.id.name) > limit:
        yield "name", f"is too long for the name of the REST registry's Service; use at most {limit} characters"


@about("spec.services.onlineStore")
def _servers(store: Store) -> Findings:
    if not store.data_servers:
        yield "disabled", "leaves no server to run; remove it, or add registry.local.server or offlineStore.server"


@about("spec.services.onlineStore.serving.metrics")
def _categories(store: Store) -> Findings:
    online = store.spec.services.online_store
    if online and online.serving and online.serving.metrics and "enabled" in online.serving.metrics.categories:
        yield "categories.enabled", "is no category; remove it, and set metrics.enabled"


@about("spec.authz.kubernetes")
def _roles(store: Store) -> Findings:
    authz = store.spec.authz
    for index, role in enumerate(authz.kubernetes.roles if authz and authz.kubernetes else []):
        if role in map(store.id.child, _OWN_ROLES):
            yield f"roles[{index}]", f'"{role}" is the name of one of the store\'s own Roles; choose another'
        elif not role or not fits_in_url(role):
            yield f"roles[{index}]", "is not a Role's name; write one with no / or %"


@about("spec.openlineage.consumer.lineageServer")
def _lineage(store: Store) -> Findings:
    if not store.consumer or not store.lineage_server:
        return
    registry = store.persistence.get("registry")
    if not store.consumer.connection_string_secret_ref and not (registry and registry.store):
        yield "", "needs a SQL database; set consumer.connectionStringSecretRef, or give the store a SQL registry"
    if not (store.spec.services.registry or registry):
        yield "", "needs a registry to read; set services.registry.local.server, or services.registry.remote"


@about("spec.feastProjectDir.packaged.featureRepoPath")
def _packaged(store: Store) -> Findings:
    if not store.source.packaged or store.spec.services.disable_init_containers:
        return
    source = PurePosixPath(store.source.packaged.feature_repo_path)
    staged = PurePosixPath(posixpath.normpath(store.repo_dir))
    if source.is_relative_to(staged) or staged.is_relative_to(source):
        yield "", f"overlaps {staged}, which is emptied and refilled as each pod starts; put it elsewhere in the image"


@about(_REMOTE)
def _remote(store: Store) -> Findings:
    if store.remote_registry and store.remote_registry.hostname == "":
        yield "hostname", "is empty; write the registry's host:port"
    if store.registry_owner == store.id:
        yield "feastRef", "names this store itself; name another, or use registry.local"
    elif store.registry_owner and not store.registry_owner.name:
        yield "feastRef.name", "is empty; name the store whose registry to use"


def _unnamed(store: Store) -> Iterator[Problem]:
    """The CRD takes a reference with no name, but no pod can mount it."""
    remote_tls = store.remote_registry and store.remote_registry.tls
    served = {role: server.active_tls for role, server in store.all_servers.items() if server.active_tls}
    references = {
        **{f"{STORE_PATHS[role]}.persistence.file.pvc.ref": claim.ref for role, claim in store.claims.items()},
        **{f"{SERVER_PATHS[role]}.tls.secretRef": tls.secret_ref for role, tls in served.items()},
        f"{_REMOTE}.tls.configMapRef": remote_tls and remote_tls.config_map_ref,
        "spec.authz.oidc.caCertConfigMap": store.oidc and store.oidc.ca_cert_config_map,
    }
    for path, reference in references.items():
        if reference and not reference.name:
            yield Problem(dotted(f"{path}.name"), "is required; add it")


def _unfit_names(store: Store) -> Iterator[Problem]:
    """Report the names that we would ask the API server for, and that would change the path of the request."""
    names = {f"{path}.name" if path.endswith("Ref") else path: it[1] for path, it in read_for_config(store).items()}
    if target := store.remote_registry and store.remote_registry.feast_ref:
        names |= {f"{_REMOTE}.feastRef.name": target.name, f"{_REMOTE}.feastRef.namespace": target.namespace}
    if account := store.extensions.service_account:
        names["spec.extensions.serviceAccount.name"] = account.name
    for role, claim in store.claims.items():
        names[f"{STORE_PATHS[role]}.persistence.file.pvc.ref.name"] = claim.ref.name if claim.ref else ""
    volumes = {"services.volumes": store.spec.services.volumes, "extensions.podPatch": store.extensions.pod_patch}
    names |= {spell(path): str(name) for path, name in leaves(volumes, ("spec",)) if path[-2:] == _CLAIM_NAME}
    yield from (Problem(dotted(path), NOT_A_NAME) for path, name in names.items() if not fits_in_url(name))
