"""Checks that what the modules need of requirements.txt is installed. A module is shipped without that file."""

from __future__ import annotations

import functools
import importlib.metadata
import re
import shlex

REQUIREMENTS = (
    "jmespath>=1.0",
    "kubernetes>=33.1",
    "pathspec>=0.12",
    "pydantic>=2.7,<3",
    "PyYAML>=6.0",
    "requests>=2.30",
    "urllib3>=2.2",
    "websocket-client>=1.8",
)
INSTALL_COMMAND = f"python -m pip install {shlex.join(REQUIREMENTS)}"


@functools.cache
def missing_libraries() -> list[str]:
    """Return each requirement that is not installed, or is installed in a version that we do not support."""
    return [it for it in REQUIREMENTS if not _is_met(it)]


def _is_met(requirement: str) -> bool:
    name, _separator, bounds = requirement.partition(">=")
    lowest, _separator, limit = bounds.partition(",<")
    try:
        installed = _numbers(importlib.metadata.version(name))
    except importlib.metadata.PackageNotFoundError:
        return False
    return _numbers(lowest) <= installed and (not limit or installed < _numbers(limit))


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", version)]
