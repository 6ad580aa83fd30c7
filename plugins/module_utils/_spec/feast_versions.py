"""What we know of Feast's versions, of its published image, and of the keys that it takes in `feature_store.yaml`.

Warnings and the manual's tables are made from it. A test compares the keys with Feast's own models.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._data import Object, dig

Version = tuple[int, ...]

OLDEST_TESTED = (0, 58)

# A mirror keeps the last part of the name. A tag far from Feast's own numbers is some other project's.
_TAGGED = re.compile(r"(?s)(.*/)?(feastdev[-_])?feature-server:v?(?P<version>0\.[3-9][0-9]\.[0-9]{1,3})([-@].*)?")


@dataclass(frozen=True)
class Need:
    """A setting that needs a Feast of some age."""

    since: Version
    setting: str
    """Its path in the manifest."""
    otherwise: str
    """What an older Feast does."""
    signs: tuple[str, ...]
    """What shows that it is in use: a path in `feature_store.yaml`, perhaps with `=value`, or a container's argument or
    variable."""


_REFUSES, _IGNORES, _EXITS = "refuses the configuration", "ignores it", "does not start"
_ONLINE, _OFFLINE = (f"spec.services.{it}.persistence.store" for it in ("onlineStore", "offlineStore"))
_SERVING, _WORKERS = "spec.services.onlineStore.serving", "spec.services.onlineStore.server.workerConfigs"
_PATCH, _PROTECTED = "spec.extensions.featureStoreYaml", "metadata.annotations: feast.dev/protected-project"
_CONFINED_UI = "spec.services.ui: with a read-only root, or another user than 1001"


def _need(minor: int, setting: str, otherwise: str, *signs: str) -> Need:
    return Need((0, minor), setting, otherwise, signs)


def _online_type(minor: int, *types: str, otherwise: str = _REFUSES) -> Need:
    signs = (f"online_store.type={it}" for it in types)
    return _need(minor, f"{_ONLINE}.type: {' or '.join(types)}", otherwise, *signs)


def _online_keys(minor: int, title: str, keys: str) -> Need:
    return _need(minor, f"{_ONLINE}.secretRef: {title}", _REFUSES, *(f"online_store.{key}" for key in keys.split()))


NEEDS = (
    _need(56, "spec.services.registry.local.persistence.file.cache_mode", _IGNORES, "registry.cache_mode"),
    _need(59, f"{_SERVING}.offlinePushBatching", _REFUSES, "feature_server.offline_push_batching_enabled"),
    _online_type(59, "hybrid"),
    _need(60, f"{_WORKERS}.workerConnections", _EXITS, "--worker-connections"),
    _need(60, f"{_WORKERS}.maxRequests", _EXITS, "--max-requests"),
    _need(60, f"{_WORKERS}.maxRequestsJitter", _EXITS, "--max-requests-jitter"),
    _need(60, "spec.openlineage", _IGNORES, "openlineage.enabled=True"),
    _need(61, f"{_SERVING}.metrics", _REFUSES, "feature_server.metrics"),
    _online_type(61, "mongodb"),
    _need(62, "spec.authz.oidc.verifySSL", _REFUSES, "auth.verify_ssl"),
    _need(62, "spec.authz.oidc.caCertConfigMap: or OpenShift AI's CA bundle", _REFUSES, "auth.ca_cert_path"),
    _need(62, "spec.authz.oidc.tokenEnvVar", "refuses the clients' configuration", "spec.authz.oidc.tokenEnvVar"),
    _need(62, f"{_OFFLINE}.type: oracle", _REFUSES, "offline_store.type=oracle"),
    _need(63, "spec.materialization.onlineWriteBatchSize", _IGNORES, "materialization.online_write_batch_size"),
    _online_type(63, "milvus", otherwise="fails featurestore_job's apply and plan"),
    _need(
        64,
        f"{_SERVING}.metrics.categories: offline_features or audit_logging",
        _REFUSES,
        "feature_server.metrics.offline_features",
        "feature_server.metrics.audit_logging",
    ),
    _need(64, "spec.batchEngine: flink.engine", _REFUSES, "batch_engine.type=flink.engine"),
    _need(64, "spec.mlflow", _IGNORES, "mlflow.enabled=True"),
    _need(64, "spec.services.registry.local.server.mcp", _IGNORES, "registry.mcp"),
    _need(64, "spec.dataQualityMonitoring", _IGNORES, "data_quality_monitoring"),
    _online_type(65, "aerospike", "scylladb"),
    _need(65, "spec.batchEngine: spark_application", _REFUSES, "batch_engine.type=spark_application"),
    _need(65, "spec.openlineage.consumer", _IGNORES, "openlineage.consumer"),
    _need(66, _PROTECTED, "does not protect the project", "FEAST_PROTECTED_PROJECT"),
    _need(66, "spec.openlineage.consumer.lineageServer", _EXITS, "serve_lineage"),
    _need(
        66,
        "spec.openlineage.consumer: retentionDays or retentionCheckIntervalHours",
        _IGNORES,
        "openlineage.consumer.retention_days",
        "openlineage.consumer.retention_check_interval_hours",
    ),
    _need(66, "spec.authz.oidc.secretRef: audience or issuer", _REFUSES, "auth.audience", "auth.issuer"),
    _need(66, "spec.authz.oidc.jwksCacheLifespanSeconds", _REFUSES, "auth.jwks_cache_lifespan_seconds"),
    _need(66, "spec.authz.oidc.jwksRequestTimeoutSeconds", _REFUSES, "auth.jwks_request_timeout_seconds"),
    _need(66, f"{_OFFLINE}.type: hybrid", _REFUSES, "offline_store.type=hybrid"),
    _need(66, "spec.mlflow.uiUrl", _IGNORES, "mlflow.ui_url"),
    _need(66, _CONFINED_UI, "cannot write its files", "confined ui"),
    _need(67, f"{_PATCH}: the store chronon", _REFUSES, "online_store.type=chronon", "offline_store.type=chronon"),
    _need(67, "spec.batchEngine: trino.engine", _REFUSES, "batch_engine.type=trino.engine", "batch_engine.type=trino"),
    _online_keys(
        67,
        "Redis's client, PostgreSQL's max_batched_result_rows, Bigtable's mutations_per_write, or Milvus's uri, "
        "db_name, partition_key and settings of index, search and consistency",
        "client max_batched_result_rows mutations_per_write uri db_name partition_key index_params search_params "
        "consistency_level collection_consistency_level",
    ),
    _need(68, f"{_PATCH}: the store pinecone", _REFUSES, "online_store.type=pinecone"),
    _online_keys(68, "Milvus's num_partitions or partition_key_isolation", "num_partitions partition_key_isolation"),
    _online_keys(
        69,
        "Redis's read_from or client_az, Milvus's fail_on_schema_mismatch or mutation_timeout, or Qdrant's settings of "
        "sparse vectors",
        "read_from client_az fail_on_schema_mismatch mutation_timeout sparse_embedding_model sparse_vector_name "
        "text_feature",
    ),
    _need(69, f"{_PATCH}.offline_server", _IGNORES, "offline_server"),
)

CHANGES = {
    (0, 61): "The image goes from Python 3.11 to 3.12, and a function that was stored under one does not load under "
    "the other. Run `feast apply` again. Also materialize again any view whose join keys have names outside ASCII.",
    (0, 65): "A SQL registry in MySQL needs `LONGBLOB` columns. Change them yourself, with `ALTER TABLE`.",
    (0, 66): "Functions are stored in another form. Run `feast apply` again.",
    (0, 67): "NaN and infinity are served as text. A page on another origin can call the UI only if "
    "`--cors-allowed-origins` in `extensions.servers.ui.extraArgs` lists it.",
    (0, 69): "A value past its TTL is served with the status `OUTSIDE_MAX_AGE`. A query in place of an entity table "
    "needs `offline_server.enable_sql_entity_df` in `extensions.featureStoreYaml`, and a caller who may write and "
    "update the project. The lineage server adds columns to its tables as it starts, and only logs a failure.",
}
"""What an upgrade to each version changes for a store's owner or its callers."""

