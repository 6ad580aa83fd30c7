"""The Secrets and ConfigMaps that a store's configuration is made from, and what is read out of them."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._data import Object, dig, digest, filled, leaves
from .._errors import InputError, Lacking, Path, Problem, SpecError, capped, dotted
from .._input.limits import MAX_REPEATED, TOO_REPEATED
from .._input.settings_text import is_credential, lost_credential, read_settings_with_warnings
from . import connections
from .defaults import Facts
from .embedded import likely_key
from .feast_versions import BLOCKS, has_heading, heading_problem
from .models.stores import Connection, Database
from .scalars import NOT_A_NAME, fits_in_url
from .store import CONNECTIONS, Store

Lookup = Callable[[str, str], Object | None]
"""From a kind and a name in the store's namespace to that object, or to None if there is none."""

TRUSTED_BUNDLE = "odh-trusted-ca-bundle"

# OpenShift issues a Service's certificate after the first run, and following it would roll the pods in the second.
_ISSUED_FOR = "service.beta.openshift.io/originating-service-name"
_OIDC, _ENGINE = "spec.authz.oidc.secretRef", "spec.batchEngine.configMapRef"
_LINEAGE_KEY, _CONSUMER_KEY = "spec.openlineage.apiKeySecretRef", "spec.openlineage.consumer.apiKeySecretRef"
_CONSUMER_DATABASE = "spec.openlineage.consumer.connectionStringSecretRef"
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
    """Return the kind and name of each object that the configuration is made from, by the field that refers to it."""
    spec, consumer = store.spec, store.consumer
    secrets = {
        **{store.database_path(role): it.secret_ref for role, it in _databases(store) if role not in store.connections},
        _OIDC: store.oidc and store.oidc.secret_ref,
        _LINEAGE_KEY: spec.openlineage and spec.openlineage.api_key_secret_ref,
        _CONSUMER_KEY: consumer and consumer.api_key_secret_ref,
        _CONSUMER_DATABASE: consumer and consumer.connection_string_secret_ref,
    }
    found = {path: ("Secret", reference.name) for path, reference in secrets.items() if reference}
    for role, connection in store.connections.items():
        named = filled(secret=connection.secret, caSecret=connection.ca_secret)
        found |= {f"{CONNECTIONS}.{role}.{key}": ("Secret", name) for key, name in named.items()}
    if spec.batch_engine and spec.batch_engine.config_map_ref:
        found[_ENGINE] = ("ConfigMap", spec.batch_engine.config_map_ref.name)
    return found


def _databases(store: Store) -> list[tuple[str, Database]]:
    return [(role, persistence.store) for role, persistence in store.persistence.items() if persistence.store]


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
    servers = (server.dump() for server in store.all_servers.values())
    patched = dig(store.extensions.pod_patch, "spec", "containers")
    for container in (*servers, *(patched if isinstance(patched, list) else ())):
        for entry in (*(dig(container, "envFrom") or ()), *(dig(container, "env") or ())):
            if any(kind == "Secret" and name for kind, name in named_in(entry)):
                yield entry


def _variables(store: Store, lookup: Lookup) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    size = 0
    for entry in _from_secrets(store):
        single = dig(entry, "valueFrom", "secretKeyRef")
        secret = lookup("Secret", (single or entry["secretRef"])["name"])
        for key, encoded in (dig(secret, "data") or {}).items():
            if not single or key == single.get("key"):
                name = entry.get("name", "") if single else entry.get("prefix", "") + key
                found.setdefault(name, []).append(base64.b64decode(encoded).decode(errors="replace"))
                if (size := size + len(name) + len(encoded)) > MAX_REPEATED:
                    text = f"the servers' variables from Secrets take {TOO_REPEATED}; name fewer in env and envFrom"
                    raise SpecError([Problem(dotted("spec.services"), text)])
    return found


