"""`spec.extensions`: settings that the Go operator lacks. They stand apart, so that its next fields cannot collide."""

from __future__ import annotations

from typing import Annotated, Literal

from ..._data import Object
from ..scalars import duration
from .base import EnvFrom, Flag, Int32, Int64, Model, Resources, Text, TextMap, Texts, optional, required, typed
from .rules import Condition, Rule, has, one_of, require
from .stores import Connections


class Subject(Model):
    kind: Literal["ServiceAccount", "User", "Group"] | None = optional("Left out for a whole namespace.")
    name: Text = optional("The name of the account, user or group.", "")
    namespace: Text = optional("The account's namespace; the store's by default. Alone, it is all its accounts.", "")
    api_group: Text = optional("It is ignored, so that a RoleBinding's subjects can be pasted.", "")

    rules = (
        Rule(
            lambda it: bool(it.get("name")) if "kind" in it else bool(it.get("namespace")) and "name" not in it,
            "needs kind and name, or else only namespace",
            cel="has(self.kind) ? has(self.name) && self.name != '' "
            ": has(self.__namespace__) && self.__namespace__ != '' && !has(self.name)",
        ),
    )


class Access(Model):
    readers: list[Subject] = optional("Who gets definitions, and online and offline values.", [])
    writers: list[Subject] = optional("Who may also push, write, materialize and apply.", [])


AlertName = Literal[
    "FeastStoreDown",
    "FeastMetricsMissing",
    "FeastRequestsFailing",
    "FeastRequestsSlow",
    "FeastOnlineStoreSlow",
    "FeastViewStale",
    "FeastProbeFailing",
    "FeastReleaseFailed",
    "FeastJobFailed",
    "FeastBackupFailed",
    "FeastJobOverdue",
    "FeastRolloutStuck",
    "FeastPodRestarting",
    "FeastOutOfMemory",
    "FeastAutoscalerAtMaximum",
    "FeastClaimNearlyFull",
]


class Alerts(Model):
    labels: TextMap = optional("Labels by which Prometheus selects the PrometheusRule.", {})
    alert_labels: TextMap = optional("Labels on every alert, by which Alertmanager routes it.", {})
    disabled: list[AlertName] = optional("A list of the alerts to leave out.", [])
    error_percent: Int32 | None = optional("The share of requests that may fail, below 100; 5 by default.", ge=0, le=99)
    latency_milliseconds: Int32 | None = optional(
        "The time within which 99% of reads should be answered, below 10000; 500 by default.", ge=5, le=9999
    )
    max_view_age_seconds: Int32 | None = optional(
        "Alert on a view that was last materialized longer ago. It needs metrics.", ge=60
    )
    max_age_seconds_by_view: Annotated[dict[str, int], typed("{}int32")] = optional(
        "Limits for single views, by name, in place of `maxViewAgeSeconds`. Each is at least 60.", {}
    )
    runbook_url: Text = optional("A page of runbooks. Each alert links to it, with its own name as the anchor.", "")

    @property
    def age_setting(self) -> str:
        """The key that limits the age of views, or empty if none does."""
        if self.max_view_age_seconds:
            return "maxViewAgeSeconds"
        return "maxAgeSecondsByView" if self.max_age_seconds_by_view else ""


class Dashboard(Model):
    labels: TextMap = optional('Labels by which Grafana finds it, laid over `grafana_dashboard: "1"`.', {})
    annotations: TextMap = optional("Annotations, such as the one that names its folder.", {})


class Backup(Model):
    schedule: Text = optional("A cron expression. Without it, backups are taken only when asked for.", "")
    time_zone: Text = optional("The schedule's time zone, such as `Europe/Paris`.", "")
    keep: Int32 | None = optional("How many backups are kept; 14 by default.", ge=1)
    claim: Text = optional("An existing claim to keep them on.", "")
    url: Text = optional("Or a place in S3, as `s3://bucket/path`, which is reached with the servers' credentials.", "")
    s3_additional_kwargs: TextMap | None = optional(
        "Further arguments for uploads, such as a KMS key. In the registry's own bucket, its own by default.",
        alias="s3_additional_kwargs",
    )
    resources: Resources | None = optional("Requests and limits of a backup's Jobs; the online server's by default.")

    rules = (
        one_of("claim", "url"),
        require(~has("s3_additional_kwargs") | has("url"), "s3_additional_kwargs", "only goes with url; remove it"),
    )


class Check(Model):
    features: Texts = optional("The features to ask for, each as `view:feature`.", [])
    feature_service: Text = optional("A feature service to ask for, in place of `features`.", "")
    entities: Annotated[Object, typed("{}any")] = required("A list of values for each join key and request field.")
    allow_null: Flag = optional("Ask only for an answer, and let its values be null.", False)

    rules = (one_of("features", "featureService"),)


