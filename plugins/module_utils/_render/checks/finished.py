"""A rendered store, as the checks see it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ..._data import Object
from ..._spec.defaults import FEAST_VERSION
from ..._spec.feast_versions import is_published, spelt, version_of
from ..._spec.store import Store


@dataclass(frozen=True, repr=False)
class Finished:
    store: Store
    config: Object
    """The servers' `feature_store.yaml`. It holds secret values."""
    objects: list[Object]

    @cached_property
    def containers(self) -> dict[str, Object]:
        """The containers of the Deployments that we start Feast in, by name."""
        names = {*self.store.servers, "lineage", "feast-init", "feast-apply"}
        pods = (item["spec"]["template"]["spec"] for item in self.objects if item["kind"] == "Deployment")
        found = (it for pod in pods for it in (*pod.get("initContainers", ()), *pod["containers"]))
        return {it["name"]: it for it in found if it["name"] in names}

    @cached_property
    def readers(self) -> dict[str, Object]:
        """The containers that load the servers' configuration."""
        return {name: it for name, it in self.containers.items() if name not in ("feast-init", "lineage")}

    @property
    def runs_known_feast(self) -> bool:
        """Whether a container is sure to run the very Feast whose settings we know."""
        images = (it["image"] for it in self.readers.values())
        is_known = any(is_published(it) and spelt(version_of(it) or ()) == FEAST_VERSION for it in images)
        return is_known and not self.store.spec.services.disable_init_containers
