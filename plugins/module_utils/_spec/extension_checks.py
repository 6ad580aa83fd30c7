"""What is wrong with `spec.extensions`, given the rest of the spec."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._errors import Findings, Lacking, Problem, about, dotted
from .._labels import BACKUP, PROBE
from . import launcher
from .defaults import Facts
from .pod_patch import patch_problems
from .python import package_problems
from .release import check_findings
from .scalars import DNS_NAME, MAX_CRON_JOB_NAME, duration, is_dns_label
from .sharing import private_stores, why_no_backup
from .store import FILES, SERVER_PATHS, Store

_ROOT = "spec.extensions"
_LABEL = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_KEY = re.compile(rf"([A-Za-z0-9][-A-Za-z0-9.]{{0,252}}/)?{_LABEL.pattern}", re.ASCII)
_PROMETHEUS_DURATION = re.compile(r"([0-9]+(y|w|d|h|ms|m|s))+")
_PROMETHEUS_LABEL = re.compile(r"(?!__)[A-Za-z_][A-Za-z0-9_]*")
_OWN_ALERT_LABELS = ("alertname", "namespace", "featurestore")
_LEAST_AGE = 60
_S3_URL = re.compile(r"s3://[A-Za-z0-9][\w.-]*(/[^?#\s]*)?", re.ASCII)


def extension_problems(store: Store) -> Iterator[Problem]:
    for check in (_idle_exposures, _hosts, _metadata, _alerts, _probe, _access, _settings, job_problems):
        yield from check(store)
    yield from package_problems(store)
    yield from patch_problems(store.extensions.pod_patch)


def exposure_path(name: str) -> str:
    """Return the path below `extensions` of a server's settings, from the suffix of its Service."""
    return f"servers.{name.replace('-rest', 'Rest')}"


def missing_apis(store: Store, facts: Facts) -> Iterator[Lacking]:
    for name, exposure in store.extensions.exposures.items():
        path = dotted(f"{_ROOT}.{exposure_path(name)}")
        if exposure.route and not facts.openshift:
            yield Lacking((*path, "route"), "needs OpenShift's Route API, which the cluster lacks; use ingress")
        if exposure.http_route and not facts.http_routes:
            text = "needs the Gateway API, which the cluster lacks; install it, or use ingress"
            yield Lacking((*path, "httpRoute"), text)


@about(_ROOT)
def _idle_exposures(store: Store) -> Findings:
    registry = store.registry_server
    runs = dict.fromkeys(store.servers, True)
    runs |= {"registry": registry.grpc is not False, "registry-rest": bool(registry.rest_api)} if registry else {}
    for name in (name for name in store.extensions.exposures if not runs.get(name)):
        flag = {"registry": " with gRPC on", "registry-rest": " with restAPI: true"}.get(name, "")
        path = SERVER_PATHS[name.removesuffix("-rest")].removeprefix("spec.")
        yield exposure_path(name), f"is for a server that does not run; set {path}{flag}, or remove this"


@about(_ROOT)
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


@about(_ROOT)
def _metadata(store: Store) -> Findings:
    for index, secret in enumerate(store.extensions.image_pull_secrets):
        if not secret.get("name"):
            yield f"imagePullSecrets[{index}].name", "is required; add it"
    for path, key, value in metadata_of(store):
        if not _KEY.fullmatch(key):
            yield f"{path}.{key}", "is no valid key; write one such as example.com/team"
        elif path.endswith("labels") and value and not _LABEL.fullmatch(value):
            remedy = "use at most 63 letters, digits, -, _ and ., or make it an annotation"
            yield f"{path}.{key}", f"has no valid label value; {remedy}"


@about(f"{_ROOT}.alerts")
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


@about(_ROOT)
def _probe(store: Store) -> Findings:
    if not (probe := store.extensions.probe):
        return
    if not probe.schedule.strip():
        yield "probe.schedule", 'is empty; write a cron expression such as "*/5 * * * *"'
    if len(store.id.name) > (limit := store.id.longest_name(PROBE, MAX_CRON_JOB_NAME)):
        yield "probe", f"needs a store whose name has at most {limit} characters"
    yield from _jobs_named(store, PROBE, "the probe")
    yield from check_findings(store, probe.checks, "probe.checks")


@about(f"{_ROOT}.access")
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


@about(_ROOT)
def _settings(store: Store) -> Findings:
    account, monitor = store.extensions.service_account, store.extensions.service_monitor
    if account and account.name in map(store.id.child, ("cronjob", "batch-driver")):
        yield "serviceAccount.name", "is one of the store's own accounts; remove it, or name another"
    if monitor and monitor.interval and not _PROMETHEUS_DURATION.fullmatch(monitor.interval):
        yield "serviceMonitor.interval", "is not a duration; write one such as 30s or 1m"
    if (settings := store.extensions.materialize) and settings.lookback and duration(settings.lookback) is None:
        text = "is not a duration; write one such as 30m, 3h or 2d, or 0s to look for no late rows"
        yield "materialize.lookback", text


@about(_ROOT)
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


@about(_ROOT)
def backup_problems(store: Store) -> Findings:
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
