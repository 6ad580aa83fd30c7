"""One desired object against the live one: nothing to do, or a step that the server has been asked about."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..._archives import has_same_files
from ..._cluster.client import Client
from ..._cluster.errors import ApiError
from ..._data import Object, dig, digest, merge_patch, without
from ..._errors import StoreError
from ..._kinds import CHILDREN, KINDS, STAGES, Ref
from ..._labels import DIGEST, RENDERED, SERVICE_TYPE
from ..._live import managed_fields, reclaim
from ..._live.diff import diff
from ..._live.metadata import annotation, is_being_deleted, with_annotations, with_owner
from ..._live.owners import being_deleted
from ..._observe.snapshot import STAND_IN_NAMESPACE
from ..._render.runtime import RUNTIME
from ..._render.volumes import ARCHIVE
from ..steps import Action, Apply, ApplyStep, CreateClaim, Delete, Replace, UpdateDeployment

_ORDERS_IN_A_STAGE = 10

Value = TypeVar("Value")


def stamped(manifest: Object) -> Object:
    """Return the manifest with its own digest as an annotation."""
    return with_annotations(manifest, {DIGEST: digest(_without_code(manifest))})


def _without_code(manifest: Object) -> Object:
    """Leave out the runtime's files, which are large. Their ConfigMap's name tells what they are."""
    is_code = dig(manifest, "metadata", "labels", SERVICE_TYPE) == RUNTIME
    return without(manifest, "data", "binaryData") if is_code else manifest


def as_packed(desired: Object, live: Object | None) -> Object:
    """Return the manifest with the live object's archive, if another machine has packed the same folder there."""
    ours, found = (dig(it, "binaryData", ARCHIVE) for it in (desired, live))
    is_repacked = ours and found and ours != found and has_same_files(ours, found)
    return desired | {"binaryData": {ARCHIVE: found}} if is_repacked else desired


@dataclass(frozen=True)
class Comparer:
    """Makes steps. Its only writes are dry runs."""

    client: Client
    check_mode: bool
    with_diff: bool
    untried: dict[str, set[str]] = field(default_factory=dict)
    """By namespace, the kinds of which a preview was not allowed a dry run."""

    def trying(self, ref: Ref, dry_run: Callable[[], Value]) -> Value | None:
        """Make a dry run. That takes the right to write, so a preview that lacks it notes that, and gets None."""
        try:
            return dry_run()
        except ApiError as error:
            if not (self.check_mode and error.lacks_right):
                raise
        self.untried.setdefault(ref.namespace, set()).add(ref.kind)
        return None

    def creation(self, desired: Object, *, in_namespace: bool, thorough: bool = False) -> Apply:
        """Plan a new object. `in_namespace` says whether its namespace exists yet."""
        if thorough or self.check_mode or CHILDREN[desired["kind"]].dry_run:
            self.try_creation(desired, in_namespace=in_namespace)
        return Apply(**self._common("created", desired, None, desired))

    def new_claim(self, desired: Object, *, in_namespace: bool) -> CreateClaim:
        self.try_creation(desired, in_namespace=in_namespace)
        return CreateClaim(**self._common("created", desired, None, desired))

    def update(
        self, desired: Object, live: Object, owner: Object | None, *, adopting: bool = False, keys: Collection[str] = ()
    ) -> ApplyStep | None:
        """Plan the change to an object of ours, or return None if it is right.

        `owner` is the reference that it should have; with `adopting`, that owner is yet to be created. `keys` name
        the labels and annotations that an earlier spec may have given it.
        """
        if is_being_deleted(live):
            raise being_deleted(live)
        owned, ours = with_owner(desired, owner), managed_fields.applied_by(live)
        has_other_writer = reclaim.has_other_writer(live)
        settled = not adopting and not has_other_writer and managed_fields.owns(ours, owned)
        if settled and managed_fields.holds(live, owned, ours):
            return None
        uid = live["metadata"]["uid"]
        if _cannot_change(desired, live):
            self.try_creation(desired, in_namespace=True)  # Admission has its say before the name is found taken.
            return Replace(**self._common("configured", desired, live, desired), uid=uid)
        is_deployment = live["kind"] == "Deployment"
        drops_replicas = is_deployment and "replicas" not in desired["spec"]
        tried = merge_patch(owned, {"spec": {"replicas": live["spec"]["replicas"]}}) if drops_replicas else owned
        our_keys = _keys_in(live) & {*keys, *_keys_in(desired)} if has_other_writer else set()
        answer = self.trying(Ref.of(live), lambda: self._preview(tried, live, our_keys, reclaiming=has_other_writer))
        if not answer:
            return self._untried_update(tried, live)
        after, reclaiming = answer
        # Admission has changed our values, and would do the same again. It may also add a time, new at each write.
        if settled and managed_fields.agree_on(owned, after, live, ours):
            return None
        fields = self._common("configured", desired, live, after)
        fields |= {"uid": uid, "reclaim": tuple(sorted(our_keys)) if reclaiming else None}
        if not is_deployment:
            return Apply(**fields)
        return UpdateDeployment(
            **fields,
            restarts=after["spec"]["template"] != live["spec"]["template"],
            scale_first=_rescales_into_recreate(live["spec"], after["spec"]),
            hand_over_replicas=drops_replicas and (reclaiming or dig(ours, "f:spec", "f:replicas") is not None),
        )

    def deletion(self, live: Object, stage: str = "prune") -> Delete:
        """Plan a deletion. They go in the reverse of the order of writing, so nothing loses what it depends on."""
        ref, uid = Ref.of(live), live["metadata"]["uid"]
        if self.check_mode:
            self.trying(ref, lambda: self.client.delete(ref, uid, dry_run=True))
        child = CHILDREN.get(ref.kind, CHILDREN["Deployment"])  # A ReplicaSet goes with the Deployments.
        order = -(STAGES.index(child.stage) * _ORDERS_IN_A_STAGE + child.order)
        shown = diff(ref, live, None) if self.with_diff else {}
        return Delete(ref=ref, action="deleted", stage=stage, order=order, uid=uid, diff=shown)

    def try_creation(self, desired: Object, *, in_namespace: bool) -> None:
        """Create the object in a dry run. That validates nothing in a missing namespace, so then another stands in."""
        place = "" if in_namespace else STAND_IN_NAMESPACE
        try:
            self.trying(Ref.of(desired), lambda: self.client.create(desired, dry_run=True, namespace=place))
        except ApiError as error:
            # A binding's role may be yet to come, and an object that has just appeared is met again when we write.
            may_pass = error.conflict or (error.absent and "roleRef" in desired)
            if error.invalid or (in_namespace and not may_pass):
                raise

    def _untried_update(self, desired: Object, live: Object) -> ApplyStep:
        """Plan a change with no word from the server, by what we have last applied. Only check mode gets this step."""
        before = {**managed_fields.applied_part(live), **{key: live[key] for key in ("apiVersion", "kind", "metadata")}}
        after = {**desired, "metadata": merge_patch(live["metadata"], desired["metadata"])}
        fields = self._common("configured", desired, before, after) | {"uid": live["metadata"]["uid"]}
        if live["kind"] != "Deployment":
            return Apply(**fields)
        return UpdateDeployment(
            **fields, restarts=_restarts(desired, live), scale_first=False, hand_over_replicas=False
        )

    def _preview(self, desired: Object, live: Object, keys: set[str], *, reclaiming: bool) -> tuple[Object, bool]:
        """Return what the object would become, and whether other managers' fields must first be made ours."""
        if not reclaiming:
            try:
                return self.client.apply(desired, dry_run=True), False
            except ApiError as error:
                # Someone's edit can stand in the way: a port with another number, `value` beside our `valueFrom`.
                if not (error.invalid and reclaim.is_edited_by_others(live)):
                    raise
        return self.client.update(_replacement(desired, live, keys), dry_run=True), True

    def _common(self, action: Action, desired: Object, live: Object | None, after: Object) -> dict[str, Any]:
        ref = Ref.of(desired)
        child, service_type = CHILDREN[ref.kind], dig(desired, "metadata", "labels", SERVICE_TYPE)
        return {
            "ref": ref,
            "action": action,
            "stage": child.stage,
            "order": child.order,
            "component": {"ServiceMonitor": None, "CronJob": "cronjob"}.get(ref.kind, service_type),
            "diff": diff(ref, live, after) if self.with_diff else {},
            "manifest": without(desired, "data") if ref.kind == "Secret" else _without_code(desired),
        }


