"""What watches a store: its ServiceMonitor, the alerts of its PrometheusRule, and its dashboard."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from string import Template

from .._data import Object, digest, filled
from .._labels import BACKUP, FAILED_RELEASE, PROBE, SERVICE_TYPE, selector
from .._spec.defaults import Facts
from .._spec.models.extensions import AlertName, Alerts, Dashboard, ServiceMonitor
from .._spec.scalars import prometheus_duration
from .._spec.store import Store
from .dashboard_model import MODEL
from .objects import add_metadata, child, claims_in, pod_templates

_LONGEST_UID = 40
_SLOW_SCRAPES = 240
"""From this many seconds on, the last scrape may be older than the five minutes that a query looks back."""


@dataclass(frozen=True)
class _Alert:
    name: AlertName
    summary: str
    expression: str
    lasting: str = "5m"
    severity: str = "warning"


def monitoring_objects(store: Store, facts: Facts, objects: list[Object]) -> Iterator[Object]:
    """Yield what watches those objects of the store."""
    extensions = store.extensions
    if store.has_metrics and facts.service_monitors:
        yield _service_monitor(store, extensions.service_monitor or ServiceMonitor.of())
    if extensions.alerts and facts.prometheus_rules:
        yield _prometheus_rule(store, extensions.alerts, objects)
    if extensions.dashboard:
        yield _dashboard(store, extensions.dashboard, objects)


def _service_monitor(store: Store, settings: ServiceMonitor) -> Object:
    spec = {
        "endpoints": [filled(port="metrics", path="/metrics", interval=settings.interval)],
        "selector": {"matchLabels": {**selector(store.id.name), SERVICE_TYPE: "online"}},
    }
    monitor = child(store, "ServiceMonitor", store.id.child("online"), "online", spec=spec)
    return add_metadata(monitor, labels=settings.labels)


def _scrape_seconds(store: Store) -> int:
    """Return the time between scrapes of Feast's metrics, or 0 if the spec leaves that to Prometheus."""
    monitor = store.extensions.service_monitor
    return prometheus_duration(monitor.interval if monitor else "") or 0


def _dashboard(store: Store, settings: Dashboard, objects: list[Object]) -> Object:
    """Return a ConfigMap that Grafana's sidecar finds by its label."""
    # The sidecar writes the files of all namespaces into one folder.
    unique = f"feast_{store.id.namespace}_{store.id.name}"
    # Grafana's own variables have other names, and stay.
    model = Template(MODEL).safe_substitute(
        namespace=store.id.namespace,
        store=store.id.name,
        servers=store.id.child(),
        failed_release=store.id.child(FAILED_RELEASE),
        cronjobs="|".join(sorted(it["metadata"]["name"] for it in objects if it["kind"] == "CronJob")),
        scrape_interval=f"{seconds}s" if (seconds := _scrape_seconds(store)) else "",
        uid=unique if len(unique) <= _LONGEST_UID else f"feast_{digest(unique)}",
    )
    item = child(store, "ConfigMap", store.id.child("dashboard"), "dashboard", data={f"{unique}.json": model})
    return add_metadata(item, labels={"grafana_dashboard": "1"} | settings.labels, annotations=settings.annotations)


def _prometheus_rule(store: Store, settings: Alerts, objects: list[Object]) -> Object:
    alerts = [
        *_of_deployments(store, [it["metadata"]["name"] for it in objects if it["kind"] == "Deployment"]),
        *(_of_requests(store, settings) if store.has_metrics else ()),
        *_of_release(store),
        *_of_cron_jobs(store, objects),
        *_of_capacity(store, objects),
    ]
    rules = [_rule(alert, store, settings) for alert in alerts if alert.name not in settings.disabled]
    spec = {"groups": [{"name": store.id.child(), "rules": rules}]}
    return add_metadata(child(store, "PrometheusRule", store.id.child(), "alerts", spec=spec), labels=settings.labels)


def before_release(rule: Object) -> Object:
    """Return the rule with only the alert on releases. The others would miss pods and metrics that are yet to come."""
    (group,) = rule["spec"]["groups"]
    kept = [it for it in group["rules"] if it["alert"] == "FeastReleaseFailed"]
    return rule | {"spec": {"groups": [group | {"rules": kept}]}}


def _rule(alert: _Alert, store: Store, settings: Alerts) -> Object:
    labels = {"severity": alert.severity, **{name: _literal(value) for name, value in settings.alert_labels.items()}}
    runbook = {"runbook": f"See {alert.name} in docs/monitoring.md of the Ansible collection feastops.k8s"}
    if settings.runbook_url:
        runbook = {"runbook_url": f"{_literal(settings.runbook_url)}#{alert.name.lower()}"}
    return {
        "alert": alert.name,
        "expr": alert.expression,
        "for": alert.lasting,
        "labels": {**labels, "namespace": store.id.namespace, "featurestore": store.id.name},
        "annotations": {"summary": f"FeatureStore {store.id}: {alert.summary}", **runbook},
    }


