"""Get ready to correct Feast. Python runs this file at its start, because the launcher has put it on the path."""

from __future__ import annotations

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

from feast_runtime.corrections import ImportHook
from feast_runtime.own_code import make_importable


def _run_the_images_own() -> None:
    """Run the `sitecustomize` that this one hides. Tracing agents start that way."""
    others = [entry for entry in sys.path if not Path(entry, "feast_launcher.py").exists()]
    spec = PathFinder.find_spec(__name__, others)
    if spec and spec.loader:
        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, ImportHook())
make_importable()
_run_the_images_own()
