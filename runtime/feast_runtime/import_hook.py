"""Wait until a process imports Feast, and then correct its servers. Other Python programs are left as they are."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import environment

_AWAITED = ("feast", "feast.lineage_server")


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def __init__(self) -> None:
        self._is_searching = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _AWAITED or self._is_searching:
            return None
        self._is_searching = True  # Another hook may ask every finder in turn, as we do.
        try:
            found = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, found), None)
        finally:
            self._is_searching = False
        if spec and spec.loader:
            _correct_after_loading(spec.loader)
        return spec


def _correct_after_loading(loader: Any) -> None:
    load = loader.exec_module

    def load_and_correct(module: ModuleType) -> None:
        if os.getenv(environment.REHEARSAL):
            print(environment.REHEARSAL, flush=True)
            os._exit(0)
        load(module)
        if module.__name__ in _AWAITED:  # A zip file has one loader for all its modules.
            from . import servers

            servers.correct(module)

    loader.exec_module = load_and_correct
