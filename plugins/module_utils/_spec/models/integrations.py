"""The blocks that connect Feast to other systems: git, authorization, batch engines, OpenLineage, MLflow and more."""

from __future__ import annotations

import posixpath
import re
from typing import Literal

from ..._data import Object
from .base import Env, EnvFrom, Flag, Int32, Model, Reference, Text, TextMap, Texts, optional, required
from .rules import Rule, one_of, require, starts
from .servers import Server


class Git(Model):
    url: Text = required("What to clone. `${VAR}` is taken from the environment, here and in `ref` and `configs`.")
    ref: Text = optional("A branch, tag or commit; the default branch if unset.", "")
    configs: TextMap = optional("Settings for git, as with `git -c`.", {})
    feature_repo_path: Text = optional("The feature repository's folder in the clone; `feature_repo` by default.", "")
    env: Env | None = optional("Environment variables for git.")
    env_from: EnvFrom | None = optional("Secrets and ConfigMaps for git's environment, such as a token.")

    rules = (
        require(
            ~starts("featureRepoPath", "/"), "featureRepoPath", "must be relative to the clone; remove the leading /"
        ),
    )


class Scaffold(Model):
    minimal: Flag = optional("Create a project with no example definitions.", False)
    template: Literal[
        "local", "gcp", "aws", "snowflake", "spark", "postgres", "hbase", "cassandra", "hazelcast", "couchbase",
        "clickhouse", "milvus", "ray", "ray_rag", "pytorch_nlp",
    ] | None = optional("The template of `feast init`.")  # fmt: skip


_UNTIDY = "must be an absolute path below /, with no trailing slash, //, . or .."


def _tidy_path(packaged: Object) -> str:
    """Return the path in the one form that is admitted, or an example if nothing is left of it."""
    tidy = posixpath.normpath("/" + str(packaged.get("featureRepoPath")).lstrip("/"))
    return "/opt/feature_repo" if tidy == "/" else tidy


class Packaged(Model):
    feature_repo_path: Text = required("The feature repository's absolute path in the image.")
    image: Text = optional("The image that holds it. It becomes the default of every Feast container.", "")

    rules = (
        Rule(
            lambda it: not isinstance(path := it.get("featureRepoPath"), str) or path == _tidy_path(it),
            lambda it: f"{_UNTIDY}; write {_tidy_path(it)}",
            "featureRepoPath",
            cel="self.featureRepoPath.startsWith('/') && !self.featureRepoPath.matches('/[.]{0,2}(/|$)')",
            summary=_UNTIDY,
        ),
    )


class ProjectDir(Model):
    git: Git | None = optional("A git repository, fetched as each pod starts.")
    init: Scaffold | None = optional("Feast's demo scaffold. This is the default.")
    packaged: Packaged | None = optional("A folder in the image.")

    rules = (one_of("git", "init", "packaged"),)


class KubernetesAuthz(Model):
    roles: Texts = optional("Roles that Feast's permissions name. Missing ones are created, with no rules.", [])


class CaConfigMap(Model):
    name: Text = required("The ConfigMap.")
    key: Text = optional("The key that holds the certificate; `ca-bundle.crt` by default.", "")


class Oidc(Model):
    issuer_url: Text = optional("The provider's address. It wins over `auth_discovery_url` in the Secret.", "")
    secret_ref: Reference | None = optional(
        "A Secret with any of `auth_discovery_url`, `client_id`, `client_secret`, `username`, `password`, "
        "`audience` and `issuer`."
    )
    secret_key_name: Text = optional("One key that holds those settings as a YAML mapping, in place of a key each.", "")
    token_env_var: Text | None = optional("The environment variable in which clients find their token.")
    verify_ssl: Flag | None = optional("Check the provider's certificate.", alias="verifySSL")
    ca_cert_config_map: CaConfigMap | None = optional("The provider's CA certificate.")
    jwks_cache_lifespan_seconds: Int32 | None = optional("How long the provider's keys are cached.", ge=1)
    jwks_request_timeout_seconds: Int32 | None = optional("How long to wait for the provider's keys.", ge=1)

    rules = (
        Rule(
            lambda oidc: not isinstance(url := oidc.get("issuerUrl"), str) or bool(re.fullmatch(r"https://\S+", url)),
            "must start with https:// and hold no space; write one such as https://id.example.com/realms/ml",
            "issuerUrl",
            # The class is that of Python's \S, which also leaves out a pasted no-break space.
            cel=r"!has(self.issuerUrl) || self.issuerUrl.matches(r'^https://[^\t-\r\x1c-\x1f\x85\pZ]+$')",
        ),
    )


