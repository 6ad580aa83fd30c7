"""Imports the engine once a run, before Ansible forks a worker for each task."""

from __future__ import annotations

import gc
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, ModuleSpec, SourceFileLoader

_MODULE_UTILS = f"{__name__.rpartition('.plugin_utils.')[0]}.module_utils"


class _BytecodeFinder:
    """Loads our module_utils as Python loads any package. Ansible's loader would compile them anew on every run."""

    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None, /) -> ModuleSpec | None:
        if not path or not name.startswith(f"{_MODULE_UTILS}."):
            return None
        return FileFinder(path[0], (SourceFileLoader, SOURCE_SUFFIXES)).find_spec(name)


def preload_engine() -> None:
    """Import the engine and its libraries, and keep the garbage collector away from them."""
    finder = _BytecodeFinder()
    sys.meta_path.insert(0, finder)
    gc.disable()
    try:
        importlib.import_module(f"{_MODULE_UTILS}._ansible.runs")
    finally:
        sys.meta_path.remove(finder)
        # Or each worker's collector would walk through all of that, and make the kernel copy its pages.
        gc.freeze()
        gc.enable()
