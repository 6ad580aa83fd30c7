"""What we know of Feast's versions and of its published image. Warnings and the manual's tables are made from it."""

from __future__ import annotations

import re
from dataclasses import dataclass

Version = tuple[int, ...]

OLDEST_TESTED = (0, 58)

# A mirror keeps the last part of the name. A tag far from Feast's own numbers is some other project's.
_TAGGED = re.compile(r"(.*/)?(feastdev[-_])?feature-server:v?(?P<version>0\.[3-9][0-9]\.[0-9]{1,3})([-@].*)?")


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
_SERVING, _ONLINE = "spec.services.onlineStore.serving", "spec.services.onlineStore.persistence.store.type"
_OFFLINE, _WORKERS = (
    "spec.services.offlineStore.persistence.store.type",
    "spec.services.onlineStore.server.workerConfigs",
)


def _need(minor: int, setting: str, otherwise: str, *signs: str) -> Need:
    return Need((0, minor), setting, otherwise, signs)


NEEDS = (
    _need(56, "spec.services.registry.local.persistence.file.cache_mode", _IGNORES, "registry.cache_mode"),
    _need(59, f"{_SERVING}.offlinePushBatching", _REFUSES, "feature_server.offline_push_batching_enabled"),
    _need(59, f"{_ONLINE}: hybrid", _REFUSES, "online_store.type=hybrid"),
    _need(60, f"{_WORKERS}.workerConnections", _EXITS, "--worker-connections"),
    _need(60, f"{_WORKERS}.maxRequests", _EXITS, "--max-requests"),
    _need(60, f"{_WORKERS}.maxRequestsJitter", _EXITS, "--max-requests-jitter"),
    _need(60, "spec.openlineage", _IGNORES, "openlineage.enabled=True"),
    _need(61, f"{_SERVING}.metrics", _REFUSES, "feature_server.metrics"),
    _need(61, f"{_ONLINE}: mongodb", _REFUSES, "online_store.type=mongodb"),
    _need(62, "spec.authz.oidc.verifySSL", _REFUSES, "auth.verify_ssl"),
    _need(62, "spec.authz.oidc.caCertConfigMap: or OpenShift AI's CA bundle", _REFUSES, "auth.ca_cert_path"),
    _need(62, "spec.authz.oidc.tokenEnvVar", "refuses the clients' configuration", "spec.authz.oidc.tokenEnvVar"),
    _need(62, f"{_OFFLINE}: oracle", _REFUSES, "offline_store.type=oracle"),
    _need(63, "spec.materialization.onlineWriteBatchSize", _IGNORES, "materialization.online_write_batch_size"),
    _need(63, f"{_ONLINE}: milvus", "fails featurestore_job's apply and plan", "online_store.type=milvus"),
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
    _need(
        65, f"{_ONLINE}: aerospike or scylladb", _REFUSES, "online_store.type=aerospike", "online_store.type=scylladb"
    ),
    _need(65, "spec.batchEngine: spark_application", _REFUSES, "batch_engine.type=spark_application"),
    _need(65, "spec.openlineage.consumer", _IGNORES, "openlineage.consumer"),
    _need(
        66,
        "metadata.annotations: feast.dev/protected-project",
        "does not protect the project",
        "FEAST_PROTECTED_PROJECT",
    ),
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
    _need(66, f"{_OFFLINE}: hybrid", _REFUSES, "offline_store.type=hybrid"),
    _need(66, "spec.mlflow.uiUrl", _IGNORES, "mlflow.ui_url"),
    _need(
        66,
        "spec.services.ui: with a read-only root, or another user than 1001",
        "cannot write its files",
        "confined ui",
    ),
)

WITHOUT_GIT = (0, 62, 0)
"""The one published image that has no git."""

MISSING_DRIVERS = {
    "online_store": {
        **{name: name for name in ("aerospike", "cassandra", "elasticsearch", "hazelcast", "hbase", "mongodb")},
        **{name: name for name in ("qdrant", "scylladb", "singlestore")},
        "couchbase.online": "couchbase",
    },
    "offline_store": {
        **{name: name for name in ("clickhouse", "mssql", "oracle", "ray", "spark", "trino")},
        "couchbase.offline": "couchbase",
    },
    "batch_engine": {"flink.engine": "flink", "ray.engine": "ray", "spark.engine": "spark"},
}
"""The types that the published image has no driver for, each with the extra of `pip install feast[...]` that has."""

MISSING_INTEGRATIONS = {"mlflow": "nothing is logged to MLflow", "openlineage": "no lineage event is sent"}
"""The blocks whose extra of the same name the published image lacks, with what happens while the store is Ready."""


def version_of(image: str) -> Version | None:
    """Return the version of Feast in an image, if its tag tells."""
    found = _TAGGED.fullmatch(image)
    return tuple(map(int, found["version"].split("."))) if found else None


def is_published(image: str) -> bool:
    """Say whether an image is the Feast project's own, or a mirror that keeps its path, and so has no more drivers."""
    return re.search(r"(^|/)feastdev/feature-server($|[:@])", image) is not None


def spelt(version: Version) -> str:
    return ".".join(map(str, version))
