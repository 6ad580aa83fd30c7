"""The top level of a FeatureStore's spec, with its `services` and its `cronJob`."""

from __future__ import annotations

import re
from typing import Annotated

from ..._data import Object, without
from ..scalars import to_int
from .base import Flag, Int32, Int64, IntOrText, Model, Text, TextMap, Texts, optional, required, typed
from .extensions import Extensions
from .integrations import Authz, BatchEngine, DataQualityMonitoring, Materialization, Mlflow, OpenLineage, ProjectDir
from .rules import Condition, Rule, has, one_of, require, starts
from .servers import Container, Server
from .stores import OBJECT_STORAGE, OfflineStore, OnlineStore, Registry


class CronContainers(Container):
    commands: Texts = optional(
        "Shell commands, run in turn; by default `feast materialize-incremental`, after `feast apply` if there are no "
        "releases.",
        [],
    )


class JobSpec(Model):
    pod_template_annotations: TextMap = optional("Annotations on the Job's pods.", {})
    parallelism: Int32 | None = optional("Pods that run at once.")
    completions: Int32 | None = optional("Pods that must succeed.")
    completion_mode: Text | None = optional("`NonIndexed` or `Indexed`.")
    active_deadline_seconds: Int64 | None = optional("Seconds after which the Job is stopped.")
    backoff_limit: Int32 | None = optional("Retries before the Job fails.")
    backoff_limit_per_index: Int32 | None = optional("Retries for each index of an indexed Job.")
    max_failed_indexes: Int32 | None = optional("Failed indexes after which an indexed Job fails.")
    pod_failure_policy: Annotated[Object, typed("PodFailurePolicy")] | None = optional("Which failures count.")
    pod_replacement_policy: Text | None = optional("`TerminatingOrFailed` or `Failed`.")
    ttl_seconds_after_finished: Int32 | None = optional("Seconds that a finished Job is kept.")
    suspend: Flag | None = optional("Create each Job suspended.")


class CronJob(Model):
    schedule: Text = optional(
        "A cron expression. Without one, the CronJob is a suspended template for manual Jobs.", ""
    )
    time_zone: Text | None = optional("The schedule's time zone, such as `Europe/Paris`.")
    suspend: Flag | None = optional("Start no Jobs.")
    concurrency_policy: Text = optional("`Allow`, `Forbid` or `Replace`.", "")
    starting_deadline_seconds: Int64 | None = optional("Seconds within which a missed run still starts.")
    successful_jobs_history_limit: Int32 | None = optional("Successful Jobs to keep.")
    failed_jobs_history_limit: Int32 | None = optional("Failed Jobs to keep.")
    annotations: TextMap = optional("Annotations on the CronJob.", {})
    job_spec: JobSpec | None = optional("Settings of each Job.")
    container_configs: CronContainers | None = optional("The kubectl containers that start the commands.")


class Autoscaling(Model):
    min_replicas: Int32 | None = optional("The fewest pods; 1 by default.", ge=1)
    max_replicas: Int32 = required("The most pods.", ge=1)
    metrics: Annotated[list[Object], typed("[]MetricSpec")] = optional("What to scale on; 80% CPU by default.", [])
    behavior: Annotated[Object, typed("HorizontalPodAutoscalerBehavior")] | None = optional("How fast to scale.")


class Scaling(Model):
    autoscaling: Autoscaling | None = optional("A HorizontalPodAutoscaler, in place of `replicas`.")


class DisruptionBudget(Model):
    min_available: IntOrText | None = optional("Pods that must stay, as a number or a percentage.")
    max_unavailable: IntOrText | None = optional("Pods that may be evicted at once, as a number or a percentage.")

    rules = (one_of("minAvailable", "maxUnavailable"),)


