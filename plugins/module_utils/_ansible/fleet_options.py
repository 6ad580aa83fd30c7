"""Checks the options `fleet`, `prune` and `waves`, alone and against the others."""

from __future__ import annotations

import re

from .._data import Object
from .._errors import InputError
from .._input.waves import read_waves
from .._spec.names import MAX_LABEL

_LABEL_VALUE = re.compile("[A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?")


def fleet_settings(params: Object) -> Object:
    """Return the three options as fields of a run's settings."""
    fleet = params["fleet"] or ""
    settings = {"fleet": fleet, "prune": params["prune"], "waves": read_waves(params["waves"])}
    for option in (name for name, value in settings.items() if value):
        if params["from_cluster"]:
            raise InputError(f"{option} is for stores that are given as manifests; remove it, or remove from_cluster")
        if params["state"] == "absent" and option != "fleet":
            raise InputError(
                f"{option} only goes with state: present; remove it, as absent removes all that it is given"
            )
    if params["prune"] and not fleet:
        raise InputError(
            "prune needs fleet, which tells what may be removed; set that to a name for this input's stores"
        )
    if fleet and not (_LABEL_VALUE.fullmatch(fleet) and len(fleet) <= MAX_LABEL):
        raise InputError(
            f"fleet: cannot be a label's value; use up to {MAX_LABEL} letters, digits, -, _ and ., "
            "with a letter or digit at each end"
        )
    return settings
