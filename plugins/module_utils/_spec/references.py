"""The Secrets and ConfigMaps that a store's configuration is made from, and what is read out of them."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._data import Object, dig, digest, filled, leaves
from .._errors import InputError, Lacking, Path, Problem, SpecError, capped, dotted
from .._input.settings_text import is_credential, lost_credential, read_settings_with_warnings
from . import connections
from .defaults import Facts
from .embedded import likely_key
from .feast_versions import BLOCKS, has_heading, heading_problem
from .models.base import Reference
from .models.connections import Connection
from .models.stores import Database
from .scalars import NOT_A_NAME, fits_in_url
from .store import CONNECTIONS, Store

Lookup = Callable[[str, str], Object | None]
"""From a kind and a name in the store's namespace to that object, or to None if there is none."""

TRUSTED_BUNDLE = "odh-trusted-ca-bundle"

# OpenShift issues a Service's certificate after the first run, and following it would roll the pods in the second.
_ISSUED_FOR = "service.beta.openshift.io/originating-service-name"
_MOST_KEYS_LISTED = 20
_OIDC_KEYS = ("auth_discovery_url", "client_id", "client_secret", "username", "password", "audience", "issuer")
_KIND_OF_FIELD: dict[Path, str] = {
    ("secretKeyRef", "name"): "Secret",
    ("secretRef", "name"): "Secret",
    ("secret", "secretName"): "Secret",
    ("secret", "name"): "Secret",
    ("configMapKeyRef", "name"): "ConfigMap",
    ("configMapRef", "name"): "ConfigMap",
    ("configMap", "name"): "ConfigMap",
    ("caCertConfigMap", "name"): "ConfigMap",
}


@dataclass(frozen=True, repr=False)
class Referenced:
    """The data of the Secrets and ConfigMaps that a spec refers to.

    It holds secret values, so it goes to the builders of Secrets and nowhere else.
    """

    stores: dict[str, Object] = field(default_factory=dict)
    oidc: Object = field(default_factory=dict)
    batch_engine: Object | None = None
    lineage_api_key: str | None = None
    consumer_api_key: str | None = None
    consumer_connection_string: str | None = None
    mounted: dict[tuple[str, str], str] = field(default_factory=dict)
    """With `restartOnChange`, a digest of each Secret and ConfigMap that the pods read and that exists."""
    variables: dict[str, list[str]] = field(default_factory=dict)
    """The environment variables that come from Secrets, each with the values that the containers get."""
    warnings: list[Problem] = field(default_factory=list)
    """About settings that may not mean what their author meant. These hold no secret value, and are fit to show."""


def sources(store: Store) -> set[tuple[str, str]]:
    """Return the kinds and names of the objects, in the store's namespace, that its own objects change with."""
    found = {*read_for_config(store).values(), ("ConfigMap", TRUSTED_BUNDLE), *_mounted(store)}
    found |= named_in({"entries": list(_from_secrets(store))})
    return {source for source in found if source[1]}


def read_for_config(store: Store) -> dict[str, tuple[str, str]]:
    """Return the kind and name of each object that the configuration is made from, by the path of that name."""
    spec, consumer = store.spec, store.consumer
    secrets = {
        **{
            store.database_path(role): block.store.secret_ref
            for role, block in store.persistence.items()
            if block.store and role not in store.connections
        },
        "spec.authz.oidc.secretRef": store.oidc and store.oidc.secret_ref,
        "spec.openlineage.apiKeySecretRef": spec.openlineage and spec.openlineage.api_key_secret_ref,
        "spec.openlineage.consumer.apiKeySecretRef": consumer and consumer.api_key_secret_ref,
        "spec.openlineage.consumer.connectionStringSecretRef": consumer and consumer.connection_string_secret_ref,
    }
    found = {f"{path}.name": ("Secret", reference.name) for path, reference in secrets.items() if reference}
    for role, connection in store.connections.items():
        named = filled(secret=connection.secret, caSecret=connection.ca_secret)
        found |= {f"{CONNECTIONS}.{role}.{key}": ("Secret", name) for key, name in named.items()}
    if spec.batch_engine and spec.batch_engine.config_map_ref:
        found["spec.batchEngine.configMapRef.name"] = ("ConfigMap", spec.batch_engine.config_map_ref.name)
    return found


def named_in(node: Object) -> set[tuple[str, str]]:
    """Return the Secrets and ConfigMaps that a pod, or a part of a spec, refers to.

    A name that no object can have is left out, and not refused: a pod whose optional volume has one runs well.
    """
    return {
        (_KIND_OF_FIELD[path[-2:]], name)
        for path, name in leaves(node)
        if path[-2:] in _KIND_OF_FIELD and isinstance(name, str) and fits_in_url(name)
    }


