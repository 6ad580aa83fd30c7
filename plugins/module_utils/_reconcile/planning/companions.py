"""The Namespaces, Secrets, ConfigMaps and claims that come with the stores. They are applied, and never owned."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._cluster.client import concurrently
from ..._cluster.errors import ApiError
from ..._data import Object, dig
from ..._errors import FeastOpsError, SpecError
from ..._kinds import Ref
from ..._labels import MANAGER
from ..._live import managed_fields as fields
from ..._live.diff import content, diff
from ..._observe.snapshot import Survey
from ..._spec.embedded import Schema
from ..._spec.manifest import COMPANION_KINDS
from ..plan import SharedStep
from .compare import Comparer, withheld

INPUT_MANAGER = f"{MANAGER}-input"


@dataclass
class Companions:
    steps: list[SharedStep] = field(default_factory=list)
    outcome: dict[Ref, Object] = field(default_factory=dict)
    """Each object as it will be."""
    errors: dict[Ref, FeastOpsError] = field(default_factory=dict)


def home(ref: Ref) -> str:
    """The namespace whose stores depend on the object."""
    return ref.namespace or ref.name


def plan_companions(given: list[Object], survey: Survey, comparer: Comparer) -> Companions:
    result = Companions()

    def plan(item: Object) -> SharedStep | None:
        ref = Ref.of(item)
        try:
            step, result.outcome[ref] = _compare(item, survey, comparer)
        except FeastOpsError as error:
            result.errors[ref] = error
            return None
        return step

    ordered = sorted(given, key=lambda item: COMPANION_KINDS.index(item["kind"]))
    result.steps = list(filter(None, concurrently(plan, ordered)))
    return result


def _compare(item: Object, survey: Survey, comparer: Comparer) -> tuple[SharedStep | None, Object]:
    ref = Ref.of(item)
    live = survey.namespace(ref.name) if ref.kind == "Namespace" else survey.get(ref)
    if live is None:
        comparer.try_creation(item, in_namespace=ref.kind == "Namespace" or survey.has_namespace(ref.namespace))
        after = item
    elif not live or _is_as_given(live, item):
        return None, live
    else:
        try:
            after = survey.client.apply(item, INPUT_MANAGER, dry_run=True)
        except ApiError as error:
            error.args = (f"{error}; or take the {ref.kind} out of the input, to use it as it is",)
            raise
        if content(after) == content(live):
            return None, live
    step = SharedStep(
        stage="access",
        action="configured" if live else "created",
        ref=ref,
        diff=diff(ref, live, after) if comparer.with_diff else {},
        from_input=True,
        **withheld(item),
    )
    return step, after


def _is_as_given(live: Object, item: Object) -> bool:
    """Who wrote it does not matter: a namespace admin may bring a Namespace that they could never apply."""
    if resources := dig(item, "spec", "resources"):
        try:
            item = {**item, "spec": {**item["spec"], "resources": Schema("VolumeResourceRequirements")(resources)}}
        except SpecError:
            return False
    has_all_keys = item.get("data", {}).keys() <= live.get("data", {}).keys()
    return (
        has_all_keys and fields.holds(live, item) and not fields.owns_more(fields.applied_by(live, INPUT_MANAGER), item)
    )
