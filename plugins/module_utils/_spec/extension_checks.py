"""What is wrong with `spec.extensions`, or risky, given the rest of the spec."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from .._data import dig
from .._errors import Lacking, Path, Problem, dotted
from .._labels import is_reserved
from . import launcher
from .defaults import Facts
from .materializing import materialize_problems
from .models.extensions import Exposure
from .pod_patch import patch_problems
from .python import package_cautions, package_problems
from .scalars import DNS_LABEL, MAX_CRON_JOB_NAME, MAX_LABEL
from .sharing import private_stores
from .store import SERVER_PATHS, Store
from .watching import alert_problems, probe_problems, watching_cautions

_ROOT = dotted("spec.extensions")
_HOST = re.compile(rf"(\*\.)?{DNS_LABEL.pattern}(\.{DNS_LABEL.pattern})*")
_LABEL = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
_KEY = re.compile(rf"([A-Za-z0-9][-A-Za-z0-9.]{{0,252}}/)?{_LABEL.pattern}", re.ASCII)
_DURATION = re.compile(r"([0-9]+(y|w|d|h|ms|m|s))+")


def extension_problems(store: Store) -> Iterator[Problem]:
    extensions = store.extensions
    for name in extensions.exposures.keys() - _served(store):
        flag = {"registry": " with gRPC on", "registry-rest": " with restAPI: true"}.get(name, "")
        path = SERVER_PATHS[name.removesuffix("-rest")].removeprefix("spec.")
        yield Problem(_server_path(name), f"is for a server that does not run; set {path}{flag}, or remove this")
    for name, exposure in extensions.exposures.items():
        yield from (problem.under(*_server_path(name)) for problem in _exposure_problems(exposure))
    for index, secret in enumerate(extensions.image_pull_secrets):
        if not secret.get("name"):
            yield Problem((*_ROOT, "imagePullSecrets", index, "name"), "is required; add it")
    yield from _metadata_problems(store)
    yield from alert_problems(store)
    yield from probe_problems(store)
    yield from _access_problems(store)
    account = extensions.service_account
    if account and account.name in map(store.id.child, ("cronjob", "batch-driver")):
        yield Problem(
            (*_ROOT, "serviceAccount", "name"), "is one of the store's own accounts; remove it, or name another"
        )
    monitor = extensions.service_monitor
    if monitor and monitor.interval and not _DURATION.fullmatch(monitor.interval):
        yield Problem((*_ROOT, "serviceMonitor", "interval"), "is not a duration; write one such as 30s or 1m")
    yield from job_problems(store)
    yield from materialize_problems(store)
    yield from package_problems(store)
    yield from patch_problems(extensions.pod_patch)


def missing_apis(store: Store, facts: Facts) -> Iterator[Lacking]:
    for name, exposure in store.extensions.exposures.items():
        if exposure.route and not facts.openshift:
            yield Lacking(
                (*_server_path(name), "route"), "needs OpenShift's Route API, which the cluster lacks; use ingress"
            )
        if exposure.http_route and not facts.http_routes:
            yield Lacking(
                (*_server_path(name), "httpRoute"),
                "needs the Gateway API, which the cluster lacks; install it, or use ingress",
            )


def extension_cautions(store: Store) -> Iterator[Problem]:
    extensions, monitor = store.extensions, store.extensions.service_monitor
    for name, exposure in extensions.exposures.items():
        if exposure.is_public and "no_auth" in (store.auth_type, dig(extensions.feature_store_yaml, "auth", "type")):
            yield Problem(_server_path(name), "opens the server to callers outside the cluster under noAuth; set authz")
    for path, keys in _metadata(store).items():
        for key in filter(is_reserved, keys):
            yield Problem((*_ROOT, *dotted(path), key), "has no effect, as that key is one of ours; remove it")
    if monitor and not store.has_metrics:
        yield Problem((*_ROOT, "serviceMonitor"), "has no effect, as metrics are off; set onlineStore.server.metrics")
    yield from watching_cautions(store)
    yield from package_cautions(store)
    if extensions.jobs and store.spec.cron_job:
        yield Problem(dotted("spec.cronJob"), "has no effect, as extensions.jobs replaces it; remove it")


def _access_problems(store: Store) -> Iterator[Problem]:
    if not (access := store.extensions.access):
        return
    if store.auth_type != "kubernetes" or not launcher.needs_token_check(store):
        yield Problem((*_ROOT, "access"), "needs Kubernetes authorization; remove it, or set authz: {kubernetes: {}}")
    elif not launcher.is_on(store):
        yield Problem((*_ROOT, "access"), "needs the launcher, which is turned off; remove one of the two settings")
    for key, entries in access:
        for index, entry in enumerate(entries):
            path = (*_ROOT, "access", key, index)
            if entry.namespace and entry.kind in ("User", "Group"):
                yield Problem((*path, "namespace"), f"would not limit a {entry.kind}, which has none; remove it")
            elif entry.namespace and (not DNS_LABEL.fullmatch(entry.namespace) or len(entry.namespace) > MAX_LABEL):
                yield Problem((*path, "namespace"), "is no namespace's name; write one such as checkout")
            if entry.kind == "ServiceAccount" and (entry.name[0] == "*" or not _HOST.fullmatch(entry.name)):
                yield Problem((*path, "name"), "is no service account's name; write it alone, and set namespace")


def _exposure_problems(exposure: Exposure) -> Iterator[Problem]:
    # With no host, an Ingress would take every request that reaches its controller.
    hosts: dict[Path, str] = {("ingress", "host"): exposure.ingress.host} if exposure.ingress else {}
    if exposure.route and exposure.route.host:
        hosts["route", "host"] = exposure.route.host
    if route := exposure.http_route:
        hosts |= {("httpRoute", "hostnames", index): host for index, host in enumerate(route.hostnames)}
        for index, parent in enumerate(route.parent_refs):
            if not parent.name:
                yield Problem(("httpRoute", "parentRefs", index, "name"), "is empty; name a Gateway")
    for path, host in hosts.items():
        if not _HOST.fullmatch(host):
            yield Problem(path, "is no host name; write one such as feast.example.com")


def _metadata_problems(store: Store) -> Iterator[Problem]:
    for path, entries in _metadata(store).items():
        for key, value in entries.items():
            if not _KEY.fullmatch(key):
                yield Problem((*_ROOT, *dotted(path), key), "is no valid key; write one such as example.com/team")
            elif path.endswith("labels") and value and not _LABEL.fullmatch(value):
                remedy = "use at most 63 letters, digits, -, _ and ., or make it an annotation"
                yield Problem((*_ROOT, *dotted(path), key), f"has no valid label value; {remedy}")


def _metadata(store: Store) -> dict[str, dict[str, str]]:
    extensions, monitor = store.extensions, store.extensions.service_monitor
    return {
        "labels": extensions.labels,
        "annotations": extensions.annotations,
        "serviceMonitor.labels": monitor.labels if monitor else {},
        "alerts.labels": extensions.alerts.labels if extensions.alerts else {},
        "dashboard.labels": extensions.dashboard.labels if extensions.dashboard else {},
        "dashboard.annotations": extensions.dashboard.annotations if extensions.dashboard else {},
        "jobPods.labels": extensions.job_pods.labels if extensions.job_pods else {},
        "jobPods.annotations": extensions.job_pods.annotations if extensions.job_pods else {},
    }


def job_problems(store: Store) -> Iterator[Problem]:
    first_index: dict[str, int] = {}
    for index, job in enumerate(store.extensions.jobs):
        path, room = (*_ROOT, "jobs", index), MAX_CRON_JOB_NAME - len(store.id.child()) - 1
        if not DNS_LABEL.fullmatch(job.name) or len(job.name) > room:
            yield Problem((*path, "name"), f"must be at most {room} lower-case letters, digits and -; choose another")
        elif first_index.setdefault(job.name, index) != index:
            yield Problem((*path, "name"), "is that of an earlier job; choose another")
        if not job.schedule.strip():
            yield Problem((*path, "schedule"), "is empty; write a cron expression such as 0 3 * * *")
        if job.args[:1] == ["feast"]:
            yield Problem((*path, "args"), "holds what follows `feast`; remove that word")
        elif private := private_stores(store, job.args):
            yield Problem(
                path,
                f"runs in a pod of its own, which cannot reach the files of {' or '.join(private)}; "
                "use a database or object storage there, or use cronJob",
            )


def _served(store: Store) -> set[str]:
    served, registry = set(store.servers), store.registry_server
    if registry and registry.grpc is False:
        served.remove("registry")
    return served | {"registry-rest"} if registry and registry.rest_api else served


def _server_path(name: str) -> Path:
    return (*_ROOT, "servers", to_camel(name.replace("-", "_")))