def _literal(text: str) -> str:
    """Keep the user's text as it is, where Prometheus would take it for a template."""
    return text.replace("{{", '{{ "{{" }}')


def _among(store: Store, label: str, names: Iterable[str], suffix: str = "") -> str:
    """Return the matchers for those names in the store's namespace. `suffix` is a pattern for what follows each."""
    pattern = "|".join(re.escape(name).replace(r"\-", "-") + suffix for name in sorted(names))
    return f'namespace="{store.id.namespace}", {label}=~{json.dumps(pattern)}'


def _of_deployments(store: Store, names: list[str]) -> Iterator[_Alert]:
    servers = _among(store, "deployment", [store.id.child()])
    down = f"max(kube_deployment_status_replicas_available{{{servers}}}) == 0"
    yield _Alert("FeastStoreDown", "no pod is ready", down, severity="critical")
    halted = f'{_among(store, "deployment", names)}, condition="Progressing", status="false"'
    stuck = f"max by (deployment) (kube_deployment_status_condition{{{halted}}}) == 1"
    yield _Alert("FeastRolloutStuck", "the rollout of {{ $labels.deployment }} makes no progress", stuck)
    # A pod's own name may be cut short, and may look like that of a Job's pod. Its ReplicaSet's name is exact.
    ours = f'kube_pod_owner{{{_among(store, "owner_name", names, "-[a-z0-9]+")}, owner_kind="ReplicaSet"}}'
    namespace = f'namespace="{store.id.namespace}"'
    restarts = f"max by (pod, container) (increase(kube_pod_container_status_restarts_total{{{namespace}}}[30m]))"
    killed = f'kube_pod_container_status_last_terminated_reason{{{namespace}, reason="OOMKilled"}} == 1'
    container = "container {{ $labels.container }} of pod {{ $labels.pod }}"
    yield _Alert("FeastPodRestarting", f"{container} keeps restarting", f"{restarts} > 2.5 and on (pod) {ours}", "1m")
    starved = f"{restarts} > 0 and on (pod, container) {killed} and on (pod) {ours}"
    yield _Alert("FeastOutOfMemory", f"{container} ran out of memory", starved, "1m")


def _of_requests(store: Store, settings: Alerts) -> Iterator[_Alert]:
    """Yield the alerts on Feast's own metrics, which a ServiceMonitor labels with their namespace and Service."""
    ours = f'namespace="{store.id.namespace}", service="{store.id.child("online")}"'
    interval = _scrape_seconds(store)
    # A rate needs two samples. With four, it outlasts a scrape that fails.
    window = f"{max(5, math.ceil(4 * interval / 60))}m"

    def until_next_scrape(query: str) -> str:
        return f"last_over_time(({query})[{interval}s:1m])" if interval >= _SLOW_SCRAPES else query

    missing = f"absent({until_next_scrape(f'up{{{ours}}} == 1')})"
    yield _Alert("FeastMetricsMissing", "Prometheus gets no metrics from it", missing, "10m", "critical")
    percent = 5 if settings.error_percent is None else settings.error_percent

    def rate(metric: str, matchers: str) -> str:
        return f"rate(feast_feature_server_{metric}{{{matchers}}}[{window}])"

    failed = rate("request_total", f'{ours}, status="error"')
    failing = f"100 * sum({failed}) / sum({rate('request_total', ours)}) > {percent}"
    yield _Alert("FeastRequestsFailing", f"more than {percent}% of its requests fail", failing, severity="critical")
    limit = settings.latency_milliseconds or 500

    def slow(histogram: str, *matchers: str) -> str:
        rates = " or ".join(rate(f"{histogram}_seconds_bucket", it) for it in matchers)
        return f"histogram_quantile(0.99, sum by (le) ({rates})) > {limit / 1000}"

    # A ServiceMonitor sets the label `endpoint` itself, and Prometheus then renames Feast's.
    labels = ("exported_endpoint", "endpoint")
    reads = slow("request_latency", *(f'{ours}, {label}="/get-online-features"' for label in labels))
    yield _Alert("FeastRequestsSlow", f"over 1% of reads take more than {limit} ms", reads, "10m")
    reads = slow("online_store_read_duration", ours)
    yield _Alert("FeastOnlineStoreSlow", f"over 1% of reads wait more than {limit} ms for the database", reads, "10m")
    if settings.age_setting:
        age = "{{ if lt $value 0.0 }}has no known age{{ else }}is {{ $value | humanizeDuration }} old{{ end }}"
        summary = f"the data of {{{{ $labels.feature_view }}}} {age}"
        yield _Alert("FeastViewStale", summary, until_next_scrape(" or ".join(_too_old(ours, settings))), "15m")


