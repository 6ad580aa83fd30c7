"""Tokens, good and bad, for a store under test, and a relay through which its servers reach the API server."""

import base64
import contextlib
import json
import os
import select
import socket
import socketserver
import threading
import time
from urllib.parse import urlsplit

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from tests.support.paths import ROOT

CALLERS = ROOT / "tests" / "pods" / "callers"

needs_node = pytest.mark.skipif(
    os.environ.get("LAB_CLUSTER") != "node", reason="needs the private network and the signing key of the lab's node"
)


def issued(space, account):
    """A real token. Each call gives another, which no server has seen."""
    if not space.get("ServiceAccount", account):
        space.kubectl("create", "serviceaccount", account)
    return space.kubectl("create", "token", account, "--duration=2h").strip()


def bad_tokens(space, account):
    """Each claims to be that account, but for the last two."""
    real, other = issued(space, account), issued(space, "someone-else")
    header, claims, _signature = real.split(".")
    return {
        "unsigned": unsigned(real),
        "tampered": f"{header}.{claims}.{other.rpartition('.')[2]}",
        "expired": expiring(space, real, -3600),
        "revoked": _revoked(space, account),
        "nonsense": "nonsense",
        "none": None,
    }


def unsigned(token):
    return ".".join([_encoded({"alg": "none"}), token.split(".")[1], ""])


def expiring(space, token, seconds):
    """The token, signed anew with the lab's own key. The API server issues none that lasts under ten minutes."""
    header, claims, _signature = token.split(".")
    now = int(time.time())
    changed = json.loads(base64.urlsafe_b64decode(f"{claims}==")) | {"iat": now - 7200, "nbf": now - 7200}
    signed = f"{header}.{_encoded(changed | {'exp': now + seconds})}"
    key = serialization.load_pem_private_key((space.kube.cluster.directory / "service-account.key").read_bytes(), None)
    numbers = utils.decode_dss_signature(key.sign(signed.encode(), ec.ECDSA(hashes.SHA256())))
    return f"{signed}.{_encoded(b''.join(number.to_bytes(32) for number in numbers))}"


def bound(space, account, secret):
    """A real token that is valid for as long as a new Secret of that name exists."""
    space.kubectl("create", "secret", "generic", secret)
    binding = ["--bound-object-kind=Secret", f"--bound-object-name={secret}"]
    return space.kubectl("create", "token", account, *binding).strip()


def _revoked(space, account):
    token = bound(space, account, "revoked")
    space.kubectl("delete", "secret", "revoked")
    return token


def _encoded(part):
    content = part if isinstance(part, bytes) else json.dumps(part).encode()
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


class Relay(socketserver.ThreadingTCPServer):
    """Passes bytes on to the API server, from another port of its address. That is in the node's private network."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, cluster):
        self.upstream = urlsplit(json.loads(cluster.kubeconfig.read_text())["clusters"][0]["cluster"]["server"])
        super().__init__((self.upstream.hostname, 0), _Passage)
        self.host, self.port = self.server_address
        self.is_cut, self.flowing, self.waiting = False, threading.Event(), set()
        self.flowing.set()

    @contextlib.contextmanager
    def cut(self):
        """Connections break during the block."""
        self.is_cut = True
        try:
            yield
        finally:
            self.is_cut = False

    @contextlib.contextmanager
    def held(self):
        """Nothing passes until the block has ended. `waiting` has the connections that have something to send."""
        self.flowing.clear()
        try:
            yield
        finally:
            self.flowing.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_error):
        self.shutdown()
        self.server_close()


class _Passage(socketserver.BaseRequestHandler):
    def handle(self):
        relay = self.server
        address = relay.upstream.hostname, relay.upstream.port
        with contextlib.suppress(ConnectionError), socket.create_connection(address) as upstream:
            peers = {self.request: upstream, upstream: self.request}
            for end in peers:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := (source := select.select(peers, [], [])[0][0]).recv(1 << 16)) and not relay.is_cut:
                relay.waiting.add(self)
                relay.flowing.wait()
                relay.waiting.discard(self)
                peers[source].sendall(data)
