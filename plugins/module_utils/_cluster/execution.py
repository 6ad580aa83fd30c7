"""Runs a command in a running container, as `kubectl exec` does.

The WebSocket is opened on a socket that the connection makes, so it has the same credentials, trust and proxy as any
request. Only a 401 is tried again: after any other failure, the command may have started.
"""

from __future__ import annotations

import contextlib
import json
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

_STATUS_CHANNEL = 3
# A load balancer drops a connection that has been quiet for a minute or so.
_PING_SECONDS = 10


@dataclass(frozen=True)
class Exit:
    """A command's exit code, and both of its output streams as they came."""

    code: int
    output: str


def execute(
    client: Client, pod: Ref, container: str, command: Sequence[str], limit: float, alive: Callable[[], None]
) -> Exit:
    """Run the command, and wait up to `limit` seconds for it to end. `alive` is called every few seconds."""
    doing, connection = f"run a command in {pod}", client.connection
    query = urlencode({"container": container, "command": command, "stdout": "true", "stderr": "true"}, doseq=True)
    url = f"ws{connection.server.removeprefix('http')}{pod.path}/exec?{query}"

    def attempt(credentials: Credentials) -> Exit:
        with _opened(client, url, credentials, doing) as stream:
            return _outcome(_messages(stream, limit, alive), doing)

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


def _outcome(messages: Iterator[bytes], doing: str) -> Exit:
    """Collect the output until the exit status comes. A message's first byte is its channel."""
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
