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

from .._data import dig
from .._kinds import Ref
from .client import Client
from .credentials import Credentials
from .errors import ApiError, ClusterError

MOST_OUTPUT = 4 << 20
"""Bytes that are kept, from the end."""

_STDIN, _STDOUT, _STATUS_CHANNEL = b"\0", b"\1", 3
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


def execute(client: Client, pod: Ref, container: str, command: Sequence[str], limit: float, alive: Alive) -> Exit:
    """Run the command, and wait up to `limit` seconds for it to end."""
    output = bytearray()

    def listen(stream: websocket.WebSocket, doing: str) -> Exit:
        return _outcome(_messages(stream, limit, lambda: alive(output)), doing, output)

    return _run(client, pod, container, command, b"", listen)


def exchange(
    client: Client, pod: Ref, container: str, command: Sequence[str], given: bytes, most: int, alive: Alive
) -> tuple[Exit, bytes]:
    """Run a command with that input, and also return its standard output, of up to `most` bytes, exactly as it came.

    The input is never closed, so the command must know where it ends. `alive` raises to end the wait.
    """
    answer, output = bytearray(), bytearray()

    def others(messages: Iterator[bytes]) -> Iterator[bytes]:
        for message in messages:
            if message[:1] != _STDOUT:
                yield message
            elif len(answer) + len(message) > most:
                raise ClusterError(f"{pod} has sent over {most >> 20} MiB, which is the limit")
            else:
                answer.extend(message[1:])

    ended = _run(
        client,
        pod,
        container,
        command,
        given,
        lambda it, doing: _outcome(others(_messages(it, math.inf, lambda: alive(output))), doing, output),
    )
    return ended, bytes(answer)


def _run(
    client: Client,
    pod: Ref,
    container: str,
    command: Sequence[str],
    given: bytes,
    listen: Callable[[websocket.WebSocket, str], Exit],
) -> Exit:
    doing, connection = f"run a command in {pod}", client.connection
    streams = dict.fromkeys(["stdout", "stderr", *(["stdin"] if given else [])], "true")
    query = urlencode({"container": container, "command": command, **streams}, doseq=True)
    url = f"ws{connection.server.removeprefix('http')}{pod.path}/exec?{query}"

    def attempt(credentials: Credentials) -> Exit:
        with _opened(client, url, credentials, doing) as stream:
            for start in range(0, len(given), _CHUNK):
                stream.send_binary(_STDIN + given[start : start + _CHUNK])
            return listen(stream, doing)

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


def _messages(stream: websocket.WebSocket, limit: float, alive: Callable[[], None]) -> Iterator[bytes]:
    """Yield each message until the server closes the stream, and ping it while the command is silent."""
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
        if opcode in (websocket.ABNF.OPCODE_BINARY, websocket.ABNF.OPCODE_TEXT):
            yield data
    raise TimeoutError("no exit status came in time")


def _outcome(messages: Iterator[bytes], doing: str, output: bytearray) -> Exit:
    """Add to the output until the exit status comes. A message's first byte is its channel."""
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
