"""What a store's batch engine needs of the cluster, as its finished configuration tells."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .._data import Object, dig
from .._errors import Problem, dotted
from .._spec.credentials import holds_credentials
from .._spec.store import Store

_COPYING = ("k8s", "spark_application")


@dataclass(frozen=True)
class RayCluster:
    namespace: str
    name: str
    """Empty if only the pod's environment tells."""

    @classmethod
    def of(cls, config: Object) -> RayCluster | None:
        """Return the cluster that Feast looks up through KubeRay's API, if it does."""
        engine = config.get("batch_engine")
        name, namespace = (str(dig(engine, "kuberay_conf", key) or "") for key in ("cluster_name", "namespace"))
        if dig(engine, "type") != "ray.engine" or not (name or dig(engine, "use_kuberay")):
            return None
        return cls(namespace or "default", "" if "$" in name else name)


def engine_cautions(store: Store, config: Object) -> Iterator[Problem]:
    is_patched = "batch_engine" in store.extensions.feature_store_yaml
    path = dotted("spec.extensions.featureStoreYaml.batch_engine" if is_patched else "spec.batchEngine")
    if ray := RayCluster.of(config):
        named = store.extensions.service_account and store.extensions.service_account.name
        account = f"the account {named or store.id.child()}"
        rights = f"{account} gets a Role that lets it read every Secret of this namespace"
        if ray.namespace != store.id.namespace:
            rights = (
                f"in the namespace {ray.namespace} (kuberay_conf.namespace) you must grant {account} get on "
                "rayclusters.ray.io, and get and list on secrets, which lets it read every Secret there"
            )
        yield Problem(
            path,
            f"Feast finds its Ray cluster through KubeRay, so {rights}; to need no rights, replace use_kuberay and "
            f"kuberay_conf with ray_address: ray://{ray.name or '<cluster>'}-head-svc.{ray.namespace}.svc:10001",
        )
    if (engine := dig(config, "batch_engine", "type")) in _COPYING and holds_credentials(config):
        yield Problem(
            path,
            f"the engine {engine} would copy the configuration's credentials into a ConfigMap, also those behind "
            "${VARIABLES}, so materializing is refused; use spark.engine or ray.engine, or let the drivers find their "
            "credentials in the environment, as with PGPASSWORD or a cloud identity",
        )