def _too_old(ours: str, settings: Alerts) -> Iterator[str]:
    """Yield the queries for views past their limits. One that is named and has no age, as after a typo, gives -1."""
    limits = {
        json.dumps(name, ensure_ascii=False): age for name, age in sorted(settings.max_age_seconds_by_view.items())
    }
    ages = "min by (feature_view) (feast_feature_freshness_seconds{{{}}})".format
    for name, limit in limits.items():
        view = f"{ours}, feature_view={name}"
        yield f"{ages(view)} > {limit}"
        yield f"-min by (feature_view) (absent(feast_feature_freshness_seconds{{{view}}})) and on () up{{{ours}}} == 1"
    if age := settings.max_view_age_seconds:
        yield f"{ages(', '.join([ours, *(f'feature_view!={name}' for name in limits)]))} > {age}"


def _of_release(store: Store) -> Iterator[_Alert]:
    if store.release:
        flag = _among(store, "configmap", [store.id.child(FAILED_RELEASE)])
        yield _Alert("FeastReleaseFailed", "its last release failed", f"max(kube_configmap_info{{{flag}}})", "10m")


def _of_cron_jobs(store: Store, objects: list[Object]) -> Iterator[_Alert]:
    running = [it for it in objects if it["kind"] == "CronJob" and not it["spec"].get("suspend")]
    types = {it["metadata"]["name"]: it["metadata"]["labels"][SERVICE_TYPE] for it in running}
    backups, probes = ([name for name in types if types[name] == type_] for type_ in (BACKUP, PROBE))
    if jobs := types.keys() - {*backups, *probes}:
        yield _Alert("FeastJobFailed", "the last run of {{ $labels.cronjob }} failed", _last_run_failed(store, jobs))
    if backups:
        yield _Alert("FeastBackupFailed", "its last scheduled backup failed", _last_run_failed(store, backups))
    if probes:
        # Failing runs can follow each other with no pause, so this goes by their deadline.
        ended = _of_each(store, probes, "status_last_schedule_time", "{} offset 5m")
        yield _Alert("FeastProbeFailing", "it fails its probe", _after_success(store, probes, ended), "2m", "critical")
    if running:
        late = f"time() - {_of_each(store, types, 'next_schedule_time')} > 3600"
        # Before 2.15, kube-state-metrics ignores a schedule's time zone. It got that label as it learnt to heed it.
        if zoned := [it["metadata"]["name"] for it in running if it["spec"].get("timeZone")]:
            late += f' unless on (cronjob) kube_cronjob_info{{{_among(store, "cronjob", zoned)}, timezone=""}}'
        yield _Alert("FeastJobOverdue", "a run of {{ $labels.cronjob }} is an hour late", late)


def _of_each(store: Store, names: Iterable[str], metric: str, form: str = "{}") -> str:
    """Return the query for a metric of those CronJobs. `form` is what stands around its selector."""
    series = f"kube_cronjob_{metric}{{{_among(store, 'cronjob', names)}}}"
    return f"max by (cronjob) ({form.format(series)})"


def _last_run_failed(store: Store, names: Collection[str]) -> str:
    """Return the query for CronJobs whose last finished run began after their last success, whatever the schedule.

    It looks back for the last moment at which no run was active or one had just ended, so that the next run neither
    ends the alert nor hides a failure.
    """
    started, active, had_started, was_active = (
        _of_each(store, names, f"status_{it}", form)
        for form in ("{}", "{} offset 1m")
        for it in ("last_schedule_time", "active")
    )
    one_ended = f"{active} < {was_active} + ({started} > bool {had_started})"
    finished = f"({started} unless {active} > 0) or ({had_started} and {one_ended})"
    return _after_success(store, names, f"max_over_time(({finished})[12h:1m])")


def _after_success(store: Store, names: Collection[str], start: str) -> str:
    """Return the query for CronJobs that have not succeeded since that start of a run, or ever.

    OpenShift drops the time of their creation. So an earlier one of the same name is told by its own success.
    """
    success = _of_each(store, names, "status_last_successful_time", "max_over_time({}[12h])")
    started = _of_each(store, names, "status_last_schedule_time")
    return f"{start} > ({success} or {started} - Inf) and {started}"


def _of_capacity(store: Store, objects: list[Object]) -> Iterator[_Alert]:
    if (scaling := store.autoscaling) and scaling.max_replicas > (scaling.min_replicas or 1):
        autoscaler = _among(store, "horizontalpodautoscaler", [store.id.child()])
        current = f"max(kube_horizontalpodautoscaler_status_current_replicas{{{autoscaler}}})"
        summary = "its autoscaler can add no more pods"
        yield _Alert("FeastAutoscalerAtMaximum", summary, f"{current} >= {scaling.max_replicas}", "15m")
    if claims := {name for template in pod_templates(objects) for name in claims_in(template["spec"])}:
        ours = _among(store, "persistentvolumeclaim", claims)
        free = f"kubelet_volume_stats_available_bytes{{{ours}}} / kubelet_volume_stats_capacity_bytes{{{ours}}}"
        summary = "claim {{ $labels.persistentvolumeclaim }} is over 90% full"
        yield _Alert("FeastClaimNearlyFull", summary, f"min by (persistentvolumeclaim) ({free}) < 0.1")
