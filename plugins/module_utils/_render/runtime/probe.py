"""The files of `runtime/` that the probe sends to a pod, by path. `make generate` writes this; edit those."""

from __future__ import annotations

FILES = {
    "feast_probe/__init__.py": '''\
"""Looks at a store from inside its serving container. It shares that container's memory, so it never imports Feast."""
''',
    "feast_probe/asking.py": '''\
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
''',
    "feast_probe/calls.py": '''\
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
    block = b"".join(b"\\0" + _literal(name) + _literal(value) for name, value in headers.items())
    with _connect(server, "h2") as connection, connection.makefile("rb") as stream:
        connection.sendall(
            b"PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n"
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
    if not (found := re.search(name + rb"([\\0-\\x7e]|\\x7f[\\x80-\\xff]*[\\0-\\x7f])", block)):
        return b""
    first, *rest = found[1]
    length = first + sum((byte % 128) << (7 * place) for place, byte in enumerate(rest))
    return block[found.end() :][:length]
''',
    "feast_probe/memory.py": '''\
"""Tell how much memory this container can still take before it reaches its limit."""

from __future__ import annotations

import math
from pathlib import Path

# The files of the limit and of the use, in cgroups v2 and v1.
_FILES = (("memory.max", "memory.current"), ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"))


def spare_mebibytes(cgroup: Path = Path("/sys/fs/cgroup")) -> float:
    """Return what is free, together with the cache of files, which the kernel gives up when it must."""
    for limit, used in ((cgroup / first, cgroup / second) for first, second in _FILES):
        if limit.exists() and (most := limit.read_text().strip()) != "max":
            counts = dict(line.split() for line in limit.with_name("memory.stat").read_text().splitlines())
            cache = int(counts["active_file"]) + int(counts["inactive_file"])
            return (int(most) - int(used.read_text()) + cache) / 2**20
    return math.inf
''',
    "feast_probe/start.py": '''\
"""Load the modules that the first argument holds, run the last one's `main`, and print its answer as a line of JSON."""

import base64
import json
import signal
import sys
import types
import zlib

if __name__ == "__main__":
    sys.path[:] = filter(None, sys.path)  # The working directory is the user's repository.
    sources, given, seconds = json.loads(zlib.decompress(base64.urlsafe_b64decode(sys.argv[1])))
    signal.alarm(seconds)  # Closing the connection does not end a command.
    for name, source in sources.items():
        sys.modules[name] = module = types.ModuleType(name)
        exec(source, vars(module))
    print("\\nfeast-probe:", json.dumps(module.main(**given)))
''',
    "feast_probe/views.py": '''\
"""Read the project's feature views from its registry, with Feast's protobuf messages and the registry's driver."""

from __future__ import annotations

import base64
import importlib
import importlib.util
import os
import ssl
import sys
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from feast_probe.calls import Server, as_pod, grpc_call
from feast_probe.memory import spare_mebibytes

_KINDS = {"feature_views": "FeatureView", "stream_feature_views": "StreamFeatureView"}
_READS = 10


def main(timeout: float) -> dict[str, Any]:
    """Return `views`; or `skipped`, if the registry was not tried; or `error`, if it could not be read."""
    try:
        config = _config()
        registry = config["registry"] if isinstance(config["registry"], dict) else {"path": config["registry"]}
        kind = registry.get("registry_store_type") or registry.get("registry_type", "file")
        kind = (urlsplit(registry["path"]).scheme or kind) if kind == "file" else kind
        auth = (config.get("auth") or {}).get("type")
        if kind not in _READERS:
            return {"skipped": f"a registry of the type {kind} can be read only by Feast itself"}
        if (kind, auth) == ("remote", "oidc"):
            return {"skipped": "a remote registry under OIDC can be read only by Feast itself"}
        read, needed = _READERS[kind]
        if (spare := spare_mebibytes()) < needed:
            lack = f"reading the registry may take {needed} MiB, and the server has {max(spare, 0):.0f} MiB to spare"
            return {"skipped": f"{lack}; raise its resources.limits.memory"}
        views = read({**registry, "auth": auth, "timeout": timeout}, config["project"])
        return {"views": sorted(map(_described, views), key=lambda view: view["name"])}
    except Exception as error:  # noqa: BLE001 - Each driver has errors of its own.
        return {"error": f"{type(error).__name__}: {error}"}


def _config() -> Any:
    """Read `feature_store.yaml` from where Feast's command line does."""
    import yaml

    if encoded := os.environ.get("FEATURE_STORE_YAML_BASE64"):
        text = base64.b64decode(encoded).decode()
    else:
        text = Path(os.environ.get("FEAST_FS_YAML_FILE_PATH", "feature_store.yaml")).read_text()
    try:
        return yaml.safe_load(os.path.expandvars(text))
    except yaml.YAMLError:  # Its text would quote a part of the file.
        raise ValueError("feature_store.yaml is not valid YAML") from None


def _messages(name: str) -> Any:
    """Import a module of Feast's messages, past the package's own `__init__`, which would import all of Feast."""
    if "feast" not in sys.modules and (found := importlib.util.find_spec("feast")):
        sys.modules["feast"] = package = types.ModuleType("feast")
        package.__path__ = list(found.submodule_search_locations or ())
    return importlib.import_module(f"feast.protos.feast.{name}_pb2")


def _in_whole_registry(content: bytes, project: str) -> list[Any]:
    whole = _messages("core.Registry").Registry.FromString(content)
    return [view for kind in _KINDS for view in getattr(whole, kind) if view.spec.project == project]


def _from_file(registry: dict[str, Any], project: str) -> list[Any]:
    path = Path(registry["path"].removeprefix("file://"))
    for _attempt in range(_READS):
        # Feast empties the file before it writes it.
        if content := path.read_bytes():
            break
        time.sleep(0.1)
    return _in_whole_registry(content, project)


def _from_s3(registry: dict[str, Any], project: str) -> list[Any]:
    url = urlsplit(registry["path"])
    client = importlib.import_module("boto3").client("s3", endpoint_url=os.environ.get("FEAST_S3_ENDPOINT_URL"))
    return _in_whole_registry(client.get_object(Bucket=url.hostname, Key=url.path.lstrip("/"))["Body"].read(), project)


def _from_gcs(registry: dict[str, Any], project: str) -> list[Any]:
    url, client = urlsplit(registry["path"]), importlib.import_module("google.cloud.storage").Client()
    return _in_whole_registry(client.bucket(url.hostname).blob(url.path.lstrip("/")).download_as_bytes(), project)


def _from_sql(registry: dict[str, Any], project: str) -> list[Any]:
    import sqlalchemy

    url = sqlalchemy.make_url(registry["path"])
    if url.drivername == "postgresql" and not importlib.util.find_spec("psycopg2"):
        url = url.set(drivername="postgresql+psycopg")
    views = []
    with sqlalchemy.create_engine(url, **registry.get("sqlalchemy_config_kwargs", {})).connect() as connection:
        for table, name in _KINDS.items():
            query = sqlalchemy.text(f"SELECT feature_view_proto FROM {table} WHERE project_id = :project")
            message = getattr(_messages(f"core.{name}"), name)
            views += [message.FromString(bytes(row[0])) for row in connection.execute(query, {"project": project})]
    return views


def _from_server(registry: dict[str, Any], project: str) -> list[Any]:
    tls = None
    if registry.get("cert") or registry.get("is_tls"):
        tls = ssl.create_default_context(cafile=registry.get("cert") or None)
        if registry.get("client_cert"):
            tls.load_cert_chain(registry["client_cert"], registry.get("client_key"))
    url, headers = urlsplit(f"//{registry['path']}"), as_pod() if registry["auth"] == "kubernetes" else {}
    server = Server(url.hostname or "", url.port or 443, tls, headers, registry["timeout"])
    messages, views = _messages("registry.RegistryServer"), []
    for field, name in _KINDS.items():
        request = getattr(messages, f"List{name}sRequest")(project=project).SerializeToString()
        status, content = grpc_call(server, f"/feast.registry.RegistryServer/List{name}s", request)
        if status != 200:
            raise ConnectionError(f"{registry['path']} answered: {content.decode() or status}")
        views += getattr(getattr(messages, f"List{name}sResponse").FromString(content), field)
    return views


def _described(view: Any) -> dict[str, Any]:
    spec, type_name = view.spec, _messages("types.Value").ValueType.Enum.Name
    return {
        "name": spec.name,
        "online": spec.online and not getattr(spec, "disabled", False),
        "ttl": spec.ttl.seconds,
        "end": max((it.end_time.seconds for it in view.meta.materialization_intervals), default=None),
        "feature": spec.features[0].name if spec.features else None,
        "keys": {column.name: type_name(column.value_type) for column in spec.entity_columns},
    }


# Each with the MiB that must be free: about twice what its driver takes.
_READERS: dict[str, tuple[Callable[[dict[str, Any], str], list[Any]], int]] = {
    "file": (_from_file, 40),
    "remote": (_from_server, 40),
    "sql": (_from_sql, 120),
    "s3": (_from_s3, 120),
    "gs": (_from_gcs, 120),
}
''',
}
