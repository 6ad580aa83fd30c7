"""`extensions.alerts`: which rules a store gets, and what the real promtool makes of them."""

import re
import subprocess
import typing

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.extensions import AlertName
from lab import programs
from tests.support.manifests import SHARED_STORES, extensions, secret, services, store
from tests.support.manual import snippets
from tests.support.modules import refusal, render, warnings
from tests.support.paths import ROOT
from tests.support.releases import SECRETS, released

ALL = set(typing.get_args(AlertName))
METRICS = services(onlineStore={"server": {"metrics": True}})
FILL = {"name": "fill", "schedule": "@hourly", "args": ["materialize-incremental"]}
PROBE = {"schedule": "* * * * *"}
MANUAL = "docs/monitoring.md of the Ansible collection feastops.k8s"
TEAM = '{{ $labels.x }} "ml"'

ONLINE = 'namespace="ml", service="feast-demo-online"'
SERVERS, HPA = 'namespace="ml", deployment="feast-demo"', 'namespace="ml", horizontalpodautoscaler="feast-demo"'
POD, CLAIM = 'namespace="ml", pod="a", container="online"', 'namespace="ml", persistentvolumeclaim="my.data"'
# As a ServiceMonitor labels them.
READS = f'{ONLINE}, endpoint="metrics", exported_endpoint="/get-online-features"'
AVAILABLE, UP = f"kube_deployment_status_replicas_available{{{SERVERS}}}", f"up{{{ONLINE}}}"
ERRORS = f'feast_feature_server_request_total{{{READS}, status="error"}}'
QUICK = f'feast_feature_server_request_latency_seconds_bucket{{{READS}, le="0.5"}}'
QUICK_IN_STORE = f'feast_feature_server_online_store_read_duration_seconds_bucket{{{ONLINE}, le="0.5"}}'
AGE = f'feast_feature_freshness_seconds{{{ONLINE}, feature_view="stats"}}'
DAILY = AGE.replace("stats", "daily")
FLAG = 'kube_configmap_info{namespace="ml", configmap="feast-demo-release-failed"}'
ZONED = 'kube_cronjob_info{namespace="ml", cronjob="feast-demo-backup", timezone="Asia/Tokyo"}'
STUCK = f'kube_deployment_status_condition{{{SERVERS}, condition="Progressing", status="false"}}'
RESTARTS = f"kube_pod_container_status_restarts_total{{{POD}}}"
KILLED = f'kube_pod_container_status_last_terminated_reason{{{POD}, reason="OOMKilled"}}'
REPLICAS = f"kube_horizontalpodautoscaler_status_current_replicas{{{HPA}}}"
FREE = f"kubelet_volume_stats_available_bytes{{{CLAIM}}}"


def cron(name, metric):
    return f'kube_cronjob_{metric}{{namespace="ml", cronjob="feast-demo-{name}"}}'


# A number holds throughout; text is promtool's notation, with a sample each minute. Each is just short of an alert.
WELL = {
    AVAILABLE: 1,
    UP: 1,
    ERRORS: "0+4x30",
    ERRORS.replace('"error"', '"success"'): "0+96x30",
    **{
        bucket.replace('"0.5"', f'"{bound}"'): values
        for bucket in (QUICK, QUICK_IN_STORE)
        for bound, values in (("0.5", "0+995x30"), ("1.0", "0+1000x30"), ("+Inf", "0+1000x30"))
    },
    AGE: 3500,
    DAILY: 89000,
    ZONED: 1,
    FLAG.replace("-failed", ""): 1,
    STUCK: 0,
    'kube_pod_owner{namespace="ml", pod="a", owner_kind="ReplicaSet", owner_name="feast-demo-5d8f7"}': 1,
    RESTARTS: "0+0x20 1+0x9",
    REPLICAS: 2,
    FREE: 11,
    f"kubelet_volume_stats_capacity_bytes{{{CLAIM}}}": 100,
    **{
        cron(name, metric): value
        for name in ("fill", "backup", "probe")
        for metric, value in (
            ("status_last_schedule_time", -600),
            ("status_last_successful_time", -500),
            ("status_active", 0),
            ("next_schedule_time", 3000),
        )
    },
}
NEIGHBOUR = {
    'kube_deployment_status_condition{namespace="ml", deployment="feast-demo-2", condition="Progressing", '
    'status="false"}': 1,
    'kube_pod_owner{namespace="ml", pod="b", owner_kind="ReplicaSet", owner_name="feast-demo-2-5d8f7"}': 1,
    FLAG.replace("demo", "demo-2"): 1,
    RESTARTS.replace('"a"', '"b"'): "0+1x30",
    ERRORS.replace('"ml"', '"other"'): "0+900x30",
    FREE.replace("my.data", "my-data"): 0,
    f"kubelet_volume_stats_capacity_bytes{{{CLAIM}}}".replace("my.data", "my-data"): 100,
}
RUNNING = {
    cron("fill", "status_last_schedule_time"): "-600+0x9 600+0x20",
    cron("fill", "status_active"): "0+0x9 1+0x20",
}
FAILED = {cron("fill", "status_last_successful_time"): -4000}


