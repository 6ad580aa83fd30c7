"""One run of the role, for a batch of stores."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field

from ansible_collections.feastops.k8s.plugins.module_utils._data import Object
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity

from . import tether
from .runtime import Runtime

_LONGEST, _TIME_TO_STOP = 900, 5


@dataclass(frozen=True)
class Result:
    stores: dict[Identity, Object] = field(default_factory=dict)
    """The module's entry for each store that exists."""
    error: str = ""
    """Why there is no entry for any."""


class Play:
    def __init__(self, runtime: Runtime, batch: Collection[Identity]) -> None:
        self._outcome = runtime.scratch / f"{uuid.uuid4()}.json"
        settings = {"FEAST_OPERATOR_STORES": ",".join(map(str, batch)), "FEAST_OPERATOR_OUTCOME": str(self._outcome)}
        self._process = tether.start(runtime.play_command(), runtime.root, runtime.play_environment() | settings)

    def result(self) -> Result:
        """Wait for the run to end. One that lasts a quarter of an hour is stopped."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_LONGEST)
        self.stop()
        try:
            outcome = json.loads(self._outcome.read_text())
        except (OSError, ValueError):
            return Result(error=f"ansible-playbook ended early, with status {self._process.returncode}")
        finally:
            self._outcome.unlink(missing_ok=True)
        if "stores" not in outcome:
            return Result(error=outcome.get("error") or "the play had no result")
        return Result({Identity(entry["name"], entry["namespace"]): entry for entry in outcome["stores"]})

    def stop(self) -> None:
        """End the run and its workers, if they are still there. The next run goes on from whatever it left."""
        if self._process.stdin:
            self._process.stdin.close()
        try:
            self._process.wait(_TIME_TO_STOP)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
