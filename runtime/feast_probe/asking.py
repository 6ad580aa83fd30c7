"""Ask each server of this pod what a client would."""

from __future__ import annotations

import http.client
import json
import socket
import ssl
from typing import Any
from urllib.parse import quote

from feast_probe.calls import Server, as_pod, grpc_call, http_call

_HOST = "localhost"
_MOST_TEXT = 100_000


def main(servers: dict[str, Any], project: str, questions: list[Any], timeout: float) -> list[dict[str, Any]]:
    """Return what became of each request. The online server gets the questions, and any other server one request."""
    answers = []
    for name, (port, has_tls) in servers.items():
        for index, question in enumerate(questions) if name == "online" and questions else [(None, None)]:
            answer: dict[str, Any] = {"server": name, "question": index}
            answers.append(answer)
            try:
                server = Server(_HOST, port, _trusting(port, timeout) if has_tls else None, as_pod(), timeout)
                status, content = _ask(name, server, project, question)
            except (OSError, http.client.HTTPException) as error:
                answer["text"] = str(error) or type(error).__name__
                break
            answer["status"] = status
            if status != 200:
                # Half of a password could not be masked, so a long text is left out and never cut.
                answer["text"] = content.decode(errors="replace") if len(content) < _MOST_TEXT else ""
            elif question:
                answer["nulls"] = _nulls(json.loads(content), question["entities"])
    return answers


def _ask(name: str, server: Server, project: str, question: Any) -> tuple[int, bytes]:
    if question:
        return http_call(server, "/get-online-features", {**question, "full_feature_names": True})
    if name == "registry":
        return grpc_call(server, "/feast.registry.RegistryServer/ListEntities", _naming(project))
    if name == "offline":
        return grpc_call(server, "/arrow.flight.protocol.FlightService/ListActions", b"")
    paths = {"online": "/health", "registry-rest": f"/api/v1/entities?project={quote(project)}&allow_cache=false"}
    return http_call(server, paths.get(name, "/"))


def _naming(project: str) -> bytes:
    """Return the protobuf message whose first field is the project."""
    size = len(name := project.encode())
    return bytes([10, size] if size < 128 else [10, size % 128 + 128, size // 128]) + name


def _trusting(port: int, timeout: float) -> ssl.SSLContext:
    """Trust the certificate that this pod's own server shows. The handshake then fails only if that is out of date."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2", "http/1.1"])
    with context.wrap_socket(socket.create_connection((_HOST, port), timeout)) as connection:
        context.load_verify_locations(cadata=connection.getpeercert(binary_form=True))
    context.verify_mode = ssl.CERT_REQUIRED
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _nulls(answer: dict[str, Any], entities: dict[str, Any]) -> dict[str, int]:
    """Return the first row that is null, for each feature that has one. No value leaves the pod."""
    columns = zip(answer["metadata"]["feature_names"], (it["values"] for it in answer["results"]), strict=True)
    return {name: values.index(None) for name, values in columns if name not in entities and None in values}