def renamed(node: Any, names: Mapping[tuple[str, str], str], path: Path = ()) -> Any:
    """Return a copy of a pod in which those Secrets and ConfigMaps go by other names."""
    if isinstance(node, dict):
        return {key: renamed(value, names, (*path, key)) for key, value in node.items()}
    if isinstance(node, list):
        return [renamed(value, names, (*path, index)) for index, value in enumerate(node)]
    kind = "Secret" if "imagePullSecrets" in path else _KIND_OF_FIELD.get(path[-2:], "")
    return names.get((kind, node), node)


def _mounted(store: Store) -> set[tuple[str, str]]:
    """Return what `restartOnChange` follows. The store's own ConfigMaps are left out: they come after the plan."""
    if not store.extensions.restart_on_change:
        return set()
    spec = store.spec.dump()
    parts = [spec.get(key) for key in ("services", "feastProjectDir", "authz", "openlineage")]
    found = named_in({"parts": parts, "patch": store.extensions.pod_patch}) | {("ConfigMap", TRUSTED_BUNDLE)}
    found |= {("Secret", connection.ca_secret) for connection in store.connections.values()}
    own = {("ConfigMap", store.id.child(suffix)) for suffix in ("client", "client-ca")}
    return {source for source in found - own if source[1]}


def _from_secrets(store: Store) -> Iterator[Object]:
    """Yield the entries of `env` and `envFrom` by which the servers' and the lineage server's pods read a Secret."""
    servers = [*store.servers.values(), store.lineage_server and store.lineage_server.server]
    patched = dig(store.extensions.pod_patch, "spec", "containers")
    for container in (*(it.dump() for it in servers if it), *(patched if isinstance(patched, list) else ())):
        for entry in (*(dig(container, "envFrom") or ()), *(dig(container, "env") or ())):
            if any(kind == "Secret" and name for kind, name in named_in(entry)):
                yield entry


def _variables(store: Store, lookup: Lookup) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for entry in _from_secrets(store):
        single = dig(entry, "valueFrom", "secretKeyRef")
        secret = lookup("Secret", (single or entry["secretRef"])["name"])
        for key, encoded in (dig(secret, "data") or {}).items():
            if not single or key == single.get("key"):
                name = entry.get("name", "") if single else entry.get("prefix", "") + key
                found.setdefault(name, []).append(base64.b64decode(encoded).decode(errors="replace"))
    return found


def read_references(store: Store, facts: Facts, lookup: Lookup) -> Referenced:
    """Read what the store refers to. Raise SpecError with all that is missing or cannot be understood."""
    reader = _Reader(store, lookup)
    lineage, consumer, path = store.spec.openlineage, store.consumer, "spec.openlineage"
    referenced = Referenced(
        stores={role: reader.database(role, block.store) for role, block in store.persistence.items() if block.store},
        oidc=reader.oidc(facts),
        batch_engine=reader.batch_engine(),
        lineage_api_key=reader.value(
            lineage.api_key_secret_ref if lineage else None, "api_key", f"{path}.apiKeySecretRef"
        ),
        consumer_api_key=reader.value(
            consumer.api_key_secret_ref if consumer else None, "api_key", f"{path}.consumer.apiKeySecretRef"
        ),
        consumer_connection_string=reader.value(
            consumer.connection_string_secret_ref if consumer else None,
            "connection_string",
            f"{path}.consumer.connectionStringSecretRef",
        ),
        mounted={
            source: digest([found.get("data") or {}, found.get("binaryData") or {}])
            for source in sorted(_mounted(store))
            if (found := lookup(*source)) and not dig(found, "metadata", "annotations", _ISSUED_FOR)
        },
        variables=_variables(store, lookup),
        warnings=capped(reader.warnings, "warnings"),
    )
    if reader.problems:
        raise SpecError(reader.problems)
    return referenced


def _listing(data: Object) -> str:
    """Name the keys of a Secret or ConfigMap, for a message."""
    listed = sorted(data)[:_MOST_KEYS_LISTED] + (["..."] if len(data) > _MOST_KEYS_LISTED else [])
    return f" (it has {', '.join(listed)})" if data else ""


