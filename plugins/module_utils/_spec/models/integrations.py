"""The blocks that connect Feast to other systems: batch engines, OpenLineage, MLflow and data quality."""

from __future__ import annotations

from typing import Literal

from .base import Flag, Int32, Model, Reference, Rule, Text, TextMap, optional, required
from .servers import Server

_EXTRA_CONFIG = "Further settings under Feast's own names. `true` and `false` become booleans; the rest stays text."


def _no_repeats(*keys: str) -> tuple[Rule, ...]:
    """Return rules that forbid those keys in `extraConfig`.

    `extraConfig` shares its block with the typed fields, so it cannot use their keys.
    """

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
