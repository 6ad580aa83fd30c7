"""`spec.extensions.connections`: databases that are named by the Secrets which their own operators and charts write."""

from __future__ import annotations

from typing import Annotated, Literal

from ..._data import Object
from .base import Int32, IntOrText, Model, Rule, Text, optional, required, typed

NO_TLS = "cannot work, as Feast's online store in MySQL has no settings for TLS; remove it, or use another type"


class SecretKeys(Model):
    host: Text = optional("`host` by default.", "")
    port: Text = optional("`port` by default.", "")
    database: Text = optional("`dbname` or `database` by default.", "")
    user: Text = optional("`user` or `username` by default.", "")
    password: Text = optional("`password` by default, or the key that Bitnami's chart writes for that user.", "")


class Connection(Model):
    type: Literal["postgres", "mysql", "redis"] = required("`mysql` is also for MariaDB, and `redis` for Valkey.")
    secret: Text = optional("The Secret with the password, and with each part that is not written here.", "")
    host: Text = optional("The server's name or address.", "")
    port: Int32 | None = optional("The server's port; the type's usual one if the Secret has none.", ge=1)
    database: IntOrText | None = optional("The database's name. For Redis it is a number, and 0 by default.")
    user: Text = optional("The user to log in as. Redis needs none.", "")
    keys: SecretKeys = optional("The Secret's keys, where they are not the usual ones.", SecretKeys.of())
    ca_secret: Text = optional("A Secret whose `ca.crt` the server is verified with. No other key is mounted.", "")
    settings: Annotated[Object, typed("{}any")] = optional(
        "Further keys of Feast's for this store, such as `db_schema`, and the driver's keys that start with `ssl`.", {}
    )

    rules = (
        Rule(lambda it: "password" not in it, "is taken only from the Secret; put it there", "password"),
        Rule(
            lambda it: bool(it.get("secret")) or it.get("type") not in ("postgres", "mysql"),
            "is required, but for a Redis with no password; name the Secret that has the password",
            "secret",
            cel="self.type == 'redis' || (has(self.secret) && self.secret != '')",
        ),
    )


def _never(role: str, types: tuple[str, ...], message: str, *, key: str = "type") -> Rule:
    """Return the rule that a role's connection of those types does not have that key."""

    def holds(block: Object) -> bool:
        return not (isinstance(entry := block.get(role), dict) and entry.get("type") in types and key in entry)

    cel = f"!has(self.{role}) || !(self.{role}.type in {list(types)} && has(self.{role}.{key}))"
    return Rule(holds, message, f"{role}.{key}", cel=cel)


class Connections(Model):
    registry: Connection | None = optional("A SQL registry, in PostgreSQL or MySQL.")
    offline: Connection | None = optional("An offline store in PostgreSQL.")
    online: Connection | None = optional("An online store in Redis, PostgreSQL or MySQL.")

    rules = (
        _never("registry", ("redis",), "is redis, in which Feast keeps no registry; use postgres or mysql"),
        _never("offline", ("redis", "mysql"), "must be postgres, as Feast has no offline store in Redis or MySQL"),
        _never("online", ("mysql",), NO_TLS, key="caSecret"),
    )