WITHOUT_GIT = (0, 62, 0)
"""The one published image that has no git."""

MISSING_DRIVERS = {
    "online_store": {
        **{name: name for name in ("aerospike", "cassandra", "elasticsearch", "hazelcast", "hbase", "mongodb")},
        **{name: name for name in ("pinecone", "qdrant", "scylladb", "singlestore")},
        "couchbase.online": "couchbase",
    },
    "offline_store": {
        **{name: name for name in ("clickhouse", "mssql", "oracle", "ray", "spark", "trino")},
        "couchbase.offline": "couchbase",
    },
    "batch_engine": {
        **{f"{name}.engine": name for name in ("flink", "ray", "spark", "trino")},
        "trino": "trino",
    },
}
"""The types that the published image has no driver for, each with the extra of `pip install feast[...]` that has."""

MISSING_INTEGRATIONS = {"mlflow": "nothing is logged to MLflow", "openlineage": "no lineage event is sent"}
"""The blocks whose extra of the same name the published image lacks, with what happens while the store is Ready."""


def version_of(image: str) -> Version | None:
    """Return the version of Feast in an image, if its tag tells."""
    found = _TAGGED.fullmatch(image)
    return parsed(found["version"]) if found else None


def parsed(version: str) -> Version | None:
    """Return the first three numbers of a version such as 0.69.0 or 0.70.1.dev3."""
    found = re.match(r"(\d{1,4})\.(\d{1,4})\.(\d{1,4})", version, re.ASCII)
    return tuple(map(int, found.groups())) if found else None


