"""`spec.services`: the servers and the pod that they share."""

from __future__ import annotations

from typing import Annotated

from ..._data import Object
from .base import Flag, Int32, IntOrText, Model, Text, TextMap, one_of, optional, required, typed
from .servers import Server
from .stores import OfflineStore, OnlineStore, Registry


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
    run_feast_apply_on_init: Flag | None = optional("Run `feast apply` as each pod starts; true by default.")
    init_image: Text | None = optional("The image of the init containers, which never take a server's.")
    scaling: Scaling | None = optional("Autoscaling.")
    pod_disruption_budgets: DisruptionBudget | None = optional("A PodDisruptionBudget, for a store that is scaled.")
    deployment_strategy: Annotated[Object, typed("DeploymentStrategy")] | None = optional(
        "How pods are replaced: `RollingUpdate` by default if the store is scaled, else `Recreate`."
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
        """Return the block for `status.applied`.

        An empty spread list has a meaning, but the Go operator leaves it out.
        """
        return {
            key: value for key, value in super().dump().items() if (key, value) != ("topologySpreadConstraints", [])
        }
