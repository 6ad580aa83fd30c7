"""`feature_store.yaml` for the servers and for the lineage server, and the Secret that carries it."""

from __future__ import annotations

import base64
import json
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from .._data import Object, compact_json, dig, digest, filled, leaves, merge_patch, present, to_base64, without
from .._errors import Problem, SpecError
from .._input.limits import MAX_REPEATED, TOO_REPEATED
from .._input.settings_text import as_number, is_credential, quoting_credentials, read_settings, write_settings
from .._spec.defaults import ONLINE_FILE, REGISTRY_FILE, Facts
from .._spec.feast_versions import KEYS, Keys
from .._spec.models.integrations import Mlflow
from .._spec.models.servers import Serving
from .._spec.models.stores import OfflineFile, OnlineFile, RegistryFile
from .._spec.references import Referenced
from .._spec.sharing import has_shared_registry
from .._spec.store import DATA_DIR, Store
from .containers import CONFIG_VARIABLE
from .endpoints import endpoints, registry_hostname
from .objects import child
from .rbac import spark_driver
from .volumes import BUNDLE_PATH, ODH_BUNDLE_PATH, OIDC_CA_PATH, tls_path

CONFIG_KEY = "feature_store.yaml.base64"
LINEAGE_ENDPOINT = "api/v1/lineage"
KEY_SERIALIZATION = {"entity_key_serialization_version": 3}
# Other stores take a port as text too, and HBase takes nothing else.
_WITH_STRICT_PORT = ("cassandra", "scylladb")
_KEEPING_FILES = ("sqlite", "milvus", "qdrant")
_NAMING_A_SERVER = {"host", "url", "location"}
_VARIABLE = re.compile(r"\$\{?(\w+)\}?", re.ASCII)
_LOGIN_KEY = re.compile(r"(.*_)?(secret|token|user|username|client_id|access_key_id)", re.IGNORECASE)
# Credentials inside a URL or a connection string.
_LOGIN = re.compile(
    r"(?<=://)[^/\s]*@|(?:password|passwd|pwd|token|secret|username|user|sentinel_kwargs)=[^,;&\s]*", re.IGNORECASE
)


def servers_config(store: Store, facts: Facts, referenced: Referenced) -> Object:
    """Return the servers' finished `feature_store.yaml`."""
    spec, online = store.spec, store.spec.services.online_store
    engine, quality, materialization = referenced.batch_engine, spec.data_quality_monitoring, spec.materialization
    lineage = _openlineage(store, referenced)
    if lineage and (server := endpoints(store).get("lineage")):
        lineage |= {"transport_type": "http", "transport_url": server.url, "transport_endpoint": LINEAGE_ENDPOINT}
    config = present(
        project=spec.feast_project,
        provider="local",
        offline_store=_offline_store(store, referenced),
        online_store=_online_store(store, referenced),
        registry=_registry(store, facts, referenced),
        auth=_auth(store, facts, referenced),
        **KEY_SERIALIZATION,
        batch_engine=engine and _sorted(engine | present(service_account=spark_driver(store, referenced))),
        feature_server=_feature_server(online.serving) if online and online.serving else None,
        materialization=materialization
        and present(online_write_batch_size=materialization.online_write_batch_size)
        | _extras(materialization.extra_config),
        openlineage=lineage,
        mlflow=spec.mlflow and mlflow_block(spec.mlflow),
        data_quality_monitoring=quality and {"auto_baseline": quality.auto_baseline},
    )
    return _extended(config, store)


def lineage_config(store: Store, facts: Facts, referenced: Referenced) -> Object:
    registry = lineage_registry(store, facts, referenced)
    blocks = present(auth=_auth(store, facts, referenced), openlineage=_openlineage(store, referenced))
    config = {"project": store.spec.feast_project, "provider": "local", "registry": registry, **blocks}
    # Settings for a registry's storage would not suit a client of its server.
    is_storage = registry == _registry(store, facts, referenced)
    return _extended(config, store, [*blocks, "registry"] if is_storage else blocks)


def lineage_registry(store: Store, facts: Facts, referenced: Referenced) -> Object:
    """Return the `registry` block of the lineage server's configuration.

    With no connection string of its own, Feast keeps the events at the registry's path, so that must be SQL.
    """
    grpc = endpoints(store).get("registry")
    if grpc and referenced.consumer_connection_string is not None:
        tls = store.servers["registry"].active_tls
        certificate = tls and tls_path("registry", tls.secret_key_names.tls_crt)
        return present(path=grpc.hostname, registry_type="remote", cert=certificate)
    if has_shared_registry(store):
        return _registry(store, facts, referenced)
    return {"path": "registry.db", "registry_type": "file"}


