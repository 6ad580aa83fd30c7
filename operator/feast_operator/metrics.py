"""Serves the operator's metrics, and its health."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from http.server import ThreadingHTTPServer

from prometheus_client import CollectorRegistry, Counter, Histogram, MetricsHandler
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ansible_collections.feastops.k8s.plugins.module_utils._errors import InputError

from .summaries import INFO_LABELS
from .watcher import Watcher

STUCK_SECONDS = 120
_PHASES = ("Ready", "Pending", "Failed")
_RUN_SECONDS = (1, 2, 3, 5, 10, 20, 30, 60, 120, 300, 900)


class Metrics(Collector):
    def __init__(self, watcher: Watcher, clock: Callable[[], float] = time.monotonic) -> None:
        self._watcher, self._clock, self._last_beat = watcher, clock, clock()
        self.registry = registry = CollectorRegistry()
        registry.register(self)
        self._seconds = Histogram(
            "feast_operator_run_duration_seconds", "How long runs take.", buckets=_RUN_SECONDS, registry=registry
        )
        self._errors = Counter("feast_operator_run_errors", "Runs that failed as a whole.", registry=registry)
        self._stores = Counter(
            "feast_operator_store_runs", "Stores that have been through a run.", ["result"], registry=registry
        )

    def count_run(self, seconds: float, stores: int, failed: int, *, as_a_whole: bool) -> None:
        self._seconds.observe(seconds)
        self._errors.inc(as_a_whole)
        self._stores.labels("success").inc(stores - failed)
        self._stores.labels("error").inc(failed)

    def beat(self) -> None:
        """Note that the main loop has gone round, which it cannot while any thread hangs on to the watcher's lock."""
        self._last_beat = self._clock()

    def serve(self, address: str) -> ThreadingHTTPServer:
        """Answer `/metrics` and `/healthz` on a thread of their own."""
        metrics = self

        class Handler(MetricsHandler):
            registry, timeout = metrics.registry, 30
            error_content_type, error_message_format = "text/plain", "%(message)s\n"

            def do_GET(self) -> None:  # noqa: N802 - The server gives the name.
                path = self.path.partition("?")[0]
                if path == "/metrics":
                    super().do_GET()
                elif path != "/healthz":
                    self.send_error(HTTPStatus.NOT_FOUND, "try /metrics or /healthz")
                elif metrics._clock() - metrics._last_beat > STUCK_SECONDS:
                    self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, "the loop that starts runs is stuck")
                else:
                    self.send_response(HTTPStatus.OK)
                    self.end_headers()
                    self.wfile.write(b"ok\n")

        host, _colon, port = address.rpartition(":")
        try:
            server = ThreadingHTTPServer((host, int(port)), Handler)
        except (OSError, ValueError, OverflowError) as error:
            raise InputError(
                f"METRICS_ADDRESS: cannot listen on {address}: {error}; give a free host:port, or 0"
            ) from error
        threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
        return server

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield the gauges, which are read from the watcher at each scrape."""
        with self._watcher.lock:
            stores, schedule = dict(self._watcher.stores), self._watcher.schedule
            waiting, running = len(schedule.queue.waiting), len(schedule.running)
        info = GaugeMetricFamily(
            "feast_operator_feature_store_info",
            "One series for each deployed FeatureStore.",
            labels=["name", "namespace", *INFO_LABELS],
        )
        for store, resource in stores.items():
            if resource.info:
                info.add_metric([store.name, store.namespace, *resource.info], 1)
        by_phase = GaugeMetricFamily("feast_operator_feature_stores", "FeatureStores by phase.", labels=["phase"])
        phases = [it.phase if it.phase in _PHASES else "Unknown" for it in stores.values()]
        for phase in (*_PHASES, "Unknown"):
            by_phase.add_metric([phase], phases.count(phase))
        yield from (info, by_phase)
        yield GaugeMetricFamily("feast_operator_queue_depth", "Stores that are waiting for a run.", waiting)
        yield GaugeMetricFamily("feast_operator_stores_in_runs", "Stores that are in a run now.", running)
