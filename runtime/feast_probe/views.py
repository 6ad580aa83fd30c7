"""Read the project's feature views from its registry, with Feast's protobuf messages and the registry's driver."""

from __future__ import annotations

import base64
import importlib
import importlib.util
import os
import sys
import time
import types
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from feast_probe.calls import SkippedError, as_pod, grpc_call, need_memory

_KINDS = {"feature_views": "FeatureView", "stream_feature_views": "StreamFeatureView"}
_READS = 10
_MADE_UP_KEYS = {"STRING": "feast-probe", "INT32": 0, "INT64": 0}
_NO_ENTITY = "__dummy_id"
_MOST_QUESTIONS = 20


def main(timeout: float) -> dict[str, Any]:
    """Return `views`; or `skipped`, if the registry was not tried; or `error`, if it could not be read.

    With `skipped` comes `unsupported`, if no such registry is ever tried.
    """
    try:
        config = _config()
        registry = config["registry"] if isinstance(config["registry"], dict) else {"path": config["registry"]}
        kind = registry.get("registry_store_type") or registry.get("registry_type", "file")
        kind = (urlsplit(registry["path"]).scheme or kind) if kind == "file" else kind
        auth = (config.get("auth") or {}).get("type")
        if kind not in _READERS:
            return {"skipped": f"a registry of the type {kind} can be read only by Feast itself", "unsupported": True}
        if (kind, auth) == ("remote", "oidc"):
            return {"skipped": "a remote registry under OIDC can be read only by Feast itself", "unsupported": True}
        read, needed = _READERS[kind]
        need_memory(needed, "reading the registry")
        views = read({**registry, "kind": kind, "auth": auth, "timeout": timeout}, config["project"])
        described = sorted(map(_described, views), key=lambda view: view["name"])
        for view in [it for it in described if it["question"]][_MOST_QUESTIONS:]:
            view["question"] = None
        return {"views": described}
    except SkippedError as reason:
        return {"skipped": str(reason)}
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


def _from_file(registry: dict[str, Any], project: str) -> list[Any]:
    content = _content(registry["kind"], registry["path"])
    whole = _messages("core.Registry").Registry.FromString(content)
    return [view for kind in _KINDS for view in getattr(whole, kind) if view.spec.project == project]


def _content(kind: str, path: str) -> Any:
    url = urlsplit(path)
    if kind == "s3":
        client = importlib.import_module("boto3").client("s3", endpoint_url=os.environ.get("FEAST_S3_ENDPOINT_URL"))
        return client.get_object(Bucket=url.hostname, Key=url.path.lstrip("/"))["Body"].read()
    if kind == "gs":
        client = importlib.import_module("google.cloud.storage").Client()
        return client.bucket(url.hostname).blob(url.path.lstrip("/")).download_as_bytes()
    for _attempt in range(_READS):
        if content := Path(path.removeprefix("file://")).read_bytes():  # Feast empties the file before it writes it.
            break
        time.sleep(0.1)
    return content


def _from_sql(registry: dict[str, Any], project: str) -> list[Any]:
    import sqlalchemy

    if packages := os.getenv("FEAST_RUNTIME_PACKAGES"):  # The registry's driver may be among them.
        sys.path.append(f"{packages}/site")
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
        files = {"root_certificates": "cert", "certificate_chain": "client_cert", "private_key": "client_key"}
        tls = {name: Path(registry[key]).read_bytes() for name, key in files.items() if registry.get(key)}
    headers = as_pod() if registry["auth"] == "kubernetes" else {}
    messages, views = _messages("registry.RegistryServer"), []
    for field, name in _KINDS.items():
        request = getattr(messages, f"List{name}sRequest")(project=project).SerializeToString()
        method = f"/feast.registry.RegistryServer/List{name}s"
        status, content = grpc_call(registry["path"], tls, method, request, headers, registry["timeout"])
        if status != 200:
            raise ConnectionError(f"{registry['path']} answered: {content.decode() or status}")
        views += getattr(getattr(messages, f"List{name}sResponse").FromString(content), field)
    return views


def _described(view: Any) -> dict[str, Any]:
    spec = view.spec
    is_online = spec.online and not getattr(spec, "disabled", False)
    return {
        "name": spec.name,
        "online": is_online,
        "ttl": spec.ttl.seconds,
        "end": max((it.end_time.seconds for it in view.meta.materialization_intervals), default=None),
        "question": _question(spec) if is_online else None,
    }


def _question(spec: Any) -> dict[str, Any] | None:
    """Return a request for one feature with a key that is made up. Its value is null, but only the store can say so."""
    type_name = _messages("types.Value").ValueType.Enum.Name
    keys = {column.name: [_MADE_UP_KEYS.get(type_name(column.value_type))] for column in spec.entity_columns}
    if not spec.features or not keys or _NO_ENTITY in keys or [None] in keys.values():
        return None
    return {"features": [f"{spec.name}:{spec.features[0].name}"], "entities": keys}


# Each with the MiB that must be free: about twice what its driver takes.
_READERS = {
    "file": (_from_file, 40),
    "remote": (_from_server, 80),
    "sql": (_from_sql, 120),
    "s3": (_from_file, 120),
    "gs": (_from_file, 120),
}