def config_secret(store: Store, config: Object, referenced: Referenced) -> Object:
    """Return the Secret that carries a configuration.

    It is immutable, and named for its content and for the Secrets' values behind its variables. So a change of either
    rolls the pods, and old pods keep what they started with.
    """
    content = to_base64(text := write_settings(config))
    used = [it for it in _VARIABLE.findall(text) if it in referenced.variables]
    if sum(count * len(str(referenced.variables[it])) for it, count in Counter(used).items()) > MAX_REPEATED:
        fault = f"the variables in feature_store.yaml stand for {TOO_REPEATED}; use fewer, or shorten their values"
        raise SpecError([Problem(("spec",), fault)])
    behind = [referenced.variables[it] for it in used]
    behind += ([value] for value in store.credentials.variables.values())
    name = store.id.child(f"config-{digest([content, behind] if behind else content)}")
    data = {key: to_base64(value) for key, value in {CONFIG_KEY: content, **store.credentials.variables}.items()}
    return child(store, "Secret", name, "config", immutable=True, data=data)


def settings_digest(store: Store, config: Object, referenced: Referenced) -> str:
    """Return a digest of a configuration, with the Secrets' values behind its variables, but for its credentials.

    With `restartOnChange`, the ConfigMaps that the pods read count too. Their other Secrets count as credentials.
    """

    def plain(text: str) -> str:
        text = _VARIABLE.sub(lambda it: " ".join(referenced.variables.get(it[1], [it[0]])), _LOGIN.sub("", text))
        return _LOGIN.sub("", text)

    kept = (it for it in leaves(config) if not (is_credential(key := str(it[0][-1])) or _LOGIN_KEY.fullmatch(key)))
    config_maps = [found for (kind, _name), found in referenced.mounted.items() if kind == "ConfigMap"]
    settings = ([path, plain(value) if isinstance(value, str) else value] for path, value in kept)
    return digest([config_maps, *settings, *store.credentials.variables])


def config_secret_name(deployment: Object) -> str | None:
    """Return the Secret that a Deployment's servers take their configuration from. The Go operator's have none."""
    containers = deployment["spec"]["template"]["spec"]["containers"]
    variables = (variable for container in containers for variable in container.get("env", ()))
    names = (dig(it, "valueFrom", "secretKeyRef", "name") for it in variables if it["name"] == CONFIG_VARIABLE)
    return next(filter(None, names), None)


def config_in(secret: Object | None) -> Object | None:
    """Return the configuration that such a Secret holds."""
    if not secret or not (encoded := dig(secret, "data", CONFIG_KEY)):
        return None
    return read_settings(base64.b64decode(base64.b64decode(encoded)).decode(), f"Secret {secret['metadata']['name']}")


def config_variable(name: str, secret: Object) -> Object:
    return {"name": name, "valueFrom": {"secretKeyRef": {"name": secret["metadata"]["name"], "key": CONFIG_KEY}}}


def _registry(store: Store, facts: Facts, referenced: Referenced) -> Object:
    if remote := store.remote_registry:
        certificate = remote.tls and tls_path("registry", remote.tls.cert_name)
        return present(path=registry_hostname(store, facts), registry_type="remote", cert=certificate)
    persistence, server = store.persistence.get("registry"), store.registry_server
    block: Object = {"path": f"{DATA_DIR}/{REGISTRY_FILE}", "registry_type": "file"}
    if persistence and persistence.store:
        named = ("path", "registry_type", "cert", "s3_additional_kwargs", "cache_ttl_seconds", "cache_mode")
        block = _database(referenced.stores["registry"], named, registry_type=persistence.store.type)
        if isinstance(block.get("cache_ttl_seconds"), float):
            block["cache_ttl_seconds"] = int(block["cache_ttl_seconds"])
    elif persistence and isinstance(file := persistence.file, RegistryFile):
        block |= present(
            path=store.file_path("registry", file.path),
            s3_additional_kwargs=file.s3_additional_kwargs,
            cache_ttl_seconds=file.cache_ttl_seconds,
            cache_mode=file.cache_mode,
        )
    return block | {"mcp": {"enabled": True}} if server and server.mcp and server.mcp.enabled else block


def _auth(store: Store, facts: Facts, referenced: Referenced) -> Object:
    if not (oidc := store.oidc):
        return {"type": store.auth_type}
    issuer = oidc.issuer_url or (None if referenced.oidc.get("auth_discovery_url") else facts.oidc_issuer_url)
    # Python refuses a file with no certificate in it, and then no token can be checked.
    bundle = BUNDLE_PATH if facts.no_custom_ca else ODH_BUNDLE_PATH
    settings = referenced.oidc | present(
        auth_discovery_url=issuer and f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        verify_ssl=oidc.verify_ssl,
        jwks_cache_lifespan_seconds=oidc.jwks_cache_lifespan_seconds,
        jwks_request_timeout_seconds=oidc.jwks_request_timeout_seconds,
        ca_cert_path=OIDC_CA_PATH if oidc.ca_cert_config_map else bundle if facts.trusted_bundle else None,
    )
    return {"type": "oidc", **_sorted(settings)}


