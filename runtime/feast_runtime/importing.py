"""Import Feast in less than half the time.

The faults, in Feast 0.58 to 0.69:
- For each method whose types it checks, typeguard compiles that method's whole module anew. A server then spends a
  part of each request on those checks, though it only loads definitions that passed them when they were applied.
- The import makes many objects and next to no garbage, and the collector searches them again and again.
"""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial, wraps
from typing import Any

from . import SERVER


@contextmanager
def quickly() -> Iterator[None]:
    """Feast is imported in this block. Users' own code comes later, and is left as it is."""
    with ExitStack() as afterwards:
        if gc.isenabled():
            gc.disable()
            afterwards.callback(gc.enable)
        afterwards.callback(gc.freeze)
        with suppress(ImportError, AttributeError):  # It only saves time.
            from typeguard import _decorators

            afterwards.callback(setattr, _decorators, "instrument", _decorators.instrument)
            _decorators.instrument = partial(_checked, _decorators.instrument)
        yield


def _checked(instrument: Callable[..., Any], function: Any, *more: Any, **options: Any) -> Any:
    """Return the function as it is for a server. Elsewhere it gets its checks when it is first called."""
    if os.getenv(SERVER):
        return function

    @cache
    def compiled() -> Any:
        result = instrument(function, *more, **options)
        return function if isinstance(result, str) else result  # Text says why it cannot be checked.

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return compiled()(*arguments, **keywords)

    return call
