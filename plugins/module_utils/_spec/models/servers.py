"""The settings of one server's container."""

from __future__ import annotations

from typing import Annotated, Literal

from ..._data import Object
from .base import Env, EnvFrom, Flag, Int32, Model, Reference, Resources, Text, TextMap, optional, required, typed
from .rules import Condition, has, is_true, require


class Container(Model):
    image: Text | None = optional("The container's image.")
    image_pull_policy: Text | None = optional("`Always`, `IfNotPresent` or `Never`.")
    env: Env | None = optional("Environment variables.")
    env_from: EnvFrom | None = optional("Secrets and ConfigMaps whose keys become environment variables.")
    resources: Resources | None = optional("Requests and limits.")
    node_selector: TextMap | None = optional("Node labels for the whole pod, laid over `services.nodeSelector`.")


class SecretKeyNames(Model):
    tls_crt: Text = optional("The key that holds the certificate; `tls.crt` by default.", "")
    tls_key: Text = optional("The key that holds the private key; `tls.key` by default.", "")


class Tls(Model):
    secret_ref: Reference | None = optional("The Secret with the certificate and its key.")
    secret_key_names: SecretKeyNames = optional("Other key names in that Secret.", SecretKeyNames.of())
    disable: Flag | None = optional("Serve plain text, also on OpenShift.")

    rules = (
        require(
            has("secretRef") | is_true("disable"),
            "secretRef",
            "is required; name the Secret with the certificate, or set disable: true",
        ),
    )

    @property
    def enabled(self) -> bool:
        return self.secret_ref is not None and not self.disable


class WorkerConfigs(Model):
    workers: Int32 | None = optional("Worker processes; -1 lets Feast choose from the number of CPUs.", ge=-1)
    worker_connections: Int32 | None = optional("Clients that one worker serves at once.", ge=1)
    max_requests: Int32 | None = optional("Requests after which a worker is replaced; never by default.", ge=0)
    max_requests_jitter: Int32 | None = optional("Random spread on `maxRequests`.", ge=0)
    keep_alive_timeout: Int32 | None = optional("Seconds that an idle connection stays open.", ge=1)
    registry_ttl_seconds: Int32 | None = optional(
        "Seconds between refreshes of the registry.", ge=0, alias="registryTTLSeconds"
    )


class Server(Container):
    tls: Tls | None = optional("TLS for this server. On OpenShift the default is a certificate from the service CA.")
    log_level: Literal["debug", "info", "warning", "error", "critical"] | None = optional("How much Feast logs.")
    metrics: Flag | None = optional("Serve Prometheus metrics on port 8000. For the online server only.")
    volume_mounts: Annotated[list[Object], typed("[]VolumeMount")] = optional("Mounts of `services.volumes`.", [])
    worker_configs: WorkerConfigs | None = optional("Tuning of the web workers. For the online server only.")

    @property
    def active_tls(self) -> Tls | None:
        return self.tls if self.tls and self.tls.enabled else None


class Mcp(Model):
    enabled: Flag = required("Serve the Model Context Protocol.")
    server_name: Text | None = optional("The name that MCP clients see. For the online server only.")
    server_version: Text | None = optional("The version that MCP clients see. For the online server only.")
    transport: Literal["sse", "http"] | None = optional("How MCP is carried. For the online server only.")


class RegistryServer(Server):
    grpc: Flag | None = optional("Serve gRPC, which Feast's clients use; true by default.")
    rest_api: Flag | None = optional("Serve the REST API.", alias="restAPI")
    mcp: Mcp | None = optional("MCP on the REST API.")

    rules = (
        require(
            ~has("grpc") | Condition(is_true("grpc").holds, "self.grpc") | is_true("restAPI"),
            "grpc",
            "is false, which leaves the registry no protocol; set restAPI: true, or remove it",
        ),
        require(~is_true("mcp.enabled") | is_true("restAPI"), "mcp", "is served by the REST API; set restAPI: true"),
    )


class ServingMetrics(Model):
    enabled: Flag = required("Serve Prometheus metrics on port 8000.")
    categories: Annotated[dict[str, bool], typed("{}boolean")] = optional("Groups of metrics to turn on or off.", {})


class OfflinePushBatching(Model):
    enabled: Flag = required("Collect pushed rows before they are written to the offline store.")
    batch_size: Int32 | None = optional("Rows in a batch.", ge=1)
    batch_interval_seconds: Int32 | None = optional("Seconds after which a batch is written anyway.", ge=1)


class Serving(Model):
    metrics: ServingMetrics | None = optional("Prometheus metrics, by category.")
    offline_push_batching: OfflinePushBatching | None = optional("Batching of pushes to the offline store.")
    mcp: Mcp | None = optional("MCP on the online server.")
