"""Turns an entry of `extensions.connections`, with its Secret, into Feast's settings of that store.

A password must survive all that Feast does to it: expanding `$NAME` in the file, then YAML, and then a URL or Redis's
connection string. The facts about the Secrets' keys are those of the makers that docs/databases.md lists.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from urllib.parse import quote, urlencode

from .._data import Object, filled, without
from .._errors import Findings, about
from .._input.settings_text import Verbatim
from .credentials import holds_credentials
from .models.stores import NO_TLS, Connection
from .store import CONNECTIONS, Store

CA_KEY = "ca.crt"

_USUAL_KEYS = {"host": ("host",), "port": ("port",), "database": ("dbname", "database"), "user": ("user", "username")}
PARTS = (*_USUAL_KEYS, "password")
_NEEDED = {"postgres": ("host", "database", "user"), "mysql": ("host", "database", "user"), "redis": ("host",)}
_PORTS = {"postgres": 5432, "mysql": 3306, "redis": 6379}
_SENTINELS_PORT = 26379
_PASSWORD_KEYS = {
    "postgres": ("password",),
    "mysql": ("password", "mysql-password", "mariadb-password"),
    "redis": ("password", "redis-password", "valkey-password"),
}
# Bitnami's charts keep the administrator's password beside that of the application's user.
_ADMINS_KEYS = {
    ("postgres", "postgres"): ("postgres-password",),
    ("mysql", "root"): ("mysql-root-password", "mariadb-root-password"),
}
_DRIVERS = {"postgres": "postgresql+psycopg", "mysql": "mysql+pymysql"}
_OURS = ("type", "registry_type", "path", "connection_string", *PARTS)
_UNVERIFIED = {"sslmode": ("disable", "allow", "prefer"), "ssl": ("false",), "ssl_cert_reqs": ("none",)}
_HOST = re.compile(r"[\w.-]+|(?P<ipv6>[0-9a-fA-F]*(:[0-9a-fA-F.]*){2,7})", re.ASCII)
_NUMBER = re.compile("[0-9]{1,5}")


def ca_folder(role: str) -> str:
    return f"/tls/{role}-database"


@about(CONNECTIONS)
def connection_problems(store: Store) -> Findings:
    """Yield the faults that show without the Secrets."""
    for role, connection in store.connections.items():
        settings, path = connection.settings, f"{role}.settings"
        if connection.keys.dump() and not connection.secret:
            yield f"{role}.keys", "names keys, but there is no Secret; set secret"
        for key, value in settings.items():
            if key.lower() in _OURS:
                yield f"{path}.{key}", "is made from the connection and its Secret; remove it"
            elif holds_credentials({key: value}):
                text = "holds a credential, which status would show; put it in extensions.featureStoreYaml"
                yield f"{path}.{key}", text
        for key, values in _UNVERIFIED.items():
            if connection.ca_secret and str(settings.get(key, "")).lower() in values:
                yield f"{path}.{key}", "lets a server pass that caSecret does not vouch for; remove one of them"
        if _has_sentinels(connection) and (connection.ca_secret or _tls(connection)):
            yield role, "cannot have TLS, as Feast has no way to give Redis's sentinels those settings; remove it"
        if (role, connection.type) == ("online", "mysql"):
            yield from ((f"{path}.{key}", NO_TLS) for key in _tls(connection))


def usual_keys(type_: str, part: str, user: str = "") -> tuple[str, ...]:
    """Return the keys in which a Secret may have a part. The first that it has counts."""
    return _USUAL_KEYS.get(part) or (*_ADMINS_KEYS.get((type_, user), ()), *_PASSWORD_KEYS[type_])


def is_needed(connection: Connection, part: str) -> bool:
    return part in _NEEDED[connection.type] or (part == "password" and bool(connection.secret))


def fault_in(connection: Connection, part: str, value: str) -> str | None:
    """Say what is wrong with the value of a part, without showing it."""
    is_redis, host = connection.type == "redis", _HOST.fullmatch(value)
    if not value:  # Bitnami's binding of a Redis with no password has an empty one.
        return "is empty" if part in _NEEDED[connection.type] or (part == "password" and not is_redis) else None
    if part == "host" and (not host or (is_redis and host["ipv6"])):
        return f"is not a host's name or an {'IPv4' if is_redis else 'IP'} address alone, with no scheme or port"
    if part == "port" and not (_NUMBER.fullmatch(value) and 0 < int(value) < 2**16):
        return "is no number from 1 to 65535"
    if part == "database" and is_redis and not _NUMBER.fullmatch(value):
        return "is no number, as Redis's databases are"
    if part == "database" and value == "*":
        return "stands for any database, as in a superuser's Secret"
    return None


def feast_settings(role: str, connection: Connection, parts: Mapping[str, str]) -> Object:
    """Return the block of `feature_store.yaml`, but for its type. `parts` has each of `PARTS`, perhaps empty."""
    host = parts["host"]
    port = int(parts["port"] or (_SENTINELS_PORT if _has_sentinels(connection) else _PORTS[connection.type]))
    login = {part: parts[part] for part in ("database", "user", "password")}
    if connection.type == "mysql":  # PyMySQL sends a password as Latin-1, and the server has it as UTF-8.
        login["password"] = login["password"].encode().decode("latin-1")
    own = _tls(connection)
    tls, others = _default_tls(role, connection) | own, without(connection.settings, *own)
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    if role == "registry":
        return {"path": _url(connection.type, address, login, tls), **others}
    if connection.type == "redis":
        return {"connection_string": _redis(address, login, tls, has_sentinels=_has_sentinels(connection)), **others}
    return {"host": host, "port": port, **{part: Verbatim(text) for part, text in login.items()}, **tls, **others}


def _has_sentinels(connection: Connection) -> bool:
    return connection.settings.get("redis_type") == "redis_sentinel"


def _tls(connection: Connection) -> Object:
    return {key: value for key, value in connection.settings.items() if key.startswith("ssl")}


def _default_tls(role: str, connection: Connection) -> Object:
    """Return the settings of TLS. With a CA, the server's certificate and its name are verified.

    Without one, PostgreSQL's `prefer` encrypts wherever the server can. Feast's own default, `require`, verifies no
    more than that, and cannot reach a server that has no TLS.
    """
    if not connection.ca_secret:
        return {"sslmode": "prefer"} if connection.type == "postgres" else {}
    file = f"{ca_folder(role)}/{CA_KEY}"
    verified: dict[str, Object] = {
        "postgres": {"sslmode": "verify-full", "sslrootcert_path": file},
        "mysql": {"ssl_ca": file, "ssl_check_hostname": True},
        "redis": {"ssl": True, "ssl_ca_certs": file, "ssl_check_hostname": True},
    }
    return verified[connection.type]


def _url(type_: str, address: str, login: Mapping[str, str], tls: Object) -> str:
    user, password, database = (quote(login[part], safe="") for part in ("user", "password", "database"))
    query = {key.removesuffix("_path"): value for key, value in sorted(tls.items())}
    if database != login["database"]:  # SQLAlchemy before 2.1 does not decode a URL's path.
        query["dbname" if type_ == "postgres" else "database"] = login["database"]
    url = f"{_DRIVERS[type_]}://{user}:{password}@{address}/{database}"
    return f"{url}?{urlencode(query, safe='/')}" if query else url


def _redis(address: str, login: Mapping[str, str], tls: Object, *, has_sentinels: bool) -> str:
    """Return the connection string. Feast cuts it at each comma, and reads each value as JSON if it can."""
    user, password = (login[part] and _json_text(login[part]) for part in ("user", "password"))
    options = filled(
        db=int(login["database"] or 0) or None,  # A cluster refuses the option.
        username=user,
        password=password,
        sentinel_kwargs=f'{{"password":{password}}}' if has_sentinels and password else None,
    )
    options |= {key: str(it).lower() if str(it) in ("True", "False") else it for key, it in sorted(tls.items())}
    return ",".join([address, *(f"{key}={value}" for key, value in options.items())])


def _json_text(text: str) -> str:
    """Return the text as a JSON string in which no character means anything to Feast, or ends a login for us."""
    return re.sub(r"[ ,;&$@{}]", lambda it: f"\\u{ord(it[0]):04x}", json.dumps(text))


def lines_instead(role: str, store_type: str, secret: str, keys: Collection[str]) -> str:
    """Return the connection to write in place of `persistence.store`, if its Secret looks like a database's own."""
    is_mysql = any(key.startswith(("mysql-", "mariadb-")) for key in keys)
    type_ = ("mysql" if is_mysql else "postgres") if store_type == "sql" else store_type
    admins = {user: found for (kind, user), found in _ADMINS_KEYS.items() if kind == type_}
    users = (user for user in ("", *admins) if {*usual_keys(type_, "password", user)} & {*keys})
    if type_ not in _NEEDED or (user := next(users, None)) is None:
        return ""
    lacking = {part: f"<its {part}>" for part in _NEEDED[type_] if not {*_USUAL_KEYS[part]} & {*keys}}
    entry = {"type": type_, "secret": secret, **lacking, **filled(user=user)}
    return f"    extensions:\n      connections:\n        {role}: {{{', '.join(map(': '.join, entry.items()))}}}"
