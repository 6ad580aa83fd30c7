"""The `featurestore_render` module: a run's objects from the input alone."""

from __future__ import annotations

from .._data import Object, filled
from .._errors import FeastOpsError, Lacking, Problem, SpecError
from .._kinds import CHILDREN, STAGES, Ref
from .._live.diff import masked
from .._live.owners import name_clash
from .._reconcile.plan import Settings, described
from .._reconcile.resolve import Rendered, Surroundings, resolve
from .._spec.cautions import cautions
from .._spec.defaults import Facts
from .._spec.manifest import read_input
from .._spec.release import APPLY_ON_INIT
from .._spec.store import Store

_NO_CLUSTER = Problem(
    (),
    "no cluster was asked: what a store refers to must be in the input, and the options openshift and "
    "service_monitors say which APIs to count on",
)

_NEEDS_A_RUN = Problem(
    APPLY_ON_INIT,
    "is not set, so the store has releases, and only a run of featurestore applies its definitions; if another tool "
    "is to apply these objects, set it to true",
)


def render_input(settings: Settings, *, mask_secrets: bool) -> Object:
    given = read_input(settings.documents(), settings.namespace, "default")
    companions = {Ref.of(item): item for item in given.companions}
    peers = {manifest.id: manifest.store for manifest in given.manifests if manifest.store}
    surroundings = Surroundings(companions.get, lambda _identity: None, peers.get)
    resources: dict[Ref, Object] = {}
    warnings, notes, errors = given.warnings, list[str](), []
    for manifest in given.manifests:
        notices = manifest.warnings
        try:
            if not manifest.store:
                raise SpecError(manifest.problems)
            store, facts = manifest.store, settings.facts_for(manifest.store)
            if folder := facts.repository:
                notes += (described(manifest.id, manifest.origin, note) for note in folder.notes)
                notices += (Problem((), warning) for warning in folder.warnings)
            try:
                store = (rendered := _resolved(store, facts, surroundings)).given
            finally:
                notices += cautions(store, facts)
            notices += [*rendered.warnings, *([_NEEDS_A_RUN] if store.is_released_by_default else [])]
            for item in sorted(rendered.objects, key=lambda item: STAGES.index(CHILDREN[item["kind"]].stage)):
                ref = Ref.of(item)
                if ref in resources and ref.namespace and (ref.kind, ref.name) not in rendered.borrowable:
                    raise name_clash(ref, "an earlier store")
                resources.setdefault(ref, masked(item) if mask_secrets else item)
        except FeastOpsError as error:
            errors.append(described(manifest.id, manifest.origin, str(error)))
        warnings += (described(manifest.id, manifest.origin, str(notice)) for notice in notices)
    result = {"changed": False, **filled(warnings=warnings, notes=notes)}
    return result | ({"failed": True, "msg": "\n".join(errors)} if errors else {"resources": list(resources.values())})


def _resolved(store: Store, facts: Facts, surroundings: Surroundings) -> Rendered:
    try:
        return resolve(store, facts, surroundings)
    except SpecError as error:
        if not any(isinstance(problem, Lacking) for problem in error.problems):
            raise
        raise SpecError([*error.problems, _NO_CLUSTER]) from error
