"""Serves the Go operator's gauge, which the runtime cannot: its user metrics have no labels."""

from __future__ import annotations

import json
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ansible_collections.feastops.k8s.plugins.module_utils._errors import InputError

from .watcher import Watcher

_GAUGE = "feast_operator_feature_store_info"


def serve(address: str, watcher: Watcher) -> None:
    """`/healthz` needs the watcher's lock too, so it stops answering if the watcher hangs."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            if self.path.partition("?")[0] not in ("/metrics", "/healthz"):
                self.send_error(HTTPStatus.NOT_FOUND)
                return
            with watcher.lock:
                body = ("ok\n" if self.path.startswith("/healthz") else _exposition(watcher)).encode()
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_arguments: object) -> None:
            """Probes and scrapes would drown the log."""

    host, _colon, port = address.rpartition(":")
    try:
        server = ThreadingHTTPServer((host, int(port)), Handler)
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"METRICS_ADDRESS: cannot listen on {address}: {error}; give a free host:port, or 0"
        ) from error
    threading.Thread(target=server.serve_forever, args=(None,), name="metrics", daemon=True).start()


def _exposition(watcher: Watcher) -> str:
    lines = [f"# HELP {_GAUGE} One series for each deployed FeatureStore.", f"# TYPE {_GAUGE} gauge"]
    for store, resource in sorted(watcher.stores.items(), key=lambda entry: str(entry[0])):
        if resource.info:
            labels = {"name": store.name, "namespace": store.namespace, **resource.info}
            pairs = ",".join(f"{key}={json.dumps(str(value))}" for key, value in labels.items())
            lines.append(f"{_GAUGE}{{{pairs}}} 1")
    return "\n".join([*lines, ""])
