"""The probe's code as processes, against servers that misbehave. `tests/pods` runs it against Feast."""

import datetime
import json
import math
import os
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.execution import Exit
from ansible_collections.feastops.k8s.plugins.module_utils._commands import probe
from ansible_collections.feastops.k8s.plugins.module_utils._commands.probe import (
    Reading,
    View,
    read_views,
    run_in_pod,
)
from ansible_collections.feastops.k8s.plugins.module_utils._data import to_base64
from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.spec import Spec
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity, Store
from feast_probe import asking, calls, views
from lab.node import type_checks
from tests.support.certificates import self_signed
from tests.support.paths import ROOT

STORE = Store(Identity("demo", "ml"), Spec.of(feastProject="features"))
VIEWS = Reading(
    [View(name, True, 0, None, {"features": [f"{name}:rate"], "entities": {"driver_id": [0]}}) for name in ("a", "b")]
)
CLIENT = SimpleNamespace(
    transport=SimpleNamespace(timeout=120), get=lambda _ref: {"data": {"password": to_base64("canary-pw")}}
)
# Its answer is a list of one view, of the name "v".
GRPC_SERVER = r"""
import concurrent.futures, sys, grpc
status, *pem = sys.argv[1:]

def answer(request, context):
    if status != "OK":
        context.abort(grpc.StatusCode[status], "100% of canary-pw")
    return b"\n\5\n\3\n\1v"

class Handler(grpc.GenericRpcHandler):
    def service(self, details):
        return grpc.unary_unary_rpc_method_handler(answer)

server = grpc.server(concurrent.futures.ThreadPoolExecutor(), [Handler()])
keys = pem and grpc.ssl_server_credentials([(pem[1].encode(), pem[0].encode())])
port = server.add_secure_port("127.0.0.1:0", keys) if pem else server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
sys.stdin.read()
"""


def pod(port, server="online"):
    online = {
        "name": "online",
        "ports": [{"name": server, "containerPort": port}],
        "envFrom": [{"secretRef": {"name": "stores"}}],
    }
    spec = {"serviceAccountName": "feast-demo", "containers": [online]}
    return {"kind": "Pod", "metadata": {"name": "one", "namespace": "ml"}, "spec": spec}


@pytest.fixture(autouse=True)
def here(monkeypatch, tmp_path):
    """Runs what would run in a pod in the test's folder, with the Python that has Feast."""

    def execute(_client, _pod, _container, command, _limit, _alive):
        env = {"PATH": f"{ROOT / '.cache' / 'feast' / 'bin'}{os.pathsep}{os.defpath}", **type_checks.variables()}
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, check=False)
        return Exit(done.returncode, done.stderr + done.stdout)

    monkeypatch.setattr(probe, "execute", execute)


