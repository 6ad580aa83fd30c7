"""Builds the model of a store's dashboard with Grafana's Foundation SDK, so that users need no such library.

`_render/monitoring.py` fills in $namespace, $store, $servers, $failed_release, $cronjobs, $scrape_interval and $uid.
"""

from __future__ import annotations

import textwrap

from grafana_foundation_sdk.builders import dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.builders.common import ReduceDataOptions
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as models

TARGET = "plugins/module_utils/_render/dashboard_model.py"

_HEAD = '''"""The JSON of a store's dashboard. `make generate` writes this file from tools/generate/dashboard.py."""

from __future__ import annotations

'''

_SOURCE = models.DataSourceRef(type_val="prometheus", uid="${datasource}")
_ONLINE = 'namespace="$namespace", service="$servers-online"'
_SERVERS = 'namespace="$namespace", deployment="$servers"'
_CRON_JOBS = 'namespace="$namespace", cronjob=~"$cronjobs"'


def render() -> str:
    board = (
        dashboard.Dashboard("Feast $namespace/$store")
        .uid("$uid")
        .tags(["feast"])
        .refresh("1m")
        .time("now-6h", "now")
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    )
    for number, panel in enumerate([*_of_release(), *_of_requests(), *_of_data()], 1):
        board.with_panel(panel.id(number).datasource(_SOURCE))
    lines = textwrap.wrap(JSONEncoder(sort_keys=True).encode(board.build()), 100, drop_whitespace=False)
    return _HEAD + "\n".join(["MODEL = (", *map(repr, lines), ")"])


def _of_release() -> list[stat.Panel | timeseries.Panel]:
    def exists(name: str) -> str:
        return f'max(kube_configmap_info{{namespace="$namespace", configmap="{name}"}})'

    outcomes = {
        "0": models.ValueMappingResult(text="No failure", color="green"),
        "1": models.ValueMappingResult(text="Failed", color="red"),
    }
    has_failed = f"{exists('$failed_release')} or 0 * {exists('$servers-release')}"
    release = (
        stat.Panel()
        .title("Release")
        .with_target(prometheus.Dataquery().ref_id("A").expr(has_failed))
        .mappings([models.ValueMap(outcomes)])
        .reduce_options(ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(common.BigValueGraphMode.NONE)
        .no_value("No releases")
    )
    counts = {"wanted": "spec_replicas", "ready": "status_replicas_available", "up to date": "status_replicas_updated"}
    pods = {legend: f"max(kube_deployment_{name}{{{_SERVERS}}})" for legend, name in counts.items()}
    return [release.span(6).height(8), _graph("Pods", "none", pods).span(18)]


def _of_requests() -> list[timeseries.Panel]:
    def rate(name: str, more: str = "") -> str:
        return f"rate(feast_feature_server_{name}{{{_ONLINE}{more}}}[$__rate_interval])"

    def quantiles(rates: str) -> dict[str, str]:
        return {f"{it}%": f"histogram_quantile({it / 100}, sum by (le) ({rates}))" for it in (50, 99)}

    every, failed = rate("request_total"), rate("request_total", ', status="error"')
    # A ServiceMonitor sets the label `endpoint` itself, and Prometheus then renames Feast's.
    routes = (f', {label}="/get-online-features"' for label in ("exported_endpoint", "endpoint"))
    reads = " or ".join(rate("request_latency_seconds_bucket", route) for route in routes)
    return [
        _graph("Requests", "reqps", {"{{status}}": f"sum by (status) ({every})"}),
        _graph("Errors", "percentunit", {"failed": f"(sum({failed}) or vector(0)) / sum({every})"}),
        _graph("Latency of reads", "s", quantiles(reads)),
        _graph("Latency of the online store", "s", quantiles(rate("online_store_read_duration_seconds_bucket"))),
    ]


def _of_data() -> list[timeseries.Panel]:
    def of_jobs(name: str) -> str:
        return f"max by (cronjob) (kube_cronjob_status_{name}{{{_CRON_JOBS}}})"

    ages = f"min by (feature_view) (feast_feature_freshness_seconds{{{_ONLINE}}})"
    return [
        _graph("Age of each view's data", "s", {"{{feature_view}}": ages}).span(24),
        _graph("Time since each job succeeded", "s", {"{{cronjob}}": f"time() - {of_jobs('last_successful_time')}"}),
        _graph("Running jobs", "none", {"{{cronjob}}": of_jobs("active")}),
    ]


def _graph(title: str, unit: str, queries: dict[str, str]) -> timeseries.Panel:
    """Return a panel of half the width. `queries` are by their legends."""
    panel = timeseries.Panel().title(title).unit(unit).min(0).span(12).height(8)
    for letter, (legend, query) in zip("ABC", queries.items(), strict=False):
        target = prometheus.Dataquery().ref_id(letter).expr(query).legend_format(legend)
        # Grafana works a rate's window out from the query's least step, or else from its data source's setting.
        panel.with_target(target.interval("$scrape_interval") if "$__rate_interval" in query else target)
    return panel