class Probe(Model):
    schedule: Text = required("A cron expression.")
    time_zone: Text = optional("The schedule's time zone, such as `Europe/Paris`.", "")
    checks: list[Check] = optional("Requests that must give values; those of `release` by default.", [])
    resources: Resources | None = optional("Requests and limits of its pod; the online server's by default.")


class Release(Model):
    materialize_from: Text = optional("Fill new and changed views from this date or time on, before the checks.", "")
    checks: list[Check] = optional("Requests that must give values before any pod is replaced.", [])
    allow_deletion: Texts = optional(
        "What a release may delete: views, services, push sources, permissions, and columns as `view:column`.", []
    )
    allow_rebuild: Texts = optional("The views whose online rows a release may replace, pushed ones too.", [])
    poll_interval: Text = optional("How often the operator looks at a branch; `5m` by default.", "")
    resources: Resources | None = optional("Requests and limits of a release's Jobs; the online server's by default.")
    deadline: Int64 | None = optional("Seconds after which a release's Job is stopped; 3600 by default.", ge=1)


class Materialize(Model):
    lookback: Text = optional(
        "How far before the newest row that it has loaded an incremental run starts, so that it finds late rows. "
        "Such as `30m`, `2d` or `0s`; `1h` by default.",
        "",
    )


class Python(Model):
    requirements: Annotated[str | list[str], typed("TextOrTexts")] = optional(
        "Packages to add to the image's: a file, from the folder of the features, or a list of requirements.", ""
    )
    env_from: EnvFrom = optional("Variables with the settings of the package index. Only the installer gets them.", [])
    paths: Texts = optional(
        "Folders to import from, relative to the feature repository. A folder on the controller takes them along.",
        [],
    )


VERBATIM = (("spec", "extensions", "featureStoreYaml"), ("spec", "extensions", "podPatch"))
"""The patches, in which a key with no value means "remove this"."""


class ServiceAccount(Model):
    annotations: TextMap = optional("Annotations on the store's account, such as a cloud identity.", {})
    name: Text = optional("An existing account to run as, in place of the store's. It is never changed.", "")

    rules = (
        Rule(
            lambda account: not (account.get("name") and account.get("annotations")),
            "cannot go with name, as an existing account is never changed; annotate that account yourself",
            "annotations",
            cel="!has(self.name) || self.name == '' || !has(self.annotations) || size(self.annotations) == 0",
        ),
    )


class Service(Model):
    type: Literal["ClusterIP", "NodePort", "LoadBalancer"] | None = optional("`ClusterIP` by default.")
    annotations: TextMap = optional("Annotations on the Service.", {})


class Ingress(Model):
    host: Text = required("The host name.")
    class_name: Text = optional("The ingress class; the cluster's default if unset.", "")
    tls_secret_name: Text = optional("The Secret with the host's certificate. Without it, plain HTTP is served.", "")
    annotations: TextMap = optional("Annotations for the ingress controller.", {})


class Route(Model):
    host: Text = optional("The host name; OpenShift chooses one if unset.", "")


class ParentRef(Model):
    name: Text = required("The Gateway.")
    namespace: Text = optional("Its namespace; the store's by default.", "")
    section_name: Text = optional("One of its listeners.", "")
    port: Int32 | None = optional("The port of its listeners.", ge=1)
    group: Text | None = optional("The parent's API group, if it is no Gateway.")
    kind: Text = optional("The parent's kind, if it is no Gateway.", "")


def _has_items(key: str) -> Condition:
    return Condition(lambda block: block.get(key) != [], f"size(self.{key}) > 0")


class HttpRoute(Model):
    parent_refs: list[ParentRef] = required("The Gateways to attach to.")
    hostnames: Texts = optional("The host names; the listener's by default.", [])

    rules = (require(_has_items("parentRefs"), "parentRefs", "is empty; name a Gateway"),)


class Exposure(Model):
    extra_args: Texts = optional("Arguments to add to the server's command.", [])
    service: Service | None = optional("Settings of its Service.")
    ingress: Ingress | None = optional("An Ingress to it.")
    route: Route | None = optional("An OpenShift Route to it.")
    http_route: HttpRoute | None = optional("A Gateway API HTTPRoute to it.")

    @property
    def is_public(self) -> bool:
        by_service = self.service and self.service.type in ("NodePort", "LoadBalancer")
        return bool(by_service or self.ingress or self.route or self.http_route)


