"""Ties a run to the operator: it writes each store's result to a file, and prints nothing."""

from __future__ import annotations

import json
import os
import threading
import time
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "outcome"

    def __init__(self) -> None:
        super().__init__()
        self._outcome: dict[str, Any] = {}
        end_forks_with_us()

    def v2_runner_on_ok(self, result: Any) -> None:
        if "stores" in result._result:
            self._outcome["stores"] = result._result["stores"]

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._outcome.setdefault("error", str(result._result.get("msg")))

    def v2_playbook_on_stats(self, stats: Any) -> None:
        Path(os.environ["FEAST_OPERATOR_OUTCOME"]).write_text(json.dumps(self._outcome))


def end_forks_with_us() -> None:
    """Make Ansible's workers end if this process is killed, or they would go on writing beside the next run.

    They leave its process group, so no signal to that reaches them.
    """
    parent = os.getpid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    os.register_at_fork(after_in_child=lambda: threading.Thread(target=watch, daemon=True).start())
