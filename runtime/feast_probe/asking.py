"""Ask each of a store's servers what a client would."""

from __future__ import annotations

import http.client
import json
import socket
import ssl
import sys
from contextlib import closing
from functools import partial
from typing import Any
from urllib.parse import quote

from feast_probe.calls import SkippedError, as_pod, grpc_call, need_memory

_Address = tuple[str, int]
_MOST_TEXT = 100_000
_GRPC = {
    "registry": "/feast.registry.RegistryServer/ListEntities",
    "offline": "/arrow.flight.protocol.FlightService/ListActions",
}


def main(servers: dict[str, Any], project: str, questions: list[Any], timeout: float) -> list[dict[str, Any]]:
    """Return what became of each request. The online server gets the questions, and any other server one request.

    `servers` has the host and the port of each, and whether that has TLS.
    """
    answers = []
    for name, (host, port, has_tls) in servers.items():
        for index, question in enumerate(questions) if name == "online" and questions else [(None, None)]:
            answer: dict[str, Any] = {"server": name, "question": index}
            answers.append(answer)
            try:
                status, content = _ask(name, (host, port), has_tls, project, question, timeout)
            except SkippedError as reason:
                answer["skipped"] = str(reason)
                break
            except (OSError, http.client.HTTPException) as error:
                answer |= {"text": str(error) or type(error).__name__, "kind": type(error).__name__}
                break
            answer["status"] = status
            if status != 200:
                # Half of a password could not be masked, so a long text is left out and never cut.
                answer["text"] = content.decode(errors="replace") if len(content) < _MOST_TEXT else ""
            elif question:
                answer["nulls"] = _nulls(json.loads(content), question["entities"])
    return answers


def _ask(name: str, address: _Address, has_tls: bool, project: str, question: Any, timeout: float) -> tuple[int, bytes]:
    host_and_port, headers = f"{address[0]}:{address[1]}", as_pod()
    tls = _trusting(address, timeout, "h2" if name in _GRPC else "http/1.1") if has_tls else None
    if name in _GRPC:
        if "grpc" not in sys.modules:
            need_memory(40, "a gRPC call")
        trusted = _as_grpc_takes(tls, address, timeout) if tls else None
        message = _naming(project) if name == "registry" else b""
        return grpc_call(host_and_port, trusted, _GRPC[name], message, headers, timeout)
    paths = {"online": "/health", "registry-rest": f"/api/v1/entities?project={quote(project)}&allow_cache=false"}
    headers["content-type"] = "application/json"
    connect = partial(http.client.HTTPSConnection, context=tls) if tls else http.client.HTTPConnection
    with closing(connect(host_and_port, timeout=timeout)) as connection:
        if question:
            body = json.dumps({**question, "full_feature_names": True})
            connection.request("POST", "/get-online-features", body, headers)
        else:
            connection.request("GET", paths.get(name, "/"), headers=headers)
        answer = connection.getresponse()
        return answer.status, answer.read()


def _naming(project: str) -> bytes:
    """Return the protobuf message whose first field is the project."""
    size = len(name := project.encode())
    return bytes([10, size] if size < 128 else [10, size % 128 + 128, size // 128]) + name


def _trusting(address: _Address, timeout: float, protocol: str) -> ssl.SSLContext:
    """Trust the certificate that the server shows. The handshake then fails only if that is out of date."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols([protocol])
    with context.wrap_socket(socket.create_connection(address, timeout)) as connection:
        context.load_verify_locations(cadata=connection.getpeercert(binary_form=True))
    context.verify_mode = ssl.CERT_REQUIRED
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _as_grpc_takes(context: ssl.SSLContext, address: _Address, timeout: float) -> dict[str, Any]:
    """Return the server's certificate and a name that it is for, since gRPC always checks one."""
    with context.wrap_socket(socket.create_connection(address, timeout)) as connection:
        fields: Any = connection.getpeercert()
        shown = ssl.DER_cert_to_PEM_cert(connection.getpeercert(binary_form=True) or b"")
    names = [*fields.get("subjectAltName", ()), *(it for part in fields["subject"] for it in part)]
    name = next((value for kind, value in names if kind in ("DNS", "IP Address", "commonName")), address[0])
    return {"root_certificates": shown.encode(), "name": name.replace("*", "any")}


def _nulls(answer: dict[str, Any], entities: dict[str, Any]) -> dict[str, int]:
    """Return the first row that is null, for each feature that has one. No value leaves the pod."""
    columns = zip(answer["metadata"]["feature_names"], (it["values"] for it in answer["results"]), strict=True)
    return {name: values.index(None) for name, values in columns if name not in entities and None in values}