class Authz(Model):
    kubernetes: KubernetesAuthz | None = optional("Callers show a Kubernetes token. This is the default.")
    oidc: Oidc | None = optional("Callers show a token from an OpenID Connect provider.")
    no_auth: Flag | None = optional(
        "Anyone who reaches a server may use it. Deploying then needs no cluster-wide right."
    )

    rules = (one_of("kubernetes", "oidc", "noAuth"),)


_EXTRA_CONFIG = "Further settings under Feast's own names. `true` and `false` become booleans; the rest stays text."


def _no_repeats(*keys: str) -> tuple[Rule, ...]:
    """Return rules that forbid those keys in `extraConfig`, which shares its block with the typed fields."""

    def rule(key: str) -> Rule:
        return Rule(
            lambda block: not isinstance(extra := block.get("extraConfig"), dict) or key not in extra,
            f'cannot hold "{key}", which has a field of its own in this block; set that field',
            "extraConfig",
            cel=f"!has(self.extraConfig) || !('{key}' in self.extraConfig)",
        )

    return tuple(map(rule, keys))


class BatchEngine(Model):
    config_map_ref: Reference | None = optional("The ConfigMap with Feast's `batch_engine` settings.")
    config_map_key: Text = optional("The key that holds them, as a YAML mapping; `config` by default.", "")


class Materialization(Model):
    online_write_batch_size: Int32 | None = optional("Rows in one write to the online store.", ge=1)
    extra_config: TextMap = optional(_EXTRA_CONFIG, {})

    rules = _no_repeats("online_write_batch_size")


class DataQualityMonitoring(Model):
    auto_baseline: Flag = optional("Compute baselines when definitions are applied.", True)


class LineageServer(Model):
    replicas: Int32 = optional("Its pods.", 1, ge=1)
    server: Server | None = optional("Its container.")


class LineageConsumer(Model):
    enabled: Flag = required("Receive and store lineage events.")
    store_type: Literal["sql"] = optional("What stores them.", "sql")
    connection_string_secret_ref: Reference | None = optional(
        "A Secret whose key `connection_string` names the database; the SQL registry's by default."
    )
    api_key_secret_ref: Reference | None = optional("A Secret whose key `api_key` producers must show.")
    namespace_mapping: TextMap = optional("Feast projects by OpenLineage namespace.", {})
    retention_days: Int32 = optional("Days that events are kept; 0 for ever.", 30, ge=0)
    retention_check_interval_hours: Int32 = optional("Hours between clean-ups.", 6, ge=1)
    lineage_server: LineageServer | None = optional("Run the consumer as a Deployment of its own.")


class OpenLineage(Model):
    enabled: Flag = required("Send lineage events.")
    transport_type: Literal["http", "console", "file", "kafka"] | None = optional("How they are sent.")
    transport_url: Text | None = optional("The receiver's address, for `http`.")
    transport_endpoint: Text | None = optional("The path at that address.")
    api_key_secret_ref: Reference | None = optional("A Secret whose key `api_key` is shown to the receiver.")
    extra_config: TextMap = optional(_EXTRA_CONFIG, {})
    consumer: LineageConsumer | None = optional("Receive lineage events in this store.")

    rules = _no_repeats("enabled", "transport_type", "transport_url", "transport_endpoint", "api_key", "consumer")


class Mlflow(Model):
    enabled: Flag = required("Log to MLflow. False also stops the search for an MLflow in the cluster.")
    tracking_uri: Text | None = optional("The tracking server; the cluster's MLflow by default.")
    ui_url: Text | None = optional("MLflow's address for browsers; the cluster's MLflow by default.")
    tracking_auth: Text | None = optional("`MLFLOW_TRACKING_AUTH`: `kubernetes-namespaced` by default, unset if empty.")
    auto_log: Flag | None = optional("Log each retrieval of features to the active run.")
    auto_log_entity_df: Flag | None = optional("Log the entity data frame too.")
    entity_df_max_rows: Int32 | None = optional("The largest entity data frame that is logged.", ge=1)
    log_operations: Flag | None = optional("Log applies and materializations.")
    ops_experiment_suffix: Text | None = optional("Added to the project's name for the experiment of those logs.")
    extra_config: TextMap = optional(_EXTRA_CONFIG, {})

    rules = _no_repeats(
        "enabled", "tracking_uri", "ui_url", "tracking_auth", "auto_log", "auto_log_entity_df", "entity_df_max_rows",
        "log_operations", "ops_experiment_suffix",
    )  # fmt: skip