@pytest.fixture
def server():
    """Answers every request with its `answer`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            status, body = self.server.answer
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            self.do_POST()

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.start = threading.Thread(target=running.serve_forever, args=[0.01]).start
        yield running
        running.shutdown()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((500, "cannot log in with canary-pw"), "answered a read of a with 500: cannot log in with ***"),
        ((401, {"detail": "expired"}), "did not accept the token of the service account feast-demo: expired"),
        (
            (403, json.dumps({"message": "no role"})),
            "refused a read of a: no role; give the service account feast-demo a permission to read online",
        ),
    ],
)
def test_a_refusal_is_told_once_and_with_no_password(server, answer, message):
    server.answer = answer
    server.start()

    verdict = probe.probe(CLIENT, STORE, [pod(server.server_port)], VIEWS)

    assert verdict == {"result": "Failing", "message": f"in pod one, the online server {message}"}


def test_a_server_that_is_only_healthy_is_not_said_to_serve(server):
    server.answer = 200, {"metadata": {"feature_names": []}, "results": []}
    server.start()
    pods = [pod(server.server_port)]

    assert probe.probe(CLIENT, STORE, pods, Reading([]))["result"] == "Unverified"
    assert "none was ever materialized" in probe.probe(CLIENT, STORE, pods, VIEWS)["message"]
    assert probe.probe(CLIENT, STORE, pods, Reading(trouble="no registry", failed=True)) == {
        "result": "Failing",
        "message": "no registry",
    }


def test_a_closed_port_is_no_answer():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        verdict = probe.probe(CLIENT, STORE, [pod(held.getsockname()[1])], VIEWS)

    assert verdict["message"].startswith("in pod one, the online server gave no answer to a read of a: ")


def test_a_certificate_that_has_expired_is_the_cause(server, tmp_path):
    (tmp_path / "pem").write_text("".join(self_signed("feast", datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC))))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.start()

    given = {"servers": {"ui": ["localhost", server.server_port, True]}, "project": "features", "questions": []}
    (answer,) = run_in_pod(CLIENT, pod(0), "asking", 1, **given)

    assert "certificate has expired" in answer["text"]


@pytest.mark.parametrize(
    ("registry", "trouble", "failed"),
    [
        (
            "{registry_type: sql, path: 'sqlite:////canary-pw/db'}",
            "the registry cannot be read: OperationalError",
            True,
        ),
        ("/canary-pw/registry.db", "No such file or directory: '/***/registry.db'", True),
        ("[canary-pw", "feature_store.yaml is not valid YAML", True),
        ("{registry_type: snowflake.registry}", "of the type snowflake.registry can be read only by Feast", False),
    ],
)
def test_a_registry_that_cannot_be_read_says_why(tmp_path, registry, trouble, failed):
    (tmp_path / "feature_store.yaml").write_text(f"project: features\nregistry: {registry}\n")
    (tmp_path / "yaml.py").write_text("raise SystemExit('the repository was imported')")

    reading = read_views(CLIENT, pod(0))

    assert (reading.views, trouble in reading.trouble, reading.failed) == (None, True, failed), reading.trouble


@pytest.mark.parametrize(
    ("folder", "limit", "used"),
    [(".", "memory.max", "memory.current"), ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes")],
)
def test_the_registry_and_grpc_are_left_alone_when_memory_is_short(tmp_path, monkeypatch, folder, limit, used):
    assert calls.spare_mebibytes(tmp_path) == math.inf
    (tmp_path / folder).mkdir(exist_ok=True)
    files = {limit: 256 << 20, used: 250 << 20, "memory.stat": f"active_file {4 << 20}\ninactive_file {10 << 20}"}
    for name, content in files.items():
        (tmp_path / folder / name).write_text(f"{content}\n")
    monkeypatch.setattr(calls, "spare_mebibytes", partial(calls.spare_mebibytes, tmp_path))
    monkeypatch.setenv("FEATURE_STORE_YAML_BASE64", to_base64("project: features\nregistry: registry.db"))

    assert "may take 40 MiB, and the server has 20 MiB to spare; raise" in views.main(1)["skipped"]
    (answer,) = asking.main({"offline": ["localhost", 0, False]}, "features", [], 1)
    assert answer["skipped"].startswith("a gRPC call may take 40 MiB, and the server has 20 MiB to spare")


@pytest.fixture
def registry():
    """Starts a gRPC server that ends every call with one status, and returns a pod that has its port."""
    with ExitStack() as stack:

        def start(status, *pem):
            command = [ROOT / ".cache" / "feast" / "bin" / "python", "-c", GRPC_SERVER, status, *pem]
            server = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            return pod(int(server.stdout.readline()), "registry")

        yield start


@pytest.mark.parametrize(
    ("status", "result", "message"),
    [
        ("OK", "Serving", "registry answered in 1 pod"),
        ("PERMISSION_DENIED", "Serving", "registry answered in 1 pod"),
        ("UNAUTHENTICATED", "Failing", "did not accept the token of the service account feast-demo: 100% of ***"),
        ("INTERNAL", "Failing", "the registry server answered a request with 500: 100% of ***"),
        ("UNAVAILABLE", "Failing", "the registry server gave no answer to a request: 100% of ***"),
    ],
)
def test_a_grpc_status_decides_the_verdict(registry, status, result, message):
    verdict = probe.probe(CLIENT, STORE, [registry(status)], Reading([]))
    assert (verdict["result"], verdict["message"][-len(message) :]) == (result, message)


@pytest.mark.parametrize(
    ("host", "age", "status", "words"),
    [("feast.ml.svc", 0, 200, ""), ("*.ml.svc", 0, 200, ""), ("feast.ml.svc", 9, None, "certificate has expired")],
)
def test_grpc_trusts_the_pods_own_certificate_for_any_name_until_it_expires(registry, host, age, status, words):
    asked = registry("OK", *self_signed(host, datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=age)))
    port = asked["spec"]["containers"][0]["ports"][0]["containerPort"]

    (answer,) = run_in_pod(
        CLIENT, asked, "asking", 1, servers={"registry": ["localhost", port, True]}, project="p", questions=[]
    )

    assert (answer.get("status"), words in answer.get("text", "")) == (status, True), answer


@pytest.mark.parametrize("has_tls", [False, True])
def test_a_remote_registry_is_read_over_grpc(registry, tmp_path, has_tls):
    pem = self_signed("localhost", datetime.datetime.now(datetime.UTC))
    (tmp_path / "ca.crt").write_text(pem[0])
    port = registry("OK", *pem * has_tls)["spec"]["containers"][0]["ports"][0]["containerPort"]
    remote = {"registry_type": "remote", "path": f"localhost:{port}", "cert": "ca.crt" * has_tls}
    (tmp_path / "feature_store.yaml").write_text(json.dumps({"project": "features", "registry": remote}))

    assert read_views(CLIENT, pod(0)) == Reading([View("v", False, 0, None)] * 2)


def test_without_grpcio_its_calls_are_skipped_with_the_reason(monkeypatch):
    monkeypatch.setitem(sys.modules, "grpc", None)
    monkeypatch.setattr(probe, "run_in_pod", lambda *_where, **given: asking.main(**given, timeout=1))

    assert probe.probe(CLIENT, STORE, [pod(0, "registry")], Reading([])) == {
        "result": "Unverified",
        "message": "the registry server was not asked: the image's python3 cannot import grpcio",
    }


@pytest.mark.parametrize("module", ["asking", "views"])
def test_the_command_fits_in_the_request_line_that_proxies_allow(module):
    questions = [{"features": [f"view_{index}:rate"], "entities": {"driver_id": [0]}} for index in range(20)]
    assert len(urlencode({"command": probe.command(module, {"questions": questions}, 60)}, doseq=True)) < 7800
