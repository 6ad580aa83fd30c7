"""Faults that the CRD lets through: they would show only once objects are written, or as pods that never start."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from .._data import leaves
from .._errors import Findings, Lacking, Problem, about, dotted
from .._input.limits import MAX_REPEATED, TOO_REPEATED
from .._kinds import CHILDREN
from .._labels import BACKUP, PROBE
from . import launcher
from .connections import connection_problems
from .defaults import Facts
from .pod_patch import patch_problems
from .python import package_problems, path_problems
from .references import read_for_config
from .release import check_findings, release_problems
from .scalars import (
    DNS_LABEL,
    DNS_NAME,
    LABEL_VALUE,
    MAX_CRON_JOB_NAME,
    MAX_LABEL,
    NOT_A_NAME,
    duration,
    fits_in_url,
    is_dns_label,
    prometheus_duration,
)
from .sharing import private_stores, why_no_backup
from .store import FILES, SERVER_PATHS, STORE_PATHS, Identity, Store

_CLAIM_NAME = ("persistentVolumeClaim", "claimName")
_REMOTE, _EXTENSIONS = "spec.services.registry.remote", "spec.extensions"
_KEY = re.compile(rf"([A-Za-z0-9][-A-Za-z0-9.]{{0,252}}/)?{LABEL_VALUE.pattern}", re.ASCII)
_PROMETHEUS_LABEL = re.compile(r"(?!__)[A-Za-z_][A-Za-z0-9_]*")
_OWN_ALERT_LABELS = ("alertname", "namespace", "featurestore")
_LEAST_AGE = 60
_S3_URL = re.compile(r"s3://[A-Za-z0-9][\w.-]*(/[^?#\s]*)?", re.ASCII)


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
    of_spec = (_rest_name, _online, _roles, _lineage, _packaged, path_problems, _remote, _unnamed, _unfit_names)
    of_extensions = (_idle_exposures, _hosts, _metadata, _alerts, _probe, _access, _settings, job_problems)
    of_parts = (package_problems, patch_problems, connection_problems, _backup, release_problems, _bulk)
    for check in (*of_spec, *of_extensions, *of_parts):
        yield from check(store)


@about("spec")
def _bulk(store: Store) -> Findings:
    if store.bulk > MAX_REPEATED:
        lists = "extensions.jobs, extensions.python.paths, authz.kubernetes.roles and cronJob's commands"
        yield "", f"its size, times the number of entries in {lists}, is {TOO_REPEATED}; list fewer, or shorten it"


@about("metadata")
def _rest_name(store: Store) -> Findings:
    limit = store.id.longest_name("registry-rest", MAX_LABEL)
    if store.registry_server and store.registry_server.rest_api and len(store.id.name) > limit:
        yield "name", f"is too long for the name of the REST registry's Service; use at most {limit} characters"


@about("spec.services.onlineStore")
def _online(store: Store) -> Findings:
    if not store.data_servers:
        yield "disabled", "leaves no server to run; remove it, or add registry.local.server or offlineStore.server"
    serving = store.spec.services.online_store and store.spec.services.online_store.serving
    if serving and serving.metrics and "enabled" in serving.metrics.categories:
        yield "serving.metrics.categories.enabled", "is no category; remove it, and set metrics.enabled"


@about("spec.authz.kubernetes")
def _roles(store: Store) -> Findings:
    authz = store.spec.authz
    for index, role in enumerate(authz.kubernetes.roles if authz and authz.kubernetes else []):
        if role in map(store.id.child, CHILDREN["Role"].suffixes):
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
    names = {}
    for path, (_kind, name) in read_for_config(store).items():
        names[f"{path}.name" if path.endswith("Ref") else path] = name  # A connection's fields hold the bare name.
    if target := store.remote_registry and store.remote_registry.feast_ref:
        names |= {f"{_REMOTE}.feastRef.name": target.name, f"{_REMOTE}.feastRef.namespace": target.namespace}
    if account := store.extensions.service_account:
        names["spec.extensions.serviceAccount.name"] = account.name
    for role, claim in store.claims.items():
        names[f"{STORE_PATHS[role]}.persistence.file.pvc.ref.name"] = claim.ref.name if claim.ref else ""
    volumes = {"services.volumes": store.spec.services.volumes, "extensions.podPatch": store.extensions.pod_patch}
    found = {dotted(path): name for path, name in names.items()}
    found |= {path: str(name) for path, name in leaves(volumes, ("spec",)) if path[-2:] == _CLAIM_NAME}
    yield from (Problem(path, NOT_A_NAME) for path, name in found.items() if not fits_in_url(name))


def exposure_path(name: str) -> str:
    """Return the path below `extensions` of a server's settings, from the suffix of its Service."""
    return f"servers.{name.replace('-rest', 'Rest')}"


