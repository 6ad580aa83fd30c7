"""A fresh look at the Deployments, ReplicaSets and pods of some stores."""

from __future__ import annotations

from collections.abc import Iterable

from .._cluster.client import Client
from .._cluster.errors import ApiError
from .._data import Object
from .._spec.store import Identity
from .diagnosis import current_replica_set, owned_by
from .snapshot import Survey


class Workloads:
    """Each kind is listed once for a namespace, and only if someone asks for it."""

    def __init__(self, client: Client, identities: Iterable[Identity]) -> None:
        self._survey = Survey(client, identities)

    def deployments(self, identity: Identity) -> dict[str, Object]:
        return {ref.name: item for ref, item in self._survey.labelled(identity, "Deployment").items()}

    def replica_sets(self, identity: Identity) -> list[Object]:
        return list(self._survey.labelled(identity, "ReplicaSet").values())

    def pods(self, identity: Identity) -> list[Object]:
        pods = self._survey.labelled(identity, "Pod").values()
        return [pod for pod in pods if not pod["metadata"].get("deletionTimestamp")]

    def pods_if_allowed(self, identity: Identity) -> list[Object]:
        """For status, where pods only add detail to a message."""
        try:
            return self.pods(identity)
        except ApiError as error:
            if error.forbidden:
                return []
            raise

    def current(self, identity: Identity, deployment: Object) -> tuple[Object | None, list[Object]]:
        """The ReplicaSet and the pods of a Deployment's current generation."""
        replica_set = current_replica_set(deployment, self.replica_sets(identity))
        return replica_set, owned_by(replica_set, self.pods(identity)) if replica_set else []