def server_image(deployment: Object) -> str:
    """Return the image of a Deployment's online server, or else of its first."""
    containers = dig(deployment, "spec", "template", "spec", "containers") or [{}]
    return str(next((it for it in containers if it.get("name") == "online"), containers[0]).get("image", ""))


def is_published(image: str) -> bool:
    """Say whether an image is the Feast project's own, or a mirror that keeps its path, and so has no more drivers."""
    return re.search(r"(^|/)feastdev/feature-server($|[:@])", image) is not None


def spelt(version: Version) -> str:
    return ".".join(map(str, version))


BLOCKS = {"registry": "registry", "online": "online_store", "offline": "offline_store"}
"""By role, the heading of a store's settings."""

TOP_LEVEL = """auth batch_engine coerce_tz_aware data_quality_monitoring embedding_model feature_server flags
    entity_key_serialization_version materialization mlflow offline_server offline_store online_store openlineage
    project project_description provider registry repo_path""".split()  # noqa: SIM905 - a list would take a line for each.

_VECTORS = "enable_openai_compatible_store similarity vector_enabled"
_POSTGRES = """host! database! user! password! port db_schema conn_type keepalives_idle max_conn min_conn sslcert_path
    sslkey_path sslmode sslrootcert_path"""
_SNOWFLAKE = "database! *"
_RAY = """auth_token broadcast_join_threshold_mb cluster_name enable_distributed_joins enable_ray_logging
    gpu_batch_format kuberay_conf max_parallelism_multiplier num_gpus ray_address ray_conf target_partition_size_mb
    use_kuberay window_size_for_joins worker_task_options"""

