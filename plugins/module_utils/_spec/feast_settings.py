"""The keys that the default image's Feast takes in `feature_store.yaml`, for each type of store and engine.

A test compares them with Feast's own models. A key with `!` is required, and `*` says that any other key is taken too.
"""

from __future__ import annotations

from dataclasses import dataclass

from .._data import Object

BLOCKS = {"registry": "registry", "online": "online_store", "offline": "offline_store"}
"""By role, the heading of a store's settings."""

TOP_LEVEL = """auth batch_engine coerce_tz_aware data_quality_monitoring embedding_model feature_server flags
    entity_key_serialization_version materialization mlflow offline_store online_store openlineage project
    project_description provider registry repo_path""".split()  # noqa: SIM905 - a list would take a line for each.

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
        "bigtable": "instance! max_versions project_id",
        "cassandra": """datacenters hosts keyspace load_balancing password port protocol_version read_concurrency
            request_timeout routing secure_bundle_path username write_concurrency""",
        "couchbase.online": "bucket_name connection_string kv_port password user",
        "datastore": "database namespace project_id write_batch_size write_concurrency",
        "dynamodb": """region! batch_size connect_timeout consistent_reads endpoint_url keepalive_timeout
            max_pool_connections max_read_workers read_timeout retry_mode session_based_auth table_name_template tags
            total_max_retry_attempts warmup_connections""",
        "elasticsearch": f"host index password port scheme user vector_field_path write_batch_size {_VECTORS}",
        "hazelcast": """cluster_members cluster_name discovery_token key_ttl_seconds ssl_cafile_path ssl_certfile_path
            ssl_keyfile_path ssl_password""",
        "hbase": "host! port! connection_pool_size protocol transport",
        "hybrid": "online_stores! routing_tag",
        "milvus": f"""embedding_dim host index_type metric_type nlist password path port text_search_enabled username
            varchar_max_length {_VECTORS}""",
        "mongodb": """client_kwargs collection_suffix connection_string database_name similarity vector_enabled
            vector_index_wait_poll_interval vector_index_wait_timeout""",
        "mysql": "batch_size batch_write database host password port user",
        "postgres": f"{_POSTGRES} {_VECTORS}",
        "qdrant": """api_key grpc_port host https location path port prefer_grpc prefix similarity timeout upload_wait
            url vector_enabled vector_name write_batch_size""",
        "redis": "connection_string full_scan_for_deletion key_ttl_seconds redis_type sentinel_master skip_dedup",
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
        "trino": """host! port! catalog! user! connector! auth! dataset http-scheme source ssl-verify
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
    },
}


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