def busy(job, successes, starts="0+60x30", active=1):
    """A CronJob that is always at work. By default it starts each minute."""
    series = {"last_schedule_time": starts, "active": active, "last_successful_time": successes}
    return {cron(job, f"status_{name}"): values for name, values in series.items()}


EACH_TEN_MINUTES = "0+0x9 600+0x9 1200+0x9 1800"


# What differs from a store that is well, and the one alert that then fires after half an hour.
CASES = [
    ({}, None),
    (NEIGHBOUR, None),
    ({AVAILABLE: "1+0x27 0 0 0"}, None),
    ({AVAILABLE: 0}, "FeastStoreDown"),
    ({UP: 0}, "FeastMetricsMissing"),
    ({UP: None}, "FeastMetricsMissing"),
    ({ERRORS: "0+6x30"}, "FeastRequestsFailing"),
    ({QUICK: "0+980x30"}, "FeastRequestsSlow"),
    ({QUICK_IN_STORE: "0+980x30"}, "FeastOnlineStoreSlow"),
    ({AGE: 3700}, "FeastViewStale"),
    ({DAILY: 91000}, "FeastViewStale"),
    ({DAILY: None}, "FeastViewStale"),
    ({DAILY: None, UP: 0}, "FeastMetricsMissing"),
    ({FLAG: 1}, "FeastReleaseFailed"),
    ({cron("probe", "status_last_successful_time"): None}, "FeastProbeFailing"),
    (busy("probe", "-4000+0x30"), "FeastProbeFailing"),
    (busy("probe", "-50+60x27 1570 1570 1570"), None),
    (RUNNING, None),
    (FAILED, "FeastJobFailed"),
    (FAILED | RUNNING, "FeastJobFailed"),
    # Each run is replaced by the next, or fails after that is due.
    (busy("fill", -4000, EACH_TEN_MINUTES), "FeastJobFailed"),
    (busy("backup", None, EACH_TEN_MINUTES), "FeastBackupFailed"),
    (busy("fill", "-4000+0x19 1200+0x10", EACH_TEN_MINUTES), None),
    (busy("fill", "0+0x9 600+0x9 1200+0x9 1800", EACH_TEN_MINUTES), None),
    # Runs overlap. The first has failed, has passed, or has not ended.
    (busy("fill", -4000, EACH_TEN_MINUTES, active="1+0x9 2+0x4 1+0x4 2+0x9 3"), "FeastJobFailed"),
    (busy("fill", "-4000+0x14 890+0x15", EACH_TEN_MINUTES, active="1+0x9 2+0x4 1+0x4 2+0x9 3"), None),
    (busy("fill", -4000, EACH_TEN_MINUTES, active="1+0x9 2+0x9 3+0x9 4"), None),
    ({cron("fill", "status_last_successful_time"): "-4000+0x20 1200+0x9"}, None),
    ({cron("backup", "status_last_successful_time"): None}, "FeastBackupFailed"),
    ({cron("backup", f"status_last_{it}_time"): None for it in ("successful", "schedule")}, None),
    ({cron("backup", "next_schedule_time"): -3600}, "FeastJobOverdue"),
    # A kube-state-metrics that ignores time zones.
    ({cron("backup", "next_schedule_time"): -3600, ZONED: None, ZONED.replace("Asia/Tokyo", ""): 1}, None),
    ({cron("fill", "next_schedule_time"): -3600, ZONED: None, ZONED.replace("Asia/Tokyo", ""): 1}, "FeastJobOverdue"),
    ({STUCK: 1}, "FeastRolloutStuck"),
    ({RESTARTS: "0+0x20 1 2 3+0x7"}, "FeastPodRestarting"),
    ({KILLED: 1}, "FeastOutOfMemory"),
    ({KILLED: 1, RESTARTS: 1}, None),
    ({REPLICAS: 3}, "FeastAutoscalerAtMaximum"),
    ({FREE: 9}, "FeastClaimNearlyFull"),
]


