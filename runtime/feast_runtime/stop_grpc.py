"""Let the gRPC registry finish its calls on SIGTERM.

The fault, in Feast 0.58 to 0.68: it sets no handler, so the signal cuts them off.
"""

from __future__ import annotations

import signal
from collections.abc import Callable
from typing import Any

import grpc

from .patching import around

_TO_FINISH = 30


def install(_store: Any) -> None:
    @around(grpc, "server")
    def server(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        made = original(*arguments, **keywords)
        signal.signal(signal.SIGTERM, lambda *_signal: made.stop(_TO_FINISH))
        return made