def missing_apis(store: Store, facts: Facts) -> Iterator[Lacking]:
    for name, exposure in store.extensions.exposures.items():
        path = dotted(f"{_EXTENSIONS}.{exposure_path(name)}")
        if exposure.route and not facts.openshift:
            yield Lacking((*path, "route"), "needs OpenShift's Route API, which the cluster lacks; use ingress")
        if exposure.http_route and not facts.http_routes:
            text = "needs the Gateway API, which the cluster lacks; install it, or use ingress"
            yield Lacking((*path, "httpRoute"), text)


@about(_EXTENSIONS)
def _idle_exposures(store: Store) -> Findings:
    registry = store.registry_server
    runs = dict.fromkeys(store.servers, True)
    runs |= {"registry": registry.grpc is not False, "registry-rest": bool(registry.rest_api)} if registry else {}
    for name in (name for name in store.extensions.exposures if not runs.get(name)):
        flag = {"registry": " with gRPC on", "registry-rest": " with restAPI: true"}.get(name, "")
        path = SERVER_PATHS[name.removesuffix("-rest")].removeprefix("spec.")
        yield exposure_path(name), f"is for a server that does not run; set {path}{flag}, or remove this"


@about(_EXTENSIONS)
def _hosts(store: Store) -> Findings:
    for name, exposure in store.extensions.exposures.items():
        # With no host, an Ingress would take every request that reaches its controller.
        hosts = {"ingress.host": exposure.ingress.host} if exposure.ingress else {}
        if exposure.route and exposure.route.host:
            hosts["route.host"] = exposure.route.host
        if route := exposure.http_route:
            hosts |= {f"httpRoute.hostnames[{index}]": host for index, host in enumerate(route.hostnames)}
            for index, parent in enumerate(route.parent_refs):
                if not parent.name:
                    yield f"{exposure_path(name)}.httpRoute.parentRefs[{index}].name", "is empty; name a Gateway"
        for path, host in hosts.items():
            if not DNS_NAME.fullmatch(host.removeprefix("*.")):
                yield f"{exposure_path(name)}.{path}", "is no host name; write one such as feast.example.com"


def metadata_of(store: Store) -> Iterator[tuple[str, str, str]]:
    """Yield the labels and annotations that the extensions set: the path of their mapping, each key and its value."""
    given = store.extensions
    blocks = {
        "": given,
        "serviceMonitor.": given.service_monitor,
        "alerts.": given.alerts,
        "dashboard.": given.dashboard,
        "jobPods.": given.job_pods,
    }
    for prefix, block in blocks.items():
        for section in ("labels", "annotations"):
            yield from ((prefix + section, key, value) for key, value in getattr(block, section, {}).items())


@about(_EXTENSIONS)
def _metadata(store: Store) -> Findings:
    for index, secret in enumerate(store.extensions.image_pull_secrets):
        if not secret.get("name"):
            yield f"imagePullSecrets[{index}].name", "is required; add it"
    for path, key, value in metadata_of(store):
        if not _KEY.fullmatch(key):
            yield f"{path}.{key}", "is no valid key; write one such as example.com/team"
        elif path.endswith("labels") and value and not LABEL_VALUE.fullmatch(value):
            remedy = "use at most 63 letters, digits, -, _ and ., or make it an annotation"
            yield f"{path}.{key}", f"has no valid label value; {remedy}"


@about(f"{_EXTENSIONS}.alerts")
def _alerts(store: Store) -> Findings:
    if not (alerts := store.extensions.alerts):
        return
    for name in alerts.alert_labels:
        if name in _OWN_ALERT_LABELS:
            yield f"alertLabels.{name}", "is a label that each alert has already; remove it"
        elif not _PROMETHEUS_LABEL.fullmatch(name):
            yield f"alertLabels.{name}", "is no name of a Prometheus label; use letters, digits and _"
    if alerts.runbook_url and not re.fullmatch(r"https?://[^\s#]+", alerts.runbook_url):
        yield "runbookUrl", "is no page's address; write one such as https://wiki.example.com/feast"
    if alerts.age_setting and not store.has_metrics:
        text = "needs Feast's gauge of freshness; set metrics: true in services.onlineStore.server, or remove this"
        yield alerts.age_setting, text
    for view, age in alerts.max_age_seconds_by_view.items():
        if age < _LEAST_AGE:
            yield f"maxAgeSecondsByView.{view}", f"is in seconds; write {_LEAST_AGE} or more"


