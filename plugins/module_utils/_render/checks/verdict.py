"""Judges a rendered store by what its spec alone cannot tell: its finished configuration, containers and images."""

from __future__ import annotations

from dataclasses import dataclass

from ..._errors import Problem, SpecError, capped, dotted
from ..._spec.extension_checks import job_problems
from ..._spec.references import Lookup
from ..._spec.release import release_problems
from ..._spec.sharing import located, places
from ..._spec.store import STORE_PATHS, Place
from .finished import Finished
from .images import image_cautions
from .settings import settings_cautions, settings_problems, sure_refusals
from .variables import variable_cautions


@dataclass(frozen=True)
class Verdict:
    warnings: list[Problem]
    fatal: list[Problem]
    """What no pod could start with. A deploy refuses it. Rendering only warns, as its output may yet be patched."""


def check_finished(finished: Finished, lookup: Lookup) -> Verdict:
    """Raise SpecError if the spec contradicts its Secrets or itself."""
    store, problems = located(finished.store, finished.config), list(settings_problems(finished))
    if store.places != places(finished.store):  # A Secret has made a file of what the spec calls a database.
        problems += (*job_problems(store), *release_problems(store))
    text = "is a file in the pod, so each replica has data of its own; name a server, or run one replica"
    local = [role for role in ("online", "registry") if store.places[role] is not Place.OUTSIDE]
    warnings = [Problem(dotted(STORE_PATHS[role]), text) for role in local if store.scaled]
    if problems:
        raise SpecError(problems)
    warnings += (*settings_cautions(finished), *variable_cautions(finished, lookup), *image_cautions(finished))
    return Verdict(capped(warnings, "warnings"), capped(sure_refusals(finished)))