class _Reader:
    """Reads what a spec refers to.

    It collects problems instead of raising them, so that one run reports every missing Secret and key.
    """

    def __init__(self, store: Store, lookup: Lookup) -> None:
        self._store, self._lookup = store, lookup
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []

    def database(self, role: str, database: Database) -> Object:
        path, key = self._store.database_path(role), database.secret_key_name or database.type
        if connection := self._store.connections.get(role):
            return self._connection(role, connection, path)
        if (settings := self._settings("Secret", database.secret_ref, key, path, "secretKeyName")) is None:
            self._suggest_connection(role, database)
            return {}
        for name, value in settings.items():
            if name.lower() in ("type", "registry_type") and value != database.type:
                self._fault(
                    path,
                    f'Secret "{database.secret_ref.name}", key "{key}": its {name} is not {database.type}, '
                    "the type in the spec; remove that line, or make them agree",
                )
        for heading in (*BLOCKS.values(), database.type):
            if has_heading(settings, heading):
                self._fault(path, f'Secret "{database.secret_ref.name}", key "{key}": {heading_problem(heading)}')
        return settings

    def _suggest_connection(self, role: str, database: Database) -> None:
        """Add the way out to the last problem, if that Secret is one that a database's operator or chart writes."""
        name = database.secret_ref.name
        keys = dig(name and self._lookup("Secret", name), "data") or ()
        if lines := connections.lines_instead(role, database.type, name, keys):
            last = self.problems.pop()
            text = f"{last.text}. To use a database's own Secret as it is, write this in place of persistence:"
            self.problems.append(Problem(last.path, f"{text}\n{lines}"))

    def _connection(self, role: str, connection: Connection, path: str) -> Object:
        known_faults, name = len(self.problems), connection.secret
        if connection.ca_secret:
            self._text("Secret", Reference.of(name=connection.ca_secret), connections.CA_KEY, f"{path}.caSecret")
        if (secret := self._source("Secret", Reference.of(name=name), f"{path}.secret") if name else {}) is None:
            return {}
        parts: dict[str, str] = {}
        for part in connections.PARTS:
            usual = connections.usual_keys(connection.type, part, parts.get("user", ""))
            parts[part] = self._part(connection, part, usual, secret.get("data") or {}, path)
        return connections.feast_settings(role, connection, parts) if len(self.problems) == known_faults else {}

    def _part(self, connection: Connection, part: str, usual: tuple[str, ...], data: Object, path: str) -> str:
        """Return one part of a connection: from its entry, else from the key that it names, else from a usual key."""
        secret, written = f'Secret "{connection.secret}"', getattr(connection, part, None)
        key = getattr(connection.keys, part) or next((it for it in usual if it in data), None)
        remedy = "name the key in keys.password" if part == "password" else f"set {part}, or name a key in keys.{part}"
        if written not in (None, ""):
            if fault := connections.fault_in(connection, part, str(written)):
                self._fault(f"{path}.{part}", f"{fault}; correct it")
            return str(written)
        if not key:
            if connections.is_needed(connection, part):
                lack = f"{secret} has no key {' or '.join(usual)}{_listing(data)}; {remedy}"
                self._fault(path, f"has no {part}, as {lack}" if connection.secret else f"has no {part}; set it")
            return ""
        if (value := self.value(Reference.of(name=connection.secret), key, f"{path}.keys.{part}")) is None:
            return ""
        if fault := connections.fault_in(connection, part, value):
            self._fault(path, f'{secret}, key "{key}": {fault}; {remedy}')
        return value

    def oidc(self, facts: Facts) -> Object:
        if not (oidc := self._store.oidc):
            return {}
        path, known_faults, found = "spec.authz.oidc.secretRef", len(self.problems), {}
        given: Object = {}
        if oidc.secret_ref and oidc.secret_key_name:
            given = found = self._settings("Secret", oidc.secret_ref, oidc.secret_key_name, path, "secretKeyName") or {}
        elif oidc.secret_ref and (secret := self._source("Secret", oidc.secret_ref, path)):
            given = dict.fromkeys(filter(self._is_meant_for_oidc, secret.get("data", {})))
            found = {key: self.value(oidc.secret_ref, key, path) for key in _OIDC_KEYS if key in secret.get("data", {})}
        if has_heading(found, "auth"):
            self._fault(path, f'Secret "{oidc.secret_ref and oidc.secret_ref.name}": {heading_problem("auth")}')
        self._warn_of_unused(path, given.keys() - {"type"}, from_yaml=bool(oidc.secret_key_name))
        settings = {key: found[key] for key in _OIDC_KEYS if found.get(key) is not None}
        has_provider = oidc.issuer_url or settings.get("auth_discovery_url") or facts.oidc_issuer_url
        if not has_provider and len(self.problems) == known_faults:
            self._fault("spec.authz.oidc", "names no provider; set issuerUrl, or auth_discovery_url in its Secret")
        return settings

    def _is_meant_for_oidc(self, key: str) -> bool:
        """Say whether a key of the OIDC Secret looks like a setting of OIDC.

        The Secret may also hold the stores' settings, and variables for the servers.
        """
        stores = {it.store.secret_key_name or it.store.type for it in self._store.persistence.values() if it.store}
        is_respelt = key.lower().replace("_", "") in (known.replace("_", "") for known in _OIDC_KEYS)
        return is_respelt or (not key.isupper() and key not in stores)

    def _warn_of_unused(self, path: str, keys: set[str], *, from_yaml: bool) -> None:
        """Warn of each key of the OIDC Secret that we do not use.

        A key from YAML is named only if it is near a harmless one, as it may have been cut out of a password.
        """
        for key in sorted(keys - {*_OIDC_KEYS}):
            likely = likely_key(key, _OIDC_KEYS)
            which = "a key" if from_yaml and (not likely or is_credential(likely)) else f"the key {key}"
            remedy = f"did you mean {likely}?" if likely else f"those that are: {', '.join(_OIDC_KEYS)}"
            self.warnings.append(Problem(dotted(path), f"{which} is not used; {remedy}"))

    def batch_engine(self) -> Object | None:
        engine, path = self._store.spec.batch_engine, "spec.batchEngine.configMapRef"
        if not engine or not engine.config_map_ref:
            return None
        key = engine.config_map_key or "config"
        settings = self._settings("ConfigMap", engine.config_map_ref, key, path, "configMapKey")
        if settings and has_heading(settings, "batch_engine"):
            name = engine.config_map_ref.name
            self._fault(path, f'ConfigMap "{name}", key "{key}": {heading_problem("batch_engine")}')
        elif settings is not None and not (isinstance(settings.get("type"), str) and settings["type"]):
            name = engine.config_map_ref.name
            self._fault(path, f'ConfigMap "{name}", key "{key}": names no engine; add a line such as `type: local`')
        elif settings and settings["type"] == "spark_application":
            account, name = settings.get("service_account"), engine.config_map_ref.name
            if isinstance(account, str) and not fits_in_url(account):
                self._fault(path, f'ConfigMap "{name}", key "{key}": its service_account {NOT_A_NAME}')
        return settings

    def value(self, reference: Reference | None, key: str, path: str) -> str | None:
        """Return the one value that a Secret's key holds.

        It is text, not YAML; only the line break that `echo` adds is dropped.
        """
        text = self._text("Secret", reference, key, path) if reference else None
        return None if text is None else text.rstrip("\r\n")

    def _settings(self, kind: str, reference: Reference, key: str, path: str, key_field: str) -> Object | None:
        if (text := self._text(kind, reference, key, path, f" or set {key_field}")) is None:
            return None
        origin = f'{kind} "{reference.name}", key "{key}"'
        try:
            settings, warnings = read_settings_with_warnings(text, origin)
        except InputError as error:
            self._fault(path, str(error))
            return None
        self.warnings += (Problem(dotted(path), warning) for warning in warnings)
        if lost := lost_credential(settings, text):
            self._fault(path, f"{origin}: YAML does not read the value of {lost} as text; put it in quotes")
        return settings

    def _text(self, kind: str, reference: Reference, key: str, path: str, other_remedy: str = "") -> str | None:
        if (source := self._source(kind, reference, path)) is None:
            return None
        data, name = source.get("data") or {}, f'{kind} "{reference.name}"'
        if key not in data:
            self._fault(path, f'{name} has no key "{key}"{_listing(data)}; add it{other_remedy}')
            return None
        try:
            return base64.b64decode(data[key]).decode("utf-8-sig") if kind == "Secret" else str(data[key])
        except UnicodeDecodeError:
            self._fault(path, f'{name}, key "{key}": is not UTF-8 text; save its source as UTF-8 and create it again')
            return None

    def _source(self, kind: str, reference: Reference, path: str) -> Object | None:
        if not reference.name:
            self._fault(f"{path}.name", "is required; add it")
            return None
        if (source := self._lookup(kind, reference.name)) is None:
            cause = f'{kind} "{reference.name}" was not found in namespace {self._store.id.namespace}'
            remedy = "create it, or add it to the input"
            if kind == "Secret" and (maker := self._store.secret_makers.get(reference.name)):
                remedy = f"it comes from {maker}, which is skipped; apply that with kubectl first, and then run again"
            self.problems.append(Lacking(dotted(path), f"{cause}; {remedy}"))
        return source

    def _fault(self, path: str, text: str) -> None:
        self.problems.append(Problem(dotted(path), text))
