"""Feast's run-time type checks compiled in advance, which takes half or more off each start of Feast.

For each method that it checks, typeguard parses and compiles the method's whole module again, at every import. We keep
the code that typeguard makes, and have it use that. So the same checks run. Benchmarks go without it.

The node's image gets it as a layer. As a program, this gives it to the virtual environment that is named.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

from lab import cache
from lab.errors import LabError
from lab.node import layers
from lab.processes import call

SWITCH = "LAB_QUICK_FEAST"
"""The node's Feast image has the layer, and a virtual environment uses what it was given, if this variable is set."""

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
            if hasattr(f, name):
                setattr(copy, name, getattr(f, name))
        return copy

"""
_LOAD = """
import marshal, os

_COMPILED = {{}}
if {condition}:
    with open(__file__ + ".marshal", "rb") as _file:
        _COMPILED = marshal.load(_file)
"""


def is_wanted() -> bool:
    return bool(os.environ.get(SWITCH))


def variables() -> dict[str, str]:
    """Return what a process with an environment of its own needs, to follow this one's choice."""
    return {SWITCH: "1"} if is_wanted() else {}


def layer() -> Path:
    below = layers.feast()

    def build(folder: Path) -> None:
        module, prefix = folder / "root" / _MODULE, below / _PREFIX
        module.parent.mkdir(parents=True)
        module.write_text(_with_shortcut(below / _MODULE, "True"))
        environment = {"LD_LIBRARY_PATH": str(prefix / "lib"), "HOME": str(folder)}
        call(prefix / "bin/python", "-I", "-B", "-c", _RECORD, module, prefix, f"/{_PREFIX}", env=environment)
        call("chmod", "-R", "a+rX", folder / "root")

    return cache.folder("layer-type-checks", [Path(__file__).read_text(), str(below)], build) / "root"


def add_to(environment: Path) -> None:
    """Give them to a virtual environment with Feast. Its processes use them only if they have the variable."""
    (module,) = environment.absolute().glob("lib/*/site-packages/typeguard/_decorators.py")
    original = module.with_suffix(".original")
    if not original.exists():
        original.write_bytes(module.read_bytes())
    # The installed file may be a hard link into uv's cache, so it is replaced and not written to.
    draft = module.with_suffix(".draft")
    draft.write_text(_with_shortcut(original, f"os.environ.get({SWITCH!r})"))
    call(environment / "bin/python", "-I", "-c", _RECORD, module, "", "", env={"HOME": str(environment)})
    draft.replace(module)


def _with_shortcut(module: Path, condition: str) -> str:
    head, found, rest = module.read_text().partition(_FIRST_STEP)
    if not found:
        raise LabError(f"{module} has changed; adapt {__file__} to it")
    return head + _SHORTCUT + found + rest + _LOAD.format(condition=condition)


if __name__ == "__main__":
    add_to(Path(sys.argv[1]))