class Services(Model):
    offline_store: OfflineStore | None = optional("Historical features.")
    online_store: OnlineStore | None = optional("The latest features, for serving.")
    registry: Registry | None = optional("Feature definitions.")
    ui: Server | None = optional("The web UI, which runs only if this is set.")
    disable_init_containers: Flag = optional("Run no init container: the image brings all that Feast needs.", False)
    run_feast_apply_on_init: Flag | None = optional(
        "Run `feast apply` as each pod starts, as it does with no releases. Either value turns default releases off."
    )
    init_image: Text | None = optional("The image of the init containers, which never take a server's.")
    scaling: Scaling | None = optional("Autoscaling.")
    pod_disruption_budgets: DisruptionBudget | None = optional("A PodDisruptionBudget, for a store that is scaled.")
    deployment_strategy: Annotated[Object, typed("DeploymentStrategy")] | None = optional(
        "How pods are replaced: `RollingUpdate` by default if the store is scaled or released, else `Recreate`."
    )
    security_context: Annotated[Object, typed("PodSecurityContext")] | None = optional("The pod's security context.")
    pod_annotations: TextMap = optional("Annotations on the servers' pods.", {})
    volumes: Annotated[list[Object], typed("[]Volume")] = optional("Volumes that servers may mount.", [])
    node_selector: TextMap = optional("Node labels for every pod. A server's own selector wins.", {})
    tolerations: Annotated[list[Object], typed("[]Toleration")] = optional("Tolerations for every pod.", [])
    affinity: Annotated[Object, typed("Affinity")] | None = optional(
        "The pod's affinity. A scaled store prefers separate nodes by default; `{}` turns that off."
    )
    topology_spread_constraints: Annotated[list[Object], typed("[]TopologySpreadConstraint")] | None = optional(
        "How pods are spread. A scaled store prefers separate zones by default; `[]` turns that off."
    )
    resource_claims: Annotated[list[Object], typed("[]PodResourceClaim", "name")] = optional(
        "Devices that the pod claims.", []
    )

    def dump(self) -> Object:
        """Return the block for `status.applied`. The Go operator leaves out an empty spread list, meaning and all."""
        dumped = super().dump()
        return dumped if self.topology_spread_constraints else without(dumped, "topologySpreadConstraints")


def _has_one_replica(spec: Object) -> bool:
    try:
        return to_int(spec.get("replicas")) <= 1
    except ValueError:
        return True


_PROJECT = "[A-Za-z0-9][A-Za-z0-9_-]*"
_ONE_REPLICA = Condition(_has_one_replica, "self.replicas <= 1")
_AUTOSCALED = has("services.scaling.autoscaling")
_ONE_POD = _ONE_REPLICA & ~_AUTOSCALED
_SCALED = "several pods cannot share a local file, so with replicas above 1 or autoscaling"


def _not_beside_connection(role: str, path: str) -> Rule:
    message = f"cannot stand beside services.{path}, as both say where that data is; remove one of them"
    connection = f"extensions.connections.{role}"
    return require(~has(connection) | ~has(f"services.{path}"), connection, message)


class Spec(Model):
    feast_project: Text = required("Feast's project name: letters, digits, `_` and `-`.")
    feast_project_dir: ProjectDir | None = optional("Where the feature repository comes from.")
    replicas: Int32 = optional("Pods. More than one needs stores that they can share.", 1, ge=1)
    services: Services = optional("The stores, their servers and the pod.", Services.of())
    authz: Authz | None = optional("How the servers know who is calling.")
    cron_job: CronJob | None = optional("Commands that run on a schedule.")
    batch_engine: BatchEngine | None = optional("The engine that materializes.")
    materialization: Materialization | None = optional("Feast's `materialization` settings.")
    openlineage: OpenLineage | None = optional("Sending and receiving lineage events.")
    mlflow: Mlflow | None = optional("Logging to MLflow. If unset, it is on wherever the cluster has an MLflow.")
    data_quality_monitoring: DataQualityMonitoring | None = optional("Feast's data quality monitoring.")
    extensions: Extensions | None = optional("Settings that the Go operator lacks. They need direct mode or our CRD.")

    rules = (
        Rule(
            lambda spec: not isinstance(name := spec.get("feastProject"), str) or bool(re.fullmatch(_PROJECT, name)),
            "must be ASCII letters, digits, _ and -, starting with a letter or digit; write one such as my_project",
            "feastProject",
            cel=f"self.feastProject.matches('^{_PROJECT}$')",
        ),
        require(
            _ONE_REPLICA | ~_AUTOSCALED,
            "replicas",
            "cannot be above 1 beside services.scaling.autoscaling; remove one, and use minReplicas for a floor",
        ),
        require(
            _ONE_POD | has("services.onlineStore.persistence.store") | has("extensions.connections.online"),
            "services.onlineStore",
            f"{_SCALED} it needs a database; set persistence.store, or extensions.connections.online",
        ),
        require(
            _ONE_POD
            | ~has("services.offlineStore")
            | has("extensions.connections.offline")
            | has("services.offlineStore.persistence.store"),
            "services.offlineStore",
            f"{_SCALED} it needs a database; set persistence.store, or extensions.connections.offline",
        ),
        require(
            _ONE_POD
            | has("services.registry.remote")
            | has("extensions.connections.registry")
            | has("services.registry.local.persistence.store")
            | starts("services.registry.local.persistence.file.path", *OBJECT_STORAGE),
            "services.registry",
            f"{_SCALED} it must be shared; set remote, local.persistence.store, or a file path in s3:// or gs://, "
            "or else extensions.connections.registry",
        ),
        _not_beside_connection("registry", "registry.local.persistence"),
        _not_beside_connection("registry", "registry.remote"),
        _not_beside_connection("offline", "offlineStore.persistence"),
        _not_beside_connection("online", "onlineStore.persistence"),
    )
