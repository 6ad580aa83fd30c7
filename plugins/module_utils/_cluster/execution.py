"""A command in a running container, as with `kubectl exec`.

The WebSocket (RFC 6455) is opened on one of the pool's connections, so it has the same credentials, trust and proxy
as any request. It is never tried twice, as the command may have started.
"""

from __future__ import annotations

import base64
import json
import os
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from urllib3.exceptions import HTTPError

from .._data import dig
from .._kinds import Ref
from .client import Client
from .errors import ApiError, ClusterError

MOST_OUTPUT = 4 << 20
"""Bytes that are kept, from the end."""

_STATUS_CHANNEL = 3
_FINAL, _CLOSE, _PING, _PONG = 0x80, 8, 9, 10
# A load balancer drops a connection that has been quiet for a minute or so.
_QUIET = 10


@dataclass(frozen=True)
class Exit:
    code: int
    output: str
    """Both streams, as they came."""


def execute(
    client: Client, pod: Ref, container: str, command: Sequence[str], limit: float, alive: Callable[[], None]
) -> Exit:
    """`limit` is the seconds after which we stop listening. `alive` is called every few seconds."""
    doing, connection = f"run a command in {pod}", client.connection
    query = urlencode({"container": container, "command": command, "stdout": "true", "stderr": "true"}, doseq=True)
    headers = connection.headers(connection.credentials)
    headers.update(
        {
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode(),
            "Sec-WebSocket-Protocol": "v4.channel.k8s.io",
        }
    )
    url, timeout = f"{connection.server}{pod.path}/exec?{query}", client.transport.timeout
    try:
        response: Any = connection.pool.urlopen(
            "GET", url, headers=headers, timeout=timeout, redirect=False, preload_content=False
        )
        try:
            if response.status != HTTPStatus.SWITCHING_PROTOCOLS:
                raise ApiError(response.status, response.read().decode(errors="replace"), doing, connection.server)
            # The server's greeting may have been buffered together with the headers.
            greeting = response._original_response.fp.read1(1 << 16)
            return _outcome(_Stream(response.connection.sock, greeting, limit, alive).messages(), doing)
        finally:
            response.close()
    except (HTTPError, OSError) as error:
        raise ClusterError(
            f"cannot {doing}: the connection to {connection.server} failed ({error}); the command may still be "
            "running. Check that any proxy on the way passes WebSockets, and run again"
        ) from error


def _outcome(messages: Iterator[bytes], doing: str) -> Exit:
    output = bytearray()
    for message in messages:
        if len(message) < 2:
            continue
        if message[0] != _STATUS_CHANNEL:
            output += message[1:]
            if len(output) > MOST_OUTPUT:
                # Whole lines go: half of a password could no longer be masked.
                del output[: output.find(b"\n", len(output) - MOST_OUTPUT) + 1 or len(output)]
            continue
        status = json.loads(message[1:])
        codes = [it["message"] for it in dig(status, "details", "causes") or () if it.get("reason") == "ExitCode"]
        if status.get("status") != "Success" and not codes:
            raise ClusterError(f"cannot {doing}: {status.get('message')}; check the pod and its image, and run again")
        return Exit(int(codes[0]) if codes else 0, output.decode(errors="replace"))
    raise ConnectionError("it closed with no exit status")


class _Stream:
    def __init__(self, peer: socket.socket, received: bytes, limit: float, alive: Callable[[], None]) -> None:
        self._peer, self._received, self._alive = peer, bytearray(received), alive
        self._deadline = time.monotonic() + limit
        peer.settimeout(_QUIET)

    def messages(self) -> Iterator[bytes]:
        message = b""
        while True:
            first, length = self._take(2)
            if length > 125:
                length = int.from_bytes(self._take(2 if length == 126 else 8))
            opcode, payload = first & 0x0F, self._take(length)
            if opcode == _CLOSE:
                return
            if opcode == _PING:
                self._send(_PONG, payload)
            elif opcode != _PONG:
                message += payload
                if first & _FINAL:
                    yield message
                    message = b""

    def _take(self, count: int) -> bytes:
        while len(self._received) < count:
            if time.monotonic() > self._deadline:
                raise TimeoutError("no exit status came in time")
            self._alive()
            try:
                chunk = self._peer.recv(1 << 16)
            except TimeoutError:
                self._send(_PING, b"")
                continue
            if not chunk:
                raise ConnectionError("it closed with no exit status")
            self._received += chunk
        taken = bytes(self._received[:count])
        del self._received[:count]
        return taken

    def _send(self, opcode: int, payload: bytes) -> None:
        key = os.urandom(4)
        masked = bytes(byte ^ key[index % 4] for index, byte in enumerate(payload))
        self._peer.sendall(bytes((_FINAL | opcode, 0x80 | len(payload))) + key + masked)
