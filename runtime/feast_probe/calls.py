"""Make one HTTP or gRPC request, with the standard library alone."""

from __future__ import annotations

import http.client
import json
import re
import socket
import ssl
import struct
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")
_DATA, _HEADERS, _RESET, _SETTINGS, _WINDOW_UPDATE = 0, 1, 3, 4, 8
_END_STREAM, _END_HEADERS, _ACK = 1, 4, 1
_INITIAL_WINDOW_SIZE, _WINDOW = 4, 2**30
_AS_HTTP = {b"7": 403, b"16": 401}


class Server(NamedTuple):
    host: str
    port: int
    tls: ssl.SSLContext | None
    headers: dict[str, str]
    timeout: float


def as_pod() -> dict[str, str]:
    """Return the header with which the pod's service account asks, if the pod has its token."""
    return {"authorization": f"Bearer {_TOKEN.read_text().strip()}"} if _TOKEN.exists() else {}


def http_call(server: Server, path: str, body: Any = None) -> tuple[int, bytes]:
    """Return the answer's status and content. With a body, the request is a POST of that as JSON."""
    with closing(http.client.HTTPConnection(server.host, server.port)) as connection:
        connection.sock = _connect(server, "http/1.1")
        headers = {**server.headers, "content-type": "application/json"}
        connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
        answer = connection.getresponse()
        return answer.status, answer.read()


def grpc_call(server: Server, path: str, message: bytes) -> tuple[int, bytes]:
    """Return 200 and the answer's first message; or the HTTP status that is nearest to the error, and its text."""
    headers = {
        ":method": "POST",
        ":scheme": "https" if server.tls else "http",
        ":path": path,
        ":authority": f"{server.host}:{server.port}",
        "content-type": "application/grpc",
        "te": "trailers",
        **server.headers,
    }
    block = b"".join(b"\0" + _literal(name) + _literal(value) for name, value in headers.items())
    with _connect(server, "h2") as connection, connection.makefile("rb") as stream:
        connection.sendall(
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
            + _frame(_SETTINGS, 0, 0, struct.pack(">HI", _INITIAL_WINDOW_SIZE, _WINDOW))
            + _frame(_WINDOW_UPDATE, 0, 0, struct.pack(">I", _WINDOW))
            + _frame(_HEADERS, _END_HEADERS, 1, block)
            + _frame(_DATA, _END_STREAM, 1, struct.pack(">BI", 0, len(message)) + message)
        )
        data = b""
        while len(head := stream.read(9)) == 9:
            kind, flags, payload = head[3], head[4], stream.read(int.from_bytes(head[:3], "big"))
            if kind == _SETTINGS and not flags & _ACK:
                connection.sendall(_frame(_SETTINGS, _ACK, 0, b""))
            elif kind == _DATA:
                data += payload
                if len(data) >= (end := 5 + int.from_bytes(data[1:5], "big")):
                    return 200, data[5:end]
            elif kind == _RESET or (kind == _HEADERS and flags & _END_STREAM):
                text = unquote(_trailer(payload, b"grpc-message").decode(errors="replace"))
                return _AS_HTTP.get(_trailer(payload, b"grpc-status"), 500), text.encode()
    raise ConnectionError("the connection was closed")


def _connect(server: Server, protocol: str) -> socket.socket:
    plain = socket.create_connection((server.host, server.port), server.timeout)
    if not server.tls:
        return plain
    server.tls.set_alpn_protocols([protocol])
    return server.tls.wrap_socket(plain, server_hostname=server.host)


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def _literal(text: str) -> bytes:
    """Write a string as HPACK does when it compresses nothing: its length, seven bits to a byte, and then itself."""
    if (rest := len(text) - 127) < 0:
        return bytes([len(text)]) + text.encode()
    length = [127]
    while rest > 127:
        length, rest = [*length, rest % 128 + 128], rest // 128
    return bytes([*length, rest]) + text.encode()


def _trailer(block: bytes, name: bytes) -> bytes:
    """Return a trailer's value, or nothing if it is compressed. gRPC's own servers spell it out on a new connection."""
    if not (found := re.search(name + rb"([\0-\x7e]|\x7f[\x80-\xff]*[\0-\x7f])", block)):
        return b""
    first, *rest = found[1]
    length = first + sum((byte % 128) << (7 * place) for place, byte in enumerate(rest))
    return block[found.end() :][:length]
