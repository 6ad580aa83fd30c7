"""A mutating admission webhook on loopback, which the real API server calls for one namespace."""

import base64
import contextlib
import copy
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from tests.support.cluster import eventually

_PROBE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "webhook-probe"}}


@contextlib.contextmanager
def mutating(space, change, *more_resources):
    """While this is open, `change` gets each object that is written in the namespace, and may alter it."""
    authority, called = trustme.CA(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
            change(item := copy.deepcopy(request["object"]))
            called.set()
            patch = [{"op": "add", "path": f"/{key}", "value": value} for key, value in item.items()]
            encoded = base64.b64encode(json.dumps(patch).encode()).decode()
            response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": encoded}
            review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

        def log_message(self, *_arguments):
            pass

    def is_in_force():
        called.clear()
        space.kubectl("create", "--dry-run=server", "-f-", given=_PROBE)
        return called.is_set()

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        space.kube.kubectl("create", "-f-", given=_configuration(space, server.server_port, authority, more_resources))
        try:
            eventually(is_in_force)
            yield
        finally:
            space.kube.kubectl("delete", "mutatingwebhookconfiguration", space.name)
            # Until the API server has forgotten the webhook, it refuses every write that it cannot show to it.
            eventually(lambda: not is_in_force())
            server.shutdown()


def _configuration(space, port, authority, more_resources):
    resources = ["configmaps", "secrets", "persistentvolumeclaims", "deployments", "cronjobs", *more_resources]
    webhook = {
        "name": "test.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
        "rules": [
            {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": resources}
        ],
        "clientConfig": {
            "url": f"https://127.0.0.1:{port}",
            "caBundle": base64.b64encode(authority.cert_pem.bytes()).decode(),
        },
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": space.name},
        "webhooks": [webhook],
    }