def read_references(store: Store, facts: Facts, lookup: Lookup) -> Referenced:
    """Read what the store refers to. Raise SpecError with all that is missing or cannot be understood."""
    reader = _Reader(store, lookup)
    referenced = Referenced(
        stores={role: reader.database(role, database) for role, database in _databases(store)},
        oidc=reader.oidc(facts),
        batch_engine=reader.batch_engine(),
        lineage_api_key=reader.value(_LINEAGE_KEY, "api_key"),
        consumer_api_key=reader.value(_CONSUMER_KEY, "api_key"),
        consumer_connection_string=reader.value(_CONSUMER_DATABASE, "connection_string"),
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
    """Reads the objects of `read_for_config`, each by the path of the field that refers to it.

    It collects problems instead of raising them, so that one run reports every missing Secret and key.
    """

    def __init__(self, store: Store, lookup: Lookup) -> None:
        self._store, self._lookup, self._named = store, lookup, read_for_config(store)
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []

    def database(self, role: str, database: Database) -> Object:
        path, key = self._store.database_path(role), database.secret_key_name or database.type
        if connection := self._store.connections.get(role):
            return self._connection(role, connection, path)
        if (settings := self._settings(path, key, "secretKeyName")) is None:
            self._suggest_connection(role, database)
            return {}
        origin = self._title(path, key)
        for name, value in settings.items():
            if name.lower() in ("type", "registry_type") and value != database.type:
                remedy = "remove that line, or make them agree"
                self._fault(path, f"{origin}: its {name} is not {database.type}, the type in the spec; {remedy}")
        for heading in (*BLOCKS.values(), database.type):
            if has_heading(settings, heading):
                self._fault(path, f"{origin}: {heading_problem(heading)}")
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
        known_faults = len(self.problems)
        self.value(f"{path}.caSecret", connections.CA_KEY)
        if (data := self._data(f"{path}.secret") if connection.secret else {}) is None:
            return {}
        parts: dict[str, str] = {}
        for part in connections.PARTS:
            usual = connections.usual_keys(connection.type, part, parts.get("user", ""))
            parts[part] = self._part(connection, part, usual, data, path)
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
        value = self.value(f"{path}.secret", key, blamed=f"{path}.keys.{part}")
        if value is not None and (fault := connections.fault_in(connection, part, value)):
            self._fault(path, f'{secret}, key "{key}": {fault}; {remedy}')
        return value or ""

    def oidc(self, facts: Facts) -> Object:
        if not (oidc := self._store.oidc):
            return {}
        known_faults = len(self.problems)
        if oidc.secret_key_name:
            found = self._settings(_OIDC, oidc.secret_key_name, "secretKeyName") or {}
            given = set(found)
        else:
            data = self._data(_OIDC) or {}
            found = {key: self.value(_OIDC, key) for key in _OIDC_KEYS if key in data}
            given = set(filter(self._is_meant_for_oidc, data))
        if has_heading(found, "auth"):
            self._fault(_OIDC, f"{self._title(_OIDC)}: {heading_problem('auth')}")
        for key in sorted(given - {"type", *_OIDC_KEYS}):
            likely = likely_key(key, _OIDC_KEYS)
            # A key from YAML is named only if it is near a harmless one, as it may have been cut out of a password.
            which = "a key" if oidc.secret_key_name and (not likely or is_credential(likely)) else f"the key {key}"
            remedy = f"did you mean {likely}?" if likely else f"those that are: {', '.join(_OIDC_KEYS)}"
            self.warnings.append(Problem(dotted(_OIDC), f"{which} is not used; {remedy}"))
        settings = {key: found[key] for key in _OIDC_KEYS if found.get(key) is not None}
        has_provider = oidc.issuer_url or settings.get("auth_discovery_url") or facts.oidc_issuer_url
        if not has_provider and len(self.problems) == known_faults:
            self._fault("spec.authz.oidc", "names no provider; set issuerUrl, or auth_discovery_url in its Secret")
        return settings

    def _is_meant_for_oidc(self, key: str) -> bool:
        """Tell OIDC's settings from the stores' settings and the servers' variables, which its Secret may hold too."""
        stores = {it.secret_key_name or it.type for _role, it in _databases(self._store)}
        is_respelt = key.lower().replace("_", "") in (known.replace("_", "") for known in _OIDC_KEYS)
        return is_respelt or (not key.isupper() and key not in stores)

    def batch_engine(self) -> Object | None:
        engine = self._store.spec.batch_engine
        key = (engine and engine.config_map_key) or "config"
        if (settings := self._settings(_ENGINE, key, "configMapKey")) is None:
            return None
        origin, type_, account = self._title(_ENGINE, key), settings.get("type"), settings.get("service_account")
        if has_heading(settings, "batch_engine"):
            self._fault(_ENGINE, f"{origin}: {heading_problem('batch_engine')}")
        elif not (type_ and isinstance(type_, str)):
            self._fault(_ENGINE, f"{origin}: names no engine; add a line such as `type: local`")
        elif type_ == "spark_application" and isinstance(account, str) and not fits_in_url(account):
            self._fault(_ENGINE, f"{origin}: its service_account {NOT_A_NAME}")
        return settings

    def value(self, path: str, key: str, blamed: str = "") -> str | None:
        """Return the one value that a key holds: text and not YAML, less the line break that `echo` adds."""
        text = self._text(path, key, blamed or path, "add it")
        return text and text.rstrip("\r\n")

    def _settings(self, path: str, key: str, key_field: str) -> Object | None:
        if (text := self._text(path, key, path, f"add it or set {key_field}")) is None:
            return None
        origin = self._title(path, key)
        try:
            settings, warnings = read_settings_with_warnings(text, origin)
        except InputError as error:
            self._fault(path, str(error))
            return None
        self.warnings += (Problem(dotted(path), warning) for warning in warnings)
        if lost := lost_credential(settings, text):
            self._fault(path, f"{origin}: YAML does not read the value of {lost} as text; put it in quotes")
        return settings

    def _text(self, path: str, key: str, blamed: str, remedy: str) -> str | None:
        if (data := self._data(path)) is None:
            return None
        if key not in data:
            self._fault(blamed, f'{self._title(path)} has no key "{key}"{_listing(data)}; {remedy}')
            return None
        kind, _name = self._named[path]
        try:
            return base64.b64decode(data[key]).decode("utf-8-sig") if kind == "Secret" else str(data[key])
        except UnicodeDecodeError:
            text = "is not UTF-8 text; save its source as UTF-8 and create it again"
            self._fault(blamed, f"{self._title(path, key)}: {text}")
            return None

    def _data(self, path: str) -> Object | None:
        """Return the data of the object that a field refers to, or None if the field or the object is not there."""
        if path not in self._named:
            return None
        kind, name = self._named[path]
        if not name:
            self._fault(f"{path}.name", "is required; add it")
        elif (source := self._lookup(kind, name)) is not None:
            return source.get("data") or {}
        else:
            cause = f"{self._title(path)} was not found in namespace {self._store.id.namespace}"
            remedy = "create it, or add it to the input"
            if kind == "Secret" and (maker := self._store.secret_makers.get(name)):
                remedy = f"it comes from {maker}, which is skipped; apply that with kubectl first, and then run again"
            self.problems.append(Lacking(dotted(path), f"{cause}; {remedy}"))
        return None

    def _title(self, path: str, key: str = "") -> str:
        kind, name = self._named[path]
        return f'{kind} "{name}", key "{key}"' if key else f'{kind} "{name}"'

    def _fault(self, path: str, text: str) -> None:
        self.problems.append(Problem(dotted(path), text))
