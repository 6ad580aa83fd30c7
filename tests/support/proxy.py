"""A proxy on loopback in front of a real API server. It injects faults of the transport, and makes up no object."""

import contextlib
import http.client
import json
import re
import select
import socket
import ssl
import struct
import threading
from collections import deque
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from urllib3.util import wait_for_read

_HOP_HEADERS = ("connection", "content-length", "transfer-encoding", "host")
_LOG = re.compile("/api/v1/namespaces/[^/]+/pods/([^/]+)/log")


@dataclass
class Seen:
    """One request. `code` is set if the API server has answered it."""

    method: str
    path: str
    query: dict
    headers: object
    code: int = 0

    @property
    def is_write(self):
        """Dry runs are not."""
        return self.method not in ("GET", "CONNECT") and "dryRun" not in self.query

    @property
    def is_stored(self):
        return self.is_write and 0 < self.code < 300


def answer(code, body=None, **headers):
    """The request never arrives. Unless there is a `body`, the answer is a Status, as from a server in trouble."""
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "message": "injected trouble", "code": code}
    headers = [(name.replace("_", "-"), value) for name, value in headers.items()]
    return lambda exchange: exchange.reply(code, headers, (json.dumps(status) if body is None else body).encode())


def reset(exchange):
    """The request never arrives."""
    exchange.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    exchange.connection.close()
    exchange.close_connection = True


def lose_answer(exchange):
    """The server does what was asked, and the client never hears of it."""
    exchange.forward()
    reset(exchange)


def truncate(exchange):
    code, headers, body = exchange.forward()
    exchange.reply(code, headers, body[: len(body) // 2], length=len(body))
    exchange.close_connection = True


def stall(exchange):
    """Until the client hangs up."""
    exchange.connection.recv(1)
    exchange.close_connection = True


def trickle(exchange):
    """An answer without end, too lively for a socket's time-out."""
    exchange.reply(200, [], b"", length=10**9)
    while not select.select([exchange.connection], [], [], 0.02)[0]:
        exchange.wfile.write(b" ")
    exchange.close_connection = True


def stopped(proxy, writes, run):
    """Runs it as if it were killed while waiting for the answer to that write. False if it has fewer."""
    count = 0

    def rule(request):
        nonlocal count
        if count == writes:
            return reset
        count += request.is_write
        return lose_answer if count == writes else None

    proxy.inject(rule)
    run(fails=None, **proxy.options)
    return count == writes


def refusing(method, ending):
    """A rule under which the server refuses each such write, as a policy would. Dry runs pass."""
    return lambda it: answer(403) if it.is_write and it.method == method and it.path.endswith(ending) else None


class Proxy(ThreadingHTTPServer):
    """`rule` gets each request, and returns a fault or None. It may also change the cluster first, to make a race.

    As an HTTP proxy it tunnels to its own cluster, whichever host is asked for. With a stand-in `kubelet`, it answers
    for the logs of that one's pods, as the API server has no node to ask.
    """

    request_queue_size = 128

    def __init__(self, cluster, kubelet=None):
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.kubelet = kubelet
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream = urlsplit(cluster.server)
        self.trust = ssl.create_default_context(cafile=cluster.ca_cert)
        self.token = json.loads(cluster.audited_kubeconfig.read_text())["users"][0]["user"]["token"]
        self.lock, self._idle = threading.Lock(), deque()
        self.inject(lambda _request: None)

    @property
    def options(self):
        return {"kubeconfig": None, "host": self.url, "api_key": self.token}

    def inject(self, rule):
        """Also forgets the requests so far."""
        self.rule, self.seen = rule, []

    def inject_once(self, matches, action):
        """`action` runs before the first request that matches, and returns a fault or None."""
        pending = [action]
        self.inject(lambda request: pending.pop()() if pending and matches(request) else None)
        return pending

    @property
    def writes(self):
        return sum(request.is_write for request in self.seen)

    @property
    def stored(self):
        return [request for request in self.seen if request.is_stored]

    @contextlib.contextmanager
    def connection(self):
        """Lend a connection to the API server. They are kept, as each run would otherwise cost many handshakes."""
        try:
            line = self._idle.pop()
        except IndexError:
            line = http.client.HTTPSConnection(self.upstream.hostname, self.upstream.port, context=self.trust)
        if line.sock and wait_for_read(line.sock, 0):  # The server has hung up, so the next request connects anew.
            line.close()
        try:
            yield line
        except BaseException:
            line.close()
            raise
        self._idle.append(line)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_error):
        self.shutdown()
        self.server_close()
        for line in self._idle.copy():
            line.close()


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self._body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if fault := self._note():
            fault(self)
        elif self.server.kubelet and (pod := _LOG.fullmatch(self._seen.path)):
            self._send_log(pod[1])
        else:
            self.reply(*self.forward())

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET  # noqa: N815

    def do_CONNECT(self):
        self._note()
        with socket.create_connection((self.server.upstream.hostname, self.server.upstream.port)) as upstream:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            peers = {self.connection: upstream, upstream: self.connection}
            while data := (source := select.select(peers, [], [])[0][0]).recv(1 << 16):
                peers[source].sendall(data)
        self.close_connection = True

    def forward(self):
        with self.server.connection() as line:
            line.request(self.command, self.path, self._body or None, dict(_end_to_end(self.headers.items())))
            response = line.getresponse()
            self._seen.code = response.status
            return response.status, _end_to_end(response.getheaders()), response.read()

    def reply(self, code, headers, body, length=None):
        lines = [f"HTTP/1.1 {code} -", *map(": ".join, headers), f"Content-Length: {length or len(body)}", "", ""]
        self.wfile.write("\r\n".join(lines).encode() + body)

    def _send_log(self, pod):
        """The API server still decides whether the caller may read its log."""
        code, headers, body = self.forward()
        if code == HTTPStatus.FORBIDDEN or not self.server.kubelet.has(pod):
            self.reply(code, headers, body)
            return
        query = {key: values[0] for key, values in self._seen.query.items()}
        log = self.server.kubelet.log(pod, query.get("container"))
        if log is None:
            answer(400)(self)
        else:
            lines = log.splitlines(keepends=True)[-int(query.get("tailLines", 0)) :]
            self.reply(200, [("Content-Type", "text/plain")], "".join(lines).encode())

    def _note(self):
        path, _, query = self.path.partition("?")
        self._seen = Seen(self.command, path, parse_qs(query), self.headers)
        with self.server.lock:
            self.server.seen.append(self._seen)
            return self.server.rule(self._seen)


def _end_to_end(headers):
    return [(name, value) for name, value in headers if name.lower() not in _HOP_HEADERS]