def _cannot_change(desired: Object, live: Object) -> bool:
    """Say whether the object must be deleted and made anew, which is done only where that loses nothing."""
    if live["kind"] == "Deployment" and live["spec"]["selector"] != desired["spec"]["selector"]:
        raise StoreError(
            f"{Ref.of(live)} has another selector, which Kubernetes cannot change; "
            "delete that Deployment, which stops its pods, and run again"
        )
    if live.get("immutable"):
        return any(live.get(key) != desired.get(key) for key in ("data", "binaryData", "immutable"))
    return "roleRef" in desired and live.get("roleRef") != desired["roleRef"]


def _restarts(desired: Object, live: Object) -> bool:
    """Say whether a Deployment gets other pods. That its template loses a field shows only in the template's digest."""
    new, old = ((annotation(it, RENDERED) or "").split()[1:] for it in (desired, live))
    template = {"spec": {"template": desired["spec"]["template"]}}
    return not managed_fields.holds(live, template, managed_fields.applied_by(live)) or (
        new != old and "held" not in new
    )


def _rescales_into_recreate(before: Object, after: Object) -> bool:
    strategies = (before["strategy"]["type"], after["strategy"]["type"])
    return strategies == ("RollingUpdate", "Recreate") and before["replicas"] != after["replicas"]


def _keys_in(item: Object) -> set[str]:
    """Return the keys of the labels and annotations on an object and on its pod template."""
    places = (item["metadata"], dig(item, "spec", "template", "metadata") or {})
    return {key for metadata in places for section in ("labels", "annotations") for key in metadata.get(section, ())}


def _replacement(desired: Object, live: Object, keys: set[str]) -> Object:
    """Return the live object with our content in place of its own. Only an update can preview a change of managers."""

    def others(metadata: Object) -> Object:
        return {
            section: without(metadata[section], *keys) for section in ("labels", "annotations") if section in metadata
        }

    # Custom resources take no update without their version.
    dropped = ("managedFields", "resourceVersion") if KINDS[live["kind"]].built_in else ("managedFields",)
    metadata = merge_patch(without(live["metadata"], *dropped) | others(live["metadata"]), desired["metadata"])
    replacement = {**without(live, "status"), **desired, "metadata": metadata}
    if template := dig(live, "spec", "template", "metadata"):
        replacement = merge_patch({"spec": {"template": {"metadata": others(template)}}}, replacement)
    if live["kind"] == "Route" and "host" in live["spec"]:
        replacement["spec"] = {"host": live["spec"]["host"], **desired["spec"]}
    return replacement