class Servers(Model):
    online: Exposure | None = optional("The online server.")
    offline: Exposure | None = optional("The offline server.")
    registry: Exposure | None = optional("The registry's gRPC server.")
    registry_rest: Exposure | None = optional("The registry's REST API. It shares the registry's container.")
    ui: Exposure | None = optional("The web UI.")


class NetworkPolicy(Model):
    peers: Annotated[list[Object], typed("[]NetworkPolicyPeer")] = optional(
        "Who may reach the servers, beside the store's own pods and Jobs.", [], alias="from"
    )


class ServiceMonitor(Model):
    labels: TextMap = optional("Labels by which Prometheus selects it.", {})
    interval: Text = optional("The time between scrapes, such as `30s`.", "")


class ScheduledJob(Model):
    name: Text = required("Its CronJob is called `feast-<store>-<name>`.")
    schedule: Text = required("A cron expression.")
    time_zone: Text = optional("The schedule's time zone, such as `Europe/Paris`.", "")
    args: Texts = required("What follows `feast`. With no end, `materialize-incremental` runs up to the present.")
    resources: Resources | None = optional("Requests and limits of its pod.")
    deadline: Int64 | None = optional("Seconds after which a run is stopped; 12 hours by default.", ge=1)

    rules = (require(~has("args") | _has_items("args"), "args", "is empty; write a command such as [apply]"),)


class JobPods(Model):
    labels: TextMap = optional("Labels that are added to those of the servers' pod, or replace them.", {})
    annotations: TextMap = optional("Annotations, likewise, such as one that turns a sidecar off.", {})


class Extensions(Model):
    image: Text = optional("The default image of every Feast container, init containers and Jobs included.", "")
    image_pull_secrets: Annotated[list[Object], typed("[]LocalObjectReference", "name")] = optional(
        "Registry credentials for every pod.", []
    )
    priority_class_name: Text = optional("The priority class of every pod.", "")
    labels: TextMap = optional("Labels on every child in the namespace, and on every pod.", {})
    annotations: TextMap = optional("Annotations on every child in the namespace, and on every pod.", {})
    service_account: ServiceAccount | None = optional("The account that Feast's pods run as.")
    access: Access | None = optional("Who is served, beside the service accounts of the store's namespace.")
    feature_store_yaml: Annotated[Object, typed("{}any")] = optional(
        "A JSON merge patch on the servers' `feature_store.yaml`. Status shows it with its passwords masked.", {}
    )
    servers: Servers | None = optional("Arguments and exposure, for each server.")
    ipv6: Flag = optional("Listen on IPv6, for a cluster whose pods have no IPv4 address.", False)
    network_policy: NetworkPolicy | None = optional("Limits who may reach the servers.")
    service_monitor: ServiceMonitor | None = optional("Settings of the ServiceMonitor. It is skipped without that API.")
    alerts: Alerts | None = optional("Alerts for Prometheus, as a PrometheusRule. It is skipped without that API.")
    dashboard: Dashboard | None = optional("A dashboard for Grafana, as a ConfigMap.")
    probe: Probe | None = optional("A CronJob that asks the store's Services for features, as a client would.")
    jobs: list[ScheduledJob] = optional("Scheduled Feast commands in pods of their own, in place of `cronJob`.", [])
    job_pods: JobPods | None = optional(
        "Settings for the pods of `jobs`, of releases, of backups and of `featurestore_job`."
    )
    release: Release | None = optional(
        "Settings of releases. A store that can have releases has them by default; with this block, it must."
    )
    materialize: Materialize | None = optional("Settings of all of the store's materializing.")
    python: Python | None = optional("What the feature repository imports, beside what the image has.")
    connections: Connections | None = optional(
        "Databases, by the Secrets that their operators and charts write. Each takes the place of a `persistence`."
    )
    backup: Backup | None = optional("Where backups of the registry are kept, and when they are taken.")
    restart_on_change: Flag = optional(
        "Also roll the pods when a Secret or ConfigMap behind `env`, `envFrom`, TLS or a volume changes.", False
    )
    launcher: Flag | None = optional(
        "Start the servers through the launcher, which checks tokens and drains them; true by default. Commands "
        "always start through it."
    )
    pod_patch: Annotated[Object, typed("{}any")] = optional("A strategic merge patch on the servers' pod template.", {})

    @property
    def lookback(self) -> int | None:
        """In seconds, or None if the program is to take its default."""
        return duration(self.materialize.lookback) if self.materialize else None

    @property
    def exposures(self) -> dict[str, Exposure]:
        """By the suffix of the server's Service."""
        return {name.replace("_", "-"): exposure for name, exposure in self.servers or () if exposure}
