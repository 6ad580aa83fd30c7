"""Faults that the CRD lets through: they would show only once objects are written, or as pods that never start."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from .._data import leaves
from .._errors import Problem, dotted
from .connections import connection_problems
from .extension_checks import extension_problems
from .models.spec import CronContainers
from .python import path_problems
from .references import read_for_config
from .release import release_problems
from .scalars import DNS_LABEL, MAX_CRON_JOB_NAME, MAX_LABEL, NOT_A_NAME, fits_in_url, magnitude
from .sharing import backup_problems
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
    yield from path_problems(store)
    yield from _remote(store)
    yield from _unnamed(store)
    yield from _impossible_names(store)
    yield from extension_problems(store)
    yield from connection_problems(store)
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
    if not (store.spec.services.registry or registry):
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
    names = {dotted(path): name for path, (_kind, name) in read_for_config(store).items()}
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


_ASKING_TEMPLATES = ("aws", "cassandra", "couchbase", "hazelcast", "postgres", "snowflake")
_CRON = "spec.cronJob.containerConfigs"
# A program with no arguments, an option, or one of Feast's commands with no `feast` before it.
_LONE_WORD = re.compile(r"(\S*/)?(feast|bash|sh|python3?)|-\S+|(apply|plan|materialize(-incremental)?)( .*)?")
_FOR_KUBECTL = re.compile(r"KUBE.*|HOME|TZ|GO.*|.*_PROXY", re.IGNORECASE)
_AMPLE_FOR_KUBECTL = {"memory": 256 * 2**20, "cpu": 0.5}
_INJECTORS = {
    "sidecar.istio.io/inject": ("true",),
    "linkerd.io/inject": ("enabled",),
    "vault.hashicorp.com/agent-inject": ("true",),
    "dapr.io/enabled": ("true",),
}
_ENDING_SIDECARS = (
    "vault.hashicorp.com/agent-pre-populate-only",
    "sidecar.istio.io/nativeSidecar",
    "config.alpha.linkerd.io/proxy-enable-native-sidecar",
)


def starting_cautions(store: Store) -> Iterator[Problem]:
    yield from _template(store)
    cron = store.spec.cron_job
    if cron and (containers := cron.container_configs) and not store.extensions.jobs:
        if containers.commands or not store.release:
            yield from _cron_containers(containers, store)
        elif containers.dump():
            text = "has no effect, as the CronJob of a store with releases runs as its servers do; use extensions.jobs"
            yield Problem(dotted(_CRON), text)
    yield from _sidecars(store)
    yield from _ipv6(store)


def _template(store: Store) -> Iterator[Problem]:
    scaffold = store.source.init
    if not scaffold or scaffold.minimal or store.spec.services.disable_init_containers:
        return
    if scaffold.template in _ASKING_TEMPLATES or scaffold.template == "clickhouse":
        fault = (
            "is not in Feast"
            if scaffold.template == "clickhouse"
            else "asks questions, which nobody can answer in a pod"
        )
        yield Problem(
            dotted("spec.feastProjectDir.init.template"),
            f"{scaffold.template} {fault}, so the container feast-init fails; remove it, or make the repository on "
            "your own machine and deploy that, from git or as repository",
        )


def _cron_containers(containers: CronContainers, store: Store) -> Iterator[Problem]:
    """Warn of settings in `cronJob.containerConfigs` that cannot do what their author meant.

    These containers only run `kubectl exec`. People fill the block in as if they ran Feast.
    """
    own_pod = "use extensions.jobs, which runs Feast in a pod of its own"
    for index, command in enumerate(containers.commands):
        if _LONE_WORD.fullmatch(command.strip()):
            yield Problem(
                dotted(f"{_CRON}.commands"),
                f"each item is a whole command line, so the container feast-{index} runs `{command.split()[0]}` with "
                'no effect; join the words, as in ["feast apply"]',
            )
            break
    amounts = [it for part in (containers.resources or {}).values() if isinstance(part, dict) for it in part.items()]
    if any(magnitude(amount) > _AMPLE_FOR_KUBECTL.get(name, float("inf")) for name, amount in amounts):
        yield Problem(
            dotted(f"{_CRON}.resources"), f"go to kubectl, and not to Feast, which runs in the serving pod; {own_pod}"
        )
    for_feast = [it for it in containers.env or () if not _FOR_KUBECTL.fullmatch(it["name"])]
    for field in ("env",) * bool(for_feast) + ("envFrom",) * bool(containers.env_from):
        text = f"goes to kubectl, and not to Feast in the serving pod; set it on the servers, or {own_pod}"
        yield Problem(dotted(f"{_CRON}.{field}"), text)
    images = {store.extensions.image, *(server.image for server in store.servers.values())}
    if containers.image and ("feature-server" in containers.image or containers.image in images):
        text = f"is Feast's, which has no kubectl, so the container feast-0 cannot start; remove it, or {own_pod}"
        yield Problem(dotted(f"{_CRON}.image"), text)


def _sidecars(store: Store) -> Iterator[Problem]:
    extensions = store.extensions
    if not extensions.jobs:
        return
    own = extensions.job_pods
    asked = extensions.labels | extensions.annotations | store.spec.services.pod_annotations
    asked |= own.labels | own.annotations if own else {}
    injecting = [key for key, values in _INJECTORS.items() if asked.get(key) in values]
    if injecting and not any(asked.get(key) == "true" for key in _ENDING_SIDECARS):
        yield Problem(
            dotted("spec.extensions.jobs"),
            f"their pods get a sidecar through {injecting[0]}, and unless that is a native one, each Job lasts until "
            "its deadline and holds up the next; turn it off for Jobs in extensions.jobPods",
        )


def _ipv6(store: Store) -> Iterator[Problem]:
    registry = store.registry_server
    fixed = {"the REST registry": registry and registry.rest_api, "the metrics' port": store.has_metrics}
    for what in (what for what, is_on in fixed.items() if is_on and store.extensions.ipv6):
        text = f"does not reach {what}, which Feast binds to IPv4 alone; turn that off if pods have no IPv4 address"
        yield Problem(dotted("spec.extensions.ipv6"), text)
