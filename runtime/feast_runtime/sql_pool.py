"""Give each worker of the online server its own connections to a SQL registry.

The fault, in Feast 0.58 to 0.68: workers are forked with the first process's connection open, and all talk over it.
"""

from __future__ import annotations

import os
from functools import partial
from typing import Any


def install(store: Any) -> None:
    if store.config.registry.registry_type == "sql":
        for engine in (store.registry.write_engine, store.registry.read_engine):
            # The inherited connections are only forgotten. Closing them would end them for the parent too.
            os.register_at_fork(after_in_child=partial(engine.dispose, close=False))
