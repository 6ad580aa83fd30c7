"""A real Prometheus and kube-state-metrics on loopback, with rules whose minutes are seconds.

Two things have stand-ins. The scrape configuration is written here, with the labels that the Prometheus operator gives
a ServiceMonitor's targets. And the kubelet's statistics of volumes come from `Volume`.
"""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import urllib3

from lab import kube_state_metrics, programs
from lab.feast_servers import free_port
from lab.processes import Servers
from tests.support.cluster import eventually

_A_HANG = 180


class Volume(HTTPServer):
    """Reports that a claim has `free` bytes of 100."""

    def __init__(self, namespace, claim):
        self.free, labels = 50, f'{{namespace="{namespace}",persistentvolumeclaim="{claim}"}}'

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.send_header("content-type", "text/plain; version=0.0.4")
                self.end_headers()
                for name, value in (("available", self.server.free), ("capacity", 100)):
                    self.wfile.write(f"kubelet_volume_stats_{name}_bytes{labels} {value}\n".encode())

            def log_message(self, *_words):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_error):
        self.shutdown()
        self.server_close()


class Prometheus:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def query(self, expression):
        """Return each series' labels and value."""
        answer = urllib3.request("GET", f"{self.url}/api/v1/query", fields={"query": expression}, timeout=60).json()
        assert answer["status"] == "success", answer
        return [(it["metric"], float(it["value"][1])) for it in answer["data"]["result"]]

    def firing(self):
        """Return the store and the name of each alert that fires."""
        return {(it["featurestore"], it["alertname"]) for it, _value in self.query('ALERTS{alertstate="firing"}')}

    def wait(self, alerts, *, to_fire):
        """Wait until each has been seen to fire, or not to. They need not do so at the same moment."""
        left = set(alerts)

        def still_awaited():
            left.difference_update(self.firing() if to_fire else left - self.firing())
            return left

        eventually(lambda: not still_awaited(), _A_HANG, lambda: threading.Event().wait(0.5))

    def is_ready(self):
        try:
            return urllib3.request("GET", f"{self.url}/-/ready", retries=False).status == 200
        except urllib3.exceptions.HTTPError:
            return False


def hurried(rule):
    """Return a rule with a second for each minute that it looks back, and less for those that it waits."""
    query = re.sub(r"(?<=\[)(\d+)h", lambda it: f"{int(it[1]) * 60}m", rule["expr"])
    query = re.sub(r"(?:(?<=[\[:])|(?<=offset ))(\d+)m", r"\1s", query)
    query = query.replace("> 3600", "> 6") if rule["alert"] == "FeastJobOverdue" else query
    return rule | {"expr": query, "for": f"{int(rule['for'].removesuffix('m')) * 200}ms"}


@contextmanager
def watching(space, folder, metrics_port, volume):
    """Yield a Prometheus with the namespace's PrometheusRules. `metrics_port` is that of the store `demo`."""
    port, state, telemetry = free_port(), free_port(), free_port()
    groups = [group for it in space.kube.client.list("PrometheusRule", space.name) for group in it["spec"]["groups"]]
    (endpoint,) = space.get("ServiceMonitor", "feast-demo-online")["spec"]["endpoints"]
    labels = {"namespace": space.name, "service": "feast-demo-online", "endpoint": endpoint["port"]}
    targets = {"feast": (metrics_port, labels), "kube-state-metrics": (state, {}), "kubelet": (volume.server_port, {})}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.json"],
        "scrape_configs": [
            {"job_name": name, "static_configs": [{"targets": [f"127.0.0.1:{at}"], "labels": given}]}
            for name, (at, given) in targets.items()
        ],
    }
    rules = {"groups": [it | {"rules": list(map(hurried, it["rules"]))} for it in groups]}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "rules.json").write_text(json.dumps(rules))
    with Servers(folder) as servers:
        servers.start(
            kube_state_metrics.program(),
            f"--kubeconfig={space.kube.cluster.kubeconfig}",
            f"--namespaces={space.name}",
            "--metric-denylist=^kube_.+_created$",  # As on OpenShift.
            *("--host=127.0.0.1", f"--port={state}", "--telemetry-host=127.0.0.1", f"--telemetry-port={telemetry}"),
        )
        servers.start(
            programs.prometheus(),
            "--config.file=config.json",
            f"--web.listen-address=127.0.0.1:{port}",
            "--storage.tsdb.path=data",
        )
        prometheus = Prometheus(port)
        servers.wait_for("prometheus", prometheus.is_ready)
        yield prometheus
        servers.check()
