"""The only output of the operator's runs: one line of JSON, with each store's result, or the reason for having none."""

from __future__ import annotations

import json
from typing import Any

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "outcome"

    def __init__(self) -> None:
        super().__init__()
        self._outcome: dict[str, Any] = {}

    def v2_runner_on_ok(self, result: Any) -> None:
        if "stores" in result._result:
            self._outcome["stores"] = result._result["stores"]

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._outcome.setdefault("error", str(result._result.get("msg")))

    def v2_playbook_on_stats(self, stats: Any) -> None:
        print(f"\n{json.dumps(self._outcome)}", flush=True)
