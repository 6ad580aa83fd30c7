"""The model of a store's dashboard. `make generate` writes this file from tools/generate/dashboard.py."""

# ruff: noqa: E501

from __future__ import annotations

MODEL = {
    "annotations": {},
    "editable": True,
    "fiscalYearStartMonth": 0,
    "graphTooltip": 0,
    "panels": [
        {
            "datasource": {"type": "prometheus", "uid": "${datasource}"},
            "fieldConfig": {
                "defaults": {
                    "mappings": [
                        {
                            "options": {
                                "0": {"color": "green", "text": "No failure"},
                                "1": {"color": "red", "text": "Failed"},
                            },
                            "type": "value",
                        }
                    ],
                    "noValue": "No releases",
                },
                "overrides": [],
            },
            "gridPos": {"h": 8, "w": 6, "x": 0, "y": 0},
            "id": 1,
            "options": {
                "colorMode": "value",
                "graphMode": "none",
                "justifyMode": "auto",
                "orientation": "auto",
                "percentChangeColorMode": "standard",
                "reduceOptions": {"calcs": ["lastNotNull"]},
                "showPercentChange": False,
                "textMode": "auto",
                "wideLayout": True,
            },
            "repeatDirection": "h",
            "targets": [
                {
                    "expr": 'max(kube_configmap_info{namespace="$namespace", configmap="$failed_release"}) or 0 * max(kube_configmap_info{namespace="$namespace", configmap="$servers-release"})',
                    "refId": "A",
                }
            ],
            "title": "Release",
            "transparent": False,
            "type": "stat",
        },
        {
            "datasource": {"type": "prometheus", "uid": "${datasource}"},
            "fieldConfig": {"defaults": {"min": 0, "unit": "none"}, "overrides": []},
            "gridPos": {"h": 8, "w": 18, "x": 6, "y": 0},
            "id": 2,
            "repeatDirection": "h",
            "targets": [
                {
                    "expr": 'max(kube_deployment_spec_replicas{namespace="$namespace", deployment="$servers"})',
                    "legendFormat": "wanted",
                    "refId": "A",
                },
                {
                    "expr": 'max(kube_deployment_status_replicas_available{namespace="$namespace", deployment="$servers"})',
                    "legendFormat": "ready",
                    "refId": "B",
                },
                {
                    "expr": 'max(kube_deployment_status_replicas_updated{namespace="$namespace", deployment="$servers"})',
                    "legendFormat": "up to date",
                    "refId": "C",
                },
            ],
            "title": "Pods",
            "transparent": False,
            "type": "timeseries",
        },
        {
            "datasource": {"type": "prometheus", "uid": "${datasource}"},
            "fieldConfig": {"defaults": {"min": 0, "unit": "reqps"}, "overrides": []},
            "gridPos": {"h": 8, "w": 12, "x": 0, "y": 8},
            "id": 3,
            "repeatDirection": "h",
            "targets": [
                {
                    "expr": 'sum by (status) (rate(feast_feature_server_request_total{namespace="$namespace", service="$servers-online"}[$__rate_interval]))',
                    "legendFormat": "{{status}}",
                    "refId": "A",
                }
            ],
            "title": "Requests",
            "transparent": False,
            "type": "timeseries",
        },
        {
            "datasource": {"type": "prometheus", "uid": "${datasource}"},
            "fieldConfig": {"defaults": {"min": 0, "unit": "percentunit"}, "overrides": []},
            "gridPos": {"h": 8, "w": 12, "x": 12, "y": 8},
            "id": 4,
            "repeatDirection": "h",
            "targets": [
                {
                    "expr": '(sum(rate(feast_feature_server_request_total{namespace="$namespace", service="$servers-online", status="error"}[$__rate_interval])) or vector(0)) / sum(rate(feast_feature_server_request_total{namespace="$namespace", service="$servers-online"}[$__rate_interval]))',
                    "legendFormat": "failed",
                    "refId": "A",
                }
            ],
            "title": "Errors",
            "transparent": False,
            "type": "timeseries",
        },
        {
            "datasource": {"type": "prometheus", "uid": "${datasource}"},
            "fieldConfig": {"defaults": {"min": 0, "unit": "s"}, "overrides": []},
            "gridPos": {"h": 8, "w": 12, "x": 0, "y": 16},
            "id": 5,
            "repeatDirection": "h",
            "targets": [
                {
                    "expr": 'histogram_quantile(0.5, sum by (le) (rate(feast_feature_server_request_latency_seconds_bucket{namespace="$namespace", service="$servers-online", exported_endpoint="/get-online-features"}[$__rate_interval]) or rate(feast_feature_server_request_latency_seconds_bucket{namespace="$namespace", service="$servers-online", endpoint="/get-online-features"}[$__rate_interval])))',
                    "legendFormat": "50%",
                    "refId": "A",
                },
                {
                    "expr": 'histogram_quantile(0.99, sum by (le) (rate(feast_feature_server_request_latency_seconds_bucket{namespace="$namespace", service="$servers-online", exported_endpoint="/get-online-features"}[$__rate_interval]) or rate(feast_feature_server_request_latency_seconds_bucket{namespace="$namespace", service="$servers-online", endpoint="/get-online-features"}[$__rate_interval])))',
                    "legendFormat": "99%",
                    "refId": "B",
                },
            ],
            "title": "Latency of reads",
            "transparent": False,
            "type": "timeseries",
        },
        {
            "datasource": {"type": "prometheus", "uid": "${datasource}"},
            "fieldConfig": {"defaults": {"min": 0, "unit": "s"}, "overrides": []},
            "gridPos": {"h": 8, "w": 12, "x": 12, "y": 16},
            "id": 6,
            "repeatDirection": "h",
            "targets": [
                {
                    "expr": 'histogram_quantile(0.5, sum by (le) (rate(feast_feature_server_online_store_read_duration_seconds_bucket{namespace="$namespace", service="$servers-online"}[$__rate_interval])))',
                    "legendFormat": "50%",
                    "refId": "A",
                },
                {
                    "expr": 'histogram_quantile(0.99, sum by (le) (rate(feast_feature_server_online_store_read_duration_seconds_bucket{namespace="$namespace", service="$servers-online"}[$__rate_interval])))',
                    "legendFormat": "99%",
                    "refId": "B",
                },
            ],
            "title": "Latency of the online store",
            "transparent": False,
            "type": "timeseries",
        },
        {
            "datasource": {"type": "prometheus", "uid": "${datasource}"},
            "fieldConfig": {"defaults": {"min": 0, "unit": "s"}, "overrides": []},
            "gridPos": {"h": 8, "w": 24, "x": 0, "y": 24},
            "id": 7,
            "repeatDirection": "h",
            "targets": [
                {
                    "expr": 'min by (feature_view) (feast_feature_freshness_seconds{namespace="$namespace", service="$servers-online"})',
                    "legendFormat": "{{feature_view}}",
                    "refId": "A",
                }
            ],
            "title": "Age of each view's data",
            "transparent": False,
            "type": "timeseries",
        },
        {
            "datasource": {"type": "prometheus", "uid": "${datasource}"},
            "fieldConfig": {"defaults": {"min": 0, "unit": "s"}, "overrides": []},
            "gridPos": {"h": 8, "w": 12, "x": 0, "y": 32},
            "id": 8,
            "repeatDirection": "h",
            "targets": [
                {
                    "expr": 'time() - max by (cronjob) (kube_cronjob_status_last_successful_time{namespace="$namespace", cronjob=~"$cronjobs"})',
                    "legendFormat": "{{cronjob}}",
                    "refId": "A",
                }
            ],
            "title": "Time since each job succeeded",
            "transparent": False,
            "type": "timeseries",
        },
        {
            "datasource": {"type": "prometheus", "uid": "${datasource}"},
            "fieldConfig": {"defaults": {"min": 0, "unit": "none"}, "overrides": []},
            "gridPos": {"h": 8, "w": 12, "x": 12, "y": 32},
            "id": 9,
            "repeatDirection": "h",
            "targets": [
                {
                    "expr": 'max by (cronjob) (kube_cronjob_status_active{namespace="$namespace", cronjob=~"$cronjobs"})',
                    "legendFormat": "{{cronjob}}",
                    "refId": "A",
                }
            ],
            "title": "Running jobs",
            "transparent": False,
            "type": "timeseries",
        },
    ],
    "refresh": "1m",
    "schemaVersion": 41,
    "tags": ["feast"],
    "templating": {
        "list": [
            {
                "allowCustomValue": True,
                "auto": False,
                "auto_count": 30,
                "auto_min": "10s",
                "includeAll": False,
                "label": "Data source",
                "multi": False,
                "name": "datasource",
                "query": "prometheus",
                "skipUrlSync": False,
                "type": "datasource",
            }
        ]
    },
    "time": {"from": "now-6h", "to": "now"},
    "timezone": "browser",
    "title": "Feast $namespace/$store",
    "uid": "$uid",
}
