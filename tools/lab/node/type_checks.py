"""A layer with Feast's run-time type checks compiled in advance, which nearly halves each start of Feast in a pod.

For each method that it checks, typeguard parses and compiles the method's whole module again, at every import. This
layer holds the code that typeguard makes, and has it use that. So the same checks run. Benchmarks go without it.
"""

from __future__ import annotations

import os
from pathlib import Path

from lab import cache
from lab.errors import LabError
from lab.node import layers
from lab.processes import call

SWITCH = "LAB_QUICK_FEAST"
"""The node's Feast image has the layer if this variable is set."""

_PREFIX = "opt/feast"
_MODULE = f"{_PREFIX}/lib/python3.12/site-packages/typeguard/_decorators.py"

_RECORD = """
import _imp, marshal, py_compile, sys
from typeguard import _decorators

module, built_at, runs_from = sys.argv[1:]
compiled = {}

def instrument(f, real=_decorators.instrument):
    new = real(f)
    if not isinstance(new, str) and new.__closure__ == f.__closure__:
        compiled[f.__module__, f.__qualname__, f.__code__.co_firstlineno] = new.__code__
        _imp._fix_co_filename(new.__code__, new.__code__.co_filename.replace(built_at, runs_from))
    return new

_decorators.instrument = instrument
import feast.cli.cli

with open(f"{module}.marshal", "wb") as file:
    marshal.dump(compiled, file)
py_compile.compile(module, doraise=True)
"""
_FIRST_STEP = "    target_path = [item for item in f.__qualname__"
_SHORTCUT = """\
    if code := _COMPILED.get((f.__module__, f.__qualname__, f.__code__.co_firstlineno)):
        copy = FunctionType(code, f.__globals__, f.__name__, f.__defaults__, f.__closure__)
        for name in ("__module__", "__qualname__", "__doc__", "__kwdefaults__", "__type_params__", "__annotations__"):
            setattr(copy, name, getattr(f, name))
        return copy

"""
_LOAD = """
import marshal

with open(f"{__file__}.marshal", "rb") as _file:
    _COMPILED = marshal.load(_file)
"""


def is_wanted() -> bool:
    return bool(os.environ.get(SWITCH))


def layer() -> Path:
    below = layers.feast()

    def build(folder: Path) -> None:
        head, found, rest = (below / _MODULE).read_text().partition(_FIRST_STEP)
        if not found:
            raise LabError(f"{below / _MODULE} has changed; adapt {__file__} to it, or unset {SWITCH}")
        module, prefix = folder / "root" / _MODULE, below / _PREFIX
        module.parent.mkdir(parents=True)
        module.write_text(head + _SHORTCUT + found + rest + _LOAD)
        environment = {"LD_LIBRARY_PATH": str(prefix / "lib"), "HOME": str(folder)}
        call(prefix / "bin/python", "-I", "-B", "-c", _RECORD, module, prefix, f"/{_PREFIX}", env=environment)
        call("chmod", "-R", "a+rX", folder / "root")

    return cache.folder("layer-type-checks", [Path(__file__).read_text(), str(below)], build) / "root"
