"""What the `featurestore_backup` module is asked to do."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from pathlib import Path

from ..._data import Object
from ..._errors import InputError
from ..._input.backup_files import absolute
from ..job.request import time_of

_OPTIONS = {"dest": "take", "src": "restore", "backup": "restore", "start": "restore"}


@dataclass(frozen=True)
class Request:
    """The module's options, checked."""

    action: str
    deadline: int
    dest: str | None
    src: Path | None
    backup: str | None
    start: str | None

    @classmethod
    def of(cls, params: Object) -> Request:
        action, backup = params["action"], params["backup"]
        if params["deadline"] <= 0:
            raise InputError("deadline: must be above 0; give the seconds that the work may take")
        for option, its_action in _OPTIONS.items():
            if params[option] and action != its_action:
                raise InputError(f"{option}: only goes with action: {its_action}; set that, or remove {option}")
        if action == "restore" and not (backup or params["src"]):
            raise InputError("there is nothing to restore; set backup to a name or to latest, or src to a file")
        start = time_of("start", params["start"]) if params["start"] else None
        if start and start >= datetime.datetime.now(datetime.UTC):
            raise InputError("start: is not in the past; give the time of the oldest data to materialize")
        # An inventory may well set featurestore_src, for deploying.
        src = absolute(params["src"]) if params["src"] and not backup else None
        return cls(action, params["deadline"], params["dest"], src, backup, start.isoformat() if start else None)
