"""Get ready to correct Feast. Python runs this file at its start, because the launcher has put it on the path."""

import os
import site
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

import feast_packed  # noqa: F401  # pylint: disable=unused-import
from feast_runtime import PACKAGES, PATHS
from feast_runtime.corrections import ImportHook

sys.meta_path.insert(0, ImportHook())

# The added packages and the team's folders go last on the path, so that they hide nothing of the image's.
if packages := os.getenv(PACKAGES):
    site.addsitedir(f"{packages}/site")
sys.path.extend(filter(None, os.getenv(PATHS, "").split(os.pathsep)))

# Run the `sitecustomize` that this one hides. Tracing agents start that way.
others = [entry for entry in sys.path if not Path(entry, "feast_launcher.py").exists()]
if (hidden := PathFinder.find_spec(__name__, others)) and hidden.loader:
    sys.modules[__name__] = module = module_from_spec(hidden)
    hidden.loader.exec_module(module)