@about(_EXTENSIONS)
def _probe(store: Store) -> Findings:
    if not (probe := store.extensions.probe):
        return
    if not probe.schedule.strip():
        yield "probe.schedule", 'is empty; write a cron expression such as "*/5 * * * *"'
    if len(store.id.name) > (limit := store.id.longest_name(PROBE, MAX_CRON_JOB_NAME)):
        yield "probe", f"needs a store whose name has at most {limit} characters"
    yield from _jobs_named(store, PROBE, "the probe")
    yield from check_findings(store, probe.checks, "probe.checks")


@about(f"{_EXTENSIONS}.access")
def _access(store: Store) -> Findings:
    if not (access := store.extensions.access):
        return
    if store.auth_type != "kubernetes" or not launcher.needs_token_check(store):
        yield "", "needs Kubernetes authorization; remove it, or set authz: {kubernetes: {}}"
    elif not launcher.is_on(store):
        yield "", "needs the launcher, which is turned off; remove one of the two settings"
    for key, entries in access:
        for index, entry in enumerate(entries):
            if entry.namespace and entry.kind in ("User", "Group"):
                yield f"{key}[{index}].namespace", f"would not limit a {entry.kind}, which has none; remove it"
            elif entry.namespace and not is_dns_label(entry.namespace):
                yield f"{key}[{index}].namespace", "is no namespace's name; write one such as checkout"
            if entry.kind == "ServiceAccount" and not DNS_NAME.fullmatch(entry.name):
                yield f"{key}[{index}].name", "is no service account's name; write it alone, and set namespace"


@about(_EXTENSIONS)
def _settings(store: Store) -> Findings:
    account, monitor = store.extensions.service_account, store.extensions.service_monitor
    if account and account.name in map(store.id.child, ("cronjob", "batch-driver")):
        yield "serviceAccount.name", "is one of the store's own accounts; remove it, or name another"
    if monitor and monitor.interval and prometheus_duration(monitor.interval) is None:
        yield "serviceMonitor.interval", "is not a duration; write one such as 30s or 1m"
    if (settings := store.extensions.materialize) and settings.lookback and duration(settings.lookback) is None:
        text = "is not a duration; write one such as 30m, 3h or 2d, or 0s to look for no late rows"
        yield "materialize.lookback", text


@about(_EXTENSIONS)
def job_problems(store: Store) -> Findings:
    first_index: dict[str, int] = {}
    for index, job in enumerate(store.extensions.jobs):
        path, room = f"jobs[{index}]", MAX_CRON_JOB_NAME - len(store.id.child()) - 1
        if not is_dns_label(job.name, room):
            yield f"{path}.name", f"must be at most {room} lower-case letters, digits and -; choose another"
        elif first_index.setdefault(job.name, index) != index:
            yield f"{path}.name", "is that of an earlier job; choose another"
        if not job.schedule.strip():
            yield f"{path}.schedule", "is empty; write a cron expression such as 0 3 * * *"
        if job.args[:1] == ["feast"]:
            yield f"{path}.args", "holds what follows `feast`; remove that word"
        elif private := " or ".join(private_stores(store, job.args)):
            remedy = "use a database or object storage there, or use cronJob"
            yield path, f"runs in a pod of its own, which cannot reach the files of {private}; {remedy}"


@about(_EXTENSIONS)
def _backup(store: Store) -> Findings:
    if not (backup := store.extensions.backup):
        return
    if reason := why_no_backup(store):
        yield "backup", f"cannot work, as {reason}"
    if not (backup.claim or backup.url):
        yield "backup", "names no place; set claim or url"
    if backup.url and not _S3_URL.fullmatch(backup.url):
        yield "backup.url", "is no place in S3; write one such as s3://bucket/path, with no password in it"
    if backup.claim and not DNS_NAME.fullmatch(backup.claim):
        yield "backup.claim", "is not the name of a claim; use lower-case letters, digits and -"
    own = (claim.ref.name if claim.ref else store.id.child(role) for role, claim in store.claims.items())
    if backup.claim in (*own, store.id.child(FILES)):
        yield "backup.claim", "holds the store's own data, and would be lost with it; name another claim"
    if backup.schedule:
        if len(store.id.name) > (limit := store.id.longest_name(BACKUP, MAX_CRON_JOB_NAME)):
            yield "backup.schedule", f"needs a store whose name has at most {limit} characters; remove it"
        yield from _jobs_named(store, BACKUP, "the backups")


def _jobs_named(store: Store, name: str, owner: str) -> Findings:
    for index, job in enumerate(store.extensions.jobs):
        if job.name == name:
            yield f"jobs[{index}].name", f"is that of {owner}; choose another"
