"""Let the offline server finish its calls on SIGTERM.

The fault, in Feast 0.58 to 0.68: it stops in good order only on SIGINT.
"""

from __future__ import annotations

import signal
from typing import Any


def install(_store: Any) -> None:
    # Arrow shuts its server down on each signal that Python handles, and then runs the handler.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