def rules_of(*patches, **options):
    rule = render(secret(), store(*patches), service_monitors=True, **options)["PrometheusRule/feast-demo"]
    return {it["alert"]: it for it in rule["spec"]["groups"][0]["rules"]}


@pytest.fixture(scope="module")
def every_rule():
    """The spec of the PrometheusRule of a store that has everything."""
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "my.data"}}]
    scaled = services(scaling={"autoscaling": {"maxReplicas": 3}}, volumes=volumes)
    alerts = {"maxViewAgeSeconds": 3600, "maxAgeSecondsByView": {"daily": 90000}, "alertLabels": {"team": TEAM}}
    backup = {"schedule": "@daily", "timeZone": "Asia/Tokyo", "url": "s3://backups/feast"}
    manifest = released(METRICS, scaled, extensions(jobs=[FILL], alerts=alerts, backup=backup, probe=PROBE))
    return render(*SECRETS, manifest, namespace="ml", service_monitors=True)["PrometheusRule/feast-demo"]["spec"]


def promtool(folder, *arguments, **files):
    for name, content in files.items():
        (folder / name).write_text(yaml.safe_dump(content))
    done = subprocess.run([programs.promtool(), *arguments], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_promtool_accepts_every_rule(every_rule, tmp_path):
    assert f"SUCCESS: {len(ALL)} rules found" in promtool(tmp_path, "check", "rules", "rules", rules=every_rule)


def test_each_fault_fires_its_own_alert_and_no_other(every_rule, tmp_path):
    def case(changed, alert):
        series = {name: f"{it}+0x30" if isinstance(it, int) else it for name, it in (WELL | changed).items()}
        firing = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing", namespace="ml", featurestore="demo"})',
            "eval_time": "30m",
            "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
        }
        inputs = [{"series": name, "values": values} for name, values in series.items() if values]
        return {"name": str(changed), "interval": "1m", "input_series": inputs, "promql_expr_test": [firing]}

    def worded(changed, view, words):
        labels = {"severity": "warning", "namespace": "ml", "featurestore": "demo", "feature_view": view, "team": TEAM}
        summary = f"FeatureStore ml/demo: the data of {view} {words}"
        annotations = {"summary": summary, "runbook": f"See FeastViewStale in {MANUAL}"}
        expected = [{"exp_labels": labels, "exp_annotations": annotations}]
        test = {"eval_time": "30m", "alertname": "FeastViewStale", "exp_alerts": expected}
        return case(changed, "FeastViewStale") | {"alert_rule_test": [test]}

    tests = [
        *(case(*it) for it in CASES),
        worded({AGE: 7200}, "stats", "is 2h 0m 0s old"),
        worded({DAILY: None}, "daily", "has no known age"),
    ]

    assert {alert for _changed, alert in CASES} == {None, *ALL}
    suite = {"rule_files": ["rules"], "evaluation_interval": "5m", "tests": tests}
    promtool(tmp_path, "test", "rules", "tests", rules=every_rule, tests=suite)


@pytest.mark.parametrize(("interval", "seconds"), [("30s", 30), ("3m20s", 200), ("300000ms", 300), ("20m", 1200)])
def test_alerts_on_feasts_metrics_hold_steady_at_any_scrape_interval(tmp_path, interval, seconds):
    settings = {"maxViewAgeSeconds": 3600, "maxAgeSecondsByView": {"daily": 90000}}
    rules = rules_of(METRICS, extensions(alerts=settings, serviceMonitor={"interval": interval}), namespace="ml")
    faults = [
        ({}, None),
        ({UP: 0}, "FeastMetricsMissing"),
        ({ERRORS: "0+6x30"}, "FeastRequestsFailing"),
        ({QUICK: "0+980x30"}, "FeastRequestsSlow"),
        ({QUICK_IN_STORE: "0+980x30"}, "FeastOnlineStoreSlow"),
        ({AGE: 3700}, "FeastViewStale"),
        ({DAILY: None}, "FeastViewStale"),
    ]

    def case(changed, alert):
        series = {name: f"{it}+0x30" if isinstance(it, int) else it for name, it in (WELL | changed).items()}
        inputs = [
            {"series": name, "values": values.replace("x30", f"x{7200 // seconds}")}
            for name, values in series.items()
            if values and ONLINE in name
        ]
        minutes_firing = {
            "expr": 'count_over_time(count by (alertname) (ALERTS{alertstate="firing"})[59m30s:1m])',
            "eval_time": "2h",
            "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 60}] if alert else [],
        }
        return {
            "name": str(changed),
            "interval": interval,
            "input_series": inputs,
            "promql_expr_test": [minutes_firing],
        }

    suite = {"rule_files": ["rules"], "evaluation_interval": "1m", "tests": [case(*it) for it in faults]}
    group = {"name": "feast", "rules": list(rules.values())}
    assert "SUCCESS" in promtool(tmp_path, "test", "rules", "tests", rules={"groups": [group]}, tests=suite)


