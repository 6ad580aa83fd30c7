"""The online store, the offline store and the registry, and where each keeps its data."""

from __future__ import annotations

from typing import Annotated, Literal

from ..._data import Object
from .base import (
    Flag,
    Int32,
    Model,
    Reference,
    Rule,
    Text,
    TextMap,
    Texts,
    cel_starts,
    one_of,
    optional,
    required,
    starts,
    typed,
)
from .servers import RegistryServer, Server, Serving

OBJECT_STORAGE = ("s3://", "gs://")


class ClaimTemplate(Model):
    access_modes: Texts = optional("`ReadWriteOnce` by default.", [])
    storage_class_name: Text | None = optional("The cluster's default class if unset.")
    resources: Annotated[Object, typed("VolumeResourceRequirements")] = optional(
        "The size: 20Gi for the offline store and 5Gi for the others by default.", {}
    )

    def dump(self) -> Object:
        """Return the block for `status.applied`.

        The Go operator writes `resources` even when it is empty, as it is for a disabled store.
        """
        return {**super().dump(), "resources": self.resources}


class Claim(Model):
    ref: Reference | None = optional("A claim that exists already.")
    create: ClaimTemplate | None = optional("A claim to create. It is never changed, and outlives the store.")
    mount_path: Text = required("Where every container mounts it.")

    rules = (
        one_of("ref", "create"),
        Rule(
            lambda claim: (
                "mountPath" not in claim or (starts(claim["mountPath"], "/") and ":" not in claim["mountPath"])
            ),
            "must start with / and hold no colon; write a path such as /data/online",
            "mountPath",
            cel="self.mountPath.startsWith('/') && !self.mountPath.contains(':')",
        ),
    )


_RELATIVE_ON_CLAIM = Rule(
    lambda file: "pvc" not in file or not starts(file.get("path"), "/", *OBJECT_STORAGE),
    "must be relative to pvc.mountPath; write a file name such as feast.db, or remove pvc",
    "path",
    cel=f"!has(self.pvc) || !{cel_starts('path', '/', *OBJECT_STORAGE)}",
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
        Rule(
            lambda file: "pvc" in file or starts(file.get("path", "/"), "/"),
            "must be a local, absolute path when there is no pvc; write one such as /feast-data/online.db",
            "path",
            cel=f"has(self.pvc) || !has(self.path) || {cel_starts('path', '/')}",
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
        Rule(
            lambda file: "pvc" in file or starts(file.get("path", "/"), "/", *OBJECT_STORAGE),
            "must start with /, s3:// or gs:// when there is no pvc; write one such as /feast-data/registry.db",
            "path",
            cel=f"has(self.pvc) || !has(self.path) || {cel_starts('path', '/', *OBJECT_STORAGE)}",
        ),
        Rule(
            lambda file: "s3_additional_kwargs" not in file or starts(file.get("path"), "s3://"),
            "needs a path that starts with s3://; set one, or remove this",
            "s3_additional_kwargs",
            cel=f"!has(self.s3_additional_kwargs) || {cel_starts('path', 's3://')}",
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
