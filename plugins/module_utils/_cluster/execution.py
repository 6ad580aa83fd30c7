"""Runs a command in a running container, as `kubectl exec` does.

The WebSocket is opened on a socket that the connection makes, so it has the same credentials, trust and proxy as any
request. Only a 401 is tried again: after any other failure, the command may have started.
"""

from __future__ import annotations

import contextlib
import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from urllib.parse import urlencode

import websocket
from urllib3.exceptions import HTTPError

from .._data import Object, dig
from .._kinds import Ref
from .client import Client
from .credentials import Credentials
from .errors import ApiError, ClusterError

MOST_OUTPUT = 4 << 20
"""Bytes that are kept, from the end."""

_STDIN, _STDOUT, _STATUS = b"\0", b"\1", b"\3"
"""A message's first byte is its channel."""

_CHUNK = 32 << 10
# A load balancer drops a connection that has been quiet for a minute or so.
_PING_SECONDS = 10


@dataclass(frozen=True)
class Exit:
    """A command's exit code, and both of its output streams as they came."""

    code: int
    output: str


Alive = Callable[[bytearray], None]
"""Is called every few seconds, with the command's output so far."""


def exchange(
    client: Client, pod: Ref, container: str, command: Sequence[str], given: bytes, most: int, alive: Alive
) -> tuple[Exit, bytes]:
    """Run a command with that input, and also return its standard output, of up to `most` bytes, exactly as it came.

    The input is never closed, so the command must know where it ends. `alive` raises to end the wait.
    """
    answer = bytearray()

    def take(data: bytes) -> None:
        if len(answer) + len(data) >= most:
            raise ClusterError(f"{pod} has sent over {most >> 20} MiB, which is the limit")
        answer.extend(data)

    return execute(client, pod, container, command, math.inf, alive, given, take), bytes(answer)


def execute(
    client: Client,
    pod: Ref,
    container: str,
    command: Sequence[str],
    limit: float,
    alive: Alive,
    given: bytes = b"",
    take: Callable[[bytes], None] | None = None,
) -> Exit:
    """Run the command, and wait up to `limit` seconds for it to end. `take` gets its standard output, if given."""
    doing, connection = f"run a command in {pod}", client.connection
    streams = dict.fromkeys(["stdout", "stderr", *(["stdin"] if given else [])], "true")
    query = urlencode({"container": container, "command": command, **streams}, doseq=True)
    url = f"ws{connection.server.removeprefix('http')}{pod.path}/exec?{query}"

    def attempt(credentials: Credentials) -> Exit:
        with _opened(client, url, credentials, doing) as stream:
            for start in range(0, len(given), _CHUNK):
                stream.send_binary(_STDIN + given[start : start + _CHUNK])
            output = bytearray()
            for channel, data in _messages(stream, limit, lambda: alive(output)):
                if channel == _STATUS:
                    return Exit(_exit_code(json.loads(data), doing), output.decode(errors="replace"))
                if take and channel == _STDOUT:
                    take(data)
                else:
                    _append(output, data)
            raise ConnectionError("it closed with no exit status")

    credentials = connection.credentials
    try:
        return attempt(credentials)
    except ApiError as error:
        if error.code != HTTPStatus.UNAUTHORIZED or not connection.renew(credentials):
            raise
    return attempt(connection.credentials)


@contextlib.contextmanager
def _opened(client: Client, url: str, credentials: Credentials, doing: str) -> Iterator[websocket.WebSocket]:
    """Open the WebSocket, and turn the libraries' errors into ours for as long as it is in use."""
    connection = client.connection
    try:
        with connection.open_socket(client.transport.timeout) as socket:
            yield websocket.create_connection(
                url,
                timeout=client.transport.timeout,
                socket=socket,
                header=[f"{name}: {value}" for name, value in connection.headers(credentials).items()],
                subprotocols=["v5.channel.k8s.io", "v4.channel.k8s.io"],
                suppress_origin=True,
                redirect_limit=0,
            )
    except websocket.WebSocketBadStatusException as error:
        body = (error.resp_body or b"").decode(errors="replace")
        audited = "audit-id" in (error.resp_headers or ())
        raise ApiError(error.status_code, body, doing, connection.server, has_audit_id=audited) from None
    except (websocket.WebSocketException, HTTPError, HTTPException, OSError) as error:
        raise ClusterError(
            f"cannot {doing}: the connection to {connection.server} failed ({error}); the command may still be "
            "running. Check that any proxy on the way passes WebSockets, and run again"
        ) from error


def _messages(stream: websocket.WebSocket, limit: float, alive: Callable[[], None]) -> Iterator[tuple[bytes, bytes]]:
    """Yield each channel and message until the server closes the stream, and ping it while the command is silent."""
    deadline = time.monotonic() + limit
    stream.settimeout(_PING_SECONDS)
    while time.monotonic() <= deadline:
        alive()
        try:
            opcode, data = stream.recv_data(control_frame=True)
        except websocket.WebSocketTimeoutException:
            stream.ping()
            continue
        if opcode == websocket.ABNF.OPCODE_CLOSE:
            return
        if opcode in (websocket.ABNF.OPCODE_BINARY, websocket.ABNF.OPCODE_TEXT) and len(data) > 1:
            yield data[:1], data[1:]
    raise TimeoutError("no exit status came in time")


def _append(output: bytearray, data: bytes) -> None:
    output += data
    if len(output) > MOST_OUTPUT:  # Whole lines go: half of a password could no longer be masked.
        del output[: output.find(b"\n", len(output) - MOST_OUTPUT) + 1 or len(output)]


def _exit_code(status: Object, doing: str) -> int:
    codes = [it["message"] for it in dig(status, "details", "causes") or () if it.get("reason") == "ExitCode"]
    if status.get("status") != "Success" and not codes:
        raise ClusterError(f"cannot {doing}: {status.get('message')}; check the pod and its image, and run again")
    return int(codes[0]) if codes else 0
