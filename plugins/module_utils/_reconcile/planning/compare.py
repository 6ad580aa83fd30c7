"""One desired object against the live one: nothing to do, or a step that the server has been asked about."""

from __future__ import annotations

from dataclasses import dataclass

from ..._cluster.client import Client
from ..._cluster.errors import ApiError
from ..._data import Object, dig, digest, merge_patch, without
from ..._errors import StoreError
from ..._kinds import Ref
from ..._live import managed_fields as fields
from ..._live.diff import DIGEST, content, diff
from ..._live.ownership import with_metadata, with_owner
from ..plan import STAGE_OF_KIND, Action, Step

# The kinds that hold the user's own values, which only the server can judge in full.
_ALWAYS_TRIED = (
    "HTTPRoute",
    "Ingress",
    "NetworkPolicy",
    "Route",
    "CronJob",
    "Deployment",
    "HorizontalPodAutoscaler",
    "PersistentVolumeClaim",
    "PodDisruptionBudget",
)
_STAND_IN_NAMESPACE = "default"


def stamped(manifest: Object) -> Object:
    annotations = {**manifest["metadata"].get("annotations", {}), DIGEST: digest(manifest)}
    return with_metadata(manifest, annotations=annotations)


def withheld(manifest: Object) -> Object:
    """The fields of a step that say what to write."""
    if manifest["kind"] == "Secret":
        return {"manifest": without(manifest, "data"), "digest": digest(manifest.get("data"))}
    return {"manifest": manifest}


@dataclass(frozen=True)
class Comparer:
    client: Client
    check_mode: bool
    with_diff: bool

    def creation(self, desired: Object, *, in_namespace: bool, thorough: bool = False) -> Step:
        """`in_namespace` says whether the object's namespace exists yet."""
        kind = desired["kind"]
        if thorough or self.check_mode or kind in _ALWAYS_TRIED:
            self.try_creation(desired, in_namespace=in_namespace)
        step = self._step("created", desired, None, desired)
        step.method = "create" if kind == "PersistentVolumeClaim" else "apply"
        return step

    def update(self, desired: Object, live: Object, owner: Object | None, *, adopting: bool = False) -> Step | None:
        """`owner` is the reference that the object should have. With `adopting`, that owner is yet to be created."""
        ref, owned = Ref.of(live), with_owner(desired, owner)
        if live["metadata"].get("deletionTimestamp"):
            raise being_deleted(live)
        ours, taking_over = fields.applied_by(live), fields.left_by_go_operator(live)
        settled = not adopting and not taking_over and fields.owns(ours, owned)
        if settled and fields.holds(live, owned, ours):
            return None
        if _cannot_change(desired, live):
            self.try_creation(desired, in_namespace=True)  # Admission has its say before the name is found taken.
            step = self._step("configured", desired, live, desired)
            step.method = "replace"
            return step
        dropping_replicas = ref.kind == "Deployment" and "replicas" not in desired["spec"]
        if dropping_replicas:
            owned = merge_patch(owned, {"spec": {"replicas": live["spec"]["replicas"]}})
        after, reclaim = self._preview(owned, live, taking_over=taking_over)
        if settled and content(after) == content(live):
            return None
        step = self._step("configured", desired, live, after)
        step.reclaim = reclaim
        step.restarts = ref.kind == "Deployment" and after["spec"]["template"] != live["spec"]["template"]
        step.scale_first = ref.kind == "Deployment" and _rescales_into_recreate(live["spec"], after["spec"])
        step.hand_over_replicas = dropping_replicas and (reclaim or dig(ours, "f:spec", "f:replicas") is not None)
        return step

    def deletion(self, live: Object, stage: str = "prune") -> Step:
        ref, uid = Ref.of(live), live["metadata"]["uid"]
        if self.check_mode:
            self.client.delete(ref, uid, dry_run=True)
        shown = diff(ref, live, None) if self.with_diff else {}
        return Step(stage=stage, action="deleted", ref=ref, method="delete", uid=uid, diff=shown)

    def try_creation(self, desired: Object, *, in_namespace: bool) -> None:
        """A dry run in a missing namespace validates nothing, so then the object is tried in one that exists."""
        try:
            if in_namespace:
                self.client.create(desired, dry_run=True)
            else:
                self.client.create(with_metadata(desired, namespace=_STAND_IN_NAMESPACE), dry_run=True)
        except ApiError as error:
            if not in_namespace and error.invalid:
                raise StoreError(
                    str(error).replace(f" {_STAND_IN_NAMESPACE}/", f" {Ref.of(desired).namespace}/", 1)
                ) from error
            # A binding's role may be yet to come, and an object that has just appeared is met again when we write.
            if in_namespace and not error.conflict and not (error.absent and "roleRef" in desired):
                raise

    def _preview(self, desired: Object, live: Object, *, taking_over: bool) -> tuple[Object, bool]:
        """What the object would become, and whether other managers' fields must first be made ours."""
        if not taking_over:
            try:
                return self.client.apply(desired, dry_run=True), False
            except ApiError as error:
                # Someone's edit can stand in the way: a port with another number, `value` beside our `valueFrom`.
                if not (error.invalid and fields.edited_by_others(live)):
                    raise
        return self.client.update(_replacement(desired, live), dry_run=True), True

    def _step(self, action: Action, desired: Object, live: Object | None, after: Object) -> Step:
        ref = Ref.of(desired)
        return Step(
            stage=STAGE_OF_KIND[ref.kind],
            action=action,
            ref=ref,
            uid=dig(live, "metadata", "uid") or "",
            diff=diff(ref, live, after) if self.with_diff else {},
            **withheld(desired),
        )


def being_deleted(live: Object) -> StoreError:
    finalizers = ", ".join(live["metadata"].get("finalizers", ()))
    held = f" (held by {finalizers})" if finalizers else ""
    return StoreError(f"{Ref.of(live)} is being deleted{held}; run again when it has gone")


def _cannot_change(desired: Object, live: Object) -> bool:
    """Whether the object must be deleted and made anew, which is done only where that loses nothing."""
    if live["kind"] == "Deployment" and live["spec"]["selector"] != desired["spec"]["selector"]:
        raise StoreError(
            f"{Ref.of(live)} has another selector, which Kubernetes cannot change; "
            "delete that Deployment, which stops its pods, and run again"
        )
    if live["kind"] == "Secret":
        return bool(live.get("immutable")) and live.get("data") != desired["data"]
    return "roleRef" in desired and live.get("roleRef") != desired["roleRef"]


def _rescales_into_recreate(before: Object, after: Object) -> bool:
    strategies = (before["strategy"]["type"], after["strategy"]["type"])
    return strategies == ("RollingUpdate", "Recreate") and before["replicas"] != after["replicas"]


def _replacement(desired: Object, live: Object) -> Object:
    """The live object with our content in place of its own. Only an update can preview a change of managers."""
    metadata = merge_patch(without(live["metadata"], "managedFields", "resourceVersion"), desired["metadata"])
    replacement = {**without(live, "status"), **desired, "metadata": metadata}
    if annotations := dig(live, "spec", "template", "metadata", "annotations"):
        replacement = merge_patch({"spec": {"template": {"metadata": {"annotations": annotations}}}}, replacement)
    if live["kind"] == "Route" and "host" in live["spec"]:
        replacement["spec"] = {"host": live["spec"]["host"], **desired["spec"]}
    if live["kind"] in ("Route", "ServiceMonitor"):  # Custom resources take no update without it.
        replacement["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
    return replacement