KEYS = {
    "online_store": {
        "aerospike": """auth_mode batch_max_records batch_total_timeout_ms client_kwargs collection_suffix hosts
            max_retries namespace namespace_overrides password prewriting_hook read_timeout_ms set_name_template
            set_overrides socket_timeout_ms tls ttl_seconds user write_timeout_ms""",
        "bigtable": "instance! max_batched_result_rows max_versions mutations_per_write project_id write_concurrency",
        "cassandra": """datacenters hosts keyspace load_balancing password port protocol_version read_concurrency
            request_timeout routing secure_bundle_path username write_concurrency""",
        "chronon": "connection_retries path timeout verify_ssl",
        "couchbase.online": "bucket_name connection_string kv_port password user",
        "datastore": "database namespace project_id write_batch_size write_concurrency",
        "dynamodb": """region! batch_size connect_timeout consistent_reads endpoint_url keepalive_timeout
            max_pool_connections max_read_workers read_timeout retry_mode session_based_auth table_name_template tags
            max_batched_result_rows total_max_retry_attempts warmup_connections""",
        "elasticsearch": f"host index password port scheme user vector_field_path write_batch_size {_VECTORS}",
        "hazelcast": """cluster_members cluster_name discovery_token key_ttl_seconds ssl_cafile_path ssl_certfile_path
            ssl_keyfile_path ssl_password""",
        "hbase": "host! port! connection_pool_size protocol transport",
        "hybrid": "online_stores! routing_tag",
        "milvus": f"""embedding_dim host index_type metric_type nlist password path port text_search_enabled username
            varchar_max_length collection_consistency_level consistency_level db_name fail_on_schema_mismatch
            index_params mutation_timeout num_partitions partition_key partition_key_isolation search_params token uri
            {_VECTORS}""",
        "mongodb": """client_kwargs collection_suffix connection_string database_name similarity vector_enabled
            vector_index_wait_poll_interval vector_index_wait_timeout""",
        "mysql": "batch_size batch_write database host password port user",
        "pinecone": """api_key batch_size cloud embedding_dim index_name metric namespace region similarity
            vector_enabled""",
        "postgres": f"{_POSTGRES} max_batched_result_rows {_VECTORS}",
        "qdrant": """api_key grpc_port host https location path port prefer_grpc prefix similarity timeout upload_wait
            url vector_enabled vector_name write_batch_size sparse_embedding_model sparse_vector_name text_feature
            text_search_enabled""",
        "redis": """client client_az connection_string full_scan_for_deletion key_ttl_seconds read_from redis_type
            sentinel_master skip_dedup""",
        "remote": "cert connection_idle_timeout connection_pool_size connection_retries path",
        "scylladb": """hosts! keyspace local_dc password port read_concurrency request_timeout username
            vector_similarity_function write_concurrency""",
        "singlestore": "database host password port user",
        "snowflake.online": _SNOWFLAKE,
        "sqlite": f"path text_search_enabled {_VECTORS}",
    },
    "offline_store": {
        "athena": "data_source! database! region! s3_staging_location! workgroup!",
        "bigquery": "billing_project_id dataset gcs_staging_location location project_id table_create_disposition",
        "chronon": "path",
        "clickhouse": "database! host! password! user! additional_client_args port use_temporary_tables_for_entity_df",
        "couchbase.offline": "connection_string password timeout user",
        "dask": "",
        "duckdb": "staging_location staging_location_endpoint_override",
        "file": "",
        "hybrid": "offline_stores!",
        "mssql": "connection_string",
        "oracle": "password! user! database dsn host port service_name sid",
        "postgres": f"{_POSTGRES} entity_select_mode",
        "ray": f"{_RAY} storage_path",
        "redshift": "database! iam_role! region! s3_staging_location! cluster_id user workgroup",
        "remote": "host! cert connection_retries port scheme",
        "snowflake.offline": _SNOWFLAKE,
        "spark": "region spark_conf staging_location",
        "trino": """host! port! catalog! user! connector! auth dataset http-scheme source ssl-verify
            x-trino-extra-credential-header""",
    },
    "batch_engine": {
        "flink.engine": "execution_mode pandas_split_num parallelism table_config",
        "k8s": """active_deadline_seconds annotations env image image_pull_secrets include_security_context_capabilities
            job_batch_size labels max_parallelism mini_batch_size namespace print_pod_logs_on_failure resources
            retry_limit service_account_name synchronous""",
        "lambda": "lambda_role! materialization_image!",
        "local": "backend",
        "ray.engine": f"{_RAY} enable_optimization max_workers staging_location write_concurrency",
        "snowflake.engine": _SNOWFLAKE,
        "spark.engine": "partitions region spark_conf staging_location",
        "spark_application": """image! concurrency driver_cores driver_memory env env_from executor_cores
            executor_instances executor_memory hadoop_conf image_pull_secrets job_timeout_seconds labels max_retries
            namespace node_selector poll_interval_seconds py_files queue_name restart_policy service_account spark_conf
            spark_version staging_location tolerations ttl_seconds_after_finished volume_mounts volumes""",
        "trino": "*",
        "trino.engine": "*",
    },
}
"""A key with `!` is required, and `*` says that any other key is taken too."""


@dataclass(frozen=True)
class Keys:
    """What one type of store or engine takes beside `type`."""

    known: tuple[str, ...]
    required: tuple[str, ...]

    @classmethod
    def of(cls, block: str, type_: object) -> Keys | None:
        """Return None for a type that Feast does not bring, such as a user's own class."""
        types, (module, _dot, class_name) = KEYS.get(block, {}), str(type_).rpartition(".")
        if module.startswith(f"feast.infra.{block}s."):  # One of Feast's own, by the path of its class.
            type_ = next((it for it in types if class_name.lower().startswith(it.partition(".")[0])), None)
        if (text := types.get(str(type_))) is None:
            return None
        words = text.split()
        return cls(tuple(it.rstrip("!") for it in words), tuple(it[:-1] for it in words if it.endswith("!")))

    def takes(self, key: str) -> bool:
        return key == "type" or key in self.known or "*" in self.known


def has_heading(settings: Object, heading: str) -> bool:
    """Say whether a block was pasted with the line above it, whether or not the rest kept its indent."""
    spellings = (heading, heading.replace("_s", "S").replace("_e", "E"))
    return any(isinstance(settings.get(key, ""), dict | None) for key in spellings)


def heading_problem(heading: str) -> str:
    return f"has the heading {heading}:, which Feast would refuse; keep only the lines under it, with no indent"
