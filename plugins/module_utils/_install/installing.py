"""Installs the operator, or removes it and leaves every store as it is."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from .._clock import Clock, Waiting, wait
from .._cluster.client import Client
from .._cluster.errors import ApiError, ClusterError
from .._data import Object, without
from .._kinds import Ref
from .._labels import FINALIZER, query
from .._live import takeover
from .._live.conditions import Readiness, unfinished
from .._live.metadata import true_conditions
from .._live.pods import PodState
from .._live.takeover import able_to_operate
from . import crd, manifests
from .manifests import Installation, Shard

_MANAGER = "feastops-install"
# In the order of removal: an operator that loses its rights first would fail its last runs.
_KINDS = ("Deployment", "Service", "RoleBinding", "ClusterRoleBinding", "Role", "ClusterRole", "ServiceAccount")


@dataclass
class Installer:
    client: Client
    installation: Installation
    check_mode: bool
    wait_timeout: int
    changes: list[Object] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def install(self, *, replace_crd: bool, wait: bool) -> None:
        it = self.installation
        homes = (it.namespace, it.env.get("FEAST_DISCOVERY_NAMESPACE", it.namespace))
        takeover.refuse_to_start(self.client.list, it.shard.namespaces, homes)
        for name in it.shard.namespaces:
            if not self.client.get(Ref("Namespace", "", name)):
                raise ClusterError(f'watch_namespaces: there is no namespace "{name}"; create it, or leave it out')
        if self.client.serves("FeatureStore") and (
            beside := self.client.list("FeatureStore", it.namespace, metadata_only=True)
        ):
            raise ClusterError(
                f"namespace: holds {Ref.of(beside[0])}, which could borrow the operator's rights; install it in another"
            )
        self._install_crd(replace=replace_crd)
        if not self.client.get(Ref("Namespace", "", it.namespace)):
            self._apply(manifests.namespace_of(it))
        with self._where_policies_are_allowed():
            for item in manifests.admission_policy(it):
                self._apply(item)
        wanted = [*manifests.access(it), *manifests.workload(it)]
        for item in wanted:
            self._apply(item)
        self._delete([item for item in self._found(*_KINDS) if Ref.of(item) not in map(Ref.of, wanted)])
        if wait:
            self._wait("the operator is not ready", self._not_ready)
        self._remove_finalizers(it.shard)

    def remove(self) -> None:
        """Remove the operator, and take its finalizer off the stores.

        The CRD and the namespace stay: stores would go with either.
        """
        self._delete(self._found("Deployment"))
        # While it runs, it puts its finalizer back.
        self._wait("the operator has not stopped", lambda: "its pod is still there" if self._pods() else None)
        self._remove_finalizers()
        self._delete(self._found(*_KINDS[1:]))
        with self._where_policies_are_allowed():
            self._delete(self._found(*manifests.POLICY_KINDS))
        if lease := self.client.get(Ref("Lease", self.installation.namespace, self.installation.name)):
            self._delete([lease])

    @contextmanager
    def _where_policies_are_allowed(self) -> Iterator[None]:
        """Go on with a note if the cluster has no admission policies, or we may not write them."""
        try:
            yield
        except ApiError as error:
            if not (error.absent or error.forbidden):
                raise
            self.notes.append(f"the admission policy was left as it is, see docs/operator.md: {error}")

    def _install_crd(self, *, replace: bool) -> None:
        wanted = crd.definition()
        live = self.client.get(ref := Ref.of(wanted))
        if live and not replace and not crd.PART_OF.items() <= live["metadata"].get("labels", {}).items():
            self.notes.append(f"{ref} is not ours, and was kept; spec.extensions needs ours, so set replace_crd for it")
            return
        self._apply(wanted)

        def not_served() -> str | None:
            return None if "Established" in true_conditions(self.client.get(ref)) else "see its conditions"

        self._wait(f"{ref} is not established", not_served)

    def _apply(self, manifest: Object) -> None:
        live = self.client.get(ref := Ref.of(manifest))
        if live and _content(self.client.apply(manifest, _MANAGER, dry_run=True)) == _content(live):
            return
        if not self.check_mode:
            self.client.apply(manifest, _MANAGER)
        self._note(ref, "configured" if live else "created")

    def _delete(self, items: list[Object]) -> None:
        for item in items:
            if self.client.delete(Ref.of(item), item["metadata"]["uid"], dry_run=self.check_mode):
                self._note(Ref.of(item), "deleted")

    def _remove_finalizers(self, *own_share: Shard) -> None:
        """Take our finalizer off each store that no installation looks after."""
        if not self.client.serves("FeatureStore"):
            return
        own = Ref("Deployment", self.installation.namespace, self.installation.name)
        labelled = [it for it in self.client.list("Deployment", labels=query(manifests.OPERATOR)) if Ref.of(it) != own]
        homes = able_to_operate({Ref.of(it).namespace for it in labelled}, self.client.list)
        others = [it for it in labelled if Ref.of(it).namespace in homes]
        covered = {
            Ref.of(store)
            for shard in (*own_share, *map(_shard_of, others))
            for scope in shard.scopes
            for store in self.client.list("FeatureStore", scope, shard.selector, metadata_only=True)
        }
        for store in self.client.list("FeatureStore", metadata_only=True):
            finalizers, ref = store["metadata"].get("finalizers", []), Ref.of(store)
            if FINALIZER not in finalizers or ref in covered:
                continue
            path = f"/metadata/finalizers/{finalizers.index(FINALIZER)}"
            patch = [{"op": "test", "path": path, "value": FINALIZER}, {"op": "remove", "path": path}]
            try:
                if not self.check_mode:
                    self.client.patch(ref, patch)
            except ApiError as error:
                if not error.absent:
                    raise
            self._note(ref, "configured")

    def _found(self, *kinds: str) -> list[Object]:
        return [item for kind in kinds for item in self.client.list(kind, labels=query(self.installation.labels))]

    def _pods(self) -> list[Object]:
        return self.client.list("Pod", self.installation.namespace, query(self.installation.labels))

    def _not_ready(self) -> str | None:
        it = self.installation
        if not (reason := unfinished(self.client.get(Ref("Deployment", it.namespace, it.name)))):
            return None
        remedy = f"check the image, and see kubectl --namespace {it.namespace} logs deployment/{it.name}"
        trouble = Readiness.of([it.name], (), list(map(PodState.of, self._pods()))).trouble
        return f"{trouble or reason}; {remedy}"

    def _wait(self, failure: str, obstacle: Callable[[], str | None]) -> None:
        def look() -> Waiting | None:
            return Waiting(reason) if (reason := obstacle()) else None

        if not self.check_mode and (waiting := wait(look, Clock(self.wait_timeout))):
            raise ClusterError(f"{failure} after {self.wait_timeout} s: {waiting.text}")

    def _note(self, ref: Ref, action: str) -> None:
        self.changes.append({**ref._asdict(), "action": action})


def _content(item: Object) -> Object:
    """Return the object without what its controller may change between our read and our dry run."""
    return {**without(item, "metadata", "status"), "labels": item["metadata"].get("labels")}


def _shard_of(deployment: Object) -> Shard:
    env = deployment["spec"]["template"]["spec"]["containers"][0].get("env", ())
    return Shard.of({variable["name"]: variable.get("value", "") for variable in env})
