"""The online store, the offline store and the registry, and where each keeps its data."""

from __future__ import annotations

import re
from typing import Annotated, Literal

from ..._data import Object
from .base import Flag, Int32, IntOrText, Model, Reference, Text, TextMap, Texts, optional, required, typed
from .rules import Rule, has, one_of, require, starts
from .servers import RegistryServer, Server, Serving

OBJECT_STORAGE = ("s3://", "gs://")
NO_TLS = "cannot work, as Feast's online store in MySQL has no settings for TLS; remove it, or use another type"


class ClaimTemplate(Model):
    access_modes: Texts = optional("`ReadWriteOnce` by default.", [])
    storage_class_name: Text | None = optional("The cluster's default class if unset.")
    resources: Annotated[Object, typed("VolumeResourceRequirements")] = optional(
        "The size: 20Gi for the offline store and 5Gi for the others by default.", {}
    )

    def dump(self) -> Object:
        """Return the block for `status.applied`, where the Go operator writes even an empty `resources`."""
        return {**super().dump(), "resources": self.resources}


class Claim(Model):
    ref: Reference | None = optional("A claim that exists already.")
    create: ClaimTemplate | None = optional("A claim to create. It is never changed, and outlives the store.")
    mount_path: Text = required("Where every container mounts it.")

    rules = (
        one_of("ref", "create"),
        Rule(
            lambda claim: bool(re.fullmatch("/[^:]*", str(claim.get("mountPath", "/")))),
            "must start with / and hold no colon; write a path such as /data/online",
            "mountPath",
            cel="self.mountPath.startsWith('/') && !self.mountPath.contains(':')",
        ),
    )


_RELATIVE_ON_CLAIM = require(
    ~has("pvc") | ~starts("path", "/", *OBJECT_STORAGE),
    "path",
    "must be relative to pvc.mountPath; write a file name such as feast.db, or remove pvc",
)


class File(Model):
    pvc: Claim | None = optional(
        "A volume for the data. Without one, a registry and an online store share a claim of the default class."
    )


class OfflineFile(File):
    type: Literal["file", "dask", "duckdb"] | None = optional("The engine that reads the files; `dask` by default.")


class OnlineFile(File):
    path: Text = optional("The SQLite file: absolute, or relative to the claim's mount.", "")

    rules = (
        _RELATIVE_ON_CLAIM,
        require(
            has("pvc") | ~has("path") | starts("path", "/"),
            "path",
            "must be a local, absolute path when there is no pvc; write one such as /feast-data/online.db",
        ),
    )


class RegistryFile(File):
    path: Text = optional("The registry's file: absolute, `s3://` or `gs://`, or relative to the claim's mount.", "")
    s3_additional_kwargs: TextMap | None = optional(
        "Further arguments for uploads to S3.", alias="s3_additional_kwargs"
    )
    cache_ttl_seconds: Int32 | None = optional("How long the registry is cached.", ge=0, alias="cache_ttl_seconds")
    cache_mode: Literal["none", "sync", "thread"] | None = optional("How the cache is refreshed.", alias="cache_mode")

    rules = (
        _RELATIVE_ON_CLAIM,
        require(
            has("pvc") | ~has("path") | starts("path", "/", *OBJECT_STORAGE),
            "path",
            "must start with /, s3:// or gs:// when there is no pvc; write one such as /feast-data/registry.db",
        ),
        require(
            ~has("s3_additional_kwargs") | starts("path", "s3://"),
            "s3_additional_kwargs",
            "needs a path that starts with s3://; set one, or remove this",
        ),
    )


class Database(Model):
    type: str
    secret_ref: Reference = required("The Secret with the store's settings.")
    secret_key_name: Text = optional("The key that holds them, as a YAML mapping; the `type` by default.", "")


class OfflineDatabase(Database):
    type: Literal[
        "snowflake.offline", "bigquery", "redshift", "spark", "postgres", "trino", "athena", "mssql",
        "couchbase.offline", "clickhouse", "ray", "oracle", "hybrid",
    ] = required("Feast's name for the offline store.")  # fmt: skip


class OnlineDatabase(Database):
    type: Literal[
        "snowflake.online", "redis", "datastore", "dynamodb", "bigtable", "postgres", "cassandra", "mysql",
        "hazelcast", "singlestore", "hbase", "elasticsearch", "qdrant", "couchbase.online", "milvus", "hybrid",
        "mongodb", "aerospike", "scylladb",
    ] = required("Feast's name for the online store.")  # fmt: skip


class RegistryDatabase(Database):
    type: Literal["sql", "snowflake.registry"] = required("Feast's name for the registry.")


class Persistence(Model):
    file: File | None
    store: Database | None

    rules = (one_of("file", "store"),)


class OfflinePersistence(Persistence):
    file: OfflineFile | None = optional("Files in the pod or on a claim.")
    store: OfflineDatabase | None = optional("A warehouse or database.")


class OnlinePersistence(Persistence):
    file: OnlineFile | None = optional("SQLite, in the pod or on a claim.")
    store: OnlineDatabase | None = optional("A database.")


class RegistryPersistence(Persistence):
    file: RegistryFile | None = optional("A file in the pod, on a claim or in object storage.")
    store: RegistryDatabase | None = optional("A database.")


class OfflineStore(Model):
    persistence: OfflinePersistence | None = optional("Where historical features are; files by default.")
    server: Server | None = optional("The offline server, which runs only if this is set.")


class OnlineStore(Model):
    persistence: OnlinePersistence | None = optional("Where the latest features are; SQLite by default.")
    server: Server | None = optional("The online server, which runs unless the store is disabled.")
    serving: Serving | None = optional("Feast's `feature_server` settings.")
    disabled: Flag = optional("Run no online server.", False)


class LocalRegistry(Model):
    persistence: RegistryPersistence | None = optional("Where definitions are; a file in the pod by default.")
    server: RegistryServer | None = optional("The registry server, which runs only if this is set.")


class StoreReference(Model):
    name: Text = required("The other FeatureStore. It needs a registry server with gRPC.")
    namespace: Text = optional("Its namespace; this store's by default.", "")


class RemoteTls(Model):
    config_map_ref: Reference = required("The ConfigMap with the registry's CA certificate.")
    cert_name: Text = required("The key that holds it.")


class RemoteRegistry(Model):
    hostname: Text | None = optional("The registry's `host:port`.")
    feast_ref: StoreReference | None = optional("Another FeatureStore whose registry to use.")
    tls: RemoteTls | None = optional("The certificate to trust.")

    rules = (one_of("hostname", "feastRef"),)


class Registry(Model):
    local: LocalRegistry | None = optional("A registry of this store's own.")
    remote: RemoteRegistry | None = optional("A registry that something else serves.")

    rules = (one_of("local", "remote"),)


class SecretKeys(Model):
    host: Text = optional("`host` by default.", "")
    port: Text = optional("`port` by default.", "")
    database: Text = optional("`dbname` or `database` by default.", "")
    user: Text = optional("`user` or `username` by default.", "")
    password: Text = optional("`password` by default, or the key that Bitnami's chart writes for that user.", "")


class Connection(Model):
    """A database that is named by the Secret which its own operator or chart writes."""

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