def test_each_alert_has_a_runbook_where_it_says_and_no_link_unasked(every_rule):
    for rule in every_rule["groups"][0]["rules"]:
        assert rule["annotations"].keys() == {"summary", "runbook"}
        assert rule["annotations"]["runbook"] == f"See {rule['alert']} in {MANUAL}"
    page = ROOT / "docs/monitoring.md"
    assert set(re.findall(r"^### (Feast\w+)$", page.read_text(), re.MULTILINE)) == ALL


def test_a_store_gets_only_the_alerts_for_what_it_has():
    always = {"FeastStoreDown", "FeastRolloutStuck", "FeastPodRestarting", "FeastOutOfMemory"}
    named_backup = extensions(alerts={"disabled": sorted(always)}, jobs=[FILL | {"name": "backup"}])

    assert rules_of(extensions(alerts={})).keys() == always
    assert rules_of(SHARED_STORES, named_backup).keys() == {"FeastJobFailed", "FeastJobOverdue"}
    assert "PrometheusRule/feast-demo" not in render(store(extensions(alerts={})))


def test_the_manuals_settings_reach_the_rules():
    rules = rules_of(*map(yaml.safe_load, snippets("monitoring.md")[-2:]))

    assert rules["FeastRequestsFailing"]["expr"].endswith(" > 1")
    assert rules["FeastRequestsSlow"]["expr"].endswith(" > 0.1")
    assert rules["FeastViewStale"]["annotations"]["runbook_url"] == "https://wiki.example.com/feast#feastviewstale"
    assert rules["FeastStoreDown"]["labels"]["team"] == "fraud"
    assert "FeastPodRestarting" not in rules


@pytest.mark.parametrize(
    ("alerts", "message"),
    [
        ({"disabled": ["FeastStoreDwon"]}, "disabled[0]: "),
        ({"errorPercent": 100}, "errorPercent: "),
        ({"labels": {"a b": "c"}}, "labels.a b: is no valid key"),
        ({"alertLabels": {"example.com/team": "ml"}}, "alertLabels.example.com/team: is no name of a Prometheus label"),
        ({"alertLabels": {"namespace": "ml"}}, "alertLabels.namespace: is a label that each alert has already"),
        ({"runbookUrl": "wiki"}, "runbookUrl: is no page's address"),
        ({"maxViewAgeSeconds": 3600}, "maxViewAgeSeconds: needs Feast's gauge of freshness"),
        ({"maxAgeSecondsByView": {"daily": 3600}}, "maxAgeSecondsByView: needs Feast's gauge of freshness"),
        ({"maxAgeSecondsByView": {"daily": 24}}, "maxAgeSecondsByView.daily: is in seconds"),
        ({"maxAgeSecondsByView": {"daily": "1d"}}, "maxAgeSecondsByView.daily: "),
    ],
)
def test_a_bad_setting_is_refused(alerts, message):
    assert f"spec.extensions.alerts.{message}" in refusal(store(extensions(alerts=alerts)))


def test_alerts_without_metrics_get_a_warning():
    assert any("cannot see failing or slow requests" in it for it in warnings(store(extensions(alerts={}))))


def test_a_views_age_is_refused_only_where_a_replaced_worker_would_spoil_it():
    aged = extensions(alerts={"maxViewAgeSeconds": 3600})
    older = extensions(image="quay.io/feastdev/feature-server:0.66.0")
    replacing = services(onlineStore={"server": {"workerConfigs": {"maxRequests": 9}}})

    assert "set workerConfigs.maxRequests: 0" in refusal(store(METRICS, aged, older, replacing))
    assert all("FeastViewStale" in rules_of(METRICS, aged, it) for it in (older, replacing))
