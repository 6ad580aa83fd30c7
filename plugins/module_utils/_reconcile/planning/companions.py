"""The Namespaces, Secrets, ConfigMaps and claims that come with the stores. They are applied, and never owned."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._cluster.client import concurrently
from ..._cluster.errors import ApiError
from ..._data import Object, dig, merge_patch
from ..._errors import FeastOpsError, SpecError
from ..._kinds import Ref
from ..._labels import INPUT_MANAGER
from ..._live import managed_fields
from ..._live.diff import diff
from ..._observe.snapshot import Snapshot
from ..._spec.embedded import Schema
from ..._spec.manifest import COMPANION_KINDS
from ..plan import Failure
from ..steps import ApplyDocument, fingerprint
from .compare import Comparer


@dataclass(frozen=True, repr=False)
class Companion:
    """What is to become of one of those documents."""

    outcome: Object | None = None
    """The object as it will be."""
    step: ApplyDocument | None = None
    failure: Failure | None = None


@dataclass(frozen=True, repr=False)
class Companions:
    by_ref: dict[Ref, Companion] = field(default_factory=dict)

    def as_it_will_be(self, ref: Ref) -> Object | None:
        return self.by_ref[ref].outcome if ref in self.by_ref else None


def home(ref: Ref) -> str:
    """Return the namespace whose stores depend on the object."""
    return ref.namespace or ref.name


def plan_companions(given: list[Object], snapshot: Snapshot, comparer: Comparer) -> Companions:
    def plan(item: Object) -> tuple[Ref, Companion]:
        try:
            return Ref.of(item), _compare(item, snapshot, comparer)
        except FeastOpsError as error:
            return Ref.of(item), Companion(failure=Failure.of(error))

    return Companions(dict(concurrently(plan, sorted(given, key=lambda item: COMPANION_KINDS.index(item["kind"])))))


def _compare(item: Object, snapshot: Snapshot, comparer: Comparer) -> Companion:
    ref, is_namespace = Ref.of(item), item["kind"] == "Namespace"
    live = snapshot.namespace(ref.name) if is_namespace else snapshot.get(ref)
    if live is None:
        comparer.try_creation(item, in_namespace=is_namespace or snapshot.has_namespace(ref.namespace))
        after = item
    elif not live or _is_as_given(live, item):
        return Companion(live)
    else:
        try:
            tried = comparer.trying(ref, lambda: snapshot.client.apply(item, INPUT_MANAGER, dry_run=True))
        except ApiError as error:
            advice = f"; or take the {ref.kind} out of the input, to use it as it is"
            return Companion(failure=Failure.of(error, advice=advice))
        # Admission may add a time, new at each write. So only what we send, or sent before, is compared.
        sent_before = managed_fields.outline(managed_fields.applied_by(live, INPUT_MANAGER))
        if tried and all(managed_fields.agree_on(sent, tried, live) for sent in (item, sent_before)):
            return Companion(live)
        after = tried or merge_patch(live, item)
    step = ApplyDocument(
        ref=ref,
        action="configured" if live else "created",
        stage="access",
        order=-2 if is_namespace else -1,
        diff=diff(ref, live, after) if comparer.with_diff else {},
        manifest=None if ref.kind == "Secret" else item,
        fingerprint=fingerprint(item) if ref.kind == "Secret" else "",
    )
    return Companion(after, step)


def _is_as_given(live: Object, item: Object) -> bool:
    """Say whether the object needs no write, whoever wrote it: a namespace admin could never apply a Namespace."""
    if resources := dig(item, "spec", "resources"):
        try:
            item = {**item, "spec": {**item["spec"], "resources": Schema("VolumeResourceRequirements")(resources)}}
        except SpecError:
            return False
    has_all_keys = item.get("data", {}).keys() <= live.get("data", {}).keys()
    drops_a_key = managed_fields.owns_more(managed_fields.applied_by(live, INPUT_MANAGER), item)
    return has_all_keys and managed_fields.holds(live, item) and not drops_a_key
