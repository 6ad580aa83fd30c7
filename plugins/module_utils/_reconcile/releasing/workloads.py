"""The servers' Deployment and the CronJobs of a store that is being released: which pods they get, and how those do."""

from __future__ import annotations

from ..._cluster.client import Client
from ..._data import Object, dig, filled, merge_patch, without
from ..._kinds import Ref
from ..._labels import DIGEST, REVISION
from ..._live.ledger import Revision
from ..._live.metadata import annotation, is_being_deleted, owned_by, with_annotations, with_owner
from ..._live.owners import Owner
from ..._live.ownership import is_ours
from ..._live.pods import causes, waiting_for
from ..._live.readiness import Rollout, unfinished
from ..._observe import workloads
from ..._observe.diagnosis import explained
from ..._observe.snapshot import Snapshot
from ..._render.extensions.common import pod_templates
from ..._render.revision import pinned, revision_in
from ..._spec.release import writes_definitions
from ..._spec.sharing import has_shared_registry
from ..applying import writer
from ..plan import Release
from ..planning.compare import Comparer, stamped
from ..steps import Step
from .waits import STUCK_AFTER, NotYetError, age


class Workloads:
    def __init__(self, comparer: Comparer, owner: Owner, reference: Object | None, release: Release) -> None:
        self._comparer, self._owner, self._reference, self._release = comparer, owner, reference, release
        self._client: Client = comparer.client
        self._ref = Ref.of(release.deployment)
        deployed = owner.status.store(owner.id)
        # Pods that apply to a registry of their own harm nothing, and would serve nothing if they did not.
        self._applying_harms = not deployed or has_shared_registry(deployed)
        self.steps: list[Step] = []
        """What has been written."""

    def live(self) -> Object | None:
        return self._client.get(self._ref)

    def pin_servers(self, revision: Revision) -> None:
        self._write(stamped(pinned(self._release.deployment, revision.base, revision.commit)), self.live())

    def pin_cron_jobs(self, revision: Revision | None) -> None:
        """Write the store's CronJobs so that their pods run that revision.

        With no revision, write only the CronJob that has no repository, as it works inside the servers' pod.
        """
        for item in self._release.cron_jobs:
            if revision or item["metadata"]["name"] == self._ref.name:
                wanted = pinned(item, revision.base, revision.commit) if revision else item
                self._write(stamped(wanted), self._client.get(Ref.of(item)))

    def keep_servers(self, revision: str | None) -> None:
        """Keep the servers on their pods of that revision, or else on those that they have, less any `feast apply`.

        All that is not the pod template, such as the number of replicas, follows the spec.
        """
        if not (live := self.live()):
            return
        own = live["spec"]["template"]
        must_disarm = self._applying_harms and _applies(own)
        # Before the first release, the newest template may be a broken one, and the reason for that release.
        templates = [*([] if must_disarm else [own]), *map(_template, self._history(live))]
        template = next((it for it in templates if revision in (None, revision_in(it))), own)
        if self._applying_harms and _applies(template):
            kept = [it for it in template["spec"]["initContainers"] if not writes_definitions([it])]
            template = merge_patch(template, {"spec": {"initContainers": kept or None}})
        wanted = self._release.deployment["spec"]
        if template != own or wanted.get("replicas") not in (None, live["spec"]["replicas"]):
            # It is still what the deployed spec gives, which `featurestore_job` tells by this digest.
            deployed = self._owner.status.deployed
            mark = (deployed and deployed.deployment_digest) or annotation(live, DIGEST) or "none"
            manifest = {**self._release.deployment, "spec": {**wanted, "template": template}}
            self._write(with_annotations(manifest, {DIGEST: mark}), live)

    def disarm(self, revision: str | None) -> str | None:
        """See that nothing but a release can apply. Return why that has failed, or raise `NotYetError`."""
        self.pin_cron_jobs(None)
        for item in Snapshot(self._client, [self._owner.id]).labelled(self._owner.id, "CronJob").values():
            pod = next(pod_templates([item]))["spec"]
            if is_ours(item, self._owner) and writes_definitions([*pod.get("initContainers", ()), *pod["containers"]]):
                self._delete(item)
        self.keep_servers(revision)
        if not self._applying_harms or not (live := self.live()):
            return None
        is_serving = any(_applies(_template(it)) and dig(it, "status", "readyReplicas") for it in self._history(live))
        if is_serving and (trouble := self.wait_for_rollout()):
            return trouble
        self.drop_applying_history()
        for pod in Snapshot(self._client, [self._owner.id]).labelled(self._owner.id, "Pod").values():
            is_lost = is_being_deleted(pod) and age(pod["metadata"]["deletionTimestamp"]) > STUCK_AFTER
            if _applies(pod) and pod["status"].get("phase") == "Pending" and not is_lost:
                raise NotYetError(f"pod {pod['metadata']['name']}, which applies as it starts, to end")
        return None

    def drop_applying_history(self) -> None:
        """Delete the ReplicaSets whose pods apply, so that `kubectl rollout undo` cannot bring them back."""
        live = self.live()
        for item in self._history(live) if live else ():
            if _applies(_template(item)):
                self._delete(item)

    def wait_for_rollout(self) -> str | None:
        """Return None once only new pods serve, or why they never will. Until then, raise `NotYetError`."""
        live = self.live()
        if not (state := unfinished(live)):
            return None
        pods: list[Object] = []
        if live:
            pods = workloads.current_pods(Snapshot(self._client, [self._owner.id]), self._owner.id, live)[1]
            if trouble := self._trouble(live, pods):
                return f"Deployment {self._ref.name} cannot become ready: {trouble}"
        details = [doing for pod in pods if (doing := waiting_for(pod))]
        raise NotYetError(f"Deployment {self._ref.name}: {'; '.join([state, *details[:1]])}")

    def _trouble(self, live: Object, pods: list[Object]) -> str | None:
        for pod in pods:
            for cause in causes(pod):
                if cause.certain or age(pod["metadata"]["creationTimestamp"]) > STUCK_AFTER:
                    return explained(self._client, cause)
        if not (stall := Rollout.of(live).stall):
            return None
        since = {it["type"]: it["lastTransitionTime"] for it in live["status"].get("conditions", ())}
        may_pass = stall.reason == "ReplicaFailure" and age(since["ReplicaFailure"]) < 2 * STUCK_AFTER
        return None if may_pass else stall.message

    def _history(self, live: Object) -> list[Object]:
        """Return the Deployment's ReplicaSets: first those with a pod that is ready, and then the newest."""

        def rank(item: Object) -> tuple[bool, str]:
            return bool(dig(item, "status", "readyReplicas")), (annotation(item, REVISION) or "").zfill(20)

        snapshot, identity = Snapshot(self._client, [self._owner.id]), self._owner.id
        found = [*workloads.replica_sets(snapshot, identity), *workloads.early_replica_sets(snapshot, identity)]
        return sorted(owned_by(live, found), key=rank, reverse=True)

    def _write(self, desired: Object, live: Object | None) -> None:
        """Apply an object if it differs. The plan has seen that one of this name is ours to change."""
        if live:
            step = self._comparer.update(desired, live, self._reference)
        else:
            has_namespace = Snapshot(self._client).has_namespace(self._ref.namespace)
            step = self._comparer.creation(desired, in_namespace=has_namespace)
        if step and not self._comparer.check_mode:
            manifest = with_owner(desired, self._reference)
            writer.apply(self._client, step, manifest, lambda it: is_ours(it, self._owner, wanted=True))
        self.steps += filter(None, [step])

    def _delete(self, live: Object) -> None:
        step = self._comparer.deletion(live)
        if self._client.delete(step.ref, step.uid):
            self.steps.append(step)


def _applies(template: Object) -> bool:
    return writes_definitions(template["spec"].get("initContainers", ()))


def _template(replica_set: Object) -> Object:
    """Return a ReplicaSet's pod template as its Deployment had it."""
    template = replica_set["spec"]["template"]
    labels = without(template["metadata"]["labels"], "pod-template-hash")
    return {**template, "metadata": filled(labels=labels, annotations=template["metadata"].get("annotations"))}