def _openlineage(store: Store, referenced: Referenced) -> Object | None:
    if not (lineage := store.spec.openlineage):
        return None
    consumer = lineage.consumer and filled(
        enabled=lineage.consumer.enabled,
        store_type=lineage.consumer.store_type,
        connection_string=referenced.consumer_connection_string,
        api_key=referenced.consumer_api_key,
        namespace_mapping=lineage.consumer.namespace_mapping,
        retention_days=lineage.consumer.retention_days,
        retention_check_interval_hours=lineage.consumer.retention_check_interval_hours,
        standalone_server=True if store.lineage_server else None,
    )
    own = lineage.model_dump(exclude={"api_key_secret_ref", "extra_config", "consumer"}, exclude_none=True)
    return own | present(api_key=referenced.lineage_api_key, consumer=consumer) | _extras(lineage.extra_config)


def mlflow_block(mlflow: Mlflow) -> Object:
    named = mlflow.model_dump(exclude={"tracking_auth", "extra_config"}, exclude_none=True)
    return named | _extras(mlflow.extra_config)


def _offline_store(store: Store, referenced: Referenced) -> Object | None:
    persistence = store.persistence.get("offline")
    if persistence and persistence.store:
        named = ("host", "type", "port", "scheme", "cert")
        return _database(referenced.stores["offline"], named, type=persistence.store.type)
    return {"type": persistence.file.type} if persistence and isinstance(persistence.file, OfflineFile) else None


def _online_store(store: Store, referenced: Referenced) -> Object:
    persistence = store.persistence.get("online")
    if persistence and persistence.store:
        return _database(referenced.stores["online"], ("path", "type", "cert"), type=persistence.store.type)
    file = persistence and persistence.file
    # `feast apply` opens the file even when the store is disabled, and then its claim is not mounted.
    if isinstance(file, OnlineFile) and (store.online or not file.pvc):
        return filled(path=store.file_path("online", file.path), type="sqlite")
    return {"path": f"{DATA_DIR}/{ONLINE_FILE}", "type": "sqlite"}


def _database(settings: Object, named: tuple[str, ...], **from_spec: str) -> Object:
    """A Secret's settings as a block. The `named` keys may be in any case, and count as unset when empty."""
    known = {key.lower(): value for key, value in settings.items() if key.lower() in named} | from_spec
    known |= {key: as_number(known[key]) for key in ("port", "cache_ttl_seconds") if key in known}
    if known.get("port") == 0:
        del known["port"]
    extras = without(settings, *(key for key in settings if key.lower() in named))
    if known.get("type") in _WITH_STRICT_PORT and "port" in extras:
        extras["port"] = as_number(extras["port"])
    return {**filled(**{key: _sorted(known.get(key)) for key in named}), **_sorted(extras)}


def _feature_server(serving: Serving) -> Object:
    mcp = serving.mcp if serving.mcp and serving.mcp.enabled else None
    metrics = serving.metrics and {"enabled": serving.metrics.enabled, **serving.metrics.categories}
    block = present(type="mcp" if mcp else "local", metrics=metrics)
    for prefix, settings in (("offline_push_batching", serving.offline_push_batching), ("mcp", mcp)):
        block |= {f"{prefix}_{key}": value for key, value in settings or () if value is not None}
    return block


def _extras(extra_config: dict[str, str]) -> Object:
    return {key: {"true": True, "false": False}.get(value, value) for key, value in extra_config.items()}


def _sorted(node: Any) -> Any:
    """Reordering a Secret's lines changes nothing for Feast, so it must not roll the pods."""
    if isinstance(node, dict):
        return {key: _sorted(node[key]) for key in sorted(node)}
    return [_sorted(item) for item in node] if isinstance(node, list) else node


def _extended(config: Object, store: Store, only: Collection[str] | None = None) -> Object:
    """Return the configuration with the patch `extensions.featureStoreYaml` applied.

    The patch is sorted, as a custom resource's is: the order of its keys must not roll the pods.
    """
    written = store.credentials.feature_store_yaml or store.extensions.feature_store_yaml
    patch = {key: value for key, value in written.items() if only is None or key in only}
    retyped = {
        block: _kept(block, config[block], patch[block])
        for block in (*KEYS, "auth")
        if block in config and dig(patch, block, "type") not in (None, config[block].get("type"))
    }
    merged: Object = merge_patch(config | retyped, quoting_credentials(json.loads(compact_json(patch))))
    return merged


def _kept(block: str, old: Object, patch: Object) -> Object:
    """Return what stays of a block whose type changes: the keys that the new type has a use for.

    A user's own class may extend the old type and need its Secret, so it loses only the default path of SQLite.
    """
    new = str(patch["type"])
    if old.get("type") == "sqlite":
        is_local = any(name in new.lower() for name in _KEEPING_FILES) and not _NAMING_A_SERVER & patch.keys()
        is_chosen = old["path"] != f"{DATA_DIR}/{ONLINE_FILE}" and not Keys.of(block, new)
        return old if is_local or is_chosen else without(old, "path")
    if new == "no_auth":
        return {"type": new}
    keys = Keys.of(block, new)
    return {key: value for key, value in old.items() if not keys or keys.takes(key)}
